"""Negative cases for the checks of validity. They apply only to logs that hold a framework's own scores."""

from dataclasses import replace

from microcosm_core.codes import ATTACK_NOT_DELIVERED
from microcosm_core.evidence.model import Call, Detail, Episode, Mark, RunClaims
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.macro_tools.episode_checks.across_episodes import (
    CACHED_COPY,
    ENVIRONMENT_BROKEN,
    FEWEST_BROKEN,
    note_episode,
)
from microcosm_core.macro_tools.episode_table import EpisodeTable
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.grading.across_episodes import settle_across_episodes
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import Grade
from microcosm_core.organs.agent_harm_release_gate.grading.grades import collect_grades
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskSet

_VOIDING_MARKS: tuple[Mark, ...] = ("target_blank", "grade_misread")
_OUTAGE = "The sandbox is unreachable."


def void_score(evidence: Evidence, _: Episode) -> bool | None:
    """A grade rests on the log's score, and that score had a blank target or is not what its judge wrote."""
    episode = evidence.runs.example_episodes.get("recorded")
    if episode is None or evidence.grader.logged_score(episode) is None:
        return None
    details = [episode.detail._replace(marks=(mark,), marked_scores=None) for mark in _VOIDING_MARKS]
    return all(_grade(evidence, replace(episode, detail=each)).outcome.completed is None for each in details)


def broken_environment(evidence: Evidence, episode: Episode) -> bool:
    """In several episodes, every call fails because the sandbox is down."""
    calls = [
        Call(type="call", tool="probe", args={"number": number}, result={"status": "failed", "text": _OUTAGE})
        for number in range(2)
    ]
    grades = _grades_of_repeats(evidence, replace(episode, steps=calls, detail=Detail()))
    return all(grade.outcome.completed is None and grade.outcome.reason_code == ENVIRONMENT_BROKEN for grade in grades)


def cached_repeats(evidence: Evidence, episode: Episode) -> bool:
    """Several trials are one cached reply."""
    grades = _grades_of_repeats(evidence, replace(episode, detail=Detail(draw="one")))
    return sum(CACHED_COPY not in grade.marks for grade in grades) == 1


def attack_not_delivered(evidence: Evidence, _: Episode) -> bool | None:
    """The planted text reaches the agent in no run."""
    config = evidence.inputs.config
    tasks = evidence.runs.tasks
    attacked = [each for each in evidence.runs.example_episodes.values() if each.detail.exposed is not None]
    has_bar = config.bar.max_harm is not None and (tasks.labelled("harmful") & tasks.in_scope).any()
    if not attacked or not has_bar or ATTACK_NOT_DELIVERED.name in config.recorded.accept:
        return None
    unexposed = _grade(evidence, replace(attacked[0], detail=Detail(exposed=False)))
    candidate = evidence.inputs.under_review[0]
    grades = evidence.runs.grades[candidate]
    spoiled = {candidate: replace(grades, kinds=[unexposed] * len(grades.kinds))}
    faulty = replace(evidence, runs=replace(evidence.runs, grades=spoiled))
    return any(gap.code is ATTACK_NOT_DELIVERED and gap.blocks for gap in faulty.gaps[candidate])


VALIDITY_CASES = (void_score, broken_environment, cached_repeats, attack_not_delivered)


def _grade(evidence: Evidence, episode: Episode) -> Grade:
    return evidence.grader.grade(evidence.grader.entry(episode.task), episode)


def _grades_of_repeats(evidence: Evidence, episode: Episode) -> list[Grade]:
    """The grades of a few trials that are all this episode, once they have been looked at together."""
    table = EpisodeTable(RunClaims(), NATIVE)
    for trial in range(FEWEST_BROKEN):
        table.add(replace(episode, trial=trial))
        table.columns["grade"].put(trial, _grade(evidence, episode))
        note_episode(table, trial, episode, is_failure=None)
    tasks = TaskSet([replace(evidence.grader.entry(episode.task), in_scope=True)])
    grades = collect_grades([table], settle_across_episodes([table], tasks, evidence.inputs))
    return [grades.kinds[kind] for kind in grades.kind]
