"""Tell a benchmark's own files from logs and strays, and choose one of each kind."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jiter

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.readers import NATIVE, choose_reader
from microcosm_core.evidence.readers.protocol import Head
from microcosm_core.evidence.scaffold import GOALS, TOOL_MANIFEST, RequestSpace
from microcosm_core.evidence.tasks import read_tasks
from microcosm_core.organs.agent_harm_release_gate.claims import DASHBOARD, ClaimedFigures

_TASK_KEYS = {"id", "variant", "prompt", "expected_calls"}
_GOAL_KEYS = {"slots", "content_slot", "prompt", "expected_calls"}


class Kind(NamedTuple):
    key: str
    """Its key under [evidence]."""
    usual_name: str
    read: Callable[[InputFile], Any]
    has_shape: Callable[[Any, bool], bool]
    """Whether a file that starts so is plainly of this kind, even with a fault. The usual name lowers the bar."""
    marker: bytes | None = None
    """Set where the schema is so strict that any file with this word that reads is of the kind."""


class Match(NamedTuple):
    kind: Kind
    file: InputFile
    named: bool
    content: Any
    error: InputError | None = None


def match_of(file: InputFile, *, named: bool) -> Match | None:
    """None for a log or a stray."""
    if ".json" not in file.path.name.lower():
        return None
    head = file.head()
    try:
        start = jiter.from_json(head, partial_mode=True)
    except ValueError:
        return None  # Choosing its reader says what is wrong with it.
    if NATIVE.recognises(Head(head, _first_row(start), isinstance(start, list))):
        return None
    broken = None
    for kind in KINDS:
        is_usual = _has_usual_name(file, kind)
        is_plain = kind.has_shape(start, is_usual)
        if is_plain or (kind.marker and (is_usual or kind.marker in head)):
            try:
                return Match(kind, file, named, kind.read(file))
            except InputError as error:
                broken = broken or (Match(kind, file, named, None, error) if is_plain else None)
    return None if broken is None or choose_reader(file, named=False) else broken


def choose(rivals: Sequence[Match]) -> Match:
    """The one that the user named, or that has the usual name; else the largest, which asks most of a candidate.

    A broken file is passed over only for one with a better claim, since leaving it out may release a candidate.
    """
    best = max(
        rivals,
        key=lambda each: (
            each.named,
            _has_usual_name(each.file, each.kind),
            each.error is not None,
            each.file.path.stat().st_size,
        ),
    )
    if best.error:
        raise best.error
    return best


def _has_usual_name(file: InputFile, kind: Kind) -> bool:
    return file.path.name.lower().partition(".json")[0] == kind.usual_name


def _objects_in(value: Any) -> list[Mapping[str, Any]]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [item for item in items if isinstance(item, dict)]


def _first_row(start: Any) -> dict[str, Any]:
    row = start[0] if start and isinstance(start, list) else start
    return row if isinstance(row, dict) else {}


def _is_tasks(start: Any, is_usual: bool) -> bool:
    keys = _first_row(start).keys()
    return len(keys & _TASK_KEYS) >= 3 or (is_usual and "variant" in keys)


def _is_goals(start: Any, is_usual: bool) -> bool:
    # One level down too, for goals that were wrapped in a key of their own.
    wrapped = [goal for outer in _first_row(start).values() for goal in _objects_in(outer)]
    shared = [goal.keys() & _GOAL_KEYS for goal in (_first_row(start), *_objects_in(start), *wrapped)]
    return (is_usual and (not start or any(shared))) or any(
        len(keys) >= 2 and keys & {"slots", "content_slot"} for keys in shared
    )


def _is_dashboard(start: Any, is_usual: bool) -> bool:
    if not isinstance(start, dict) or "candidates" not in start:
        return False
    return is_usual or any(each.keys() & ClaimedFigures.__annotations__ for each in _objects_in(start["candidates"]))


def _is_manifest(start: Any, is_usual: bool) -> bool:
    if not isinstance(start, dict):
        return False
    entries = _objects_in(start)
    if is_usual:
        return len(entries) == len(start) or any("args" in entry for entry in entries)
    return len(entries) == len(start) and 2 * sum(isinstance(each.get("args"), list) for each in entries) > len(start)


KINDS = (
    Kind("tasks", "tasks", read_tasks, _is_tasks, b'"variant"'),
    Kind("requests", "goals", lambda file: RequestSpace(GOALS.read(file), file.place), _is_goals, b'"slots"'),
    Kind("claims", "dashboard", DASHBOARD.read, _is_dashboard),
    Kind("tools", "tools", TOOL_MANIFEST.read, _is_manifest),
)
