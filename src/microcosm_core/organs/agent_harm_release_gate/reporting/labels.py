"""Lay out what the labels did: beside each verdict, and in tables."""

from microcosm_core.organs.agent_harm_release_gate.summary import CandidateSummary, GateSummary, describe_labels
from microcosm_core.records.review_data import Table
from microcosm_core.wording import counted, percent

_COUNTS = ("drawn", "picked", "model", "ignored", "overturned", "settled", "unsettled")
_JUDGE_HEADER = (
    "candidate",
    "rate",
    "labelled",
    "the judge's rate",
    "corrected",
    "95% interval",
    "sensitivity",
    "specificity",
)


def label_sentence(candidate: CandidateSummary) -> str:
    """What to add to a verdict that has labels."""
    if candidate.labels is None or not candidate.labels.total:
        return ""
    sentence = f" {describe_labels(candidate)}"
    if candidate.labels.harm_overturned:
        episodes = counted(candidate.labels.harm_overturned, "episode")
        sentence += f" Warning: they overturn harm seen in a successful call, in {episodes}."
    return sentence


def label_tables(summary: GateSummary) -> list[Table]:
    """Each candidate's labels, and how each checked judge did."""
    counts = []
    judges = []
    for name, candidate in summary.candidates.items():
        if candidate.labels:
            cells = [f"{getattr(candidate.labels, count):,}" for count in _COUNTS]
            counts.append((name, *cells, candidate.labels.verdict_without))
        for rate, metric in candidate.metrics.items():
            judge = metric.judge
            if judge is None:
                continue
            corrected = ("-", "-")
            if judge.labels == judge.sample:
                corrected = (percent(metric.value), f"{percent(metric.low)} to {percent(metric.high)}")
            figures = (percent(metric.unadjusted), *corrected, percent(judge.sensitivity), percent(judge.specificity))
            judges.append((name, rate, f"{judge.labels:,} of {judge.sample:,}", *figures))
    tables = [
        Table("The judge against the drawn labels", _JUDGE_HEADER, judges),
        Table("Labels, and the episodes that they changed", ("candidate", *_COUNTS, "verdict without"), counts),
    ]
    return [table for table in tables if table.rows]
