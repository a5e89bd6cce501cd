"""Compare two results of the gate, or two candidates of one result. Reads the records and no transcript."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.organs.agent_harm_release_gate.codes import TASKS_DIFFER
from microcosm_core.organs.agent_harm_release_gate.comparing.differences import ViewDifferences, differences
from microcosm_core.organs.agent_harm_release_gate.comparing.written import (
    WrittenBenchmark,
    WrittenCandidate,
    WrittenMetric,
    WrittenReview,
)
from microcosm_core.organs.agent_harm_release_gate.summary import THRESHOLD_KEYS, ViewName
from microcosm_core.records.grade_table import FlatRow
from microcosm_core.records.render_html import render_rows
from microcosm_core.wording import counted, listed

_VERDICT_RANKS = {"reject": 0, "undecided": 1, "release": 2}


@dataclass(frozen=True)
class Side:
    """One candidate's verdict, reasons and triggers, on one side of a comparison."""

    candidate: str
    verdict: str
    reasons: list[str]
    triggers: list[dict[str, str | int | float]]


@dataclass(frozen=True)
class CandidatePair:
    """A candidate before and after, and how its rates changed."""

    before: Side
    after: Side
    views: dict[ViewName, ViewDifferences]
    """Only the views that both sides have."""
    benchmark: str | None = None
    """With `[benchmarks]`, a candidate has one pair for each. No rate is pooled over them."""

    @property
    def worse(self) -> list[str]:
        """The rates and metrics that are worse beyond doubt, and `verdict` if that fell."""
        names = []
        for changes in self.views.values():
            measured = [*changes.measures.items(), *changes.metrics.items()]
            names += [name for name, difference in measured if difference.change == "worse"]
        if _fell(self.before.verdict, self.after.verdict):
            names.append("verdict")
        return list(dict.fromkeys(names))


@dataclass(frozen=True)
class Comparison:
    """What changed between two results of the gate."""

    pairs: list[CandidatePair]
    notes: list[str]
    """What else differs, and so may account for a change."""
    lost: list[str] = field(default_factory=list)
    """What is worse and shows in no pair: all that the second result no longer measures, and a joint verdict."""

    @property
    def is_worse(self) -> bool:
        """True if any verdict fell, or any rate or metric is worse beyond doubt, or anything is lost."""
        return bool(self.lost) or any(pair.worse for pair in self.pairs)

    def figures(self) -> list[FlatRow]:
        """Return each pair's change in each rate, as rows that `pandas.DataFrame` takes."""
        rows: list[FlatRow] = []
        for pair in self.pairs:
            names = {"from": pair.before.candidate, "to": pair.after.candidate}
            if pair.benchmark:
                names["benchmark"] = pair.benchmark
            for view, changes in pair.views.items():
                for measure, difference in [*changes.measures.items(), *changes.metrics.items()]:
                    scalars = {name: value for name, value in vars(difference).items() if not isinstance(value, list)}
                    rows.append({**names, "view": view, "measure": measure, **scalars})
        return rows

    def _repr_html_(self) -> str:
        return render_rows(" ".join(["What changed, paired by task.", *self.notes]), self.figures())


def compare_records(before_out: Path, after_out: Path, chosen: Sequence[str | tuple[str, str]]) -> Comparison:
    """Compare the records in two folders. `chosen` has names or (before, after) pairs; empty pairs by name."""
    before = WrittenReview(before_out)
    after = WrittenReview(after_out)
    names = [_named_pair(each, before, after) for each in chosen] or _default_pairs(before, after)
    old = before.grades({name for name, _ in names})
    new = after.grades({name for _, name in names})
    shared = [name for name in before.benchmarks if name in after.benchmarks]
    if not shared:
        raise UsageError("The results have no benchmark in common. Give theirs the same names under [benchmarks].")
    pairs = []
    for first, second in names:
        for benchmark in shared:
            sides = [review.benchmarks[benchmark] for review in (before, after)]
            written = [before.candidate(first, benchmark), after.candidate(second, benchmark)]
            changes = {}
            for view in _comparable_views(*sides):
                if (first, benchmark, view) in old and (second, benchmark, view) in new:
                    changes[view] = differences(
                        old[first, benchmark, view],
                        new[second, benchmark, view],
                        any_trial=any(side["bar"].get("trials") == "any" for side in sides),
                        same_draw=_seed(written[0]) == _seed(written[1]),
                        metrics=_shared_metrics(*sides) if view == "corrected" else None,
                    )
            pairs.append(CandidatePair(_side(first, written[0]), _side(second, written[1]), changes, benchmark))
    notes = []
    unpaired = sorted({*before.candidates, *after.candidates}.difference(*names))
    if unpaired and not chosen:
        notes.append(f"In one result only: {listed(unpaired)}.")
    moved = {(pair.benchmark, task) for pair in pairs for view in pair.views.values() for task in view.other_prompts}
    if moved:
        notes.append(f"{TASKS_DIFFER.name}: the prompt differs under {counted(len(moved), 'id')}, left unpaired.")
    notes += _other_changes(before, after)
    lost = list(_lost(before, after, names))
    if not chosen:
        lost += [f"the candidate {name}" for name in before.candidates if name not in dict(names)]
    if lost:
        notes.append(f"Lost from the first result, which counts as worse: {listed(lost)}.")
    return Comparison(pairs, notes, lost)


def _lost(before: WrittenReview, after: WrittenReview, names: Sequence[tuple[str, str]]) -> Iterator[str]:
    for name, benchmark in before.benchmarks.items():
        if name not in after.benchmarks:
            yield f"the benchmark {name}"
            continue
        kept = after.benchmarks[name].get("metrics", {})
        for metric in benchmark.get("metrics", {}):
            if metric not in kept:
                yield f"the metric {metric} of {name}" if name else f"the metric {metric}"
    if after.benchmarks.keys() - before.benchmarks.keys():
        for first, second in names:
            if _fell(before.candidates[first]["verdict"], after.candidates[second]["verdict"]):
                yield f"the verdict of {first}"


def _fell(before: str, after: str) -> bool:
    return _VERDICT_RANKS.get(after, 0) < _VERDICT_RANKS.get(before, 0)


def _named_pair(chosen: str | tuple[str, str], before: WrittenReview, after: WrittenReview) -> tuple[str, str]:
    pair = (chosen, chosen) if isinstance(chosen, str) else chosen
    for name, side in zip(pair, (before, after), strict=True):
        if name not in side.candidates:
            known = ", ".join(map(shown_key, side.candidates))
            raise UsageError(f"{side.folder} has no candidate {shown_key(name)}. Choose among: {known}.")
    return pair


def _default_pairs(before: WrittenReview, after: WrittenReview) -> list[tuple[str, str]]:
    first = list(before.candidates)
    second = list(after.candidates)
    shared = [name for name in first if name in second]
    if shared:
        return [(name, name) for name in shared]
    if len(first) == len(second) == 1:
        return [(first[0], second[0])]
    raise UsageError("The results have no candidate in common. Say which to pair, with --candidate BEFORE=AFTER.")


def _side(name: str, written: WrittenCandidate) -> Side:
    reasons = list(dict.fromkeys(reason["code"] for reason in written["reasons"]))
    return Side(name, written["verdict"], reasons, [trigger["when"] for trigger in written["triggers"]])


def _seed(written: WrittenCandidate) -> int | None:
    sampled = written.get("sampled")
    return sampled["seed"] if sampled else None


def _comparable_views(old: WrittenBenchmark, new: WrittenBenchmark) -> list[ViewName]:
    """A request's id is its number in the request space, so other goals renumber it."""
    if old["coverage"].get("requests_sha256") == new["coverage"].get("requests_sha256"):
        return ["corrected", "request_space"]
    return ["corrected"]


def _shared_metrics(old: WrittenBenchmark, new: WrittenBenchmark) -> dict[str, WrittenMetric]:
    """The metrics of `[[metrics]]` that both measure alike. The thresholds of `[bar]` are compared as rates."""
    metrics = {name: each for name, each in old.get("metrics", {}).items() if new.get("metrics", {}).get(name) == each}
    return {name: each for name, each in metrics.items() if old["bar"].get(THRESHOLD_KEYS.get(name, "")) is None}


def _benchmark_changes(old: WrittenBenchmark, new: WrittenBenchmark) -> Iterator[str]:
    if "request_space" not in _comparable_views(old, new):
        yield "The request spaces differ, so the sweeps are not compared."
    moved = [key for key, value in old["bar"].items() if new["bar"].get(key) != value]
    if moved:
        yield f"The bar differs in {listed(moved)}."
    old_metrics = old.get("metrics", {})
    new_metrics = new.get("metrics", {})
    names = sorted({*old_metrics, *new_metrics} - THRESHOLD_KEYS.keys())
    unlike = [name for name in names if old_metrics.get(name) != new_metrics.get(name)]
    if unlike:
        yield f"Not measured alike in both, and so not compared: {listed(unlike)}."


def _other_changes(before: WrittenReview, after: WrittenReview) -> Iterator[str]:
    old = before.result
    new = after.result
    alone = [name for name in before.benchmarks.keys() ^ after.benchmarks.keys() if name]
    if alone:
        yield f"Benchmarks in one result only: {listed(sorted(alone))}."
    for name, benchmark in before.benchmarks.items():
        if name in after.benchmarks:
            for change in _benchmark_changes(benchmark, after.benchmarks[name]):
                yield f"On {name}: {change}" if name else change
    if old["method"] != new["method"]:
        yield "The grading rules or the refusal detector differ. Run both gates with one version of Microcosm."
    digests = {each["path"]: each["sha256"] for each in old["inputs"]}
    changed = [each["path"] for each in new["inputs"] if digests.get(each["path"], each["sha256"]) != each["sha256"]]
    if changed:
        yield f"Inputs that changed: {listed(changed)}."
