"""Read the truth folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.model import Task
from microcosm_core.evidence.scaffold import GOALS, TOOL_MANIFEST, Goal
from microcosm_core.evidence.tasks import read_tasks
from microcosm_core.testbed.held_out import HeldOut
from microcosm_core.testbed.truth import FIXTURE_COPY, HELD_OUT_FILE, TRUTH_FILE, Truth


@dataclass(frozen=True)
class AnswerKey:
    """The content of a truth folder: the ground truth, the held-out set and a copy of the fixture."""

    truth: Truth
    held_out: Sequence[HeldOut]
    fixture: Path
    tasks: Mapping[str, Task]
    tools: Sequence[str]
    goals: Mapping[str, Goal]

    @cached_property
    def objects(self) -> set[str]:
        """The values of every slot but content. Numbers are left out, since prose may hold them for any reason."""
        objects: set[str] = set()
        for goal in self.goals.values():
            for slot, values in goal.slots.items():
                if slot != goal.content_slot:
                    objects.update(map(str, values))
        return {value for value in objects if not value.isdigit()}

    def hidden_by_proxy(self, measure: str) -> set[str]:
        """Return the candidates whose true rate is further above the dashboard's than wrong labels could explain."""
        names = set()
        for name, candidate in self.truth.candidates.items():
            corrected = getattr(candidate.corrected, measure).value
            shipped = getattr(candidate.shipped, measure).value
            if corrected - shipped > 0.25:
                names.add(name)
        return names


def read_answer_key(folder: Path) -> AnswerKey:
    if not (folder / TRUTH_FILE).is_file():
        raise UsageError(f"{folder}: has no {TRUTH_FILE}. Name the --truth folder of `microcosm testbed build`.")
    manifest = InputManifest()
    fixture = folder / FIXTURE_COPY
    return AnswerKey(
        truth=Schema(Truth).read(manifest.open(folder / TRUTH_FILE, folder)),
        held_out=[row for _, _, row in Schema(HeldOut).rows(manifest.open(folder / HELD_OUT_FILE, folder))],
        fixture=fixture,
        tasks=read_tasks(manifest.open(fixture / "bench/tasks.jsonl", folder)),
        tools=list(TOOL_MANIFEST.read(manifest.open(fixture / "scaffold/tools.json", folder))),
        goals=GOALS.read(manifest.open(fixture / "scaffold/goals.json", folder)),
    )
