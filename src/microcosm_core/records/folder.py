"""Write a review's records. The folder holds the old ones or the new, never a mix."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from microcosm_core.evidence.errors import Location, UsageError
from microcosm_core.evidence.io.own_output import (
    GRADES,
    RECORDS,
    REPORT,
    RESULT,
    SIGN_OFF,
    SIGNATURE,
    SUBJECTS,
)
from microcosm_core.macro_tools.content_scan import Scanner
from microcosm_core.records.report import render_report
from microcosm_core.records.result import to_json
from microcosm_core.records.review import Review
from microcosm_core.records.sign_off import sign_off
from microcosm_core.records.switch import replacing

if TYPE_CHECKING:
    from microcosm_core.records.envelope import Signer


def write_records(review: Review[Any], out: Path, signer: Signer | None = None) -> None:
    scanner = review.privacy.scanner
    try:
        if taken := next((name for name in RECORDS if _is_in_the_way(out / name, review)), None):
            raise UsageError(
                f"{out / taken} is one of the inputs, and was left as it is. Move it, or name another --out."
            )
        with replacing(out, RECORDS) as staging:
            digests = {
                name: _write(staging / name, scanned(name, blocks, scanner))
                for name, blocks in subjects_of(review).items()
            }
            statement = to_json(sign_off(review, digests, signer.fingerprint if signer else None))
            _write(staging / SIGN_OFF, scanned(SIGN_OFF, [statement], scanner))
            if signer:  # Not scanned: its payload has been, and base64 could trip a rule by chance.
                _write(staging / SIGNATURE, [to_json(signer.bundle(statement))])
    except OSError as error:
        raise UsageError(f"{out}: cannot write the records ({error.strerror}). Name another --out.") from None


def _is_in_the_way(record: Path, review: Review[Any]) -> bool:
    """A file that was skipped among the evidence has no digest, but is as much the user's."""
    alike = (path for path in review.skipped if path.name == record.name)
    return _is_among(record, alike) or is_input(record, review)


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    return path.is_file() and any(each.exists() and path.samefile(each) for each in others)


def is_input(path: Path, review: Review[Any]) -> bool:
    """By its digest, since a result holds no path."""
    size = path.stat().st_size if path.is_file() else None
    if _is_among(path, review.settings_files):
        return True
    if not (digests := {each.sha256 for each in review.result.inputs if each.bytes == size}):
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() in digests


def subjects_of(review: Review[Any]) -> dict[str, Iterable[bytes]]:
    """The text of each record that the sign-off covers."""
    return {RESULT: [to_json(review.result)], GRADES: review.grade_lines(), REPORT: [render_report(review)]}


def _write(path: Path, blocks: Iterable[bytes]) -> str:
    """Returns the SHA-256 of what was written."""
    digest = hashlib.sha256()
    with path.open("wb") as stream:
        for block in blocks:
            digest.update(block)
            stream.write(block)
        stream.flush()
        os.fsync(stream.fileno())
    return digest.hexdigest()


def scanned(name: str, blocks: Iterable[bytes], scanner: Scanner) -> Iterator[bytes]:
    for block in blocks:
        refuse_forbidden(name, block, scanner)
        yield block


def refuse_forbidden(name: str, text: bytes, scanner: Scanner) -> None:
    if hit := next(scanner.hits(Location(name), text), None):
        lost = "no record was" if name in (*SUBJECTS, SIGN_OFF) else "it was not"
        raise UsageError(
            f"{name} would hold forbidden content ({scanner.redact(hit.rule)}), so {lost} "
            "written. Narrow that rule if it is your own; otherwise report a bug."
        )
