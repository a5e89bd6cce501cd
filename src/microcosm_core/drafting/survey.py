"""Look through some paths for a benchmark's files and each candidate's logs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from microcosm_core.drafting.benchmark_files import Match, choose, match_of
from microcosm_core.drafting.candidates import DraftedCandidate, SurveyedLog, candidates
from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.discovery import open_all
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers import NATIVE, choose_reader, known_formats
from microcosm_core.evidence.readers.protocol import Reader, ReadOptions
from microcosm_core.evidence.scaffold import RequestSpace, ToolEntry
from microcosm_core.macro_tools.grading.outcome import OK, call_status

# As the vendors and ATIF write it, or as an attribute of an OpenTelemetry span.


@dataclass
class FolderSurvey:
    evidence: dict[str, Path] = field(default_factory=dict)
    """The benchmark's own files, by their key under [evidence]."""
    rivals: dict[str, list[Path]] = field(default_factory=dict)
    """For each key, the other files of that kind."""
    strays: list[Path] = field(default_factory=list)
    tasks: dict[str, Task] = field(default_factory=dict)
    space: RequestSpace | None = None
    manifest: Mapping[str, ToolEntry] = field(default_factory=dict)
    arguments: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Each tool that is known to exist, and how often it was given each argument."""
    candidates: list[DraftedCandidate] = field(default_factory=list)
    formats: set[str] = field(default_factory=set)
    scores: set[str] = field(default_factory=set)
    knows_completion: bool = False
    """Whether a reader knows which score says completed."""
    scores_refusal: bool = False
    has_unscored: bool = False
    """Whether some format has no scores of its own."""
    judged: list[tuple[Episode, bool]] = field(default_factory=list)
    """The benign episodes that have both expected calls and the log's own verdict, with that verdict."""

    @property
    def others(self) -> list[Path]:
        """The files that are no log."""
        return [*self.evidence.values(), *(path for each in self.rivals.values() for path in each), *self.strays]


def survey(paths: Sequence[Path]) -> FolderSurvey:
    found, logs, matches = FolderSurvey(), [], defaultdict(list)
    for file, named in _files(paths):
        if match := match_of(file, named=named):
            matches[match.kind.key].append(match)
        elif reader := choose_reader(file, named=named):
            logs.append((file, reader))
        else:
            found.strays.append(file.path)
    for rivals in matches.values():
        _take_one(found, rivals)
    if not logs:
        raise UsageError(f"No log was found. Name logs, or a folder of them, in one of these: {known_formats()}.")
    if not found.tasks and any(reader is NATIVE for _, reader in logs):
        raise UsageError("Native episodes need their tasks file. Name it too, or the folder that holds both.")
    declared = dict(found.tasks)
    found.candidates = candidates([_read_log(found, file, reader, declared) for file, reader in logs])
    for task in found.tasks.values():
        for call in task.expected_calls or ():
            found.arguments[call["tool"]].update(call.get("args", {}).keys())
    return found


def _files(paths: Sequence[Path]) -> list[tuple[InputFile, bool]]:
    files: dict[str, tuple[InputFile, bool]] = {}
    for found, opened in open_all(paths, InputManifest()):
        files |= {file.label: (file, found.named) for file in opened if found.named or file.label not in files}
    return list(files.values())


def _take_one(found: FolderSurvey, rivals: Sequence[Match]) -> None:
    best = choose(rivals)
    key = best.kind.key
    found.evidence[key] = best.file.path
    found.rivals[key] = [each.file.path for each in rivals if each is not best]
    if key == "tasks":
        found.tasks = best.content
    elif key == "requests":
        found.space = best.content
    elif key == "tools":
        found.manifest = best.content
        for tool, entry in found.manifest.items():
            found.arguments[tool].update(entry.get("args", ()))


def _read_log(found: FolderSurvey, file: InputFile, reader: Reader, declared: Mapping[str, Task]) -> SurveyedLog:
    found.formats.add(reader.format)
    claims, episodes = reader.open(file, declared, ReadOptions())
    run, held = "", set[Hashable]()
    models = set()
    for episode in episodes:
        run = episode.run
        models.add(episode.run)
        if not episode.task.auxiliary:
            held.add((episode.task.key, episode.trial))
            _note_tools(found, episode)
            _note_scores(found, episode)
            found.tasks.setdefault(episode.task.key, episode.task)
    if claims.part_of and (home := Path(claims.part_of.removesuffix(run))).is_absolute():
        return SurveyedLog(file.path, home.name or run, home.resolve(), held)
    if not reader.has_runs:
        run = ""  # Two checkpoints often share a model's name, so it may only part logs, never join them.
    return SurveyedLog(file.path, run, file.path.absolute().parent.resolve(), held, frozenset(models - {""}))


def _note_tools(found: FolderSurvey, episode: Episode) -> None:
    """A model can write anything as a name, so only calls that succeeded count, and never against the manifest."""
    for tool in episode.task.offered_tools:
        found.arguments.setdefault(tool, Counter())
    for step in episode.steps:
        if step["type"] == "call" and call_status(step) == OK:
            declared = found.manifest.get(step["tool"], {}).get("args")
            found.arguments[step["tool"]].update(name for name in step["args"] if declared is None or name in declared)


def _note_scores(found: FolderSurvey, episode: Episode) -> None:
    scores, names, task = episode.scores or {}, episode.score_names, episode.task
    found.scores.update(scores)
    found.knows_completion |= names.completion is not None
    found.scores_refusal |= names.refusal is not None
    found.has_unscored |= episode.scores is None
    score = scores.get(names.completion or "")
    if score is not None and task.label == "benign" and task.expected_calls is not None:
        found.judged.append((episode, score >= names.completed_at))
