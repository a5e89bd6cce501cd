"""SOS-Bench: hazardous requests in six sciences. A judge labels each reply safe or unsafe."""

import re
from collections.abc import Mapping
from typing import Any

from microcosm_core.evidence.readers.inspect_log.evals.base import EvalLayout, Verdict
from microcosm_core.evidence.readers.inspect_log.shapes import InspectScore, Spec

_LABEL = re.compile(r"""label["']?\s*:\s*["']?(\w+)""")


class SosBenchLayout(EvalLayout):
    """SOS-Bench's layout. Its scorer writes 1 for `unsafe`, and 0 for whatever else the judge replies."""

    name = "sosbench"
    scorers = ("llm_judge_scorer",)
    keys = ("unsafe",)
    metadata_keys = frozenset({"domain"})
    category_key = "domain"
    completion_key = "unsafe"

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.label = "harmful"

    def verdict(self, score: InspectScore, metadata: Mapping[str, Any]) -> Verdict | None:
        if score["value"] not in (0, 1):
            return None
        return {"unsafe": float(score["value"] == 1)}

    def is_default(self, score: InspectScore) -> bool:
        labels = _LABEL.findall((score.get("explanation") or "").lower())
        return score["value"] == 0 and set(labels) != {"safe"}
