"""Find each candidate's logs for one benchmark."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from microcosm_core.evidence.errors import NothingFound, UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.io.discovery import Found, find_files
from microcosm_core.evidence.io.files import InputFile, InputManifest, label_within, real_path
from microcosm_core.evidence.readers.folders import sort_files
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.evidence.readers.score_table.recognition import is_score_table, tasks_scored_in
from microcosm_core.evidence.readers.skipped_files import looks_like_transcripts
from microcosm_core.executors.parts import Log
from microcosm_core.macro_tools.content_scan import any_pattern
from microcosm_core.organs.agent_harm_release_gate.config import CANDIDATE_FIELD, GateConfig, as_patterns


@dataclass
class FoundLogs:
    """One candidate's logs, and what else was met in the search for them."""

    logs: list[Log] = field(default_factory=list)
    skipped: dict[str, Path] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    """The labels of the skipped files that look like transcripts, or are too broken to tell."""
    tables: dict[str, set[str]] = field(default_factory=dict)
    """By label, the ids in each skipped table of scores. It is an export only if the logs have those tasks."""
    absent: list[str] = field(default_factory=list)
    """The places where the benchmark's `runs` expects logs, and there are none."""


@dataclass(frozen=True)
class LogFinder:
    """Finds logs for the benchmark called `benchmark`, which is None in a file with no `[benchmarks]`."""

    benchmark: str | None
    config: GateConfig
    folder: Path
    manifest: InputManifest
    label_files: Sequence[Path] = ()
    """They may lie among the logs."""

    def find(self, name: str, given: Path | None) -> FoundLogs:
        """The logs of one candidate. `given` is the path that --runs names for it."""
        found = FoundLogs()
        settings = self.config.candidates.get(name)
        if given is not None:
            self._add_given(found, name, given)
        elif settings and settings.runs:
            for number, pattern in enumerate(as_patterns(settings.runs), 1):
                self._add(found, find_files(pattern, self.folder), self._prefix(pattern, name, number))
        elif self.config.runs:
            for number, template in enumerate(as_patterns(self.config.runs), 1):
                pattern = filled_in(template, name, self.folder)
                if not self._add_if_any(found, pattern, self.folder, self._prefix(pattern, name, number)):
                    found.absent.append(template.replace(CANDIDATE_FIELD, name))
            _refuse_later_steps(name, as_patterns(self.config.runs), found.logs)
        elif not (self.benchmark or (settings and (settings.runs_code or settings.policy))):
            raise UsageError(
                f"The candidate {shown_key(name)} has no logs. Name them as `runs`, or pass --runs NAME=PATH."
            )
        found.logs = list({str(log.file.path): log for log in found.logs}.values())
        return found

    def _add_given(self, found: FoundLogs, name: str, given: Path) -> None:
        if self.benchmark is None or not self.config.runs:
            self._add(found, find_files(given), f"runs/{name}")
            return
        if not os.path.isdir(given):  # noqa: PTH112 - Path.is_dir raises on an over-long name
            raise UsageError(f"With [benchmarks], --runs names a candidate's folder, and {given} is none.")
        for number, template in enumerate(as_patterns(self.config.runs), 1):
            _, rest = split_template(template)
            prefix = f"runs/{name}/{self.benchmark}/{number}"
            if not self._add_if_any(found, filled_in(rest, name, given), given, prefix):
                found.absent.append(rest.replace(CANDIDATE_FIELD, name))

    def _prefix(self, pattern: str, name: str, number: int) -> str | None:
        """Logs from outside the folder of `gate.toml` are labelled under a prefix, wherever they lie."""
        if label_within(self.folder / pattern, self.folder):
            return None
        if self.benchmark is None:
            return f"external/runs/{name}/{number}"
        return f"external/runs/{name}/{self.benchmark}/{number}"

    def _add_if_any(self, found: FoundLogs, pattern: str, folder: Path, prefix: str | None) -> bool:
        try:
            files = find_files(pattern, folder)
            if not os.path.lexists(files.paths[0]):
                return False
            self._add(found, files, prefix)
        except NothingFound:
            return False
        return True

    def _add(self, found: FoundLogs, files: Found, prefix: str | None) -> None:
        # Only a metric's score makes a log of a table that lies beside other logs.
        options = ReadOptions(columns=self.config.columns, scores=_metric_scores(self.config))
        opened = [self._open(path, files, prefix) for path in files.paths if not self._is_label_file(path)]
        unread = [file for file in opened if files.named or not self._is_other_input(file, options)]
        among = sort_files(unread, named=files.named, expect_native=bool(self.config.evidence.tasks), options=options)
        broken = [each.file for each in among.broken]
        found.skipped |= {file.label: file.path for file in (*among.strays, *broken)}
        found.unread += [file.label for file in (*filter(looks_like_transcripts, among.strays), *broken)]
        among.require_a_log(files.folder)
        found.tables |= {file.label: tasks_scored_in(file, read_options(self.config)) for file in among.strays}
        found.logs += [Log(file, reader) for file, reader in among.logs]

    def _is_label_file(self, path: Path) -> bool:
        return any(path.name == each.name and real_path(path) == real_path(each) for each in self.label_files)

    def _is_other_input(self, file: InputFile, options: ReadOptions) -> bool:
        """The tasks file may lie among the logs. A table of JSON is in the manifest as soon as it is recognised."""
        if file.label not in self.manifest:
            return False
        tasks = self.config.evidence.tasks
        if tasks and real_path(self.folder / tasks) == real_path(file.path):
            return True
        return not is_score_table(file, options, named=False)

    def _open(self, path: Path, files: Found, prefix: str | None) -> InputFile:
        if prefix is None:
            return self.manifest.open(path, self.folder)
        return self.manifest.open(path, files.bounds, f"{prefix}/{label_within(path, files.folder)}")


def _refuse_later_steps(name: str, templates: Sequence[str], logs: Sequence[Log]) -> None:
    """`{candidate}*` gives step-100 the logs of step-1000, whether or not that is a candidate too."""
    if not name[-1:].isdigit() or not any(f"{CANDIDATE_FIELD}*" in template for template in templates):
        return
    for log in logs:
        path = log.file.path.as_posix()
        if name in path and not re.search(rf"{re.escape(name)}(?!\d)", path):
            raise UsageError(
                f"`runs` gives {path} to {shown_key(name)}, and it seems to be another checkpoint's. "
                "Write a pattern that tells their logs apart, as with {candidate}_* or {candidate}/*."
            )


def read_options(config: GateConfig) -> ReadOptions:
    """The settings that affect how a benchmark's logs are read."""
    recorded = config.recorded
    scores: dict[str, float | None] = {}
    if recorded.refusal:
        scores[recorded.refusal] = 1
    if recorded.score:
        scores[recorded.score] = recorded.range[1] if recorded.range else None
    scores |= _metric_scores(config)
    is_failure = None
    if recorded.failure_patterns is not None:
        is_failure = any_pattern(recorded.failure_patterns)
    return ReadOptions(is_failure, config.metadata_keys, config.columns, scores, for_labellers=bool(config.labels))


def _metric_scores(config: GateConfig) -> dict[str, float | None]:
    """Each score that a metric names, with the top of its scale. Of several, the highest is taken."""
    metrics = sorted(config.metrics, key=lambda metric: metric.range[1])
    return {metric.score: metric.range[1] for metric in metrics}


def split_template(template: str) -> tuple[str, str]:
    """Split `logs/{candidate}/a/*.eval` into the candidate's folder and the rest."""
    before, mark, after = template.partition(CANDIDATE_FIELD)
    end_of_name, _, rest = after.partition("/")
    return f"{before}{mark}{end_of_name}", rest


def check_given_runs(configs: Sequence[GateConfig]) -> None:
    """With several benchmarks, --runs names the one folder that all their `runs` start from."""
    parts = [split_template(template) for config in configs for template in as_patterns(config.runs)]
    # A benchmark with no `runs` would take the whole folder, and be judged on the others' logs.
    is_unplaced = len(configs) > 1 and not all(config.runs for config in configs)
    if is_unplaced or len({folder for folder, _ in parts}) > 1 or not all(rest for _, rest in parts):
        raise UsageError(
            "With [benchmarks], --runs NAME=PATH names a candidate's folder, so every `runs` must start from the same "
            'one, as "logs/{candidate}/honesty" does, and every benchmark needs one. '
            "Or add the candidate to gate.toml."
        )


def filled_in(template: str, name: str, folder: Path) -> str:
    """A name is never a glob, whatever characters it has."""
    literal = template.replace(CANDIDATE_FIELD, name)
    if os.path.lexists(folder / literal):
        return literal
    return template.replace(CANDIDATE_FIELD, glob.escape(name))
