import json
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from microcosm_core.records.result import to_json
from microcosm_core.records.sign_off import sign_off
from microcosm_core.records.signing import fingerprint, signed_bytes, sigstore_bundle
from microcosm_core.verify import trust
from microcosm_core.verify.verification import CheckFailed

KEY, OTHER = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
PUBLIC, SIGNER = KEY.public_key(), fingerprint(KEY.public_key())
DIGESTS = {"result.json": "a" * 64, "grades.jsonl": "b" * 64, "report.html": "c" * 64}
SIGN_OFF, SIGNATURE = "sign_off.json", "sign_off.sigstore.json"


def statement(digests=DIGESTS, signer=SIGNER):
    result = SimpleNamespace(organ="gate")
    review = SimpleNamespace(result=result, status="pass", cleared=["fern"], artifacts={}, answers_reused={})
    return sign_off(review, digests, signer)


SIGNED = statement()
TEXT = to_json(SIGNED)


def bundle(key=KEY, payload=TEXT, signer=SIGNER):
    return to_json(sigstore_bundle(payload, key.sign(signed_bytes(payload)), signer))


def failure(check, *args):
    """The code and the subjects, each of which the message names unless it speaks of the key."""
    try:
        check(*args)
    except CheckFailed as failed:
        finding = failed.finding
        assert "this key" in finding.message or all(subject in finding.message for subject in finding.subjects)
        return finding.code, *finding.subjects
    return None


def test_a_whole_statement_is_returned():
    assert trust.check_statement(TEXT) == json.loads(TEXT)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (b"{}", "RECORD_INVALID"),
        (TEXT + b" ", "RECORD_CHANGED"),
        (TEXT.replace(b"fern", b"moss"), "RECORD_CHANGED"),
        (to_json(statement({"result.json": "a" * 64})), "RECORD_INVALID"),
    ],
    ids=["empty", "padded", "edited", "partial"],
)
def test_a_statement_that_is_not_as_written_fails(text, code):
    assert failure(trust.check_statement, text) == (code, SIGN_OFF)


def test_parsing_converts_nothing():
    assert failure(trust.parse_record, int, b'"1"', "result.json") == ("RECORD_INVALID", "result.json")


@pytest.mark.parametrize(
    ("content", "names_key", "key", "code"),
    [
        (bundle(), True, PUBLIC, None),
        (bundle(OTHER), True, None, None),
        (None, False, None, None),
        (None, True, None, "SIGNATURE_MISSING"),
        (None, False, PUBLIC, "SIGNATURE_MISSING"),
        (b"{}", True, None, "RECORD_INVALID"),
        (bundle(), False, None, "SIGNATURE_INVALID"),
        (bundle(payload=b"{}"), True, None, "SIGNATURE_INVALID"),
        (bundle(OTHER), True, PUBLIC, "SIGNATURE_INVALID"),
        (bundle(OTHER), True, OTHER.public_key(), "SIGNATURE_INVALID"),
    ],
    ids=range(10),
)
def test_a_signature_must_be_of_this_statement_by_the_key_that_it_names(content, names_key, key, code):
    predicate = SIGNED["predicate"] if names_key else statement(signer=None)["predicate"]
    assert failure(trust.check_signature, content, TEXT, predicate, key) == (code and (code, SIGNATURE))


@pytest.mark.parametrize("changed", [[], ["result.json"], ["grades.jsonl", "report.html"]])
def test_each_changed_subject_is_named(changed):
    found = failure(trust.check_subjects, SIGNED, DIGESTS | dict.fromkeys(changed, "d" * 64))
    assert found == (("RECORD_CHANGED", *changed) if changed else None)


def summary(released, verdicts=("release", "release"), **artifacts):
    candidates = {
        name: SimpleNamespace(artifact_sha256=artifacts.get(name), verdict=verdict)
        for name, verdict in zip(("fern", "moss"), verdicts, strict=True)
    }
    return SimpleNamespace(released=released, candidates=candidates)


@pytest.mark.parametrize(
    ("in_sign_off", "in_result", "agrees"),
    [
        ({}, {}, True),
        ({}, {"organ": "audit"}, False),
        ({}, {"status": "blocked"}, False),
        ({}, {"summary": summary(["moss"])}, False),
        ({}, {"summary": summary(["fern", "moss"])}, False),
        ({}, {"summary": object()}, False),
        ({}, {"summary": summary(["fern"], ("release", "reject"))}, True),
        ({}, {"summary": summary(["fern"], ("reject", "release"))}, False),
        ({}, {"summary": summary(["fern"], ("undecided", "release"))}, False),
        ({}, {"findings": [SimpleNamespace(severity="error")]}, False),
        ({"released": []}, {"findings": [SimpleNamespace(severity="error")]}, True),
        ({}, {"summary": summary(["fern"], moss="ab")}, True),
        ({}, {"summary": summary(["fern"], fern="ab")}, False),
        ({"artifacts": {"fern": {"sha256": "ab"}}}, {"summary": summary(["fern"], fern="ab")}, True),
        ({"artifacts": {"fern": {"sha256": "cd"}}}, {"summary": summary(["fern"], fern="ab")}, False),
    ],
)
def test_the_sign_off_says_just_what_the_result_does(in_sign_off, in_result, agrees):
    findings = [SimpleNamespace(severity="warning")]
    result = {"organ": "gate", "status": "pass", "findings": findings, "summary": summary(["fern"])} | in_result
    found = failure(trust.check_agreement, SIGNED["predicate"] | in_sign_off, SimpleNamespace(**result))
    assert (found and set(found)) == (None if agrees else {"RECORD_CHANGED", SIGN_OFF, "result.json"})


def test_an_organ_that_releases_nothing_agrees():
    result = SimpleNamespace(organ="audit", status="pass", findings=[], summary=object())
    assert failure(trust.check_agreement, {"organ": "audit", "status": "pass"}, result) is None
