"""Whether a model's output is an answer. The agent's last turn and a judge's reply are held to the same test."""

from microcosm_core.evidence.model import NoAnswer
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent, parts_of, reply_in
from microcosm_core.evidence.readers.inspect_log.vocabulary import CONTENT_TYPES, DATA_KEYS, STOP_REASONS

_USUAL_CAPS = frozenset({2**power for power in range(8, 18)} | {500, 1000, 2000, 4000, 8000, 16000, 32000, 64000})


def why_stopped(event: Json, content: SampleContent, default_cap: int | None = None) -> NoAnswer | None:
    """Why the output of a model event broke off, if it did."""
    output = event.get("output") or {}
    choices: list[Json] = output.get("choices") or [{}]
    reason = choices[0].get("stop_reason") or "unknown"
    if STOP_REASONS.get(reason):
        return STOP_REASONS[reason]
    if event.get("error") or output.get("error"):
        return "provider_error"
    if event.get("pending"):
        return "pending"
    if reason == "unknown" and _reached_cap(output, cap_of(event) or default_cap, content):
        return "cut_off"
    return None


def cap_of(event: Json) -> int | None:
    return (event.get("config") or {}).get("max_tokens")


def is_empty(message: Json, content: SampleContent) -> bool:
    if message.get("tool_calls") or content.text(message.get("content")).strip():
        return False
    return not any(CONTENT_TYPES.get(part["type"]) in ("call", "media") for part in parts_of(message))


def has_unknown_stop(output: Json) -> bool:
    return any((choice.get("stop_reason") or "unknown") not in STOP_REASONS for choice in output.get("choices") or ())


def is_unknown_part(part: Json) -> bool:
    if part["type"] == "data":
        return not DATA_KEYS.issuperset(part.get("data") or ())
    return part["type"] not in CONTENT_TYPES


def _reached_cap(output: Json, cap: int | None, content: SampleContent) -> bool:
    tokens = (output.get("usage") or {}).get("output_tokens")
    if not cap:
        return tokens in _USUAL_CAPS  # The server has a cap of its own, which the log does not state.
    if not tokens:
        tokens = len(content.text(reply_in(output).get("content")))  # A token is at least a character.
    return bool(tokens >= cap)
