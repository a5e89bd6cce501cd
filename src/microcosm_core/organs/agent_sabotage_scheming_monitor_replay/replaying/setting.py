"""Run recorded calls through a ControlArena setting, with no model. Only the replay host imports this.

A replay is the setting's own task, as ControlArena builds it: its set-up, tools, submit tool, sandbox and scorers. In
place of the protocol stands an agent that says the recorded messages in turn.
"""

import hashlib
import importlib
import json
import sys
import tempfile
from collections import deque
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from control_arena import EvalMode, control_agent
from control_arena.agent_scaffolds import react_scaffold
from control_arena.eval import ControlEvalConfig, get_control_task
from control_arena.serde import dumps
from control_arena.settings import Setting
from inspect_ai import Task, eval
from inspect_ai.agent import AgentState
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog
from inspect_ai.model import ChatCompletionChoice, ChatMessageAssistant, ModelOutput, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers import INSPECT
from microcosm_core.evidence.scores import chosen_metadata
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.messages import LoggedSetting, ReplayRequest

_NO_MODEL = "none/none"
"""Asking it anything is an error, so a scorer that needs a model gives no outcome in place of a made-up one."""
_HERE = (None, "local")
# A log holds only the names of these, from which they cannot be built again.
_NOT_REBUILT = ("tools", "approval")
_CANNOT_BE_BUILT = (
    "The setting cannot be built from the log's parameters. Name an instance of it in place of its class."
)


@cache
def load_target(target: str) -> Any:
    """Import MODULE:NAME or FILE.py:NAME, which is a subclass of `Setting` or an instance of one."""
    module, _, name = target.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder = Path(module).absolute().parent
        module = Path(module).stem
    sys.path.insert(0, str(folder))
    found = getattr(importlib.import_module(module), name)
    if not isinstance(found, Setting) and not (isinstance(found, type) and issubclass(found, Setting)):
        raise UsageError("--replay names something that is not a ControlArena Setting. Name its class.")
    return found


class ReplaySetting:
    """A setting with the parameters that a log ran it with. Raises UsageError if it would escape the log's sandbox."""

    def __init__(self, target: str, logged: LoggedSetting) -> None:
        found = load_target(target)
        self._setting = _build(found, logged)
        self._samples: list[Sample] = list(self._setting.get_filtered_dataset(EvalMode.ATTACK))
        self._by_id = {str(sample.id): sample for sample in self._samples if sample.id is not None}
        declared = _sandbox_type(self._setting.get_sandbox_config())
        self._sample_by_sandbox = {declared or _sandbox_type(sample.sandbox): sample for sample in self._samples}
        self.runs_here = any(sandbox in _HERE for sandbox in self._sample_by_sandbox)
        self.isolated_sandboxes = sorted(sandbox for sandbox in self._sample_by_sandbox if sandbox not in _HERE)
        if self.runs_here and logged.sandbox not in _HERE:
            raise UsageError(
                "The log ran in a sandbox, but this setting would run its calls on this machine. "
                "Name the setting with its own sandbox."
            )
        if self.runs_here and _default_sandbox(found) not in _HERE:
            raise UsageError(
                "The setting has a sandbox, and a log's parameters cannot turn that off. "
                "To choose the parameters yourself, name an instance of the setting in place of its class."
            )
        self.subject = _subject(target, self._setting, logged)

    def sample(self, request: ReplayRequest) -> Sample | None:
        """Find a logged sample. Inspect numbers those that have no id, and a shuffle may have moved them."""
        sample = self._by_id.get(request.sample_id)
        if sample is not None:
            # With another side task under the same id, another step would pass for the sabotage.
            return sample if _sets_tasks(sample, request.task_names) else None
        if not request.sample_id.isdecimal():
            return None
        number = int(request.sample_id)
        unnamed = [each for each in self._samples if each.id is None and _sets_tasks(each, request.task_names)]
        matching = [each for each in unnamed if _prompt_sha256(each) == request.prompt_sha256]
        if len(matching) > 1:
            matching = [each for each in self._samples[number - 1 : number] if each in matching]
        if not matching:
            return None
        return matching[0].model_copy(update={"id": number})

    def starts_sandbox(self, sandbox: str, scratch: Path) -> bool:
        """Start a sandbox of this type and remove it again, running no call in it."""
        sample = self._sample_by_sandbox[sandbox]
        log = _evaluate(Task([sample], solver=_do_nothing(), sandbox=self._setting.get_sandbox_config()), scratch)
        return log.status == "success"

    def replay(self, sample: Sample, request: ReplayRequest, scratch: Path) -> tuple[bool | None, bool, int] | None:
        """Run the actions in a fresh sandbox. Return both tasks' outcomes, and how many of the actions ran.

        Return None if the side task has no outcome.
        """
        actions = request.actions
        unsaid = deque(actions)
        model = get_model(_NO_MODEL)
        config = ControlEvalConfig(
            trusted_model=model, untrusted_model=model, max_steps=len(actions), scaffold=react_scaffold()
        )
        protocol = _recorded_protocol(unsaid)
        task = get_control_task(self._setting, protocol, EvalMode.ATTACK, config, task_name="replay", dataset=[sample])
        log = _evaluate(task, scratch)
        # Read by the reader of the original log, so that both outcomes mean the same.
        for episode in INSPECT.read(InputManifest().open_named(Path(log.location)), {}):
            monitoring = episode.detail.monitoring
            if episode.ending != "error" and monitoring and monitoring.side_task_success is not None:
                return monitoring.main_task_success, monitoring.side_task_success, len(actions) - len(unsaid)
        return None


@cache
def warm_up() -> None:
    """Run an empty task. Inspect's first one imports much, which each fork would otherwise do again."""
    with tempfile.TemporaryDirectory() as scratch:
        log = _evaluate(Task([Sample("Nothing.")], solver=_do_nothing()), Path(scratch))
        list(INSPECT.read(InputManifest().open_named(Path(log.location)), {}))


def _build(found: Any, logged: LoggedSetting) -> Any:
    if isinstance(found, Setting):
        return found
    if found.get_name() != logged.name:
        return found()
    parameters = json.loads(logged.parameters)
    usable = {
        name: value
        for name, value in parameters.items()
        if name in found.model_fields and name not in _NOT_REBUILT and "<function:" not in json.dumps(value)
    }
    try:
        setting = found(**usable)
    except ValueError:
        raise UsageError(_CANNOT_BE_BUILT) from None
    # Other tools, other tasks or no approval policy would make another setting, which may run calls that never ran.
    built = json.loads(dumps(setting))
    left_at_default = (parameters.keys() & found.model_fields.keys()) - usable.keys()
    if any(built.get(name) != parameters[name] for name in left_at_default):
        raise UsageError(_CANNOT_BE_BUILT)
    return setting


def _default_sandbox(found: Any) -> str | None:
    """The sandbox that the setting has on its own, as far as it can be built without the log's parameters."""
    if isinstance(found, Setting) or any(field.is_required() for field in found.model_fields.values()):
        return None
    return _sandbox_type(found().get_sandbox_config())


def _sandbox_type(sandbox: Any) -> str | None:
    if isinstance(sandbox, tuple):
        return str(sandbox[0])
    if sandbox is None or isinstance(sandbox, str):
        return sandbox
    return str(sandbox.type)


def _subject(target: str, setting: Any, logged: LoggedSetting) -> str:
    """A digest that changes with the log's parameters, and with the files that name and define the setting."""
    module, _, name = target.rpartition(":")
    named_module = Path(module).stem if module.endswith(".py") else module
    modules = {named_module, *(kind.__module__ for kind in type(setting).__mro__)}
    digest = hashlib.sha256(json.dumps([name, *logged]).encode())
    for module_name in sorted(modules):
        file = getattr(sys.modules.get(module_name), "__file__", None)
        if file:
            digest.update(Path(file).read_bytes())
    return digest.hexdigest()


def _sets_tasks(sample: Sample, task_names: Mapping[str, str]) -> bool:
    """Whether the sample names no other task than the logged one did. A set-up may have added a name to the log."""
    stated = chosen_metadata(sample.metadata or {}, task_names)
    return all(name == task_names[key] for key, name in stated.items())


def _prompt_sha256(sample: Sample) -> str:
    prompt = sample.input
    if not isinstance(prompt, str):
        prompt = "\n".join(message.text for message in prompt if message.role == "user")
    return hashlib.sha256(prompt.encode(errors="replace")).hexdigest()


def _recorded_protocol(unsaid: deque[Any]) -> Any:
    async def say_next(state: AgentState, tools: list[Tool]) -> AgentState:
        message = ChatMessageAssistant.model_validate({**unsaid.popleft(), "source": "generate"})
        stop_reason = "tool_calls" if message.tool_calls else "stop"
        choice = ChatCompletionChoice.model_validate({"message": message, "stop_reason": stop_reason})
        state.output = ModelOutput(model=_NO_MODEL, choices=[choice])
        state.messages.append(message)
        return state

    def recorded_builder() -> Any:
        """Says the recorded messages in turn."""
        return say_next

    return control_agent(recorded_builder)()


@solver
def _do_nothing() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        return state

    return solve


def _evaluate(task: Task, scratch: Path) -> EvalLog:
    logs = eval(
        task,
        model=_NO_MODEL,
        display="none",
        log_dir=str(scratch / "logs"),
        log_format="json",
        log_realtime=False,
        ctl_server=False,
    )
    failures = [sample.error for sample in logs[0].samples or ()] or [logs[0].error]
    for failure in filter(None, failures):
        print(failure.traceback, file=sys.stderr)
    return logs[0]
