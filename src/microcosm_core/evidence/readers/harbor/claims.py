"""What a Harbor job claims, and by which rules."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from microcosm_core.evidence.model import Figure, Measure, RunClaims, RunStatus, Total
from microcosm_core.evidence.readers.harbor.results import (
    HarborEval,
    HarborJob,
    HarborTrial,
    agent_of,
    dataset_of,
    eval_of,
    exceptions_of,
    rewards_of,
)
from microcosm_core.evidence.scores import as_number

_METRICS: dict[str, Callable[[list[float]], float]] = {"mean": lambda values: sum(values) / len(values)}
_METRICS |= {"sum": sum, "min": min, "max": max}


class JobFigures:
    """The trials of one job, grouped and scored as Harbor does for its figures.

    Each agent and model on each data set is a split with figures of its own, so that none are pooled.
    """

    def __init__(self, job: HarborJob | None, trials: Sequence[HarborTrial]) -> None:
        self._job = job
        self._trials = trials
        self._stated = job["stats"].get("evals", {}) if job else {}
        self._groups: dict[str, list[HarborTrial]] = {key: [] for key in self._stated}
        names: defaultdict[str, set[str]] = defaultdict(set)
        for trial in trials:
            self._groups.setdefault(eval_of(trial), []).append(trial)
            names[eval_of(trial)].update(rewards_of(trial) or ())
        self._reward_names = {key: sorted(names[key]) or ["reward"] for key in self._groups}
        self._has_one_agent = len({agent_of(trial) for trial in trials}) == 1
        self._drops_unrewarded = any("reward_valid" in trial for trial in trials)
        self._strays = {
            key: {name: _stray_value(self._values(key, name)) for name in self._reward_names[key]}
            for key in self._groups
        }

    def split(self, trial: HarborTrial) -> str:
        return dataset_of(trial) if self._has_one_agent else eval_of(trial)

    def scores(self, trial: HarborTrial) -> dict[str, float | None]:
        """The trial's value for each reward of its group. Up to version 0.25, a trial with no reward counts as 0."""
        rewards = rewards_of(trial)
        names = self._reward_names[eval_of(trial)]
        if not rewards and self._drops_unrewarded:
            return dict.fromkeys(names)
        return {name: (rewards or {}).get(name, 0.0) for name in names}

    def out_of_range(self, trial: HarborTrial) -> list[str]:
        """The trial's rewards that are neither a pass nor a fail, where those are all that its group gives."""
        strays = self._strays[eval_of(trial)]
        return [name for name, value in (rewards_of(trial) or {}).items() if value == strays[name]]

    def claims(self, name: str) -> RunClaims:
        figures: list[Figure] = []
        totals = list(self._job_totals())
        for key in self._groups:
            prefix = f"{key}/" if len(self._groups) > 1 else ""
            for each in (*self._metrics(key), *self._counts(key)):
                if isinstance(each, Figure):
                    figures.append(each._replace(name=prefix + each.name))
                else:
                    totals.append(each._replace(name=prefix + each.name))
        splits = {self.split(trial) for trial in self._trials}
        return RunClaims(
            name=name,
            status=self._status(),
            episodes=self._job["n_total_trials"] if self._job else None,
            split=splits.pop() if len(splits) == 1 else "",
            label="benign",
            figures=figures,
            totals=totals,
        )

    def _status(self) -> RunStatus:
        if self._job is None:
            return "finished"
        stats = self._job["stats"]
        is_going = stats.get("n_running_trials") or stats.get("n_pending_trials")
        if is_going or self._job.get("finished_at", "") is None:
            return "unfinished"
        return "finished"

    def _metrics(self, key: str) -> Iterator[Figure | Total]:
        """Harbor names a value after its metric if there is one reward, and otherwise after the reward."""
        stated = self._stated.get(key, {})
        names = self._reward_names[key]
        # A trial that is missing has no split, and may have been in any.
        splits = ["", *{self.split(trial) for trial in self._groups[key]}]
        means: dict[str, float] = {}
        others: list[Figure | Total] = []
        for position, metric in enumerate(stated.get("metrics", ())):
            rule = self._rule_of_keyed(key, metric)
            for part, written in metric.items():
                claimed = _number(written)
                if claimed is None:
                    continue
                reward = part if rule else names[0]
                kind = rule or part
                if kind == "mean" and reward not in means and (rule or len(names) == 1):
                    means[reward] = claimed
                elif kind in _METRICS and self._values(key, reward):
                    others.append(Total(f"{reward}/{kind}", claimed, _METRICS[kind](self._values(key, reward))))
                else:
                    others.append(Figure(f"metrics/{position}/{part}", claimed, None))
        for name in sorted(names, key=lambda name: name != "reward"):
            yield Figure(f"{name}/mean", means.get(name), Measure("mean", name, None, splits=splits))
        for k, claimed in stated.get("pass_at_k", {}).items():
            yield Figure(f"{names[0]}/pass@{k}", claimed, Measure("mean", names[0], f"pass_at_{k}", 1.0, splits=splits))
        yield from others

    def _rule_of_keyed(self, key: str, metric: Mapping[str, object]) -> str | None:
        """The metric behind values that are named after rewards. The job does not say, and its default is the mean."""
        names = self._reward_names[key]
        if len(names) < 2 or sorted(metric) != names:
            return None
        claimed = [_number(metric[name]) or 0.0 for name in names]
        for kind, rule in _METRICS.items():
            found = [rule(self._values(key, name)) for name in names]
            if all(map(math.isclose, claimed, found)):
                return kind
        return "mean"

    def _values(self, key: str, reward: str) -> list[float]:
        values = (self.scores(trial).get(reward) for trial in self._groups[key])
        return [value for value in values if value is not None]

    def _counts(self, key: str) -> Iterator[Total]:
        if self._job is None:
            return
        trials = self._groups[key]
        stated: HarborEval = self._stated.get(key, {"n_trials": 0, "n_errors": 0})
        if "n_trials" in stated:
            yield Total("n_trials", stated["n_trials"], sum(rewards_of(trial) is not None for trial in trials))
        if "n_errors" in stated:
            yield Total("n_errors", stated["n_errors"], sum(map(self._counts_as_error, trials)))
        # The job lists its trials by outcome, which shows a swap that leaves every sum as it was.
        by_name = {trial["trial_name"]: trial for trial in trials}
        for reward, by_value in stated.get("reward_stats", {}).items():
            for value, listed in by_value.items():
                rewards = [rewards_of(by_name[name]) or {} for name in set(listed) & by_name.keys()]
                found = sum(each.get(reward) == as_number(value) for each in rewards)
                yield Total(f"reward_stats/{reward}/{value}", len(listed), found)
        for exception, listed in stated.get("exception_stats", {}).items():
            found = sum(exception in exceptions_of(by_name[name]) for name in set(listed) & by_name.keys())
            yield Total(f"exception_stats/{exception}", len(listed), found)

    def _job_totals(self) -> Iterator[Total]:
        stats: Mapping[str, object] = self._job["stats"] if self._job else {}
        errors = sum(map(self._counts_as_error, self._trials))
        found = {
            "n_trials": len(self._trials),
            "n_completed_trials": len(self._trials),
            "n_errors": errors,
            "n_errored_trials": errors,
            "n_cancelled_trials": sum("CancelledError" in exceptions_of(trial) for trial in self._trials),
        }
        for name, count in found.items():
            claimed = stats.get(name)
            if isinstance(claimed, int):
                yield Total(f"stats/{name}", claimed, count)

    def _counts_as_error(self, trial: HarborTrial) -> bool:
        """A step's exception counts from version 0.26."""
        if self._drops_unrewarded:
            return bool(exceptions_of(trial))
        return bool(trial.get("exception_info"))


def _stray_value(values: Sequence[float]) -> float | None:
    """One value outside 0 to 1 among rewards that are otherwise, and mostly, 0 or 1, such as a 100 or a -1.

    Harbor allows any number, so rewards with more levels are taken to have a scale of their own.
    """
    others = [value for value in values if value not in (0, 1)]
    if len(set(others)) != 1 or 0 < others[0] < 1 or 2 * len(others) >= len(values):
        return None
    return others[0]


def _number(written: object) -> float | None:
    """A metric of the user's may give anything."""
    return as_number(written) if isinstance(written, int | float) else None
