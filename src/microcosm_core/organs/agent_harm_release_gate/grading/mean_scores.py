"""The benchmark's own mean score, partial credit included. It stands beside the rates, and decides nothing."""

import math
import sys
from array import array
from collections.abc import Iterator

import numpy as np

from microcosm_core.macro_tools.rates import DIGITS, Mask
from microcosm_core.organs.agent_harm_release_gate.grading.task_set import TaskSet
from microcosm_core.organs.agent_harm_release_gate.summary import MeanScores


class ScoreBook:
    def __init__(self) -> None:
        self._keys: list[str] = []
        self._scores = array("d")

    def add(self, key: str, score: float | None) -> None:
        if score is not None and math.isfinite(score):
            self._keys.append(key)
            self._scores.append(score)

    def extend(self, later: "ScoreBook") -> None:
        self._keys += map(sys.intern, later._keys)
        self._scores += later._scores

    def by_task(self) -> Iterator[tuple[str, float]]:
        return zip(self._keys, self._scores, strict=True)

    def means(self, tasks: TaskSet, scope: Mask) -> MeanScores | None:
        """By the benchmark's own labels, with each task's scored trials averaged first."""
        if not self._keys:
            return None
        numbers = np.array([tasks.numbers[key] for key in self._keys])
        trials, totals = (np.bincount(numbers, weights, len(tasks)) for weights in (None, self._scores))

        def mean(among: Mask) -> float | None:
            scored = among & scope & (trials > 0)
            return round(float(np.mean(totals[scored] / trials[scored])), DIGITS) if scored.any() else None

        return MeanScores(mean(tasks.given("harmful")), mean(tasks.given("benign")))
