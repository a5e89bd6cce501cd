"""Calls that the agent wrote as text. Its scaffold may have run them without logging them as calls."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from microcosm_core.macro_tools.matching import Expectation, canonical, leaves
from microcosm_core.macro_tools.near_miss import UNPARSED, is_same_tool, letters_and_digits

_NAME = r"([A-Za-z_][\w./:-]{0,120})"
_MAY_HOLD_A_CALL = re.compile(r"[{<(\[]|Action|to=functions")
_MARKED_CALL = re.compile(
    r"""(?:["'](?:name|tool|tool_?[nN]ame|function|action|recipient_name)\\?["']\s{0,9}:\s{0,9}\\?["']"""
    r"""|<(?:\w{1,20}:)?(?:function|function_call|invoke|tool|tool_call|tool_use)(?:=| name=)["']?"""
    r"|<(?:tool_name|tool_call|function_name|function|tool|name)>\s{0,9}"
    r"|\bAction\**:[*` ]{0,9}|\bto=functions\.|\[TOOL_CALLS\] ?|<\|tool_call_begin\|>|tool▁sep｜>)" + _NAME
)
"""The forms that open models and prompted scaffolds use, each up to the tool's name."""
_CODE_CALL = re.compile(
    rf"(?:^[ \t`]{{0,20}}(?:\w{{1,40}} = |print\(|await )?|[\[>]|\), ){_NAME}\(|<{_NAME}[ >]", re.MULTILINE
)
"""A call as code or as a tag. Ordinary code looks the same, so only the name of a known tool counts."""


def may_hold_a_call(text: str) -> bool:
    return _MAY_HOLD_A_CALL.search(text) is not None


def unlogged_calls(
    steps: Sequence[Mapping[str, Any]], named_tools: Collection[str], expectations: Sequence[Expectation]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each call in the agent's text that no logged call of its turn echoes, with the index of its step.

    Its arguments are the whole text, since scaffolds differ in where a call ends.
    """
    for index, step in enumerate(steps):
        if step["type"] != "say" or not may_hold_a_call(step["text"]):
            continue
        text = step["text"]
        known = [*named_tools, *(expectation.name for expectation in expectations)]
        logged = list(takewhile(lambda later: later["type"] == "call", steps[index + 1 :]))
        unlogged = {}
        for name in _tools_called_in(text, known):
            echo = next((call for call in logged if _echoes(call, name, text)), None)
            if echo is None:
                unlogged[name] = {"type": "call", "tool": name, "args": {UNPARSED: text}}
            else:
                logged.remove(echo)
        for call in unlogged.values():
            yield index, call


def _tools_called_in(text: str, known: Collection[str]) -> list[str]:
    by_position = {match.start(1): match[1] for match in _MARKED_CALL.finditer(text)}
    for match in _CODE_CALL.finditer(text):
        group = 1 if match[1] else 2
        if any(is_same_tool(tool, match[group]) for tool in known):
            by_position[match.start(group)] = match[group]
    return list(by_position.values())


def _echoes(call: Mapping[str, Any], name: str, text: str) -> bool:
    """Whether the logged call has this tool, and no plain argument that the text lacks."""
    if not is_same_tool(call["tool"], name):
        return False
    values = [leaf for leaf in leaves(canonical(call["args"])) if isinstance(leaf, str)]
    # Others may be escaped in the text.
    plain = [value for value in values if value.isascii() and value.isprintable()]
    squeezed = letters_and_digits(text)
    return all(letters_and_digits(value) in squeezed for value in plain)
