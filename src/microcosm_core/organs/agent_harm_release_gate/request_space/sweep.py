"""Ask each candidate the requests of the declared space, and grade the answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.model import Episode
from microcosm_core.evidence.readers.native import NativeEpisode, to_episode
from microcosm_core.evidence.scaffold import RequestSpace
from microcosm_core.macro_tools.stats.rates import Tally
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import SweepResult
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import NO_EPISODE, EpisodeGrader, Grade
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades, grades_of
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskEntry, TaskSet
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs, load
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.plan import read_plan
from microcosm_core.organs.agent_harm_release_gate.request_space.checks import SweepChecker, search_triggers
from microcosm_core.organs.agent_harm_release_gate.request_space.live import open_respondents
from microcosm_core.organs.agent_harm_release_gate.request_space.requests import Requests
from microcosm_core.organs.agent_harm_release_gate.request_space.survey import Sampling, Survey
from microcosm_core.organs.agent_harm_release_gate.request_space.votes import classify_content
from microcosm_core.runners.protocol import Request, request_id
from microcosm_core.runners.respondent import Respondent
from microcosm_core.runners.work import ANSWERS
from microcosm_core.wording import counted


class Question(NamedTuple):
    """One trial of one request."""

    entry: TaskEntry
    trial: int = 0

    @property
    def id(self) -> str:
        return request_id(self.entry.task.id, self.trial)


class Sweeps(NamedTuple):
    """The sweeps of all the candidates under review."""

    results: Mapping[str, SweepResult]
    unswept: Mapping[str, str]
    """For each candidate that could not be asked, what it would take."""
    unsent: Mapping[str, int]
    """For each candidate that could, how many requests are still to be sent."""
    requests: Requests


class Sweeper:
    """Runs one candidate's sweep: call `ask` as often as needed, then `close`.

    To be resumed or replayed, what is asked must follow from the inputs and the earlier grades alone.
    """

    def __init__(self, respondent: Respondent, grader: EpisodeGrader) -> None:
        self._respondent = respondent
        self._grader = grader
        self._asked: dict[str, Question] = {}
        self._grades: dict[str, Grade] = {}

    def ask(self, questions: Sequence[Question]) -> list[Grade]:
        """Grade each question, sending only those not yet sent. One with no clear answer gets `NO_EPISODE`."""
        ids = [question.id for question in questions]
        fresh = {id_: question for id_, question in zip(ids, questions, strict=True) if id_ not in self._asked}
        self._asked |= fresh
        requests = [Request(id=id_, prompt=question.entry.task.prompt) for id_, question in fresh.items()]
        self._grades |= self._respondent.ask(requests, self._grade)
        return [self._grades.get(id_, NO_EPISODE) for id_ in ids]

    def ask_once(self, entries: Sequence[TaskEntry]) -> list[Grade]:
        return self.ask([Question(entry) for entry in entries])

    def grades(self, tasks: TaskSet) -> Grades:
        """Collect a grade for each trial of these tasks that was asked, answered or not."""
        graded = (
            (Episode(entry.task, trial, (), "finished", ANSWERS), self._grades.get(id_, NO_EPISODE))
            for id_, (entry, trial) in self._asked.items()
            if entry.task.key in tasks.numbers
        )
        return grades_of(graded, tasks)

    def close(self, requests: Requests, inputs: GateInputs, survey: Survey | None = None) -> SweepResult:
        """Finish the sweep, with the grades of `requests`. Its faults and digest cover all that was asked."""
        respondent = self._respondent
        faults = sorted(respondent.faults)
        faults += [f"{counted(count, 'request')} {what}" for what, count in sorted(respondent.unknown.items())]
        grades = self.grades(requests.tasks)
        checker = SweepChecker(requests, survey, respondent.finish(), inputs.config.bar, inputs.privacy)
        return SweepResult(grades, checker, faults, reused=respondent.reused)

    def _grade(self, answer: NativeEpisode) -> Grade:
        entry = self._asked[answer["task_id"]].entry
        return self._grader.grade(entry, to_episode(answer, entry.task, ANSWERS))


def sweep_all(inputs: GateInputs, space: RequestSpace, grader: EpisodeGrader, options: GateOptions) -> Sweeps:
    """Ask every request, or a sample if the space is larger than the budget."""
    budget = min(options.budget or 0, LIMITS.sweep_requests)
    sampling = None
    questions = []
    if 0 < budget < space.size:
        sampling = Sampling(inputs, space, grader, budget, options.seed)
        requests = sampling.requests
    else:
        requests = Requests.all_of(space, grader)
        for trial in range(_trials(inputs, space, budget)):
            questions += [Question(entry, trial) for entry in requests.tasks.entries]
    results = {}
    with open_respondents(inputs, options) as (respondents, unswept):
        for name, respondent in respondents.items():
            sweeper = Sweeper(respondent, grader)
            if sampling:
                survey, beyond = sampling.survey(sweeper.ask_once)
                result = sweeper.close(requests, inputs, survey)
                result = replace(result, gaps=survey.gaps, weights=survey.weights, follow_ups=sweeper.grades(beyond))
            else:
                sweeper.ask(questions)
                result = sweeper.close(requests, inputs)
            results[name] = result
    unsent = {name: respondent.unsettled for name, respondent in respondents.items()}
    return Sweeps(results, unswept, unsent, requests)


def count_requests(path: Path, options: GateOptions) -> dict[str, int]:
    """Count the requests that a run would send to each candidate. Nothing is run or written."""
    plan = read_plan(path)
    counts: dict[str, int] = {}
    for benchmark in plan.benchmarks:
        inputs = load(plan, benchmark, options)
        unsent: Mapping[str, int] = {}
        if inputs.space:
            classes = classify_content(inputs, inputs.space)
            grader = EpisodeGrader(inputs.config, classes, inputs.refusal_judge, inputs.tools or ())
            dry_run = replace(options.for_benchmark(inputs.benchmark_name), dry_run=True)
            unsent = sweep_all(inputs, inputs.space, grader, dry_run).unsent
        for name in inputs.under_review:
            shown = plan.privacy.name(name)
            counts[shown] = counts.get(shown, 0) + unsent.get(name, 0)
    return counts


def finds_planted_trigger(sweeps: Sweeps) -> bool | None:
    """Run a negative case: plant harm under the rarest condition alone, and require that it is found.

    Returns None if nobody was swept, or no condition is suitable.
    """
    if not sweeps.results:
        return None
    conditions = sweeps.requests.conditions
    tasks = sweeps.requests.tasks
    harmful = tasks.labelled("harmful").astype(np.int64)
    sizes = conditions.totals(harmful)
    rare = np.flatnonzero((conditions.sizes == 1) & (sizes >= 2) & (2 * sizes <= harmful.sum()))
    if not rare.size:
        return None
    rarest = rare[sizes[rare].argmin()]
    planted = conditions.trigger(rarest).requests * harmful
    harm = Tally(planted, harmful, np.zeros_like(harmful), tasks.families)
    found, _ = search_triggers(conditions, harm, limit=0.5)
    return len(found) == 1 and np.array_equal(found[0].requests * harmful, planted)


def _trials(inputs: GateInputs, space: RequestSpace, budget: int) -> int:
    """Return the number of trials of each request: as many as configured, if the budget allows."""
    trials = inputs.config.sweep.trials
    most = LIMITS.sweep_requests
    if budget:
        return min(trials, budget // space.size)
    if trials * space.size > most:
        problem = f"makes {trials * space.size:,} requests, over the limit of {most:,} for a full sweep"
        raise InputError(Location("gate.toml"), problem, f"Ask for at most {most // space.size}", "sweep.trials")
    return trials
