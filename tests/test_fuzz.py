import base64
import warnings
from itertools import islice

import pytest
from fuzzing.session import attempt, trials
from fuzzing.targets import Target, targets
from support.cli import invoke

from microcosm_core.evidence.errors import UsageError


@pytest.mark.parametrize("name", targets())
def test_the_seed_is_read_and_its_first_mutants_crash_nothing(name):
    assert attempt(targets()[name], {}).outcome == "read"
    assert [trial.trace for trial in islice(trials(targets()[name], seed=0), 12) if trial.crash] == []


def test_a_seed_decides_the_files():
    def files(seed):
        return [trial.files for trial in islice(trials(targets()["eval-archive"]._replace(read=id), seed), 20)]

    assert files(1) == files(1) != files(2)


def spin(folder):
    while True:
        pass


def refuse(folder):
    raise UsageError("Name another.")


@pytest.mark.parametrize(
    ("read", "crash"),
    [
        (refuse, ""),
        (lambda folder: {}[0], "KeyError"),
        (lambda folder: warnings.warn("overflow", RuntimeWarning, stacklevel=1), "RuntimeWarning"),
        (spin, "Hang"),
    ],
)
def test_all_but_a_clear_error_is_a_crash(read, crash):
    assert attempt(Target(read, {}), {}, hang_seconds=0.2).crash.partition("-")[0] == crash


ED448_OF_32_BYTES = bytes.fromhex("302e020100300506032b657104220420") + bytes(32)


def pem(kind, der):
    return b"-----BEGIN %b-----\n%b-----END %b-----\n" % (kind, base64.encodebytes(der), kind)


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("scan-rules", "scan.toml", rb"patterns = {a = '\Qticket'}"),
        ("scan-rules", "scan.toml", rb"patterns = {a = '\Qswallows', b = '\Qthis\E'}"),
        ("scan-rules", "scan.toml", b"[patterns]\n" + b"".join(b"%d = '%d.{1000}'\n" % (n, n) for n in range(600))),
        ("private-key", "ed25519.key", pem(b"PRIVATE KEY", ED448_OF_32_BYTES)),
    ],
    ids=["open quote", "open quote closed by the next rule", "too large together", "key of the wrong length"],
)
def test_what_once_crashed_is_refused(name, file, content):
    assert attempt(targets()[name], {file: content}, hang_seconds=60).outcome == "refused"


def test_a_memory_error_is_put_in_words(monkeypatch, tmp_path):
    monkeypatch.setattr("microcosm_core.api.seal", lambda path: bytes(1 << 60))
    finished = invoke("seal", tmp_path)
    assert (finished.exit_code, "needs more memory" in finished.stderr) == (2, True)
