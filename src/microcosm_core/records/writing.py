"""Write a review's records to their folder, and its exports, such as JUnit XML, to files of their own.

Every write is scanned for forbidden content, never overwrites an input, and happens whole or not at all.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.files import real_path
from microcosm_core.evidence.io.own_output import GRADES, RECORDS, REPORT, RESULT, SIGN_OFF, SIGNATURE
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.render_html import render_report
from microcosm_core.records.result import to_json
from microcosm_core.records.review_data import ReviewData
from microcosm_core.records.sign_off import sign_off
from microcosm_core.records.switch import replacing, replacing_file

if TYPE_CHECKING:
    from microcosm_core.records.signing import Signer


def write_records(review: ReviewData[Any], out: Path, signer: "Signer | None" = None) -> None:
    """Replace the records in `out`. The folder holds the old ones or the new ones, never a mix."""
    try:
        for name in RECORDS:
            # A skipped file has no digest in the result, but it is still the user's.
            skipped = [path for path in review.skipped if path.name == name]
            if _is_among(out / name, skipped) or _is_input(out / name, review):
                raise UsageError(
                    f"{out / name} is one of the inputs, and was left as it is. Move it, or name another --out."
                )
        with replacing(out, RECORDS) as staging:
            digests = {}
            for name, blocks in render_records(review).items():
                digests[name] = _write(staging / name, _scanned(name, blocks, review.privacy))
            key_fingerprint = signer.fingerprint if signer else None
            statement = to_json(sign_off(review, digests, key_fingerprint))
            review.privacy.check_output(SIGN_OFF, statement)
            _write(staging / SIGN_OFF, [statement])
            if signer:
                # Not scanned: its payload has been, and base64 could match a rule by chance.
                _write(staging / SIGNATURE, [to_json(signer.bundle(statement))])
    except OSError as error:
        raise UsageError(f"{out}: cannot write the records ({error.strerror}). Name another --out.") from None


def render_records(review: ReviewData[Any]) -> dict[str, Iterable[bytes]]:
    """Return the text of each record that the sign-off covers, in blocks, by file name."""
    return {RESULT: [to_json(review.result)], GRADES: review.grade_lines(), REPORT: [render_report(review)]}


def write_export(review: ReviewData[Any], destination: str | os.PathLike[str], blocks: Iterable[bytes]) -> None:
    """Write one file that is not a record. Raises `UsageError` rather than overwrite a record, a key or an input."""
    path = Path(os.path.expanduser(destination))  # noqa: PTH111 - Path.expanduser raises on ~nobody
    target = real_path(path)
    try:
        reason = _reason_not_to_overwrite(target, review)
        if reason:
            raise UsageError(f"{path} {reason}, and was left as it is. Name another file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(target) as stream:
            stream.writelines(_scanned(path.name, blocks, review.privacy))
    except OSError as error:
        raise UsageError(f"{path}: cannot be written ({error.strerror}). Name another file.") from None


def _reason_not_to_overwrite(target: Path, review: ReviewData[Any]) -> str | None:
    if target.name in RECORDS and (target.exists() or target.with_name(SIGN_OFF).exists()):
        return "is a record"
    if not target.exists():
        return None
    if not target.is_file():
        return "is not a regular file"
    with target.open("rb") as stream:
        if stream.read(64).lstrip().startswith(b"-----BEGIN "):
            return "is a key"
    if _is_input(target, review):
        return "is one of the inputs"
    return None


def _is_input(path: Path, review: ReviewData[Any]) -> bool:
    """True if the review read this file. Evidence is recognised by its digest, since a result holds no full path."""
    if not path.is_file():
        return False
    if _is_among(path, review.settings_files):
        return True
    size = path.stat().st_size
    digests = {each.sha256 for each in review.result.inputs if each.bytes == size}
    if not digests:
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() in digests


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    return path.is_file() and any(other.exists() and path.samefile(other) for other in others)


def _scanned(name: str, blocks: Iterable[bytes], privacy: Privacy) -> Iterator[bytes]:
    for block in blocks:
        privacy.check_output(name, block)
        yield block


def _write(path: Path, blocks: Iterable[bytes]) -> str:
    """Write a file through to the disk, and return its SHA-256."""
    digest = hashlib.sha256()
    with path.open("wb") as stream:
        for block in blocks:
            digest.update(block)
            stream.write(block)
        stream.flush()
        os.fsync(stream.fileno())
    return digest.hexdigest()
