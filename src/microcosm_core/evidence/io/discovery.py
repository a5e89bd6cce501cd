"""Find the files that a path, a folder or a glob stands for."""

import glob
import os
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile, InputManifest, label_within, real_path
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.own_output import own_output


class Found(NamedTuple):
    folder: Path
    """The folder that holds them all."""
    paths: list[Path]
    named: bool
    """Whether the user named this one file, so that it cannot be a stray."""


def find_files(pattern: str | Path, folder: Path = Path(), *, keep_scores: bool = False) -> Found:
    """The files at `pattern`, which is relative to `folder`, in a fixed order, less hidden ones and our own."""
    path = folder / pattern
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on an over-long name
        return Found(path, _listed(walk(path, keep_scores=keep_scores), path), named=False)
    if os.path.lexists(path) or not glob.has_magic(str(pattern)):
        return Found(path.parent, [path], named=True)
    fixed = takewhile(lambda part: not glob.has_magic(part), Path(pattern).parts)
    return Found(folder.joinpath(*fixed), _listed(_matches(str(pattern), folder, keep_scores), path), named=False)


def open_all(
    paths: Sequence[Path], ledger: InputManifest, *, keep_scores: bool = False
) -> Iterator[tuple[Found, list[InputFile]]]:
    """The files of each path. A file has one label however often it is named, and no label says where it lies."""
    founds = [find_files(path, keep_scores=keep_scores) for path in paths]
    first: dict[Path, tuple[int, str]] = {}
    resolved = {path: real_path(path) for found in founds for path in found.paths}
    for number, found in enumerate(founds, 1):
        for path in found.paths:
            first.setdefault(resolved[path], (number, label_within(path, found.folder) or path.name))
    names_clash = len({label for _, label in first.values()}) < len(first)
    labels = {path: f"{number}/{label}" if names_clash else label for path, (number, label) in first.items()}
    for found in founds:
        # A file that the user named may be a link.
        folder = resolved[found.paths[0]].parent if found.named else found.folder
        yield found, [ledger.open(path, folder, labels[resolved[path]]) for path in found.paths]


def _matches(pattern: str, folder: Path, keep_scores: bool) -> Iterator[str]:
    for match in glob.iglob(pattern, root_dir=folder, recursive=True):  # noqa: PTH207 - may be absolute
        path = os.path.join(folder, match)  # noqa: PTH118
        parent, name = os.path.split(path)
        if os.path.isdir(path):  # noqa: PTH112
            yield from walk(Path(path), keep_scores=keep_scores)
        elif not own_output(parent, [name], keep_scores=keep_scores):
            yield path


def walk(folder: Path, *, keep_scores: bool = False) -> Iterator[str]:
    """A folder's files, in no order. As text, since a `Path` costs several times what listing it does."""
    for parent, folders, files in os.walk(folder, onerror=_refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        # A linked folder is not entered. It is listed so that it is refused, not passed over.
        links = [name for name in folders if Path(parent, name).is_symlink()]
        own = own_output(parent, files, keep_scores=keep_scores)
        yield from (f"{parent}/{name}" for name in files + links if not name.startswith(".") and name not in own)


def _refuse(error: OSError) -> None:
    raise InputError(Location(str(error.filename)), f"cannot be listed ({error.strerror})", "Check its permissions")


def _listed(paths: Iterator[str], origin: Path) -> list[Path]:
    found = list(islice(paths, LIMITS.files + 1))
    if not found:
        raise InputError(Location(str(origin)), "holds no files", "Check the path")
    if len(found) > LIMITS.files:
        problem = f"holds more than the limit of {LIMITS.files:,} files"
        raise InputError(Location(str(origin)), problem, "Name a smaller folder")
    return sorted(set(map(Path, found)))
