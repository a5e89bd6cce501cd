"""Write where a benchmark's files and each candidate's logs are."""

from collections.abc import Iterator
from pathlib import Path

from microcosm_core.drafting.candidates import DraftedCandidate, covering_paths
from microcosm_core.drafting.survey import BenchmarkSurvey, FolderSurvey
from microcosm_core.drafting.templates import find_template
from microcosm_core.drafting.toml_text import GUESS, Page, comment, key, path_value, value
from microcosm_core.evidence.io.files import real_path
from microcosm_core.wording import listed


class LogSections:
    """The lines that name one benchmark's files. Each public method yields some, or nothing if it does not apply."""

    def __init__(self, whole: FolderSurvey, found: BenchmarkSurvey, page: Page) -> None:
        self._whole = whole
        self._found = found
        self._page = page
        self._non_logs = {real_path(path) for path in whole.non_logs}

    def evidence(self) -> Iterator[str]:
        found = self._found
        for kind in ("tasks", "tools", "requests", "claims"):
            if kind not in found.evidence:
                continue
            others = found.not_chosen[kind]
            if others:
                yield from comment(f"Of the same kind as the next, and NOT USED: {self._page.listed_paths(others)}.")
            yield f"{kind} = {path_value(found.evidence[kind], self._page.folder)}{GUESS}"

    def exclusion(self) -> Iterator[str]:
        example = self._page.safe_names(sorted(task.id for task in self._found.tasks.values())[:1])
        if example:
            yield f"# exclude = {value(example)}  # globs on task ids to leave out"

    def grouping_notes(self) -> Iterator[str]:
        groupings = {candidate.grouped_by for candidate in self._found.candidates}
        if "folder" in groupings:
            yield from comment("Some logs name the same model and answer the same tasks, so folders tell them apart.")
        if "file" in groupings:
            yield from comment(
                "Some logs in one folder name the same model and answer the same tasks, so nothing says which belong"
                " together. Each is a candidate marked NOT PAIRED: list the logs of one checkpoint under one `runs`."
            )
        if sum(_is_lone_episode(each) for each in self._found.candidates) > 1:
            yield from comment(
                "Some files hold one episode and name no run, and nothing says which belong together. Each is a"
                " candidate here: put the files of one checkpoint, or their folder, under one `runs`."
            )

    def candidates(self) -> Iterator[str]:
        """A table for each candidate, with its logs and how to ask it."""
        for candidate in self._found.candidates:
            yield f"[{self._page.prefix}candidates.{self._key(candidate)}]{GUESS}{_caveat(candidate)}"
            yield from self._runs_of(candidate, "runs")
            yield from self._policy_or_command(candidate.name)
            yield ""

    def candidate_names(self) -> Iterator[str]:
        """An empty table for each candidate of all the benchmarks."""
        candidates = self._whole.candidates
        if any(candidate.grouped_by == "file" for candidate in candidates):
            yield from comment(
                "Some logs answer the same tasks, and nothing says whose they are. Each is a candidate marked NOT"
                " PAIRED. Give each checkpoint a folder, with one log of each task, and run `microcosm init` again."
            )
        for candidate in candidates:
            caveat = "" if candidate.grouped_by == "folder" else _caveat(candidate)
            yield f"[candidates.{self._key(candidate)}]{GUESS}{caveat}"

    def runs(self) -> Iterator[str]:
        """Within a benchmark's table: one `runs` for all candidates if there is one, or else each one's own."""
        name_of = self._page.privacy.name
        own = {name_of(each.name): each.files for each in self._found.candidates}
        lacking = [name_of(each.name) for each in self._whole.candidates if name_of(each.name) not in own]
        if lacking:
            yield from comment(f"With no log, and so undecided: {listed(lacking)}.")
        if self._found.space:
            return  # Each candidate has a table.
        logs = own | {name: set[Path]() for name in lacking}
        template = find_template(self._found.name, logs, self._non_logs, self._page.folder)
        if template and template.isprintable():
            yield f"runs = {value(template)}"
            return
        for candidate in self._found.candidates:
            yield from self._runs_of(candidate, f"candidates.{self._key(candidate)}.runs")

    def _key(self, candidate: DraftedCandidate) -> str:
        return key(self._page.privacy.name(candidate.name))

    def _runs_of(self, candidate: DraftedCandidate, setting: str) -> Iterator[str]:
        runs = [path_value(path, self._page.folder) for path in covering_paths(candidate.files, self._non_logs)]
        if len(runs) == 1:
            yield f"{setting} = {runs[0]}"
            return
        yield f"{setting} = [  # a log that is added elsewhere is not read"
        for run in runs:
            yield f"    {run},"
        yield "]"

    def _policy_or_command(self, name: str) -> Iterator[str]:
        """Yield the setting by which the gate can send a candidate new requests."""
        wanted = ("policies", f"{name}.json")
        policies = [path for path in self._whole.skipped if (path.parent.name, path.name) == wanted]
        if policies:
            policy = policies[0]
            if real_path(policy).is_relative_to(real_path(self._page.folder)):
                yield f"policy = {path_value(policy.with_suffix(''), self._page.folder)}{GUESS}"
                return
            yield from comment(
                f"Its policy, {self._page.listed_paths([policy])}, is left out: a policy must lie within this file's"
                " folder. To sweep it, draft into the benchmark's folder."
            )
        if self._found.space:
            yield '# command = ["python3", "agent.py"]  # how to ask it the requests; needs --allow-commands'


def _is_lone_episode(candidate: DraftedCandidate) -> bool:
    first, *others = candidate.logs
    return not others and not first.run and len(first.episodes) == 1


def _caveat(candidate: DraftedCandidate) -> str:
    """Return what to add to a candidate's GUESS mark, where its logs may not belong together."""
    if candidate.grouped_by == "file":
        return ": NOT PAIRED"
    if candidate.grouped_by == "episode_files":
        return ": one episode a file; check that they are one checkpoint's"
    if len({log.folder for log in candidate.logs}) > 1:
        return ": from several folders; check that they are one checkpoint's"
    return ""
