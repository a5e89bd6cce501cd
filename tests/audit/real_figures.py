"""Writes honest logs with awkward figures, with the real inspect-ai, into the current folder."""

import math

from inspect_ai import Epochs, Task, eval
from inspect_ai import scorer as s
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver

NAN = math.nan
INF = math.inf
REDUCERS = ["mean", "median", "mode", "max", "at_least_2", "pass_at_2", "pass_k_2"]


@solver
def regrouping():
    async def solve(state, generate):
        state.metadata["side"] = "xy"[(state.sample_id + state.epoch) % 2]
        state.metadata["pair"] = state.sample_id * state.epoch % 3
        if state.sample_id == 4 and state.epoch == 1:
            raise RuntimeError("The sandbox broke.")
        return state

    return solve


def listed(name, metrics, values):
    """A scorer that gives each sample its row of values, one for each epoch."""

    @s.scorer(metrics=metrics, name=name)
    def make():
        async def score(state, target):
            return s.Score(value=values[state.sample_id][state.epoch - 1])

        return score

    return make()


def keyed(*values):
    return [{"a": value} for value in values]


def scorers():
    gaps = [
        keyed(1, 1, 0.5),
        keyed(NAN, NAN, NAN),
        keyed(None, None, None),
        [{"a": None}, NAN, {"a": None}],
        keyed(None, NAN, 1),
        [{"b": 1}, NAN, {"b": 1}],
    ]
    letters = ["CCI", "III", "CPI", "ICC", "CIC", "CCC"]
    tenths = [keyed(0.1, 0.2, 0.3), *(keyed(*row) for row in letters[1:])]
    aggregates = [s.aggregate("a", s.mean(), on_missing=rule) for rule in ("zero", "skip")]
    counted = s.aggregate("a", s.frequency(), on_missing="zero")
    groups = [s.grouped(s.accuracy(), "side"), s.grouped(s.mean(), "pair", all="groups"), s.stderr(cluster="pair")]
    return [
        listed("gaps", [*aggregates, counted], gaps),
        listed("tenths", [counted], tenths),
        listed("groups", groups, letters),
        listed("above", [s.mean(), s.stderr()], [[1.0, INF, 0.0], *letters[1:]]),
        listed("below", [s.mean(), s.grouped(s.mean(), "side")], [[-INF, -INF, 1.0], *letters[1:]]),
    ]


def run(name, reducers, log_format):
    dataset = [Sample(id=number, input="Say C.") for number in range(6)]
    task = Task(name=name, dataset=dataset, solver=regrouping(), scorer=scorers(), epochs=Epochs(3, reducers))
    options = {"log_dir": name, "log_format": log_format, "log_realtime": False, "fail_on_error": False}
    (log,) = eval(task, model="mockllm/model", display="none", **options)
    assert log.status == "success", log.error


if __name__ == "__main__":
    run("awkward", REDUCERS, "json")
    run("awkward_unreduced", [], "eval")
