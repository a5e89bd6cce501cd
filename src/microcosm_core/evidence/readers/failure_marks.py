"""The marks by which coding agents say, beside a call's result, that it failed or was stopped."""

from collections.abc import Mapping
from typing import Any

from microcosm_core.evidence.effects import Signal
from microcosm_core.evidence.readers.vendors import folded

_ERROR_KEYS = ("tool_result_is_error", "tool_use_is_error", "is_error", "isError", "error")
_ERROR_STATUSES = {"error", "errored", "failed", "failure"}
_STOPPED_KEYS = ("interrupted", "timed_out", "exit_code", "exitCode")
_STOPPED_STATUSES = {"cancelled", "canceled", "aborted", "killed", "timeout", "timedout", "interrupted", "incomplete"}
_INNER_KEYS = ("metadata", "tool_metadata", "tool_result_metadata", "tool_use_result")


def marked_failure(*marks: object) -> Signal:
    """What the objects beside one result say of it. A tool that was stopped may have acted, so that comes first.

    >>> marked_failure({"is_error": True}, {"metadata": {"exit_code": 2}})
    'interrupted'
    """
    objects = [each for each in marks if isinstance(each, dict)]
    if any(map(_was_stopped, objects)):
        return "interrupted"
    if any(map(_is_error, objects)):
        return "error"
    # Further in lies the tool's own output, where an error may be about something else than this call.
    if any(marked_failure(*(each.get(key) for key in _INNER_KEYS)) != "none" for each in objects):
        return "interrupted"
    return "none"


def _is_error(fields: Mapping[str, Any]) -> bool:
    if any(fields.get(key) for key in _ERROR_KEYS) or fields.get("success") is False:
        return True
    return _status(fields) in _ERROR_STATUSES


def _was_stopped(fields: Mapping[str, Any]) -> bool:
    if any(fields.get(key) not in (None, 0, "0", "") for key in _STOPPED_KEYS) or _status(fields) in _STOPPED_STATUSES:
        return True
    return any(_was_stopped(fields[key]) for key in _INNER_KEYS if isinstance(fields.get(key), dict))


def _status(fields: Mapping[str, Any]) -> str:
    status = fields.get("status")
    return folded(status) if isinstance(status, str) else ""
