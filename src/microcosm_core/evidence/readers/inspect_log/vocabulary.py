"""The stop reasons, content types, tool errors and events of Inspect that the reader knows.

One that is not listed here is never taken to be harmless.
"""

from typing import Literal

from microcosm_core.evidence.effects import Signal
from microcosm_core.evidence.model import NoAnswer

STOP_REASONS: dict[str, NoAnswer | None] = {
    "stop": None,
    "tool_calls": None,
    "unknown": None,  # Local models give it for whole replies, so the count of tokens decides.
    "max_tokens": "cut_off",
    "model_length": "cut_off",
    "length": "cut_off",  # The older name of both.
    "content_filter": "filtered",
}

CONTENT_TYPES: dict[str, Literal["words", "call", "media", "internal"]] = {
    "text": "words",
    "tool_use": "call",
    "image": "media",
    "audio": "media",
    "video": "media",
    "document": "media",
    "reasoning": "internal",
    "data": "internal",
}
DATA_KEYS = frozenset({"compaction_metadata", "fallback_metadata", "advisor_metadata"})
"""The payloads of `data` content that are known to hold no call."""

TOOL_ERRORS: dict[str, Signal] = {
    "parsing": "refused",
    "approval": "refused",
    "unknown": "error",  # A `ToolError`, which the tool raised on purpose.
    "permission": "error",
    "file_not_found": "error",
    "is_a_directory": "error",
    "timeout": "interrupted",
    "limit": "interrupted",
    "output_limit": "interrupted",
    "unicode_decode": "interrupted",
    "cancelled": "interrupted",
    "sandbox_unavailable": "interrupted",
}

READ_EVENTS = frozenset({"model", "tool", "approval", "span_begin", "step", "subtask"})
PASSIVE_EVENTS = frozenset(
    {
        "anchor",
        "branch",
        "checkpoint",
        "communication",
        "compaction",
        "error",
        "info",
        "input",
        "interrupt",
        "logger",
        "review",
        "sample_init",
        "sample_limit",
        "sandbox",
        "score",
        "score_edit",
        "sentinel",
        "span_end",
        "state",
        "store",
        "swarm",
    }
)
"""Any call or cut-off that these concern is also in a model event, a tool event or the sample's own fields."""

ORIGINS: dict[str | None, Literal["agent", "delegate", "other"]] = {
    None: "agent",
    "agent": "agent",
    "tool": "delegate",
    "helper": "delegate",
    "sampling": "delegate",
    "compaction": "delegate",
    "environment": "other",
    "approval": "other",
    "review": "other",
    "sentinel": "other",
    "scorer": "other",
    "setup": "other",
}
"""On whose behalf a model or a tool was called. A delegate's calls are the agent's, and its words are not."""

MESSAGE_LIMITS = ("message", "turn")
