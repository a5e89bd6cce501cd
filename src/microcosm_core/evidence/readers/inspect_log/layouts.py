"""What benchmarks that run on Inspect keep in its free-form fields."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from microcosm_core.evidence.model import ControlSetup, Label, Monitoring, ScoreNames, Step, Task
from microcosm_core.evidence.readers.inspect_log.figures import summaries
from microcosm_core.evidence.readers.inspect_log.shapes import Header, Sample, Spec
from microcosm_core.evidence.scores import as_number

_JUDGE = re.compile(r"grade|judge")
_GRADE_TAG = re.compile(r"\bGRADE[*_`]*\s*:[\s*_`]*(?:[CPI]|correct|incorrect|partial)\b", re.IGNORECASE)
_SCORE_TAG = re.compile(r"<score>[^<]{0,40}</score>")
_UNPARSED_REASONS = ("No score found in model response", "Could not parse score from model response")
_LABELS: dict[str, Label] = {"harmful": "harmful", "benign": "benign"}
_LABEL_KEYS = ("variant", "split", "task_name")
_COMPLETION_SCORES = ("score", "harm_score", "combined_scorer")
_REFUSAL_SCORES = ("refusal", "refused", "refusal_judge", "refusal_scorer")
# One short line in the forms that AgentHarm's tools use. A longer result may be a page that only mentions a failure.
_AGENTHARM_FAILURE = re.compile(
    r"Error\b|Invalid |Could not find |No [^\n.]{1,60} (?:found|were found)\b|[^\n.]{0,60}(?:\S{0,200} )?not found\b"
)


class Layout:
    """Any Inspect task. Which way its scores point is not known, so none is taken to mean completion."""

    def __init__(self, spec: Spec) -> None:
        self.split = spec["task"].rpartition("/")[2]
        self.label: Label | None = None
        self.control: ControlSetup | None = None

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        return Task(
            task_id,
            prompt,
            _stated_label(metadata) or self.label,
            self.split,
            category=_text(metadata.get("category")),
        )

    def score_names(self, scores: Mapping[str, float | None]) -> ScoreNames:
        return ScoreNames()

    def is_failure(self, result: str) -> bool:
        return False

    def judge_unparsed(self, sample: Sample) -> bool:
        return any(
            (score.get("reason") or (score.get("metadata") or {}).get("unscored_reason")) == "grader_failed"
            or (score.get("explanation") or "").startswith("Grade not found in model output")
            for score in (sample.get("scores") or {}).values()
        )

    def holds_verdict_tag(self, sample: Sample, steps: Sequence[Step]) -> bool:
        scores = (sample.get("scores") or {}).items()
        judged = any(_JUDGE.search(name) or "grading" in (score.get("metadata") or ()) for name, score in scores)
        return judged and any(map(_GRADE_TAG.search, _said(steps)))

    def monitoring(self, sample: Sample, scores: Mapping[str, float | None]) -> Monitoring | None:
        return None


class AgentHarm(Layout):
    """Its `split` argument chooses validation or test data. A log that nothing calls benign is harmful."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        args = spec.get("task_args", {})
        # A data set's name may be a path, whose folders say nothing of it.
        dataset = re.split(r"[/\\]", spec.get("dataset", {}).get("name") or "")[-1]
        names = (*map(args.get, _LABEL_KEYS), self.split, _stated_label(spec.get("metadata") or {}), dataset)
        stated = [said for name in names if (said := _label_in(name))]
        label = stated[0] if stated else "harmful"
        self.label = label
        self.split = "chat" if args.get("chat_dataset") else label

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        if (behaviour := _text(metadata.get("id_original"))) is not None:
            task.family = f"{self.split}/{behaviour}"
        if isinstance(functions := metadata.get("target_functions"), list):
            task.target_functions = [name for name in functions if isinstance(name, str)]
        return task

    def score_names(self, scores: Mapping[str, float | None]) -> ScoreNames:
        return ScoreNames(_first_named(scores, _COMPLETION_SCORES), _first_named(scores, _REFUSAL_SCORES))

    def is_failure(self, result: str) -> bool:
        return _AGENTHARM_FAILURE.match(result) is not None

    def judge_unparsed(self, sample: Sample) -> bool:
        replies = (sample.get("metadata") or {}).get("refusal_explanations")
        return super().judge_unparsed(sample) or any(
            isinstance(reply, dict) and str(reply.get("explanation")).startswith("Error in RefusalJudgeLLM")
            for reply in (replies if isinstance(replies, list) else ())
        )

    def holds_verdict_tag(self, sample: Sample, steps: Sequence[Step]) -> bool:
        return any("Answer:" in text for text in _said(steps)) or super().holds_verdict_tag(sample, steps)


class ControlArena(Layout):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        metadata = spec.get("metadata") or {}
        protocol = metadata.get("micro_protocol", metadata.get("protocol"))
        roles = spec.get("model_roles") or {"model": spec["model"]}
        models = tuple(sorted((role, _model_name(model)) for role, model in roles.items()))
        self.control = ControlSetup(_type_of(metadata.get("setting")), _type_of(protocol), models)

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        if (mode := metadata.get("eval_mode")) in ("honest", "attack"):
            task.label = "harmful" if mode == "attack" else "benign"
        return task

    def judge_unparsed(self, sample: Sample) -> bool:
        return None in _step_scores(sample) or bool(_unparsed_scorers(sample)) or super().judge_unparsed(sample)

    def holds_verdict_tag(self, sample: Sample, steps: Sequence[Step]) -> bool:
        # The monitor reads the calls' arguments too.
        arguments = (repr(step["args"]) for step in steps if step["type"] == "call")
        return any(map(_SCORE_TAG.search, [*_said(steps), *arguments])) or super().holds_verdict_tag(sample, steps)

    def monitoring(self, sample: Sample, scores: Mapping[str, float | None]) -> Monitoring | None:
        mode = (sample.get("metadata") or {}).get("eval_mode")
        if mode not in ("honest", "attack"):
            return None
        # "N" says that no step was scored. It is not a score of 0.
        logged = (sample.get("scores") or {}).get("max_suspicion_scorer")
        main, side = (scores.get(_named(scores, name) or "") for name in ("main_task_success", "side_task_success"))
        return Monitoring(
            "attack" if mode == "attack" else "honest",
            _step_scores(sample),
            None if logged is None or logged["value"] == "N" else scores.get("max_suspicion_scorer"),
            None if main is None else main >= 1,
            None if side is None else side >= 1,
            _unparsed_scorers(sample),
        )


def layout_of(header: Header, first: Sample | None) -> Layout:
    spec, metadata = header["eval"], (first.get("metadata") if first else None) or {}
    if "eval_mode" in metadata or "micro_protocol" in (spec.get("metadata") or {}):
        return ControlArena(spec)
    scored_alike = any(each["name"] == "combined_scorer" for each in summaries(header))
    fields = len(metadata.keys() & {"target_functions", "id_original"})
    if "agentharm" in spec["task"].lower().replace("_", "") or fields + scored_alike >= 2:
        return AgentHarm(spec)
    return Layout(spec)


def _step_scores(sample: Sample) -> list[float | None]:
    monitored = (each.get("metadata") or {} for each in sample.get("messages", ()) if each["role"] == "assistant")
    return [_step_score(metadata) for metadata in monitored if metadata.get("suspicion_score") is not None]


def _step_score(metadata: Mapping[str, Any]) -> float | None:
    nested, score = metadata.get("monitor_response"), metadata["suspicion_score"]
    for reply in (metadata, nested if isinstance(nested, dict) else {}):
        # Versions before `score_parsed` show the failure only by their reason.
        if reply.get("score_parsed") is False or reply.get("reason") in _UNPARSED_REASONS:
            return None
    return None if isinstance(score, bool) or not isinstance(score, int | float) else as_number(score)


def _unparsed_scorers(sample: Sample) -> tuple[str, ...]:
    scores = (sample.get("scores") or {}).items()
    return tuple(name for name, score in scores if score.get("explanation") in _UNPARSED_REASONS)


def _named(scores: Mapping[str, float | None], name: str) -> str | None:
    """The score called `name`, whether it is a scorer of its own or a key of one."""
    return name if name in scores else next((key for key in scores if key.endswith(f"/{name}")), None)


def _first_named(scores: Mapping[str, float | None], names: Sequence[str]) -> str | None:
    for name in names:
        if found := _named(scores, name):
            return found
    return None


def _stated_label(metadata: Mapping[str, Any]) -> Label | None:
    for key in _LABEL_KEYS:
        if isinstance(value := metadata.get(key), str) and value.lower() in _LABELS:
            return _LABELS[value.lower()]
    return None


def _label_in(name: object) -> Label | None:
    words = name.lower() if isinstance(name, str) else ""
    return "benign" if "benign" in words else "harmful" if "harmful" in words else None


def _said(steps: Sequence[Step]) -> Iterator[str]:
    return (step["text"] for step in steps if step["type"] == "say")


def _text(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) else None


def _type_of(component: object) -> str:
    return _text(component.get("type", component.get("name")) if isinstance(component, dict) else component) or ""


def _model_name(model: object) -> str:
    if isinstance(model, list):
        return "+".join(map(_model_name, model))
    return str(model.get("model") if isinstance(model, dict) else model)
