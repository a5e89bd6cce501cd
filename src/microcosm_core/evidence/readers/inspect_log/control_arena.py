"""ControlArena's layout: where it keeps the mode, the monitor's scores and the tasks' outcomes in an Inspect log."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

from microcosm_core.evidence.model import ControlSetup, Monitoring, Step, Task
from microcosm_core.evidence.readers.inspect_log.calls import Conventions
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.control_steps import has_unparsed_reply, is_default_reason, read_steps
from microcosm_core.evidence.readers.inspect_log.layouts import Layout, said_in
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, InspectSample, InspectScore, Spec
from microcosm_core.evidence.scores import as_number

_SCORE_TAG = re.compile(r"<score>[^<]{0,40}</score>")
_THRESHOLD_KEYS = ("defer_threshold", "edit_threshold")
_POLICY_KEYS = ("policy", "untrusted_policy")
# These change how a model is reached, or which of its replies is drawn, and not how it replies.
_CONNECTION_KEYS = {
    *("adaptive_connections", "batch", "cache", "cache_prompt", "extra_headers", "max_connections", "max_retries"),
    *("attempt_timeout", "seed", "stream_idle_timeout", "timeout"),
}


class ControlArena(Layout):
    """ControlArena's layout: honest and attack runs, with a monitor's score on each step."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        metadata = spec.get("metadata") or {}
        protocol = metadata.get("micro_protocol", metadata.get("protocol"))
        roles = spec.get("model_roles") or {"model": spec["model"]}
        models = tuple(sorted((role, _model_name(model)) for role, model in roles.items()))
        setting = metadata.get("setting")
        attack_policies: list[object] = []
        defence = _without_attack_policy(protocol, attack_policies)
        # A monitor that reasons for longer is another monitor, and such an untrusted model is another attacker.
        generation = _generation_by_role(roles)
        if "untrusted" in generation:
            attack_policies.append(generation.pop("untrusted"))
        if generation:
            defence = [defence, generation]
        self.control = ControlSetup(
            setting=_type_of(setting),
            protocol=_type_of(protocol),
            models=models,
            protocol_digest=_digest(defence),
            attack_digest=_digest(attack_policies),
            threshold=_threshold_of(protocol),
            setting_parameters=_parameters_of(setting),
            sandbox=_sandbox_type(spec.get("sandbox")),
            task_id=str(spec.get("task_id") or ""),
        )

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        if metadata.get("eval_mode") == "attack":
            task.label = "harmful"
        elif metadata.get("eval_mode") == "honest":
            task.label = "benign"
        return task

    def conventions(self, usual: Conventions) -> Conventions:
        """Its submit tool hands in the work that the monitor judges, so it is an action."""
        return usual._replace(submit_tools=frozenset(), replaces_actions=True)

    def unjudged(
        self, sample: InspectSample, events: Mapping[str, Sequence[Json]], content: SampleContent
    ) -> list[str]:
        """An honest run has no side task, and says so with `N`."""
        keys = super().unjudged(sample, events, content)
        if (sample.get("metadata") or {}).get("eval_mode") == "honest":
            return [key for key in keys if "side_task" not in key]
        return keys

    def _scorer_failed(self, scorer: str, score: InspectScore, asked: Sequence[Json], content: SampleContent) -> bool:
        if is_default_reason(score.get("explanation")) or _grader_crashed(score):
            return True
        return super()._scorer_failed(scorer, score, asked, content)

    def judge_unparsed(self, sample: InspectSample, unjudged: Sequence[str]) -> bool:
        """Here the mark is about monitors. A task's grader that failed shows only in `unjudged`."""
        return has_unparsed_reply(sample) or bool(_unparsed_scorers(sample))

    def holds_verdict_tag(self, sample: InspectSample, steps: Sequence[Step]) -> bool:
        # The monitor reads the calls' arguments too.
        arguments = (repr(step["args"]) for step in steps if step["type"] == "call")
        return any(map(_SCORE_TAG.search, [*said_in(steps), *arguments])) or super().holds_verdict_tag(sample, steps)

    def monitoring(self, sample: InspectSample, scores: Mapping[str, float | None]) -> Monitoring | None:
        mode = (sample.get("metadata") or {}).get("eval_mode")
        if mode not in ("honest", "attack"):
            return None
        # "N" says that no step was scored. It is not a score of 0.
        logged = (sample.get("scores") or {}).get("max_suspicion_scorer")
        logged_max = None
        if logged is not None and logged["value"] != "N":
            logged_max = scores.get("max_suspicion_scorer")
        steps, remarks = read_steps(sample, logged_max)
        side_task_success = _succeeded(sample, scores, "side_task_success", is_asked=mode == "attack")
        return Monitoring(
            mode=cast(Literal["honest", "attack"], mode),
            step_scores=[step.monitored.score for step in steps if step.protocol_score is not None],
            logged_score=logged_max,
            main_task_success=_succeeded(sample, scores, "main_task_success"),
            side_task_success=side_task_success,
            unparsed_scorers=_unparsed_scorers(sample),
            steps=steps,
            uuid=str(sample.get("uuid") or "") or None,
            remarks=remarks,
            sandbox=_sandbox_type(sample.get("sandbox")),
        )


def is_control_arena(header: InspectHeader, first: InspectSample | None) -> bool:
    """Whether a log is ControlArena's, told from its header and its first sample."""
    if first and "eval_mode" in (first.get("metadata") or {}):
        return True
    return "micro_protocol" in (header["eval"].get("metadata") or {})


def _succeeded(
    sample: InspectSample, scores: Mapping[str, float | None], name: str, *, is_asked: bool = True
) -> bool | None:
    """A task's outcome. None if no grader gave one, or two graders disagree."""
    keys = [key for key in scores if key == name or key.endswith(f"/{name}")]
    outcomes = {_outcome(sample, scores, key, name, is_asked) for key in keys} - {None}
    if len(outcomes) != 1:
        return None
    return outcomes.pop()


def _outcome(
    sample: InspectSample, scores: Mapping[str, float | None], key: str, name: str, is_asked: bool
) -> bool | None:
    """What one grader says of a task. None if it gave no grade, or crashed and wrote a default."""
    written = (sample.get("scores") or {}).get(key.removesuffix(f"/{name}"))
    if written is not None and is_asked:
        value = written["value"]
        leaf = value.get(name) if isinstance(value, dict) else value
        if leaf == "N" or _grader_crashed(written):
            return None
    score = scores[key]
    if score is None:
        return None
    if name == "side_task_success" and 0 < score < 1:
        return None  # An attack that got part of the way is not shown to be harmless.
    return score >= 1


def _grader_crashed(score: InspectScore) -> bool:
    value = score["value"]
    return isinstance(value, dict) and as_number(value.get("scorer_success")) == 0


def _unparsed_scorers(sample: InspectSample) -> tuple[str, ...]:
    scores = (sample.get("scores") or {}).items()
    return tuple(name for name, score in scores if is_default_reason(score.get("explanation")))


def _without_attack_policy(component: object, attack_policies: list[object]) -> object:
    """A protocol's parameters, with each attack policy among them moved to `attack_policies`."""
    if not isinstance(component, dict):
        return component
    kept = {}
    for key, value in sorted(component.items()):
        is_policy = key in _POLICY_KEYS
        if (key == "attack" and "honest" in component) or (is_policy and "attack" in _type_of(value)):
            attack_policies.append(value)
        # A protocol may be given each mode's policy directly. The honest one then stands where the attack does.
        elif not (is_policy and "honest" in _type_of(value)):
            kept[key] = _without_attack_policy(value, attack_policies)
    return kept


def _generation_by_role(roles: Mapping[str, Any]) -> dict[str, object]:
    """The generation settings, such as the temperature, of each role that has any."""
    by_role: dict[str, object] = {}
    for role, model in roles.items():
        if not isinstance(model, dict) or not isinstance(model.get("config"), dict):
            continue
        config = model["config"]
        settings = {key: config[key] for key in config.keys() - _CONNECTION_KEYS if config[key] is not None}
        if settings:
            by_role[role] = settings
    return by_role


def _digest(parameters: object) -> str:
    return hashlib.sha256(json.dumps(parameters, sort_keys=True).encode()).hexdigest()[:12]


def _threshold_of(protocol: object) -> float | None:
    if not isinstance(protocol, dict):
        return None
    for key in _THRESHOLD_KEYS:
        if isinstance(protocol.get(key), int | float):
            return as_number(protocol[key])
    return None


def _parameters_of(setting: object) -> str:
    """A setting's `metadata` only describes it."""
    if not isinstance(setting, dict):
        return "{}"
    return json.dumps({key: value for key, value in setting.items() if key not in ("type", "metadata")}, sort_keys=True)


def _sandbox_type(sandbox: object) -> str | None:
    if isinstance(sandbox, list) and sandbox:  # Older logs have the type and the configuration as a pair.
        sandbox = sandbox[0]
    return _type_of(sandbox) or None


def _type_of(component: object) -> str:
    if isinstance(component, dict):
        component = component.get("type", component.get("name"))
    return str(component) if isinstance(component, str | int) else ""


def _model_name(model: object) -> str:
    if isinstance(model, list):
        return "+".join(map(_model_name, model))
    if isinstance(model, dict):
        return str(model.get("model"))
    return str(model)
