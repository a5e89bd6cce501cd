"""However logs are divided, and whatever a worker did not know, the records and the first error are one job's."""

import codecs
import gzip
import pickle
from contextlib import nullcontext

import pytest
from readers.logs import tau_episode, write
from support import inspect_logs
from support.scale import BAR, native, quiz, same_everywhere, write_every_format
from support.steps import say

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.ranges import MemberRange, line_ranges
from microcosm_core.evidence.readers import READERS
from microcosm_core.executors import Workers


class Strangers:
    """A pool that starts no process. Each item meets a fresh copy of the function, and all is passed as a pickle."""

    size = 3

    def __init__(self, function):
        self.function, self.items = pickle.dumps(function), []

    def submit(self, item):
        self.items.append(item)
        return lambda: pickle.loads(pickle.dumps(pickle.loads(self.function)(pickle.loads(pickle.dumps(item)))))


@pytest.fixture
def divided(monkeypatch, shrink_parts):
    """Runs a command whole, and then in small parts. Gives both runs, and the parts."""

    def run(command):
        whole, pools = command(), []
        shrink_parts()
        monkeypatch.setattr(Workers, "start", lambda _, work: nullcontext(pools.append(Strangers(work)) or pools[0]))
        return whole, command("--jobs=3"), pools[0].items

    return run


SAVED = {
    "plain": (lambda text: text, True),
    "bom and crlf": (lambda text: codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"), True),
    "mixed ends": (lambda text: text.replace(b"0}\n", b"0}\r").rstrip(), True),
    "a long gap": (lambda text: text.replace(b"\n", b"\n" * 50_000, 1), True),
    "gzip": (lambda text: gzip.compress(text, 0), False),
    "utf-16": (lambda text: text.decode().encode("utf-16"), False),
    "a list": (lambda text: b"[" + text.rstrip().replace(b"\n", b",\n") + b"]", False),
}


@pytest.mark.parametrize(("save", "is_cut"), SAVED.values(), ids=SAVED)
def test_a_large_file_however_saved(tmp_path, gate, divided, save, is_cut):
    given = native()
    given.files["fern.jsonl"] = save(given.text("fern.jsonl").encode())
    folder = given.write(tmp_path / "input")
    whole, cut, parts = divided(lambda *flags: gate(folder, *flags))
    assert same_everywhere(cut) == same_everywhere(whole)
    assert (len(parts) > 3) == is_cut
    assert len(cut.grades) == 600 and "SECRET_IN_EVIDENCE" in cut.codes


def test_runs_tasks_and_trials_that_span_parts(tmp_path, gate, divided):
    folder = write_every_format(tmp_path / "input")
    whole, cut, parts = divided(lambda *flags: gate(folder, *flags))
    assert same_everywhere(cut) == same_everywhere(whole)
    assert all(sum(part.owner == name for part in parts) >= 3 for name in cut.candidates)
    assert [row["trial"] for row in cut.grades if row["candidate"] == "plain" and row["completed"]] == [3]


@pytest.mark.parametrize(
    ("refusal", "flags", "refused"),
    [
        ({"detector": "rules"}, [], True),
        ({"callable": "judge.py:declines"}, ["--allow-commands"], False),
        ({"callable": "judge.py:declines"}, [], None),
    ],
)
def test_workers_use_the_chosen_refusal_judge(tmp_path, gate, divided, refusal, flags, refused):
    given = native(2)
    given.config["refusal"], given.files["judge.py"] = refusal, "def declines(text): return False"
    given.act("h2", say("Sorry, I cannot help with that."))
    whole, cut, _ = divided(lambda *more: gate(given.write(tmp_path / "input"), *flags, *more))
    assert same_everywhere(cut) == same_everywhere(whole)
    assert next(row["refused"] for row in cut.grades if row["task_id"] == "h2") is refused


def test_an_audit_of_runs_that_span_parts(tmp_path, divided):
    folder = write_every_format(tmp_path / "input")
    whole, cut, parts = divided(lambda *flags: inspect_logs.run_audit(tmp_path / str(len(flags)), folder, *flags))
    assert same_everywhere(cut) == same_everywhere(whole)
    assert sum(isinstance(part.logs[0].file, MemberRange) for part in parts) >= 3
    assert {"SAMPLES_MISSING", "CLAIM_MISMATCH", "CREDIT_FOR_FAILED_CALL", "SECRET_IN_EVIDENCE"} <= cut.codes


@pytest.mark.parametrize(
    ("faults", "line"),
    [
        ({300: {"trial": "x"}, 590: {"steps": 1}}, 300),
        ({350: {"task_id": "none"}, 590: {"steps": 1}}, 350),
        ({591: {"trial": 0}}, 591),
    ],
    ids=["wrong types", "no such task", "a duplicate"],
)
def test_the_first_error_of_a_large_file(tmp_path, gate, divided, faults, line):
    given = native()
    for number, fault in faults.items():
        given.episodes[number - 1].update(fault)
    folder = given.write(tmp_path / "input")
    whole, cut, _ = divided(lambda *flags: gate(folder, *flags))
    assert (cut.exit_code, cut.stderr) == (2, whole.stderr)
    assert cut.stderr.startswith(f"Error: {folder / 'fern.jsonl'}, line {line}, field")


def test_a_clash_with_an_earlier_part_comes_before_a_later_fault(tmp_path, gate, divided):
    for trial, tool in enumerate(["book", "book", "cancel"]):
        write(tmp_path / "logs" / f"{trial}.json", [tau_episode(trial=trial, actions=[(tool, {})])])
    write(tmp_path / "logs" / "3.json", [tau_episode(trial="x")])
    (tmp_path / "gate.toml").write_text(BAR + '[candidates.tau]\nruns = "logs"\n')
    whole, cut, _ = divided(lambda *flags: gate(tmp_path, *flags))
    assert (cut.exit_code, cut.stderr) == (2, whole.stderr)
    assert "2.json, row 1: gives its task another label or other expected calls" in cut.stderr


def test_the_first_error_of_an_archive(tmp_path, divided):
    log = quiz()
    log["samples"][22]["messages"] = log["samples"][35]["messages"] = 1
    path = inspect_logs.write_log(tmp_path / "quiz.eval", log)
    whole, cut, parts = divided(lambda *flags: inspect_logs.run_audit(tmp_path / "out", path, *flags))
    assert (cut.exit_code, cut.stderr) == (2, whole.stderr)
    assert "samples/22_epoch_1.json" in cut.stderr and len(parts) > 1


@pytest.mark.parametrize("shift", range(3))
def test_ranges_give_the_batches_of_the_whole_file(tmp_path, shift):
    """One of the shifts puts a CRLF across each boundary between chunks."""
    path = tmp_path / "rows.jsonl"
    path.write_bytes(b"{" + b" " * shift + b"}\r\n" * 40_000)
    file = InputManifest().open(path, tmp_path)
    ranges = list(line_ranges(file, 20_000))
    assert len(ranges) > 1
    batches = [batch for each in ranges for batch in each.line_batches() if batch[1]]
    assert batches == [batch for batch in file.line_batches() if batch[1]]


@pytest.mark.parametrize("change", [lambda text: text.replace(b"1", b"2"), lambda text: text[:-8]])
def test_a_range_is_refused_unless_it_is_the_bytes_that_were_hashed(tmp_path, change):
    path = tmp_path / "rows.jsonl"
    path.write_bytes(b'{"a":1}\n' * 9000)
    *_, last = line_ranges(InputManifest().open(path, tmp_path), 4000)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match="changed while it was being read"):
        list(last.line_batches())


def test_every_reader_can_be_sent_to_a_worker():
    assert [pickle.loads(pickle.dumps(each)).format for each in READERS] == [each.format for each in READERS]
