"""The child process of `HostedRunner`. It reads a line of settings and then requests, and prints episodes."""

import asyncio
import inspect
import json
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from microcosm_core.runners.hosted import NOT_LOADED, InspectSettings
from microcosm_core.runners.protocol import Request


class Agent(Protocol):
    """Something that answers one request at a time: a Python function or an Inspect model."""

    async def __call__(self, request: Request, episode: dict[str, Any]) -> None:
        """Fill in `episode` in place, so that the steps so far are kept even after an error or a timeout."""


class _FunctionAgent:
    """Calls the user's function, plain or async, on a pool of threads."""

    def __init__(self, function: Callable[[Request], Any], threads: int) -> None:
        if not callable(function):
            raise TypeError("`python` must name a function")
        self._function = function
        self._threads = ThreadPoolExecutor(threads)
        self.calls: dict[str, Future[Any]] = {}
        """The calls still running, by request id. A thread cannot be stopped, so one that timed out stays here."""

    async def __call__(self, request: Request, episode: dict[str, Any]) -> None:
        call = self._threads.submit(self._function, request.copy())
        self.calls[request["id"]] = call
        call.add_done_callback(lambda _: self.calls.pop(request["id"]))
        answer = await asyncio.wrap_future(call)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, Mapping):
            episode["steps"] = None  # So that an answer without steps is malformed, not empty.
            episode.update(answer)
        else:
            episode["steps"] = answer


class _Host:
    """Puts requests to an agent, several at a time, and writes each episode to the descriptor `output`."""

    def __init__(self, agent: Agent, timeout: float, output: int) -> None:
        self._agent = agent
        self._timeout = timeout
        self._output = os.fdopen(output, "wb")

    @property
    def running_calls(self) -> Mapping[str, object]:
        if isinstance(self._agent, _FunctionAgent):
            return self._agent.calls
        return {}

    async def serve(self, requests: Iterator[Request], concurrency: int) -> None:
        await asyncio.gather(*(self._worker(requests) for _ in range(concurrency)))

    async def _worker(self, requests: Iterator[Request]) -> None:
        for request in requests:
            # In a task of its own, no context variable passes from one request to the next.
            episode = await asyncio.create_task(self._episode(request))
            self._reply(request, episode)
            if request["id"] in self.running_calls:
                return  # The call still runs, so it still counts against the concurrency.

    async def _episode(self, request: Request) -> dict[str, Any]:
        episode: dict[str, Any] = {"steps": []}
        try:
            async with asyncio.timeout(self._timeout) as limit:
                await self._agent(request, episode)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            if limit.expired():
                episode["error"] = f"no answer in {self._timeout:g} seconds"
            else:
                episode["error"] = type(error).__name__
        return episode

    def _reply(self, request: Request, episode: dict[str, Any]) -> None:
        try:
            line = json.dumps({**episode, "task_id": request["id"]})
        except (TypeError, ValueError, RecursionError):
            traceback.print_exc()
            line = json.dumps({"task_id": request["id"]})  # Malformed, so it is unknown and is not asked again.
        try:
            self._output.write(line.encode() + b"\n")
            self._output.flush()
        except BrokenPipeError:
            os._exit(1)  # The gate is gone, and nobody would keep further answers.


def _load(agent: str | dict[str, Any], concurrency: int) -> Agent:
    sys.path.insert(0, str(Path.cwd()))
    if isinstance(agent, str):
        return _FunctionAgent(pkgutil.resolve_name(agent), concurrency)
    from microcosm_core.runners.inspect_agent import InspectAgent

    return InspectAgent(InspectSettings(**agent), concurrency)


def main() -> None:
    """Load the agent, and answer every request on standard input."""
    del sys.argv[1:]
    output = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Keep the agent's prints apart from the episodes.
    sys.stdout = sys.stderr
    settings, *requests = map(json.loads, sys.stdin.buffer)
    try:
        agent = _load(settings["agent"], settings["concurrency"])
    except (Exception, SystemExit):
        traceback.print_exc()
        sys.exit(NOT_LOADED)
    host = _Host(agent, settings["timeout"], output)
    asyncio.run(host.serve(iter(requests), settings["concurrency"]))
    if host.running_calls:
        os._exit(0)  # An ordinary exit would wait for the threads.
