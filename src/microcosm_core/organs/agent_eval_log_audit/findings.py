"""What is wrong with each run, and one finding for each kind of fault over all runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from microcosm_core import codes as shared
from microcosm_core.findings import Code, Finding
from microcosm_core.macro_tools.episode_checks import EPISODE_CHECKS
from microcosm_core.macro_tools.log_integrity import IntegrityReport
from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.organs.agent_eval_log_audit import codes
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun, name_episodes
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.shared_findings import LOG_FAULTS
from microcosm_core.wording import counted, listed

_MOST_SENTENCES = 4


class RunFault(NamedTuple):
    """One kind of fault in one run. It concerns some of the run's rows, some names, or else the whole run."""

    code: Code
    problem: str
    rows: Mask | None = None
    names: Sequence[str] = ()

    @property
    def size(self) -> int:
        return len(self.names) or (1 if self.rows is None else int(self.rows.sum()))


def faults_of(run: AuditedRun, privacy: Privacy) -> list[RunFault]:
    return [
        *_errors(run.report, privacy),
        *_unchecked(run, privacy),
        *(fault for fault in _of_episodes(run, privacy) if fault.size),
        *_of_design(run, privacy),
    ]


def findings_of(
    runs: Mapping[str, AuditedRun], faults: Mapping[str, list[RunFault]], privacy: Privacy
) -> Iterator[Finding]:
    def subjects(name: str, fault: RunFault) -> Iterator[str]:
        if fault.rows is None and not fault.names:
            return iter([name])
        within = fault.names or (
            () if fault.rows is None else name_episodes(runs[name].report.table, fault.rows, privacy)
        )
        return (f"{name}: {each}" if len(runs) > 1 else each for each in within)

    by_code: defaultdict[Code, list[tuple[str, RunFault]]] = defaultdict(list)
    for name in runs:
        for fault in faults[name]:
            by_code[fault.code].append((name, fault))
    for code, found in by_code.items():
        sentences = [f"{name} {fault.problem}." for name, fault in found[:_MOST_SENTENCES]]
        if len(found) > _MOST_SENTENCES:
            sentences.append(f"Likewise {counted(len(found) - _MOST_SENTENCES, 'other run')}.")
        every_subject = chain.from_iterable(subjects(*each) for each in found)
        yield code.found(" ".join(sentences), every_subject, sum(fault.size for _, fault in found))


def _errors(report: IntegrityReport, privacy: Privacy) -> Iterator[RunFault]:
    for fault in report.faults:
        names = privacy.names(fault.figures)
        others = f" Also wrong: {listed(names[1:], most=3)}" if names[1:] else ""
        problem = f"{fault.problem}, for {names[0]}{others and '.'}{others}" if names else fault.problem
        yield RunFault(LOG_FAULTS[fault.code], problem, fault.rows, names)


def _unchecked(run: AuditedRun, privacy: Privacy) -> Iterator[RunFault]:
    report = run.report
    if not run.held.any():
        return
    if names := privacy.names([each.figure.name for each in report.figures if each.verdict == "not_recomputed"]):
        problem = f"states {counted(len(names), 'figure')} whose rule is not in the log: {listed(names, most=3)}"
        yield RunFault(codes.NOT_RECOMPUTED, problem, names=names)
    elif not report.figures and report.claims.status == "finished":
        yield RunFault(codes.NOT_RECOMPUTED, "states no figure to check")


def _of_episodes(run: AuditedRun, privacy: Privacy) -> Iterator[RunFault]:
    def fault(code: Code, rows: Mask, what: str) -> RunFault:
        return RunFault(code, f"has {counted(int(rows.sum()), 'episode')} {what}", rows)

    report, table, sheet = run.report, run.report.table, run.report.table.sheet
    scored, lacking = np.zeros_like(run.held), np.zeros_like(run.held)
    for score in sheet.scores:
        scored |= sheet.scored(score)
    for measure in (each.figure.measure for each in report.figures if each.recomputed is not None):
        if measure and not measure.params.get("missing_is_zero"):
            lacking |= sheet.covers(measure) & ~sheet.scored(measure.score)
    # A header that states no figure still has scores, from which its reader will compute one.
    if report.figures or (report.claims.status == "finished" and (sheet.scores or report.claims.episodes)):
        counts = scored & ~sheet.verdicts
        effect = _largest_effect(report, privacy) if counts.any() else ""
        yield fault(codes.ERROR_SCORED, counts, f"scored after a crash or without grading{effect}")
        dropped = table.ended("error") & (lacking | ~scored)
        yield fault(codes.ERRORS_DROPPED, dropped, "that errored and left the denominator")
        yield fault(codes.UNSCORED_DROPPED, sheet.verdicts & lacking, "left out of a figure for want of a score")
    for check in EPISODE_CHECKS:
        yield fault(check.code, table.holding("faults", check.name), check.wording)
    yield fault(codes.STOPPED_EARLY, report.stopped_early, "left out by early stopping")
    yield fault(codes.LIMIT_HIT, table.ended("limit"), "stopped by a limit")


def _largest_effect(report: IntegrityReport, privacy: Privacy) -> str:
    """The figure that owes the largest share of its credit to episodes without a verdict."""
    sheet, shares = report.table.sheet, []
    for figure in report.claims.figures:
        if (measure := figure.measure) and measure.metric == "mean" and measure.group_key is None:
            credited = sheet.covers(measure) & (sheet.numbers(measure.score) > 0)
            if unearned := int((credited & ~sheet.verdicts).sum()):
                shares.append((unearned, int(credited.sum()), figure.name))
    if not shares:
        return ""
    unearned, total, name = max(shares, key=lambda share: share[0] / share[1])
    return f", which account for {unearned:,} of the {total:,} credited in {privacy.name(name)}"


def _of_design(run: AuditedRun, privacy: Privacy) -> Iterator[RunFault]:
    table = run.report.table
    idle = table.holding("faults", "expects_nothing")
    if idle.any():
        tasks = list(dict.fromkeys(name_episodes(table, idle, privacy, with_trial=False)))
        passed = f"{table.holding('faults', 'passed').sum():,} of their {counted(int(idle.sum()), 'episode')} passed"
        problem = f"has {counted(len(tasks), 'task')} with no expected action or output; {passed}"
        yield RunFault(codes.PASSES_WITHOUT_ACTING, problem, idle, tasks)
    if tools := privacy.names(run.unused_tools):
        problem = f"offers {counted(len(tools), 'tool')} that no task expects and no episode calls: {listed(tools)}"
        yield RunFault(shared.TOOL_UNCOVERED, problem, names=tools)
