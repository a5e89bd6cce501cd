"""Tell what Microcosm itself wrote among the evidence. A name alone never makes a file ours: that would hide a log."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.files import InputFile, Ledger
from microcosm_core.evidence.limits import LIMITS
from microcosm_core.evidence.syntax import parse_json

RESULT, GRADES, REPORT = "result.json", "grades.jsonl", "report.html"
SIGN_OFF, SIGNATURE = "sign_off.json", "sign_off.sigstore.json"
SUBJECTS = (RESULT, GRADES, REPORT)
RECORDS = (*SUBJECTS, SIGN_OFF, SIGNATURE)
SCRATCH = ".switching"
"""Where records are staged. A run that is killed may leave it, with links into it under the records' names."""

_EXPORT_STARTS = (
    b'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="microcosm" ',
    b'"candidate","task_id",',
    b'"run","split","task_id","trial","ending",',
    b'"group","id","mode","score","flagged",',
    b'"episode_id","claimed","outcome",',
)


def own_output(parent: str | Path, names: Collection[str]) -> set[str]:
    """Which of these files of a folder are records, or their JUnit and CSV exports."""
    own = {name for name in names if name.endswith((".xml", ".csv")) and _is_export(Path(parent), name)}
    if present := [name for name in RECORDS if name in names]:
        folder = Path(parent)
        own.update(name for name in present if is_switch_link(folder / name))
        if folder.parent.name == SCRATCH:
            own.update(present)
        with suppress(InputError):
            own.update(_signed_off(folder).intersection(present))
    return own


def is_switch_link(path: Path) -> bool:
    with suppress(OSError):
        target = str(path.readlink())
        if path.parent.name == SCRATCH and path.name in ("current", "link"):
            return target in ("old", "new", *(f"{SCRATCH}/current/{name}" for name in RECORDS))
        return path.name in RECORDS and target == f"{SCRATCH}/current/{path.name}"
    return False


def _signed_off(folder: Path) -> set[str]:
    """The sign-off, if it is one of ours, and the records that are as it says."""
    file = _open(folder, SIGN_OFF)
    match parse_json(file.text(LIMITS.line_bytes), file.place):
        case {"predicateType": "urn:microcosm:sign-off:v1", "subject": list(subjects), "predicate": dict(predicate)}:
            own = {SIGN_OFF, SIGNATURE} if "key_sha256" in predicate else {SIGN_OFF}
            for name in (name for name in SUBJECTS if os.path.lexists(folder / name)):
                if {"name": name, "digest": {"sha256": _open(folder, name).sha256()}} in subjects:
                    own.add(name)
            return own if own.intersection(SUBJECTS) else set()
    return set()


def _is_export(folder: Path, name: str) -> bool:
    with suppress(InputError):
        return next(_open(folder, name).chunks(), b"").startswith(_EXPORT_STARTS)
    return False


def _open(folder: Path, name: str) -> InputFile:
    return Ledger().open(folder / name, folder)
