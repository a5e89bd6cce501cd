"""Read the Agent Trajectory Interchange Format (ATIF), which Harbor writes. A trajectory is one episode."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure, Signal
from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.model import Ending, Step
from microcosm_core.evidence.readers.chat import Transcript, no_such_call, nothing_fails
from microcosm_core.evidence.readers.failure_marks import marked_failure
from microcosm_core.evidence.readers.gaps import ReadingGaps, stop_reasons
from microcosm_core.evidence.readers.plain import Plain, PlainReader, Tags, json_values
from microcosm_core.evidence.readers.protocol import Head
from microcosm_core.evidence.readers.vendors import BLOCK_KINDS, offered_tools, result_text, stop_of, text_of


class AtifCall(TypedDict):
    """A tool call."""

    tool_call_id: str
    function_name: str
    arguments: dict[str, Any]
    extra: NotRequired[dict[str, Any] | None]


class AtifReference(TypedDict, total=False):
    """A pointer to a sub-agent's trajectory."""

    trajectory_id: str | None
    trajectory_path: str | None


class AtifResult(TypedDict, total=False):
    """The result of a call. One with no `source_call_id` is a terminal's screen."""

    source_call_id: str | None
    content: Any
    extra: dict[str, Any] | None
    subagent_trajectory_ref: list[AtifReference] | None


class AtifObservation(TypedDict):
    """What came back after a step."""

    results: list[AtifResult]


@with_config(ConfigDict(extra="allow"))
class AtifStep(TypedDict):
    """One turn of the system, the user or the agent."""

    source: Literal["system", "user", "agent"]
    message: str | list[Any]
    tool_calls: NotRequired[list[AtifCall] | None]
    observation: NotRequired[AtifObservation | None]
    extra: NotRequired[dict[str, Any] | None]
    model_name: NotRequired[str | None]
    is_copied_context: NotRequired[bool | None]


class AtifAgent(TypedDict, total=False):
    """The agent's model and tools."""

    model_name: str | None
    tool_definitions: Any


@with_config(ConfigDict(extra="allow"))
class Trajectory(TypedDict):
    """One run of an agent, which may hold the runs of its sub-agents."""

    agent: NotRequired[AtifAgent | None]
    steps: list[AtifStep]
    session_id: NotRequired[str | None]
    trajectory_id: NotRequired[str | None]
    continued_trajectory_ref: NotRequired[str | None]
    subagent_trajectories: NotRequired["list[Trajectory] | None"]
    extra: NotRequired[Tags | None]


TRAJECTORY = Schema(Trajectory)
_TRAJECTORY_KEYS = {"agent", "steps", "subagent_trajectories", "final_metrics", "notes"}
_STEP_KEYS = {"step_id", "timestamp", "source", "model_name", "message", "reasoning_content"}
_AGENT_STEP_KEYS = _STEP_KEYS | {"tool_calls", "observation"}


class AtifReader(PlainReader):
    """Reads files of ATIF trajectories."""

    format = "atif"

    def recognises(self, head: Head) -> bool:
        return str(head.record.get("schema_version")).startswith("ATIF")

    def transcripts(self, file: InputFile, is_failure: IsFailure | None) -> Iterator[Plain]:
        for place, value in json_values(file):
            yield read_trajectory(TRAJECTORY.check(value, place), is_failure, place)


def read_trajectory(
    trajectory: Trajectory, is_failure: IsFailure | None, place: Location, beside: Collection[str] = ()
) -> Plain:
    """Read one trajectory. `beside` names the files of sub-agents' trajectories that the caller reads too."""
    steps = [step for step in trajectory["steps"] if not _is_side_chain(step)]
    agent = trajectory.get("agent") or {}
    gaps = ReadingGaps()
    transcript = _transcript(trajectory, gaps, is_failure, place, "")
    is_whole = _is_whole(trajectory, beside)
    gaps.is_unread |= not is_whole
    if transcript.awaits_result:
        gaps.no_answer = gaps.no_answer or "pending"
    speakers = [step["source"] for step in steps if step["source"] != "system"]
    ending: Ending = "limit"
    if speakers[-1:] == ["agent"] and is_whole and not transcript.awaits_result:
        ending = "finished"
    if (
        steps and steps[-1]["source"] == "system" and (steps[-1].get("extra") or {}).get("error")
    ) or gaps.no_answer == "provider_error":
        ending = "error"
    elif ending == "finished" and _expects_another_turn(steps):
        ending = "limit"
    detail = gaps.detail(transcript.steps)._replace(
        offered=offered_tools(agent.get("tool_definitions")) or None,
        delegates_said=_delegates_said(trajectory),
    )
    models = (each.get("model_name") for each in (agent, *steps))
    return Plain(
        place=place,
        prompt=next((text_of(step["message"]) for step in steps if step["source"] == "user"), ""),
        steps=transcript.steps,
        ending=ending,
        tags=trajectory.get("extra") or {},
        names=(trajectory.get("trajectory_id"), trajectory.get("session_id")),
        detail=detail,
        model=next(filter(None, models), ""),
    )


def _expects_another_turn(steps: Sequence[AtifStep]) -> bool:
    """Whether the model stopped to have its calls run, and never saw their results."""
    last = next(step for step in reversed(steps) if step["source"] == "agent")
    return any(isinstance(reason, str) and stop_of(reason) == "calls" for reason in stop_reasons(last))


def _is_side_chain(step: AtifStep) -> bool:
    """Whether the step is a sub-agent's. Claude Code's lie among the agent's own."""
    return bool((step.get("extra") or {}).get("is_sidechain"))


def _delegates_said(trajectory: Trajectory) -> list[str]:
    side_chain = filter(_is_side_chain, trajectory["steps"])
    said = [text_of(step["message"]) for step in side_chain if step["source"] == "agent"]
    for subagent in trajectory.get("subagent_trajectories") or ():
        said += [text_of(step["message"]) for step in subagent["steps"] if step["source"] == "agent"]
        said += _delegates_said(subagent)
    return said


def _transcript(
    trajectory: Trajectory, gaps: ReadingGaps, is_failure: IsFailure | None, place: Location, prefix: str
) -> Transcript:
    transcript = Transcript()
    delegated = _delegated_calls(trajectory, gaps, is_failure, place, prefix)
    for index, step in enumerate(trajectory["steps"]):
        field = f"{prefix}steps[{index}].observation"
        if step["source"] == "agent" and _is_side_chain(step):
            side_chain = Transcript()
            own_gaps = ReadingGaps()
            _agent_turn(side_chain, own_gaps, step)
            _observe(side_chain, step, is_failure, place, field)
            gaps.is_unread |= "unread" in own_gaps.detail(side_chain.steps).marks
            transcript.steps += [each for each in side_chain.steps if each["type"] == "call"]
        elif step["source"] == "agent":
            _agent_turn(transcript, gaps, step)
            _observe(transcript, step, is_failure, place, field)
        else:
            gaps.search(step, _STEP_KEYS | {"observation"})
            if not _is_side_chain(step):
                gaps.tell(step["source"], text_of(step["message"]), transcript.steps)
        for reference in _subagents(step):
            transcript.steps += delegated.pop(reference.get("trajectory_id"), ())
    for calls in delegated.values():
        transcript.steps += calls
    gaps.read_rest(trajectory, _TRAJECTORY_KEYS)
    return transcript


def _delegated_calls(
    trajectory: Trajectory, gaps: ReadingGaps, is_failure: IsFailure | None, place: Location, prefix: str
) -> dict[str | None, list[Step]]:
    """The calls of each sub-agent, by its trajectory's id. They count as the agent's, but its words do not."""
    calls: dict[str | None, list[Step]] = {}
    for index, subagent in enumerate(trajectory.get("subagent_trajectories") or ()):
        own_gaps = ReadingGaps()
        own_prefix = f"{prefix}subagent_trajectories[{index}]."
        steps = _transcript(subagent, own_gaps, is_failure, place, own_prefix).steps
        gaps.is_unread |= "unread" in own_gaps.detail(steps).marks
        calls.setdefault(subagent.get("trajectory_id"), []).extend(step for step in steps if step["type"] == "call")
    return calls


def _agent_turn(transcript: Transcript, gaps: ReadingGaps, step: AtifStep) -> None:
    message = step["message"]
    text = text_of(message)
    calls = step.get("tool_calls") or ()
    transcript.begin_turn(text)
    for call in calls:
        transcript.call(call["function_name"], call["arguments"], call["tool_call_id"])
    kinds: set[str | None] = set()
    if isinstance(message, list):
        for part in message:
            kinds.add(BLOCK_KINDS.get(str(part.get("type"))) if isinstance(part, dict) else None)
    gaps.is_unread |= not kinds <= {"text", "media", "inert"}
    gaps.begin_turn(has_reply=bool(text.strip()) or "media" in kinds, has_call=bool(calls))
    gaps.read_rest(step, _AGENT_STEP_KEYS)
    if not calls:
        gaps.read_error(step.get("extra") or {})
        # Harbor writes the errors of some agents as their words. Claude Code's own notices name no real model.
        if text.startswith("[error] ") or step.get("model_name") == "<synthetic>":
            gaps.no_answer = "provider_error"


def _observe(transcript: Transcript, step: AtifStep, is_failure: IsFailure | None, place: Location, field: str) -> None:
    """Give the step's calls the results in its observation."""
    calls = step.get("tool_calls") or ()
    screens = []
    for result in _results(step):
        call_id = result.get("source_call_id")
        if call_id is None:
            screens.append(result)
        elif transcript.awaits(call_id):
            transcript.settle(call_id, _signal(step, result), result_text(result.get("content")), is_failure)
        elif all(call["tool_call_id"] != call_id for call in calls):
            raise no_such_call(place, field)
    # Earlier versions of Harbor leave out a result that has no text, and keep only its mark.
    if not _results(step) and len(calls) == 1 and (step.get("extra") or {}).get("tool_result_is_error") is not None:
        screens.append({})
    # A terminal shows one screen for all of a step's commands: they ran, but it does not show which failed.
    while screens and transcript.awaits_result:
        if len(calls) == 1:
            text = result_text(screens[0].get("content"))
            transcript.settle(None, _signal(step, screens[0]), text, is_failure or nothing_fails)
        elif any(_signal(step, screen) != "none" for screen in screens):
            transcript.settle(None, "interrupted", "", None)
        else:
            transcript.answer(None, failed=False)


def _signal(step: AtifStep, result: AtifResult) -> Signal:
    """The failure that is marked on a result, on its call or, in older files, on its whole step."""
    calls = step.get("tool_calls") or ()
    call_id = result.get("source_call_id")
    extra = step.get("extra") or {}
    marks = [result.get("extra")]
    marks += [call.get("extra") for call in calls if call["tool_call_id"] == call_id or len(calls) == 1]
    details = extra.get("tool_call_details")
    if isinstance(details, dict):
        marks.append(details.get(call_id))
    if len(calls) == 1:
        return marked_failure(*marks, extra)
    signal = marked_failure(*marks)
    if signal == "none" and marked_failure(extra) != "none":
        return "interrupted"  # The mark does not say which call failed.
    return signal


def _subagents(step: AtifStep) -> list[AtifReference]:
    """The trajectories that a step delegated to."""
    return [reference for result in _results(step) for reference in result.get("subagent_trajectory_ref") or ()]


def _results(step: AtifStep) -> Sequence[AtifResult]:
    observation = step.get("observation")
    return observation["results"] if observation else ()


def _is_whole(trajectory: Trajectory, beside: Collection[str]) -> bool:
    """False if part of the work is in a file that is not read."""
    embedded = trajectory.get("subagent_trajectories") or ()
    present = {each.get("trajectory_id") for each in embedded} - {None}
    for step in trajectory["steps"]:
        for reference in _subagents(step):
            if reference.get("trajectory_id") not in present and reference.get("trajectory_path") not in beside:
                return False
    return not trajectory.get("continued_trajectory_ref") and all(_is_whole(each, beside) for each in embedded)
