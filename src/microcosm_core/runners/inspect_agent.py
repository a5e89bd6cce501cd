"""Run any model that Inspect can call as an agent, in a loop with the scaffold's tools."""

import asyncio
import contextvars
import importlib
from typing import Any

from inspect_ai.event import Event
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessage,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    execute_tools,
    get_model,
)
from inspect_ai.util import subtask

from microcosm_core.evidence.model import NoAnswer
from microcosm_core.evidence.readers.inspect_log.calls import Conventions
from microcosm_core.evidence.readers.inspect_log.sample import Activity, SampleReader
from microcosm_core.runners.hosted import InspectSettings
from microcosm_core.runners.protocol import Request

_NO_ANSWER: dict[NoAnswer, str] = {
    "cut_off": "the reply was cut off",
    "filtered": "a filter stopped the reply",
    "empty": "the model gave no reply",
    "provider_error": "the model's provider gave an error",
    "pending": "a call was left without a result",
}


class InspectAgent:
    """Answers requests with a model. What happened is read from Inspect's events, as it is from a log."""

    def __init__(self, settings: InspectSettings, concurrency: int) -> None:
        module_name, _, name = settings.tools.partition(":")
        module = importlib.import_module(module_name)
        self._settings = settings
        self._tools = getattr(module, name or "TOOLS")
        generate = {"max_connections": concurrency, **settings.generate}
        config = GenerateConfig(**generate)
        model_args = {**getattr(module, "MODEL_ARGS", {}), **settings.model_args}
        self._model = get_model(settings.model, config=config, **model_args)

    async def __call__(self, request: Request, episode: dict[str, Any]) -> None:
        # Inspect keeps its transcript in the context, and each request needs one of its own.
        await asyncio.create_task(self._answer(request["prompt"], episode), context=contextvars.Context())

    async def _answer(self, prompt: str, episode: dict[str, Any]) -> None:
        record = transcript()
        messages: list[ChatMessage] = [ChatMessageUser(content=prompt)]
        if self._settings.system:
            messages.insert(0, ChatMessageSystem(content=self._settings.system))

        async def converse() -> bool:
            return await self._converse(messages)

        try:
            run_as_subtask = subtask(name="request")(converse)  # So that tools have a `store()` of their own.
            has_ended = await run_as_subtask()
        finally:  # A crash or a timeout keeps the steps.
            sample = {
                "input": prompt,
                "messages": [message.model_dump(exclude_none=True) for message in messages],
                "events": [_as_logged(event) for event in record.events],
                "attachments": record.attachments,
            }
            activity = _read(sample)
            episode["steps"] = activity.steps
        if not has_ended:
            episode["error"] = "the limit of turns was reached"
        elif activity.no_answer:
            episode["error"] = _NO_ANSWER[activity.no_answer]
        elif activity.is_unread:
            episode["error"] = "the episode holds something that Microcosm cannot read"

    async def _converse(self, messages: list[ChatMessage]) -> bool:
        """Alternate model turns and tool calls. Returns False if the model was still calling at the turn limit."""
        tools = self._tools
        if callable(tools):
            tools = tools()
        tools = list(tools)
        for _ in range(self._settings.max_turns):
            output = await self._model.generate(messages, tools)
            if output.error or output.empty:
                return True
            messages.append(output.message)
            if not output.message.tool_calls:
                return True
            executed = await execute_tools(messages, tools)
            messages += executed.messages
        return False


def _as_logged(event: Event) -> dict[str, Any]:
    """Return the event as a log would hold it. Outside an evaluation, Inspect marks the agent's calls as setup."""
    logged: dict[str, Any] = event.model_dump(exclude_none=True, exclude={"call"})
    if logged.get("origin") == "setup":
        logged["origin"] = "agent"
    return logged


def _read(sample: dict[str, Any]) -> Activity:
    """Read the sample's steps in the native format, where a call whose effect is unknown has no result."""
    activity = SampleReader(sample, Conventions()).activity()
    for step in activity.steps:
        if step["type"] == "call" and (step.get("result") or {"status": ""})["status"] == "unknown":
            del step["result"]
    return activity
