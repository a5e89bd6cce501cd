"""What an episode lacks: an answer in its last turn, or a part that the reader could not read."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from microcosm_core.evidence.model import Detail, NoAnswer, Step
from microcosm_core.evidence.readers.hidden_calls import HiddenCall, hidden_calls
from microcosm_core.evidence.readers.vendor_words import Stop, folded, stop_of

# All keys are compared folded.
_STOP_KEYS = {"finishreason", "stopreason", "donereason", "nativefinishreason", "finishdetails"}
_CUT_OFF_FLAGS = {"truncated", "istruncated", "wastruncated", "incomplete", "incompletecontent", "timedout"}
_METADATA_KEYS = {"metadata", "meta", "extra", "responsemetadata", "additionalkwargs", "generationinfo"}
_METADATA_KEYS |= {"metrics", "raw", "rawresponse", "completion", "apiresponse"}
_ERROR_KEYS = {"error", "iserror", "isapierrormessage", "apierror"}


class ReadingGaps:
    """Collects the gaps of one episode, as a reader walks its turns."""

    def __init__(self) -> None:
        self.no_answer: NoAnswer | None = "empty"
        """Why the latest turn is no answer. An agent that has had no turn has given none."""
        self.is_unread = False
        self.hidden: list[HiddenCall] = []
        self._has_call = False
        self._lacks_call = False

    def begin_turn(self, *, has_reply: bool, has_call: bool) -> None:
        self.no_answer = None if has_reply or has_call else "empty"
        self._has_call = has_call
        self._lacks_call = False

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
            self._lacks_call = not self._has_call
        elif stop is not None and stop != "whole":
            self.no_answer = stop

    def search(self, fields: Mapping[str, Any], known: Set[str]) -> None:
        """Look for calls under the keys that the reader does not read."""
        for key, value in fields.items():
            if value and key not in known:
                self.hidden.extend(hidden_calls(key, value))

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
        is_hidden = not all(call.is_among(steps) for call in self.hidden)
        if self.is_unread or self._lacks_call or is_hidden:
            return Detail(marks=("unread",), no_answer=self.no_answer)
        return Detail(no_answer=self.no_answer)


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
