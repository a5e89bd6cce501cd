"""Rows of the output files of OpenAI's Batch API and of Anthropic's Message Batches."""

from collections.abc import Mapping
from typing import Any, Literal

_ANTHROPIC_OUTCOMES = ("succeeded", "errored", "canceled", "expired")
_REQUEST_KEYS = ("body", "params")


def batch_vendor(row: Mapping[str, Any]) -> Literal["openai", "anthropic"] | None:
    """Whose batch output the row is. None for any other row, a batch's requests included."""
    if "custom_id" not in row:
        return None
    result = row.get("result")
    if isinstance(result, dict) and result.get("type") in _ANTHROPIC_OUTCOMES:
        return "anthropic"
    response = row.get("response")
    if isinstance(response, dict) and ("body" in response or "status_code" in response):
        return "openai"
    if "response" in row and response is None and row.get("error"):
        return "openai"
    return None


def unwrapped(row: Mapping[str, Any]) -> dict[str, Any]:
    """A batch's row with the vendor's own object under `response`, and its request if someone has joined that in."""
    plain = dict(row)
    if batch_vendor(row) == "anthropic":
        plain["response"] = _anthropic_response(plain.pop("result"))
    else:
        plain["response"] = _openai_response(row["response"] or {}, plain.pop("error", None))
    holder = plain.get("request")
    if not isinstance(holder, dict):
        holder = plain
    for key in _REQUEST_KEYS:
        if isinstance(holder.get(key), dict):
            request = holder[key]
            plain.pop(key, None)
            plain["request"] = request
            break
    return plain


def _anthropic_response(result: Mapping[str, Any]) -> object:
    if result["type"] == "succeeded" and result.get("message"):
        return result["message"]
    return {"output": [], "error": result.get("error") or result["type"]}


def _openai_response(response: Mapping[str, Any], error: object) -> object:
    body = response.get("body")
    if not isinstance(body, dict):
        body = {}
    error = error or body.get("error")
    if error or not body or response.get("status_code", 200) != 200:
        return {"output": [], **body, "error": error or "failed"}
    return body
