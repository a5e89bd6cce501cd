import gzip
import json
import struct
import zipfile

import pytest
from support.inspect_logs import log, members_of, sample, write_archive, write_log

from microcosm_core import api

WHOLE = log([sample(1), sample(2, "I")], {"accuracy": 0.5})


def assert_refused(run, *words):
    assert run.exit_code == 2
    assert [word for word in words if word not in run.stderr] == [], run.stderr
    assert not run.out.exists()


def with_stated_size(path, size):
    """Change the size that the directory states for the first sample."""
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"samples/1_") - 22, size)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95, 0.999])
def test_a_cut_archive_is_refused_alone_and_blocks_among_other_logs(kept, audit, tmp_path):
    data = write_log(tmp_path / "logs" / "good.eval", WHOLE).read_bytes()
    (tmp_path / "logs" / "cut.eval").write_bytes(data[: int(len(data) * kept)])
    assert_refused(audit(tmp_path / "logs" / "cut.eval"), "cut.eval", "cut short or corrupt")
    run = audit(tmp_path / "logs")
    assert (run.exit_code, "LOG_UNREADABLE" in run.stdout) == (1, True)


def test_two_archives_joined_into_one_file_are_refused(audit, tmp_path):
    first = write_log(tmp_path / "first.eval", log([sample(3)], {"accuracy": 1.0})).read_bytes()
    second = write_log(tmp_path / "second.eval", WHOLE).read_bytes()
    (tmp_path / "joined.eval").write_bytes(first + second)
    assert_refused(audit(tmp_path / "joined.eval"), "joined.eval", "several were joined")


def test_an_archive_whose_directory_swallows_a_member_is_refused(audit, tmp_path):
    path = write_log(tmp_path / "log.eval", WHOLE)
    data = bytearray(path.read_bytes())
    entry = data.rindex(b"samples/1_") - 46
    next_entry = data.index(b"PK\1\2", entry + 4)
    struct.pack_into("<H", data, entry + 32, data.index(b"PK\1\2", next_entry + 4) - next_entry)  # Its comment's size.
    path.write_bytes(data)
    assert_refused(audit(path), "not one whole zip archive")


def test_a_compressed_binary_file_among_the_logs_is_skipped(audit, tmp_path):
    write_log(tmp_path / "logs" / "good.eval", WHOLE)
    (tmp_path / "logs" / "images.gz").write_bytes(gzip.compress(b"\0\0\x08\x03" + bytes(range(256))))
    assert audit(tmp_path / "logs").exit_code == 0


def test_a_changed_byte_is_refused_or_harmless(tmp_path):
    path = write_log(tmp_path / "log.eval", WHOLE)
    data, clean, refused = path.read_bytes(), api.audit(path).summary, 0
    for position in range(0, len(data), 17):
        path.write_bytes(data[:position] + bytes([data[position] ^ 0x81]) + data[position + 1 :])
        try:
            review = api.audit(path)
        except api.InputError:
            refused += 1
        else:
            assert review.summary == clean or review.status == "blocked", position
    assert refused > len(data) / 34


def test_a_member_that_expands_past_the_limit(audit, tmp_path):
    members = [("samples/1_epoch_1.json", b" " * (40 << 20)), *members_of(WHOLE)[2:]]
    path = write_archive(tmp_path / "big.eval", members)
    assert_refused(audit(path), "big.eval", "expands", "limit")
    assert_refused(audit(with_stated_size(path, 100)), "samples/1_epoch_1.json", "corrupt")


def test_a_folder_with_no_log(audit, tmp_path):
    (tmp_path / "logs").mkdir()
    assert_refused(audit(tmp_path / "logs"), "holds no files")
    write_archive(tmp_path / "logs" / "photos.zip", [("a.txt", b"a")])
    assert_refused(audit(tmp_path / "logs"), "no log in a known format", "inspect")
    assert_refused(audit(tmp_path / "absent"), "does not exist")


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([("samples/1_epoch_1/sample.json", {}), *members_of(WHOLE)], ["chunked layout"]),
        (members_of(WHOLE)[1:-1], ["no header.json"]),
        (
            [*members_of(WHOLE), ("samples/3_epoch_1.json", b'{"id":3,"id":4}')],
            ["samples/3_epoch_1.json", "repeats a key"],
        ),
        ([*members_of(WHOLE), ("samples/3_epoch_1.json", sample(3, epoch=True))], ["field epoch", "wrong type"]),
        ([*members_of(WHOLE), ("samples/3_epoch_1.json", sample("1"))], ["same trial of a task twice"]),
        (members_of(WHOLE | {"version": 99}), ["header.json", "field version"]),
        (members_of(WHOLE | {"total_samples": 10**9}), ["limit of 5,000,000"]),
    ],
)
def test_an_archive_that_is_no_sound_log(members, words, audit, tmp_path):
    assert_refused(audit(write_archive(tmp_path / "log.eval", members)), "log.eval", *words)


def test_an_unknown_compression(audit, tmp_path):
    assert_refused(audit(write_archive(tmp_path / "log.eval", members_of(WHOLE), zipfile.ZIP_BZIP2)), "unknown method")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"id": 2', '"id": 2.5', ["field id"]),
        ('"id": 2', '"id": 2 2', ["not valid JSON"]),
        ('"total_samples": 2', '"total_samples": 2 2', ["not valid JSON"]),
        ('"total_samples": 2', '"total_samples": "2"', ["results.total_samples"]),
    ],
)
def test_a_fault_in_a_json_log_is_given_its_line(old, new, words, audit, tmp_path):
    text = json.dumps(WHOLE, indent=2).replace(old, new)
    (tmp_path / "log.json").write_text(text)
    assert_refused(audit(tmp_path / "log.json"), f"line {text[: text.index(new)].count(chr(10)) + 1}", *words)


def test_a_json_log_that_is_cut_or_holds_other_things(audit, tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(WHOLE)[:-40])
    assert_refused(audit(tmp_path / "log.json"), "cut short")
    for samples in ([sample(1), None], [0, 1], [sample(1), 1]):
        assert_refused(audit(WHOLE | {"samples": samples}, suffix=".json"), "field samples")
