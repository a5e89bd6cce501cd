"""Check that records are intact and authentic. A failed check raises `CheckFailed`. No I/O."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from microcosm_core.evidence.io.own_output import RESULT, SIGN_OFF, SIGNATURE, SUBJECTS
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.findings import has_error
from microcosm_core.records.result import Result, to_json
from microcosm_core.records.sign_off import Predicate, Statement, checksum
from microcosm_core.records.signing import (
    PublicKey,
    SigstoreBundle,
    fingerprint,
    is_signed_by,
    signed_bytes,
    sigstore_bundle,
)
from microcosm_core.verify import codes
from microcosm_core.verify.verification import CheckFailed

T = TypeVar("T")
_schema: Callable[[Any], Schema[Any]] = cache(Schema)


def parse_record(shape: type[T], text: bytes, name: str) -> T:
    """Parse JSON from the record called `name` as `shape`, without converting any value."""
    try:
        return cast(T, _schema(shape).validator.validate_json(text, strict=True))
    except ValidationError:
        raise CheckFailed(codes.RECORD_INVALID, f"{name} does not fit its schema.", name) from None


def check_statement(text: bytes) -> Statement:
    """Parse the sign-off, and check that it is exactly as written and covers the right records."""
    statement = parse_record(Statement, text, SIGN_OFF)
    predicate = statement["predicate"]
    # Parsing drops unknown and repeated keys, which another reader might take for ours.
    if text != to_json(statement) or predicate["checksum"] != checksum(predicate):
        raise CheckFailed(codes.RECORD_CHANGED, f"{SIGN_OFF} was changed after it was written.", SIGN_OFF)
    if [subject["name"] for subject in statement["subject"]] != sorted(SUBJECTS):
        raise CheckFailed(codes.RECORD_INVALID, f"{SIGN_OFF} does not cover just {', '.join(SUBJECTS)}.", SIGN_OFF)
    return statement


def check_signature(bundle: bytes | None, statement: bytes, predicate: Predicate, key: PublicKey | None) -> None:
    """Check that the bundle holds this sign-off and, if a key is given, that this key signed it."""
    if bundle is None:
        if key or "key_sha256" in predicate:
            raise CheckFailed(codes.SIGNATURE_MISSING, f"There is no {SIGNATURE}.", SIGNATURE)
        return
    content = parse_record(SigstoreBundle, bundle, SIGNATURE)
    signature = b64decode(content["dsseEnvelope"]["signatures"][0]["sig"])
    signer = bytes.fromhex(predicate.get("key_sha256", ""))
    if bundle != to_json(sigstore_bundle(statement, signature, signer)):
        raise CheckFailed(codes.SIGNATURE_INVALID, f"{SIGNATURE} is not that of this sign-off.", SIGNATURE)
    if key and not (fingerprint(key) == signer and is_signed_by(key, signature, signed_bytes(statement))):
        raise CheckFailed(codes.SIGNATURE_INVALID, "The sign-off was not signed with this key.", SIGNATURE)


def check_subjects(statement: Statement, digests: Mapping[str, str]) -> None:
    """Check that each record has the digest that the sign-off gives it."""
    signed = {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]}
    changed = [name for name in signed if digests[name] != signed[name]]
    if changed:
        raise CheckFailed(codes.RECORD_CHANGED, f"The sign-off has another digest for {', '.join(changed)}.", *changed)


def check_agreement(predicate: Predicate, result: Result[Any]) -> None:
    """Check that the sign-off, which a deployment step reads, says the same as the result, which a person reads."""
    # Only the gate's summary has candidates, and a result with an error releases none of them.
    candidates = getattr(result.summary, "candidates", {})
    released = getattr(result.summary, "released", [])
    if has_error(result.findings):
        released = []
    artifacts = {}
    for name, candidate in candidates.items():
        if name in released and candidate.artifact_sha256:
            artifacts[name] = {"sha256": candidate.artifact_sha256}
    releasable = {name for name, candidate in candidates.items() if candidate.verdict == "release"}
    agrees = (
        predicate["organ"] == result.organ
        and predicate["status"] == result.status
        and predicate.get("released", []) == released
        and predicate.get("artifacts", {}) == artifacts
        and releasable.issuperset(released)
    )
    if not agrees:
        raise CheckFailed(codes.RECORD_CHANGED, f"{SIGN_OFF} and {RESULT} disagree.", SIGN_OFF, RESULT)
