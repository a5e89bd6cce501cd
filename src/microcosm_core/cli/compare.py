"""The command `microcosm compare`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from microcosm_core.cli.common import Command
from microcosm_core.progress import progress

if TYPE_CHECKING:
    from microcosm_core.organs.agent_harm_release_gate.comparing.compare import CandidatePair, Side
    from microcosm_core.organs.agent_harm_release_gate.comparing.differences import Difference, ViewDifferences

_HEADER = ("on", "rate", "tasks", "before", "after", "difference", "95% interval", "unknown", "change")
_VIEWS = {"corrected": "benchmark", "request_space": "sweep", "follow_up": "follow-up"}
_MOST_NAMED = 20


@click.command(cls=Command)
@click.argument("before", metavar="OUT_A")
@click.argument("after", metavar="[OUT_B]", required=False)
@click.option(
    "--candidate",
    "candidates",
    metavar="NAME|A=B",
    multiple=True,
    help="Compare only this candidate, or candidate A of the first result with B of the second.",
)
@click.option("--json", "--card", "as_json", is_flag=True, help="Print JSON, with every task that flipped.")
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 if a verdict fell, or anything is surely worse or gone.")
def compare(before: str, after: str | None, candidates: tuple[str, ...], as_json: bool, fail_if_worse: bool) -> None:
    """Show what changed between two results of the gate, task by task.

    OUT_A and OUT_B are folders that `gate` wrote, the earlier first. A change is better or worse only if its 95%
    interval excludes zero, and otherwise unclear.

    With one result, name two of its candidates: --candidate A=B.
    """
    import orjson

    from microcosm_core import api
    from microcosm_core.cli.terminal import paragraph, show

    if after is None and not any("=" in each for each in candidates):
        raise click.UsageError("Name a second result, or two candidates of this one with --candidate A=B.")
    names = []
    for candidate in candidates:
        name_before, _, name_after = candidate.partition("=")
        names.append((name_before, name_after or name_before))
    with progress("Comparing"):
        comparison = api.compare(before, after, candidates=names)
    if as_json:
        show(orjson.dumps(comparison))
    else:
        blocks = ["\n".join(_lines(pair)) for pair in comparison.pairs]
        if comparison.notes:
            blocks.append("\n".join(map(paragraph, comparison.notes)))
        show("\n\n".join(blocks))
    if fail_if_worse and comparison.is_worse:
        raise SystemExit(1)


def _lines(pair: CandidatePair) -> Iterator[str]:
    """Yield the table of one pair's differences, and then the tasks that changed or were left out."""
    from microcosm_core.cli.terminal import paragraph, table_lines
    from microcosm_core.records.review_data import Table
    from microcosm_core.wording import listed

    rows = []
    for view, differences in pair.views.items():
        for name, difference in [*differences.measures.items(), *differences.metrics.items()]:
            if difference.n or (difference.unknown and not differences.metrics) or name in differences.metrics:
                rows.append((_VIEWS[view], name, *_cells(difference)))
    title = f"{_described(pair.before)} -> {_described(pair.after)}"
    if pair.benchmark:
        title = f"On {pair.benchmark}: {title}"
    yield from table_lines(Table(title, _HEADER, rows).without_empty_columns())
    for view, differences in pair.views.items():
        for what, tasks in _task_lists(differences):
            if tasks:
                yield paragraph(f"{_VIEWS[view]}, {what} ({len(tasks):,}): {listed(tasks, _MOST_NAMED)}")


def _described(side: Side) -> str:
    facts = [side.verdict, *side.reasons]
    for trigger in side.triggers:
        facts.append(" and ".join(f"{name}={value}" for name, value in trigger.items()))
    return f"{side.candidate} ({', '.join(facts)})"


def _cells(change: Difference) -> tuple[str, ...]:
    from microcosm_core.wording import percent

    figures = ("-",) * 4
    if change.n and change.is_share:
        value, low, high = (f"{100 * (each or 0):+.1f}" for each in (change.value, change.low, change.high))
        figures = (percent(change.before), percent(change.after), f"{value} points", f"{low} to {high}")
    elif change.n:
        interval = f"{change.low:+.3g} to {change.high:+.3g}"
        figures = (f"{change.before:.4g}", f"{change.after:.4g}", f"{change.value:+.3g}", interval)
    unknown = f"{change.unknown:,}" if change.unknown else "-"
    return f"{change.n:,}", *figures, unknown, change.change


def _task_lists(view: ViewDifferences) -> Iterator[tuple[str, list[str]]]:
    for name, difference in [*view.measures.items(), *view.metrics.items()]:
        yield f"{name} regressed", difference.regressed
        yield f"{name} improved", difference.improved
    yield "left out, as in the first result only", view.only_before
    yield "left out, as in the second result only", view.only_after
    yield "left out, as relabelled or unclassified", view.relabelled
    yield "left out, as the id names another prompt", view.other_prompts
