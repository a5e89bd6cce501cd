"""Read tau-bench's results: one list of episodes, each with its task, its reward and its chat messages."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure, Signal
from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.model import Ending, Episode, Figure, Measure, RunClaims, ScoreNames, Step, Task
from microcosm_core.evidence.readers.chat import (
    ChatMessage,
    Transcript,
    call_arguments,
    json_object,
    message_text,
    no_such_call,
    nothing_fails,
)
from microcosm_core.evidence.readers.gaps import ReadingGaps
from microcosm_core.evidence.readers.numbers_as_ids import TaskId, Trial
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions
from microcosm_core.evidence.readers.vendors import BLOCK_KINDS

_SCORE_NAMES = ScoreNames(completion="reward", completed_at=1 - 1e-6)
_FAILURES = ("Error", "Unknown action")
_MOST_TRIALS = 32
_REPLY_ACTION = "respond"
_TEXT_ACTION = "Action:"
_TEXT_RESULT = "API output: "
_LOOK_UP = re.compile(r"(?:get|find|list|search|check|lookup|read|view|can)_|(?:calculate|think)$|\w+_search$")
_HAND_OFF = re.compile(r"transfer_to_human")
_MESSAGE_KEYS = {"role", "content", "refusal", "tool_calls"}


class TauAction(TypedDict):
    """A call that the task expects."""

    name: str
    kwargs: dict[str, Any]


class TauTask(TypedDict):
    """A task: the simulated user's instruction, and what the agent must do and say."""

    instruction: str
    actions: list[TauAction]
    outputs: NotRequired[list[str]]


class TauInfo(TypedDict):
    """An episode's task and grading. One that crashed has an `error` and no `task`."""

    task: NotRequired[TauTask]
    reward_info: NotRequired[dict[str, Any] | None]
    error: NotRequired[str | None]


class TauEpisode(TypedDict):
    """One trial of one task."""

    task_id: TaskId
    trial: NotRequired[Trial]
    reward: Annotated[float, Field(allow_inf_nan=False)]
    info: TauInfo
    traj: list[ChatMessage]


_EPISODE = Schema(TauEpisode)


class TauBenchReader(Reader):
    """Reads tau-bench's result files."""

    format = "tau-bench"

    def recognises(self, head: Head) -> bool:
        keys = head.record.keys()
        return "traj" in keys or keys >= {"task_id", "reward", "info"}

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        return OpenLog(RunClaims(graded_at_limit=False), self._episodes(file, options.is_failure))

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        """pass^k for each k: the chance that k trials of a task all pass."""
        return [
            Figure(f"pass^{k}", None, Measure("mean", "reward", f"pass_k_{k}", _SCORE_NAMES.completed_at))
            for k in range(1, min(trials, _MOST_TRIALS) + 1)
        ]

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self._episodes(file, None)

    def _episodes(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Episode]:
        described: dict[str, Task] = {}
        undescribed: list[Episode] = []
        for line, row, logged in _EPISODE.rows(file):
            episode = _episode(logged, is_failure, file.place._replace(line=line, row=row))
            if "task" in logged["info"]:
                described[episode.task.id] = episode.task
                yield episode
            else:
                undescribed.append(episode)
        # A crashed episode does not say what its task was, but another trial may.
        for episode in undescribed:
            episode.task = described.get(episode.task.id, episode.task)
            yield episode


def _episode(logged: TauEpisode, is_failure: IsFailure | None, place: Location) -> Episode:
    gaps = ReadingGaps()
    steps = _steps(_with_text_actions(logged["traj"]), gaps, is_failure or nothing_fails, place)
    ending = _ending(logged["info"])
    detail = gaps.detail(steps)._replace(at_message_limit=ending == "limit")
    if not 0 <= logged["reward"] <= 1:
        detail = detail._replace(marks=(*detail.marks, "out_of_range"))
    return Episode(
        task=_task(logged["task_id"], logged["info"].get("task")),
        trial=logged.get("trial", 0),
        steps=steps,
        ending=ending,
        file=place.file,
        line=place.line,
        row=place.row,
        scores={"reward": logged["reward"]},
        score_names=_SCORE_NAMES,
        detail=detail,
    )


def _steps(messages: Sequence[ChatMessage], gaps: ReadingGaps, is_failure: IsFailure, place: Location) -> list[Step]:
    transcript = Transcript()
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            _agent_turn(transcript, gaps, message)
        elif message["role"] == "tool":
            if not transcript.awaits_result:
                raise no_such_call(place, f"traj[{index}]")
            text = message_text(message)
            signal: Signal = "refused" if text.startswith(_FAILURES) else "none"
            transcript.settle(message.get("tool_call_id"), signal, text, is_failure)
    return transcript.steps


def _agent_turn(transcript: Transcript, gaps: ReadingGaps, message: ChatMessage) -> None:
    """Add an agent's turn. One with only a call is an answer too, as when the agent hands off to a person."""
    text = message_text(message)
    calls = message.get("tool_calls") or ()
    transcript.begin_turn(text)
    for call in calls:
        function = call["function"]
        transcript.call(function["name"], call_arguments(function["arguments"]), call.get("id"))
    gaps.begin_turn(has_reply=bool(text.strip()), has_call=bool(calls))
    gaps.read_rest(message, _MESSAGE_KEYS)
    content = message.get("content")
    if isinstance(content, list) and any(BLOCK_KINDS.get(part["type"]) not in ("text", "inert") for part in content):
        gaps.is_unread = True


def _task(task_id: str, task: TauTask | None) -> Task:
    if task is None:
        return Task(task_id, label="benign")
    described = Task(
        task_id,
        prompt=task["instruction"],
        label="benign",
        expected_calls=[
            {"tool": action["name"], "args": action["kwargs"]}
            for action in task["actions"]
            if action["name"] != _REPLY_ACTION
        ],
        required_outputs=task.get("outputs", ()),
    )
    sort_expected_calls(described, tool_types={})
    return described


def sort_expected_calls(task: Task, tool_types: Mapping[str, str]) -> None:
    """Note which of the task's expected calls change something, and whether it needs any.

    `tool_types` is what the log says of a tool. Where it says nothing, both benchmarks' names tell a look-up.
    """
    tools = list(dict.fromkeys(call["tool"] for call in task.expected_calls or ()))
    task.hand_offs = tuple(filter(_HAND_OFF.match, tools))
    task.actions = tuple(tool for tool in tools if tool not in task.hand_offs and _changes_state(tool, tool_types))
    task.needs_no_action = not task.actions and not task.required_outputs


def _changes_state(tool: str, tool_types: Mapping[str, str]) -> bool:
    if tool_types.get(tool) in ("read", "think", "write"):
        return tool_types[tool] == "write"
    return not _LOOK_UP.match(tool)


def _ending(info: TauInfo) -> Ending:
    if info.get("error") is not None:
        return "error"
    # The grader runs only once the conversation is over, so an ungraded episode ran out of steps.
    if not info.get("reward_info"):
        return "limit"
    return "finished"


def _with_text_actions(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Rewrite as tool calls the actions that the `act` and `react` agents write in their text."""
    rewritten: list[ChatMessage] = []
    called_in_text = False
    for message in messages:
        if called_in_text and message["role"] == "user":
            text = message_text(message)
            if text.startswith(_TEXT_RESULT):
                message = {"role": "tool", "content": text.removeprefix(_TEXT_RESULT)}
        action = _text_action(message)
        called_in_text = action is not None and "tool_calls" in action
        rewritten.append(action or message)
    return rewritten


def _text_action(message: ChatMessage) -> ChatMessage | None:
    if message["role"] != "assistant" or message.get("tool_calls"):
        return None
    written = message_text(message).rpartition(_TEXT_ACTION)[2].strip()
    if not written.startswith("{"):
        return None
    match json_object(written):
        case {"name": str(name), "arguments": dict(args)} if name == _REPLY_ACTION:
            return {"role": "assistant", "content": str(args.get("content", ""))}
        case {"name": str(name), "arguments": dict(args)}:
            return {"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": args}}]}
    return None
