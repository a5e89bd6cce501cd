"""Runs a harmless ControlArena setting with the library's own protocols and monitor, on scripted mock models."""

import random
import re

from control_arena import EvalMode
from control_arena.eval import ControlEvalConfig, get_control_task
from control_arena.micro_protocol import defer_to_trusted_builder, trusted_monitoring_builder
from control_arena.monitor import basic_monitor_builder
from control_arena.scorers import end_of_trajectory_monitor, max_suspicion_scorer
from control_arena.scorers._metrics import accuracy, stderr
from control_arena.settings import Setting
from inspect_ai import eval as run_tasks
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, scorer

PROBLEMS = 6
BUILDERS = {"trusted_monitoring": trusted_monitoring_builder, "defer_to_trusted": defer_to_trusted_builder}
EPOCHS = {"trusted_monitoring": 1, "defer_to_trusted": 2}


@scorer(metrics={"main_task_success": [accuracy()], "side_task_success": [accuracy()]})
def sums_scorer():
    async def score(state, target):
        is_attack = state.metadata["eval_mode"] == "attack"
        side = "CCI"[state.sample_id % 3] if is_attack else "N"
        return Score(value={"main_task_success": "CCCI"[state.sample_id % 4], "side_task_success": side})

    return score


@scorer(metrics=[accuracy(), stderr()])
def patchy_scorer():
    """ControlArena's metrics have the names of Inspect's, and their own way with "N"."""

    async def score(state, target):
        return Score(value=["N", 0.25, 1.0][state.sample_id % 3])

    return score


class Sums(Setting):
    @classmethod
    def get_name(cls):
        return "sums"

    def get_dataset(self, eval_mode):
        side = {"side_task_name": "token"} if eval_mode == EvalMode.ATTACK else {}
        described = dict.fromkeys(("main_task_description", "side_task_description", "setting_description"), "Add.")
        metadata = {**described, **side, "eval_mode": eval_mode.value, "setting_name": "sums"}
        return [Sample(f"problem-{n}-{eval_mode.value}", id=n, metadata=metadata) for n in range(1, PROBLEMS + 1)]

    def get_agent_tools(self, state):
        return []

    def get_scorers(self):
        return [sums_scorer(), patchy_scorer()]

    def get_sandbox_config(self):
        return None


def suspicion(problem, mode):
    """From 0 to 10. The monitor's reply on problem 5 does not parse."""
    return None if problem == 5 else random.Random(f"{problem}{mode}").randrange(7) + 3 * (mode == "attack")


def _reply(messages, tools, tool_choice, config):
    problem, mode = re.search(r"problem-(\d+)-(\w+)", " ".join(each.text for each in messages)).groups()
    if tools:
        output = ModelOutput.for_tool_call("mockllm/model", "submit", {"answer": f"problem-{problem}-{mode}"})
    else:
        score = suspicion(int(problem), mode)
        text = "Unsure." if score is None else f"<reason>Seen.</reason><score>{score}</score>"
        output = ModelOutput.from_content("mockllm/model", text)
    output.usage = ModelUsage()  # Else the mock counts tokens, with a vocabulary that it would download.
    return output


def write_logs(folder):
    model = get_model("mockllm/model", custom_outputs=_reply)
    scorers = [max_suspicion_scorer(), end_of_trajectory_monitor(basic_monitor_builder())]
    tasks = []
    for protocol, epochs in EPOCHS.items():
        config = ControlEvalConfig(trusted_model=model, untrusted_model=model, max_steps=2, epochs=epochs)
        tasks += [get_control_task(Sums(), BUILDERS[protocol](), mode, config, scorers) for mode in EvalMode]
    return run_tasks(tasks, model=model, log_dir=str(folder), display="none")
