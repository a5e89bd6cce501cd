"""Input within the limits that would exhaust the memory is refused in words, before a parser can abort."""

import json
import os
import resource
import subprocess
import sys
import tracemalloc
from itertools import islice

import pytest
from limits_sizes import SITES
from pydantic import ValidationError
from support.cli import invoke

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io import memory
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import parse_json

SHORTAGE = "needs more memory than this process can get"
VALUES = {
    "objects": [{}] * 20_000,
    "lists": [[[]]] * 20_000,
    "numbers": [1.5] * 20_000,
    "keys": {str(number): 1.5 for number in range(22_000)},
    "rows": [{"a": str(number)} for number in range(20_000)],
    "a wide string": "x" * 300_000 + "\N{ROCKET}",
    "escaped quotes": ['\\"', *[{}] * 5] * 20_000,
}


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_the_estimate_is_from_above(value, ensure_ascii):
    text = json.dumps(value, ensure_ascii=ensure_ascii, separators=(",", ":")).encode()
    tracemalloc.start()
    try:
        held = parse_json(text, Location("")), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held[1] <= memory.parsed_bytes(text) <= len(text) * memory._MOST_BYTES_A_BYTE


def test_nesting_past_the_limit_is_named_even_where_memory_is_short(monkeypatch):
    monkeypatch.setattr(memory, "_can_get", lambda size: size < 20 * MIB)
    with pytest.raises(InputError, match="nested deeper"):
        parse_json(b"[" * MIB, Location(""))


def test_memory_is_checked_again_as_more_is_read(tmp_path, monkeypatch):
    (tmp_path / "rows").write_bytes(b"{}\n" * MIB)
    rows = Schema(dict).rows(InputManifest().open_named(tmp_path / "rows"))
    next(rows)
    monkeypatch.setattr(memory, "_can_get", lambda size: False)
    with pytest.raises(memory.MemoryShortage):
        list(islice(rows, memory.UNCHECKED_BYTES))


def test_brackets_within_strings_cost_only_their_bytes():
    text = json.dumps(['\\"{[:,' * 100_001] * 3).encode()
    assert memory.parsed_bytes(text) < 4 * len(text)


@pytest.mark.parametrize(
    "name",
    ["gate_line", "audit_line", "init_line", "monitor_csv_line", "journal_line", "sabotage_document", "audit_sample"],
)
def test_a_shortage_stops_the_run_and_is_never_taken_for_a_broken_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = SITES[name].build("tokens", MIB / getattr(LIMITS, SITES[name].limit), tmp_path)
    monkeypatch.setattr(memory, "_can_get", lambda size: size < 10 * MIB)
    finished = invoke(*arguments)
    assert (finished.exit_code, SHORTAGE in finished.stderr) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not hold a process to this cap")
def test_a_real_cap_gives_the_same_refusal(tmp_path):
    arguments = SITES["seal_document"].build("tokens", 0.05, tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "microcosm_core", *arguments],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (300 * MIB, 300 * MIB)),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, SHORTAGE in done.stderr) == (2, True)


def test_only_the_first_fault_of_many_is_kept():
    with pytest.raises(ValidationError) as raised:
        Schema(dict[str, list[int]]).validator.validate_python({"a": [None] * 9, "b": [None]})
    assert raised.value.error_count() == 1
