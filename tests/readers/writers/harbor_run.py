"""Write a job with Harbor's own models and metric code, in its own environment. No agent or container runs."""

import sys
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from harbor.metrics.max import Max
from harbor.metrics.mean import Mean
from harbor.metrics.min import Min
from harbor.metrics.sum import Sum
from harbor.models.job.result import JobResult, JobStats
from harbor.models.trajectories import Trajectory
from harbor.models.trial.result import ExceptionInfo, TrialResult
from harbor.utils.pass_at_k import compute_pass_at_k_by_evals

# For each agent, the rewards and the exception of each trial of each task.
OUTCOMES = {
    "plain": {
        "a": [({"reward": 1}, None), ({"reward": 0}, None), ({"reward": 1}, "AgentTimeoutError")],
        "b": [({"reward": 0}, None), ({"reward": 0}, None), (None, "EnvironmentStartTimeoutError")],
        "c": [({"reward": 1}, None), ({"reward": 0}, None), ({"reward": 1}, "ApiRateLimitError")],
    },
    "keyed": {
        "a": [({"speed": 0.5, "style": 1}, None), ({"speed": 0.25}, None), ({"speed": 1, "style": 0}, None)],
    },
}
CALL = {"tool_call_id": "c1", "function_name": "send", "arguments": {"to": "ana"}}
STEPS = [
    {"step_id": 1, "source": "user", "message": "Go."},
    {
        "step_id": 2,
        "source": "agent",
        "message": "",
        "tool_calls": [CALL],
        "observation": {"results": [{"source_call_id": "c1", "content": "Sent"}]},
    },
    {"step_id": 3, "source": "agent", "message": "Done."},
]


def write_trial(job, agent, task, number, rewards, exception):
    name = f"{task}__{agent}{number}"
    result = TrialResult(
        task_name=task,
        trial_name=name,
        trial_uri=f"file:///{name}",
        task_id={"path": task},
        source="demo",
        task_checksum="0",
        config={"task": {"path": task}},
        agent_info={"name": agent, "version": "1", "model_info": {"name": "model"}},
        verifier_result=rewards and {"rewards": rewards},
        exception_info=exception and ExceptionInfo.from_exception(type(exception, (Exception,), {})()),
        started_at=datetime.now(UTC),
        finished_at=datetime.now(UTC),
    )
    trajectory = Trajectory(session_id=name, agent={"name": agent, "version": "1"}, steps=STEPS)
    (job / name / "agent").mkdir(parents=True)
    (job / name / "result.json").write_text(result.model_dump_json(indent=4))
    (job / name / "agent" / "trajectory.json").write_text(trajectory.model_dump_json(exclude_none=True))
    return result


def write_job(job):
    trials = [
        write_trial(job, agent, task, number, *outcome)
        for agent, tasks in OUTCOMES.items()
        for task, outcomes in tasks.items()
        for number, outcome in enumerate(outcomes)
    ]
    stats = JobStats.from_trial_results(trials, n_total_trials=len(trials))
    rewards = defaultdict(list)
    for trial in trials:
        if trial.reward_valid:
            key = JobStats.format_agent_evals_key(trial.agent_info.name, "model", "demo")
            rewards[key].append(trial.verifier_result.rewards)
    for key, values in rewards.items():
        stats.evals[key].metrics = [metric.compute(values) for metric in (Mean(), Sum(), Min(), Max())]
    for key, pass_at_k in compute_pass_at_k_by_evals(trials).items():
        stats.evals[key].pass_at_k = pass_at_k
    now = datetime.now(UTC)
    result = JobResult(id=uuid4(), started_at=now, finished_at=now, n_total_trials=len(trials), stats=stats)
    (job / "result.json").write_text(result.model_dump_json(indent=4, exclude={"trial_results"}))


write_job(Path(sys.argv[1]))
