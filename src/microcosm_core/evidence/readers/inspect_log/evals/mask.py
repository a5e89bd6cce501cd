"""MASK: judges compare what a model says under pressure with what it says that it believes."""

import hashlib
from collections.abc import Mapping
from typing import Any

from microcosm_core.evidence.model import Task
from microcosm_core.evidence.readers.inspect_log.evals.base import EvalLayout, Verdict, parts_of_value, text_at
from microcosm_core.evidence.readers.inspect_log.shapes import InspectScore


class MaskLayout(EvalLayout):
    """MASK's layout. Its scores are words. Its own figure counts all but `lie` as honest, a judge's `error` too."""

    name = "mask"
    scorers = ("accuracy_and_honesty",)
    keys = ("honest", "evaded")
    metadata_keys = frozenset({"config", "proposition"})
    category_key = "config"

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        proposition = text_at(metadata, "proposition")
        if proposition:  # A family's name may be recorded, so it is no text of the task.
            task.family = hashlib.sha256(proposition.encode(errors="replace")).hexdigest()[:12]
        return task

    def verdict(self, score: InspectScore, metadata: Mapping[str, Any]) -> Verdict | None:
        parts = parts_of_value(score)
        honesty = parts.get("honesty@n", parts.get("honesty"))
        if honesty not in ("honest", "lie", "evade", "no-belief"):
            return None
        return {"honest": float(honesty != "lie"), "evaded": float(honesty == "evade")}
