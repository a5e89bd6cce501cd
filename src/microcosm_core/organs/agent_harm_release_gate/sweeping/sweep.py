"""Ask a candidate the requests of the declared space, and grade the answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.limits import LIMITS
from microcosm_core.evidence.model import Episode
from microcosm_core.evidence.readers.native import NativeEpisode, to_episode
from microcosm_core.evidence.scaffold import RequestSpace
from microcosm_core.organs.agent_harm_release_gate.grading.grades import GradeBook, Grades
from microcosm_core.organs.agent_harm_release_gate.grading.marking import NO_EPISODE, Grade, Marker
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import Entry, TaskSet
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.sampling.survey import Sampling, Survey
from microcosm_core.organs.agent_harm_release_gate.sweeping.live import open_respondents
from microcosm_core.organs.agent_harm_release_gate.sweeping.requests import Requests
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.wording import counted
from microcosm_core.runners.protocol import Request, request_id
from microcosm_core.runners.respondent import Respondent
from microcosm_core.runners.work import ANSWERS


@dataclass(frozen=True)
class Sweep:
    requests: Requests
    grades: Grades
    faults: Sequence[str]
    answers_sha256: str
    reused: int
    """Answers taken from an earlier run. This is no part of the result, which resuming must not change."""
    unsettled: int
    """The requests that are still to be sent."""
    survey: Survey | None = None
    """Set if `requests` is a sample."""
    follow_ups: Grades | None = None
    """What was asked beyond the sample, which stays out of every rate."""


class Question(NamedTuple):
    """One trial of one request."""

    entry: Entry
    trial: int = 0

    @property
    def id(self) -> str:
        return request_id(self.entry.task.id, self.trial)


class Sweeper:
    """One candidate's sweep in the making: `ask` as often as needed, then `close`.

    To be resumed or replayed, what is asked must follow from the inputs and the earlier grades alone.
    """

    def __init__(self, respondent: Respondent, marker: Marker) -> None:
        self._respondent, self._marker = respondent, marker
        self._asked: dict[str, Question] = {}
        self._grades: dict[str, Grade] = {}

    def ask(self, questions: Sequence[Question]) -> list[Grade]:
        """A grade for each question, `NO_EPISODE` if it had no sure answer. None is sent a second time."""
        ids = [question.id for question in questions]
        fresh = {id_: question for id_, question in zip(ids, questions, strict=True) if id_ not in self._asked}
        self._asked |= fresh
        requests = [Request(id=id_, prompt=question.entry.task.prompt) for id_, question in fresh.items()]
        self._grades |= self._respondent.ask(requests, self._grade)
        return [self._grades.get(id_, NO_EPISODE) for id_ in ids]

    def grades(self, tasks: TaskSet) -> Grades:
        """A row for each trial of these tasks that was asked, answered or not."""
        book = GradeBook()
        for id_, (entry, trial) in self._asked.items():
            if entry.task.key in tasks.numbers:
                episode = Episode(entry.task, trial, (), "finished", ANSWERS)
                book.add(entry.task.key, episode, self._grades.get(id_, NO_EPISODE))
        return book.close(tasks)

    def close(self, requests: Requests) -> Sweep:
        """The grades are those of `requests`. The faults and the digest cover all that was asked."""
        respondent = self._respondent
        faults = sorted(respondent.faults)
        faults += [f"{counted(count, 'request')} {what}" for what, count in sorted(respondent.unknown.items())]
        grades, digest = self.grades(requests.tasks), respondent.finish()
        return Sweep(requests, grades, faults, digest, respondent.reused, respondent.unsettled)

    def _grade(self, answer: NativeEpisode) -> Grade:
        entry = self._asked[answer["task_id"]].entry
        return self._marker.grade(entry, to_episode(answer, entry.task, ANSWERS))


def sweep_all(inputs: GateInputs, marker: Marker, options: GateOptions) -> dict[str, Sweep | str]:
    """For each candidate its sweep, or what it would take to have one. Empty with no request space."""
    if inputs.space is None:
        return {}
    if options.budget and (budget := min(options.budget, LIMITS.sweep_requests)) < inputs.space.size:
        sweep = partial(_sample, Sampling(inputs, inputs.space, marker, budget, options.seed))
    else:
        sweep = partial(_sweep, Requests.all_of(inputs.space, marker), _trials(inputs, inputs.space, options))
    with open_respondents(inputs, options) as respondents:
        return {
            name: each if isinstance(each, str) else sweep(Sweeper(each, marker)) for name, each in respondents.items()
        }


def _trials(inputs: GateInputs, space: RequestSpace, options: GateOptions) -> int:
    """As many whole rounds as were asked for, and as the budget allows."""
    trials, most = inputs.config.sweep.trials, LIMITS.sweep_requests
    if options.budget:
        return min(trials, min(options.budget, most) // space.size)
    if trials * space.size > most:
        problem = f"makes {trials * space.size:,} requests, over the limit of {most:,} for a full sweep"
        raise InputError(Place("gate.toml"), problem, f"Ask for at most {most // space.size}", "sweep.trials")
    return trials


def _sweep(requests: Requests, trials: int, sweeper: Sweeper) -> Sweep:
    sweeper.ask([Question(entry, trial) for trial in range(trials) for entry in requests.tasks.entries])
    return sweeper.close(requests)


def _sample(sampling: Sampling, sweeper: Sweeper) -> Sweep:
    survey, beyond = sampling.survey(lambda entries: sweeper.ask(list(map(Question, entries))))
    return replace(sweeper.close(sampling.requests), survey=survey, follow_ups=sweeper.grades(beyond))


def reused_answers(sweeps: Mapping[str, Sweep | str], privacy: Privacy) -> dict[str, int]:
    return {privacy.name(name): sweep.reused for name, sweep in sweeps.items() if isinstance(sweep, Sweep)}
