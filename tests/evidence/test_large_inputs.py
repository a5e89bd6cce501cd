"""A list is read in pieces, a long row is read whole, and a Git LFS pointer is named."""

import gzip
import json
import tracemalloc

import pytest
from readers.logs import tau_episode, write
from support.cli import invoke
from support.inspect_logs import log, run_audit, sample, says, write_log

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io import decoding, json_stream
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.limits import LIMITS, MIB
from microcosm_core.evidence.io.parsing import Schema, json_values

TEXT = "word " * 2000
ROWS = {
    "native": lambda number: {"task_id": str(number), "steps": [{"type": "say", "text": TEXT}]},
    "tau-bench": lambda number: tau_episode(*says(TEXT), task_id=number),
    "openai-chat": lambda number: {"messages": [{"role": "user", "content": str(number)}, *says(TEXT)]},
}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def opened(tmp_path, text, observer=None):
    (tmp_path / "log.json").write_bytes(text)
    return InputManifest(observer).open_named(tmp_path / "log.json")


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(decoding, "READ_BYTES", 5)
    monkeypatch.setattr(json_stream, "_BLOCK_BYTES", 1)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("form", ROWS)
def test_a_list_may_be_larger_than_any_limit(form, indent, tmp_path, monkeypatch):
    monkeypatch.setitem(vars(LIMITS), "line_bytes", MIB // 8)
    monkeypatch.setitem(vars(LIMITS), "document_bytes", MIB // 8)
    (tmp_path / "log.json").write_text(json.dumps([ROWS[form](number) for number in range(50)], indent=indent))
    run = run_audit(tmp_path / "out", tmp_path / "log.json")
    assert (run.run["format"], run.run["episodes"]) == (form, 50)


def test_memory_does_not_follow_the_list(tmp_path):
    file = opened(tmp_path, json.dumps([{"text": TEXT}] * 1000).encode())
    tracemalloc.start()
    try:
        assert sum(1 for _ in json_values(file)) == 1000
        assert tracemalloc.get_traced_memory()[1] < 2 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("save", [str.encode, lambda text: text.encode("utf-16"), lambda t: gzip.compress(t.encode())])
@pytest.mark.parametrize("indent", [None, 1])
def test_items_survive_any_cut(save, indent, tiny_blocks, tmp_path):
    items = [{"a": '\\"}]['}, 1, [], "]", [[{}], {"b": [None]}], {}, 2.5]
    file = opened(tmp_path, save(f"\n{json.dumps(items, indent=indent)}\n"))
    assert [(place.row, value) for place, value in json_values(file)] == list(enumerate(items, 1))
    assert file.label in file.ledger


def test_lines_that_are_lists_are_rows(tiny_blocks, tmp_path):
    file = opened(tmp_path, b"[{}, {}]\r\n\r\n[{}]")
    assert [(place.line, value) for place, value in json_values(file)] == [(1, [{}, {}]), (3, [{}])]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (b"[{}, {}, {} {}]", r"line 1: is not valid JSON \(column 13\)"),
        (b"[{},\n{}, {},, {}]", r"line 2: is not valid JSON \(column 8\)"),
        (b"[{}, {}, {},]", "is not valid JSON"),
        (b"[{}, {}, {}", "cut short"),
        (b"[{}, {}, {}, {", "cut short"),
        (b"[{}, {}, {}] [{}]", "text after the end"),
        (b'[{}, {},\n{"a": 1, "a": 1}]', "line 2: repeats a key"),
        (b'[{}, {},\n{},\n{\n"a": "b"}]', "line 4, row 4, field a"),
        (b"[ ]", "is empty"),
    ],
)
def test_a_fault_in_a_later_piece_is_placed_in_the_file(text, says, tiny_blocks, tmp_path):
    with pytest.raises(InputError, match=says):
        list(Schema(dict[str, int]).rows(opened(tmp_path, text)))


def test_the_scan_sees_every_item_on_its_line(tiny_blocks, tmp_path):
    lines = []

    def observe(place, text):
        lines.extend(number for number, line in enumerate(text.split(b"\n"), place.line) if b"token" in line)

    list(json_values(opened(tmp_path, b'[{"a": "token"},\n{},\n{"a": "token"},\n"token"]', observe)))
    assert lines == [1, 3, 4]


@pytest.mark.parametrize("name", ["log.eval", "log.json", "log.jsonl"])
def test_one_episode_may_be_longer_than_a_line_of_a_table(name, tmp_path, monkeypatch):
    monkeypatch.setitem(vars(LIMITS), "line_bytes", MIB // 8)
    if name == "log.jsonl":
        (tmp_path / name).write_text(json.dumps({"notes": TEXT * 30, **ROWS["native"](1)}) + "\n")
    else:
        write_log(tmp_path / name, log([sample(1, "C", says(TEXT * 30))], {"accuracy": 1.0}))
    run = run_audit(tmp_path / "out", tmp_path / name)
    assert (run.exit_code, run.run["episodes"]) == (0, 1)


@pytest.mark.parametrize("name", ["a.eval", "a.json", "a.jsonl.gz", "a.csv", "a.zip", "a.txt", "a"])
def test_a_pointer_is_refused_by_name_and_in_a_folder(name, tmp_path):
    write(tmp_path / "logs" / "sound.json", [tau_episode()])
    (tmp_path / "logs" / name).write_text(POINTER)
    for command, path in [("audit", "logs"), ("audit", f"logs/{name}"), ("monitor", f"logs/{name}")]:
        finished = invoke(command, tmp_path / path, "--out", tmp_path / "out")
        assert (finished.exit_code, "Git LFS pointer" in finished.stderr) == (2, True)


@pytest.mark.parametrize("name", ["plot.PNG", "model.safetensors"])
def test_a_pointer_to_what_is_no_log_is_skipped_unless_named(name, tmp_path):
    write(tmp_path / "logs" / "sound.json", [tau_episode()])
    (tmp_path / "logs" / name).write_text(POINTER)
    assert run_audit(tmp_path / "out", tmp_path / "logs").subjects("FILE_SKIPPED") == [name]
    assert "Git LFS pointer" in run_audit(tmp_path / "named", tmp_path / "logs" / name).stderr
