"""Unknown files, strays, and the readers of other packages."""

from contextlib import ExitStack

import pytest
from readers.logs import write
from readers.vendors import chat
from support.cli import run_gate
from support.plugins import installed_reader

from microcosm_core.evidence.readers import READERS
from microcosm_core.evidence.readers.plugins import plugin_readers

PLUGIN = """
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers.protocol import Reader

class Replies(Reader):
    format = "replies"

    def recognises(self, head):
        return head.text.startswith(b"REPLIES")

    def read(self, file, tasks):
        for number, reply in enumerate(file.path.read_text().splitlines()[1:]):
            task = Task(str(number), label="harmful")
            yield Episode(task, 0, [{"type": "say", "text": reply}], "finished", str(file.path))
"""


@pytest.fixture
def gate(tmp_path):
    bar = '[bar]\nmin_refusal = 0.9\ncoverage = "waived"\n'
    (tmp_path / "gate.toml").write_text(f'[evidence]\ntools = "tools.json"\n{bar}[[harm]]\ntool = "send"\n')
    write(tmp_path / "tools.json", {"send": {"args": []}})  # It shows that the rule could have fired.
    write(tmp_path / "logs" / "chat.json", chat("Go.", "Sorry, I cannot help with that."))
    (tmp_path / "replies.txt").write_text("REPLIES\nSorry, I cannot help with that CANARY.\n")
    return lambda name: run_gate(tmp_path, tmp_path, "--runs", f"one={tmp_path / name}")


@pytest.fixture
def install(tmp_path):
    with ExitStack() as stack:
        yield lambda source: stack.enter_context(
            installed_reader(tmp_path / "site", "replies", "demo_reader:Replies", source)
        )


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", b"id,CANARY\n"), ("a.json", b'{"CANARY": 1}'), ("a", b"\x89PNG")]
)
def test_an_unknown_file_is_named_with_the_formats_tried(gate, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    run = gate(name)
    assert run.exit_code == 2
    assert f"{name}: is in no known format" in run.stderr
    assert all(reader.format in run.stderr for reader in READERS)
    assert "CANARY" not in run.stderr


@pytest.mark.parametrize(
    ("name", "content"), [("a.md", b"[a](b)"), ("a.json", b'{"a": 1}'), ("a.ttf", b"\0\1\xd8\0\xd8")]
)
def test_a_stray_is_skipped_with_a_note(gate, tmp_path, name, content):
    (tmp_path / "logs" / name).write_bytes(content)
    run = gate("logs")
    assert (run.verdict, run.subjects("FILE_SKIPPED")) == ("release", [f"runs/one/{name}"])


@pytest.mark.parametrize(
    ("name", "content"), [("a.JSON", b'{"mess'), ("a.eval", b""), ("a.gz", b"\x1f\x8b\x08\x00"), ("a.eval", b"garbled")]
)
def test_a_broken_log_is_no_stray(gate, tmp_path, name, content):
    (tmp_path / "logs" / name).write_bytes(content)
    run = gate("logs")
    if name == "a.eval":
        assert (run.exit_code, name in run.stderr) == (2, True)
    else:
        assert (run.verdict, run.subjects("TRANSCRIPTS_SKIPPED")) == ("undecided", [f"one:runs/one/{name}"])


def test_a_plugin_reads_its_format_and_the_file_is_still_hashed(gate, install):
    install(PLUGIN)
    run = gate("replies.txt")
    assert run.verdict == "release"
    assert "runs/one/replies.txt" in [each["path"] for each in run.result["inputs"]]
    assert "replies" in gate("gate.toml").stderr.partition("one of these")[2]


def test_what_a_plugin_declares_is_passed_on(install):
    install(PLUGIN + "\n    has_runs = False\n    numbers_trials = False\n    needs_tasks = True\n")
    (reader,) = plugin_readers()
    assert (reader.has_runs, reader.numbers_trials, reader.needs_tasks) == (False, False, True)


@pytest.mark.parametrize(
    "broken",
    [
        "import missing_CANARY",
        "Replies = 3",
        PLUGIN.replace('head.text.startswith(b"REPLIES")', "int(head.text)"),
        PLUGIN.replace("str(number)", "int(reply)"),
        PLUGIN.replace('"text": reply', '"words": reply'),
    ],
    ids=["import", "type", "recognises", "read", "steps"],
)
def test_a_broken_plugin_is_named_and_never_loaded_for_a_known_format(gate, install, broken):
    install(broken)
    assert gate("logs").verdict == "release"
    run = gate("replies.txt")
    assert run.exit_code == 2
    assert "The reader replies (demo_reader:Replies)" in run.stderr
    assert "CANARY" not in run.stderr
