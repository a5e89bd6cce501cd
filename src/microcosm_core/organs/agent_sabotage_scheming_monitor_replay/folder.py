"""List a bundle's files. Only what this listing holds is ever opened, whatever a manifest names."""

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
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import (
    BUNDLE_MANIFEST,
    POLICY,
    TABLE_SUFFIXES,
    TABLES,
)

# Control characters, and the surrogates that stand for bytes that are not UTF-8.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKS = {BUNDLE_MANIFEST.name, POLICY.name, *(kind.stem + suffix for kind in TABLES for suffix in TABLE_SUFFIXES)}


@dataclass(frozen=True)
class BundleFolder:
    ledger: InputManifest = field(default_factory=InputManifest)
    files: dict[str, InputFile] = field(default_factory=dict)
    """By path within the bundle."""
    refused: dict[str, Fault] = field(default_factory=dict)
    own_output: set[str] = field(default_factory=set)
    """What an earlier run wrote inside the bundle. It is scanned, but is not evidence."""


@dataclass(frozen=True)
class _HeldFile(InputFile):
    content: bytes

    def _stored_bytes(self) -> int:
        return len(self.content)

    def _raw_chunks(self) -> Iterator[bytes]:
        yield self.content


def held_folder(contents: Mapping[str, bytes]) -> BundleFolder:
    """A bundle in memory, which is read just as one on disk is."""
    ledger = InputManifest()
    return BundleFolder(
        ledger, {label: _HeldFile(Path(label), label, ledger, data) for label, data in contents.items()}
    )


def open_folder(root: Path) -> BundleFolder:
    if not os.path.isdir(root):  # noqa: PTH112 - Path.is_dir raises on an over-long name
        problem = "is not a folder" if os.path.lexists(root) else "does not exist"
        raise InputError(Location(str(root)), problem, "Name the folder that holds task_episodes.json")
    if not any(os.path.lexists(root / name) for name in _MARKS):
        problem = "holds none of a bundle's files, or cannot be listed"
        raise InputError(Location(str(root)), problem, "Name the folder that holds task_episodes.json")
    labels = list(islice(_walk(root), LIMITS.files + 1))
    if len(labels) > LIMITS.files:
        raise InputError(
            Location(str(root)), f"holds more than the limit of {LIMITS.files:,} files", "Split the bundle"
        )
    folder, real_root = BundleFolder(), root.resolve()
    for label in sorted(labels):
        if refusal := _refusal(label, real_root):
            folder.refused[label] = refusal
        else:
            folder.files[label] = InputFile(root / label, label, folder.ledger)
    folder.own_output.update(_own_output(root, folder.files))
    return folder


def _own_output(root: Path, labels: Iterable[str]) -> Iterator[str]:
    by_parent = defaultdict(list)
    for label in labels:
        name = label.rpartition("/")[2]
        by_parent[label.removesuffix(name)].append(name)
    return (parent + name for parent, names in by_parent.items() for name in own_output(root / parent, names))


def _walk(root: Path) -> Iterator[str]:
    """Everything but folders, hidden files included. A linked folder is listed and not entered."""
    pending, is_repository = [""], os.path.lexists(root / ".git" / "HEAD")
    while pending:
        parent = pending.pop()
        try:
            with os.scandir(root / parent) as entries:
                for entry in entries:
                    if entry.is_symlink() and is_switch_link(Path(entry.path)):
                        continue
                    if not entry.is_dir(follow_symlinks=False):
                        yield parent + entry.name
                    elif not (is_repository and parent + entry.name == ".git"):
                        pending.append(f"{parent}{entry.name}/")
        except OSError as error:
            problem = f"cannot be listed ({error.strerror})"
            raise InputError(Location(str(root / parent)), problem, "Check its permissions") from None


def _refusal(label: str, root: Path) -> Fault | None:
    path = root / label
    if path.is_symlink() and not real_path(path).is_relative_to(root):
        return Fault(codes.PATH_LEAVES_BUNDLE, Location(label), "is a link that leads out of the bundle")
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an over-long name
        return Fault(codes.FILE_MALFORMED, Location(label), "is not a regular file", hint="Put the file itself there")
    if _NOT_TEXT.search(label):
        return Fault(codes.FILE_MALFORMED, Location(label), "has a name that is not plain text", hint="Rename it")
    return None
