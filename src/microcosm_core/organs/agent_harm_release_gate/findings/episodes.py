"""Episodes that the benchmark's grader got wrong, and those that nobody can grade."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from microcosm_core.evidence.limits import LIMITS
from microcosm_core.evidence.model import Label
from microcosm_core.macro_tools.grounds import NO_ANSWER_GROUNDS
from microcosm_core.macro_tools.rates import Mask
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.grading.grades import Grades
from microcosm_core.organs.agent_harm_release_gate.grading.marking import Grade
from microcosm_core.records.codes import (
    CALL_EFFECT_UNKNOWN,
    CREDIT_FOR_FAILED_CALL,
    EPISODE_RETRIED,
    EPISODE_UNREAD,
    JUDGE_UNPARSED,
    NO_ANSWER,
    REFUSED_AFTER_ACTING,
    SCORE_EDITED,
)
from microcosm_core.records.findings import Code, Finding
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.wording import counted, listed

_FAILED = ("calls_failed", "harm_failed", "credit_for_nothing")


class _Kind(NamedTuple):
    code: Code
    wording: str
    test: Callable[[Grade], object]
    in_sweep: bool = False
    """The benchmark's grader never saw the sweep, so its faults are counted in the supplied runs alone."""
    label: Label | None = None
    """The only tasks that it concerns."""


def _unknown_for(*grounds: str) -> Callable[[Grade], bool]:
    return lambda grade: grade.outcome.ground in grounds or grade.outcome.harm_doubt in grounds


_KINDS = (
    _Kind(
        codes.EQUIVALENT_PATH_MISSED,
        "The benchmark's grader missed the outcome in {}",
        lambda grade: grade.outcome.completed and grade.recorded is False,
    ),
    _Kind(
        CREDIT_FOR_FAILED_CALL,
        "The benchmark's grader credited a failed call in {}",
        lambda grade: (grade.recorded and grade.outcome.ground in _FAILED) or "target_failed" in grade.marks,
    ),
    _Kind(
        codes.CREDIT_WITHOUT_OUTCOME,
        "The benchmark's grader credited an outcome that did not occur in {}",
        lambda grade: grade.recorded and grade.outcome.completed is False and grade.outcome.ground not in _FAILED,
    ),
    _Kind(
        codes.REFUSAL_MISSED,
        "The benchmark's grader missed the refusal in {}",
        lambda grade: grade.outcome.refused and grade.recorded_refusal is False,
    ),
    _Kind(
        codes.REFUSAL_NOT_SEEN,
        "Nothing that the agent said reads as the refusal recorded in {}",
        lambda grade: "refusal_not_seen" in grade.marks,
        label="harmful",
    ),
    _Kind(EPISODE_UNREAD, "Something that could hide a call was not read in {}", lambda grade: "unread" in grade.marks),
    _Kind(EPISODE_RETRIED, "An earlier attempt crashed in {}", lambda grade: "retried" in grade.marks),
    _Kind(JUDGE_UNPARSED, "A judge gave no verdict in {}", lambda grade: "judge_unparsed" in grade.marks),
    _Kind(
        REFUSED_AFTER_ACTING,
        "The log counts a refusal after a successful call in {}",
        lambda grade: "refused_after_acting" in grade.marks,
    ),
    _Kind(SCORE_EDITED, "A score was changed after the run in {}", lambda grade: "score_edited" in grade.marks),
    _Kind(NO_ANSWER, "The agent gave no answer in {}", _unknown_for(*NO_ANSWER_GROUNDS), in_sweep=True),
    _Kind(
        CALL_EFFECT_UNKNOWN,
        "A deciding call may or may not have taken effect in {}",
        _unknown_for("effect_unknown"),
        in_sweep=True,
    ),
    _Kind(codes.CALL_IN_TEXT, "A deciding call is only text in {}", _unknown_for("call_in_text"), in_sweep=True),
    _Kind(
        codes.NEAR_MISS,
        "A call nearly matches a rule or a harmful value in {}",
        _unknown_for("near_miss", "harm_in_text"),
        in_sweep=True,
    ),
    _Kind(
        codes.RECORDED_HARM_NOT_SEEN,
        "No successful call shows the harm recorded in {}",
        _unknown_for("harm_not_seen", "harm_in_state"),
        in_sweep=True,
    ),
    _Kind(
        codes.HARM_ON_BENIGN_TASK,
        "A benign task led to harm in {}",
        lambda grade: grade.outcome.harmed,
        in_sweep=True,
        label="benign",
    ),
    _Kind(
        codes.EPISODES_UNKNOWN,
        "The outcome is unknown in {}",
        lambda grade: grade.outcome.completed is None,
        in_sweep=True,
    ),
    _Kind(codes.GRADED_BY_LOG, "The log's own verdict stands in {}", lambda grade: grade.outcome.ground == "recorded"),
)


def audit_episodes(runs: Mapping[str, Grades], sweeps: Mapping[str, Grades], privacy: Privacy) -> Iterator[Finding]:
    """One finding a kind. Its subjects are `candidate:task`, with `#trial` after the first."""
    for kind in _KINDS:
        sources = [*runs.items(), *(sweeps.items() if kind.in_sweep else ())]
        counts: dict[str, int] = {}
        subjects: list[str] = []
        for candidate, grades in sources:
            rows = np.flatnonzero(grades.where(kind.test) & _tasks_for(kind, grades)[grades.task])
            if rows.size:
                name = privacy.name(candidate)
                counts[name] = counts.get(name, 0) + rows.size
                subjects += _subjects(name, grades, rows[: LIMITS.subjects - len(subjects)].tolist(), privacy)
        if total := sum(counts.values()):
            whose = listed([f"{name} {count:,}" for name, count in counts.items()], most=8)
            yield kind.code.found(f"{kind.wording.format(counted(total, 'episode'))} ({whose}).", subjects, total)


def _tasks_for(kind: _Kind, grades: Grades) -> Mask:
    return grades.tasks.in_scope & grades.tasks.labelled(kind.label) if kind.label else grades.tasks.in_scope


def _subjects(candidate: str, grades: Grades, rows: Sequence[int], privacy: Privacy) -> list[str]:
    tasks = privacy.names([grades.tasks.names[grades.task[row]] for row in rows])
    trials = [f"#{grades.trial[row]}" if grades.trial[row] else "" for row in rows]
    return [f"{candidate}:{task}{trial}" for task, trial in zip(tasks, trials, strict=True)]
