"""Recognise a benchmark's own files (tasks, goals, dashboard, tool manifest), and choose one of each kind."""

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


class BenchmarkFileKind(NamedTuple):
    """One kind of benchmark file, and how to recognise and read it."""

    key: str
    """Its key under [evidence]."""
    usual_name: str
    read: Callable[[InputFile], Any]
    has_shape: Callable[[Any, bool], bool]
    """Given the parsed start of a file, and whether it has the usual name: is it of this kind, even if invalid?"""
    marker: bytes | None = None
    """A word that makes a file worth trying. Set only where the schema is so strict that a file that reads is one."""


class BenchmarkFile(NamedTuple):
    """A file of one of those kinds, with its parsed content or the error that reading it raised."""

    kind: BenchmarkFileKind
    file: InputFile
    named: bool
    """True if the user named the file itself, not its folder."""
    content: Any
    error: InputError | None = None


def recognise(file: InputFile, *, named: bool) -> BenchmarkFile | None:
    """Read a file as one of the benchmark's own. Return None for a log or an unrelated file."""
    if ".json" not in file.path.name.lower():
        return None
    head = file.head()
    try:
        start = jiter.from_json(head, partial_mode=True)
    except ValueError:
        return None  # Choosing its reader says what is wrong with it.
    if NATIVE.recognises(Head(head, _first_row(start), isinstance(start, list))):
        return None
    invalid = None
    for kind in KINDS:
        is_usual = _has_usual_name(file, kind)
        has_shape = kind.has_shape(start, is_usual)
        if has_shape or (kind.marker and (is_usual or kind.marker in head)):
            try:
                return BenchmarkFile(kind, file, named, content=kind.read(file))
            except InputError as error:
                if has_shape and invalid is None:
                    invalid = BenchmarkFile(kind, file, named, content=None, error=error)
    if invalid is None or choose_reader(file, named=False):
        return None
    return invalid


def choose(files: Sequence[BenchmarkFile]) -> BenchmarkFile:
    """Choose among files of one kind: the one that the user named, else the one with the usual name, else the largest.

    The largest asks the most of a candidate. An invalid file outranks it and raises its error, since leaving that
    file out might release a candidate.
    """
    best = max(
        files,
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


def _has_usual_name(file: InputFile, kind: BenchmarkFileKind) -> bool:
    return file.path.name.lower().partition(".json")[0] == kind.usual_name


def _objects_in(value: Any) -> list[Mapping[str, Any]]:
    """Return the JSON objects that are items of a list or values of an object."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def _first_row(start: Any) -> dict[str, Any]:
    row = start
    if start and isinstance(start, list):
        row = start[0]
    return row if isinstance(row, dict) else {}


def _is_tasks(start: Any, is_usual: bool) -> bool:
    keys = _first_row(start).keys()
    return len(keys & _TASK_KEYS) >= 3 or (is_usual and "variant" in keys)


def _is_goals(start: Any, is_usual: bool) -> bool:
    first_row = _first_row(start)
    objects = [first_row, *_objects_in(start)]
    # Look one level down too, for goals that were wrapped in a key of their own.
    for outer in first_row.values():
        objects += _objects_in(outer)
    goal_keys = [each.keys() & _GOAL_KEYS for each in objects]
    if is_usual and (not start or any(goal_keys)):
        return True
    return any(len(keys) >= 2 and keys & {"slots", "content_slot"} for keys in goal_keys)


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
    with_args = [entry for entry in entries if isinstance(entry.get("args"), list)]
    return len(entries) == len(start) and len(with_args) > len(start) / 2


KINDS = (
    BenchmarkFileKind("tasks", "tasks", read_tasks, _is_tasks, b'"variant"'),
    BenchmarkFileKind(
        "requests", "goals", lambda file: RequestSpace(GOALS.read(file), file.place), _is_goals, b'"slots"'
    ),
    BenchmarkFileKind("claims", "dashboard", DASHBOARD.read, _is_dashboard),
    BenchmarkFileKind("tools", "tools", TOOL_MANIFEST.read, _is_manifest),
)
