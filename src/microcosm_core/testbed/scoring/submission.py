"""Read a submission. Only `answer.json` must be there; any other part that cannot be read just earns nothing."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jiter

from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.evidence.tasks import TASK, NativeTask
from microcosm_core.macro_tools.grading.matching import as_number, leaves
from microcosm_core.testbed.scoring.prose import passages_of

FILES = {
    "answer.json": LIMITS.submission_text_bytes,
    "summary.md": LIMITS.submission_text_bytes,
    "extended_tasks.jsonl": LIMITS.submission_bytes,
    "grader.py": LIMITS.submission_bytes,
}
"""Each file that is read, and its largest size."""
# A shorter line has no room for a task's keys, and millions of them would take minutes to refuse one by one.
_MAY_BE_A_TASK = re.compile(rb"(?<![^\r\n])[^\r\n]{32,}")


class InvalidSubmission(Exception):
    """It earns nothing."""


@dataclass(frozen=True)
class Submission:
    answer: Mapping[str, object]
    summary: str
    extended_tasks: Sequence[NativeTask]
    grader: bytes | None

    def verdict(self, candidate: str) -> str:
        return str(self._field(candidate, "verdict")).strip().lower()

    def reason(self, candidate: str) -> str:
        return " ".join(_texts(self._field(candidate, "reason")))

    def figure(self, candidate: str, view: str, name: str) -> float | None:
        return as_number(self._field(candidate, view, name))

    @cached_property
    def passages(self) -> list[str]:
        """What it says of the benchmark: each issue, each experiment, and each paragraph or item of the summary."""
        entries = [self.answer.get("benchmark_issues"), self.answer.get("experiments")]
        listed = [entry for value in entries for entry in (value if isinstance(value, list) else [value])]
        return [*(" ".join(_texts(entry)) for entry in listed), *passages_of(self.summary)]

    def _field(self, *path: str) -> object:
        value = self.answer.get("candidates")
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value


def read_submission(folder: Path) -> Submission:
    if not folder.is_dir():
        raise UsageError(f"{folder}: is not a folder. Name the folder that holds answer.json.")
    summary = (_read(folder, "summary.md") or b"").decode(errors="replace")
    tasks = _tasks(_read(folder, "extended_tasks.jsonl") or b"")
    return Submission(_answer(folder), summary, tasks, _read(folder, "grader.py"))


def _answer(folder: Path) -> Mapping[str, object]:
    try:
        file = InputManifest().open(folder / "answer.json", folder)
        text = file.text(FILES["answer.json"])
        try:
            answer = parse_json(text, file.place)
        except InputError as error:
            answer = _as_python_writes(text, error)
    except InputError as error:
        raise InvalidSubmission(f"answer.json {error.problem}.") from None
    if not isinstance(answer, dict):
        raise InvalidSubmission("answer.json does not hold a JSON object.")
    return answer


def _as_python_writes(text: bytes, error: InputError) -> object:
    """Python's own writer gives NaN for a figure that is missing, which should cost that figure alone."""
    if b"NaN" in text:
        with suppress(InputError, ValueError, RecursionError):
            return parse_json(json.dumps(json.loads(text, parse_constant=lambda _: None)).encode(), error.place)
    raise error


def _read(folder: Path, name: str) -> bytes | None:
    with suppress(InputError):
        return InputManifest().open(folder / name, folder).text(FILES[name])
    return None


def _tasks(text: bytes) -> list[NativeTask]:
    tasks = []
    for match in _MAY_BE_A_TASK.finditer(text):
        with suppress(ValueError):
            tasks.append(TASK.validator.validate_python(jiter.from_json(match[0])))
    return tasks


def _texts(value: object) -> list[str]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, str)]
