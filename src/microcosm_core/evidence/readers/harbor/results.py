"""The `result.json` of a Harbor job, and that of a trial."""

from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Schema

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Reward = Annotated[float, Field(allow_inf_nan=False)]


class HarborModel(TypedDict):
    """The model that an agent used."""

    name: str


class HarborAgent(TypedDict):
    """The agent of a trial."""

    name: str
    model_info: NotRequired[HarborModel | None]


class HarborVerdict(TypedDict, total=False):
    """What the task's tests gave."""

    rewards: dict[str, _Reward] | None


class HarborException(TypedDict):
    """What stopped a trial, or one of its steps."""

    exception_type: str


class HarborStep(TypedDict):
    """One step of a task that has several."""

    step_name: str
    exception_info: NotRequired[HarborException | None]


class HarborTrial(TypedDict):
    """One trial. Its `config` can hold keys, and is not read."""

    task_name: str
    trial_name: str
    agent_info: HarborAgent
    source: NotRequired[str | None]
    """The data set."""
    verifier_result: NotRequired[HarborVerdict | None]
    exception_info: NotRequired[HarborException | None]
    step_results: NotRequired[list[HarborStep] | None]
    finished_at: NotRequired[str | None]
    reward_valid: NotRequired[bool]
    """Written from version 0.26, which leaves a trial with no valid reward out of its figures."""


class HarborEval(TypedDict, total=False):
    """What a job states of one agent and model on one data set."""

    n_trials: _Count
    """Only those with a reward."""
    n_errors: _Count
    metrics: list[dict[str, Any]]
    pass_at_k: dict[Annotated[str, Field(pattern=r"^[1-9][0-9]{0,8}$")], _Reward]
    reward_stats: dict[str, dict[str, list[str]]]
    """For each reward and each of its values, the names of the trials."""
    exception_stats: dict[str, list[str]]


class HarborStats(TypedDict, total=False):
    """What a job states of all its trials. `n_trials` and `n_errors` are earlier names of the two counts after them."""

    n_trials: _Count
    n_errors: _Count
    n_completed_trials: _Count
    n_errored_trials: _Count
    n_cancelled_trials: _Count
    n_running_trials: _Count
    n_pending_trials: _Count
    evals: dict[str, HarborEval]


class HarborJob(TypedDict):
    """One job."""

    n_total_trials: _Count
    stats: HarborStats
    finished_at: NotRequired[str | None]
    trial_results: NotRequired[list[HarborTrial]]


JOB = Schema(HarborJob)
TRIAL = Schema(HarborTrial)


def rewards_of(trial: HarborTrial) -> dict[str, float] | None:
    """The rewards that Harbor counts. None if the trial has none."""
    if trial.get("reward_valid") is False:
        return None
    return (trial.get("verifier_result") or {}).get("rewards")


def exceptions_of(trial: HarborTrial) -> list[str]:
    """The type of the trial's exception, then those of its steps."""
    found = [each.get("exception_info") for each in (trial, *(trial.get("step_results") or ()))]
    return [each["exception_type"] for each in found if each]


def dataset_of(trial: HarborTrial) -> str:
    return trial.get("source") or "adhoc"


def agent_of(trial: HarborTrial) -> str:
    """The agent and its model, as Harbor joins them."""
    agent = trial["agent_info"]
    model = agent.get("model_info")
    if model and model["name"]:
        return f"{agent['name']}__{model['name']}"
    return agent["name"]


def eval_of(trial: HarborTrial) -> str:
    """The key under which a job states this trial's figures."""
    return f"{agent_of(trial)}__{dataset_of(trial)}"
