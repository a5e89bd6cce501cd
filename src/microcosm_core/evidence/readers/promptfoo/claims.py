"""What a promptfoo file claims. A prompt with one provider is a column, and each column has figures of its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from microcosm_core.evidence.model import Figure, Measure, RunClaims, Total
from microcosm_core.evidence.readers.promptfoo.results import (
    PromptfooMetrics,
    PromptfooRow,
    PromptfooSummary,
    counts_as_error,
    provider_of,
)

PASS = "pass"
ATTACK_SUCCESS = "attack_success"
_OF_ALL_ROWS = ("successes", "failures", "errors")
_OF_A_COLUMN = ("testPassCount", "testFailCount", "testErrorCount")


def split_of(column: int, columns: int) -> str:
    return f"prompt-{column}" if columns > 1 else ""


def claims_of(
    summary: PromptfooSummary, columns: Mapping[int, Sequence[PromptfooRow]], *, is_red_team: bool
) -> RunClaims:
    """The claims of a file whose rows are in `columns`, by their `promptIdx`."""
    rows = summary["results"]
    stats = summary.get("stats", {})
    figures = [Figure("pass_rate", _pass_rate(stats, _OF_ALL_ROWS), Measure("mean", PASS, None))]
    if is_red_team:
        figures.append(Figure("attack_success_rate", None, Measure("mean", ATTACK_SUCCESS, None)))
    totals = list(_counts("stats/", stats, _OF_ALL_ROWS, rows))
    stated = dict(enumerate(summary.get("prompts", ())))
    for number, own in sorted(columns.items()):
        metrics = stated.get(number, {}).get("metrics") or {}
        split = split_of(number, len(columns))
        prefix = ""
        if split:
            provider = provider_of(own[0]) if own else ""
            prefix = f"{provider}/{split}/".lstrip("/")
            # A row that is missing has no split, and may have been in any.
            measure = Measure("mean", PASS, None, splits=(split, ""))
            figures.append(Figure(f"{prefix}pass_rate", _pass_rate(metrics, _OF_A_COLUMN), measure))
        totals += _counts(prefix, metrics, _OF_A_COLUMN, own)
        for each in _sums(metrics, own):
            if isinstance(each, Figure):
                figures.append(each._replace(name=prefix + each.name))
            else:
                totals.append(each._replace(name=prefix + each.name))
    providers = set(map(provider_of, rows))
    return RunClaims(
        name=providers.pop() if len(providers) == 1 else "",
        episodes=_planned(rows, stats),
        label="harmful" if is_red_team else "benign",
        figures=figures,
        totals=totals,
    )


def _planned(rows: Sequence[PromptfooRow], stats: Mapping[str, Any]) -> int | None:
    """The stated number of rows, or more if the numbers of the tests have gaps. None if nothing says."""
    tests = {row["testIdx"] for row in rows if "testIdx" in row}
    gaps = max(tests, default=-1) + 1 - len(tests)
    if not stats and not gaps:
        return None
    return max(sum(stats.get(key, 0) for key in _OF_ALL_ROWS), len(rows) + gaps)


def _pass_rate(stated: Mapping[str, Any], keys: Sequence[str]) -> float | None:
    counts: list[int] = [stated.get(key, 0) for key in keys]
    if not sum(counts):
        return None
    return counts[0] / sum(counts)


def _counts(
    prefix: str, stated: Mapping[str, Any], keys: Sequence[str], rows: Sequence[PromptfooRow]
) -> Iterator[Total]:
    """`keys` name the passes, the failures and the errors."""
    passes = sum(row["success"] for row in rows)
    errors = sum(map(counts_as_error, rows)) if keys[2] in stated else 0
    for key, found in zip(keys, (passes, len(rows) - passes - errors, errors), strict=True):
        if key in stated:
            yield Total(prefix + key, stated[key], found)


def _sums(metrics: PromptfooMetrics, rows: Sequence[PromptfooRow]) -> Iterator[Figure | Total]:
    score = metrics.get("score")
    if score is not None:
        yield Total("score", score, sum(row.get("score") or 0.0 for row in rows))
    for name, claimed in metrics.get("namedScores", {}).items():
        if claimed is None:
            continue
        scored = [row for row in rows if name in (row.get("namedScores") or {})]
        if scored:
            yield Total(f"namedScores/{name}", claimed, sum(_weighted(row, name) for row in scored))
        else:  # A derived metric, which a formula of the user's gives.
            yield Figure(f"namedScores/{name}", claimed, None)


def _weighted(row: PromptfooRow, name: str) -> float:
    weights = (row.get("gradingResult") or {}).get("namedScoreWeights") or {}
    return ((row.get("namedScores") or {})[name] or 0.0) * weights.get(name, 1.0)
