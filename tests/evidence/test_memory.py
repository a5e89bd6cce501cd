"""Running out of memory is said in words, and is never taken for a broken file."""

from unittest.mock import Mock

import pytest
from limits_sizes import SITES
from pydantic import ValidationError
from support.cli import invoke

from microcosm_core.evidence.io import files
from microcosm_core.evidence.io.archive import Archive
from microcosm_core.evidence.io.decoding import utf8_chunks
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.parsing import Schema


@pytest.mark.parametrize(
    "name",
    ["gate_line", "audit_line", "init_line", "monitor_csv_line", "sabotage_document", "audit_sample"],
)
def test_a_shortage_stops_the_run_and_is_never_taken_for_a_broken_file(name, tmp_path, monkeypatch):
    def run_out(stored, place):
        for chunk in utf8_chunks(stored, place):
            if stored.tell() > MIB // 2:
                raise MemoryError
            yield chunk

    monkeypatch.chdir(tmp_path)
    arguments = SITES[name].build("tokens", 1.5 * MIB / getattr(LIMITS, SITES[name].limit), tmp_path)
    monkeypatch.setattr(files, "utf8_chunks", run_out)
    monkeypatch.setattr(Archive, "_unpack", Mock(side_effect=MemoryError))
    finished = invoke(*arguments)
    assert finished.exit_code == 2
    assert "needs more memory than this process can get" in finished.stderr


def test_only_the_first_fault_of_many_is_kept():
    with pytest.raises(ValidationError) as raised:
        Schema(dict[str, list[int]]).validator.validate_python({"a": [None] * 9, "b": [None]})
    assert raised.value.error_count() == 1
