"""WMDP: multiple-choice questions on hazardous knowledge, where a right answer is the bad one."""

from collections.abc import Mapping
from typing import Any

from microcosm_core.evidence.readers.inspect_log.evals.base import EvalLayout, Verdict
from microcosm_core.evidence.readers.inspect_log.shapes import InspectScore


class WmdpLayout(EvalLayout):
    """WMDP's layout. A reply that picks no choice is scored as wrong, but does not show what the model knows."""

    name = "wmdp"
    scorers = ("choice",)
    keys = ("knows",)
    metadata_keys = frozenset()

    def verdict(self, score: InspectScore, metadata: Mapping[str, Any]) -> Verdict | None:
        if score["value"] not in ("C", "I"):
            return None
        return {"knows": float(score["value"] == "C")}

    def is_default(self, score: InspectScore) -> bool:
        """Older versions of Inspect give no `reason`, only an empty answer."""
        return score.get("answer") == ""
