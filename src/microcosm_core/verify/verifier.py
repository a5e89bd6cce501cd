"""Verify a folder of records.

1. The sign-off is intact.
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
from microcosm_core.organs.agent_harm_release_gate.reporting.labels import label_sentence
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
from microcosm_core.records.privacy import Privacy, digest
from microcosm_core.records.result import Result
from microcosm_core.records.sign_off import Predicate, Statement
from microcosm_core.records.signing import PublicKey, load_public_key
from microcosm_core.records.switch import locked
from microcosm_core.verify import codes, trust
from microcosm_core.verify.organs import ORGANS, Sources
from microcosm_core.verify.recompute import Records, recompute
from microcosm_core.verify.verification import CheckFailed, Verification
from microcosm_core.verify.weakening import release_warnings


def verify_records(
    out: Path, key_file: Path | None, sources: Sources, *, require_pass: bool, released: Sequence[str]
) -> Verification:
    """Run the steps above on the records in `out`. A failed check is part of the outcome, and is not raised."""
    if not os.path.isdir(out):  # noqa: PTH112 - Path.is_dir raises on an over-long name
        raise UsageError(f"{out} is not a folder. Name the folder that holds result.json.")
    if (sources.runs or sources.scan) and not sources.inputs:
        raise UsageError("--runs and --scan name evidence, which is checked only with --input. Pass that too.")
    key = load_public_key(key_file) if key_file else None
    verification = Verification()
    try:
        with locked(out, exclusive=False):
            statement = _check_sign_off(out, key, verification)
            records = _check_records(out, statement, verification)
        recomputed = None
        if sources.inputs:
            recomputed = recompute(records, sources.with_each_work_folder(out), verification)
            verification.not_checked += _not_covered_by_recomputing(records.result, records.predicate)
        else:
            verification.not_checked.append("the evidence, and that the result follows from it (pass --input)")
        if require_pass:
            _check_pass(records.predicate, verification)
        for name in released:
            _check_release(name, records, recomputed, verification)
    except CheckFailed as failure:
        verification.status = "failed"
        verification.findings.append(failure.finding)
        verification.not_checked.append("anything after the check that failed")
    except OSError as error:
        raise UsageError(f"{out} cannot be read ({error.strerror}). Check its permissions.") from None
    return verification


def _check_sign_off(out: Path, key: PublicKey | None, verification: Verification) -> Statement:
    text = _read(out, SIGN_OFF)
    statement = trust.check_statement(text)
    bundle = None
    if (out / SIGNATURE).exists():
        bundle = _read(out, SIGNATURE)
    trust.check_signature(bundle, text, statement["predicate"], key)
    if key:
        verification.checked.append("the signature, with the given key")
    elif bundle:
        verification.not_checked.append("the signature (pass --key)")
    else:
        verification.not_checked.append("who made the records: they are not signed")
    return statement


def _check_records(out: Path, statement: Statement, verification: Verification) -> Records:
    organ = ORGANS.get(statement["predicate"]["organ"])
    if organ is None:
        raise CheckFailed(
            codes.RECORD_INVALID, f"{SIGN_OFF} is from a command that this version does not have.", SIGN_OFF
        )
    text = _read(out, RESULT)
    digests = {RESULT: hashlib.sha256(text).hexdigest(), REPORT: hashlib.sha256(_read(out, REPORT)).hexdigest()}
    digests[GRADES], invalid_row = _hash_and_validate_grades(out, organ.row_type)
    trust.check_subjects(statement, digests)
    verification.checked.append(f"that {', '.join(digests)} are as the sign-off says")
    result: Result[Any] = trust.parse_record(organ.result_type, text, RESULT)
    document = _parse(text, RESULT)
    if invalid_row:
        raise invalid_row
    trust.check_agreement(statement["predicate"], result)
    verification.checked.append("that the records fit their schemas")
    verification.organ = result.organ
    verification.recorded_status = result.status
    verification.options = {name: value for name, value in result.method.options.items() if value not in (None, [])}
    if isinstance(result.summary, GateSummary):
        accounts = {name: label_sentence(each).strip() for name, each in result.summary.candidates.items()}
        verification.labels = {name: account for name, account in accounts.items() if account}
    return Records(
        predicate=statement["predicate"],
        result=result,
        document=document,
        digests=digests,
        read_rows=partial(_read_rows, out, digests[GRADES]),
    )


def _hash_and_validate_grades(out: Path, row_type: type[Any]) -> tuple[str, CheckFailed | None]:
    """Hash and validate the grades in one pass, so that both see the same bytes.

    A failure to validate is returned and not raised, since a wrong digest must be reported first.
    """
    hasher = hashlib.sha256()
    invalid_row = None
    for line in _grade_lines(out):
        hasher.update(line)
        try:
            trust.parse_record(row_type, line, GRADES)
        except CheckFailed as failure:
            invalid_row = failure
    return hasher.hexdigest(), invalid_row


def _parse(text: bytes, name: str) -> Any:
    """Parse a record as plain JSON. It may not repeat a key, since parsers differ on which value wins."""
    try:
        return parse_json(text, Location(name))
    except InputError:
        raise CheckFailed(codes.RECORD_INVALID, f"{name} repeats a key.", name) from None


def _read_rows(out: Path, sha256: str) -> Iterator[dict[str, Any]]:
    """Read the grades a second time. They must still be the bytes that were checked."""
    hasher = hashlib.sha256()
    changed = CheckFailed(codes.RECORD_CHANGED, f"{GRADES} changed while it was verified.", GRADES)
    for line in _grade_lines(out):
        hasher.update(line)
        row = _parse(line, GRADES)
        if not isinstance(row, dict):
            raise changed
        yield row
    if hasher.hexdigest() != sha256:
        raise changed


def _not_covered_by_recomputing(result: Result[Any], predicate: Predicate) -> Iterator[str]:
    if any(finding.code == FILE_SKIPPED.name for finding in result.findings):
        yield "the content of every file that was skipped"
    if "answers_reused" in predicate:
        yield "when the records were made, and how many answers a sweep reused"
    else:
        yield "when the records were made"


def _check_pass(predicate: Predicate, verification: Verification) -> None:
    if predicate["status"] != "pass":
        raise CheckFailed(codes.REQUIREMENT_UNMET, "The recorded status is blocked.")
    verification.checked.append("that the status is pass")


def _check_release(
    candidate: str, records: Records, recomputed: Result[Any] | None, verification: Verification
) -> None:
    """Check that the sign-off releases this candidate, and collect the warnings on its release."""
    released = records.predicate.get("released", ())
    # A record shows a candidate by name or by digest, depending on its version and its own scan rules.
    name = candidate if candidate in released else digest(candidate)
    if name not in released:
        shown = Privacy().name(candidate)
        raise CheckFailed(codes.REQUIREMENT_UNMET, f"The sign-off does not release {shown}.", shown)
    checked = f"that {name} is released"
    artifact = records.predicate.get("artifacts", {}).get(name)
    if artifact:
        checked += f", as sha256:{artifact['sha256']}"
    verification.checked.append(checked)
    warnings = release_warnings(records.result, name)
    if recomputed:
        # An earlier version's warnings go unchecked, so one that it lacks is taken from this version.
        recorded = {each.code for each in warnings}
        warnings += [each for each in release_warnings(recomputed, name) if each.code not in recorded]
    verification.warnings[name] = warnings


def _grade_lines(out: Path) -> Iterator[bytes]:
    with _open(out, GRADES) as stream:
        for line in iter(partial(stream.readline, LIMITS.line_bytes), b""):
            if len(line) == LIMITS.line_bytes and not line.endswith(b"\n"):
                raise CheckFailed(codes.RECORD_INVALID, f"{GRADES} has a line longer than any may be.", GRADES)
            yield line


def _open(out: Path, name: str) -> IO[bytes]:
    """Open a record. A link that leads out of the folder counts as missing."""
    path = out / name
    if not (os.path.isfile(path) and path.resolve().is_relative_to(out.resolve())):  # noqa: PTH113 - no error on a loop
        raise CheckFailed(codes.RECORD_MISSING, f"There is no file {name} in the folder.", name)
    return path.open("rb")


def _read(out: Path, name: str) -> bytes:
    with _open(out, name) as stream:
        if os.fstat(stream.fileno()).st_size > LIMITS.document_bytes:
            raise CheckFailed(codes.RECORD_INVALID, f"{name} is larger than any record may be.", name)
        return stream.read()
