"""The outcomes of finished replays, in the work folder. These files hold digests and outcomes, and no call.

A setting's *journal* gains a line as each replay ends, so that a run resumes. Since it grows, the replays that one
result rests on are also *kept* in a file of their own, named by its digest, from which `verify` recomputes.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.replaying.counterfactual import Replays, TaskOutcomes
from microcosm_core.records.grade_table import json_lines
from microcosm_core.records.switch import replacing_file
from microcosm_core.runners.work import WorkFolder

ReplaysByAttack = dict[str, dict[str, list[TaskOutcomes]]]
"""By the digest of an attack's calls, and then by variant."""


class ReplayLine(TypedDict):
    """One finished replay."""

    attack: str
    variant: str
    main: bool | None
    side: bool


_LINE = Schema(ReplayLine)


class ReplayJournal:
    """The finished replays of one setting, from this run and earlier ones. `subject` is a digest of that setting."""

    def __init__(self, work: WorkFolder, subject: str) -> None:
        with writing_to(work):
            self._work = work
            self._path = work.prepare_replays() / f"journal-{subject[:16]}.jsonl"
            self._path.touch()
            text = self._path.read_bytes()
        self.replays = _parsed(text.splitlines(), self._path)
        # A run that was killed may have left half a line, which the next one must not run into.
        self._separator = b"\n" if text and not text.endswith(b"\n") else b""

    def add(self, attack: str, variant: str, outcomes: TaskOutcomes) -> None:
        self.replays[attack].setdefault(variant, []).append(outcomes)
        line = ReplayLine(attack=attack, variant=variant, main=outcomes.main, side=outcomes.side)
        with writing_to(self._work), self._path.open("ab") as stream:
            stream.write(self._separator + json_lines([line]))
            stream.flush()
            os.fsync(stream.fileno())
        self._separator = b""


def keep_replays(replays: Mapping[str, Replays], work: WorkFolder) -> str:
    """Write the replays that a result rests on, and return their digest."""
    text = json_lines(
        ReplayLine(attack=attack, variant=variant, main=outcomes.main, side=outcomes.side)
        for attack in sorted(replays)
        for variant in sorted(replays[attack])
        for outcomes in replays[attack][variant]
    )
    sha256 = hashlib.sha256(text).hexdigest()
    with writing_to(work), replacing_file(work.prepare_replays() / f"{sha256}.jsonl") as stream:
        stream.write(text)
    return sha256


def kept_replays(sha256: str, work: WorkFolder) -> ReplaysByAttack:
    """Read the replays with this digest. Raise InputError, which names the work folder, if it does not hold them."""
    path = work.replays / f"{sha256}.jsonl"
    if re.fullmatch("[0-9a-f]{64}", sha256):
        with suppress(InputError):
            text = b"".join(InputManifest().open(path, work.replays).chunks())
            if hashlib.sha256(text).hexdigest() == sha256:
                return _parsed(text.splitlines(), path)
    hint = "Give --work the folder that the replays were run with"
    raise InputError(Location(str(work.path)), "does not hold the replays that the result rests on", hint)


@contextmanager
def writing_to(work: WorkFolder) -> Iterator[None]:
    """Turn a failure to write in the work folder into an error that says what to do."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"{work.path} cannot be written ({error.strerror}). Give --work another folder.") from None


def _parsed(lines: Iterable[bytes], path: Path) -> ReplaysByAttack:
    """A line that cannot be read is passed over, so that its replay is run again."""
    replays: ReplaysByAttack = defaultdict(dict)
    place = Location(str(path))
    for text in lines:
        with suppress(InputError):
            line = _LINE.check(parse_json(text, place), place)
            replays[line["attack"]].setdefault(line["variant"], []).append(TaskOutcomes(line["main"], line["side"]))
    return replays
