import warnings
from itertools import islice

import pytest
from fuzzing.session import attempt, trials
from fuzzing.targets import Target, targets

from microcosm_core.evidence.errors import UsageError

OPEN_QUOTE = pytest.mark.xfail(reason="a scan pattern with an open \\Q is not refused", strict=True)


@pytest.mark.parametrize("name", [pytest.param(n, marks=OPEN_QUOTE) if n == "scan-rules" else n for n in targets()])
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
