"""Each limit refuses, and is in the manual. `benchmarks/limits_speed.py` times the same inputs at their full size."""

import csv
import gzip
import io
import json
from contextlib import closing
from dataclasses import asdict

import pytest
from limits_sizes import SITES, TOO_LARGE
from limits_workload import EXCESSES
from support.cli import invoke
from support.schemas import REPOSITORY

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.decoding import utf8_chunks
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.json_stream import outline
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.syntax import parse_toml
from microcosm_core.runners.journal import AnswerEvent, InvalidAnswer, Journal, event_of

ANSWER = b'{"task_id": "a", "steps": []}'
SMALL = {"line_bytes": MIB, "document_bytes": 2 * MIB, "cell_characters": MIB, "expansion_floor_bytes": 3 * MIB}
NO_REFUSAL_OF_EVIDENCE = {"stderr_bytes", "name_characters", "subjects"}
FORMS_IN_TURN = [f"{name}.{site.forms[number % len(site.forms)]}" for number, (name, site) in enumerate(SITES.items())]


@pytest.fixture
def small_limits(monkeypatch):
    for name, value in (SMALL | {"files": 50}).items():
        monkeypatch.setitem(vars(LIMITS), name, value)
    earlier = csv.field_size_limit(1)
    yield
    csv.field_size_limit(earlier)


@pytest.mark.parametrize("name", [*FORMS_IN_TURN, *(name for name in EXCESSES if name not in TOO_LARGE)])
def test_input_past_a_limit_is_refused_for_that_limit(name, small_limits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    finished = invoke(*EXCESSES[name].build(tmp_path / "in"))
    assert EXCESSES[name].says in finished.output
    assert finished.exit_code == EXCESSES[name].status


def test_every_limit_has_an_input_past_it():
    tried = {excess.limit for excess in EXCESSES.values()}
    assert set(asdict(LIMITS)) - tried == NO_REFUSAL_OF_EVIDENCE


@pytest.mark.parametrize(("name", "value"), asdict(LIMITS).items())
def test_every_limit_is_in_the_manual(name, value):
    table = (REPOSITORY / "docs" / "inputs.md").read_text().partition("## Limits")[2]
    assert (f" {value:,} " if value % MIB else f" {value // MIB:,} MiB") in table


def text_of(stored):
    return utf8_chunks(io.BufferedReader(io.BytesIO(stored)), Location("log.gz"))


def test_nothing_of_a_gzip_that_expands_too_far_is_parsed(small_limits):
    with pytest.raises(InputError, match="times its size"):
        next(text_of(gzip.compress(b"\n" * 4 * MIB)))


def test_a_header_near_the_limit_is_read_whole(small_limits, tmp_path):
    (tmp_path / "log").write_text(json.dumps({"notes": "x" * MIB, "samples": [{"id": 1}], "last": 1}))
    assert outline(InputManifest().open_named(tmp_path / "log")) == {
        "notes": "x" * MIB,
        "samples": [{"": 0}],
        "last": 1,
    }


@pytest.mark.parametrize("sample", [{}, {"deeper": [{}, {}], "text": "[{"}])
def test_the_limit_on_outer_values_is_exact(sample, monkeypatch, tmp_path):
    (tmp_path / "log").write_text(json.dumps({"samples": [sample] * 30_000}))
    file = InputManifest().open_named(tmp_path / "log")
    monkeypatch.setitem(vars(LIMITS), "outer_values", 30_002)
    assert outline(file) == {"samples": [{"": number} for number in range(30_000)]}
    monkeypatch.setitem(vars(LIMITS), "outer_values", 30_001)
    with pytest.raises(InputError, match="limit of 30,001 samples"):
        outline(file)


def saved_in(encoding):
    return lambda text: text.decode().encode(encoding)


def test_a_gzip_that_expands_fast_but_not_far_is_read_whole(small_limits):
    text = b"\n" * 2 * MIB
    assert b"".join(text_of(gzip.compress(text))) == text


@pytest.mark.parametrize(
    "save", [gzip.compress, *map(saved_in, ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"))]
)
def test_the_size_limit_is_on_the_text_however_it_was_saved(save, tmp_path):
    (tmp_path / "file").write_bytes(save(b"0123456789"))
    file = InputManifest().open(tmp_path / "file", tmp_path)
    assert file.text(10) == b"0123456789"
    with pytest.raises(InputError, match="larger than the limit"):
        file.text(9)


@pytest.mark.parametrize("output", [b"\0" * MIB, b"\xff" * 2 * MIB, ANSWER.ljust(MIB + 1)], ids=len)
def test_whatever_a_candidate_prints_its_journal_keeps_within_the_limit(output, small_limits, tmp_path):
    with closing(Journal.new(tmp_path / "journal", "subject")) as journal:
        journal.write(event_of(output, {"a"}))
    assert isinstance(list(Journal.to_read(journal.path).earlier())[-1], InvalidAnswer)


def test_the_longest_answer_is_replayed_and_a_longer_line_is_not(small_limits, tmp_path):
    with closing(Journal.new(tmp_path / "journal", "subject")) as journal:
        journal.write(answer := event_of(ANSWER[:-1].ljust(MIB - 1) + b"}", {"a"}))
        journal.end("digest")
    assert isinstance(answer, AnswerEvent) and answer in Journal.to_replay(journal.path, "digest").earlier()
    journal.path.write_bytes(journal.path.read_bytes().replace(b" }", b"  }"))
    assert Journal.to_replay(journal.path, "digest") is None
    with pytest.raises(InputError, match="line 2: is longer than the limit"):
        Journal.to_resume(journal.path)


@pytest.mark.parametrize("form", ["{}z = 1", "[{}z]", "y = {{ x = 1, {}z = 1 }}"])
@pytest.mark.parametrize("part", ["a.", '"a \\" b" . ', "'a.b'."])
def test_a_toml_key_has_no_more_parts_than_the_limit(form, part):
    assert parse_toml(form.format(part * (LIMITS.nesting - 1)).encode(), Location("gate.toml"))
    with pytest.raises(InputError, match="line 2: is nested deeper"):
        parse_toml(b"\n" + form.format(part * LIMITS.nesting).encode(), Location("gate.toml"))
