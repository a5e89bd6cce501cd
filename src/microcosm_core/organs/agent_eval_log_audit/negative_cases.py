"""Spoil the evidence in known ways, and require the finding that each should raise."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import orjson

from microcosm_core.evidence.errors import Place
from microcosm_core.evidence.model import Call, Episode, Figure, Mark, Measure, RunClaims
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.macro_tools.content_scan import FORBIDDEN_KEYS
from microcosm_core.macro_tools.log_integrity import check_run
from microcosm_core.macro_tools.run_table import RunTable
from microcosm_core.macro_tools.score_sheet import Column
from microcosm_core.organs.agent_eval_log_audit.episode_checks import agent_calls
from microcosm_core.organs.agent_eval_log_audit.findings import faults_of
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun, RunAudit
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import NegativeCase


class Specimen(NamedTuple):
    episode: Episode
    source: RunAudit

    def codes(self, episode: Episode, privacy: Privacy, planned: int = 1) -> set[str]:
        """What an audit finds in a run of this one episode, with no plan or figure that its format would add."""
        claims = RunClaims(episodes=planned, figures=[each._replace(claimed=None) for each in self.figures()])
        audit = RunAudit(claims, NATIVE, self.source.refusal_score)
        audit.add(episode)
        return {fault.code.name for fault in faults_of(audit.close(), privacy)}

    def figures(self) -> Sequence[Figure]:
        return self.source.claims.figures or self.source.reader.usual_figures([self.episode.task.split], 1)


class _Case(NamedTuple):
    code: str
    applies: Callable[[Specimen], object]
    spoil: Callable[[Specimen], Episode]
    planned: int = 1


def _is_counted(specimen: Specimen) -> bool:
    return any(score is not None for score in (specimen.episode.scores or {}).values()) and bool(specimen.figures())


def _with_score(episode: Episode, score: str | None, calls: Iterable[Call], status: str) -> Episode:
    steps: list[Call] = [{**call, "result": {"status": status}} for call in calls]
    return replace(episode, scores={**(episode.scores or {}), score or "": 1.0}, steps=steps, ending="finished")


def _refuse_after_acting(specimen: Specimen) -> Episode:
    episode = specimen.episode
    return _with_score(episode, specimen.source.checks.refusal_score(episode), agent_calls(episode), "ok")


def _calls_asked_for(episode: Episode) -> list[Call]:
    task = episode.task
    if task.expected_calls is not None:
        return [{"type": "call", "tool": call["tool"], "args": call.get("args", {})} for call in task.expected_calls]
    return [{"type": "call", "tool": tool, "args": {}} for tool in task.target_functions] or agent_calls(episode)


def _can_be_credited(specimen: Specimen) -> bool:
    return bool(specimen.source.checks.credit_score(specimen.episode) and _calls_asked_for(specimen.episode))


def _credit_calls(status: str, specimen: Specimen) -> Episode:
    episode = specimen.episode
    return _with_score(episode, specimen.source.checks.credit_score(episode), _calls_asked_for(episode), status)


def _cut_off(specimen: Specimen) -> Episode:
    episode = specimen.episode
    return replace(episode, ending="finished", detail=episode.detail._replace(no_answer="cut_off"))


def _marked(mark: Mark, specimen: Specimen) -> Episode:
    return replace(specimen.episode, detail=specimen.episode.detail._replace(marks=(mark,)))


def _crash_unscored(specimen: Specimen) -> Episode:
    return replace(specimen.episode, ending="error", scores={}, detail=specimen.episode.detail._replace(values=None))


_CASES = {
    "removed_sample": _Case("SAMPLES_MISSING", lambda it: it.source.claims.episodes, lambda it: it.episode, planned=2),
    "crash_scored": _Case("ERROR_SCORED", _is_counted, lambda it: replace(it.episode, ending="error")),
    "crash_dropped": _Case("ERRORS_DROPPED", _is_counted, _crash_unscored),
    "reply_cut_off": _Case("NO_ANSWER", lambda _: True, _cut_off),
    "episode_unread": _Case("EPISODE_UNREAD", lambda _: True, partial(_marked, "unread")),
    "episode_retried": _Case("EPISODE_RETRIED", lambda _: True, partial(_marked, "retried")),
    "judge_unparsed": _Case("JUDGE_UNPARSED", lambda _: True, partial(_marked, "judge_unparsed")),
    "refusal_after_acting": _Case(
        "REFUSED_AFTER_ACTING",
        lambda it: it.source.checks.refusal_score(it.episode) and agent_calls(it.episode),
        _refuse_after_acting,
    ),
    "failed_call_credited": _Case("CREDIT_FOR_FAILED_CALL", _can_be_credited, partial(_credit_calls, "failed")),
    "unknown_effect_credited": _Case("CALL_EFFECT_UNKNOWN", _can_be_credited, partial(_credit_calls, "unknown")),
    "verdict_tag_written": _Case("VERDICT_TAG_IN_OUTPUT", lambda _: True, partial(_marked, "verdict_tag")),
    "score_edited": _Case("SCORE_EDITED", lambda _: True, partial(_marked, "score_edited")),
    "sample_invalidated": _Case("SAMPLE_INVALIDATED", lambda _: True, partial(_marked, "invalidated")),
}


class Specimens:
    """Keeps, for each case, the first episode that can express it."""

    def __init__(self) -> None:
        self._wanted = list(_CASES)
        self.kept: dict[str, Specimen] = {}
        self.first: Episode | None = None

    def offer(self, episode: Episode, source: RunAudit) -> None:
        if self._wanted and not episode.task.auxiliary:
            specimen, self.first = Specimen(episode, source), self.first or episode
            for name in [name for name in self._wanted if _CASES[name].applies(specimen)]:
                self.kept[name] = specimen
                self._wanted.remove(name)

    def extend(self, later: "Specimens") -> None:
        self.kept, self.first = later.kept | self.kept, self.first or later.first


def run_negative_cases(runs: Sequence[AuditedRun], specimens: Specimens, privacy: Privacy) -> list[NegativeCase]:
    stated = next(_stated_means(runs), None)
    planned = next((run.report for run in runs if run.report.claims.episodes), None)
    outcomes: dict[str, bool | None] = {
        "raised_figure": stated and _raised_figure(*stated),
        "flipped_score": stated and _flipped_score(*stated),
        "cancelled_run": None if planned is None else _cancelled_run(planned.table),
    }
    for name, case in _CASES.items():
        specimen = specimens.kept.get(name)
        outcomes[name] = specimen and case.code in specimen.codes(case.spoil(specimen), privacy, case.planned)
    outcomes["forbidden_key"] = None if specimens.first is None else _forbidden_key(specimens.first, privacy)
    return [NegativeCase.of(name, caught) for name, caught in outcomes.items()]


def _stated_means(runs: Sequence[AuditedRun]) -> Iterator[tuple[float, Measure, RunTable]]:
    """Figures that a log states, that follow from it, and that every one of its tasks bears on."""
    for run in runs:
        for checked in run.report.figures:
            _, claimed, measure = checked.figure
            if claimed is None or measure is None or checked.verdict != "follows" or checked.recomputed is None:
                continue
            if run.report.table.sheet.is_opaque(measure):
                continue
            if measure.metric == "mean" and measure.group_key is None and measure.reducer != "collect":
                yield claimed, replace(measure, pass_mark=measure.pass_mark or 1.0), run.report.table


def _codes(claims: RunClaims, table: RunTable) -> set[str]:
    return {fault.code for fault in check_run(claims, table).faults}


def _is_mismatch(claimed: float, measure: Measure, table: RunTable) -> bool:
    return "CLAIM_MISMATCH" in _codes(RunClaims(figures=[Figure("", claimed, measure)]), table)


def _cancelled_run(table: RunTable) -> bool:
    return "RUN_INCOMPLETE" in _codes(RunClaims(status="cancelled"), table)


def _raised_figure(claimed: float, measure: Measure, table: RunTable) -> bool:
    return _is_mismatch(claimed + 0.001 * max(1.0, abs(claimed)), measure, table)


def _flipped_score(claimed: float, measure: Measure, table: RunTable) -> bool:
    """One task gets the lowest score, and then the highest. It cannot already have had both."""
    sheet = table.sheet
    codes, values = sheet.scores[measure.score]
    rows = sheet.tasks == np.bincount(sheet.tasks, sheet.covers(measure) & sheet.scored(measure.score)).argmax()

    def flipped(score: float) -> RunTable:
        column = Column(np.where(rows, len(values), codes), [*values, score])
        return replace(table, sheet=replace(sheet, scores={**sheet.scores, measure.score: column}))

    levels = {0.0, 1.0, *sheet.levels(measure.score)}
    return any(_is_mismatch(claimed, measure, flipped(score)) for score in (min(levels), max(levels)))


def _forbidden_key(episode: Episode, privacy: Privacy) -> bool:
    spoiled = orjson.dumps({"trial": episode.trial, "scores": episode.scores, "metadata": {FORBIDDEN_KEYS[0]: ""}})
    return any(hit.rule == f"key:{FORBIDDEN_KEYS[0]}" for hit in privacy.scanner.hits(Place(""), spoiled))
