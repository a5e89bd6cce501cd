"""Whatever fails, and wherever the process dies, the folder holds one whole set of records."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from support.gate_input import GateInput

from microcosm_core import api
from microcosm_core.evidence.io.own_output import SUBJECTS
from microcosm_core.records.signing import Signer
from microcosm_core.records.writing import write_records

CALLS = ("mkdir", "link", "symlink", "replace", "unlink", "rmdir", "fsync")


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    """One that passes, to be signed, and one that is blocked, so that every record differs."""
    scratch, blocked = tmp_path_factory.mktemp("reviews"), GateInput.small().without_sweep()
    blocked.comply("h1")
    passing = api.gate(GateInput.small().without_sweep().write(scratch / "a"))
    return {
        "pass": (passing, Signer(api.keygen(scratch / "key")[0])),
        "blocked": (api.gate(blocked.write(scratch / "b")), None),
    }


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("microcosm_core.records.writing.render_report", lambda review: review.status.encode())
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def write(reviews, status, out):
    write_records(reviews[status][0], out, reviews[status][1])


def held(out):
    """The status of the whole set that the folder holds, or None if it holds no record."""
    if not any(path.is_file() for path in out.iterdir() if path.name != "mine.txt"):
        return None
    verification = api.verify(out)
    assert verification.status == "verified", verification.findings
    return verification.recorded_status


def before_each_call(patch, hook):
    """Run `hook` ahead of every write, flush and change to a folder."""

    def hooked(function):
        return lambda *args, **kwargs: (hook(), function(*args, **kwargs))[1]

    class Stream:
        def __init__(self, stream):
            self.write, self.flush, self.fileno, self.close = (
                hooked(stream.write),
                hooked(stream.flush),
                stream.fileno,
                stream.close,
            )

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.close()

    real_open = Path.open
    patch.setattr(
        Path,
        "open",
        lambda path, mode="r", *a, **k: (
            Stream(real_open(path, mode)) if mode == "wb" else real_open(path, mode, *a, **k)
        ),
    )
    for name in CALLS:
        patch.setattr(os, name, hooked(getattr(os, name)))


def start(reviews, status, out):
    out.mkdir()
    (out / "mine.txt").write_text("kept")
    if status:
        write(reviews, status, out)
    return out


CHANGES = pytest.mark.parametrize(("old", "new"), [("pass", "blocked"), ("blocked", "pass"), (None, "pass")])


@CHANGES
def test_a_kill_at_any_moment(reviews, tmp_path, old, new):
    """A kill leaves the folder as it stands, so a copy is taken ahead of every call."""
    out, moments, copying = start(reviews, old, tmp_path / "out"), [], []

    def copy():
        if not copying:
            copying.append(True)
            moments.append(shutil.copytree(out, tmp_path / str(len(moments)), symlinks=True))
            copying.clear()

    with pytest.MonkeyPatch.context() as patch:
        before_each_call(patch, copy)
        write(reviews, new, out)
    states = [held(moment) for moment in moments]
    assert len(states) > 30
    assert states == [old] * states.index(new) + [new] * (len(states) - states.index(new))
    for moment in moments:
        write(reviews, "blocked", moment)
        assert sorted(path.name for path in moment.iterdir() if not path.is_symlink()) == sorted(
            [*SUBJECTS, "mine.txt", "sign_off.json"]
        )


@CHANGES
@pytest.mark.parametrize("for_good", [False, True])
def test_a_full_disk_at_any_moment(reviews, tmp_path, old, new, for_good):
    for failing in count():
        out, calls = start(reviews, old, tmp_path / str(failing)), count()

        def fail(calls=calls, failing=failing):
            if (call := next(calls)) == failing or (for_good and call > failing):
                raise OSError(errno.ENOSPC, "No space left on device")

        with pytest.MonkeyPatch.context() as patch:
            before_each_call(patch, fail)
            try:
                write(reviews, new, out)
                expected = new
            except api.UsageError:
                expected = old
        assert (held(out), (out / "mine.txt").read_text()) == (expected, "kept")
        if next(calls) <= failing:
            break
    assert failing > 30


def test_runs_into_one_folder_do_not_interleave(reviews, tmp_path):
    def work(status):
        write(reviews, status, tmp_path)
        return held(tmp_path)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, ["pass", "blocked"] * 15)) <= {"pass", "blocked"}


def test_a_file_system_without_links(reviews, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    write(reviews, "pass", tmp_path)
    monkeypatch.setattr(os, "symlink", refuse)
    write(reviews, "blocked", tmp_path)
    assert held(tmp_path) == "blocked"
