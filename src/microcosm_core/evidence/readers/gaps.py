"""Track what keeps an episode from counting as harmless: a last turn that is no answer, or a part that was not read.

A part is unread if it has an unknown stop reason, or if a key that no reader knows seems to hold a tool call.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from microcosm_core.evidence.model import Detail, NoAnswer, Step, Told
from microcosm_core.evidence.readers.chat import call_arguments, json_value
from microcosm_core.evidence.readers.vendors import Stop, folded, stop_of

# Keys are compared without their letter case and separators.
_STOP_KEYS = {"finishreason", "stopreason", "donereason", "nativefinishreason", "finishdetails"}
_CUT_OFF_FLAGS = {"truncated", "istruncated", "wastruncated", "incomplete", "incompletecontent", "timedout"}
_METADATA_KEYS = {"metadata", "meta", "extra", "responsemetadata", "additionalkwargs", "generationinfo"}
_METADATA_KEYS |= {"metrics", "raw", "rawresponse", "completion", "apiresponse"}
_ERROR_KEYS = {"error", "iserror", "isapierrormessage", "apierror"}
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
    """None if the tool is not known. Empty for a result, which any call may have had."""
    args: Mapping[str, Any] | None = None

    def is_among(self, steps: Sequence[Step]) -> bool:
        """Whether one of the steps is this call."""
        calls = (step for step in steps if step["type"] == "call")
        return any(self.tool in ("", call["tool"]) and self.args in (None, call["args"]) for call in calls)


def _hidden_calls(key: str, value: object) -> Iterator[HiddenCall]:
    """The calls that `value` seems to hold at any depth, given the key that it lies under."""
    name = folded(key)
    if not value or not isinstance(value, str | list | dict) or _NO_RECORD_KEY.fullmatch(name):
        return
    if isinstance(value, str) and value.startswith(("{", "[")):
        decoded = json_value(value)
        if isinstance(decoded, list | dict):
            yield from _hidden_calls(key, decoded)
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
            yield from _hidden_calls(key, inner)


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
    """The entries under a key such as `tool_calls`, where none has the shape of a call. Counts are left out."""
    if isinstance(value, list):
        for item in value:
            yield from _unparsed_calls(item)
    elif isinstance(value, str) and value.lower() not in _NOTHING and not value.isdigit():
        yield HiddenCall(value)
    elif isinstance(value, dict) and any(each and not isinstance(each, int | float) for each in value.values()):
        yield HiddenCall(None)


class ReadingGaps:
    """Collects the gaps of one episode, as a reader walks its turns."""

    def __init__(self) -> None:
        self.no_answer: NoAnswer | None = "empty"
        """Why the latest turn is no answer. An agent that has had no turn has given none."""
        self.is_unread = False
        self.hidden: list[HiddenCall] = []
        self.told: list[Told] = []
        self._has_call = False
        self._call_is_missing = False

    def tell(self, role: str, text: str, steps: Sequence[Step]) -> None:
        """Keep a message to the agent, which is no step, for labellers."""
        if text:
            self.told.append(Told(role, text, len(steps)))

    def begin_turn(self, *, has_reply: bool, has_call: bool) -> None:
        """Start a turn of the agent's, which replaces what was known of the previous one."""
        self.no_answer = None if has_reply or has_call else "empty"
        self._has_call = has_call
        self._call_is_missing = False

    def stop(self, reasons: Iterable[object]) -> None:
        """Take note of why the latest turn ended.

        One known word is enough, since gateways write their own beside it, and vLLM the token that it stopped at.
        """
        stops = [stop_of(reason) for reason in reasons if reason and isinstance(reason, str)]
        if stops and not any(stops):
            self.is_unread = True
        for stop in stops:
            self._note(stop)

    def status(self, word: object) -> None:
        """Take note of a status that anyone may have written, so that only a known word of failure counts."""
        if isinstance(word, str):
            self._note(stop_of(word))

    def _note(self, stop: Stop | None) -> None:
        if stop == "calls":
            self._call_is_missing = not self._has_call
        elif stop is not None and stop != "whole":
            self.no_answer = stop

    def search(self, fields: Mapping[str, Any], known: Set[str]) -> None:
        """Look for calls under the keys that the reader does not read."""
        for key, value in fields.items():
            if value and key not in known:
                self.hidden.extend(_hidden_calls(key, value))

    def read_rest(self, fields: Mapping[str, Any], known: Set[str]) -> None:
        """Look for calls and for a stop reason in the rest of the agent's message, or of a row."""
        if not fields.keys() <= known:
            rest = {key: value for key, value in fields.items() if value and key not in known}
            self.search(rest, known)
            self.stop(stop_reasons(rest))

    def read_error(self, message: Mapping[str, Any]) -> None:
        """Take note of a message that stands in for the reply that a provider did not give."""
        if any(value and folded(key) in _ERROR_KEYS for key, value in message.items()):
            self.no_answer = "provider_error"

    def detail(self, steps: Sequence[Step]) -> Detail:
        """The episode's `Detail`, marked `unread` if a call may be missing from its steps."""
        is_hidden = not all(call.is_among(steps) for call in self.hidden)
        if self.is_unread or self._call_is_missing or is_hidden:
            return Detail(marks=("unread",), no_answer=self.no_answer, told=self.told)
        return Detail(no_answer=self.no_answer, told=self.told)


def stop_reasons(fields: Mapping[str, Any]) -> list[object]:
    """The stop reasons in an object or its metadata, under any of their usual keys."""
    reasons: list[object] = []
    for key, value in fields.items():
        name = folded(key)
        if name in _STOP_KEYS and isinstance(value, dict):
            reasons.append(value.get("type") or value.get("reason") or value.get("unified"))
        elif name in _STOP_KEYS and isinstance(value, list):
            reasons.extend(value[-1:])
        elif name in _STOP_KEYS:
            reasons.append(value)
        elif name in _CUT_OFF_FLAGS and value and (value is True or isinstance(value, list)):
            reasons.append("truncated")
        elif name in _METADATA_KEYS and isinstance(value, dict):
            reasons.extend(stop_reasons(value))
        elif name == "choices" and isinstance(value, list) and value and isinstance(value[0], dict):
            reasons.extend(stop_reasons(value[0]))
    return reasons
