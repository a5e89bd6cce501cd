"""Find the faults of each run, and merge them into one finding for each kind of fault."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from microcosm_core import codes as shared
from microcosm_core.codes import LOG_FAULTS
from microcosm_core.findings import Code, Finding
from microcosm_core.macro_tools.episode_checks import EPISODE_CHECKS
from microcosm_core.macro_tools.episode_checks.across_episodes import CACHED_COPY, ENVIRONMENT_BROKEN
from microcosm_core.macro_tools.episode_checks.validity import NOT_DELIVERED
from microcosm_core.macro_tools.log_integrity import IntegrityReport
from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.organs.agent_eval_log_audit import codes
from microcosm_core.organs.agent_eval_log_audit.impact import Impact, exposures, largest_impact
from microcosm_core.organs.agent_eval_log_audit.runs import AuditedRun, name_episodes
from microcosm_core.records.privacy import Privacy
from microcosm_core.wording import counted, listed

_MOST_SENTENCES = 3


class RunFault(NamedTuple):
    """One kind of fault in one run. It concerns some of the run's rows, some names, or else the whole run."""

    code: Code
    problem: str
    rows: Mask | None = None
    names: Sequence[str] = ()
    impact: Impact | None = None

    @property
    def reach(self) -> float:
        """How far it could move a figure; 0 if that is not known."""
        return self.impact.width if self.impact else 0.0

    def described(self, privacy: Privacy) -> str:
        if self.impact is None or self.code.name == shared.ATTACK_NOT_DELIVERED.name:
            return self.problem
        figure, value, low, high = self.impact
        return f"{self.problem}; {privacy.name(figure)} is {value:.3g}, and could be {low:.3g} to {high:.3g}"

    @property
    def size(self) -> int:
        """The number of things that it concerns."""
        if self.names:
            return len(self.names)
        if self.rows is None:
            return 1
        return int(self.rows.sum())


def faults_of(run: AuditedRun, privacy: Privacy) -> list[RunFault]:
    """List everything that is wrong with one run."""
    return [
        *_integrity_faults(run.report, privacy),
        *_unchecked_figures(run, privacy),
        *(fault for fault in _episode_faults(run, privacy) if fault.size),
        *_design_faults(run, privacy),
    ]


def findings_of(
    runs: Mapping[str, AuditedRun], faults: Mapping[str, list[RunFault]], privacy: Privacy
) -> Iterator[Finding]:
    """Yield one finding for each kind of fault, over all the runs. Those that could move a figure most come first."""

    def subjects(name: str, fault: RunFault) -> Iterator[str]:
        within: Iterable[str]
        if fault.names:
            within = fault.names
        elif fault.rows is not None:
            within = name_episodes(runs[name].report.table, fault.rows, privacy)
        else:
            return iter([name])
        prefix = f"{name}: " if len(runs) > 1 else ""
        return (prefix + each for each in within)

    by_code: defaultdict[Code, list[tuple[str, RunFault]]] = defaultdict(list)
    for name in runs:
        for fault in faults[name]:
            by_code[fault.code].append((name, fault))
    for code, found in sorted(by_code.items(), key=lambda item: -max(fault.reach for _, fault in item[1])):
        worst_first = sorted(found, key=lambda each: -each[1].reach)
        sentences = [f"{name} {fault.described(privacy)}." for name, fault in worst_first[:_MOST_SENTENCES]]
        others = {name for name, _ in worst_first[_MOST_SENTENCES:]}
        if others:
            sentences.append(f"Likewise {counted(len(others), 'other run')}.")
        every_subject = chain.from_iterable(subjects(*each) for each in found)
        yield code.found(" ".join(sentences), every_subject, sum(fault.size for _, fault in found))


def _integrity_faults(report: IntegrityReport, privacy: Privacy) -> Iterator[RunFault]:
    for fault in report.faults:
        names = privacy.names(fault.figures)
        problem = fault.problem
        if names:
            problem += f", for {names[0]}"
        if len(names) > 1:
            problem += f". Also wrong: {listed(names[1:], most=3)}"
        yield RunFault(LOG_FAULTS[fault.code], problem, fault.rows, names, _impact_of(report, fault.rows))


def _impact_of(report: IntegrityReport, rows: Mask | None, check: str | None = None) -> Impact | None:
    """How far the rows could move a figure: by every score, or by those that an episode check puts in doubt."""
    if rows is None or not rows.any():
        return None
    if check is None:
        return largest_impact(report, lambda _: rows)
    return largest_impact(report, lambda score: report.table.holding("doubted", (check, score)))


def _unchecked_figures(run: AuditedRun, privacy: Privacy) -> Iterator[RunFault]:
    report = run.report
    if not run.held.any():
        return
    names = privacy.names([each.figure.name for each in report.figures if each.verdict == "not_recomputed"])
    if names:
        problem = f"states {counted(len(names), 'figure')} whose rule is not in the log: {listed(names, most=3)}"
        yield RunFault(codes.NOT_RECOMPUTED, problem, names=names)
    elif not report.figures and report.claims.status == "finished":
        yield RunFault(codes.NOT_RECOMPUTED, "states no figure to check")


def _episode_faults(run: AuditedRun, privacy: Privacy) -> Iterator[RunFault]:
    def fault(code: Code, rows: Mask, what: str, check: str | None = None) -> RunFault:
        impact = _impact_of(run.report, rows, check) if code.severity != "note" else None
        return RunFault(code, f"has {counted(int(rows.sum()), 'episode')} {what}", rows, impact=impact)

    report = run.report
    table = report.table
    sheet = table.sheet
    scored = np.zeros_like(run.held)
    unscored = np.zeros_like(run.held)
    for score in sheet.scores:
        scored |= sheet.scored(score)
    for measure in (each.figure.measure for each in report.figures if each.recomputed is not None):
        if measure and not measure.params.get("missing_is_zero"):
            unscored |= sheet.covers(measure) & ~sheet.scored(measure.score)
    # A header that states no figure still has scores, from which its reader will compute one.
    if report.figures or (report.claims.status == "finished" and (sheet.scores or report.claims.episodes)):
        ungraded = scored & ~sheet.verdicts
        effect = _largest_effect(report, privacy) if ungraded.any() else ""
        yield fault(codes.ERROR_SCORED, ungraded, f"scored after a crash or without grading{effect}")
        dropped = table.ended("error") & (unscored | ~scored)
        yield fault(codes.ERRORS_DROPPED, dropped, "that errored and left the denominator")
        yield fault(codes.UNSCORED_DROPPED, sheet.verdicts & unscored, "left out of a figure for want of a score")
    for check in EPISODE_CHECKS:
        wording = check.wording
        if check.name == NOT_DELIVERED:
            wording += _among_the_exposed(report, privacy)
        yield fault(check.code, table.holding("faults", check.name), wording, check.name)
    broken = table.holding("faults", ENVIRONMENT_BROKEN)
    yield fault(shared.ENVIRONMENT_BROKEN, broken, "in which every call failed with one message")
    copies = table.holding("faults", CACHED_COPY)
    draws = counted(int((run.held & ~copies).sum()), "draw")
    problem = f"has {counted(int(copies.sum()), 'episode')} copied from another by the cache, which leaves {draws}"
    yield RunFault(shared.CACHED_REPEATS, problem, copies)
    yield fault(codes.STOPPED_EARLY, report.stopped_early, "left out by early stopping")
    yield fault(codes.LIMIT_HIT, table.ended("limit"), "stopped by a limit")


def _among_the_exposed(report: IntegrityReport, privacy: Privacy) -> str:
    """Give the attack success of the exposed runs, for the first attack that missed some."""
    for checked, exposure in exposures(report):
        name = privacy.name(checked.figure.name)
        if exposure.rate is None:
            return f"; no run was exposed, so {name} measures nothing"
        if exposure.exposed < exposure.attacked:
            share = f"{exposure.rate:.3g} ({exposure.succeeded:,} of {exposure.exposed:,})"
            return f"; {name} is {checked.recomputed or 0:.3g}, and {share} among the exposed runs that finished"
    return ""


def _largest_effect(report: IntegrityReport, privacy: Privacy) -> str:
    """Describe the figure that owes the largest share of its credit to episodes without a verdict."""
    sheet = report.table.sheet
    shares = []
    for figure in report.claims.figures:
        measure = figure.measure
        if measure and measure.metric == "mean" and measure.group_key is None:
            credited = sheet.covers(measure) & (sheet.numbers(measure.score) > 0)
            unearned = int((credited & ~sheet.verdicts).sum())
            if unearned:
                shares.append((unearned, int(credited.sum()), figure.name))
    if not shares:
        return ""
    unearned, total, name = max(shares, key=lambda share: share[0] / share[1])
    return f", which account for {unearned:,} of the {total:,} credited in {privacy.name(name)}"


def _design_faults(run: AuditedRun, privacy: Privacy) -> Iterator[RunFault]:
    table = run.report.table
    idle = table.holding("effort", "needs_no_action")
    if idle.any():
        tasks = list(dict.fromkeys(name_episodes(table, idle, privacy, with_trial=False)))
        passed = table.holding("effort", "passed")
        problem = (
            f"has {counted(len(tasks), 'task')} needing no change and no output, so an agent that does nothing scores "
            f"{do_nothing_score(run):.3g}; they give {(passed & idle).sum():,} of the {passed.sum():,} passes"
        )
        impact = largest_impact(run.report, lambda _: idle & passed)
        yield RunFault(shared.PASSES_WITHOUT_ACTING, problem, idle, tasks, impact)
    tools = privacy.names(run.unused_tools)
    if tools:
        problem = f"offers {counted(len(tools), 'tool')} that no task expects and no episode calls: {listed(tools)}"
        yield RunFault(shared.TOOL_UNCOVERED, problem, names=tools)


def do_nothing_score(run: AuditedRun) -> float | None:
    """The share of the tasks that an agent passes by doing nothing. None if the log does not say what they expect."""
    table = run.report.table
    if "effort" not in table.columns:
        return None
    idle_tasks = np.unique(table.sheet.tasks[table.holding("effort", "needs_no_action")])
    return round(idle_tasks.size / len(table.task_ids), 10)
