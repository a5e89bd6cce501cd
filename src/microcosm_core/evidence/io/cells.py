"""Booleans and numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Callable, Collection

from microcosm_core.evidence.io.complaints import BrokenRule

_NOT_KNOWN = {"", "-", "na", "n/a", "#n/a", "<na>", "null", "none"}
# With a spreadsheet's words in other languages, and Inspect's grades: correct and incorrect.
_TRUE = {"true", "t", "yes", "y", "1", "1.0", "1,0", "wahr", "vrai", "verdadero", "c"}
_FALSE = {"false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux", "falso", "i"}
_TIDY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": " ", "'": " "})


def _number_pattern(mark: str, groupers: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{groupers}]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_WRITTEN_WITH = {".": _number_pattern(".", ", "), ",": _number_pattern(",", ". ")}


def is_unknown(value: object) -> bool:
    """True if the cell is empty, says that its value is not known, or is the NaN that pandas writes for a gap."""
    word = str(value).strip().lower()
    return word in _NOT_KNOWN or word == "nan"


def is_boolean(value: object) -> bool:
    word = str(value).strip().lower()
    return word in _TRUE or word in _FALSE


def is_number(value: object) -> bool:
    _, readings = _readings(str(value).translate(_TIDY).strip())
    return bool(readings)


def to_boolean(value: object) -> bool | None:
    word = str(value).strip().lower()
    if word in _TRUE or word in _FALSE:
        return word in _TRUE
    if word in _NOT_KNOWN:
        return None
    raise BrokenRule("is neither true nor false", "Write true or false, or leave it empty if it is not known")


def to_number(value: object, marks_in_column: Callable[[], Collection[str]]) -> float | None:
    """`marks_in_column` is asked only about a number such as 1,234, which reads two ways."""
    if isinstance(value, bool):
        raise BrokenRule("is true or false, not a number", "Write a number")
    text = str(value).translate(_TIDY).strip()
    if text.lower() in _NOT_KNOWN:
        return None
    digits, readings = _readings(text)
    if len(readings) > 1:
        readings = _by_column_mark(readings, digits, marks_in_column())
    number = next(iter(readings.values()), math.nan)
    if not math.isfinite(number):
        raise BrokenRule("is not a finite number", "Write one, or leave it empty (null in JSON) if it is not known")
    if text.endswith("%"):
        return number / 100
    return number


def decimal_mark(value: object) -> str | None:
    """The decimal mark that a cell shows beyond doubt, if any."""
    digits, readings = _readings(str(value).translate(_TIDY).strip())
    if len(readings) == 1 and ("." in digits or "," in digits):
        return next(iter(readings))
    return None


def _readings(text: str) -> tuple[str, dict[str, float]]:
    """The text without a percent sign, and its value under each decimal mark that gives it one of its own."""
    digits = text.removesuffix("%").rstrip()
    readings = {}
    if _WRITTEN_WITH["."].fullmatch(digits):
        readings["."] = float(digits.replace(",", "").replace(" ", ""))
    if ("," in digits or "." in digits) and _WRITTEN_WITH[","].fullmatch(digits):
        readings[","] = float(digits.replace(".", "").replace(" ", "").replace(",", "."))
    return digits, readings


def _by_column_mark(readings: dict[str, float], digits: str, marks: Collection[str]) -> dict[str, float]:
    if not marks and "." in digits:
        marks = "."
    if len(marks) != 1:
        problem = "could have a decimal mark or a thousands separator, and its column does not show which"
        raise BrokenRule(problem, "Write every number with a decimal point and no thousands separator")
    return {mark: readings[mark] for mark in marks}
