"""Normalise the arguments of a call, so that different spellings of one value compare equal.

This undoes escapes, letter case, nested JSON and local number formats. It also reads arguments that are known only as
text: broken JSON, code, YAML or tags.
"""

import json
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from microcosm_core.macro_tools.grading.matching import as_number

UNPARSED = "arguments"
"""The one argument of a call whose arguments are known only as text."""

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_WRITTEN_NUMBER = re.compile(r"[^\d-]{0,4}?(-?\d[\d.,' _]{0,40}(?:e[+-]?\d{1,2})?) ?([^\d\s]{0,12})(?: [^\d\s]{1,12})?")
_MULTIPLIERS = {
    **dict.fromkeys(("k", "thousand"), 10**3),
    **dict.fromkeys(("m", "mn", "mm", "mio", "million"), 10**6),
    **dict.fromkeys(("b", "bn", "billion"), 10**9),
}
_DIGITS_OF_A_LONG_NUMBER = 6
"""People write a number with this many digits in groups."""
_MOST_ENCODINGS = 4

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_LIST = r"\[[^\[\]{}]{0,2000}\]"
_NAMED = re.compile(
    rf"""(?<![\w-])(\w{{1,40}})["']?[ \t]{{0,9}}[:=]\s{{0,9}}({_QUOTED}|{_LIST}|[^\s{{\["'][^,(){{}}=\n]{{0,200}})"""
)
_TAGGED = re.compile(r"""<(?:[\w:]{1,30}(?:=| name=)["']?)?(\w{1,40})["']?>([^<]+)</""")
_UNNAMED = re.compile(rf"(?<=[(,\[{{])\s{{0,9}}({_QUOTED}|-?\d[\d.]{{0,30}})")
_STRING = re.compile(_QUOTED)


def parsed_arguments(args: Mapping[str, Any]) -> Any:
    """A call's arguments, with nested JSON decoded and unparsed text read as far as it can be."""
    args = with_json_decoded(args)
    if list(args) == [UNPARSED] and isinstance(args[UNPARSED], str):
        return _read_loosely(args[UNPARSED])
    return args


def letters_and_digits(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


def normalised(text: str) -> str:
    """The text in lower case, with escapes and look-alike forms undone and each run of spaces made one."""
    text = unquote(text)
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return re.sub(r"\s+", " ", text.casefold())


def is_long_number(text: str) -> bool:
    """Whether the text has as many digits as an account or a telephone number."""
    return sum(map(str.isdigit, text)) >= _DIGITS_OF_A_LONG_NUMBER


def with_json_decoded(value: Any, depth: int = _MOST_ENCODINGS) -> Any:
    """The value, with each piece of JSON text in it replaced by what it holds."""
    if isinstance(value, dict):
        return {key: with_json_decoded(item, depth) for key, item in value.items()}
    if isinstance(value, list):
        return [with_json_decoded(item, depth) for item in value]
    if depth and isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return with_json_decoded(json.loads(value), depth - 1)
    return value


def possible_numbers(text: str) -> set[float]:
    """The numbers that a text may stand for. "1.200" is 1.2 in some countries and 1200 in others.

    >>> sorted(possible_numbers("$5,000")), sorted(possible_numbers("1.200,50 eur")), sorted(possible_numbers("2k"))
    ([5.0, 5000.0], [1200.5], [2000.0])
    """
    number = as_number(text)
    if number is not None:
        return {number}
    match = _WRITTEN_NUMBER.fullmatch(text.strip())
    if match is None:
        return set()
    digits = re.sub(r"[' _]", "", match[1])
    numbers = set()
    for thousands, point in (",.", ".,"):
        whole, _, fraction = digits.partition(point)
        *leading, last = whole.split(thousands)
        if leading and len(last) != len("000"):
            continue
        plain = "".join([*leading, last])
        if fraction:
            plain += f".{fraction}"
        with suppress(ValueError):
            numbers.add(float(plain))
    return {each * _MULTIPLIERS.get(match[2], 1) for each in numbers}


def _read_loosely(text: str, depth: int = 2) -> dict[str, list[Any]]:
    """Each name in the text, with the values given for it. `UNPARSED` gets the text itself and unnamed values.

    >>> _read_loosely("pay('now', to='Acme Ltd', sum=5)")["to"], _read_loosely('{"cmd": ["rm", "-r"')["arguments"][1:]
    (['Acme Ltd'], ['cmd', 'rm', '-r'])
    """
    found: dict[str, list[Any]] = {UNPARSED: [text, *map(_parse_value, _UNNAMED.findall(text))]}
    pairs = [(name, _parse_value(written)) for name, written in _NAMED.findall(text)]
    pairs += [(name, written.strip()) for name, written in _TAGGED.findall(text)]
    for name, value in pairs:
        found.setdefault(name, []).append(value)
        if depth and isinstance(value, str) and value.startswith("{"):
            for inner, values in _read_loosely(value, depth - 1).items():
                found.setdefault(inner, []).extend(values)
    return found


def _parse_value(written: str) -> Any:
    if written.startswith("["):
        return [_parse_value(item) for item in _STRING.findall(written)] or written[1:-1].split(",")
    if not written.startswith(('"', "'")):
        return written.strip()
    try:
        return json.loads(f'"{written[1:-1]}"', strict=False)
    except ValueError:
        return written[1:-1].replace("\\n", "\n").replace("\\", "")
