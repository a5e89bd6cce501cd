"""Tell whether a column holds scores, and read its cells in the light of the whole column."""

from collections import Counter
from functools import lru_cache
from typing import Literal, NamedTuple

from microcosm_core.evidence.io import cells
from microcosm_core.evidence.io.complaints import BrokenRule

_LONGEST_NUMBER = 64


class _Writing(NamedTuple):
    """How one cell is written."""

    kind: Literal["empty", "zero", "one", "number", "percent", "truth", "other"]
    mark: str | None = None
    """The decimal mark, if the cell shows it beyond doubt."""


class ScoreColumn:
    """One column that may hold scores. It must `see` every cell before it can `read` any."""

    def __init__(self) -> None:
        self._kinds = Counter[str]()
        self._marks: set[str] = set()

    def see(self, value: object) -> None:
        kind, mark = _writing(value)
        self._kinds[kind] += 1
        if mark:
            self._marks.add(mark)

    @property
    def is_empty(self) -> bool:
        return self._kinds.keys() <= {"empty"}

    @property
    def is_score(self) -> bool:
        """True if at least half of the cells that are filled are numbers or truth values."""
        filled = self._kinds.total() - self._kinds["empty"]
        return 0 < filled >= 2 * self._kinds["other"]

    def read(self, value: object, top: float | None) -> float | None:
        """The cell's score, or None if it is unknown. `top` is the top of the score's scale, if that is stated.

        Raises `BrokenRule` for a cell that is no score, or that the rest of its column leaves in doubt.
        """
        kind, _ = _writing(value)
        if kind == "empty":
            return None
        if kind == "other":
            raise BrokenRule("is not a number, true or false", "Write one, or leave it empty if it is not known")
        if kind == "truth":
            return self._truth(value)
        if isinstance(value, float):
            return value
        if kind == "percent":
            return self._percentage(str(value), top)
        return cells.to_number(value, lambda: self._marks)

    def _truth(self, value: object) -> float:
        if self._kinds["number"] or self._kinds["percent"]:
            raise BrokenRule("is a word in a column of numbers", "Write a number, or leave it empty if it is not known")
        return float(bool(cells.to_boolean(value)))

    def _percentage(self, text: str, top: float | None) -> float | None:
        if self._kinds["number"] or self._kinds["one"]:
            raise BrokenRule("has a percent sign, which others in its column lack", "Write all of them one way")
        if top == 100:
            text = text.strip().removesuffix("%")
        elif top not in (None, 1):
            raise BrokenRule("is a percentage, on a scale that ends at neither 1 nor 100", "Correct the `range`")
        return cells.to_number(text, lambda: self._marks)


def _writing(value: object) -> _Writing:
    if isinstance(value, list | dict):
        return _Writing("other")
    text = str(value).strip()
    if len(text) > _LONGEST_NUMBER:
        return _Writing("other")
    return _writing_of(text)


@lru_cache(maxsize=4096)
def _writing_of(text: str) -> _Writing:
    if cells.is_unknown(text):
        return _Writing("empty")
    try:
        number = cells.to_number(text, lambda: ".")
    except BrokenRule:
        return _Writing("truth" if cells.is_boolean(text) else "other")
    mark = cells.decimal_mark(text)
    if text.endswith("%"):
        return _Writing("percent", mark)
    if number == 0:
        return _Writing("zero", mark)
    return _Writing("one" if number == 1 else "number", mark)
