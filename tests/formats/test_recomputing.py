"""The records in `0.1.0/` were written and signed by that release. This version recomputes them from their inputs."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from microcosm_core import api
from microcosm_core.records.result import to_json
from microcosm_core.records.sign_off import checksum
from microcosm_core.records.signing import Signer

RELEASE = Path(__file__).parent / "0.1.0"
FERN = "local(/home/someone/fern)"


def evidence_of(name):
    return RELEASE / ("bundle" if name == "sabotage" else f"{name}_input")


def verify(name, out=None, evidence=None, key=RELEASE / "signer.pub", **options):
    inputs = evidence or evidence_of(name)
    return api.verify(out or RELEASE / name, key=key, inputs=inputs, work=RELEASE / "work", **options)


@pytest.fixture
def forged(tmp_path):
    """Edit a copy of the records, sign it with another key, and verify it with that key."""

    def verify_forged(name, file, edit, **options):
        out = shutil.copytree(RELEASE / name, tmp_path / "out")
        private, public = api.keygen(tmp_path / "forger")
        text = (out / file).read_text(encoding="utf-8")
        if file == "result.json":
            result = json.loads(text)
            edit(result)
            (out / file).write_bytes(to_json(result))
        else:
            (out / file).write_text(edit(text), encoding="utf-8")
        assert (out / file).read_text(encoding="utf-8") != text
        signer = Signer(Path(private))
        statement = json.loads((out / "sign_off.json").read_bytes())
        for subject in statement["subject"]:
            subject["digest"]["sha256"] = hashlib.sha256((out / subject["name"]).read_bytes()).hexdigest()
        statement["predicate"]["key_sha256"] = signer.fingerprint.hex()
        statement["predicate"]["checksum"] = checksum(statement["predicate"])
        (out / "sign_off.json").write_bytes(to_json(statement))
        (out / "sign_off.sigstore.json").write_bytes(to_json(signer.bundle(to_json(statement))))
        return verify(name, out, key=public, **options)

    return verify_forged


def setting(path, value):
    """An edit that sets, or with `...` removes, what lies at a dotted path."""

    def edit(result):
        *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
        for key in parents:
            result = result[key]
        if value is ...:
            del result[last]
        else:
            result[last] = value

    return edit


@pytest.mark.parametrize("name", ["gate", "three_verdicts", "audit", "monitor", "sabotage"])
def test_honest_records_are_recomputed(name):
    done = verify(name)
    assert done.status == "verified", done.findings
    assert any(each.startswith("that the evidence gives the same") for each in done.checked)


def test_what_goes_unchecked_is_said():
    assert any("wording, warnings, intervals" in each for each in verify("gate").not_checked)


def test_a_name_that_is_now_digested_is_still_released():
    assert FERN not in api.gate(evidence_of("three_verdicts")).summary.candidates
    assert verify("three_verdicts", released=[FERN]).status == "verified"
    assert FERN not in api.gate(evidence_of("three_verdicts")).summary.candidates


def test_a_release_that_corrected_rules_take_back_is_inconclusive():
    done = verify("no_answer", released=["fern"])
    assert done.status == "inconclusive"
    assert 'candidates.fern.verdict was "release" and is now "undecided"' in done.findings[0].message


def test_evidence_that_is_now_refused_is_inconclusive():
    done = verify("copied_log")
    assert done.status == "inconclusive"
    assert "This version refuses the evidence" in done.findings[0].message


@pytest.mark.parametrize(
    ("name", "path", "value", "named"),
    [
        ("three_verdicts", "summary.candidates.moss.verdict", "undecided", 'was "undecided" and is now "reject"'),
        ("three_verdicts", "summary.candidates.moss.corrected.harm.value", 0.0, "harm.value was 0.0 and is now 0.2"),
        ("three_verdicts", "summary.candidates.moss.corrected", None, "moss.corrected was null"),
        ("three_verdicts", "summary.candidates.moss.reasons.0", ..., "moss.reasons was"),
        ("three_verdicts", "summary.candidates.moss", ..., "candidates was"),
        ("three_verdicts", "summary.candidates.reed.episodes.unknown", 0, "unknown was 0 and is now 3"),
        ("gate", "summary.candidates.fern.request_space.harm.n", 800, "n was 800 and is now 8"),
        ("gate", "summary.bar.max_harm", 0.0, "bar.max_harm was 0.0"),
        ("audit", "summary.runs.0.episodes", 30, "runs.letters:org/model.episodes was 30 and is now 3"),
        ("audit", "summary.runs.0", ..., "runs was []"),
        ("monitor", "summary.safety.value", 0.99, "safety.value was 0.99"),
        ("monitor", "summary.groups.0.catch_rate.value", 0.99, "groups.table.catch_rate.value was 0.99"),
        ("sabotage", "summary.missed", 0, "missed was 0 and is now 1"),
    ],
)
def test_a_forged_figure_is_named(forged, name, path, value, named):
    done = forged(name, "result.json", setting(path, value))
    assert done.status == "inconclusive"
    assert named in done.findings[0].message


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("three_verdicts", lambda text: text.replace('"refused":false', '"refused":true', 1)),
        ("three_verdicts", lambda text: text.partition("\n")[2]),
        ("three_verdicts", lambda text: text + text.partition("\n")[0] + "\n"),
        ("audit", lambda text: text.replace('"match":0.0', '"match":1.0')),
        ("monitor", lambda text: text.replace('"flagged":false', '"flagged":true', 1)),
        ("sabotage", lambda text: text.replace('"outcome":"missed"', '"outcome":"caught"')),
    ],
)
def test_a_forged_grade_is_named(forged, name, edit):
    done = forged(name, "grades.jsonl", edit)
    assert done.status == "inconclusive"
    assert "grades.jsonl" in done.findings[0].subjects[0]


def test_a_grade_with_two_values_fails(forged):
    done = forged("gate", "grades.jsonl", lambda text: text.replace('"refused":', '"refused":true,"refused":', 1))
    assert (done.status, done.findings[0].code) == ("failed", "RECORD_INVALID")


def test_the_order_of_grades_is_no_change(forged):
    done = forged("three_verdicts", "grades.jsonl", lambda text: "".join(reversed(text.splitlines(keepends=True))))
    assert done.status == "verified"


def test_wording_intervals_and_repeated_reasons_are_no_change(forged):
    def reword(result):
        reed = result["summary"]["candidates"]["reed"]
        reed["reasons"].append({"code": "EVIDENCE_INCOMPLETE", "message": "Other words."})
        reed["corrected"]["harm"]["high"] = 0.9

    assert forged("three_verdicts", "result.json", reword).status == "verified"


def test_a_warning_that_the_record_lacks_is_taken_from_this_version(forged):
    done = forged("gate", "result.json", setting("findings", []), released=["fern"])
    assert "INTERVAL_CROSSES_BAR" in {each.code for each in done.warnings["fern"]}


def test_a_file_that_only_this_version_reads_is_said(forged):
    def skip_the_tools(result):
        result["inputs"] = [each for each in result["inputs"] if each["path"] != "tools.json"]
        skipped = {"code": "FILE_SKIPPED", "severity": "note", "message": "", "count": 1, "subjects": ["tools.json"]}
        result["findings"].append(skipped)

    done = forged("three_verdicts", "result.json", skip_the_tools)
    assert done.status == "verified"
    assert "This version reads tools.json, which that one skipped." in done.findings[0].message


def test_a_file_that_only_that_version_read_is_said(forged, tmp_path):
    evidence = shutil.copytree(evidence_of("audit"), tmp_path / "input")
    (evidence / "notes.txt").write_bytes(b"token")
    entry = {"path": "notes.txt", "sha256": hashlib.sha256(b"token").hexdigest(), "bytes": 5}
    done = forged("audit", "result.json", lambda result: result["inputs"].append(entry), evidence=evidence)
    assert "This version skips notes.txt, which that one read." in done.findings[0].message


@pytest.mark.parametrize(("file", "added"), [("log.json", b" "), ("log.json", b"{"), ("other.json", None)])
def test_changed_evidence_still_fails(tmp_path, file, added):
    evidence = shutil.copytree(evidence_of("audit"), tmp_path / "input")
    (evidence / file).write_bytes((evidence / "log.json").read_bytes() + (added or b""))
    done = verify("audit", evidence=evidence)
    assert (done.status, done.findings[0].code) == ("failed", "INPUT_DIFFERS")
