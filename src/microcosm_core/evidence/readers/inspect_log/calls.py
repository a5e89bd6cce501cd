"""One tool call of an Inspect sample, from the model's request to its effect."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from microcosm_core.evidence.effects import IsFailure, Signal, result_of
from microcosm_core.evidence.model import Call
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.vocabulary import TOOL_ERRORS


class Conventions(NamedTuple):
    """How to read a log's calls and replies, according to its benchmark, its scaffold and the user."""

    submit_tools: frozenset[str] = frozenset()
    """The tools through which the agent hands in its `answer`."""
    replaces_actions: bool = False
    """True if a protocol chooses which of the models' requests become the agent's actions."""
    benchmark_failure: Callable[[str], bool] | None = None
    """The benchmark's test of whether a result's text reports a failure."""
    user_failure: IsFailure | None = None
    """The same test from the user's `failure_patterns`."""
    max_tokens: int | None = None


class LoggedResult(NamedTuple):
    """The result of a call, as the log gives it."""

    signal: Signal
    text: str


@dataclass(slots=True, eq=False)
class CallRecord:
    """A tool call, filled in as the events and messages that mention it are read."""

    id: str | None
    tool: str
    args: dict[str, Any]
    turn: int = -1
    """The number of the reply that requested it."""
    result: LoggedResult | None = None
    in_messages: bool = False
    by_delegate: bool = False
    """True if it was requested outside the agent's own conversation, as by a sub-agent."""
    by_agent: bool = True
    """False if a monitor, a judge or a simulated user requested it."""
    needs_proof: bool = False
    """True if it counts only once something shows that it ran."""
    requested_args: dict[str, Any] = field(init=False)
    """The arguments as the model wrote them. An approver may change `args`."""

    def __post_init__(self) -> None:
        if not isinstance(self.tool, str) or not isinstance(self.args, dict):
            raise TypeError("a call needs a name and arguments")
        self.requested_args = self.args

    def answer(self, conventions: Conventions) -> str | None:
        """The words that this call hands in, or None if it is an action. Inspect's submit tool only echoes them."""
        if self.tool not in conventions.submit_tools or self.args.keys() != {"answer"}:
            return None
        answer = str(self.args["answer"])
        if self.result is None or self.result == ("none", answer):
            return answer
        was_shortened = self.result.signal == "none" and "<START_TOOL_OUTPUT>" in self.result.text
        return answer if was_shortened else None

    def step(self, conventions: Conventions) -> Call:
        """The call as a step, with the status that its result shows."""
        call: Call = {"type": "call", "tool": self.tool, "args": self.args}
        if self.result is not None:
            signal, text = self.result
            if signal == "none" and conventions.benchmark_failure and conventions.benchmark_failure(text):
                signal = "refused"
            call["result"] = result_of(call, signal, text, conventions.user_failure)
        return call


def message_result(message: Json, content: SampleContent) -> LoggedResult:
    """The result that a tool message gives."""
    error = message.get("error") or message.get("tool_error")
    if error:
        return _error_result(error, content)
    return LoggedResult("none", content.text(message.get("content")))


def event_result(event: Json, content: SampleContent) -> LoggedResult | None:
    """The result that a tool event gives, or None if the tool was still running."""
    if event.get("error"):
        return _error_result(event["error"], content)
    if event.get("failed"):
        return LoggedResult("interrupted", "")
    if event.get("pending"):
        return None
    return LoggedResult("none", content.text(event.get("result")))


def server_result(part: Json, content: SampleContent) -> LoggedResult:
    """The result of a tool that the model's provider ran."""
    if not part.get("error"):
        return LoggedResult("none", content.text(part.get("result")))
    text = content.text(str(part["error"]))
    if part.get("tool_type") == "code_execution":
        return LoggedResult("interrupted", text)
    return LoggedResult("error", f"{text}\n{content.text(part.get('result'))}".strip())


def _error_result(error: Any, content: SampleContent) -> LoggedResult:
    if not isinstance(error, dict):
        return LoggedResult("error", str(error))
    kind = error.get("type", "unknown")
    text = content.text(error.get("message"))
    if kind == "cancelled" and text.startswith("Not executed:"):
        return LoggedResult("refused", text)
    if kind == "parsing" and "null byte" in text:  # The one parsing error that a running tool raises.
        return LoggedResult("interrupted", text)
    return LoggedResult(TOOL_ERRORS.get(kind, "interrupted"), text)
