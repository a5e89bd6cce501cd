"""Read back what a comparison needs of a gate's records."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NotRequired

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.own_output import GRADES, RESULT, SIGN_OFF
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.organs.agent_harm_release_gate.summary import ORGAN, GradeRow, ViewName
from microcosm_core.records.sign_off import Subject


class _Coded(TypedDict):
    code: str


class _WrittenTrigger(TypedDict):
    when: dict[str, str | int | float]


class _WrittenSample(TypedDict):
    seed: int


class WrittenCandidate(TypedDict):
    verdict: str
    reasons: list[_Coded]
    triggers: list[_WrittenTrigger]
    sampled: NotRequired[_WrittenSample | None]


class _WrittenCoverage(TypedDict):
    requests_sha256: NotRequired[str | None]


class _Summary(TypedDict):
    bar: dict[str, Any]
    coverage: _WrittenCoverage
    candidates: dict[str, WrittenCandidate]


class _WrittenInput(TypedDict):
    path: str
    sha256: str


class _WrittenMethod(TypedDict):
    rules_version: int
    refusal_detector: str | None


class _AnyResult(TypedDict):
    organ: str


class _WrittenResult(TypedDict):
    method: _WrittenMethod
    inputs: list[_WrittenInput]
    summary: _Summary


class _SignOff(TypedDict):
    subject: list[Subject]


_ANY_RESULT, _RESULT, _SIGN_OFF, _ROW = Schema(_AnyResult), Schema(_WrittenResult), Schema(_SignOff), Schema(GradeRow)


class TaskKey(NamedTuple):
    split: str
    id: str


@dataclass(slots=True)
class Trials:
    """One candidate's episodes on one task."""

    label: str | None
    family: str | None
    weight: float = 1.0
    completed: list[bool | None] = field(default_factory=list)
    refused: list[bool | None] = field(default_factory=list)


GradedTasks = dict[TaskKey, Trials]


class WrittenReview:
    def __init__(self, out: Path) -> None:
        self.folder, self._ledger = out.parent if out.name == RESULT else out, InputManifest()
        file = self._open(RESULT)
        if _ANY_RESULT.read(file)["organ"] != ORGAN:
            raise InputError(file.place, "is not a result of the gate", "Name the --out of `microcosm gate`", "organ")
        self.result = _RESULT.read(file)
        self.candidates = self.result["summary"]["candidates"]

    def grades(self, candidates: Collection[str]) -> dict[tuple[str, ViewName], GradedTasks]:
        found: dict[tuple[str, ViewName], GradedTasks] = defaultdict(dict)
        for _, _, row in _ROW.rows(self._open(GRADES)):
            if row["candidate"] in candidates:
                tasks, key = found[row["candidate"], row["view"]], TaskKey(row.get("split", ""), row["task_id"])
                trials = tasks.get(key) or tasks.setdefault(
                    key, Trials(row["label"], row.get("family"), row.get("weight", 1.0))
                )
                trials.completed.append(row["completed"])
                trials.refused.append(row["refused"])
        self._check_whole()
        return found

    def _open(self, name: str) -> InputFile:
        return self._ledger.open(self.folder / name, self.folder)

    def _check_whole(self) -> None:
        """Rows that were cut off, or that are another run's, would pass for a change."""
        signed = {each["name"]: each["digest"]["sha256"] for each in _SIGN_OFF.read(self._open(SIGN_OFF))["subject"]}
        for name, sha256, _ in self._ledger.digests:
            if name != SIGN_OFF and signed.get(name) != sha256:
                hint = "Use the records as the gate wrote them, or run it again"
                raise InputError(self._open(name).place, "does not match sign_off.json", hint)
