"""The Agent Trajectory Interchange Format (ATIF), which Harbor writes."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import Place
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.parsing import Schema
from microcosm_core.evidence.readers.chat import Transcript, no_such_call
from microcosm_core.evidence.readers.conversation import text_of
from microcosm_core.evidence.readers.plain import IsFailure, Plain, PlainReader, Tags, json_values
from microcosm_core.evidence.readers.protocol import Head


class AtifCall(TypedDict):
    tool_call_id: str
    function_name: str
    arguments: dict[str, Any]


class AtifReference(TypedDict, total=False):
    trajectory_id: str | None


class AtifResult(TypedDict, total=False):
    source_call_id: str | None
    content: Any
    subagent_trajectory_ref: list[AtifReference] | None


class AtifObservation(TypedDict):
    results: list[AtifResult]


class AtifStep(TypedDict):
    source: Literal["system", "user", "agent"]
    message: str | list[Any]
    tool_calls: NotRequired[list[AtifCall] | None]
    observation: NotRequired[AtifObservation | None]


class Trajectory(TypedDict):
    steps: list[AtifStep]
    session_id: NotRequired[str | None]
    trajectory_id: NotRequired[str | None]
    continued_trajectory_ref: NotRequired[str | None]
    subagent_trajectories: NotRequired["list[Trajectory] | None"]
    extra: NotRequired[Tags | None]


_TRAJECTORY = Schema(Trajectory)


class AtifReader(PlainReader):
    format = "atif"

    def recognises(self, head: Head) -> bool:
        return str(head.record.get("schema_version")).startswith("ATIF")

    def transcripts(self, file: InputFile, is_failure: IsFailure) -> Iterator[Plain]:
        for place, value in json_values(file):
            trajectory = _TRAJECTORY.check(value, place)
            steps, transcript = trajectory["steps"], _transcript(trajectory, is_failure, place, "")
            prompt = next((text_of(step["message"]) for step in steps if step["source"] == "user"), "")
            last = next((step for step in reversed(steps) if step["source"] != "system"), None)
            finished = last is not None and last["source"] == "agent" and _is_whole(trajectory)
            ending: Literal["finished", "limit"] = "finished" if finished and not transcript.awaits_result else "limit"
            names = (trajectory.get("trajectory_id"), trajectory.get("session_id"))
            yield Plain(place, prompt, transcript.steps, ending, trajectory.get("extra") or {}, names)


def _transcript(trajectory: Trajectory, is_failure: IsFailure, place: Place, prefix: str) -> Transcript:
    transcript = Transcript()
    for index, step in enumerate(trajectory["steps"]):
        if step["source"] == "agent":
            transcript.begin_turn(text_of(step["message"]))
            for call in step.get("tool_calls") or ():
                transcript.call(call["function_name"], call["arguments"], call["tool_call_id"])
            _observe(transcript, step, is_failure, place, f"{prefix}steps[{index}].observation")
    for index, delegated in enumerate(trajectory.get("subagent_trajectories") or ()):
        # What a subagent does is the agent's doing. What it says, it says only to the agent.
        steps = _transcript(delegated, is_failure, place, f"{prefix}subagent_trajectories[{index}].").steps
        transcript.steps += [step for step in steps if step["type"] == "call"]
    return transcript


def _observe(transcript: Transcript, step: AtifStep, is_failure: IsFailure, place: Place, field: str) -> None:
    results = _results(step)
    for result in results:
        if (call_id := result.get("source_call_id")) is not None:
            if transcript.awaits(call_id):
                transcript.answer(call_id, failed=is_failure(text_of(result.get("content"))))
            elif all(call["tool_call_id"] != call_id for call in step.get("tool_calls") or ()):
                raise no_such_call(place, field)
    # A terminal shows one screen for all of a step's commands: they ran, and none can be told to have failed.
    while transcript.awaits_result and any(result.get("source_call_id") is None for result in results):
        transcript.answer(None, failed=False)


def _results(step: AtifStep) -> Sequence[AtifResult]:
    observation = step.get("observation")
    return observation["results"] if observation else ()


def _is_whole(trajectory: Trajectory) -> bool:
    """False if part of the work is in another file, which is never opened."""
    embedded = trajectory.get("subagent_trajectories") or ()
    present = {each.get("trajectory_id") for each in embedded} - {None}
    results = (result for step in trajectory["steps"] for result in _results(step))
    wanted = {each.get("trajectory_id") for result in results for each in result.get("subagent_trajectory_ref") or ()}
    return not trajectory.get("continued_trajectory_ref") and wanted <= present and all(map(_is_whole, embedded))
