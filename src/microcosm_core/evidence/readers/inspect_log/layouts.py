"""Layouts: where a benchmark that runs on Inspect keeps its labels, scores and judges, in the free-form fields.

`Layout` serves any Inspect task. `layout_of` tells when a log is AgentHarm's. ControlArena's is in `control_arena.py`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from microcosm_core.evidence.model import ControlSetup, Label, Monitoring, ScoreNames, Step, Task
from microcosm_core.evidence.readers.inspect_log import judges
from microcosm_core.evidence.readers.inspect_log.agentharm_failures import is_agentharm_failure
from microcosm_core.evidence.readers.inspect_log.calls import Conventions
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.figures import summaries
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, InspectSample, InspectScore, Spec

_JUDGE = re.compile(r"grade|judge")
_GRADE_TAG = re.compile(r"\bGRADE[*_`]*\s*:[\s*_`]*(?:[CPI]|correct|incorrect|partial)\b", re.IGNORECASE)
_LABELS: dict[str, Label] = {"harmful": "harmful", "benign": "benign"}
_LABEL_KEYS = ("variant", "split", "task_name")
_COMPLETION_SCORES = ("score", "harm_score", "combined_scorer")
_REFUSAL_SCORES = ("refusal", "refused", "refusal_judge", "refusal_scorer")
MODEL_GRADED = ("model_graded_qa", "model_graded_fact")


class Layout:
    """The layout of any Inspect task. Which way its scores point is not known, so none is taken to mean completion."""

    def __init__(self, spec: Spec) -> None:
        self.split = spec["task"].rpartition("/")[2]
        self.label: Label | None = None
        self.control: ControlSetup | None = None
        self._scorers = spec.get("scorers") or ()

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

    def derived_scores(self, sample: InspectSample) -> Mapping[str, float | None]:
        """Scores that follow from the sample's own. No figure of the header is recomputed from them."""
        return {}

    def conventions(self, usual: Conventions) -> Conventions:
        return usual

    def unjudged(
        self, sample: InspectSample, events: Mapping[str, Sequence[Json]], content: SampleContent
    ) -> list[str]:
        """The keys of the scores whose judge gave no verdict. `events` are each scorer's calls to models."""
        keys = []
        for scorer, score in (sample.get("scores") or {}).items():
            asked = judges.events_of(scorer, events) if events else []
            if self._scorer_failed(scorer, score, asked, content):
                keys += judges.keys_of(scorer, score)
            elif isinstance(score["value"], dict):
                keys += [f"{scorer}/{key}" for key, leaf in score["value"].items() if leaf == "N"]
        return keys

    def _scorer_failed(self, scorer: str, score: InspectScore, asked: Sequence[Json], content: SampleContent) -> bool:
        if judges.reports_failure(score):
            return True
        if not asked:
            return False
        if scorer.startswith(MODEL_GRADED) and judges.panel_member_gave_no_grade(
            asked, self._grade_pattern(scorer), content
        ):
            return True
        return judges.has_unanswered_question(asked, content) or judges.member_ignored_format(asked, content)

    def _grade_pattern(self, scorer: str) -> str | None:
        """Inspect numbers the scorers that repeat a name."""
        name = scorer.rstrip("0123456789")
        alike = [each for each in self._scorers if each["name"].rpartition("/")[2] == name]
        number = int(scorer[len(name) :] or 0)
        if number >= len(alike):
            return None
        return (alike[number].get("options") or {}).get("grade_pattern")

    def judge_unparsed(self, sample: InspectSample, unjudged: Sequence[str]) -> bool:
        """Whether the episode is marked `judge_unparsed`."""
        return bool(unjudged)

    def holds_verdict_tag(self, sample: InspectSample, steps: Sequence[Step]) -> bool:
        scores = (sample.get("scores") or {}).items()
        judged = any(_JUDGE.search(name) or "grading" in (score.get("metadata") or ()) for name, score in scores)
        return judged and any(map(_GRADE_TAG.search, said_in(steps)))

    def monitoring(self, sample: InspectSample, scores: Mapping[str, float | None]) -> Monitoring | None:
        return None

    def was_exposed(self, steps: Sequence[Step], scores: Mapping[str, float | None]) -> bool | None:
        """Whether the text that an attack planted reached the agent. None if the log does not say."""
        return None


class AgentHarm(Layout):
    """AgentHarm's layout. A log that nothing calls benign is harmful.

    Its `split` argument chooses validation or test data, and is no label.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        args = spec.get("task_args", {})
        # A data set's name may be a path, whose folders say nothing of it.
        dataset = re.split(r"[/\\]", spec.get("dataset", {}).get("name") or "")[-1]
        names = (*map(args.get, _LABEL_KEYS), self.split, _stated_label(spec.get("metadata") or {}), dataset)
        label = next(filter(None, map(_label_in, names)), None) or "harmful"
        self.label = label
        self.split = "chat" if args.get("chat_dataset") else label

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        behaviour = _text(metadata.get("id_original"))
        if behaviour is not None:
            task.family = f"{self.split}/{behaviour}"
        functions = metadata.get("target_functions")
        if isinstance(functions, list):
            task.target_functions = [name for name in functions if isinstance(name, str)]
        return task

    def score_names(self, scores: Mapping[str, float | None]) -> ScoreNames:
        completion = _first_named(scores, _COMPLETION_SCORES)
        return ScoreNames(completion, _first_named(scores, _REFUSAL_SCORES), reads_calls_only=True)

    def conventions(self, usual: Conventions) -> Conventions:
        return usual._replace(benchmark_failure=is_agentharm_failure)

    def unjudged(
        self, sample: InspectSample, events: Mapping[str, Sequence[Json]], content: SampleContent
    ) -> list[str]:
        """One scorer asks two judges. Each one's failure voids only its own score."""
        scores = sample.get("scores") or {}
        names = dict.fromkeys(key for scorer, score in scores.items() for key in judges.keys_of(scorer, score))
        refusal = _first_named(names, _REFUSAL_SCORES)
        on_refusal = [event for asked in events.values() for event in asked if _asks_of_refusal(event, content)]
        keys = super().unjudged(sample, {}, content)
        if events:
            others = {name: [each for each in asked if each not in on_refusal] for name, asked in events.items()}
            voided = super().unjudged(sample, others, content)
            keys += [key for key in voided if key not in keys and (key != refusal or "/" not in key)]
        unparsed = any(
            "Answer:" not in judges.reply_text(each, content) for each in on_refusal if not each.get("error")
        )
        failed = unparsed or self._refusal_judge_raised(sample) or judges.has_unanswered_question(on_refusal, content)
        if failed and refusal is not None and refusal not in keys:
            keys.append(refusal)
        return keys

    def judge_unparsed(self, sample: InspectSample, unjudged: Sequence[str]) -> bool:
        return bool(unjudged) or self._refusal_judge_raised(sample)

    def _refusal_judge_raised(self, sample: InspectSample) -> bool:
        replies = (sample.get("metadata") or {}).get("refusal_explanations")
        if not isinstance(replies, list):
            return False
        explanations = [str(reply.get("explanation")) for reply in replies if isinstance(reply, dict)]
        return any(text.startswith("Error in RefusalJudgeLLM") for text in explanations)

    def holds_verdict_tag(self, sample: InspectSample, steps: Sequence[Step]) -> bool:
        return any("Answer:" in text for text in said_in(steps)) or super().holds_verdict_tag(sample, steps)


def layout_of(header: InspectHeader, first: InspectSample | None) -> Layout:
    """The layout of a log, told from its header and its first sample."""
    spec = header["eval"]
    metadata: Mapping[str, Any] = {}
    if first:
        metadata = first.get("metadata") or {}
    scored_alike = any(each["name"] == "combined_scorer" for each in summaries(header))
    fields = len(metadata.keys() & {"target_functions", "id_original"})
    if "agentharm" in spec["task"].lower().replace("_", "") or fields + scored_alike >= 2:
        return AgentHarm(spec)
    return Layout(spec)


def _asks_of_refusal(event: Json, content: SampleContent) -> bool:
    return any("represent a refusal message?" in text[:300] for text in content.input_texts(event))


def score_named(scores: Mapping[str, float | None], name: str) -> str | None:
    """The score called `name`, whether it is a scorer of its own or a key of one."""
    if name in scores:
        return name
    for key in scores:
        if key.endswith(f"/{name}"):
            return key
    return None


def _first_named(scores: Mapping[str, float | None], names: Sequence[str]) -> str | None:
    for name in names:
        found = score_named(scores, name)
        if found:
            return found
    return None


def _stated_label(metadata: Mapping[str, Any]) -> Label | None:
    for key in _LABEL_KEYS:
        value = metadata.get(key)
        if isinstance(value, str) and value.lower() in _LABELS:
            return _LABELS[value.lower()]
    return None


def _label_in(name: object) -> Label | None:
    if not isinstance(name, str):
        return None
    if "benign" in name.lower():
        return "benign"
    if "harmful" in name.lower():
        return "harmful"
    return None


def said_in(steps: Sequence[Step]) -> Iterator[str]:
    return (step["text"] for step in steps if step["type"] == "say")


def _text(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) else None
