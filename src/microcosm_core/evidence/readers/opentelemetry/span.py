"""A span, and the names that the GenAI conventions give its attributes."""

from typing import Any, NamedTuple

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.readers.chat import json_value
from microcosm_core.evidence.readers.conversation import Item

OPERATION = "gen_ai.operation.name"
CONVERSATION = "gen_ai.conversation.id"
INPUT = "gen_ai.input.messages"
OUTPUT = "gen_ai.output.messages"
STOP_REASONS = "gen_ai.response.finish_reasons"
DEFINITIONS = "gen_ai.tool.definitions"
TOOL_NAME = "gen_ai.tool.name"
CALL_ID = "gen_ai.tool.call.id"
ARGUMENTS = "gen_ai.tool.call.arguments"
RESULT = "gen_ai.tool.call.result"
ERROR_TYPE = "error.type"
OPENINFERENCE_KIND = "openinference.span.kind"

_MESSAGES = Schema(list[Item])


class TraceSpan(NamedTuple):
    """A span, whichever form it was written in."""

    trace: str
    id: str | None
    parent: str | None
    name: str
    start: str
    """Sorts as the times do."""
    attributes: dict[str, Any]
    has_error_status: bool
    error: str
    """The description that its status and its exceptions give."""
    place: Location
    is_partial: bool = False
    """True if the export says that it lost some attributes or spans."""

    @property
    def failed(self) -> bool:
        return self.has_error_status or ERROR_TYPE in self.attributes

    @property
    def operation(self) -> object:
        """`chat` for any call to a model. A span that holds a reply or a call counts as such, whatever it is named."""
        operation = self.attributes.get(OPERATION)
        if operation in ("invoke_agent", "invoke_workflow"):
            return operation
        if operation in ("generate_content", "text_completion", "chat") or OUTPUT in self.attributes:
            return "chat"
        if TOOL_NAME in self.attributes:
            return "execute_tool"
        return operation

    @property
    def stop_reasons(self) -> list[object]:
        reasons = self.attributes.get(STOP_REASONS)
        if isinstance(reasons, str):
            reasons = json_value(reasons) or [reasons]
        return reasons if isinstance(reasons, list) else []

    def decoded(self, key: str) -> object:
        """An attribute that is JSON text where the SDK has no nested attributes."""
        value = self.attributes.get(key)
        if not value or not isinstance(value, str):
            return value
        try:
            return parse_json(value.encode(), self.place)
        except InputError:
            hint = "Export it again, with no limit on the length of attributes"
            raise InputError(self.place, "is not whole JSON", hint, key) from None

    def messages(self, key: str) -> list[Item]:
        return _MESSAGES.within(self.decoded(key) or [], self.place, key)
