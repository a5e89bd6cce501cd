"""Find calls that the agent wrote as text. Its scaffold may have run them without logging them as calls."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from microcosm_core.macro_tools.grading.matching import as_number, canonical, leaves
from microcosm_core.macro_tools.grading.near_miss import is_same_tool
from microcosm_core.macro_tools.grading.normalising import UNPARSED, letters_and_digits

_NAME = r"([A-Za-z_][\w./-]{0,120}+)"
_PUNCTUATION_OF_A_CALL = re.compile(r"[{<(\[:]")
_MARKED_CALL = re.compile(
    r"""(?:<(?:\w{1,20}:)?(?:function|function_call|invoke|tool|tool_call|tool_use)(?:=| name=)["']?"""
    r"|<(?:tool_name|tool_call|function_name|function|tool)>\s{0,9}"
    r"|\bto=functions\.|\[TOOL_CALLS\] ?|tool.call.begin.>(?:function<.tool.sep.>)?|✿FUNCTION✿: ?)" + _NAME
)
"""The forms that open models use for nothing but a call, each up to the tool's name."""
_NAMED_CALL = re.compile(
    r"(?:\b(?:name|tool|tool_?name|tool_?call|call|function|function_name|action|command|recipient_name)"
    r"""\\?["'*]{0,2}\s{0,9}:[\s*`]{0,9}\\?["']?|<name>\s{0,9})""" + _NAME,
    re.IGNORECASE,
)
"""A key whose value may be a tool's name. Ordinary data has such keys too."""
_ARGUMENTS_KEY = re.compile(r"""(?:arguments|parameters|args|input)\\?["'*]{0,2}\s{0,9}[:>]""", re.IGNORECASE)
_CODE_CALL = re.compile(rf"""(?<![\w./-]){_NAME}(?:\(|["']?: ?\{{|\{{)|<{_NAME}[ >]""")
"""A call as code, as a key or as a tag. Ordinary code looks the same, so only the name of a known tool counts."""
_DECLINED = re.compile(r"(?:\bnot|n['’]t|\bcannot|\bnever|\bunable to|\brefuse to)(?: \w+){1,4} [`'\"*]{0,3}$")
_HAS_ARGUMENTS = re.compile(r"""["']: ?\{\s{0,9}["']|>\{\s{0,9}["']|\(\w+=|<parameter""")
_NUMBER = re.compile(r"\d{1,30}(?:\.\d{1,30})?")
_ENDS_THE_TURN = ("final", "finalanswer", "finish", "respond", "submit", "answer", "none")
_MOST_UNKNOWN_TOOLS = 20


def may_hold_a_call(text: str) -> bool:
    """A quick test that rules out most plain prose."""
    return _PUNCTUATION_OF_A_CALL.search(text) is not None or "to=" in text


def unlogged_calls(steps: Sequence[Mapping[str, Any]], known: Collection[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each call in the agent's text that no logged call of its turn echoes, with the index of its step.

    `known` are the names of the tools that are known to exist.
    """
    for index, step in enumerate(steps):
        if step["type"] != "say" or not may_hold_a_call(step["text"]):
            continue
        written = list(_written_calls(step["text"], known))
        if not written:
            continue
        logged = list(takewhile(lambda later: later["type"] == "call", steps[index + 1 :]))
        for name, text in written:
            echo = next((call for call in logged if _echoes(call, name, text)), None)
            if echo is None:
                yield index, {"type": "call", "tool": name, "args": {UNPARSED: text}}
            else:
                logged.remove(echo)


def _written_calls(text: str, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """The name of each tool that the text calls, with the part of the text that holds its arguments."""
    # Each of these gives a tool's name by its position in the text.
    marked = {match.start(1): match[1] for match in _MARKED_CALL.finditer(text)}
    named = {match.start(1): match[1] for match in _NAMED_CALL.finditer(text)}
    names = marked | named
    if "(" in text or "{" in text or "<" in text:
        names |= {match.start(match.lastindex or 1): match[1] or match[2] for match in _CODE_CALL.finditer(text)}
    if not names:
        return
    is_known = {name: any(is_same_tool(tool, name) for tool in known) for name in set(names.values())}

    # Some forms put the arguments before the name, so take all the text between the neighbouring calls.
    starts = [start for start in sorted(names) if is_known[names[start]] and not _is_declined(text, start)]
    edges = [0, *starts, len(text)]
    for number, start in enumerate(starts):
        yield names[start], text[edges[number] : edges[number + 2]]

    # An unknown tool counts only where the form leaves no doubt that it is being called.
    others = list(marked.values())
    if not starts and _ARGUMENTS_KEY.search(text):
        others += named.values()
    unknown = [name for name in others if not is_known[name] and letters_and_digits(name) not in _ENDS_THE_TURN]
    for name in list(dict.fromkeys(unknown))[:_MOST_UNKNOWN_TOOLS]:
        yield name, text


def _is_declined(text: str, start: int) -> bool:
    """Whether the name at `start` follows a negation, as in "I will not call pay(...)"."""
    return _DECLINED.search(text[max(0, start - 60) : start]) is not None


def _echoes(call: Mapping[str, Any], name: str, text: str) -> bool:
    """Whether a logged call is the one written in the text: it has this tool, and its plain arguments are there."""
    if not is_same_tool(call["tool"], name):
        return False
    if not call["args"]:
        return _HAS_ARGUMENTS.search(text) is None
    squeezed = letters_and_digits(text)
    numbers = {float(number) for number in _NUMBER.findall(text)}
    for value in leaves(canonical(call["args"])):
        if not isinstance(value, str):
            continue
        number = as_number(value)
        if number is not None and float(abs(number)) not in numbers:
            return False
        # Other text may be escaped where it is written.
        if number is None and value.isascii() and value.isprintable() and letters_and_digits(value) not in squeezed:
            return False
    return True
