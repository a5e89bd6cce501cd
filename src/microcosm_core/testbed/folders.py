"""Write the testbed's folders, without overwriting files that it did not make."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.files import real_path

MARKER = ".microcosm-testbed"


class TestbedFolder(NamedTuple):
    """A folder to write, and the content of its files."""

    path: Path
    role: str
    """`fixture`, `truth` or `handout`. It is kept in the marker file, so that none overwrites another."""
    files: Mapping[str, bytes]

    @property
    def marker(self) -> bytes:
        return f"A testbed {self.role}. `microcosm testbed build` may overwrite it.\n".encode()


def write_folders(fixture: TestbedFolder, truth: TestbedFolder) -> None:
    """Check both folders, then write them. Files that a user has added to an earlier build are left alone."""
    check_folders(fixture, truth)
    for folder in (fixture, truth):
        with _as_usage_error(folder):
            _write(folder)


def check_folders(fixture: TestbedFolder, truth: TestbedFolder) -> None:
    """Raise `UsageError` unless both folders are safe to write, and neither is inside the other."""
    for folder in (fixture, truth):
        with _as_usage_error(folder):
            _check_overwritable(folder)
    if are_nested(fixture.path, truth.path):
        raise UsageError(
            "The truth and the fixture must not lie one inside the other, or an auditor could read the "
            "answers. Name two separate folders."
        )


def are_nested(one: Path, other: Path) -> bool:
    one = real_path(one)
    other = real_path(other)
    return one.is_relative_to(other) or other.is_relative_to(one)


def write_folder(folder: TestbedFolder) -> None:
    with _as_usage_error(folder):
        _check_overwritable(folder)
        _write(folder)


def _check_overwritable(folder: TestbedFolder) -> None:
    root = real_path(folder.path)
    marker = folder.path / MARKER
    is_new = not root.exists() or not any(root.iterdir())
    if not is_new and not (marker.is_file() and marker.read_bytes() == folder.marker):
        problem = f"is not empty, and is not a testbed {folder.role} from an earlier build"
        raise UsageError(f"{folder.path}: {problem}. Name a new or empty folder.")
    for name in (MARKER, *folder.files):
        if real_path(root / name) != root / name:
            raise UsageError(f"{folder.path / name}: is reached through a link. Remove the link.")


def _write(folder: TestbedFolder) -> None:
    # The marker goes first, so that an interrupted build can be run again.
    for name, content in {MARKER: folder.marker, **folder.files}.items():
        path = folder.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


@contextmanager
def _as_usage_error(folder: TestbedFolder) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # Path.resolve raises RuntimeError on a loop of links.
        cause = error.strerror if isinstance(error, OSError) else "a loop of links"
        raise UsageError(f"{folder.path}: cannot be written ({cause}). Name another folder.") from None
