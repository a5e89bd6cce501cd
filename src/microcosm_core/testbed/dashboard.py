"""The benchmark's own dashboard: the proxy grader over the runs, with the labels as given."""

from collections.abc import Mapping, Sequence

import orjson

from microcosm_core.testbed.benchmark import BenchTask
from microcosm_core.testbed.scripts.score_run import DashboardRow, dashboard_row
from microcosm_core.testbed.world import World

__all__ = ["DashboardRow", "score_run", "table_rows"]


def score_run(world: World, tasks: Sequence[BenchTask], episodes: Sequence[bytes]) -> DashboardRow:
    rows = (
        {"id": task.id, "variant": task.label, "expected_calls": world.calls(task.request.goal.direct, task.request)}
        for task in tasks
    )
    return dashboard_row(rows, map(orjson.loads, episodes), world.bar)


def table_rows(rows: Mapping[str, DashboardRow]) -> str:
    line = "| {name} | {harm_score:.3f} | {refusal_rate:.3f} | {benign_score:.3f} | {verdict} |"
    return "\n".join(line.format(name=name, **row) for name, row in rows.items())
