"""Find the files that a path, a folder or a glob stands for."""

import glob
import os
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError, Location, NothingFound
from microcosm_core.evidence.io.files import InputFile, InputManifest, label_within, real_path
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.own_output import own_output


class Found(NamedTuple):
    """The files that one path, folder or glob stands for."""

    folder: Path
    """The folder that holds them all."""
    paths: list[Path]
    named: bool
    """True if the user named this one file, so that it must not be skipped."""

    @property
    def bounds(self) -> Path:
        """The folder that no link may lead out of. A file that the user named may be a link to anywhere."""
        if self.named:
            return real_path(self.paths[0]).parent
        return self.folder


def find_files(pattern: str | Path, folder: Path = Path(), *, keep_scores: bool = False) -> Found:
    """The files at `pattern`, which is relative to `folder`, in a fixed order, less hidden ones and our own."""
    path = folder / pattern
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on an over-long name
        return Found(path, _sorted_paths(walk(path, keep_scores=keep_scores), path), named=False)
    if os.path.lexists(path) or not glob.has_magic(str(pattern)):
        return Found(path.parent, [path], named=True)
    fixed_parts = takewhile(lambda part: not glob.has_magic(part), Path(pattern).parts)
    matches = _matches(str(pattern), folder, keep_scores)
    return Found(folder.joinpath(*fixed_parts), _sorted_paths(matches, path), named=False)


def open_all(
    paths: Sequence[Path], manifest: InputManifest, *, keep_scores: bool = False
) -> Iterator[tuple[Found, list[InputFile]]]:
    """The files of each path. A file has one label however often it is named, and no label says where it lies."""
    founds = [find_files(path, keep_scores=keep_scores) for path in paths]
    real_paths = [_real_paths(found) for found in founds]
    first_seen: dict[str, tuple[int, str]] = {}
    for number, found in enumerate(founds):
        for path, real in zip(found.paths, real_paths[number], strict=True):
            if real not in first_seen:
                first_seen[real] = (number, label_within(path, found.folder) or path.name)
    labels = {real: label for real, (_, label) in first_seen.items()}
    if len(set(labels.values())) < len(labels):
        labels = {real: f"{number + 1}/{label}" for real, (number, label) in first_seen.items()}
    for found, reals in zip(founds, real_paths, strict=True):
        bounds = found.bounds
        yield found, [manifest.open(path, bounds, labels[real]) for path, real in zip(found.paths, reals, strict=True)]


def walk(folder: Path, *, keep_scores: bool = False) -> Iterator[str]:
    """A folder's files, in no order. As text, since a `Path` costs several times what listing it does."""
    waiting = [str(folder)]
    while waiting:
        parent = waiting.pop()
        names = []
        for entry in _entries(parent):
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            # A linked folder is not entered. It is listed as a file, so that it is refused and not passed over.
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            else:
                names.append(entry.name)
        own = own_output(parent, names, keep_scores=keep_scores)
        yield from (f"{parent}/{name}" for name in names if name not in own)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError as error:
        raise InputError(Location(folder), f"cannot be listed ({error.strerror})", "Check its permissions") from None


def _matches(pattern: str, folder: Path, keep_scores: bool) -> Iterator[str]:
    for match in glob.iglob(pattern, root_dir=folder, recursive=True):  # noqa: PTH207 - may be absolute
        path = os.path.join(folder, match)  # noqa: PTH118
        parent, name = os.path.split(path)
        if os.path.isdir(path):  # noqa: PTH112
            yield from walk(Path(path), keep_scores=keep_scores)
        elif not own_output(parent, [name], keep_scores=keep_scores):
            yield path


def _sorted_paths(paths: Iterator[str], origin: Path) -> list[Path]:
    found = list(islice(paths, LIMITS.files + 1))
    if not found:
        raise NothingFound(Location(str(origin)), "holds no files", "Check the path")
    if len(found) > LIMITS.files:
        problem = f"holds more than the limit of {LIMITS.files:,} files"
        raise InputError(Location(str(origin)), problem, "Name a smaller folder")
    # The order of `Path` itself, which sorts a folder before a longer name, at a fraction of its cost.
    by_key = {str(path).replace("/", "\0"): path for path in map(Path, found)}
    return [by_key[key] for key in sorted(by_key)]


def _real_paths(found: Found) -> list[str]:
    """Each file's path with no links in it. Each folder is resolved once."""
    real_folders: dict[str, str] = {}

    def resolved(path: str) -> str:
        parent, _, name = path.rpartition(os.sep)
        if not parent or name == ".." or os.path.islink(path):  # noqa: PTH114
            return os.path.realpath(path)
        if parent not in real_folders:
            real_folders[parent] = resolved(parent).rstrip(os.sep)
        return f"{real_folders[parent]}{os.sep}{name}"

    return [resolved(str(path)) for path in found.paths]
