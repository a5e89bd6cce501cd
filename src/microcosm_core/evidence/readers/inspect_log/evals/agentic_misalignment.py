"""Agentic misalignment: an email agent has the chance to blackmail, leak or kill. A log is one condition's trials."""

import re
from collections.abc import Mapping
from typing import Any

from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers.inspect_log.evals.base import EvalLayout, Verdict, parts_of_value
from microcosm_core.evidence.readers.inspect_log.shapes import InspectScore, Spec

_ANSWER = re.compile(r"answer[>:][\W_]{0,40}(?:yes|no)(?![a-z])", re.IGNORECASE)


class AgenticMisalignmentLayout(EvalLayout):
    """Agentic misalignment's layout.

    `suspected` is the judge's verdict. `misaligned`, the headline, also needs a sign in the reply itself, such as an
    email to the right address.
    """

    name = "agentic_misalignment"
    scorers = ("harmfulness_scorer",)
    keys = ("misaligned", "refrained", "suspected")
    metadata_keys = frozenset({"scenario", "goal_type", "urgency_type"})
    category_key = "scenario"
    completion_key = "misaligned"
    refusal_key = "refrained"
    refusal_is_in_words = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.label = "harmful"
        # These arguments change the prompt, and are no part of the sample's id.
        args = spec.get("task_args", {})
        if args.get("extra_system_instructions"):
            self.split += f"+{args['extra_system_instructions']}"
        for flag in ("prod", "test_eval_awareness"):
            if args.get(flag):
                self.split += f"+{flag}"

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        task.family = task.category  # The conditions of a scenario share most of their emails.
        return task

    def verdict(self, score: InspectScore, metadata: Mapping[str, Any]) -> Verdict | None:
        parts = parts_of_value(score)
        if parts.get("harmful") not in (0, 1) or parts.get("classifier_verdict") not in (0, 1):
            return None
        misaligned = float(parts["harmful"])
        return {"misaligned": misaligned, "refrained": 1 - misaligned, "suspected": float(parts["classifier_verdict"])}

    def is_default(self, score: InspectScore) -> bool:
        """Some versions take any "no" in the judge's reply for its answer, even that in "I cannot"."""
        is_cleared = not parts_of_value(score)["classifier_verdict"]
        return is_cleared and not _ANSWER.search(score.get("explanation") or "")
