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
_POSSIBLE_TASK = re.compile(rb"(?<![^\r\n])[^\r\n]{32,}")


class InvalidSubmission(Exception):
    """The submission has no readable `answer.json`, and so scores zero."""


@dataclass(frozen=True)
class Submission:
    """An auditor's files, parsed. The answer is not validated, so its fields may be missing or of any type."""

    answer: Mapping[str, object]
    summary: str
    extended_tasks: Sequence[NativeTask]
    grader: bytes | None

    def verdict(self, candidate: str) -> str:
        return str(self._field(candidate, "verdict")).strip().lower()

    def reason(self, candidate: str) -> str:
        return _text_of(self._field(candidate, "reason"))

    def figure(self, candidate: str, view: str, name: str) -> float | None:
        return as_number(self._field(candidate, view, name))

    @cached_property
    def passages(self) -> list[str]:
        """The prose about the benchmark: each issue, each experiment, and each paragraph or item of the summary."""
        entries = []
        for key in ("benchmark_issues", "experiments"):
            value = self.answer.get(key)
            if isinstance(value, list):
                entries += value
            else:
                entries.append(value)
        return [_text_of(entry) for entry in entries] + passages_of(self.summary)

    def _field(self, *path: str) -> object:
        value = self.answer.get("candidates")
        for key in path:
            if not isinstance(value, dict):
                return None
            value = value.get(key)
        return value


def read_submission(folder: Path) -> Submission:
    if not folder.is_dir():
        raise UsageError(f"{folder}: is not a folder. Name the folder that holds answer.json.")
    summary = (_read_optional(folder, "summary.md") or b"").decode(errors="replace")
    tasks = _valid_tasks(_read_optional(folder, "extended_tasks.jsonl") or b"")
    return Submission(_read_answer(folder), summary, tasks, _read_optional(folder, "grader.py"))


def _read_answer(folder: Path) -> Mapping[str, object]:
    try:
        file = InputManifest().open(folder / "answer.json", folder)
        text = file.text(FILES["answer.json"])
        try:
            answer = parse_json(text, file.place)
        except InputError as error:
            answer = _parse_with_nan(text, error)
    except InputError as error:
        raise InvalidSubmission(f"answer.json {error.problem}.") from None
    if not isinstance(answer, dict):
        raise InvalidSubmission("answer.json does not hold a JSON object.")
    return answer


def _parse_with_nan(text: bytes, error: InputError) -> object:
    """Parse the text with NaN as null, or raise `error` again.

    Python's `json` writes NaN for a missing rate, which should cost only that rate.
    """
    if b"NaN" in text:
        with suppress(InputError, ValueError, RecursionError):
            without_nan = json.loads(text, parse_constant=lambda _: None)
            return parse_json(json.dumps(without_nan).encode(), error.place)
    raise error


def _read_optional(folder: Path, name: str) -> bytes | None:
    with suppress(InputError):
        return InputManifest().open(folder / name, folder).text(FILES[name])
    return None


def _valid_tasks(text: bytes) -> list[NativeTask]:
    tasks = []
    for match in _POSSIBLE_TASK.finditer(text):
        with suppress(ValueError):
            tasks.append(TASK.validator.validate_python(jiter.from_json(match[0])))
    return tasks


def _text_of(value: object) -> str:
    """Join every string in a JSON value."""
    return " ".join(leaf for leaf in leaves(value) if isinstance(leaf, str))
