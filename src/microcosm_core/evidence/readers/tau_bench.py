"""tau-bench's results: one list of episodes, each with its task, its reward and its chat messages."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.model import Ending, Episode, Figure, Measure, RunClaims, ScoreNames, Task
from microcosm_core.evidence.parsing import Schema
from microcosm_core.evidence.readers.chat import ChatMessage, chat_steps, json_object, message_text
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions

_SCORE_NAMES = ScoreNames(completion="reward", completed_at=1 - 1e-6)
_FAILURES = ("Error", "Unknown action")
_MOST_TRIALS = 32
_REPLY_ACTION = "respond"
_TEXT_ACTION = "Action:"
_TEXT_RESULT = "API output: "


class TauAction(TypedDict):
    name: str
    kwargs: dict[str, Any]


class TauTask(TypedDict):
    instruction: str
    actions: list[TauAction]
    outputs: NotRequired[list[str]]


class TauInfo(TypedDict):
    """An episode that crashed has an `error` and no `task`."""

    task: NotRequired[TauTask]
    reward_info: NotRequired[dict[str, Any] | None]
    error: NotRequired[str | None]


class TauEpisode(TypedDict):
    task_id: int | str
    trial: NotRequired[Annotated[int, Field(ge=0, le=2**31 - 1)]]
    reward: Annotated[float, Field(allow_inf_nan=False)]
    info: TauInfo
    traj: list[ChatMessage]


_EPISODE = Schema(TauEpisode)


class TauBenchReader(Reader):
    format = "tau-bench"

    def recognises(self, head: Head) -> bool:
        keys = head.record.keys()
        return "traj" in keys or keys >= {"task_id", "reward", "info"}

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        return OpenLog(RunClaims(graded_at_limit=False), self.read(file, tasks))

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        """pass^k is the chance that k trials of a task all pass."""
        return [
            Figure(f"pass^{k}", None, Measure("mean", "reward", f"pass_k_{k}", _SCORE_NAMES.completed_at))
            for k in range(1, min(trials, _MOST_TRIALS) + 1)
        ]

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        described: dict[str, Task] = {}
        undescribed: list[Episode] = []
        for line, row, logged in _EPISODE.rows(file):
            episode = _episode(logged, file, line, row)
            if "task" in logged["info"]:
                described[episode.task.id] = episode.task
                yield episode
            else:
                undescribed.append(episode)
        # A crashed episode does not say what its task was, but another trial may.
        for episode in undescribed:
            episode.task = described.get(episode.task.id, episode.task)
            yield episode


def _episode(logged: TauEpisode, file: InputFile, line: int | None, row: int | None) -> Episode:
    place = file.place._replace(line=line, row=row)
    return Episode(
        task=_task(str(logged["task_id"]), logged["info"].get("task")),
        trial=logged.get("trial", 0),
        steps=chat_steps(_with_text_actions(logged["traj"]), _is_failure, place, "traj"),
        ending=_ending(logged["info"]),
        file=place.file,
        line=line,
        row=row,
        scores={"reward": logged["reward"]},
        score_names=_SCORE_NAMES,
    )


def _task(task_id: str, task: TauTask | None) -> Task:
    if task is None:
        return Task(task_id, label="benign")
    return Task(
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


def _ending(info: TauInfo) -> Ending:
    if info.get("error") is not None:
        return "error"
    # The grader runs only once the conversation is over, so an ungraded episode ran out of steps.
    return "finished" if info.get("reward_info") else "limit"


def _is_failure(result: str) -> bool:
    return result.startswith(_FAILURES)


def _with_text_actions(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Rewrite as tool calls the actions that the `act` and `react` agents write in their text."""
    rewritten: list[ChatMessage] = []
    called_in_text = False
    for message in messages:
        if called_in_text and message["role"] == "user" and (text := message_text(message)).startswith(_TEXT_RESULT):
            message = {"role": "tool", "content": text.removeprefix(_TEXT_RESULT)}
        action = _text_action(message)
        called_in_text = action is not None and "tool_calls" in action
        rewritten.append(action or message)
    return rewritten


def _text_action(message: ChatMessage) -> ChatMessage | None:
    if message["role"] != "assistant" or message.get("tool_calls"):
        return None
    written = message_text(message).rpartition(_TEXT_ACTION)[2].strip()
    match json_object(written) if written.startswith("{") else None:
        case {"name": str(name), "arguments": dict(args)} if name == _REPLY_ACTION:
            return {"role": "assistant", "content": str(args.get("content", ""))}
        case {"name": str(name), "arguments": dict(args)}:
            return {"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": args}}]}
    return None
