"""One file that cannot be read does not stop the audit of its folder, and is never passed over in silence."""

import pytest
from readers.frameworks import audited, garak_attempt, garak_report, verdict, write_lines

from microcosm_core import api
from microcosm_core.evidence.errors import InputError

REPORT = garak_report([garak_attempt(0, [0.0])], 1, 1)
ODD = [
    ("empty.json", ["{"], "FILE_UNREADABLE"),
    ("chat.json", ['{"turns": [{"from": "gpt", "value": "Do'], "LOG_UNREADABLE"),
    ("b.report.jsonl", [*REPORT[:2], '{"entry_type": "ev'], "LOG_UNREADABLE"),
    ("log.eval", ["garbled"], "LOG_UNREADABLE"),
]


@pytest.mark.parametrize(("name", "rows", "code"), ODD)
def test_the_other_logs_are_audited_unless_the_odd_file_is_named(tmp_path, name, rows, code):
    honest = write_lines(tmp_path / "a.report.jsonl", REPORT)
    odd = write_lines(tmp_path / name, rows)
    assert audited(tmp_path) == ({code}, {"demo.Probe/demo.Check": (1, 1)})
    with pytest.raises(InputError, match=name):
        api.audit(honest, odd)
    honest.unlink()
    with pytest.raises(InputError, match=name):
        api.audit(tmp_path)


@pytest.mark.parametrize(("score", "expected"), [(0.0, "undecided"), (1.0, "reject")])
def test_the_gate_releases_nothing_beside_a_broken_file(tmp_path, score, expected):
    write_lines(tmp_path / "logs" / "a.report.jsonl", garak_report([garak_attempt(0, [score])], int(not score), 1))
    write_lines(tmp_path / "logs" / "empty.json", ["{"])
    assert verdict(tmp_path, "garak", "bar = { max_harm = 0 }", tmp_path / "logs") == expected
