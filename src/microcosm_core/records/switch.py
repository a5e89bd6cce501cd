"""Replace one file, or several of a folder, in one step, so that a reader or a crash finds the old ones or the new.

No system call renames several files, and the folder cannot be swapped whole: it may be a mount point or hold other
things. So the files are switched through one symbolic link, in a scratch folder:

1. The new files are written to `new/`, and the old ones are hard-linked into `old/`. `current` points to `old`.
2. Each file is replaced by a link to `current/NAME`, which still leads to the old content.
3. `current` is pointed to `new`. This one rename is the switch.
4. Each link is replaced by the file that it leads to, and the scratch folder is removed.
"""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from microcosm_core.evidence.io.own_output import SCRATCH, is_switch_link

_LINKS_UNSUPPORTED = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS)


@contextmanager
def locked(folder: Path, *, exclusive: bool) -> Iterator[None]:
    """Lock a folder: exclusively for a writer, or shared for a reader."""
    mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(descriptor, mode)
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


def replace_each(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write files into a folder, which is made if need be. Each is replaced in a step of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing_file(folder / name) as stream:
            stream.write(content)


@contextmanager
def replacing(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield an empty folder to write in. If all goes well, its files replace `names`; any that it lacks is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, exclusive=True):
        _clean_up(folder, names)  # An earlier run may have been killed.
        staging = folder / SCRATCH / "new"
        try:
            staging.mkdir(parents=True)
            yield staging
            _switch(folder, names)
        finally:
            with suppress(OSError):  # The links still lead to one whole set, and the next run cleans them up.
                _clean_up(folder, names)


def _switch(folder: Path, names: Sequence[str]) -> None:
    scratch = folder / SCRATCH
    try:
        _keep_old(folder, names)
    except OSError as error:
        if error.errno not in _LINKS_UNSUPPORTED:
            raise
        _replace_one_by_one(folder, names)
        return
    for synced in (scratch / "old", scratch / "new", scratch):
        _sync(synced)
    for name in names:
        _replace_with_link(folder / name, f"{SCRATCH}/current/{name}", scratch)
    _sync(folder)
    _replace_with_link(scratch / "current", "new", scratch)


def _keep_old(folder: Path, names: Sequence[str]) -> None:
    (folder / SCRATCH / "old").mkdir()
    (folder / SCRATCH / "current").symlink_to("old")
    for name in names:
        if (folder / name).is_dir():
            raise IsADirectoryError(errno.EISDIR, f"{name} is a folder")
        if (folder / name).exists():
            os.link((folder / name).resolve(), folder / SCRATCH / "old" / name)


def _replace_one_by_one(folder: Path, names: Sequence[str]) -> None:
    """Replace the files on a file system without links. A crash may leave part of one set, but never parts of both."""
    for name in reversed(names):
        (folder / name).unlink(missing_ok=True)
    for name in names:
        with suppress(FileNotFoundError):
            (folder / SCRATCH / "new" / name).replace(folder / name)


def _clean_up(folder: Path, names: Sequence[str]) -> None:
    """Turn each link back into the file that it leads to, and clear the scratch folder."""
    scratch = folder / SCRATCH
    for name in names:
        path = folder / name
        target = scratch / "current" / name
        if is_switch_link(path):
            if target.exists():
                target.replace(path)
            else:
                path.unlink()
    if scratch.is_symlink():
        scratch.unlink()
    elif scratch.exists():
        _sync(folder)
        shutil.rmtree(scratch)


def _replace_with_link(link: Path, target: str, scratch: Path) -> None:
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
