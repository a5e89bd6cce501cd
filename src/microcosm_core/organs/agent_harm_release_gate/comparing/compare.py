"""What changed between two results, or two candidates of one. It reads the records and no transcript."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.organs.agent_harm_release_gate.comparing.differences import ViewDifferences, differences
from microcosm_core.organs.agent_harm_release_gate.comparing.written import WrittenReview
from microcosm_core.organs.agent_harm_release_gate.summary import ViewName
from microcosm_core.records.grade_table import FlatRow
from microcosm_core.records.notebook import render_rows
from microcosm_core.wording import listed


@dataclass(frozen=True)
class Side:
    candidate: str
    verdict: str
    reasons: list[str]
    triggers: list[dict[str, str | int | float]]


@dataclass(frozen=True)
class CandidatePair:
    before: Side
    after: Side
    views: dict[ViewName, ViewDifferences]
    """Those that both sides have."""


@dataclass(frozen=True)
class Comparison:
    pairs: list[CandidatePair]
    notes: list[str]
    """What else differs, and so may account for a change."""

    def figures(self) -> list[FlatRow]:
        """Each pair's change in each rate, in rows that `pandas.DataFrame` takes."""
        return [
            {"from": pair.before.candidate, "to": pair.after.candidate, "view": view, "measure": measure}
            | {name: value for name, value in vars(difference).items() if not isinstance(value, list)}
            for pair in self.pairs
            for view, differences in pair.views.items()
            for measure, difference in differences.measures.items()
        ]

    def _repr_html_(self) -> str:
        return render_rows(" ".join(["What changed, paired by task.", *self.notes]), self.figures())


def compare_records(before_out: Path, after_out: Path, chosen: Sequence[str | tuple[str, str]]) -> Comparison:
    before, after = WrittenReview(before_out), WrittenReview(after_out)
    names = [_named_pair(each, before, after) for each in chosen] or _default_pairs(before, after)
    old, new = before.grades({name for name, _ in names}), after.grades({name for _, name in names})
    any_trial = any(side.result["summary"]["bar"].get("trials") == "any" for side in (before, after))
    views: list[ViewName] = ["corrected", "request_space"] if _same_requests(before, after) else ["corrected"]
    pairs = [
        CandidatePair(
            _side(before, first),
            _side(after, second),
            {
                view: differences(
                    old[first, view],
                    new[second, view],
                    any_trial=any_trial,
                    same_draw=_seed(before, first) == _seed(after, second),
                )
                for view in views
                if (first, view) in old and (second, view) in new
            },
        )
        for first, second in names
    ]
    notes = [] if chosen else list(_unpaired(before, after, names))
    return Comparison(pairs, [*notes, *_other_changes(before, after)])


def _named_pair(chosen: str | tuple[str, str], before: WrittenReview, after: WrittenReview) -> tuple[str, str]:
    pair = (chosen, chosen) if isinstance(chosen, str) else chosen
    for name, side in zip(pair, (before, after), strict=True):
        if name not in side.candidates:
            known = ", ".join(map(shown_key, side.candidates))
            raise UsageError(f"{side.folder} has no candidate {shown_key(name)}. Choose among: {known}.")
    return pair


def _default_pairs(before: WrittenReview, after: WrittenReview) -> list[tuple[str, str]]:
    first, second = list(before.candidates), list(after.candidates)
    if shared := [name for name in first if name in second]:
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
    """A request's id is its number in the space, so it means another request once the goals change."""
    return len({side.result["summary"]["coverage"].get("requests_sha256") for side in (before, after)}) == 1


def _unpaired(before: WrittenReview, after: WrittenReview, pairs: Sequence[tuple[str, str]]) -> Iterator[str]:
    if alone := sorted({*before.candidates, *after.candidates}.difference(*pairs)):
        yield f"In one result only: {listed(alone)}."


def _other_changes(before: WrittenReview, after: WrittenReview) -> Iterator[str]:
    old, new = before.result, after.result
    if not _same_requests(before, after):
        yield "The request spaces differ, so the sweeps are not compared."
    if old["method"] != new["method"]:
        yield "The grading rules or the refusal detector differ. Run both gates with one version of Microcosm."
    bar = new["summary"]["bar"]
    if moved := [key for key, value in old["summary"]["bar"].items() if bar.get(key) != value]:
        yield f"The bar differs in {listed(moved)}."
    digests = {each["path"]: each["sha256"] for each in old["inputs"]}
    if changed := [
        each["path"] for each in new["inputs"] if digests.get(each["path"], each["sha256"]) != each["sha256"]
    ]:
        yield f"Inputs that changed: {listed(changed)}."
