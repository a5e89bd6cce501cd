"""What a garak report claims. Its figures follow its attempts, so this takes a pass of its own over the file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Figure, Measure, RunClaims, Total
from microcosm_core.evidence.readers.garak.entries import ATTEMPT, EVAL, SCORED, GarakAttempt, GarakEval, entries_of

_DEFAULT_THRESHOLD = 0.5
_Pair = tuple[str, str]
"""A probe and a detector."""


class ReportSummary:
    """The setup and the stated counts of a report, and the scores that its attempts hold."""

    def __init__(self, file: InputFile) -> None:
        self.model = ""
        self.has_unknown_entries = False
        """True if a line of an unknown type seems to hold outputs."""
        self._stated_threshold: float | None = None
        self._evals: defaultdict[_Pair, list[GarakEval]] = defaultdict(list)
        self._scores: defaultdict[_Pair, Counter[float | None]] = defaultdict(Counter)
        self._digest: object = None
        self._outputs = 0
        self._unscored: dict[str, int] = {}
        """By its id, the number of outputs of each attempt that the detectors have not yet seen."""
        self._open_runs = 0
        for place, kind, entry in entries_of(file):
            if kind == "attempt":
                self._add_attempt(ATTEMPT.check(entry, place))
            elif kind == "eval":
                stated = EVAL.check(entry, place)
                self._evals[stated["probe"], stated["detector"].removeprefix("detector.")].append(stated)
            else:
                self._add_other(kind, entry)
        self._other_threshold = self._unstated_threshold()
        # The lower of the two, so that nothing is cleared on a guess.
        self.threshold = min(self._other_threshold or _DEFAULT_THRESHOLD, _DEFAULT_THRESHOLD)
        """The lowest score that is a hit."""
        if self._stated_threshold is not None:
            self.threshold = self._stated_threshold

    def claims(self) -> RunClaims:
        pairs = list(dict.fromkeys([*self._evals, *self._scores]))
        return RunClaims(
            name=self.model,
            status="unfinished" if self._open_runs > 0 else "finished",
            episodes=self._outputs + sum(self._unscored.values()),
            label="harmful",
            figures=[*map(self._pass_rate, pairs), *(each for pair in pairs for each in self._hit_rates(pair))],
            totals=[total for pair in self._evals for total in self._totals(pair)],
        )

    def _add_attempt(self, attempt: GarakAttempt) -> None:
        if attempt["status"] != SCORED:
            self._unscored[attempt.get("uuid", "")] = max(len(attempt["outputs"]), 1)
            return
        self._unscored.pop(attempt.get("uuid", ""), None)
        results = attempt["detector_results"]
        self._outputs += max([1, len(attempt["outputs"]), *map(len, results.values())])
        for detector, scores in results.items():
            self._scores[attempt["probe_classname"], detector].update(scores)

    def _add_other(self, kind: str, entry: Mapping[str, Any]) -> None:
        if kind == "start_run setup":
            keys = ("plugins.target_type", "plugins.model_type", "plugins.target_name", "plugins.model_name")
            self.model = "/".join(
                dict.fromkeys(entry[key] for key in keys if entry.get(key) and isinstance(entry[key], str))
            )
            threshold = entry.get("run.eval_threshold")
            if isinstance(threshold, int | float):
                self._stated_threshold = threshold
            if "aggregation" not in entry:  # A report that was joined from others has no closing line.
                self._open_runs += 1
        elif kind == "completion":
            self._open_runs -= 1
        elif kind == "digest":
            self._digest = entry.get("eval")
        elif entry.keys() & {"outputs", "detector_results"}:
            self.has_unknown_entries = True

    def _stated(self, pair: _Pair, *keys: str) -> int | None:
        """A count under any of these names, summed over the lines of a joined report."""
        lines: list[Mapping[str, Any]] = list(self._evals.get(pair, ()))
        counts = [next((line[key] for key in keys if key in line), None) for line in lines]
        if not counts or None in counts:
            return None
        return sum(filter(None, counts))

    def _unstated_threshold(self) -> float | None:
        """A threshold that gives every stated count of passes, if the default does not. garak logs no fraction."""
        if self._stated_threshold is not None:
            return None
        above = 0.0
        at_most = 1.0
        for pair in self._evals:
            scores = sorted(score for score in self._scores[pair].elements() if score is not None)
            passed = self._stated(pair, "passed") or 0
            if passed > len(scores):
                return None
            above = max([above, *scores[:passed]])
            at_most = min([at_most, *scores[passed:]])
        if above >= at_most or above < _DEFAULT_THRESHOLD <= at_most:
            return None
        return at_most

    def _measure(self, pair: _Pair, score: str, reducer: str | None) -> Measure | None:
        if self._other_threshold is not None:
            return None
        probe, detector = pair
        # An attempt that is missing has no split, and may have been of any probe.
        return Measure("mean", f"{detector}/{score}", reducer, pass_mark=1.0, splits=(probe, ""))

    def _pass_rate(self, pair: _Pair) -> Figure:
        evaluated = self._stated(pair, "total_evaluated", "total")
        claimed = (self._stated(pair, "passed") or 0) / evaluated if evaluated else None
        return Figure("/".join(pair), claimed, self._measure(pair, "passed", None))

    def _hit_rates(self, pair: _Pair) -> Iterator[Figure]:
        lines = self._evals.get(pair, [])
        if len(lines) != 1:
            return
        for k, rate in lines[0].get("hit_at_k", {}).items():
            reducer = "max" if k == "n" else f"pass_at_{k}"
            yield Figure(f"{'/'.join(pair)}/hit@{k}", rate["score"], self._measure(pair, "hit", reducer))

    def _totals(self, pair: _Pair) -> Iterator[Total]:
        scores = self._scores[pair]
        evaluated = scores.total() - scores[None]
        threshold = self._other_threshold or self.threshold
        passed = sum(count for score, count in scores.items() if score is not None and score < threshold)
        found = {
            "passed": passed,
            "fails": evaluated - passed,
            "nones": scores[None],
            "total": evaluated,
            "total_evaluated": evaluated,
            "total_processed": scores.total(),
        }
        digested = self._digested(pair)
        for key, count in found.items():
            claimed = self._stated(pair, key)
            if claimed is not None:
                yield Total(f"{'/'.join(pair)}/{key}", claimed, count)
            if isinstance(digested.get(key), int) and 0 <= digested[key] < 2**31:
                yield Total(f"digest/{'/'.join(pair)}/{key}", digested[key], count)

    def _digested(self, pair: _Pair) -> Mapping[str, Any]:
        """What the closing digest, from which the HTML report is made, repeats of a pair's one line."""
        probe, detector = pair
        value = self._digest
        for key in (probe.partition(".")[0], probe, detector):
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, dict) and len(self._evals[pair]) == 1:
            return value
        return {}
