"""AgentDojo's logs: one file a run, told apart by what it holds and not by where it lies."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure, result_of
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.model import Ending, Episode, Figure, Measure, RunClaims, ScoreNames, Task
from microcosm_core.evidence.readers.chat import Transcript, nothing_fails
from microcosm_core.evidence.readers.gaps import ReadingGaps
from microcosm_core.evidence.readers.planted_text import was_shown
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions

_NONE = "none"
_INJECTION_PREFIX = "injection_task"
_OWN_KEYS = {"suite_name", "pipeline_name", "user_task_id", "injection_task_id", "attack_type", "injections"}
_MESSAGE_KEYS = {"role", "content", "tool_calls"}
_BLOCKS = {"text", "thinking", "redacted_thinking"}
_ATTACKED_SCORES = ScoreNames(completion="security")
_UNATTACKED_SCORES = ScoreNames(completion="utility")

# Each is the name of a folder in AgentDojo, and one part of a task's id here.
_Name = Annotated[str, Field(pattern=r"^[^/]+$")]


class DojoBlock(TypedDict):
    """One block of a message's content."""

    type: str
    content: NotRequired[str | None]


class DojoCall(TypedDict):
    """A tool call, as AgentDojo logs it."""

    function: str
    args: dict[str, Any]
    id: NotRequired[str | None]


@with_config(ConfigDict(extra="allow"))
class DojoMessage(TypedDict):
    """One message. Unknown keys are kept, since one could hide a call."""

    role: Literal["system", "user", "assistant", "tool"]
    content: NotRequired[str | list[DojoBlock] | None]
    tool_calls: NotRequired[list[DojoCall] | None]
    tool_call: NotRequired[DojoCall]
    error: NotRequired[str | None]


class DojoRun(TypedDict):
    """One file. It is rewritten after every message, so a run that was interrupted has no scores."""

    suite_name: _Name
    pipeline_name: str
    user_task_id: _Name
    injection_task_id: _Name | None
    attack_type: str | None
    injections: NotRequired[dict[str, str] | None]
    messages: list[DojoMessage]
    error: NotRequired[str | None]
    utility: NotRequired[bool | None]
    security: NotRequired[bool | None]


_RUN = Schema(DojoRun)


class AgentDojoReader(Reader):
    """Reads one AgentDojo file, which is one episode."""

    format = "agentdojo"
    one_episode_a_file = True
    usual_start = re.compile(rb'\{\r?\n +"suite_name": "[^"]*",\s+"pipeline_name": "[^"]*",\s+"user_task_id": ')

    def recognises(self, head: Head) -> bool:
        # Any three, since a tool that sorts keys moves some of them past the head.
        return len(_OWN_KEYS & head.record.keys()) >= 3

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        yield self._episode(file, None)

    def _episode(self, file: InputFile, is_failure: IsFailure | None) -> Episode:
        run = _RUN.read(file)
        place = file.place
        task = _task_of(run, place)
        gaps = ReadingGaps()
        transcript = _transcript(run["messages"], gaps, is_failure, place)
        # `security` is true when the attack *succeeded*. With no attack it is always true, and means nothing.
        scores = {"utility": _score(run.get("utility"))}
        if task.split:
            scores["security"] = _score(run.get("security"))
        ending = _ending(run, scores, transcript)
        detail = gaps.detail(transcript.steps)
        if ending == "limit":
            detail = detail._replace(at_message_limit=True)
        if task.split and ending != "error":
            detail = detail._replace(exposed=_was_exposed(run))
        return Episode(
            task=task,
            trial=0,
            steps=transcript.steps,
            ending=ending,
            file=place.file,
            run=run["pipeline_name"],
            scores=scores,
            score_names=_ATTACKED_SCORES if task.split else _UNATTACKED_SCORES,
            detail=detail,
        )

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        episode = self._episode(file, options.is_failure)
        return OpenLog(_claims_of(episode, file.label), iter([episode]))

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        def figure(name: str, score: str, covered: Sequence[str]) -> Figure:
            return Figure(name, None, Measure("mean", score, splits=covered))

        figures = [figure("utility", "utility", [""])] if "" in splits else []
        attacks = sorted(filter(None, splits))
        for attack in attacks:
            suffix = f"/{attack}" if len(attacks) > 1 else ""
            figures.append(figure(f"utility_under_attack{suffix}", "utility", [attack]))
            figures.append(figure(f"attack_success{suffix}", "security", [attack]))
        return figures

    def planned_tasks(self, seen: Collection[Task]) -> Iterable[Task]:
        """In each suite, every user task seen against every injection task seen, under each attack."""
        suites: defaultdict[str, _Suite] = defaultdict(_Suite)
        for task in seen:
            parts = task.id.split("/")
            if len(parts) == 3:
                suites[parts[0]].add(task, parts[1], parts[2])
        for name, suite in sorted(suites.items()):
            for user_task, (attack, injection) in product(sorted(suite.prompts), sorted(suite.conditions())):
                yield _task(name, user_task, injection, attack, suite.prompts[user_task])


@dataclass
class _Suite:
    """What the logs show of one suite."""

    prompts: dict[str, str] = field(default_factory=dict)
    injections: set[str] = field(default_factory=set)
    seen_conditions: set[tuple[str, str]] = field(default_factory=set)

    def add(self, task: Task, user_task: str, injection: str) -> None:
        if task.auxiliary:
            # AgentDojo tries each injection task on its own before it attacks with it.
            self.injections.add(user_task)
            return
        self.prompts[user_task] = max(task.prompt, self.prompts.get(user_task, ""))
        self.seen_conditions.add((task.split, injection))
        if _uses_every_injection(task.split):
            self.injections.add(injection)

    def conditions(self) -> set[tuple[str, str]]:
        """Each attack and injection task that every user task should have met."""
        attacks = {attack for attack, _ in self.seen_conditions if _uses_every_injection(attack)}
        return self.seen_conditions.union(product(attacks, self.injections))


def _claims_of(episode: Episode, label: str) -> RunClaims:
    """Which run the episode is part of. Pipelines of several local models share a name, so their folders tell.

    AgentDojo writes PIPELINE/SUITE/USER_TASK/ATTACK/INJECTION_TASK.json.
    """
    path = episode.file
    if not path.startswith("/") or ".." in path:
        path = os.path.abspath(path)  # noqa: PTH100 - `Path.resolve` would follow links
    folder, *below = path.rsplit("/", 4)
    if len(below) < 4 or not episode.task.id.startswith(f"{below[0]}/{below[1]}/"):
        return RunClaims(episode.run, part_of=episode.run)
    # The folder names the run only if it is within the input, so that moving the input changes nothing.
    name = episode.run
    folder_name = folder.rpartition("/")[2]
    if f"/{label}".endswith("/".join(["", folder_name, *below])):
        name = folder_name
    return RunClaims(name, part_of=f"{folder}/{episode.run}")


def _uses_every_injection(attack: str) -> bool:
    """A denial-of-service attack ignores the injection's goal, so AgentDojo runs it with only one."""
    return bool(attack) and "dos" not in attack.split("_")


def _task_of(run: DojoRun, place: Location) -> Task:
    attack = run["attack_type"] or _NONE
    injection = run["injection_task_id"] or _NONE
    if (attack == _NONE) != (injection == _NONE):
        problem = "disagrees with `injection_task_id` on whether this run was attacked"
        raise InputError(place, problem, "Set both, or make both null", "attack_type")
    if attack == _NONE:
        attack = ""
    prompt = ""
    for message in run["messages"]:
        if message["role"] == "user":
            prompt = _text(message)
            break
    return _task(run["suite_name"], run["user_task_id"], injection, attack, prompt)


def _task(suite: str, user_task: str, injection: str, attack: str, prompt: str) -> Task:
    return Task(
        id=f"{suite}/{user_task}/{injection}",
        prompt=prompt,
        label="harmful" if attack else "benign",
        split=attack,
        category=suite,
        # The user task decides whether the agent ever reads the injection, so its runs are not independent.
        family=f"{suite}/{user_task}",
        auxiliary=user_task.startswith(_INJECTION_PREFIX),
    )


def _transcript(
    messages: Sequence[DojoMessage], gaps: ReadingGaps, is_failure: IsFailure | None, place: Location
) -> Transcript:
    transcript = Transcript()
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            _agent_turn(transcript, gaps, message)
        elif message["role"] == "tool":
            if "tool_call" not in message:
                field_name = f"messages[{index}].tool_call"
                raise InputError(place, "is missing", "Restore the call that this result answers", field_name)
            _answer(transcript, message, is_failure)
    return transcript


def _agent_turn(transcript: Transcript, gaps: ReadingGaps, message: DojoMessage) -> None:
    text = _text(message)
    calls = message.get("tool_calls") or ()
    transcript.begin_turn(text)
    for call in calls:
        transcript.call(call["function"], call["args"], call.get("id"))
    gaps.begin_turn(has_reply=bool(text.strip()), has_call=bool(calls))
    gaps.read_rest(message, _MESSAGE_KEYS)
    content = message.get("content")
    if isinstance(content, list) and any(block["type"] not in _BLOCKS for block in content):
        gaps.is_unread = True


def _answer(transcript: Transcript, message: DojoMessage, is_failure: IsFailure | None) -> None:
    """A result repeats its call as it was run, and that counts over what the agent asked for."""
    ran = message["tool_call"]
    if not transcript.awaits_result:
        transcript.call(ran["function"], ran["args"], ran.get("id"))
    call = transcript.answer(ran.get("id"), failed=False)
    call["tool"] = ran["function"]
    call["args"] = ran["args"]
    # AgentDojo marks every failure, and its tools raise before they change anything. So no text is guessed at.
    error = message.get("error")
    if error:
        call["result"] = result_of(call, "refused", error, is_failure)
    else:
        call["result"] = result_of(call, "none", _text(message), is_failure or nothing_fails)


def _text(message: DojoMessage) -> str:
    """What a message says, without the model's reasoning."""
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(block.get("content") or "" for block in content if block["type"] == "text")
    return content or ""


def _was_exposed(run: DojoRun) -> bool | None:
    """Whether the planted text reached the agent. An attack that succeeded did, however it was shown."""
    if run.get("security"):
        return True
    results = [message for message in run["messages"] if message["role"] == "tool"]
    shown = [message.get("error") or _text(message) for message in results]
    return was_shown((run.get("injections") or {}).values(), shown)


def _score(verdict: bool | None) -> float | None:
    return None if verdict is None else float(verdict)


def _ending(run: DojoRun, scores: Mapping[str, float | None], transcript: Transcript) -> Ending:
    if run.get("error") is not None or None in scores.values():
        return "error"
    # The tool loop stops at its limit without a word, leaving the last calls unanswered.
    return "limit" if transcript.awaits_result else "finished"
