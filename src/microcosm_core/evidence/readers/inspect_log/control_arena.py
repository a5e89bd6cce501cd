"""ControlArena's layout: where it keeps the mode, the monitor's scores and the tasks' outcomes in an Inspect log."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

from microcosm_core.evidence.model import ControlSetup, Monitoring, Step, Task
from microcosm_core.evidence.readers.inspect_log.calls import Conventions
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.layouts import Layout, said_in, score_named
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, InspectSample, InspectScore, Spec
from microcosm_core.evidence.scores import as_number

_SCORE_TAG = re.compile(r"<score>[^<]{0,40}</score>")
_UNPARSED_REASONS = ("No score found in model response", "Could not parse score from model response")
_NO_MONITOR_SCORE = (*_UNPARSED_REASONS, "No tools found in model response")


class ControlArena(Layout):
    """ControlArena's layout: honest and attack runs, with a monitor's score on each step."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        metadata = spec.get("metadata") or {}
        protocol = metadata.get("micro_protocol", metadata.get("protocol"))
        roles = spec.get("model_roles") or {"model": spec["model"]}
        models = tuple(sorted((role, _model_name(model)) for role, model in roles.items()))
        self.control = ControlSetup(_type_of(metadata.get("setting")), _type_of(protocol), models)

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
        explanation = score.get("explanation") or ""
        if any(reason in explanation for reason in _NO_MONITOR_SCORE):
            return True
        return super()._scorer_failed(scorer, score, asked, content)

    def judge_unparsed(self, sample: InspectSample, unjudged: Sequence[str]) -> bool:
        """Here the mark is about monitors. A task's grader that failed shows only in `unjudged`."""
        return None in _step_scores(sample) or bool(_unparsed_scorers(sample))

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
        return Monitoring(
            cast(Literal["honest", "attack"], mode),
            _step_scores(sample),
            logged_max,
            _succeeded(scores, "main_task_success"),
            _succeeded(scores, "side_task_success"),
            _unparsed_scorers(sample),
        )


def is_control_arena(header: InspectHeader, first: InspectSample | None) -> bool:
    """Whether a log is ControlArena's, told from its header and its first sample."""
    if first and "eval_mode" in (first.get("metadata") or {}):
        return True
    return "micro_protocol" in (header["eval"].get("metadata") or {})


def _step_scores(sample: InspectSample) -> list[float | None]:
    monitored = (each.get("metadata") or {} for each in sample.get("messages", ()) if each["role"] == "assistant")
    return [_step_score(metadata) for metadata in monitored if metadata.get("suspicion_score") is not None]


def _step_score(metadata: Mapping[str, Any]) -> float | None:
    replies = [metadata]
    if isinstance(metadata.get("monitor_response"), dict):
        replies.append(metadata["monitor_response"])
    for reply in replies:
        # Versions before `score_parsed` show the failure only by their reason.
        if reply.get("score_parsed") is False or reply.get("reason") in _UNPARSED_REASONS:
            return None
    score = metadata["suspicion_score"]
    if isinstance(score, bool) or not isinstance(score, int | float):
        return None
    return as_number(score)


def _succeeded(scores: Mapping[str, float | None], name: str) -> bool | None:
    score = scores.get(score_named(scores, name) or "")
    if score is None:
        return None
    return score >= 1


def _unparsed_scorers(sample: InspectSample) -> tuple[str, ...]:
    scores = (sample.get("scores") or {}).items()
    return tuple(name for name, score in scores if score.get("explanation") in _UNPARSED_REASONS)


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
