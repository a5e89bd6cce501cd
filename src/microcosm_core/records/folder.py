"""Write a review's records. The folder holds the old ones or the new, never a mix."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from microcosm_core.evidence.errors import Place, UsageError
from microcosm_core.macro_tools.content_scan import Scanner
from microcosm_core.records.report import render_report
from microcosm_core.records.result import to_json
from microcosm_core.records.review import Review
from microcosm_core.records.sign_off import sign_off
from microcosm_core.records.switch import replacing

if TYPE_CHECKING:
    from microcosm_core.records.envelope import Signer

RESULT, GRADES, REPORT = "result.json", "grades.jsonl", "report.html"
SIGN_OFF, SIGNATURE = "sign_off.json", "sign_off.sigstore.json"
SUBJECTS = (RESULT, GRADES, REPORT)


def write_records(review: Review[Any], out: Path, signer: Signer | None = None) -> None:
    scanner = review.privacy.scanner
    try:
        with replacing(out, (*SUBJECTS, SIGN_OFF, SIGNATURE)) as staging:
            digests = {
                name: write_scanned(staging / name, blocks, scanner) for name, blocks in subjects_of(review).items()
            }
            statement = to_json(sign_off(review, digests, signer.fingerprint if signer else None))
            write_scanned(staging / SIGN_OFF, [statement], scanner)
            if signer:  # Not scanned: its payload has been, and base64 could trip a rule by chance.
                write_scanned(staging / SIGNATURE, [to_json(signer.bundle(statement))], None)
    except OSError as error:
        raise UsageError(f"{out}: cannot write the records ({error.strerror}). Name another --out.") from None


def subjects_of(review: Review[Any]) -> dict[str, Iterable[bytes]]:
    """The text of each record that the sign-off covers."""
    return {RESULT: [to_json(review.result)], GRADES: review.grade_lines(), REPORT: [render_report(review)]}


def write_scanned(path: Path, blocks: Iterable[bytes], scanner: Scanner | None, name: str | None = None) -> str:
    """Returns the SHA-256 of what was written. `name` is what an error calls the file."""
    digest = hashlib.sha256()
    with path.open("wb") as stream:
        for block in blocks:
            if scanner:
                refuse_forbidden(name or path.name, block, scanner)
            digest.update(block)
            stream.write(block)
        stream.flush()
        os.fsync(stream.fileno())
    return digest.hexdigest()


def refuse_forbidden(name: str, text: bytes, scanner: Scanner) -> None:
    if hit := next(scanner.hits(Place(name), text), None):
        lost = "no record was" if name in (*SUBJECTS, SIGN_OFF) else "it was not"
        raise UsageError(
            f"{name} would hold forbidden content ({scanner.redact(hit.rule)}), so {lost} "
            "written. Narrow that rule if it is your own; otherwise report a bug."
        )
