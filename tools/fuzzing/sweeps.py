"""Sweep a live candidate without starting it: what it would print lies in a file."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from microcosm_core import api
from microcosm_core.evidence.errors import MicrocosmError
from microcosm_core.records.result import to_json
from microcosm_core.records.review import Review
from microcosm_core.runners.pipes import Pipes

PRINTED = "printed.jsonl"
JOURNAL = "work/sweeps/fern/0001/answers.jsonl"
_CANDIDATE, _REQUEST = "fern", "request-000000"


class _Printout(Pipes):
    """A process that has printed all of its output, and ended."""

    def __init__(self, command: Sequence[str], folder: Path, *_: object) -> None:
        self._output, self.held, self.is_open = (folder / PRINTED).read_bytes(), bytearray(), False

    @staticmethod
    def wait_for_any(several: Sequence[Pipes], deadline: float) -> None:
        pass

    def exchange(self) -> list[bytes]:
        return self._split(self._output) if self._output else []

    def exit_status(self, seconds: float) -> int:
        return 0

    def close(self) -> None:
        pass


def read_answers(folder: Path) -> None:
    _check_replay(folder, _sweep(folder))
    _explain(folder)


def read_journal(folder: Path) -> None:
    with suppress(MicrocosmError):  # So that a refusal here does not shield the resume.
        _explain(folder)
    _check_replay(folder, _sweep(folder, resume=True))


def journal_of(files: Mapping[str, bytes]) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        _sweep(Path(scratch))
        return Path(scratch, JOURNAL).read_bytes()


def _sweep(folder: Path, *, resume: bool = False) -> Review[Any]:
    with patch("microcosm_core.runners.command.Pipes", _Printout):
        return api.gate(folder, work=folder / "work", allow_commands=True, resume=resume)


def _explain(folder: Path) -> None:
    api.explain(folder, _CANDIDATE, _REQUEST, work=folder / "work")


def _check_replay(folder: Path, live: Review[Any]) -> None:
    """As `verify --input` does. Whatever gave a result must give it again, so here even a refusal is a crash."""
    digests = {_CANDIDATE: live.summary.candidates[_CANDIDATE].answers_sha256}
    try:
        again = api.gate(folder, work=folder / "work", replay=digests)
    except MicrocosmError as error:
        raise AssertionError("the journal of a result cannot be replayed") from error
    if (to_json(again.result), *again.grade_lines()) != (to_json(live.result), *live.grade_lines()):
        raise AssertionError("the replay gives another result")
