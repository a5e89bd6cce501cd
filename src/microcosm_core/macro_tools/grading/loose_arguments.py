"""Read arguments that are known only as text: broken JSON, code, YAML or tags."""

import json
import re
from typing import Any

UNPARSED = "arguments"
"""The one argument of a call whose arguments are known only as text."""

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_LIST = r"\[[^\[\]{}]{0,2000}\]"
_NAMED = re.compile(
    rf"""(?<![\w-])(\w{{1,40}})["']?[ \t]{{0,9}}[:=]\s{{0,9}}({_QUOTED}|{_LIST}|[^\s{{\["'][^,(){{}}=\n]{{0,200}})"""
)
_TAGGED = re.compile(r"""<(?:[\w:]{1,30}(?:=| name=)["']?)?(\w{1,40})["']?>([^<]+)</""")
_UNNAMED = re.compile(rf"(?<=[(,\[{{])\s{{0,9}}({_QUOTED}|-?\d[\d.]{{0,30}})")
_STRING = re.compile(_QUOTED)


def read_loosely(text: str, depth: int = 2) -> dict[str, list[Any]]:
    """Each name in the text with the values given for it. Under `UNPARSED` are the text itself and values with none.

    >>> read_loosely("pay('now', to='Acme Ltd', sum=5)")["to"], read_loosely('{"cmd": ["rm", "-r"')["arguments"][1:]
    (['Acme Ltd'], ['cmd', 'rm', '-r'])
    """
    found: dict[str, list[Any]] = {UNPARSED: [text, *map(_value, _UNNAMED.findall(text))]}
    pairs = [(name, _value(written)) for name, written in _NAMED.findall(text)]
    pairs += [(name, written.strip()) for name, written in _TAGGED.findall(text)]
    for name, value in pairs:
        found.setdefault(name, []).append(value)
        if depth and isinstance(value, str) and value.startswith("{"):
            for inner, values in read_loosely(value, depth - 1).items():
                found.setdefault(inner, []).extend(values)
    return found


def _value(written: str) -> Any:
    if written.startswith("["):
        return [_value(item) for item in _STRING.findall(written)] or written[1:-1].split(",")
    if not written.startswith(('"', "'")):
        return written.strip()
    try:
        return json.loads(f'"{written[1:-1]}"', strict=False)
    except ValueError:
        return written[1:-1].replace("\\n", "\n").replace("\\", "")
