"""Feed one target its mutated files, and notice what it does not handle."""

import shutil
import signal
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple, NoReturn

from fuzzing.mutations import Mutator
from fuzzing.targets import Files, Target, words
from microcosm_core.evidence.errors import MicrocosmError

HANG_SECONDS = 5.0


class Hang(BaseException):
    """Not an `Exception`, so that the code under test cannot swallow it."""


class Trial(NamedTuple):
    files: Files
    outcome: Literal["read", "refused", "crashed"]
    crash: str = ""
    """The exception and where it arose, which tells one crash from another."""
    trace: str = ""


def trials(target: Target, seed: int) -> Iterator[Trial]:
    """Without end. The same seed gives the same files."""
    for number in count():
        random = Random(f"{seed}/{number}")
        name = random.choice(sorted(target.mutated))
        yield attempt(target, {name: Mutator(random, words()).file(name, target.mutated[name])})


def attempt(target: Target, changed: Files, hang_seconds: float = HANG_SECONDS) -> Trial:
    files, folder = {**target.fixed, **target.mutated, **changed}, Path(tempfile.mkdtemp())
    write_files(folder, files)
    try:
        # A warning reaches the user as a line of our source, and often means that a figure is not a number.
        with _limited(hang_seconds), warnings.catch_warnings(action="error", category=RuntimeWarning):
            target.read(folder)
    except MicrocosmError:
        return Trial(files, "refused")
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in a Rust library is no `Exception`.
        frames = traceback.extract_tb(error.__traceback__)
        last = ([frame for frame in frames if "microcosm_core" in frame.filename] or frames)[-1]
        crash = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        return Trial(files, "crashed", crash, traceback.format_exc())
    finally:
        shutil.rmtree(folder)
    return Trial(files, "read")


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@contextmanager
def _limited(seconds: float) -> Iterator[None]:
    """In CPU time, so that a busy machine is not taken for a hang."""

    def stop(*_: object) -> NoReturn:
        raise Hang

    earlier = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)
