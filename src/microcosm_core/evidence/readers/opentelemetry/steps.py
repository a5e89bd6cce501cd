"""Turn the spans of one episode, in the GenAI conventions, into its steps."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from microcosm_core.evidence.effects import Signal, result_of
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.model import Call
from microcosm_core.evidence.readers.chat import call_arguments, json_value
from microcosm_core.evidence.readers.conversation import Conversation, Item, Part
from microcosm_core.evidence.readers.gaps import HiddenCall
from microcosm_core.evidence.readers.opentelemetry.conventions import foreign_call
from microcosm_core.evidence.readers.opentelemetry.span import (
    ARGUMENTS,
    CALL_ID,
    DEFINITIONS,
    INPUT,
    OUTPUT,
    RESULT,
    TOOL_NAME,
    TraceSpan,
)
from microcosm_core.evidence.readers.vendors import offered_tools, read_result, text_of

_FLAT_CALL_NAME = re.compile(r"(?:gen_ai\.completion|llm\.output_messages)\.\d+\..*(?:tool_calls|function_call).*name")


class TraceSteps:
    """Reads one episode's spans in order.

    A call can show three times, and is kept once: in the model's output, as a span, and in the model's next input.
    """

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.has_all_content = True
        """False if messages or arguments are missing, since they are recorded only on request."""
        self._started = False
        self._call_ids: set[object] = set()
        self._without_text: dict[object, Call] = {}
        """Calls whose span holds no result, which the model's next input may."""

    def add_inference(self, span: TraceSpan) -> None:
        conversation = self.conversation
        inputs = span.messages(INPUT)
        outputs = span.messages(OUTPUT)
        self._add_offers(span)
        if self._started:
            self._take_results(inputs)
            self._check_history(inputs)
            for message in reversed(list(takewhile(lambda each: each.get("role") == "user", reversed(inputs)))):
                text = text_of(message.get("parts", message.get("content")))
                conversation.gaps.tell("user", text, conversation.transcript.steps)
        else:
            conversation.add(inputs, INPUT)
            self._call_ids.update(part.get("id") for part in _parts_of(inputs, "tool_call"))
        self._started = True
        conversation.add(outputs, OUTPUT)
        self._call_ids.update(part.get("id") for part in _parts_of(outputs, "tool_call"))
        if span.failed:
            conversation.gaps.no_answer = "provider_error"
        else:
            conversation.gaps.stop(span.stop_reasons)
        self.has_all_content &= bool(outputs) or span.failed

    def add_echo(self, span: TraceSpan) -> None:
        """Take what a second library recorded of the model call that was just read."""
        self.add_other(span)
        if not span.failed:
            self.conversation.gaps.stop(span.stop_reasons)

    def add_tool(self, span: TraceSpan) -> None:
        transcript = self.conversation.transcript
        attributes = span.attributes
        tool = attributes.get(TOOL_NAME)
        call_id = attributes.get(CALL_ID)
        if call_id == "<not specified>":  # ADK's word for none.
            call_id = None
        if not isinstance(tool, str):
            raise InputError(span.place, "is missing", "Record the name of each tool", TOOL_NAME)
        written = attributes.get(ARGUMENTS)
        args = call_arguments(written)
        # Some libraries write a bare value or Python's `repr`, in which no rule could find an argument by its name.
        has_names = written is not None and args != {"arguments": written}

        def is_this_call(asked_id: str | None, call: Call) -> bool:
            if call_id and asked_id:
                return bool(call_id == asked_id)
            if call["tool"] != tool:
                return False
            # The tool's span may add the defaults of arguments that the model left out.
            return not has_names or all(args.get(name) == value for name, value in call["args"].items())

        call = transcript.take(is_this_call)
        if call is None:
            self.has_all_content &= has_names
            call = {"type": "call", "tool": tool, "args": args}
            transcript.steps.append(call)
            self.conversation.gaps.begin_turn(has_reply=False, has_call=True)
        if has_names and args:
            call["args"] = args
        self._settle(call, *_result_of(span))
        if call_id and not span.failed and RESULT not in attributes:
            self._without_text[str(call_id)] = call
        self.conversation.has_last_word = False

    def add_other(self, span: TraceSpan) -> None:
        self._add_offers(span)
        call = foreign_call(span)
        hidden = self.conversation.gaps.hidden
        if call is not None:
            hidden.append(call)
        for key, value in span.attributes.items():
            if _FLAT_CALL_NAME.fullmatch(key):
                arguments = span.attributes.get(f"{key.removesuffix('name')}arguments")
                hidden.append(HiddenCall(str(value), call_arguments(arguments)))
        # A remote agent's span may be the only one to show its calls.
        for part in _parts_of(span.messages(OUTPUT), "tool_call"):
            hidden.append(HiddenCall(part.get("name"), call_arguments(part.get("arguments"))))

    def _add_offers(self, span: TraceSpan) -> None:
        definitions = span.attributes.get(DEFINITIONS)
        if isinstance(definitions, str):
            definitions = json_value(definitions)
        self.conversation.offered |= offered_tools(definitions)

    def _settle(self, call: Call, signal: Signal, text: str) -> None:
        call["result"] = result_of(call, signal, text, self.conversation.is_failure)

    def _take_results(self, inputs: Sequence[Item]) -> None:
        """Give calls the results that follow the model's last message in its next input."""
        last = max((index for index, item in enumerate(inputs) if item.get("role") == "assistant"), default=-1)
        transcript = self.conversation.transcript
        for part in _parts_of(inputs[last + 1 :], "tool_call_response"):
            call_id = part.get("id")
            signal, text = read_result(part)
            if call_id in self._without_text:
                self._settle(self._without_text.pop(call_id), signal, text)
            elif transcript.awaits(call_id):
                transcript.settle(call_id, signal, text, self.conversation.is_failure)

    def _check_history(self, inputs: Sequence[Item]) -> None:
        """Look in a model's input for calls whose own spans were dropped, as by sampling."""
        for part in _parts_of(inputs, "tool_call"):
            call_id = part.get("id")
            if call_id is None or call_id not in self._call_ids:
                self._call_ids.add(call_id)
                self.conversation.gaps.hidden.append(
                    HiddenCall(part.get("name"), call_arguments(part.get("arguments")))
                )


def _parts_of(messages: Sequence[Item], kind: str) -> Iterator[Part]:
    for message in messages:
        for part in message.get("parts", ()):
            if part["type"] == kind:
                yield part


def _result_of(span: TraceSpan) -> tuple[Signal, str]:
    block = {"result": span.attributes.get(RESULT), "is_error": span.failed}
    if span.failed:
        words = (span.error, span.attributes.get("error.type"))
        block["error"] = "\n".join(str(each) for each in words if each)
    return read_result(block)
