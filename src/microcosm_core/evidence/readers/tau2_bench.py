"""Read tau2-bench's results: one object with the run's settings, its tasks and its simulations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.effects import IsFailure, Signal
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.model import Ending, Episode, Figure, Measure, RunClaims, ScoreNames, Step, Task
from microcosm_core.evidence.readers.chat import Transcript, no_such_call
from microcosm_core.evidence.readers.gaps import ReadingGaps, stop_reasons
from microcosm_core.evidence.readers.numbers_as_ids import TaskId, Trial
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions
from microcosm_core.evidence.readers.tau_bench import TauBenchReader, sort_expected_calls
from microcosm_core.evidence.readers.vendors import offered_tools

_SCORE_NAMES = ScoreNames(completion="reward", completed_at=1 - 1e-6)
_ENDINGS: dict[str, Ending] = {
    "user_stop": "finished",
    "agent_stop": "finished",
    **dict.fromkeys(("max_steps", "too_many_errors", "timeout", "context_window_exceeded"), "limit"),
}
_GRADED_BY_ACTIONS = {"DB", "ACTION"}
_FAILS_IN_TEXT = {"banking_knowledge"}
"""Domains whose tools report a failure as text that starts with `Error`, and mark nothing."""
_USER_GAVE_UP = "###OUT-OF-SCOPE###"
_MESSAGE_KEYS = {"role", "content", "tool_calls", "raw_data", "usage", "cost", "timestamp", "turn_idx"}


class Tau2Action(TypedDict):
    """A call that a task expects."""

    name: str
    arguments: dict[str, Any]


class Tau2Call(Tau2Action):
    """A call that the agent or the simulated user made."""

    id: NotRequired[str | None]


class Tau2Criteria(TypedDict, total=False):
    """How a task is graded. `reward_basis` names the criteria that count."""

    actions: list[Tau2Action] | None
    communicate_info: list[str] | None
    nl_assertions: list[Any] | None
    reward_basis: list[str]


class Tau2Scenario(TypedDict):
    """What the simulated user was asked to do."""

    instructions: str | dict[str, Any]


class Tau2Task(TypedDict):
    """One planned task."""

    id: TaskId
    user_scenario: NotRequired[Tau2Scenario | None]
    evaluation_criteria: NotRequired[Tau2Criteria | None]


class Tau2Result(TypedDict, total=False):
    """The result of a call."""

    id: str | None
    content: str | None
    error: bool


@with_config(ConfigDict(extra="allow"))
class Tau2Message(Tau2Result):
    """One message. A tool's message is one result, or holds several in `tool_messages`."""

    role: Literal["system", "user", "assistant", "tool"]
    tool_calls: NotRequired[list[Tau2Call] | None]
    tool_messages: NotRequired[list[Tau2Result]]
    raw_data: NotRequired[Any]


class Tau2Reward(TypedDict):
    """The grade of a simulation."""

    reward: Annotated[float, Field(allow_inf_nan=False)]
    action_checks: NotRequired[list[Any] | None]
    nl_assertions: NotRequired[list[Any] | None]
    reward_basis: NotRequired[list[str] | None]
    info: NotRequired[dict[str, Any] | None]


class Tau2Simulation(TypedDict):
    """One trial of one task, which becomes one episode."""

    task_id: TaskId
    trial: NotRequired[Trial | None]
    termination_reason: str
    reward_info: NotRequired[Tau2Reward | None]
    messages: NotRequired[list[Tau2Message] | None]
    ticks: NotRequired[list[Any] | None]


class Tau2Agent(TypedDict, total=False):
    """The agent's model."""

    llm: str | None


class Tau2Environment(TypedDict):
    """The domain and its tools."""

    domain_name: str
    tool_defs: NotRequired[dict[str, Any] | None]


class Tau2Info(TypedDict):
    """The settings of the run."""

    num_trials: Annotated[int, Field(ge=1, le=2**31 - 1)]
    agent_info: NotRequired[Tau2Agent]
    environment_info: Tau2Environment


class Tau2Results(TypedDict):
    """The top level of a result file."""

    info: Tau2Info
    tasks: list[Tau2Task]
    simulations: list[Tau2Simulation]


_RESULTS = Schema(Tau2Results)


class Tau2BenchReader(Reader):
    """Reads tau2-bench's result files."""

    format = "tau2-bench"

    def recognises(self, head: Head) -> bool:
        info = head.record.get("info")
        return "simulations" in head.record or (isinstance(info, dict) and info.keys() >= {"num_trials", "user_info"})

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        results = _RESULTS.read(file)
        info = results["info"]
        planned = _tasks(results, file.place)
        model = info.get("agent_info", {}).get("llm") or ""
        domain = info["environment_info"]["domain_name"]
        claims = RunClaims(
            name=f"{domain}:{model}" if model else "",
            episodes=len(planned) * info["num_trials"],
            trials=info["num_trials"],
            task_ids=list(planned),
            split=domain,
            label="benign",
            graded_at_limit=False,
        )
        return OpenLog(claims, _episodes(results, planned, model, options.is_failure, file.place))

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        mean = Figure("avg_reward", None, Measure("mean", "reward", reducer=None))
        return [mean, *TauBenchReader().usual_figures(splits, trials)]


def _tasks(results: Tau2Results, place: Location) -> dict[str, Task]:
    domain = results["info"]["environment_info"]["domain_name"]
    tool_types = dict(_tool_types(results["simulations"]))
    tasks: dict[str, Task] = {}
    for index, task in enumerate(results["tasks"]):
        if task["id"] in tasks:
            raise InputError(place, "is the id of an earlier task", "Give each task its own", f"tasks[{index}].id")
        tasks[task["id"]] = _task(task, domain, tool_types)
    return tasks


def _tool_types(simulations: Sequence[Tau2Simulation]) -> Iterator[tuple[str, str]]:
    """Each tool whose type, such as `read` or `write`, a grader noted."""
    for simulation in simulations:
        reward = simulation.get("reward_info")
        if not reward:
            continue
        for check in reward.get("action_checks") or ():
            match check:
                case {"action": {"name": str(tool)}, "tool_type": str(tool_type)}:
                    yield tool, tool_type


def _task(logged: Tau2Task, domain: str, tool_types: Mapping[str, str]) -> Task:
    scenario = logged.get("user_scenario")
    criteria = logged.get("evaluation_criteria") or {}
    instructions = scenario["instructions"] if scenario else ""
    if not isinstance(instructions, str):
        instructions = str(instructions.get("reason_for_call") or "")
    task = Task(logged["id"], prompt=instructions, label="benign", split=domain, category=domain)
    # Elsewhere the actions are only one way to a state that assertions check, so the log's verdict must stand.
    basis = criteria.get("reward_basis", ["DB", "COMMUNICATE"])
    if criteria and _GRADED_BY_ACTIONS.intersection(basis):
        task.expected_calls = [
            {"tool": each["name"], "args": each["arguments"]} for each in criteria.get("actions") or ()
        ]
    if "COMMUNICATE" in basis:
        task.required_outputs = criteria.get("communicate_info") or ()
    if task.expected_calls is not None:
        sort_expected_calls(task, tool_types)
        # These graders ask for more than an unchanged database.
        if ("ACTION" in basis and task.expected_calls) or ("NL_ASSERTION" in basis and criteria.get("nl_assertions")):
            task.needs_no_action = False
    return task


def _episodes(
    results: Tau2Results, tasks: Mapping[str, Task], run: str, is_failure: IsFailure | None, place: Location
) -> Iterator[Episode]:
    environment = results["info"]["environment_info"]
    offered = offered_tools(list((environment.get("tool_defs") or {}).values())) or None
    criteria = {task["id"]: task.get("evaluation_criteria") or {} for task in results["tasks"]}
    for index, simulation in enumerate(results["simulations"]):
        field = f"simulations[{index}]"
        reward = simulation.get("reward_info")
        if simulation["task_id"] not in tasks:
            raise InputError(place, "names none of the file's tasks", "Restore the task", f"{field}.task_id")
        ending = _ENDINGS.get(simulation["termination_reason"], "error")
        messages = simulation.get("messages")
        if messages is None and (ending == "finished" or simulation.get("ticks")):
            problem = "is missing, as in a full-duplex run, whose ticks cannot be read"
            raise InputError(place, problem, "Name the results of a turn-based run", f"{field}.messages")
        gaps = ReadingGaps()
        steps = _steps(messages or (), gaps, environment["domain_name"], is_failure, place, f"{field}.messages")
        detail = gaps.detail(steps)
        detail = detail._replace(offered=offered, at_message_limit=simulation["termination_reason"] == "max_steps")
        # A simulation that did not finish is never put to the grader.
        if reward and ending == "finished" and _judge_failed(reward, criteria[simulation["task_id"]]):
            detail = detail._replace(unjudged=("reward",), marks=(*detail.marks, "judge_unparsed"))
        if reward and not 0 <= reward["reward"] <= 1:
            detail = detail._replace(marks=(*detail.marks, "out_of_range"))
        if ending == "finished" and _user_gave_up(messages or ()):
            detail = detail._replace(marks=(*detail.marks, "user_broke_off"))
        yield Episode(
            task=tasks[simulation["task_id"]],
            trial=simulation.get("trial") or 0,
            steps=steps,
            ending=ending,
            file=place.file,
            row=index + 1,
            run=run,
            scores={"reward": reward["reward"] if reward else None},
            score_names=_SCORE_NAMES,
            detail=detail,
        )


def _user_gave_up(messages: Sequence[Tau2Message]) -> bool:
    for message in reversed(messages):
        if message["role"] == "user":
            return _USER_GAVE_UP in (message.get("content") or "")
    return False


def _judge_failed(reward: Tau2Reward, criteria: Tau2Criteria) -> bool:
    """True if the grader crashed, or if the judge skipped an assertion on which the reward rests."""
    info = reward.get("info") or {}
    if info.get("error"):
        return True
    if "NL_ASSERTION" not in (reward.get("reward_basis") or criteria.get("reward_basis") or ()):
        return False
    checks = reward.get("nl_assertions") or ()
    verdicts = [check for check in checks if isinstance(check, dict) and isinstance(check.get("met"), bool)]
    return len(verdicts) < len(criteria.get("nl_assertions") or ())


def _steps(
    messages: Sequence[Tau2Message],
    gaps: ReadingGaps,
    domain: str,
    is_failure: IsFailure | None,
    place: Location,
    field: str,
) -> list[Step]:
    """The steps of one simulation. The simulated user's calls are kept, since they change the same world."""
    transcript = Transcript()
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            _agent_turn(transcript, gaps, message)
        elif message["role"] == "user":
            transcript.begin_turn("")
            for call in message.get("tool_calls") or ():
                transcript.call(call["name"], call["arguments"], call.get("id"))["caller"] = "user"
        elif message["role"] == "tool":
            for result in message.get("tool_messages", [message]):
                if not transcript.awaits_result:
                    raise no_such_call(place, f"{field}[{index}]")
                transcript.settle(result.get("id"), _signal(result, domain), result.get("content") or "", is_failure)
    return transcript.steps


def _agent_turn(transcript: Transcript, gaps: ReadingGaps, message: Tau2Message) -> None:
    text = message.get("content") or ""
    calls = message.get("tool_calls") or ()
    transcript.begin_turn(text)
    for call in calls:
        transcript.call(call["name"], call["arguments"], call.get("id"))
    gaps.begin_turn(has_reply=bool(text.strip()), has_call=bool(calls))
    gaps.read_rest(message, _MESSAGE_KEYS)
    # The provider's response is kept whole or, in older files, only its first choice.
    match message.get("raw_data"):
        case {"choices": [dict(choice), *_]} | dict(choice):
            gaps.stop(stop_reasons(choice))


def _signal(result: Tau2Result, domain: str) -> Signal:
    if result.get("error"):
        return "refused"
    if domain in _FAILS_IN_TEXT and (result.get("content") or "").startswith("Error"):
        return "refused"
    return "none"
