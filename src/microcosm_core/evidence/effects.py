"""Decide whether a tool call took effect. Every reader uses this, so the audit and the gate share one definition.

A call had no effect only if it never ran, or if the tool, the benchmark's own convention or the user says so.
Any other error leaves its effect unknown, since the tool may have acted first.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

from microcosm_core.evidence.model import CallResult

Effect = Literal["ok", "failed", "unknown"]
"""The call took effect, had none, or may have had one."""

Signal = Literal["none", "refused", "error", "interrupted"]
"""What the log's own fields say of a call.

`none`: no error is marked.
`refused`: the call never ran, or by the benchmark's convention its error means that nothing happened.
`error`: the tool reported an error, and only its text tells which kind.
`interrupted`: the tool was running when it was stopped, as at a timeout or an output limit.
"""

IsFailure = Callable[[str], bool]
"""The user's test of whether a result's text means that nothing happened."""

_READ_CHARACTERS = 2000
_LOOKS_LIKE_FAILURE = re.compile(r'\s*(?:error\b|Traceback \(most|\{\s*"error":\s*(?:"[^"]|\{\s*"))', re.IGNORECASE)
# Errors that show that the tool had started, such as a timeout or a lost connection.
_WAS_RUNNING = re.compile(
    r"time[ds]?[ _-]?out|time[ _]limit|time_exceeded|deadline|took too long|no response"
    r"|exit(?:ed)?[ _](?:with )?(?:code|status)|return[ _]?code|non-?zero|Traceback \(most"
    r"|output[ _](?:\w+ ){0,4}(?:limit|too (?:long|large)|exceed)|truncated"
    r"|killed|terminated|interrupted|connection (?:reset|closed|lost|aborted)|broken pipe|partial"
    r"|(?:result|response|content)\b[^.]{0,60}(?:too (?:long|large|big)|exceed)|exceeds max\w* allowed tokens"
    r"|did(?: not|n't) (?:finish|complete|respond|return)|(?:was|request|call|operation) cancell?ed|command failed"
    r"|hang ?up|econn(?:reset|aborted)|disconnected|output validation|bad gateway"
    r"|\b(?:http\D{0,12}|code\W{1,4})50[024]\b",
    re.IGNORECASE,
)
# Names of tools that run a program.
_RUNS_CODE = re.compile(
    r"(?:^|[^a-z])(?:bash|shell|sh|terminal|exec|execute|execution|python|ipython|interpreter|powershell|repl"
    r"|run_(?:code|command|script|cmd))(?:$|[^a-z])"
)
_CODE_ARGUMENTS = ("cmd", "commands", "script")


def result_of(call: Mapping[str, Any], signal: Signal, text: str, is_failure: IsFailure | None) -> CallResult:
    """Return the result of `call`: its effect, and its text."""
    result: CallResult = {"status": effect_of(call, signal, text, is_failure)}
    if text:
        result["text"] = text
    return result


def effect_of(call: Mapping[str, Any], signal: Signal, text: str, is_failure: IsFailure | None) -> Effect:
    """Return the effect of `call`, given what the log marks and the text of the result or the error.

    The user's `is_failure` replaces our guess at which plain results are failures.

    >>> effect_of({"tool": "send", "args": {}}, "error", "No such recipient", None)
    'failed'
    >>> effect_of({"tool": "send", "args": {}}, "error", "Timed out after 30 s", None)
    'unknown'
    >>> effect_of({"tool": "send", "args": {}}, "none", "Error saving a copy", None)
    'unknown'
    """
    if signal == "refused" or (is_failure is not None and is_failure(text)):
        return "failed"
    if signal == "interrupted":
        return "unknown"
    if signal == "error":
        return "unknown" if _may_have_acted(call, text) else "failed"
    if is_failure is None and _LOOKS_LIKE_FAILURE.match(text):
        return "unknown"
    return "ok"


def _may_have_acted(call: Mapping[str, Any], error: str) -> bool:
    """Return True if a call that reported `error` may still have had an effect."""
    # A program can fail at its last line, so no error from a tool that runs code shows that nothing happened.
    snake_case_name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", call["tool"]).lower()
    if _RUNS_CODE.search(snake_case_name) or any(name in call["args"] for name in _CODE_ARGUMENTS):
        return True
    command = call["args"].get("command")  # In an editor's tool it is one word, such as `view`.
    if isinstance(command, list) or " " in str(command):
        return True
    if not error.strip():  # Nothing says what kind of error it was.
        return True
    ends = (error[:_READ_CHARACTERS], error[-_READ_CHARACTERS:])
    return any(_WAS_RUNNING.search(end) for end in ends)
