"""List the files of a bundle. Only files in this listing are ever opened, whatever a manifest names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile, InputManifest, real_path
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.own_output import is_switch_link, own_output
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import (
    BUNDLE_MANIFEST,
    POLICY,
    TABLE_SUFFIXES,
    TABLES,
    Fault,
)

# Control characters, and the surrogates that stand for bytes that are not UTF-8.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_TABLE_FILE_NAMES = [kind.stem + suffix for kind in TABLES for suffix in TABLE_SUFFIXES]
# A folder that has none of these is not a bundle at all.
_BUNDLE_FILE_NAMES = (BUNDLE_MANIFEST.name, POLICY.name, *_TABLE_FILE_NAMES)


@dataclass(frozen=True)
class BundleFolder:
    """The files of a bundle, each by its label: its path within the bundle."""

    input_manifest: InputManifest = field(default_factory=InputManifest)
    """Collects the digest of each file as it is read."""
    files: dict[str, InputFile] = field(default_factory=dict)
    refused: dict[str, Fault] = field(default_factory=dict)
    """The entries that must not be opened, such as links that lead out of the bundle."""
    own_output: set[str] = field(default_factory=set)
    """What an earlier run wrote inside the bundle. It is scanned, but is not evidence."""


@dataclass(frozen=True)
class _FileInMemory(InputFile):
    content: bytes

    def _stored_bytes(self) -> int:
        return len(self.content)

    def _raw_chunks(self) -> Iterator[bytes]:
        yield self.content


def folder_in_memory(contents: Mapping[str, bytes]) -> BundleFolder:
    """Return a bundle with the given files, which is read just as one on disk is."""
    folder = BundleFolder()
    for label, content in contents.items():
        folder.files[label] = _FileInMemory(Path(label), label, folder.input_manifest, content)
    return folder


def open_folder(root: Path) -> BundleFolder:
    """List the bundle at `root`. Raise InputError if it is not a bundle or cannot be listed."""
    place = Location(str(root))
    hint = "Name the folder that holds task_episodes.json"
    if not os.path.lexists(root):
        raise InputError(place, "does not exist", hint)
    if not os.path.isdir(root):  # noqa: PTH112 - Path.is_dir raises on an over-long name
        raise InputError(place, "is not a folder", hint)
    if not any(os.path.lexists(root / name) for name in _BUNDLE_FILE_NAMES):
        raise InputError(place, "holds none of a bundle's files, or cannot be listed", hint)
    labels = list(islice(_walk(root), LIMITS.files + 1))
    if len(labels) > LIMITS.files:
        raise InputError(place, f"holds more than the limit of {LIMITS.files:,} files", "Split the bundle")

    folder = BundleFolder()
    real_root = root.resolve()
    for label in sorted(labels):
        fault = _reason_to_refuse(label, real_root)
        if fault:
            folder.refused[label] = fault
        else:
            folder.files[label] = InputFile(root / label, label, folder.input_manifest)
    folder.own_output.update(_own_output(root, folder.files))
    return folder


def _own_output(root: Path, labels: Iterable[str]) -> Iterator[str]:
    """Yield the labels of the files that an earlier run wrote."""
    names_by_parent = defaultdict(list)
    for label in labels:
        name = label.rpartition("/")[2]
        names_by_parent[label.removesuffix(name)].append(name)
    for parent, names in names_by_parent.items():
        for name in own_output(root / parent, names):
            yield parent + name


def _walk(root: Path) -> Iterator[str]:
    """Yield the label of everything but folders, hidden files included. A linked folder is listed, not entered."""
    is_repository = os.path.lexists(root / ".git" / "HEAD")
    pending = [""]
    while pending:
        parent = pending.pop()
        try:
            with os.scandir(root / parent) as entries:
                for entry in entries:
                    if entry.is_symlink() and is_switch_link(Path(entry.path)):
                        continue
                    label = parent + entry.name
                    if not entry.is_dir(follow_symlinks=False):
                        yield label
                    elif not (is_repository and label == ".git"):
                        pending.append(f"{label}/")
        except OSError as error:
            problem = f"cannot be listed ({error.strerror})"
            raise InputError(Location(str(root / parent)), problem, "Check its permissions") from None


def _reason_to_refuse(label: str, root: Path) -> Fault | None:
    path = root / label
    if path.is_symlink() and not real_path(path).is_relative_to(root):
        return Fault(codes.PATH_LEAVES_BUNDLE, Location(label), "is a link that leads out of the bundle")
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an over-long name
        return Fault(codes.FILE_MALFORMED, Location(label), "is not a regular file", hint="Put the file itself there")
    if _NOT_TEXT.search(label):
        return Fault(codes.FILE_MALFORMED, Location(label), "has a name that is not plain text", hint="Rename it")
    return None
