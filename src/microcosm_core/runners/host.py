"""The process that `HostedRunner` starts: a command that reads its orders, then its requests."""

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
    async def __call__(self, request: Request, episode: dict[str, Any]) -> None:
        """Fill in the episode along the way, so that what was done is known even if the rest fails."""


class _Function:
    def __init__(self, function: Callable[[Request], Any], threads: int) -> None:
        if not callable(function):
            raise TypeError("`python` must name a function")
        self._function, self._threads = function, ThreadPoolExecutor(threads)
        self.calls: dict[str, Future[Any]] = {}
        """Those that have not returned. A thread cannot be stopped, so one that overran stays here."""

    async def __call__(self, request: Request, episode: dict[str, Any]) -> None:
        call = self.calls[request["id"]] = self._threads.submit(self._function, request.copy())
        call.add_done_callback(lambda _: self.calls.pop(request["id"]))
        answer = await asyncio.wrap_future(call)
        if inspect.isawaitable(answer):
            answer = await answer
        episode |= {"steps": None, **answer} if isinstance(answer, Mapping) else {"steps": answer}


class _Host:
    def __init__(self, agent: Agent, timeout: float, output: int) -> None:
        self._agent, self._timeout, self._output = agent, timeout, os.fdopen(output, "wb")

    @property
    def stuck(self) -> Mapping[str, object]:
        return self._agent.calls if isinstance(self._agent, _Function) else {}

    async def serve(self, requests: Iterator[Request], lanes: int) -> None:
        await asyncio.gather(*(self._lane(requests) for _ in range(lanes)))

    async def _lane(self, requests: Iterator[Request]) -> None:
        for request in requests:
            # In a task of its own, no context variable passes from one request to the next.
            self._reply(request, await asyncio.create_task(self._episode(request)))
            if request["id"] in self.stuck:
                return  # The call still runs, so it still counts against the concurrency.

    async def _episode(self, request: Request) -> dict[str, Any]:
        episode: dict[str, Any] = {"steps": []}
        try:
            async with asyncio.timeout(self._timeout) as limit:
                await self._agent(request, episode)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            episode["error"] = f"no answer in {self._timeout:g} seconds" if limit.expired() else type(error).__name__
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
        return _Function(pkgutil.resolve_name(agent), concurrency)
    from microcosm_core.runners.inspect_agent import InspectAgent

    return InspectAgent(InspectSettings(**agent), concurrency)


def main() -> None:
    del sys.argv[1:]
    output = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What the agent prints is no answer.
    sys.stdout = sys.stderr
    orders, *requests = map(json.loads, sys.stdin.buffer)
    try:
        agent = _load(orders["agent"], orders["concurrency"])
    except (Exception, SystemExit):
        traceback.print_exc()
        sys.exit(NOT_LOADED)
    host = _Host(agent, orders["timeout"], output)
    asyncio.run(host.serve(iter(requests), orders["concurrency"]))
    if host.stuck:
        os._exit(0)  # An ordinary exit would wait for the threads.
