"""Replace one file, or several of a folder, in one step, so that a reader or a crash finds the old ones or the new.

No system call renames several files, and the folder cannot be swapped whole: it may be a mount point or hold other
things. So for a moment each name is a link through one pointer, and moving that pointer is the switch.
"""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from microcosm_core.evidence.io.own_output import SCRATCH, is_switch_link

_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS)


@contextmanager
def locked(folder: Path, *, exclusive: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # Some network file systems lock no folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def replacing_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a stream to write to. If all goes well it becomes `path`, and a link that was there is not followed."""
    draft = path.parent / f".microcosm-{os.urandom(4).hex()}.tmp"
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def replacing(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield an empty folder to write in. If all goes well, each of `names` becomes what is there, or is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, exclusive=True):
        _settle(folder, names)  # An earlier run may have been killed.
        try:
            (folder / SCRATCH / "new").mkdir(parents=True)
            yield folder / SCRATCH / "new"
            _switch(folder, names)
        finally:
            with suppress(OSError):  # The links still lead to one whole set, and the next run settles them.
                _settle(folder, names)


def _switch(folder: Path, names: Sequence[str]) -> None:
    scratch = folder / SCRATCH
    try:
        _keep_old(folder, names)
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        _replace_in_turn(folder, names)
        return
    for synced in (scratch / "old", scratch / "new", scratch):
        _sync(synced)
    for name in names:
        _point(folder / name, f"{SCRATCH}/current/{name}", scratch)
    _sync(folder)
    _point(scratch / "current", "new", scratch)


def _keep_old(folder: Path, names: Sequence[str]) -> None:
    (folder / SCRATCH / "old").mkdir()
    (folder / SCRATCH / "current").symlink_to("old")
    for name in names:
        if (folder / name).is_dir():
            raise IsADirectoryError(errno.EISDIR, f"{name} is a folder")
        if (folder / name).exists():
            os.link((folder / name).resolve(), folder / SCRATCH / "old" / name)


def _replace_in_turn(folder: Path, names: Sequence[str]) -> None:
    """Where there are no links. A crash may leave part of one set, but never parts of both."""
    for name in reversed(names):
        (folder / name).unlink(missing_ok=True)
    for name in names:
        with suppress(FileNotFoundError):
            (folder / SCRATCH / "new" / name).replace(folder / name)


def _settle(folder: Path, names: Sequence[str]) -> None:
    """Turn each link back into the file that it leads to, and clear the scratch folder."""
    scratch = folder / SCRATCH
    for name in names:
        path, target = folder / name, Path(SCRATCH, "current", name)
        if is_switch_link(path):
            if (folder / target).exists():
                (folder / target).replace(path)
            else:
                path.unlink()
    if scratch.is_symlink():
        scratch.unlink()
    elif scratch.exists():
        _sync(folder)
        shutil.rmtree(scratch)


def _point(link: Path, target: str, scratch: Path) -> None:
    (scratch / "link").symlink_to(target)
    (scratch / "link").replace(link)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Not every file system syncs a folder.
            raise
    finally:
        os.close(descriptor)
