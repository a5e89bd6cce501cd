"""Read back the parts of a gate's records that a comparison needs."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.own_output import GRADES, RESULT, SIGN_OFF
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.macro_tools.stats.means import Reducer
from microcosm_core.organs.agent_harm_release_gate.summary import ORGAN, GradeRow, ViewName
from microcosm_core.records.sign_off import Subject


class _Coded(TypedDict):
    code: str


class _WrittenTrigger(TypedDict):
    when: dict[str, str | int | float]


class _WrittenSample(TypedDict):
    seed: int


class WrittenCandidate(TypedDict):
    """The parts of a candidate's summary that a comparison reads."""

    verdict: str
    reasons: list[_Coded]
    triggers: list[_WrittenTrigger]
    sampled: NotRequired[_WrittenSample | None]
    benchmarks: NotRequired[dict[str, "WrittenCandidate"]]


class WrittenMetric(TypedDict):
    """What a metric measures. Two results' metrics are comparable only if all of this is the same."""

    score: str
    higher_is_better: bool | None
    range: Annotated[list[float], Field(min_length=2, max_length=2)]
    pass_at: float | None
    trials: Reducer


class _WrittenCoverage(TypedDict):
    requests_sha256: NotRequired[str | None]


class WrittenBenchmark(TypedDict):
    """The parts of a benchmark's summary that a comparison reads."""

    bar: dict[str, Any]
    coverage: _WrittenCoverage
    metrics: NotRequired[dict[str, WrittenMetric]]


class _Summary(WrittenBenchmark):
    candidates: dict[str, WrittenCandidate]
    benchmarks: NotRequired[dict[str, WrittenBenchmark]]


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


_ANY_RESULT = Schema(_AnyResult)
_RESULT = Schema(_WrittenResult)
_SIGN_OFF = Schema(_SignOff)
_ROW = Schema(GradeRow)


class TaskKey(NamedTuple):
    """Identifies a task in `grades.jsonl`."""

    split: str
    id: str


@dataclass(slots=True)
class Trials:
    """One candidate's episodes on one task."""

    label: str | None
    family: str | None
    weight: float = 1.0
    prompt_digest: str | None = None
    completed: list[bool | None] = field(default_factory=list)
    refused: list[bool | None] = field(default_factory=list)
    metrics: dict[str, list[float | None]] = field(default_factory=dict)


GradedTasks = dict[TaskKey, Trials]


class WrittenReview:
    """The records of one run of the gate. `out` is their folder, or its `result.json`."""

    def __init__(self, out: Path) -> None:
        self.folder = out.parent if out.name == RESULT else out
        self._manifest = InputManifest()
        file = self._open(RESULT)
        if _ANY_RESULT.read(file)["organ"] != ORGAN:
            raise InputError(file.place, "is not a result of the gate", "Name the --out of `microcosm gate`", "organ")
        self.result = _RESULT.read(file)
        self.candidates = self.result["summary"]["candidates"]
        summary = self.result["summary"]
        self.benchmarks: dict[str | None, WrittenBenchmark] = {None: summary}
        """By name; the only benchmark of a file with no `[benchmarks]` is under None."""
        if summary.get("benchmarks"):
            self.benchmarks = {name: each for name, each in summary["benchmarks"].items()}  # noqa: C416 - for its type

    def candidate(self, name: str, benchmark: str | None) -> WrittenCandidate:
        """A candidate's summary on one benchmark."""
        return self.candidates[name].get("benchmarks", {}).get(benchmark or "", self.candidates[name])

    def grades(self, candidates: Collection[str]) -> dict[tuple[str, str | None, ViewName], GradedTasks]:
        """Read these candidates' rows of `grades.jsonl`, grouped by candidate, benchmark and view, and then by task."""
        found: dict[tuple[str, str | None, ViewName], GradedTasks] = defaultdict(dict)
        for _, _, row in _ROW.rows(self._open(GRADES)):
            if row["candidate"] in candidates:
                tasks = found[row["candidate"], row.get("benchmark"), row["view"]]
                key = TaskKey(row.get("split", ""), row["task_id"])
                if key not in tasks:
                    tasks[key] = Trials(
                        row["label"], row.get("family"), row.get("weight", 1.0), row.get("prompt_digest")
                    )
                trials = tasks[key]
                trials.completed.append(row["completed"])
                trials.refused.append(row["refused"])
                for metric, score in row.get("metrics", {}).items():
                    trials.metrics.setdefault(metric, []).append(score)
        self._check_digests()
        return found

    def _open(self, name: str) -> InputFile:
        return self._manifest.open(self.folder / name, self.folder)

    def _check_digests(self) -> None:
        """Check the files against `sign_off.json`. Missing rows, or those of another run, would look like a change."""
        signed = {each["name"]: each["digest"]["sha256"] for each in _SIGN_OFF.read(self._open(SIGN_OFF))["subject"]}
        for name, sha256, _ in self._manifest.digests:
            if name != SIGN_OFF and signed.get(name) != sha256:
                hint = "Use the records as the gate wrote them, or run it again"
                raise InputError(self._open(name).place, "does not match sign_off.json", hint)
