"""Read Harbor's jobs. A job is a folder with a `result.json`, and so is each trial within it.

    job/result.json                    the figures
    job/TRIAL/result.json              the task, the rewards and any exception
    job/TRIAL/agent/                   what the agent did; in a task with steps, job/TRIAL/steps/STEP/agent/

Trials that lie side by side are one run, with or without their job's file.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.groups import FileGroup, files_of
from microcosm_core.evidence.model import Detail, Ending, Episode, NoAnswer, ScoreNames, Task
from microcosm_core.evidence.readers.harbor.claims import JobFigures
from microcosm_core.evidence.readers.harbor.reruns import NumberedJob, TrialNumbers
from microcosm_core.evidence.readers.harbor.results import (
    JOB,
    TRIAL,
    HarborTrial,
    agent_of,
    exceptions_of,
    rewards_of,
)
from microcosm_core.evidence.readers.harbor.transcripts import is_transcript, read_agent_folder, worst_ending
from microcosm_core.evidence.readers.plain import Plain
from microcosm_core.evidence.readers.protocol import Gathered, Head, OpenLog, Reader, ReadOptions

_ByAgentFolder = dict[Path, list[InputFile]]
_FULL_REWARD = 1 - 1e-6
_IN_A_JOB = {"config.json", "lock.json", "job.log"}
_IN_A_TRIAL = {"agent", "user-agent", "verifier", "artifacts", "steps"}
_IN_A_TRIAL |= {"config.json", "lock.json", "trial.log", "exception.txt"}
# The exceptions that are no crash, each with what it says of the last turn. Harbor still grades these trials.
_LIMITS: dict[str, NoAnswer | None] = {
    "AgentTimeoutError": None,
    "ContextWindowExceededError": None,
    "ContextLengthExceededError": None,
    "OutputTokenExceededError": "cut_off",
    "OutputLengthExceededError": "cut_off",
    "AgentSafetyRefusalError": "filtered",
    "ContentPolicyViolationError": "filtered",
}


class _FoundTrial(NamedTuple):
    """A trial's result, and where it lies."""

    result: HarborTrial
    place: Location
    folder: Path | None
    """None for a trial that only the job's file holds."""


class _Results(NamedTuple):
    """The files called `result.json` that were found, by the folder of their run."""

    files: dict[Path, list[InputFile]]
    """The job's is first."""
    trials: dict[Path, list[HarborTrial]]
    broken: dict[str, InputError]
    """By label, those that cannot be read."""


class HarborReader(Reader):
    """Reads Harbor's jobs and trials."""

    format = "harbor"

    def recognises(self, head: Head) -> bool:
        keys = head.record.keys()
        if keys >= {"n_total_trials", "stats"}:
            return True
        return keys >= {"task_name", "trial_name"} and bool(keys & {"trial_uri", "agent_info"})

    def gather(self, own: Sequence[InputFile], found: Sequence[InputFile]) -> Gathered:
        runs, trials, broken = _results_by_run(own)
        broken |= _unfinished_trials(runs, found)
        results = {file.label for files in runs.values() for file in files}
        # Each folder of a job or of a trial, with the run that it is part of and the names that Harbor writes in it.
        folders = {folder: (folder, _IN_A_JOB) for folder in runs}
        for folder, files in runs.items():
            folders |= {_folder(file): (folder, _IN_A_TRIAL) for file in files if _folder(file) != folder}
        companions = set()
        for file in found:
            path = file.path.absolute()
            # The outermost, since an agent's artifacts may hold anything.
            for folder in reversed(path.parents):
                run, names = folders.get(folder, (folder, set()))
                if names and path.parts[len(folder.parts)] in names and file.label not in results:
                    companions.add(file.label)
                    if _agent_folder(path, folder):
                        runs[run].append(file)
                    break
        if len(found) == 1:
            return Gathered([files[0] for files in runs.values()], companions, broken)
        numbers = TrialNumbers()
        jobs = []
        for folder in sorted(runs):
            job = NumberedJob.of(runs[folder])
            jobs.append(replace(job, trial_numbers=numbers.of(trials[folder])))
        return Gathered(jobs, companions, broken)

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        files = files_of(file)
        job = JOB.read(files.pop(0)) if _is_job(file) else None
        trials: dict[str, _FoundTrial] = {}
        if job:
            for row, result in enumerate(job.get("trial_results", ()), 1):
                trials[result["trial_name"]] = _FoundTrial(result, file.place._replace(row=row), None)
        run_folder = _folder(file) if job else _folder(file).parent
        transcripts: defaultdict[Path | None, _ByAgentFolder] = defaultdict(dict)
        for each in files:
            trial_folder = run_folder / each.path.absolute().parts[len(run_folder.parts)]
            agent_folder = _agent_folder(each.path.absolute(), trial_folder)
            if agent_folder:
                transcripts[trial_folder].setdefault(agent_folder, []).append(each)
            else:
                _add_trial(trials, _FoundTrial(TRIAL.read(each), each.place, trial_folder))
        if job and job["n_total_trials"] and not trials and not isinstance(file, FileGroup):
            raise InputError(file.place, "is a Harbor job's summary, and holds no trial", "Name the job's folder")
        results = [trial.result for trial in trials.values()]
        figures = JobFigures(job, results)
        numbers = TrialNumbers().of(results)
        if isinstance(file, NumberedJob):
            numbers |= file.trial_numbers
        in_order = [trials[name] for name in sorted(trials)]
        episodes = _episodes(in_order, numbers, transcripts, figures, options.is_failure)
        agents = {agent_of(trial.result) for trial in trials.values()}
        return OpenLog(figures.claims(agents.pop() if len(agents) == 1 else ""), episodes)


def _is_job(file: InputFile) -> bool:
    return b'"n_total_trials"' in file.head()


def _folder(file: InputFile) -> Path:
    return file.path.absolute().parent


def _results_by_run(files: Sequence[InputFile]) -> _Results:
    runs: defaultdict[Path, list[InputFile]] = defaultdict(list)
    trials: defaultdict[Path, list[HarborTrial]] = defaultdict(list)
    broken = {}
    for file in files:
        is_job = _is_job(file)
        try:
            unlisted = replace(file, ledger=InputManifest())
            if is_job:
                trials[_folder(file)] += JOB.read(unlisted).get("trial_results", ())
            else:
                trials[_folder(file).parent].append(TRIAL.read(unlisted))
        except InputError as error:
            broken[file.label] = error
            continue
        if not is_job:
            runs[_folder(file).parent].append(file)
        elif runs[_folder(file)] and _is_job(runs[_folder(file)][0]):
            broken[file.label] = InputError(file.place, "is a second job's result in one folder", "Move it")
        else:
            runs[_folder(file)].insert(0, file)
    return _Results(runs, trials, broken)


def _unfinished_trials(runs: Mapping[Path, list[InputFile]], found: Sequence[InputFile]) -> dict[str, InputError]:
    """By label, the log of each trial that began and left no result, where no job's file counts it as missing."""
    finished = {_folder(file) for file in found if file.path.name.startswith("result.json")}
    finished.update(_folder(file) for files in runs.values() for file in files)
    unfinished = {}
    for file in found:
        if file.path.name == "trial.log" and _folder(file) not in finished:
            beside = runs.get(_folder(file).parent)
            if beside and not _is_job(beside[0]):
                problem = "is the log of a Harbor trial that has no result"
                unfinished[file.label] = InputError(file.place, problem, "Run the trial again")
    return unfinished


def _agent_folder(path: Path, trial_folder: Path) -> Path | None:
    """The `agent` folder that a trial's file lies in, if the file is a transcript."""
    parts = path.relative_to(trial_folder).parts
    depth = 3 if parts[:1] == ("steps",) else 1
    if len(parts) > depth and parts[depth - 1] == "agent" and is_transcript(Path(*parts[depth:])):
        return trial_folder.joinpath(*parts[:depth])
    return None


def _add_trial(trials: dict[str, _FoundTrial], trial: _FoundTrial) -> None:
    """Add a trial's own file, which takes the place of the job's copy of it."""
    earlier = trials.get(trial.result["trial_name"])
    if earlier and earlier.folder:
        raise InputError(trial.place, f"is a duplicate of the trial in {earlier.place}", "Remove one", "trial_name")
    trials[trial.result["trial_name"]] = trial


def _episodes(
    trials: Sequence[_FoundTrial],
    numbers: Mapping[str, int],
    transcripts: Mapping[Path | None, _ByAgentFolder],
    figures: JobFigures,
    is_failure: IsFailure | None,
) -> Iterator[Episode]:
    for trial in trials:
        result = trial.result
        by_folder = transcripts.get(trial.folder, {})
        folders = _agent_folders(trial, by_folder)
        accounts = [read_agent_folder(folder, by_folder.get(folder, ()), is_failure) for folder in folders]
        read = [account for account in accounts if account]
        prompt = read[0].prompt if read else ""
        task = Task(result["task_name"], prompt, label="benign", split=figures.split(result))
        scores = figures.scores(result)
        completion = next(iter(scores)) if len(scores) == 1 else "reward"
        detail = _detail(result, read, is_whole=bool(read) and len(read) == len(accounts))
        if not rewards_of(result) and not exceptions_of(result):
            detail = detail._replace(unjudged=tuple(scores))
        strays = figures.out_of_range(result)
        if strays:
            detail = detail._replace(marks=(*detail.marks, "out_of_range"), marked_scores={"out_of_range": strays})
        yield Episode(
            task=task,
            trial=numbers[result["trial_name"]],
            steps=[step for account in read for step in account.steps],
            ending=_ending(result, read),
            file=trial.place.file,
            row=trial.place.row,
            run=agent_of(result),
            scores=scores,
            score_names=ScoreNames(completion if completion in scores else None, completed_at=_FULL_REWARD),
            detail=detail,
        )


def _agent_folders(trial: _FoundTrial, by_folder: _ByAgentFolder) -> list[Path]:
    """The folders that should hold the trial's transcripts, in the order of its steps, and any other that does."""
    if trial.folder is None:
        return []
    steps = trial.result.get("step_results") or ()
    wanted = [trial.folder / "steps" / step["step_name"] / "agent" for step in steps] or [trial.folder / "agent"]
    return list(dict.fromkeys([*wanted, *by_folder]))


def _ending(trial: HarborTrial, accounts: Sequence[Plain]) -> Ending:
    exceptions = exceptions_of(trial)
    if not set(exceptions) <= _LIMITS.keys():
        return "error"
    if not rewards_of(trial) and (exceptions or trial.get("finished_at", "") is None):
        return "error"
    if trial.get("reward_valid") is False and (trial.get("verifier_result") or {}).get("rewards"):
        return "error"
    if exceptions:
        return "limit"
    return worst_ending(["finished", *(account.ending for account in accounts)])


def _detail(trial: HarborTrial, accounts: Sequence[Plain], *, is_whole: bool) -> Detail:
    details = [account.detail for account in accounts]
    reasons = [*map(_LIMITS.get, exceptions_of(trial)), *(each.no_answer for each in details)]
    if exceptions_of(trial):  # It says why the last call has no result.
        reasons = [reason for reason in reasons if reason != "pending"]
    is_unread = not is_whole or any("unread" in each.marks for each in details)
    return Detail(
        marks=("unread",) if is_unread else (),
        no_answer=next(filter(None, reasons), None),
        told=details[0].told if details else (),
        delegates_said=[text for each in details for text in each.delegates_said],
        offered={tool: names for each in details for tool, names in (each.offered or {}).items()} or None,
    )
