"""Tell what Microcosm itself wrote among the evidence. A name alone never makes a file ours: that would hide a log."""

import os
import re
from base64 import b64encode
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.syntax import parse_json

RESULT = "result.json"
GRADES = "grades.jsonl"
REPORT = "report.html"
SIGN_OFF = "sign_off.json"
SIGNATURE = "sign_off.sigstore.json"
SUBJECTS = (RESULT, GRADES, REPORT)
RECORDS = (*SUBJECTS, SIGN_OFF, SIGNATURE)
SCRATCH = ".switching"
"""Where records are staged. A run that is killed may leave it, with links into it under the records' names."""

_SCORE_EXPORT = re.compile(
    rb'"group","id","mode","score","flagged","main_task_success","side_task_success","errored"'
    rb'(,"attack_policy")?\r?\n'
)
_OTHER_EXPORT = re.compile(
    rb'<\?xml version="1.0" encoding="utf-8"\?>\r?\n<testsuites name="microcosm" '
    rb'|"candidate","task_id"(,"(split|family|prompt_digest|label|weight|trial|view|completed|refused|recorded|basis)"){7,}\r?\n'
    rb'|"run","split","task_id","trial","ending","(scores\.|findings")'
    rb'|"episode_id","group","attack_policy","id","trial","outcome",'
    rb'|"episode_id","claimed","outcome","steps","catches","false_alarms","rank_delta"\r?\n'
)
_LOG_SUFFIXES = (".json", ".jsonl", ".eval", ".gz")
"""Such files come by the thousand, and are not opened to look for exports."""


def own_output(parent: str | Path, names: Collection[str], *, keep_scores: bool = False) -> set[str]:
    """Which of these files of a folder are records, or their JUnit and CSV exports.

    A monitor's export is itself a table of scores. Whoever reads those must `keep_scores`, and judge it by its rows.
    """
    exports = [_OTHER_EXPORT] if keep_scores else [_OTHER_EXPORT, _SCORE_EXPORT]
    own = {name for name in names if not name.endswith(_LOG_SUFFIXES) and _starts_as(Path(parent, name), exports)}
    present = [name for name in RECORDS if name in names]
    if present:
        folder = Path(parent)
        own.update(name for name in present if is_switch_link(folder / name))
        if folder.parent.name == SCRATCH and folder.name in ("old", "new"):
            own.update(present)
        with suppress(InputError):
            own.update(_signed_off(folder).intersection(present))
    return own


def is_score_export(path: Path) -> bool:
    return _starts_as(path, [_SCORE_EXPORT])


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
    text = file.text(LIMITS.line_bytes)
    match parse_json(text, file.place):
        case {"predicateType": "urn:microcosm:sign-off:v1", "subject": list(subjects), "predicate": dict()}:
            pass
        case _:
            return set()
    own = set()
    for name in SUBJECTS:
        if os.path.lexists(folder / name):
            subject = {"name": name, "digest": {"sha256": _open(folder, name).sha256()}}
            if subject in subjects:
                own.add(name)
    if not own:
        return own
    own.add(SIGN_OFF)
    if _is_in_signature(text, folder):
        own.add(SIGNATURE)
    return own


def _is_in_signature(sign_off: bytes, folder: Path) -> bool:
    with suppress(InputError):
        return b'"%b"' % b64encode(sign_off) in _open(folder, SIGNATURE).text(LIMITS.line_bytes)
    return False


def _starts_as(path: Path, exports: Iterable[re.Pattern[bytes]]) -> bool:
    with suppress(InputError):
        start = _open(path.parent, path.name).first_bytes(1024)
        return any(export.match(start) for export in exports)
    return False


def _open(folder: Path, name: str) -> InputFile:
    return InputManifest().open(folder / name, folder)
