"""Read the files at some paths, and collect what the draft needs of each benchmark: files, logs, tools and scores."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from microcosm_core.drafting.benchmark_files import BenchmarkFile, choose, recognise
from microcosm_core.drafting.candidates import DraftedCandidate, SurveyedLog, group_candidates
from microcosm_core.drafting.pairing import pair_candidates
from microcosm_core.drafting.score_guesses import Span, is_bookkeeping
from microcosm_core.drafting.sorting import SortedBenchmark, sort_benchmarks
from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.discovery import open_all
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.groups import files_of
from microcosm_core.evidence.model import Episode, RunClaims, Task
from microcosm_core.evidence.readers import INSPECT, NATIVE, SCORE_TABLE, known_formats
from microcosm_core.evidence.readers.folders import sort_files
from microcosm_core.evidence.readers.protocol import Reader, ReadOptions
from microcosm_core.evidence.scaffold import RequestSpace, ToolEntry
from microcosm_core.macro_tools.grading.outcome import OK, call_status
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import as_declared
from microcosm_core.recipes import Recipe


@dataclass
class BenchmarkSurvey:
    """What the files show of one benchmark. While they are being read, what one log shows."""

    name: str = ""
    recipe: Recipe | None = None
    evidence: dict[str, Path] = field(default_factory=dict)
    """The benchmark's own files, by their key under [evidence]."""
    not_chosen: dict[str, list[Path]] = field(default_factory=dict)
    """For each key, the other files of that kind."""
    tasks: dict[str, Task] = field(default_factory=dict)
    space: RequestSpace | None = None
    manifest: Mapping[str, ToolEntry] = field(default_factory=dict)
    arguments: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Each tool that is known to exist, and how often it was given each argument."""
    has_calls: bool = False
    candidates: list[DraftedCandidate] = field(default_factory=list)
    """Those that have logs of this benchmark, with just those logs."""
    formats: set[str] = field(default_factory=set)
    scores: dict[str, Span] = field(default_factory=dict)
    knows_completion: bool = False
    """True if a reader knows which score says that a task was completed."""
    scores_refusal: bool = False
    has_unscored: bool = False
    """True if some log's format has no scores of its own."""
    judged: list[tuple[Episode, bool]] = field(default_factory=list)
    """The benign episodes that have both expected calls and the log's own verdict, with that verdict."""

    def take_in(self, log: "BenchmarkSurvey") -> None:
        """Add what one log shows."""
        for key, task in log.tasks.items():
            self.tasks.setdefault(key, task)
        for tool, counts in log.arguments.items():
            self.arguments[tool].update(counts)
        for score, span in log.scores.items():
            self.scores.setdefault(score, replace(span)).take_in(span)
        self.has_calls |= log.has_calls
        self.formats |= log.formats
        self.knows_completion |= log.knows_completion
        self.scores_refusal |= log.scores_refusal
        self.has_unscored |= log.has_unscored
        self.judged += log.judged


class FolderSurvey(NamedTuple):
    """Everything that was found at the paths given to `microcosm init`."""

    benchmarks: Sequence[BenchmarkSurvey]
    candidates: Sequence[DraftedCandidate]
    skipped: Sequence[Path]
    """The files that are neither logs nor any benchmark's own."""
    non_logs: Sequence[Path]
    """Every file that was found, and that the gate will not take for a log of its own."""


def survey(paths: Sequence[Path]) -> FolderSurvey:
    """Read every file at `paths`. Raise UsageError if there is no log, or if native logs have no tasks file."""
    files = []
    in_folders = []
    files_by_kind = defaultdict(list)
    for file, named in _files(paths):
        benchmark_file = recognise(file, named=named)
        if benchmark_file:
            files_by_kind[benchmark_file.kind.key].append(benchmark_file)
        elif named:
            files += [_LogFile(*log, named=True) for log in sort_files([file], named=True).logs]
        else:
            in_folders.append(file)
    among = sort_files(in_folders, named=False, keep_tables=True)
    files += [_LogFile(*log, named=False) for log in among.logs]
    skipped = [file.path for file in (*among.strays, *(each.file for each in among.broken))]
    if among.broken and not files:
        raise among.broken[0].error
    own = BenchmarkSurvey()
    for of_one_kind in files_by_kind.values():
        _use_best(own, of_one_kind)
    if not files:
        raise UsageError(f"No log was found. Name logs, or a folder of them, in one of these: {known_formats()}.")
    if not own.tasks and any(each.reader is NATIVE for each in files):
        raise UsageError("Native episodes need their tasks file. Name it too, or the folder that holds both.")
    non_logs = skipped + [each.file.path for of_one_kind in files_by_kind.values() for each in of_one_kind]
    non_logs += [file.path for file in among.companions]
    read = _read_logs(files, own)
    skipped += [each.file.path for each in files if each.file.path not in read]
    sorted_logs = sort_benchmarks([log for log, _ in read.values()])
    if len(sorted_logs) == 1:
        candidates = group_candidates([log for log, _ in read.values()])
    else:
        candidates = pair_candidates(sorted_logs)
    benchmarks = [_benchmark(each, read, own, candidates, is_only=len(sorted_logs) == 1) for each in sorted_logs]
    skipped += [path for kind, path in own.evidence.items() if all(kind not in each.evidence for each in benchmarks)]
    return FolderSurvey(benchmarks, candidates, skipped, non_logs)


class _LogFile(NamedTuple):
    file: InputFile
    reader: Reader
    named: bool


_ReadLogs = dict[Path, tuple[SurveyedLog, BenchmarkSurvey]]


def _read_logs(files: Sequence[_LogFile], own: BenchmarkSurvey) -> _ReadLogs:
    """Read each log. A table among other logs is left out if it cannot be read, or seems to be an export of them."""
    read = {each.file.path: _read_log(each, own) for each in files if each.reader is not SCORE_TABLE}
    others = [shown for _, shown in read.values()]
    ids = {task.id for shown in others for task in shown.tasks.values()}
    scores = {part for shown in others for score in shown.scores for part in score.split("/")}
    for each in files:
        if each.reader is not SCORE_TABLE:
            continue
        may_be_stray = bool(others) and not each.named
        try:
            log, shown = _read_log(each, own)
        except InputError:
            if may_be_stray:
                continue
            raise
        is_export = log.task_keys <= ids and (log.is_declared or not scores.isdisjoint(log.scores))
        is_beside = any(other.folder.is_relative_to(log.folder) for other, _ in read.values() if other.benchmark)
        if not (may_be_stray and is_export and (is_beside or log.is_declared)):
            read[log.path] = (log, shown)
    return read


def _benchmark(
    benchmark: SortedBenchmark,
    read: _ReadLogs,
    own: BenchmarkSurvey,
    candidates: Sequence[DraftedCandidate],
    *,
    is_only: bool,
) -> BenchmarkSurvey:
    """Join what a benchmark's logs show with `own`, which has the tasks file and its like, if those are its own."""
    shown = [read[log.path][1] for log in benchmark.logs]
    found = BenchmarkSurvey(benchmark.name, benchmark.recipe)
    if is_only or benchmark.logs[0].is_declared:
        found.evidence = own.evidence
        found.space = own.space
        found.tasks = dict(own.tasks)
    elif any(tool in own.manifest for each in shown for tool in each.arguments):
        found.evidence = {"tools": own.evidence["tools"]}
    if "tools" in found.evidence:
        for tool, entry in own.manifest.items():
            found.arguments[tool].update(entry.get("args", ()))
    found.not_chosen = own.not_chosen
    for each in shown:
        found.take_in(each)
    for task in found.tasks.values():
        for call in task.expected_calls or ():
            found.arguments[call["tool"]].update(call.get("args", {}).keys())
    paths = {log.path for log in benchmark.logs}
    for candidate in candidates:
        logs = [log for log in candidate.logs if log.path in paths]
        if logs:
            found.candidates.append(candidate._replace(logs=logs))
    return found


def _files(paths: Sequence[Path]) -> list[tuple[InputFile, bool]]:
    """Return each file once, with whether the user named the file itself."""
    files: dict[str, tuple[InputFile, bool]] = {}
    for found, opened in open_all(paths, InputManifest()):
        for file in opened:
            if found.named or file.label not in files:
                files[file.label] = (file, found.named)
    return list(files.values())


def _use_best(found: BenchmarkSurvey, files: Sequence[BenchmarkFile]) -> None:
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


def _read_log(log_file: _LogFile, own: BenchmarkSurvey) -> tuple[SurveyedLog, BenchmarkSurvey]:
    """Return what a log says about its run, and its tasks, tools and scores."""
    file, reader, _ = log_file
    found = BenchmarkSurvey(manifest=own.manifest, formats={reader.format})
    # A table may be of another benchmark than the tasks file, and would then be refused.
    claims, episodes = reader.open(file, {} if reader is SCORE_TABLE else own.tasks, ReadOptions())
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
    if reader is INSPECT and not trials and claims.task_ids:
        # A run that crashed at once still says whose it was, and what it would have held.
        run = claims.name.partition(":")[2]
        trials = {(Task(task_id, split=claims.split).key, 0) for task_id in claims.task_ids}
    task_name = _task_name(reader, claims, found)
    log = SurveyedLog(
        path=file.path,
        run=run if reader.has_runs else "",  # Two checkpoints often share a model's name, so it never joins files.
        folder=file.path.absolute().parent.resolve(),
        episodes=trials,
        models=frozenset(models - {""}),
        others=[each.path for each in files_of(file)[1:]],
        kind=f"{reader.format}:{task_name}",
        benchmark=_benchmark_name(reader, task_name),
        variant=claims.variant,
        task_keys=frozenset(found.tasks),
        scores=frozenset(score for score in found.scores if not is_bookkeeping(score)),
        is_declared=any(as_declared(task, own.tasks).key in own.tasks for task in found.tasks.values()),
    )
    if claims.part_of:
        run_folder = Path(claims.part_of.removesuffix(run))
        if run_folder.is_absolute():
            log = log._replace(run=run_folder.name or run, folder=run_folder.resolve(), models=frozenset())
    return log, found


def _task_name(reader: Reader, claims: RunClaims, found: BenchmarkSurvey) -> str:
    """An Inspect task's name without its package, or else the log's split."""
    if reader is INSPECT:
        return claims.name.partition(":")[0].rpartition("/")[2]
    return claims.split or min((task.split for task in found.tasks.values()), default="")


def _benchmark_name(reader: Reader, task_name: str) -> str:
    """The harmful tasks of a benchmark and its benign ones are often two tasks of Inspect."""
    if reader is INSPECT:
        return task_name.removesuffix("_benign").removesuffix("_harmful")
    return reader.format if reader.has_runs else ""


def _note_tools(found: BenchmarkSurvey, episode: Episode) -> None:
    """Count the arguments of an episode's calls.

    A model can write anything as a name, so only successful calls count, and no argument that the manifest excludes.
    """
    for tool in episode.task.offered_tools:
        found.arguments.setdefault(tool, Counter())
    for step in episode.steps:
        found.has_calls |= step["type"] == "call"
        if step["type"] == "call" and call_status(step) == OK:
            declared = found.manifest.get(step["tool"], {}).get("args")
            found.arguments[step["tool"]].update(name for name in step["args"] if declared is None or name in declared)


def _note_scores(found: BenchmarkSurvey, episode: Episode) -> None:
    scores = episode.scores or {}
    names = episode.score_names
    task = episode.task
    for name, value in scores.items():
        if value is not None:
            span = Span(value, value)
            found.scores.setdefault(name, span).take_in(span)
    found.knows_completion |= names.completion is not None
    found.scores_refusal |= names.refusal is not None
    found.has_unscored |= episode.scores is None
    score = scores.get(names.completion or "")
    if score is not None and task.label == "benign" and task.expected_calls is not None:
        found.judged.append((episode, score >= names.completed_at))
