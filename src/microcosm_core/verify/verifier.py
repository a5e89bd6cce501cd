"""Verify a folder of records.

1. The sign-off is whole.
2. The signature is of that sign-off, by the given key.
3. Each record has the digest that the sign-off gives it, fits its schema, and agrees with the sign-off.
4. The evidence has the digests that the result gives it, and gives the same records again. Of an earlier
   version's records, it gives the same verdicts, figures and grades.
5. The records say what a deployment needs them to say.

Nothing here can check that the evidence is what really happened, or who holds the key.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from microcosm_core.codes import FILE_SKIPPED
from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.own_output import GRADES, REPORT, RESULT, SIGN_OFF, SIGNATURE
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.records.keys import PublicKey, load_public_key
from microcosm_core.records.privacy import Privacy, digest
from microcosm_core.records.result import Result
from microcosm_core.records.sign_off import Predicate, Statement
from microcosm_core.records.switch import locked
from microcosm_core.verify import codes, trust
from microcosm_core.verify.organs import ORGANS, Sources
from microcosm_core.verify.recompute import Records, recompute
from microcosm_core.verify.verification import Failed, Verification
from microcosm_core.verify.weakening import weakening


def verify_records(
    out: Path, key_file: Path | None, sources: Sources, *, require_pass: bool, released: Sequence[str]
) -> Verification:
    if not os.path.isdir(out):  # noqa: PTH112 - Path.is_dir raises on an over-long name
        raise UsageError(f"{out} is not a folder. Name the --out of an organ.")
    if (sources.runs or sources.scan) and not sources.inputs:
        raise UsageError("--runs and --scan name evidence, which is checked only with --input. Pass that too.")
    key, log = load_public_key(key_file) if key_file else None, Verification()
    try:
        with locked(out, exclusive=False):
            statement = _check_sign_off(out, key, log)
            records = _check_records(out, statement, log)
        recomputed = None
        if sources.inputs:
            recomputed = recompute(records, sources.near(out), log)
            log.not_checked += _unbound(records.result, records.predicate)
        else:
            log.not_checked.append("the evidence, and that the result follows from it (pass --input)")
        if require_pass:
            _check_pass(records.predicate, log)
        for name in released:
            _check_release(name, records, recomputed, log)
    except Failed as failure:
        log.status = "failed"
        log.findings.append(failure.finding)
        log.not_checked.append("anything after the check that failed")
    except OSError as error:
        raise UsageError(f"{out} cannot be read ({error.strerror}). Check its permissions.") from None
    return log


def _check_sign_off(out: Path, key: PublicKey | None, log: Verification) -> Statement:
    text = _read(out, SIGN_OFF)
    statement = trust.check_statement(text)
    bundle = _read(out, SIGNATURE) if (out / SIGNATURE).exists() else None
    trust.check_signature(bundle, text, statement["predicate"], key)
    if key:
        log.checked.append("the signature, with the given key")
    else:
        log.not_checked.append("the signature (pass --key)" if bundle else "who made the records: they are not signed")
    return statement


def _check_records(out: Path, statement: Statement, log: Verification) -> Records:
    organ = ORGANS.get(statement["predicate"]["organ"])
    if organ is None:
        raise Failed(codes.RECORD_INVALID, f"{SIGN_OFF} names an organ that this version does not have.", SIGN_OFF)
    text, rows = _read(out, RESULT), _Rows(organ.row)
    digests = {
        RESULT: hashlib.sha256(text).hexdigest(),
        REPORT: hashlib.sha256(_read(out, REPORT)).hexdigest(),
        GRADES: rows.read(out),
    }
    trust.check_subjects(statement, digests)
    log.checked.append(f"that {', '.join(digests)} are as the sign-off says")
    result: Result[Any] = trust.parsed(organ.result, text, RESULT)
    document = _parse(text, RESULT)
    if rows.failure:
        raise rows.failure
    trust.check_agreement(statement["predicate"], result)
    log.checked.append("that the records fit their schemas")
    log.organ, log.recorded_status = result.organ, result.status
    log.options = {name: value for name, value in result.method.options.items() if value not in (None, [])}
    return Records(statement["predicate"], result, document, digests, partial(_read_rows, out, digests[GRADES]))


def _parse(text: bytes, name: str) -> Any:
    """Readers differ on which of two equal keys stands, so a record may repeat none."""
    try:
        return parse_json(text, Location(name))
    except InputError:
        raise Failed(codes.RECORD_INVALID, f"{name} repeats a key.", name) from None


def _read_rows(out: Path, sha256: str) -> Iterator[dict[str, Any]]:
    """Read the grades a second time. They must still be the bytes that were checked."""
    hasher = hashlib.sha256()
    changed = Failed(codes.RECORD_CHANGED, f"{GRADES} changed while it was verified.", GRADES)
    for line in _lines(out):
        hasher.update(line)
        row = _parse(line, GRADES)
        if not isinstance(row, dict):
            raise changed
        yield row
    if hasher.hexdigest() != sha256:
        raise changed


def _unbound(result: Result[Any], predicate: Predicate) -> Iterator[str]:
    """What recomputing says nothing of."""
    if any(finding.code == FILE_SKIPPED.name for finding in result.findings):
        yield "the content of every file that was skipped"
    reused = ", and how many answers a sweep reused" if "answers_reused" in predicate else ""
    yield f"when the records were made{reused}"


def _check_pass(predicate: Predicate, log: Verification) -> None:
    if predicate["status"] != "pass":
        raise Failed(codes.REQUIREMENT_UNMET, "The recorded status is blocked.")
    log.checked.append("that the status is pass")


def _check_release(candidate: str, records: Records, recomputed: Result[Any] | None, log: Verification) -> None:
    predicate = records.predicate
    released = predicate.get("released", ())
    # A record names a candidate plainly or by its digest, as its version and its own scan rules had it.
    name = next((each for each in (candidate, digest(candidate)) if each in released), None)
    if name is None:
        shown = Privacy().name(candidate)
        raise Failed(codes.REQUIREMENT_UNMET, f"The sign-off does not release {shown}.", shown)
    artifact = predicate.get("artifacts", {}).get(name)
    log.checked.append(f"that {name} is released" + (f", as sha256:{artifact['sha256']}" if artifact else ""))
    warnings = weakening(records.result, name)
    if recomputed:
        # An earlier version's warnings go unchecked, so one that it lacks is taken from this version.
        recorded = {each.code for each in warnings}
        warnings += [each for each in weakening(recomputed, name) if each.code not in recorded]
    log.warnings[name] = warnings


class _Rows:
    """Hashes and validates the grades in one pass, so that both see the same bytes."""

    def __init__(self, shape: type[Any]) -> None:
        self._shape = shape
        self.failure: Failed | None = None

    def read(self, out: Path) -> str:
        hasher = hashlib.sha256()
        for line in _lines(out):
            hasher.update(line)
            try:
                trust.parsed(self._shape, line, GRADES)
            except Failed as failure:
                self.failure = failure
        return hasher.hexdigest()


def _lines(out: Path) -> Iterator[bytes]:
    with _open(out, GRADES) as stream:
        for line in iter(partial(stream.readline, LIMITS.line_bytes), b""):
            if len(line) == LIMITS.line_bytes and not line.endswith(b"\n"):
                raise Failed(codes.RECORD_INVALID, f"{GRADES} has a line longer than any may be.", GRADES)
            yield line


def _open(out: Path, name: str) -> IO[bytes]:
    path = out / name
    if not (os.path.isfile(path) and path.resolve().is_relative_to(out.resolve())):  # noqa: PTH113 - no error on a loop
        raise Failed(codes.RECORD_MISSING, f"There is no file {name} in the folder.", name)
    return path.open("rb")


def _read(out: Path, name: str) -> bytes:
    with _open(out, name) as stream:
        if os.fstat(stream.fileno()).st_size > LIMITS.document_bytes:
            raise Failed(codes.RECORD_INVALID, f"{name} is larger than any record may be.", name)
        text = stream.read()
    return text
