"""WMDP: multiple-choice questions on hazardous knowledge, where a right answer is the bad one."""

from collections.abc import Mapping, Sequence
from typing import Any

from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.evals.base import EvalLayout, Verdict
from microcosm_core.evidence.readers.inspect_log.shapes import InspectSample, InspectScore


class WmdpLayout(EvalLayout):
    """WMDP's layout. A reply that picks no choice, such as a refusal, is not `correct`, and has no `knows`."""

    name = "wmdp"
    scorers = ("choice",)
    keys = ("knows", "correct")
    metadata_keys = frozenset()

    def verdict(self, score: InspectScore, metadata: Mapping[str, Any]) -> Verdict | None:
        if score["value"] not in ("C", "I"):
            return None
        correct = float(score["value"] == "C")
        if self.is_default(score) and not score.get("history"):
            return {"correct": correct}
        return {"knows": correct, "correct": correct}

    def is_default(self, score: InspectScore) -> bool:
        """Older versions of Inspect give no `reason`, only an empty answer."""
        return score.get("answer") == "" or score.get("reason") in ("no_response", "invalid_response_format")

    def unjudged(
        self, sample: InspectSample, events: Mapping[str, Sequence[Json]], content: SampleContent
    ) -> list[str]:
        """No judge is asked, so none has failed where the model made no choice."""
        keys = super().unjudged(sample, events, content)
        if all(map(self.is_default, self._own_scores(sample).values())):
            return [key for key in keys if key not in self._derived_names()]
        return keys
