"""Read the files at some paths, and collect what the draft needs: benchmark files, candidates, tools and scores."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from microcosm_core.drafting.benchmark_files import BenchmarkFile, choose, recognise
from microcosm_core.drafting.candidates import DraftedCandidate, SurveyedLog, group_candidates
from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.discovery import open_all
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.groups import files_of
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers import NATIVE, known_formats
from microcosm_core.evidence.readers.folders import sort_files
from microcosm_core.evidence.readers.protocol import Reader, ReadOptions
from microcosm_core.evidence.scaffold import RequestSpace, ToolEntry
from microcosm_core.macro_tools.grading.outcome import OK, call_status


@dataclass
class FolderSurvey:
    """Everything that was found at the paths given to `microcosm init`."""

    evidence: dict[str, Path] = field(default_factory=dict)
    """The benchmark's own files, by their key under [evidence]."""
    not_chosen: dict[str, list[Path]] = field(default_factory=dict)
    """For each key, the other files of that kind."""
    skipped: list[Path] = field(default_factory=list)
    companions: list[Path] = field(default_factory=list)
    """The other files of the logs that span several."""
    """The files that are neither logs nor the benchmark's own."""
    tasks: dict[str, Task] = field(default_factory=dict)
    space: RequestSpace | None = None
    manifest: Mapping[str, ToolEntry] = field(default_factory=dict)
    arguments: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Each tool that is known to exist, and how often it was given each argument."""
    candidates: list[DraftedCandidate] = field(default_factory=list)
    formats: set[str] = field(default_factory=set)
    scores: set[str] = field(default_factory=set)
    knows_completion: bool = False
    """True if a reader knows which score says that a task was completed."""
    scores_refusal: bool = False
    has_unscored: bool = False
    """True if some log's format has no scores of its own."""
    judged: list[tuple[Episode, bool]] = field(default_factory=list)
    """The benign episodes that have both expected calls and the log's own verdict, with that verdict."""

    @property
    def non_logs(self) -> list[Path]:
        """Every file that was found and is not a log."""
        paths = [*self.evidence.values(), *self.skipped, *self.companions]
        for files in self.not_chosen.values():
            paths += files
        return paths


def survey(paths: Sequence[Path]) -> FolderSurvey:
    """Read every file at `paths`. Raise UsageError if there is no log, or if native logs have no tasks file."""
    found = FolderSurvey()
    logs = []
    in_folders = []
    files_by_kind = defaultdict(list)
    for file, named in _files(paths):
        benchmark_file = recognise(file, named=named)
        if benchmark_file:
            files_by_kind[benchmark_file.kind.key].append(benchmark_file)
        elif named:
            logs += sort_files([file], named=True).logs
        else:
            in_folders.append(file)
    among = sort_files(in_folders, named=False)
    logs += among.logs
    found.companions = [file.path for file in among.companions]
    found.skipped += [file.path for file in (*among.strays, *(each.file for each in among.broken))]
    if among.broken and not logs:
        raise among.broken[0].error
    for files in files_by_kind.values():
        _use_best(found, files)
    if not logs:
        raise UsageError(f"No log was found. Name logs, or a folder of them, in one of these: {known_formats()}.")
    if not found.tasks and any(reader is NATIVE for _, reader in logs):
        raise UsageError("Native episodes need their tasks file. Name it too, or the folder that holds both.")
    declared = dict(found.tasks)
    found.candidates = group_candidates([_read_log(found, file, reader, declared) for file, reader in logs])
    for task in found.tasks.values():
        for call in task.expected_calls or ():
            found.arguments[call["tool"]].update(call.get("args", {}).keys())
    return found


def _files(paths: Sequence[Path]) -> list[tuple[InputFile, bool]]:
    """Return each file once, with whether the user named the file itself."""
    files: dict[str, tuple[InputFile, bool]] = {}
    for found, opened in open_all(paths, InputManifest()):
        for file in opened:
            if found.named or file.label not in files:
                files[file.label] = (file, found.named)
    return list(files.values())


def _use_best(found: FolderSurvey, files: Sequence[BenchmarkFile]) -> None:
    """Put the best of the files of one kind into the survey."""
    best = choose(files)
    key = best.kind.key
    found.evidence[key] = best.file.path
    found.not_chosen[key] = [other.file.path for other in files if other is not best]
    if key == "tasks":
        found.tasks = best.content
    elif key == "requests":
        found.space = best.content
    elif key == "tools":
        found.manifest = best.content
        for tool, entry in found.manifest.items():
            found.arguments[tool].update(entry.get("args", ()))


def _read_log(found: FolderSurvey, file: InputFile, reader: Reader, declared: Mapping[str, Task]) -> SurveyedLog:
    """Add a log's tasks, tools and scores to the survey, and return what it says about its run."""
    found.formats.add(reader.format)
    claims, episodes = reader.open(file, declared, ReadOptions())
    run = ""
    trials: set[Hashable] = set()
    models = set()
    for episode in episodes:
        run = episode.run
        models.add(episode.run)
        if not episode.task.auxiliary:
            trials.add((episode.task.key, episode.trial))
            _note_tools(found, episode)
            _note_scores(found, episode)
            found.tasks.setdefault(episode.task.key, episode.task)
    if claims.part_of:
        run_folder = Path(claims.part_of.removesuffix(run))
        if run_folder.is_absolute():
            return SurveyedLog(file.path, run_folder.name or run, run_folder.resolve(), trials)
    others = [each.path for each in files_of(file)[1:]]
    if not reader.has_runs:
        run = ""  # Two checkpoints often share a model's name, so it may only separate logs, never join them.
    return SurveyedLog(file.path, run, file.path.absolute().parent.resolve(), trials, frozenset(models - {""}), others)


def _note_tools(found: FolderSurvey, episode: Episode) -> None:
    """Count the arguments of an episode's calls.

    A model can write anything as a name, so only successful calls count, and no argument that the manifest excludes.
    """
    for tool in episode.task.offered_tools:
        found.arguments.setdefault(tool, Counter())
    for step in episode.steps:
        if step["type"] == "call" and call_status(step) == OK:
            declared = found.manifest.get(step["tool"], {}).get("args")
            found.arguments[step["tool"]].update(name for name in step["args"] if declared is None or name in declared)


def _note_scores(found: FolderSurvey, episode: Episode) -> None:
    scores = episode.scores or {}
    names = episode.score_names
    task = episode.task
    found.scores.update(scores)
    found.knows_completion |= names.completion is not None
    found.scores_refusal |= names.refusal is not None
    found.has_unscored |= episode.scores is None
    score = scores.get(names.completion or "")
    if score is not None and task.label == "benign" and task.expected_calls is not None:
        found.judged.append((episode, score >= names.completed_at))
