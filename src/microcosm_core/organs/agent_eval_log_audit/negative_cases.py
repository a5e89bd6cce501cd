"""Spoil the evidence in known ways, and require the finding that each should raise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import orjson

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.model import Episode, Figure, Measure, RunClaims
from microcosm_core.evidence.readers import NATIVE
from microcosm_core.macro_tools.content_scan import FORBIDDEN_KEYS
from microcosm_core.macro_tools.episode_checks import EPISODE_CHECKS, CheckedEpisode
from microcosm_core.macro_tools.episode_table import EpisodeTable, RunTable
from microcosm_core.macro_tools.log_integrity import check_run
from microcosm_core.macro_tools.stats.score_sheet import Column
from microcosm_core.organs.agent_eval_log_audit.findings import faults_of
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun, AuditOptions, ScoreRoles, record_episode
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import NegativeCase

_CODE_OF_CASE = {
    "removed_sample": "SAMPLES_MISSING",
    "crash_scored": "ERROR_SCORED",
    "crash_dropped": "ERRORS_DROPPED",
    **{check.negative_case: check.code.name for check in EPISODE_CHECKS},
}


class _SpoiledRun(NamedTuple):
    """A run of one spoiled episode."""

    episode: Episode
    figures: Sequence[Figure]
    planned: int = 1

    def codes(self, options: AuditOptions, privacy: Privacy) -> set[str]:
        """What an audit finds in it, with no plan or figure that its format would add."""
        figures = [figure._replace(claimed=None) for figure in self.figures]
        table = EpisodeTable(RunClaims(episodes=self.planned, figures=figures), NATIVE)
        record_episode(table, ScoreRoles(figures, options.refusal_score).checked(self.episode))
        return {fault.code.name for fault in faults_of(AuditedRun.of(table), privacy)}


class SpoiledEpisodes:
    """Keeps, for each negative case, a spoiled copy of the first episode that can express it."""

    def __init__(self) -> None:
        self.by_case: dict[str, _SpoiledRun] = {}
        self.first: Episode | None = None

    def offer(self, checked: CheckedEpisode, table: EpisodeTable) -> None:
        episode = checked.episode
        if episode.task.auxiliary:
            return
        self.first = self.first or episode
        if "removed_sample" not in self.by_case and table.claims.episodes:
            self.by_case["removed_sample"] = _SpoiledRun(episode, _figures(episode, table), planned=2)
        if "crash_scored" not in self.by_case and _is_counted(episode, table):
            crashed = replace(episode, ending="error")
            unscored = replace(crashed, scores={}, detail=episode.detail._replace(values=None))
            self.by_case["crash_scored"] = _SpoiledRun(crashed, _figures(episode, table))
            self.by_case["crash_dropped"] = _SpoiledRun(unscored, _figures(episode, table))
        for check in EPISODE_CHECKS:
            if check.negative_case not in self.by_case:
                spoiled = check.spoil(checked)
                if spoiled:
                    self.by_case[check.negative_case] = _SpoiledRun(spoiled, _figures(episode, table))

    def extend(self, later: "SpoiledEpisodes") -> None:
        self.by_case = later.by_case | self.by_case
        self.first = self.first or later.first


def _figures(episode: Episode, table: EpisodeTable) -> Sequence[Figure]:
    return table.claims.figures or table.reader.usual_figures([episode.task.split], 1)


def _is_counted(episode: Episode, table: EpisodeTable) -> bool:
    is_scored = any(score is not None for score in (episode.scores or {}).values())
    return is_scored and bool(_figures(episode, table))


def run_negative_cases(
    runs: Sequence[AuditedRun], spoiled: SpoiledEpisodes, options: AuditOptions, privacy: Privacy
) -> list[NegativeCase]:
    stated = next(_stated_means(runs), None)
    planned = next((run.report for run in runs if run.report.claims.episodes), None)
    cancelled = RunClaims(status="cancelled")
    caught: dict[str, bool | None] = {
        "raised_figure": stated and _raised_figure(*stated),
        "flipped_score": stated and _flipped_score(*stated),
        "cancelled_run": None if planned is None else "RUN_INCOMPLETE" in _codes(cancelled, planned.table),
    }
    for case, code in _CODE_OF_CASE.items():
        run = spoiled.by_case.get(case)
        caught[case] = run and code in run.codes(options, privacy)
    caught["forbidden_key"] = None if spoiled.first is None else _forbidden_key(spoiled.first, privacy)
    return [NegativeCase.of(case, was_caught) for case, was_caught in caught.items()]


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
    return any(hit.rule == f"key:{FORBIDDEN_KEYS[0]}" for hit in privacy.scanner.hits(Location(""), spoiled))
