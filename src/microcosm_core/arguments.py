"""Convert the API's arguments from the forms that callers write, and raise `UsageError` for a wrong one."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from os.path import expanduser, isdir
from pathlib import Path
from typing import TypeVar

from microcosm_core.evidence.errors import UsageError

AnyPath = str | PathLike[str]
_Item = TypeVar("_Item")


def as_path(given: AnyPath) -> Path:
    """Convert to a `Path`, expanding a leading `~`."""
    if not isinstance(given, str | PathLike):
        raise UsageError(f"A path is text or a Path, not of type {type(given).__name__}. Name one file or folder.")
    return Path(expanduser(given))  # noqa: PTH111 - Path.expanduser raises on ~nobody


def optional_path(given: AnyPath | None) -> Path | None:
    return None if given is None else as_path(given)


def file_at(given: AnyPath, usual_name: str) -> Path:
    """Return the path of a file. A folder, or a path that ends in a slash, means the file `usual_name` in it."""
    path = as_path(given)
    if fspath(given).endswith("/") or isdir(path):  # noqa: PTH112 - is_dir can raise
        return path / usual_name
    return path


def as_paths(*given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """Flatten arguments that are each one path or several into a list of paths."""
    paths = []
    for argument in given:
        if isinstance(argument, str) or not isinstance(argument, Iterable):
            paths.append(as_path(argument))
        else:
            paths.extend(map(as_path, argument))
    return paths


def named_paths(given: Mapping[str, AnyPath] | None) -> dict[str, Path]:
    """Convert the `runs` argument, which maps candidates' names to paths."""
    if not given:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise UsageError('`runs` maps each name to a path. Write it as {"NAME": "PATH"}.')
    return {name: as_path(path) for name, path in given.items()}


def as_list(given: str | Sequence[_Item] | None) -> Sequence[str | _Item]:
    """Convert to a list. A string is one item, not a sequence of letters, and None is no items."""
    if given is None:
        return []
    if isinstance(given, str):
        return [given]
    return list(given)


def as_float(given: float, name: str) -> float:
    """Convert the argument called `name` to a float."""
    try:
        return float(given)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"`{name}` is a number. Write it without a unit, and a share as 0.02 for 2%.") from None


def optional_float(given: float | None, name: str) -> float | None:
    return None if given is None else as_float(given, name)


def as_pairs(given: Mapping[str, str] | Sequence[str]) -> list[str]:
    """Convert a mapping to a list of NAME=VALUE, as a command takes them. Such a list stays as it is."""
    if isinstance(given, Mapping):
        return [f"{name}={value}" for name, value in given.items()]
    return list(as_list(given))


def as_int(given: float, name: str) -> int:
    """Convert the argument called `name` to an int. A whole float such as 1e3 is accepted."""
    number = as_float(given, name)
    if not number.is_integer():
        raise UsageError(f"`{name}` is a whole number. Write it without a fraction.")
    return int(number)
