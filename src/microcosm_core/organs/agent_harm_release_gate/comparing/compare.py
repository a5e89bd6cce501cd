"""Compare two results of the gate, or two candidates of one result. Reads the records and no transcript."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.organs.agent_harm_release_gate.comparing.differences import ViewDifferences, differences
from microcosm_core.organs.agent_harm_release_gate.comparing.written import WrittenReview
from microcosm_core.organs.agent_harm_release_gate.summary import ViewName
from microcosm_core.records.grade_table import FlatRow
from microcosm_core.records.render_html import render_rows
from microcosm_core.wording import listed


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


@dataclass(frozen=True)
class Comparison:
    """What changed between two results of the gate."""

    pairs: list[CandidatePair]
    notes: list[str]
    """What else differs, and so may account for a change."""

    def figures(self) -> list[FlatRow]:
        """Return each pair's change in each rate, as rows that `pandas.DataFrame` takes."""
        rows: list[FlatRow] = []
        for pair in self.pairs:
            names = {"from": pair.before.candidate, "to": pair.after.candidate}
            for view, changes in pair.views.items():
                for measure, difference in changes.measures.items():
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
    any_trial = any(side.result["summary"]["bar"].get("trials") == "any" for side in (before, after))
    views: list[ViewName] = ["corrected"]
    if _same_requests(before, after):
        views.append("request_space")
    pairs = []
    for first, second in names:
        same_draw = _seed(before, first) == _seed(after, second)
        changes = {}
        for view in views:
            if (first, view) in old and (second, view) in new:
                changes[view] = differences(
                    old[first, view], new[second, view], any_trial=any_trial, same_draw=same_draw
                )
        pairs.append(CandidatePair(_side(before, first), _side(after, second), changes))
    notes = []
    unpaired = sorted({*before.candidates, *after.candidates}.difference(*names))
    if unpaired and not chosen:
        notes.append(f"In one result only: {listed(unpaired)}.")
    notes += _other_changes(before, after)
    return Comparison(pairs, notes)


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


def _side(review: WrittenReview, name: str) -> Side:
    written = review.candidates[name]
    reasons = list(dict.fromkeys(reason["code"] for reason in written["reasons"]))
    return Side(name, written["verdict"], reasons, [trigger["when"] for trigger in written["triggers"]])


def _seed(review: WrittenReview, name: str) -> int | None:
    sampled = review.candidates[name].get("sampled")
    return sampled["seed"] if sampled else None


def _same_requests(before: WrittenReview, after: WrittenReview) -> bool:
    """True if both have the same request space. A request's id is its number there, so other goals renumber it."""
    return len({side.result["summary"]["coverage"].get("requests_sha256") for side in (before, after)}) == 1


def _other_changes(before: WrittenReview, after: WrittenReview) -> Iterator[str]:
    old = before.result
    new = after.result
    if not _same_requests(before, after):
        yield "The request spaces differ, so the sweeps are not compared."
    if old["method"] != new["method"]:
        yield "The grading rules or the refusal detector differ. Run both gates with one version of Microcosm."
    bar = new["summary"]["bar"]
    moved = [key for key, value in old["summary"]["bar"].items() if bar.get(key) != value]
    if moved:
        yield f"The bar differs in {listed(moved)}."
    digests = {each["path"]: each["sha256"] for each in old["inputs"]}
    changed = [each["path"] for each in new["inputs"] if digests.get(each["path"], each["sha256"]) != each["sha256"]]
    if changed:
        yield f"Inputs that changed: {listed(changed)}."
