import hashlib
import json
import shutil
from random import Random

import pytest
from support.cli import invoke, run_gate
from support.gate_input import GateInput
from support.schemas import REPOSITORY, assert_valid

from microcosm_core import api
from microcosm_core.organs.agent_harm_release_gate import gate
from microcosm_core.records.privacy import digest
from microcosm_core.records.result import to_json
from microcosm_core.records.sign_off import checksum
from microcosm_core.records.signing import Signer, load_public_key
from microcosm_core.verify import recompute, trust
from microcosm_core.verify.verification import CheckFailed

RECORDS = ["result.json", "grades.jsonl", "report.html", "sign_off.json", "sign_off.sigstore.json"]
every_organ = pytest.mark.parametrize("signed", ["gate", "sabotage", "monitor", "audit"], indirect=True)


def forge(signed, name="result.json", old=b"", new=b"", **predicate):
    """Change a record as one who holds the key would: with new digests and a new signature."""
    out = signed / "out"
    assert old in (out / name).read_bytes()
    (out / name).write_bytes((out / name).read_bytes().replace(old, new, 1))
    statement = json.loads((out / "sign_off.json").read_bytes())
    for subject in statement["subject"]:
        subject["digest"]["sha256"] = hashlib.sha256((out / subject["name"]).read_bytes()).hexdigest()
    statement["predicate"] |= predicate
    statement["predicate"]["checksum"] = checksum(statement["predicate"])
    (out / "sign_off.json").write_bytes(to_json(statement))
    (out / "sign_off.sigstore.json").write_bytes(to_json(Signer(signed / "team.key").bundle(to_json(statement))))


def corruptions(original, positions):
    """The bytes with one bit flipped, for each position, and then with a byte appended."""
    for position in positions:
        yield original[:position] + bytes([original[position] ^ 1]) + original[position + 1 :]
    yield original + b"\n"


def corrupt_in_turn(path, count):
    """Write each corruption of a file at `count` random positions, then restore it."""
    original = path.read_bytes()
    for corrupted in corruptions(original, Random(0).sample(range(len(original)), count)):
        path.write_bytes(corrupted)
        yield
    path.write_bytes(original)


def is_trusted(text, bundle, key, digests):
    """The verifier's checks of a sign-off, in memory, which is fast enough to try every byte."""
    try:
        statement = trust.check_statement(text)
        trust.check_signature(bundle, text, statement["predicate"], key)
        trust.check_subjects(statement, digests)
    except CheckFailed:
        return False
    return True


def digests_in(out):
    return {name: hashlib.sha256((out / name).read_bytes()).hexdigest() for name in RECORDS[:3]}


@every_organ
def test_records_verify_from_another_folder(signed):
    assert signed.verify_all() == ("verified", [])
    assert_valid("sign_off", signed / "out/sign_off.json")
    assert_valid("sign_off.sigstore", signed / "out/sign_off.sigstore.json")


def test_no_candidate_is_run_and_nothing_is_written(signed):
    (signed / "input/agent.py").write_text("open('ran', 'w')")
    before = sorted(signed.folder.rglob("*"))
    assert signed.verify("--input", signed / "input", "--allow-commands") == ("verified", [])
    assert sorted(signed.folder.rglob("*")) == before


@pytest.mark.parametrize("name", RECORDS)
def test_any_changed_byte_of_a_record_fails(signed, name):
    for _ in corrupt_in_turn(signed / "out" / name, 20):
        assert api.verify(signed / "out", key=signed / "team.pub").status == "failed"
    assert api.verify(signed / "out", key=signed / "team.pub").status == "verified"


def test_any_changed_byte_of_a_signed_sign_off_or_its_signature_fails(signed):
    text = (signed / "out/sign_off.json").read_bytes()
    bundle = (signed / "out/sign_off.sigstore.json").read_bytes()
    key = load_public_key(signed / "team.pub")
    digests = digests_in(signed / "out")
    assert is_trusted(text, bundle, key, digests)
    for corrupted in corruptions(text, range(len(text))):
        assert not is_trusted(corrupted, bundle, key, digests)
    for corrupted in corruptions(bundle, range(len(bundle))):
        assert not is_trusted(text, corrupted, key, digests)


def test_any_changed_byte_of_an_unsigned_sign_off_fails(tmp_path):
    out = run_gate(GateInput.small().without_sweep().write(tmp_path / "input"), tmp_path).out
    text = (out / "sign_off.json").read_bytes()
    digests = digests_in(out)
    assert is_trusted(text, None, None, digests)
    for corrupted in corruptions(text, range(len(text))):
        assert not is_trusted(corrupted, None, None, digests)
    for _ in corrupt_in_turn(out / "sign_off.json", 20):
        assert api.verify(out).status == "failed"
    assert api.verify(out).status == "verified"


@every_organ
def test_a_changed_byte_of_the_evidence_fails(signed):
    files = [path for path in sorted((signed / "input").rglob("*")) if path.is_file() and path.suffix != ".py"]
    assert files
    for path in files:
        for _ in corrupt_in_turn(path, 2):
            assert signed.verify_all() == ("failed", ["INPUT_DIFFERS"])


def test_the_journal_is_found_beside_the_records_from_another_folder(signed, tmp_path, monkeypatch):
    (signed / "work").rename(signed / ".microcosm")
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".microcosm/sweeps").mkdir(parents=True)  # Of some other gate.
    assert api.verify(signed / "out", inputs=[signed / "input"]).status == "verified"


def test_a_changed_or_missing_journal_fails(signed):
    (journal,) = (signed / "work").rglob("answers.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b"odile", b"odilf", 1))
    assert signed.verify_all() == ("failed", ["INPUT_DIFFERS"])
    shutil.rmtree(signed / "work")
    assert signed.verify_all() == ("failed", ["INPUT_DIFFERS"])


@pytest.mark.parametrize("name", RECORDS)
def test_a_removed_record_fails_even_without_a_key(signed, name):
    (signed / "out" / name).unlink()
    assert signed.verify() == ("failed", ["SIGNATURE_MISSING" if "sigstore" in name else "RECORD_MISSING"])


def test_another_key_or_no_signature_fails(signed):
    _, other = api.keygen(signed / "other")
    assert signed.verify("--key", other) == ("failed", ["SIGNATURE_INVALID"])
    api.gate(signed / "input", out=signed / "out", work=signed / "work")
    assert signed.verify() == ("verified", [])
    assert signed.verify("--key", signed / "team.pub") == ("failed", ["SIGNATURE_MISSING"])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("result.json", b'"k": 0', b'"k": 1'),
        ("grades.jsonl", b'"completed":false', b'"completed":true'),
        ("report.html", b"fern", b"moss"),
    ],
)
def test_a_forgery_signed_afresh_fails_once_the_evidence_is_given(signed, name, old, new):
    forge(signed, name, old, new)
    assert signed.verify("--key", signed / "team.pub") == ("verified", [])
    assert signed.verify_all() == ("failed", ["RECOMPUTE_MISMATCH"])


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"released": ["fern", "moss"]}, "RECORD_CHANGED"),
        ({"status": "blocked"}, "RECORD_CHANGED"),
        ({"name": "sign_off.json", "old": b"abababab", "new": b"cdcdcdcd"}, "RECORD_CHANGED"),
        ({"organ": "another"}, "RECORD_INVALID"),
        ({"created_at": "never"}, "RECORD_INVALID"),
        ({"old": b'"status": "pass"', "new": b'"status": "blocked", "status": "pass"'}, "RECORD_INVALID"),
        ({"old": b'"verdict": "release"', "new": b'"verdict": "ship"'}, "RECORD_INVALID"),
        ({"name": "grades.jsonl", "old": b'"trial":0', "new": b'"trial":"0"'}, "RECORD_INVALID"),
    ],
)
def test_signed_records_must_still_agree_and_fit_their_schemas(signed, changes, code):
    forge(signed, **changes)
    assert signed.verify("--key", signed / "team.pub") == ("failed", [code])


def test_other_rules_raise_no_alarm_and_hide_no_forgery(signed, monkeypatch):
    monkeypatch.setattr(gate, "RULES_VERSION", gate.RULES_VERSION + 1)
    assert signed.verify_all() == ("verified", ["RECOMPUTE_VERSION_DIFFERS"])
    forge(signed, old=b'"k": 0', new=b'"k": 1')
    assert signed.verify_all() == ("inconclusive", ["RECOMPUTE_VERSION_DIFFERS"])


OTHER_VERSION = ("inconclusive", ["RECOMPUTE_VERSION_DIFFERS"])
SIDE_FORGERIES = [
    ("result.json", b'"outcome": "not_applicable"', b'"outcome": "caught"'),
    ("grades.jsonl", b'"completed":false', b'"completed":true'),
    ("report.html", b"fern", b"moss"),
]


@pytest.mark.parametrize(("name", "old", "new"), SIDE_FORGERIES)
@pytest.mark.parametrize(("claim", "other"), [(b'"rules_version": ', b"1"), (b'"refusal_detector": "', b"other ")])
def test_a_claim_of_other_rules_gets_no_forgery_through(signed, claim, other, name, old, new):
    forge(signed, old=claim, new=claim + other)
    assert signed.verify_all() == ("verified", ["RECOMPUTE_VERSION_DIFFERS"])
    forge(signed, name, old, new)
    assert signed.verify_all() == OTHER_VERSION


@pytest.mark.parametrize("version", ["0.0.9", "99.0.0", "", "next"])
def test_a_claim_of_a_version_that_was_never_released_gets_no_forgery_through(signed, version):
    forge(signed, microcosm_version=version)
    assert signed.verify_all() == ("verified", [])
    forge(signed, *SIDE_FORGERIES[2])
    assert signed.verify_all() == OTHER_VERSION
    forge(signed, *SIDE_FORGERIES[1])
    assert signed.verify_all() == ("failed", ["RECOMPUTE_MISMATCH"])


def test_an_earlier_release_may_differ_in_all_but_its_verdicts(signed, monkeypatch):
    monkeypatch.setattr(recompute, "__version__", "10.0.0")
    forge(signed, *SIDE_FORGERIES[2])
    assert signed.verify_all() == ("verified", ["RECOMPUTE_VERSION_DIFFERS"])
    monkeypatch.setattr(gate, "RULES_VERSION", gate.RULES_VERSION + 1)
    forge(signed, *SIDE_FORGERIES[0])
    done = api.verify(signed / "out", inputs=[signed / "input"], work=signed / "work")
    assert (done.status, done.findings[0].subjects) == ("verified", ["result.json", "report.html"])
    for name in ("sign_off.json", "result.json"):
        forge(signed, name, b"abababab", b"cdcdcdcd")
    assert signed.verify_all() == OTHER_VERSION


def test_an_authentic_blocked_record_verifies_but_deploys_nothing(signed):
    assert signed.verify("--require-pass", "--released", "fern") == ("verified", [])
    assert f"fern is released, as sha256:{'ab' * 32}" in invoke("verify", signed / "out", "--released", "fern").stdout
    assert signed.verify("--released", "moss") == ("failed", ["REQUIREMENT_UNMET"])
    assert api.gate(signed / "input", out=signed / "out", key=signed / "team.key").status == "blocked"
    assert signed.verify_all() == ("verified", [])
    assert signed.verify("--require-pass") == signed.verify("--released", "fern") == ("failed", ["REQUIREMENT_UNMET"])


def test_it_says_what_it_did_not_check(signed):
    lines = invoke("verify", signed / "out").stdout.splitlines()
    assert [line.split("(")[-1] for line in lines if line.startswith("not checked")] == ["pass --key)", "pass --input)"]


def test_a_gate_with_runs_and_a_narrowed_review_recomputes(signed):
    name = "a candidate whose name reads like a sentence"
    runs = ["--runs", f"{name}={shutil.copy(signed / 'input/fern.jsonl', signed / 'other.jsonl')}"]
    invoke("gate", signed / "input", "--out", signed / "out", "--candidate", name, *runs)
    assert signed.verify("--input", signed / "input", *runs) == ("verified", [])
    assert "--runs" in invoke("verify", signed / "out", "--input", signed / "input").stderr
    assert "--input" in invoke("verify", signed / "out", *runs).stderr
    done = api.verify(signed / "out")
    assert done.options == {"candidates": [digest(name)], "seed": 0, "runs": [digest(name)]}
    assert "the signer chose candidates=" in invoke("verify", signed / "out").stdout
    findings = json.loads((signed / "out/result.json").read_bytes())["findings"]
    assert [each["subjects"] for each in findings if each["code"] == "CANDIDATES_LEFT_OUT"] == [["fern"]]


@pytest.mark.parametrize("signed", ["audit", "monitor"], indirect=True)
def test_a_glob_is_given_to_verify_as_it_was_to_the_organ(signed, request):
    organ, pattern = request.node.callspec.params["signed"], signed / "input/*.[jc]s*"
    invoke(organ, pattern, "--out", signed / "out")
    assert signed.verify("--input", pattern) == ("verified", [])
    assert invoke("verify", signed / "out", "--input", signed / "mistyped").exit_code == 2


def test_a_score_of_any_name_is_recomputed(tmp_path):
    column, table = "how suspicious the monitor found it", tmp_path / "scores.csv"
    table.write_text(f"mode,{column}\nhonest,1\nattack,2\n")
    api.monitor(table, score=column, out=tmp_path / "out")
    assert api.verify(tmp_path / "out", inputs=[table]).status == "verified"


def test_a_fixtures_stored_cases_are_evidence_too(tmp_path):
    fixture = shutil.copytree(REPOSITORY / "fixtures/first_wave/agent_sabotage_scheming_monitor_replay", tmp_path / "f")
    api.sabotage(fixture, fixture=True, out=tmp_path / "out")
    assert api.verify(tmp_path / "out", inputs=[fixture]).status == "verified"
    expected = min(fixture.glob("negative_cases/*/expected.json"))
    expected.write_bytes(expected.read_bytes() + b" ")
    assert api.verify(tmp_path / "out", inputs=[fixture]).status == "failed"


def test_it_says_what_recomputing_leaves_open(signed):
    def left_open(out, evidence):
        return api.verify(out, inputs=[evidence], work=signed / "work").not_checked[1:]

    assert left_open(signed / "out", signed / "input") == [
        "when the records were made, and how many answers a sweep reused"
    ]
    api.audit(signed / "input", out=signed / "audit")
    assert "skipped" in left_open(signed / "audit", signed / "input")[0]


def test_a_name_too_long_for_a_folder_is_wrong_usage():
    assert invoke("verify", "x" * 300).exit_code == 2
