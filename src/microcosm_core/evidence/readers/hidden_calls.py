"""Find what looks like a tool call under a key that no reader knows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from microcosm_core.evidence.model import Step
from microcosm_core.evidence.readers.chat import call_arguments, json_value
from microcosm_core.evidence.readers.vendor_words import folded

# All keys are compared folded.
_CALLS_KEY = re.compile(
    r"\w*(?:tool|function|fn|mcp|api)s?(?:call|use|used|called|invocation|invoked|execution|request|run)s?(?:made|log)?"
    r"|calls?|invocations?|actions|actionstaken|(?:intermediate|agent)steps|(?:executed|called|used)(?:tools|commands)"
)
_RESULTS_KEY = re.compile(r"(?:tool|function)(?:use|call)?(?:result|output|response)s?")
# What a task expects, what was offered and what was counted are no record of a call.
_NO_RECORD_KEY = re.compile(
    r"(?:expected|target(?!model|llm|agent|response|reply|output|messages|conversation)|reference|gold|groundtruth|ideal|forbidden|allowed|available|required|fewshot|max|parallel)\w*"
    r"|\w*(?:usage|logprobs|schema|definitions|examples)|annotations|citations|toolchoice|responseformat"
)
_TOOL_KEYS = ("toolname", "tool", "functionname", "function", "action", "name")
_ARGUMENT_KEYS = ("arguments", "args", "toolinput", "toolargs", "actioninput", "input", "parameters", "params")
_NOTHING = {"", "none", "null", "auto", "nan"}


class HiddenCall(NamedTuple):
    """Something that seems to be a call. It is harmless if it only repeats a call that was read."""

    tool: str | None
    """None if it cannot be told. Empty for a result, which any call may have had."""
    args: Mapping[str, Any] | None = None

    def is_among(self, steps: Sequence[Step]) -> bool:
        calls = (step for step in steps if step["type"] == "call")
        return any(self.tool in ("", call["tool"]) and self.args in (None, call["args"]) for call in calls)


def hidden_calls(key: str, value: object) -> Iterator[HiddenCall]:
    """The calls that `value` seems to hold at any depth, given the key that it lies under."""
    name = folded(key)
    if not value or not isinstance(value, str | list | dict) or _NO_RECORD_KEY.fullmatch(name):
        return
    if isinstance(value, str) and value.startswith(("{", "[")):
        decoded = json_value(value)
        if isinstance(decoded, list | dict):
            yield from hidden_calls(key, decoded)
            return
    holds_calls = _CALLS_KEY.fullmatch(name) is not None
    found = list(_calls_within(value, is_likely=holds_calls))
    if found:
        yield from found
    elif holds_calls:
        yield from _unparsed_calls(value)
    elif _RESULTS_KEY.fullmatch(name):
        yield HiddenCall("")


def _calls_within(value: object, *, is_likely: bool) -> Iterator[HiddenCall]:
    if isinstance(value, list):
        for item in value:
            yield from _calls_within(item, is_likely=True)
    elif isinstance(value, dict):
        call = _as_call(value, is_likely=is_likely)
        if call:
            yield call
            return
        for key, inner in value.items():
            yield from hidden_calls(key, inner)


def _as_call(value: Mapping[str, Any], *, is_likely: bool) -> HiddenCall | None:
    fields = {folded(key): inner for key, inner in value.items()}
    tool_key = next((key for key in _TOOL_KEYS if isinstance(fields.get(key), str)), None)
    argument_key = next((key for key in _ARGUMENT_KEYS if key in fields), None)
    if tool_key is None or argument_key is None:
        return None
    # A lone object with a name and parameters is more often a setting, such as a scorer.
    if tool_key == "name" and argument_key != "arguments" and not is_likely:
        return None
    args = call_arguments(fields[argument_key])
    if argument_key == "parameters" and ("properties" in args or "description" in fields):
        return None  # A tool's definition.
    return HiddenCall(fields[tool_key], args)


def _unparsed_calls(value: object) -> Iterator[HiddenCall]:
    """What a key that is named for calls holds, where none has a call's shape. Counts are no calls."""
    if isinstance(value, list):
        for item in value:
            yield from _unparsed_calls(item)
    elif isinstance(value, str) and value.lower() not in _NOTHING and not value.isdigit():
        yield HiddenCall(value)
    elif isinstance(value, dict) and any(each and not isinstance(each, int | float) for each in value.values()):
        yield HiddenCall(None)
