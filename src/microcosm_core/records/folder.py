"""Write a review's records. Nothing in the folder changes until all of them are whole on disk."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from microcosm_core.evidence.errors import Place, UsageError
from microcosm_core.macro_tools.content_scan import Scanner
from microcosm_core.records.report import render_report
from microcosm_core.records.result import to_json
from microcosm_core.records.review import Review
from microcosm_core.records.sign_off import sign_off

SIGN_OFF = "sign_off.json"


def write_records(review: Review[Any], out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".staging-", dir=out) as staging:
            # The sign-off goes last: until it lands, the folder does not match any statement.
            for name in _stage(review, Path(staging)):
                Path(staging, name).replace(out / name)
    except OSError as error:
        raise UsageError(f"{out}: cannot write the records ({error.strerror}). Name another --out.") from None


def _stage(review: Review[Any], folder: Path) -> list[str]:
    scanner = review.privacy.scanner
    records = {
        "result.json": [to_json(review.result)],
        "grades.jsonl": review.grade_lines(),
        "report.html": [render_report(review)],
    }
    digests = {name: _write(folder / name, blocks, scanner) for name, blocks in records.items()}
    _write(folder / SIGN_OFF, [to_json(sign_off(review, digests))], scanner)
    return [*records, SIGN_OFF]


def _write(path: Path, blocks: Iterable[bytes], scanner: Scanner) -> str:
    digest = hashlib.sha256()
    with path.open("wb") as stream:
        for block in blocks:
            if hit := next(scanner.hits(Place(path.name), block), None):
                raise UsageError(
                    f"{path.name} would hold forbidden content ({scanner.redact(hit.rule)}), so no record was "
                    "written. Narrow that rule if it is your own; otherwise report a bug."
                )
            digest.update(block)
            stream.write(block)
        stream.flush()
        os.fsync(stream.fileno())
    return digest.hexdigest()
