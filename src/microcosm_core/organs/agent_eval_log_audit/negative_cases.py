"""The audit's negative cases: plant known faults in a copy of the evidence, and require the finding for each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import orjson

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.model import Call, CallResult, Episode, Figure, Measure, RunClaims
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.macro_tools.content_scan import FORBIDDEN_KEYS
from microcosm_core.macro_tools.episode_checks import EPISODE_CHECKS, CheckedEpisode
from microcosm_core.macro_tools.episode_checks.across_episodes import FEWEST_BROKEN
from microcosm_core.macro_tools.episode_table import EpisodeTable, RunTable
from microcosm_core.macro_tools.log_integrity import check_run
from microcosm_core.macro_tools.stats.score_sheet import Column
from microcosm_core.organs.agent_eval_log_audit.findings import faults_of
from microcosm_core.organs.agent_eval_log_audit.runs import (
    AuditedRun,
    AuditOptions,
    ScoreRoles,
    record_episode,
    record_faults_across_episodes,
)
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import NegativeCase

_CODE_OF_CASE = {
    "removed_sample": "SAMPLES_MISSING",
    "crash_scored": "ERROR_SCORED",
    "crash_dropped": "ERRORS_DROPPED",
    "environment_broken": "ENVIRONMENT_BROKEN",
    "reply_cached": "CACHED_REPEATS",
    "task_needs_nothing": "PASSES_WITHOUT_ACTING",
    **{check.negative_case: check.code.name for check in EPISODE_CHECKS},
}


class _FaultyRun(NamedTuple):
    """A run of one episode with a planted fault, or of several `trials` that are alike."""

    episode: Episode
    figures: Sequence[Figure]
    planned: int = 1
    trials: int = 1

    def codes(self, options: AuditOptions, privacy: Privacy) -> set[str]:
        """Audit it, without any plan or figure that its format would add, and return the codes of its faults."""
        figures = [figure._replace(claimed=None) for figure in self.figures]
        table = EpisodeTable(RunClaims(episodes=self.planned, figures=figures), NATIVE)
        roles = ScoreRoles(figures, options.refusal_score)
        for trial in range(self.trials):
            record_episode(table, roles.checked(replace(self.episode, trial=trial)))
        record_faults_across_episodes([table])
        return {fault.code.name for fault in faults_of(AuditedRun.of(table), privacy)}


class FaultyEpisodes:
    """Keeps, for each negative case, a faulty copy of the first episode that can have that fault."""

    def __init__(self) -> None:
        self.by_case: dict[str, _FaultyRun] = {}
        self.first: Episode | None = None

    def offer(self, checked: CheckedEpisode, table: EpisodeTable) -> None:
        """Plant in copies of this episode each fault that no earlier episode could have."""
        episode = checked.episode
        if episode.task.auxiliary:
            return
        if self.first is None:
            self.first = episode
            self.by_case |= _faults_for_any_episode(episode, _figures(episode, table))
        if "removed_sample" not in self.by_case and table.claims.episodes:
            self.by_case["removed_sample"] = _FaultyRun(episode, _figures(episode, table), planned=2)
        if "crash_scored" not in self.by_case and _is_counted(episode, table):
            crashed = replace(episode, ending="error")
            unscored = replace(crashed, scores={}, detail=episode.detail._replace(values=None))
            self.by_case["crash_scored"] = _FaultyRun(crashed, _figures(episode, table))
            self.by_case["crash_dropped"] = _FaultyRun(unscored, _figures(episode, table))
        for check in EPISODE_CHECKS:
            if check.negative_case not in self.by_case:
                faulty = check.spoil(checked)
                if faulty:
                    self.by_case[check.negative_case] = _FaultyRun(faulty, _figures(episode, table))

    def extend(self, later: "FaultyEpisodes") -> None:
        self.by_case = later.by_case | self.by_case
        self.first = self.first or later.first


def _faults_for_any_episode(episode: Episode, figures: Sequence[Figure]) -> dict[str, _FaultyRun]:
    outage = CallResult(status="unknown", text="The sandbox is not running.")
    calls = [Call(type="call", tool="shell", args={"cmd": command}, result=outage) for command in ("ls", "pwd")]
    cached = replace(episode, detail=episode.detail._replace(draw="one reply"))
    idle = replace(episode, task=replace(episode.task, expected_calls=[], needs_no_action=True))
    return {
        "environment_broken": _FaultyRun(replace(episode, steps=calls), figures, FEWEST_BROKEN, FEWEST_BROKEN),
        "reply_cached": _FaultyRun(cached, figures, planned=2, trials=2),
        "task_needs_nothing": _FaultyRun(idle, figures),
    }


def _figures(episode: Episode, table: EpisodeTable) -> Sequence[Figure]:
    return table.claims.figures or table.reader.usual_figures([episode.task.split], 1)


def _is_counted(episode: Episode, table: EpisodeTable) -> bool:
    is_scored = any(score is not None for score in (episode.scores or {}).values())
    return is_scored and bool(_figures(episode, table))


def run_negative_cases(
    runs: Sequence[AuditedRun], faulty: FaultyEpisodes, options: AuditOptions, privacy: Privacy
) -> list[NegativeCase]:
    """Run every case. One that this evidence has nothing to plant in does not apply."""
    stated = next(_stated_means(runs), None)
    planned = next((run.report for run in runs if run.report.claims.episodes), None)
    cases = ["raised_figure", "flipped_score", "cancelled_run", *_CODE_OF_CASE, "forbidden_key"]
    caught: dict[str, bool | None] = dict.fromkeys(cases)
    if stated:
        caught["raised_figure"] = _raised_figure(*stated)
        caught["flipped_score"] = _flipped_score(*stated)
    if planned is not None:
        caught["cancelled_run"] = "RUN_INCOMPLETE" in _codes(RunClaims(status="cancelled"), planned.table)
    for case, run in faulty.by_case.items():
        caught[case] = _CODE_OF_CASE[case] in run.codes(options, privacy)
    if faulty.first is not None:
        caught["forbidden_key"] = _forbidden_key(faulty.first, privacy)
    return [NegativeCase.of(case, was_caught) for case, was_caught in caught.items()]


def _stated_means(runs: Sequence[AuditedRun]) -> Iterator[tuple[float, Measure, RunTable]]:
    """Yield the means that a log states, that follow from its episodes, and that cover all its tasks."""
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


def _raised_figure(claimed: float, measure: Measure, table: RunTable) -> bool:
    return _is_mismatch(claimed + 0.001 * max(1.0, abs(claimed)), measure, table)


def _flipped_score(claimed: float, measure: Measure, table: RunTable) -> bool:
    """Give one task the lowest score, then the highest. At least one of the two changes the mean."""
    sheet = table.sheet
    codes, values = sheet.scores[measure.score]
    is_counted = sheet.covers(measure) & sheet.scored(measure.score)
    task = np.bincount(sheet.tasks, is_counted).argmax()
    rows = sheet.tasks == task

    def flipped(score: float) -> RunTable:
        column = Column(np.where(rows, len(values), codes), [*values, score])
        return replace(table, sheet=replace(sheet, scores={**sheet.scores, measure.score: column}))

    levels = {0.0, 1.0, *sheet.levels(measure.score)}
    return any(_is_mismatch(claimed, measure, flipped(score)) for score in (min(levels), max(levels)))


def _forbidden_key(episode: Episode, privacy: Privacy) -> bool:
    faulty = orjson.dumps({"trial": episode.trial, "scores": episode.scores, "metadata": {FORBIDDEN_KEYS[0]: ""}})
    return any(hit.rule == f"key:{FORBIDDEN_KEYS[0]}" for hit in privacy.scanner.hits(Location(""), faulty))
