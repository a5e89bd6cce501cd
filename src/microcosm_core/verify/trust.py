"""Decide whether records are whole and authentic. No I/O: bytes come in, and are returned typed once they hold."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from microcosm_core.evidence.io.own_output import RESULT, SIGN_OFF, SIGNATURE, SUBJECTS
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.records.envelope import SigstoreBundle, signed_bytes, sigstore_bundle
from microcosm_core.records.keys import PublicKey, fingerprint, is_signed_by
from microcosm_core.records.result import Result, to_json
from microcosm_core.records.sign_off import Predicate, Statement, checksum
from microcosm_core.verify import codes
from microcosm_core.verify.verification import Failed

T = TypeVar("T")
_schema: Callable[[Any], Schema[Any]] = cache(Schema)


def parsed(shape: type[T], text: bytes, name: str) -> T:
    try:
        return cast(T, _schema(shape).validator.validate_json(text, strict=True))
    except ValidationError:
        raise Failed(codes.RECORD_INVALID, f"{name} does not fit its schema.", name) from None


def check_statement(text: bytes) -> Statement:
    statement = parsed(Statement, text, SIGN_OFF)
    predicate = statement["predicate"]
    # Parsing drops unknown and repeated keys, which another reader might take for ours.
    if text != to_json(statement) or predicate["checksum"] != checksum(predicate):
        raise Failed(codes.RECORD_CHANGED, f"{SIGN_OFF} was changed after it was written.", SIGN_OFF)
    if [subject["name"] for subject in statement["subject"]] != sorted(SUBJECTS):
        raise Failed(codes.RECORD_INVALID, f"{SIGN_OFF} does not cover just {', '.join(SUBJECTS)}.", SIGN_OFF)
    return statement


def check_signature(bundle: bytes | None, statement: bytes, predicate: Predicate, key: PublicKey | None) -> None:
    """With no key, this checks only that the bundle is of this sign-off, and not who made it."""
    if bundle is None:
        if key or "key_sha256" in predicate:
            raise Failed(codes.SIGNATURE_MISSING, f"There is no {SIGNATURE}.", SIGNATURE)
        return
    content = parsed(SigstoreBundle, bundle, SIGNATURE)
    signature = b64decode(content["dsseEnvelope"]["signatures"][0]["sig"])
    signer = bytes.fromhex(predicate.get("key_sha256", ""))
    if bundle != to_json(sigstore_bundle(statement, signature, signer)):
        raise Failed(codes.SIGNATURE_INVALID, f"{SIGNATURE} is not that of this sign-off.", SIGNATURE)
    if key and not (fingerprint(key) == signer and is_signed_by(key, signature, signed_bytes(statement))):
        raise Failed(codes.SIGNATURE_INVALID, "The sign-off was not signed with this key.", SIGNATURE)


def check_subjects(statement: Statement, digests: Mapping[str, str]) -> None:
    if changed := [each["name"] for each in statement["subject"] if digests[each["name"]] != each["digest"]["sha256"]]:
        raise Failed(codes.RECORD_CHANGED, f"The sign-off has another digest for {', '.join(changed)}.", *changed)


def check_agreement(predicate: Predicate, result: Result[Any]) -> None:
    """A deployment step reads the sign-off and a board the result, so the two must say the same."""
    is_sound = all(finding.severity != "error" for finding in result.findings)
    released = getattr(result.summary, "released", []) if is_sound else []
    candidates = getattr(result.summary, "candidates", {})
    named = {name: each.artifact_sha256 for name, each in candidates.items() if name in released}
    artifacts = {name: {"sha256": sha256} for name, sha256 in named.items() if sha256}
    stated = predicate["organ"], predicate["status"], predicate.get("released", []), predicate.get("artifacts", {})
    earned = [name for name, each in candidates.items() if each.verdict == "release"]
    if stated != (result.organ, result.status, released, artifacts) or not set(released) <= set(earned):
        raise Failed(codes.RECORD_CHANGED, f"{SIGN_OFF} and {RESULT} disagree.", SIGN_OFF, RESULT)
