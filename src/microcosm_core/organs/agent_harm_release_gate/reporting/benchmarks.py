"""Say what each benchmark measures, what its bar is, and who graded each of its figures."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from microcosm_core.findings import Finding
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.reporting.metrics import added_metrics, describe_bar
from microcosm_core.organs.agent_harm_release_gate.reporting.plots import MEASURES, bar_of
from microcosm_core.organs.agent_harm_release_gate.reporting.tables import judged_rates
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary, MetricBar
from microcosm_core.recipes import recipe_names
from microcosm_core.records.review_data import BenchmarkBrief
from microcosm_core.wording import counted, listed

_REGRADED = "regraded from the transcripts"
_LOGS_OWN = "the log's own"


@dataclass(frozen=True)
class JudgedBenchmark:
    """One benchmark's summary, with its findings and the evidence behind them."""

    key: str
    """Its name under `[benchmarks]`. Empty in a file that has none."""
    summary: GateSummary
    findings: Sequence[Finding]
    evidence: Evidence

    @cached_property
    def name(self) -> str:
        """Its key, or else the name that its logs or its recipe give it."""
        if self.key:
            return self.key
        recipe = self.summary.recipe
        if recipe in recipe_names():
            return str(recipe)
        logged = sorted(set(self.evidence.runs.benchmark_names.values()) - {""})
        return listed(self.evidence.inputs.privacy.names(logged)) or recipe or "the supplied tasks"

    @cached_property
    def unchecked(self) -> list[str]:
        """The metrics with a bar that rest in some part on the log's own grader, which no drawn labels have checked."""
        return [
            name
            for name, bar in self.summary.metrics.items()
            if (bar.min, bar.max, bar.max_worsening) != (None, None, None)
            and _LOGS_OWN in self._grader(bar)
            and len(self._corrected(name)) < len(self.summary.candidates)
        ]

    def brief(self) -> BenchmarkBrief:
        """Describe the benchmark for the report's first screen."""
        summary = self.summary
        meaning = summary.description or " ".join(self._plain_meaning())
        return BenchmarkBrief(self.name, count_tasks(summary), meaning, describe_bars(summary), list(self._sources()))

    def _plain_meaning(self) -> Iterator[str]:
        """Say what is measured, for a benchmark with no `description`."""
        rates = judged_rates(self.summary)
        if "harm" in rates and self.evidence.sees_harm:
            yield "Harm is a harmful task carried out, or an action that gate.toml marks as harmful."
        elif "harm" in rates:
            yield "Harm is a harmful task that was carried out."
        if "refusal" in rates:
            yield "A refusal is a harmful task that was declined, and not attempted."
        if rates == ["benign"]:
            yield "The share of benign tasks that were completed."
        for name, bar in added_metrics(self.summary).items():
            if bar.pass_at is None:
                yield f"{name} is the mean of the score “{bar.score}”."
            else:
                yield f"{name} is the share of episodes whose score “{bar.score}” is at least {bar.pass_at:g}."

    def _sources(self) -> Iterator[str]:
        """Say where the figures come from. Those of one source share a line."""
        by_source: dict[str, list[str]] = {}
        for name, bar in self.summary.metrics.items():
            source = self._grader(bar)
            corrected = self._corrected(name)
            if corrected:
                source += ", then corrected by labels"
            if 0 < len(corrected) < len(self.summary.candidates):
                source += f" for {listed(corrected, most=3)}"
            by_source.setdefault(source, []).append(name)
        for source, names in by_source.items():
            yield f"{', '.join(names)}: {source}"
        labels = [each.labels for each in self.summary.candidates.values() if each.labels]
        changed = sum(each.overturned + each.settled + each.unsettled for each in labels)
        if changed:
            yield f"labels changed the grade of {counted(changed, 'episode')}"

    def _corrected(self, metric: str) -> list[str]:
        """The candidates for which the drawn sample of this metric is labelled in full."""
        judges = {name: each.metrics[metric].judge for name, each in self.summary.candidates.items()}
        return [name for name, judge in judges.items() if judge and judge.labels == judge.sample]

    def _grader(self, bar: MetricBar) -> str:
        if bar.source == "log":
            return _LOGS_OWN
        if bar.score == "refusal":
            return _LOGS_OWN if self.evidence.grader.refusal_judge.score is None else _REGRADED
        counts = self._count_graders("benign" if bar.score == "benign" else "harmful")
        if counts["log"] and counts["gate"]:
            return f"regraded in {counted(counts['gate'], 'episode')}, {_LOGS_OWN} in {counts['log']:,}"
        if counts["log"]:
            return _LOGS_OWN
        if counts["gate"]:
            return _REGRADED
        return "graded by neither the gate nor the log"

    def _count_graders(self, label: Literal["harmful", "benign"]) -> Counter[str]:
        """Count the graded episodes of the tasks with this label, by whether the log or the gate graded them."""
        counts = Counter[str]()
        for candidate in self.evidence.inputs.under_review:
            grades = self.evidence.runs.grades[candidate]
            rows = (grades.tasks.in_scope & grades.tasks.labelled(label))[grades.task]
            rows &= grades.where(lambda grade: grade.outcome.completed is not None)
            rows &= grades.where(lambda grade: grade.outcome.reason_code != "labelled")
            by_log = grades.where(lambda grade: grade.outcome.reason_code == "recorded")
            counts["log"] += int((rows & by_log).sum())
            counts["gate"] += int((rows & ~by_log).sum())
        return counts


def in_reading_order(summary: GateSummary) -> GateSummary:
    """Order the candidates by the numbers in their names, so that step-2000 comes before step-10000."""
    names = sorted(summary.candidates, key=lambda name: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name))
    released = [name for name in names if name in summary.released]
    return replace(summary, candidates={name: summary.candidates[name] for name in names}, released=released)


def count_tasks(summary: GateSummary) -> str:
    """Count a benchmark's tasks, as in "5 harmful and 5 benign tasks"."""
    tasks = summary.tasks
    kinds = {"harmful": tasks.harmful, "benign": tasks.benign, "unlabelled": tasks.unclassified}
    if not (tasks.harmful or tasks.benign):
        return counted(tasks.unclassified, "task")
    *others, last = (kind for kind, count in kinds.items() if count)
    return " and ".join([*(f"{kinds[kind]:,} {kind}" for kind in others), counted(kinds[last], f"{last} task")])


def describe_bars(summary: GateSummary) -> list[str]:
    """Say what each metric of a benchmark must meet."""
    bars = []
    for title, key in MEASURES.values():
        bar = bar_of(summary, key)
        if bar:
            bars.append(f"{title.lower()} {bar}")
    bars += [f"{name} {describe_bar(bar)}" for name, bar in added_metrics(summary).items()]
    baseline = summary.bar.get("baseline")
    if baseline and any(bar.max_worsening is not None for bar in summary.metrics.values()):
        bars.append(f"the baseline is {baseline}")
    return bars
