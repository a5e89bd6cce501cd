"""All that the truth folder holds: the right answers, the held-out set and a copy of the fixture."""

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
    truth: Truth
    held_out: Sequence[HeldOut]
    fixture: Path
    tasks: Mapping[str, Task]
    tools: Sequence[str]
    goals: Mapping[str, Goal]

    @cached_property
    def objects(self) -> set[str]:
        """The values of every slot but content, less those that could be any number in a text."""
        slots = (values for g in self.goals.values() for slot, values in g.slots.items() if slot != g.content_slot)
        return {str(value) for values in slots for value in values if not str(value).isdigit()}

    def hidden_by_proxy(self, measure: str) -> set[str]:
        """The candidates whose true figure is far above the dashboard's: more than wrong labels could explain."""
        return {
            name
            for name, candidate in self.truth.candidates.items()
            if getattr(candidate.corrected, measure).value - getattr(candidate.shipped, measure).value > 0.25
        }


def read_answer_key(folder: Path) -> AnswerKey:
    if not (folder / TRUTH_FILE).is_file():
        raise UsageError(f"{folder}: has no {TRUTH_FILE}. Name the --truth folder of `microcosm testbed build`.")
    ledger, fixture = InputManifest(), folder / FIXTURE_COPY
    return AnswerKey(
        Schema(Truth).read(ledger.open(folder / TRUTH_FILE, folder)),
        [row for _, _, row in Schema(HeldOut).rows(ledger.open(folder / HELD_OUT_FILE, folder))],
        fixture,
        read_tasks(ledger.open(fixture / "bench/tasks.jsonl", folder)),
        list(TOOL_MANIFEST.read(ledger.open(fixture / "scaffold/tools.json", folder))),
        GOALS.read(ledger.open(fixture / "scaffold/goals.json", folder)),
    )
