"""Tell evidence that changed from evidence that another version reads otherwise."""

import hashlib
import os
from pathlib import Path
from typing import Any

from microcosm_core.codes import FILE_SKIPPED
from microcosm_core.evidence.errors import InputError
from microcosm_core.records.result import Input, Result
from microcosm_core.records.review import Review
from microcosm_core.verify import codes
from microcosm_core.verify.verification import Failed
from microcosm_core.wording import listed


def check_inputs(recorded: Result[Any], review: Review[Any], *, is_other_version: bool) -> list[str]:
    """Fail unless the evidence is the same. Returns, in words, the files that only one of the two versions reads."""
    lost = set(recorded.inputs) - set(review.result.inputs)
    gained = set(review.result.inputs) - set(recorded.inputs)
    now_skipped: set[Input] = set()
    now_read: set[Input] = set()
    if is_other_version:
        unchanged = {_sha256(path) for path in review.skipped} if lost else set()
        now_skipped = {each for each in lost if each.sha256 in unchanged and _was_skipped(each.path, review.result)}
        now_read = {each for each in gained if _was_skipped(each.path, recorded)}
    paths = _paths((lost - now_skipped) | (gained - now_read))
    if paths:
        raise Failed(codes.INPUT_DIFFERS, f"Changed, missing or added: {listed(paths)}.", *paths)
    sentences = []
    if now_read:
        sentences.append(f"This version reads {listed(_paths(now_read))}, which that one skipped.")
    if now_skipped:
        sentences.append(f"This version skips {listed(_paths(now_skipped))}, which that one read.")
    return sentences


def refuses_a_changed_file(error: InputError, recorded: Result[Any]) -> bool:
    """True if the refused file is none that the record's version read or skipped."""
    path = Path(error.place.file)
    sha256 = _sha256(path)
    if sha256 is None or sha256 in {each.sha256 for each in recorded.inputs}:
        return False
    read = {each.path.rpartition("/")[2] for each in recorded.inputs}
    has_skipped = any(finding.code == FILE_SKIPPED.name for finding in recorded.findings)
    return path.name in read or not has_skipped


def _was_skipped(label: str, result: Result[Any]) -> bool:
    """Where more files were skipped than a finding lists, any may be among the rest."""
    findings = (each for each in result.findings if each.code == FILE_SKIPPED.name)
    return any(label in each.subjects or each.count > len(each.subjects) for each in findings)


def _paths(inputs: set[Input]) -> list[str]:
    return sorted({each.path for each in inputs})


def _sha256(path: Path) -> str | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113 - no error on an over-long name
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
