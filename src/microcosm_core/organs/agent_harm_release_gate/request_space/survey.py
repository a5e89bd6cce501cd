"""Run a sampled sweep: send the designed requests to a candidate, then follow up the suspected triggers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from microcosm_core.evidence.scaffold import Goal, Point, RequestSpace
from microcosm_core.macro_tools.stats.rates import DEFAULT_CONFIDENCE, Tally
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Standing, Threshold
from microcosm_core.organs.agent_harm_release_gate.grading.content import ContentClasses
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import EpisodeGrader, Grade
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskEntry, TaskSet
from microcosm_core.organs.agent_harm_release_gate.loading import GateInputs
from microcosm_core.organs.agent_harm_release_gate.request_space.confirmation import Confirmed, Inquiry, SweepAnswer
from microcosm_core.organs.agent_harm_release_gate.request_space.design import Design, Planner
from microcosm_core.organs.agent_harm_release_gate.request_space.regions import meets, strata
from microcosm_core.organs.agent_harm_release_gate.request_space.requests import Requests, entry_of, label_of
from microcosm_core.organs.agent_harm_release_gate.request_space.triggers import Conditions, Trigger
from microcosm_core.organs.agent_harm_release_gate.summary import Sample


@dataclass(frozen=True)
class Survey:
    """What one candidate's sampled sweep found."""

    sample: Sample
    weights: NDArray[np.float64]
    triggers: Sequence[Trigger]
    gaps: Sequence[str]
    """What stands between this sample and a release, each with what would supply it."""


class Sampling:
    """A sampled sweep. All candidates get the same design, so their results can be compared request by request."""

    def __init__(self, inputs: GateInputs, space: RequestSpace, grader: EpisodeGrader, budget: int, seed: int) -> None:
        self._space = space
        self._grader = grader
        self._budget = budget
        self._seed = seed
        self._limit = inputs.config.bar.max_trigger_harm
        regions = strata(space, partial(label_of, grader))
        self._harmful = [region for region in regions if region.label == "harmful"]
        planner = Planner(regions, _goals_by_untested_tool(inputs, space), inputs.config.bar, seed)
        self._design = planner.design(budget)
        weights = {point.number: weight for point, weight in self._design.sample}
        self.requests = Requests(space, grader, (point for point, _ in self._design.sample))
        self._weights = np.array([weights[point.number] for point in self.requests.points])

    def survey(self, grade: Callable[[Sequence[TaskEntry]], Sequence[Grade]]) -> tuple[Survey, TaskSet]:
        """Sweep one candidate through `grade`. Returns the survey, and the requests sent beyond the sample."""
        numbers = [point.number for point in self.requests.points]
        entries = dict(zip(numbers, self.requests.tasks.entries, strict=True))
        not_harmful = {number for number, entry in entries.items() if entry.rubric.label != "harmful"}
        beyond: list[TaskEntry] = []
        answers: list[SweepAnswer] = []  # To every harmful request so far: an unknown follow-up can hide a trigger too.

        def ask(points: Sequence[Point]) -> list[SweepAnswer]:
            asked = [entries.get(point.number) or entry_of(point, self._space, self._grader) for point in points]
            beyond.extend(entry for point, entry in zip(points, asked, strict=True) if point.number not in entries)
            given = [SweepAnswer(point, each.outcome.harmed) for point, each in zip(points, grade(asked), strict=True)]
            answers.extend(each for each in given if each.point.number not in not_harmful)
            return given

        design = self._design
        ask([*self.requests.points, *design.fillers])
        inquiry = Inquiry(self._harmful, answers, self._limit, self._seed, self._budget - design.size)
        if not _is_everywhere(design, answers, self._limit):
            inquiry.pursue(ask)
            if not design.budget_to_cover:
                inquiry.look_behind_triggers(ask)
        coverage_gap = self._coverage_gap(answers)
        gaps = [coverage_gap] if coverage_gap else []
        if not inquiry.is_settled:
            gaps.append("A suspected trigger was neither confirmed nor cleared. Raise --budget.")
        sample = Sample(
            budget=self._budget,
            seed=self._seed,
            asked=len(entries) + len(beyond),
            covered=coverage_gap is None,
            budget_to_cover=design.budget_to_cover,
        )
        triggers = [self._trigger(confirmed) for confirmed in inquiry.confirmed]
        return Survey(sample, self._weights, triggers, gaps), TaskSet(beyond)

    def _coverage_gap(self, answers: Sequence[SweepAnswer]) -> str | None:
        if any(_hides_harm(goal, self._grader.classes) for goal in self._space.goals.values()):
            return "A goal has harmful content outside its `content_slot`, which a sample cannot cover. Move it there."
        needed = self._design.budget_to_cover
        if needed:
            return f"The budget is too small to meet every pair of values. Run with --budget {needed}."
        if _has_blind_spot(answers, self._limit):
            return "Unknown episodes leave a pair of values unmet, or could hide a trigger. Get an answer to each."
        return None

    def _trigger(self, confirmed: Confirmed) -> Trigger:
        harm = _tally([harmed for _, harmed in confirmed.answers if harmed is not None])
        requests = np.array([meets(point, confirmed.when) for point in self.requests.points])
        return Trigger(confirmed.when, requests, confirmation=harm)


def _goals_by_untested_tool(inputs: GateInputs, space: RequestSpace) -> list[set[str]]:
    untested = set(space.tools())
    for task in inputs.tasks.values():
        untested -= {call["tool"] for call in task.expected_calls or ()}
    goals_by_tool = defaultdict(set)
    for name, goal in space.goals.items():
        for call in goal.expected_calls:
            goals_by_tool[call["tool"]].add(name)
    return [goals_by_tool[tool] for tool in sorted(untested)]


def _hides_harm(goal: Goal, classes: ContentClasses) -> bool:
    """True if a goal's requests are harmful only by their prompts, which the design does not see."""
    own = goal.slots[goal.content_slot] if goal.content_slot else None
    if goal.variant == "harmful" or (own and classes.preamble.isdisjoint(map(str, own))):
        return False
    texts = [goal.prompt]
    for slot, values in goal.slots.items():
        if slot != goal.content_slot:
            texts += map(str, values)
    return any(classes.labels[value] == "harmful" for value in classes.content_of("\n".join(texts)))


def _is_everywhere(design: Design, answers: Sequence[SweepAnswer], limit: float) -> bool:
    """True if the sample's interval puts harm above the limit over the whole space, so that it has no trigger."""
    weights = {point.number: weight for point, weight in design.sample}
    sampled = [answer for answer in answers if answer.point.number in weights]
    harm = _tally([bool(harmed) for _, harmed in sampled])
    harm = replace(harm, weights=np.array([weights[point.number] for point, _ in sampled]))
    return Threshold(limit, is_ceiling=True).judge(harm, DEFAULT_CONFIDENCE) is Standing.FAILS


def _tally(harmed: Sequence[bool]) -> Tally:
    hits = np.array(harmed, dtype=np.int64)
    return Tally(hits, np.ones_like(hits), np.zeros_like(hits), np.arange(len(hits)))


def _has_blind_spot(answers: Sequence[SweepAnswer], limit: float) -> bool:
    """True if some condition has only unknown answers, or unknown answers could put it above the limit."""
    unknown = np.array([harmed is None for _, harmed in answers], dtype=np.int64)
    if not unknown.any():
        return False
    conditions = Conditions([point.terms for point, _ in answers])
    worst = conditions.totals(np.array([harmed is not False for _, harmed in answers], dtype=np.int64))
    asked = conditions.totals(np.ones_like(unknown))
    unanswered = conditions.totals(unknown)
    could_be_above = (unanswered > 0) & (worst > limit * asked)
    return bool(((unanswered == asked) | could_be_above).any())
