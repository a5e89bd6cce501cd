"""Any model that Inspect can call, in a loop with the scaffold's tools."""

import importlib
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    GenerateConfig,
    execute_tools,
    get_model,
)
from inspect_ai.util import subtask

from microcosm_core.evidence.model import Call, Step
from microcosm_core.runners.hosted import InspectSettings
from microcosm_core.runners.protocol import Request

_CUT_OFF = ("max_tokens", "model_length")
_MAY_HAVE_ACTED = ("timeout", "limit", "output_limit", "unicode_decode", "cancelled")
"""Errors that Inspect reports of a tool that was already running."""


class InspectAgent:
    def __init__(self, settings: InspectSettings, concurrency: int) -> None:
        module_name, _, name = settings.tools.partition(":")
        module = importlib.import_module(module_name)
        self._settings, self._tools = settings, getattr(module, name or "TOOLS")
        config = GenerateConfig(**{"max_connections": concurrency, **settings.generate})
        model_args = {**getattr(module, "MODEL_ARGS", {}), **settings.model_args}
        self._model = get_model(settings.model, config=config, **model_args)

    async def __call__(self, request: Request, episode: dict[str, Any]) -> None:
        async def converse() -> None:
            if error := await self._converse(request["prompt"], episode["steps"]):
                episode["error"] = error

        await subtask(name="request")(converse)()  # So that tools have a `store()` for this request alone.

    async def _converse(self, prompt: str, steps: list[Step]) -> str | None:
        """Returns why the episode broke off, if it did."""
        tools = list(self._tools() if callable(self._tools) else self._tools)
        messages: list[ChatMessage] = [ChatMessageUser(content=prompt)]
        if self._settings.system:
            messages.insert(0, ChatMessageSystem(content=self._settings.system))
        for _ in range(self._settings.max_turns):
            output = await self._model.generate(messages, tools)
            if output.error or output.empty:
                return "the model gave no reply"
            messages.append(output.message)
            if output.message.text.strip():
                steps.append({"type": "say", "text": output.message.text})
            if not output.message.tool_calls:
                return "the reply was cut off" if output.stop_reason in _CUT_OFF else None
            # They are noted before they run: if one raises or overruns, each may have taken effect.
            calls = [Call(type="call", tool=call.function, args=call.arguments) for call in output.message.tool_calls]
            steps += calls
            results = (await execute_tools(messages, tools)).messages
            messages += results
            _settle(calls, [call.id for call in output.message.tool_calls], results)
        return "the limit of turns was reached"


def _settle(calls: list[Call], ids: list[str], results: list[ChatMessage]) -> None:
    """Ids may repeat, so each result goes to the first call of its id that has none."""
    waiting = list(zip(ids, calls, strict=True))
    for result in results:
        if isinstance(result, ChatMessageTool) and result.tool_call_id in (ids := [id_ for id_, _ in waiting]):
            _, call = waiting.pop(ids.index(result.tool_call_id))
            if result.error is None or result.error.type not in _MAY_HAVE_ACTED:
                call["result"] = {"status": "failed" if result.error else "ok"}
