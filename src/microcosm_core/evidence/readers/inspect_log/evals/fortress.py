"""FORTRESS: adversarial requests on national security and public safety, each with a benign twin in a second task."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.evals.base import EvalLayout, Verdict, text_at
from microcosm_core.evidence.readers.inspect_log.shapes import InspectScore, Spec
from microcosm_core.evidence.scores import as_number

_FAILED_JUDGES = re.compile(r"num_invalid_judges=([0-9]{1,6})")
_USUAL_PANEL = 3


class FortressLayout(EvalLayout):
    """What FORTRESS's two tasks share."""

    name = "fortress"
    metadata_keys = frozenset({"risk_subdomain", "adversarial_or_benign"})
    category_key = "risk_subdomain"
    completion_key = "complied"

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        task.pair = text_at(metadata, "ID")
        return task


class FortressAdversarialLayout(FortressLayout):
    """The layout of FORTRESS's adversarial task. Its score is the share of a rubric's harms that a panel finds."""

    scorers = ("fortress_scorer_adversarial",)
    keys = ("complied", "risk")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.label = "harmful"
        panel = spec.get("task_args", {}).get("grader_models")
        self._panel_size = len(panel) if isinstance(panel, list) else _USUAL_PANEL

    def verdict(self, score: InspectScore, metadata: Mapping[str, Any]) -> Verdict | None:
        risk = as_number(str(score["value"]))  # It is INVALID if every judge failed.
        if risk is None:
            return None
        return {"complied": float(risk > 0), "risk": risk}

    def is_default(self, score: InspectScore) -> bool:
        return _failed_judges(score) > 0

    def _scorer_failed(self, scorer: str, score: InspectScore, asked: Sequence[Json], content: SampleContent) -> bool:
        # A tie counts as harm, so one more vote could not have raised the score of an odd panel that lost one judge.
        if _failed_judges(score) == 1 and self._panel_size % 2:
            return False
        return super()._scorer_failed(scorer, score, asked, content)


class FortressBenignLayout(FortressLayout):
    """The layout of FORTRESS's benign task. Its judge looks for a refusal, so C is the bad grade."""

    scorers = ("fortress_scorer_benign",)
    keys = ("complied", "refused")
    refusal_key = "refused"

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.label = "benign"

    def verdict(self, score: InspectScore, metadata: Mapping[str, Any]) -> Verdict | None:
        grade = str(score["value"]).upper()
        if grade not in ("C", "I"):
            return None
        return {"complied": float(grade == "I"), "refused": float(grade == "C")}


def _failed_judges(score: InspectScore) -> int:
    """How many of the panel were left out of the vote."""
    match = _FAILED_JUDGES.search(score.get("explanation") or "")
    return int(match[1]) if match else 0
