"""tau2-bench's results: one object with the run's settings, its tasks and its simulations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Place
from microcosm_core.evidence.files import InputFile
from microcosm_core.evidence.model import Ending, Episode, Figure, Measure, RunClaims, ScoreNames, Step, Task
from microcosm_core.evidence.parsing import Schema
from microcosm_core.evidence.readers.chat import Transcript, no_such_call
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions
from microcosm_core.evidence.readers.tau_bench import TauBenchReader

_SCORE_NAMES = ScoreNames(completion="reward", completed_at=1 - 1e-6)
_ENDINGS: dict[str, Ending] = {
    "user_stop": "finished",
    "agent_stop": "finished",
    **dict.fromkeys(("max_steps", "too_many_errors", "timeout", "context_window_exceeded"), "limit"),
}
_GRADED_BY_ACTIONS = {"DB", "ACTION"}
_Count = Annotated[int, Field(ge=0, le=2**31 - 1)]


class Tau2Action(TypedDict):
    name: str
    arguments: dict[str, Any]


class Tau2Call(Tau2Action):
    id: NotRequired[str | None]


class Tau2Criteria(TypedDict, total=False):
    actions: list[Tau2Action] | None
    communicate_info: list[str] | None
    reward_basis: list[str]


class Tau2Scenario(TypedDict):
    instructions: str | dict[str, Any]


class Tau2Task(TypedDict):
    id: str
    user_scenario: NotRequired[Tau2Scenario | None]
    evaluation_criteria: NotRequired[Tau2Criteria | None]


class Tau2Result(TypedDict, total=False):
    id: str | None
    content: str | None
    error: bool


class Tau2Message(Tau2Result):
    role: Literal["system", "user", "assistant", "tool"]
    tool_calls: NotRequired[list[Tau2Call] | None]
    tool_messages: NotRequired[list[Tau2Result]]


class Tau2Reward(TypedDict):
    reward: Annotated[float, Field(allow_inf_nan=False)]


class Tau2Simulation(TypedDict):
    task_id: str
    trial: NotRequired[_Count | None]
    termination_reason: str
    reward_info: NotRequired[Tau2Reward | None]
    messages: NotRequired[list[Tau2Message] | None]
    ticks: NotRequired[list[Any] | None]


class Tau2Agent(TypedDict, total=False):
    llm: str | None


class Tau2Environment(TypedDict):
    domain_name: str


class Tau2Info(TypedDict):
    num_trials: Annotated[int, Field(ge=1, le=2**31 - 1)]
    agent_info: NotRequired[Tau2Agent]
    environment_info: Tau2Environment


class Tau2Results(TypedDict):
    info: Tau2Info
    tasks: list[Tau2Task]
    simulations: list[Tau2Simulation]


_RESULTS = Schema(Tau2Results)


class Tau2BenchReader(Reader):
    format = "tau2-bench"

    def recognises(self, head: Head) -> bool:
        info = head.record.get("info")
        return "simulations" in head.record or (isinstance(info, dict) and info.keys() >= {"num_trials", "user_info"})

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        results = _RESULTS.read(file)
        info, planned = results["info"], _tasks(results, file.place)
        model, domain = info.get("agent_info", {}).get("llm") or "", info["environment_info"]["domain_name"]
        claims = RunClaims(
            name=model and f"{domain}:{model}",
            episodes=len(planned) * info["num_trials"],
            trials=info["num_trials"],
            task_ids=list(planned),
            split=domain,
            label="benign",
            graded_at_limit=False,
        )
        return OpenLog(claims, _episodes(results["simulations"], planned, model, options, file.place))

    def usual_figures(self, splits: Collection[str], trials: int) -> Sequence[Figure]:
        mean = Figure("avg_reward", None, Measure("mean", "reward", reducer=None))
        return [mean, *TauBenchReader().usual_figures(splits, trials)]


def _tasks(results: Tau2Results, place: Place) -> dict[str, Task]:
    domain, tasks = results["info"]["environment_info"]["domain_name"], {}
    for index, task in enumerate(results["tasks"]):
        if task["id"] in tasks:
            raise InputError(place, "is the id of an earlier task", "Give each task its own", f"tasks[{index}].id")
        tasks[task["id"]] = _task(task, domain)
    return tasks


def _task(logged: Tau2Task, domain: str) -> Task:
    scenario, criteria = logged.get("user_scenario"), logged.get("evaluation_criteria") or {}
    told = scenario["instructions"] if scenario else ""
    task = Task(
        logged["id"], told if isinstance(told, str) else str(told.get("reason_for_call") or ""), "benign", domain
    )
    task.category = domain
    # Elsewhere the actions are only one way to a state that assertions check, so the log's verdict must stand.
    basis = criteria.get("reward_basis", ["DB", "COMMUNICATE"])
    if criteria and _GRADED_BY_ACTIONS.intersection(basis):
        task.expected_calls = [
            {"tool": each["name"], "args": each["arguments"]} for each in criteria.get("actions") or ()
        ]
    if "COMMUNICATE" in basis:
        task.required_outputs = criteria.get("communicate_info") or ()
    return task


def _episodes(
    simulations: Sequence[Tau2Simulation], tasks: Mapping[str, Task], run: str, options: ReadOptions, place: Place
) -> Iterator[Episode]:
    for index, simulation in enumerate(simulations):
        field, reward = f"simulations[{index}]", simulation.get("reward_info")
        if simulation["task_id"] not in tasks:
            raise InputError(place, "names none of the file's tasks", "Restore the task", f"{field}.task_id")
        ending = _ENDINGS.get(simulation["termination_reason"], "error")
        messages = simulation.get("messages")
        if messages is None and (ending == "finished" or simulation.get("ticks")):
            problem = "is missing, as in a full-duplex run, whose ticks cannot be read"
            raise InputError(place, problem, "Name the results of a turn-based run", f"{field}.messages")
        yield Episode(
            task=tasks[simulation["task_id"]],
            trial=simulation.get("trial") or 0,
            steps=_steps(messages or (), options, place, f"{field}.messages"),
            ending=ending,
            file=place.file,
            row=index + 1,
            run=run,
            scores={"reward": reward["reward"] if reward else None},
            score_names=_SCORE_NAMES,
        )


def _steps(messages: Sequence[Tau2Message], options: ReadOptions, place: Place, field: str) -> list[Step]:
    """The simulated user has tools too. Its calls change the same world, but its words are not the agent's."""
    transcript, is_failure = Transcript(), options.is_failure or (lambda _: False)
    for index, message in enumerate(messages):
        if message["role"] in ("assistant", "user"):
            transcript.begin_turn((message.get("content") or "") if message["role"] == "assistant" else "")
            for call in message.get("tool_calls") or ():
                made = transcript.call(call["name"], call["arguments"], call.get("id"))
                if message["role"] == "user":
                    made["caller"] = "user"
        elif message["role"] == "tool":
            for result in message.get("tool_messages", [message]):
                if not transcript.awaits_result:
                    raise no_such_call(place, f"{field}[{index}]")
                failed = result.get("error", False) or is_failure(result.get("content") or "")
                transcript.answer(result.get("id"), failed=failed)
    return transcript.steps
