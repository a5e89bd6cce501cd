"""Take the API's arguments as a person would write them, or say how to."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from os.path import expanduser, isdir
from pathlib import Path
from typing import TypeVar

from microcosm_core.evidence.errors import UsageError

AnyPath = str | PathLike[str]
_Item = TypeVar("_Item")


def as_path(given: AnyPath) -> Path:
    if not isinstance(given, str | PathLike):
        raise UsageError(f"A path is text or a Path, not of type {type(given).__name__}. Name one file or folder.")
    return Path(expanduser(given))  # noqa: PTH111 - Path.expanduser raises on ~nobody


def optional_path(given: AnyPath | None) -> Path | None:
    return None if given is None else as_path(given)


def file_at(given: AnyPath, usual_name: str) -> Path:
    """A folder, or a path that ends like one, stands for the usual file within it."""
    path = as_path(given)
    return path / usual_name if fspath(given).endswith("/") or isdir(path) else path  # noqa: PTH112 - is_dir can raise


def as_paths(*given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """Each is one path or several."""
    groups = ([each] if isinstance(each, str) or not isinstance(each, Iterable) else each for each in given)
    return [as_path(path) for group in groups for path in group]


def named_paths(given: Mapping[str, AnyPath] | None) -> dict[str, Path]:
    if not isinstance(given or {}, Mapping) or not all(isinstance(name, str) for name in given or {}):
        raise UsageError('`runs` maps each name to a path. Write it as {"NAME": "PATH"}.')
    return {name: as_path(path) for name, path in (given or {}).items()}


def several(given: str | Sequence[_Item] | None) -> Sequence[str | _Item]:
    """One name is a list of one, and not of its letters."""
    return [given] if isinstance(given, str) else [] if given is None else list(given)


def number(given: float, name: str) -> float:
    try:
        return float(given)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"`{name}` is a number. Write it without a unit, and a share as 0.02 for 2%.") from None


def whole(given: float, name: str) -> int:
    if not number(given, name).is_integer():
        raise UsageError(f"`{name}` is a whole number. Write it without a fraction.")
    return int(float(given))
