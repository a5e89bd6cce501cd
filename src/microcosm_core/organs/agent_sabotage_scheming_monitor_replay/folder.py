"""List the files of a bundle. Only files in this listing are ever opened, whatever a manifest names."""

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.files import InMemoryFile, InputFile, InputManifest, real_path
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.own_output import is_switch_link, own_output
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import (
    BUNDLE_MANIFEST,
    POLICY,
    PROTOCOL,
    TABLE_SUFFIXES,
    TABLES,
    Fault,
    ListedFile,
    bare_digest,
)
from microcosm_core.records.switch import replacing_file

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


def is_bundle(path: Path) -> bool:
    """Whether a path is meant as a bundle: a folder that holds any of a bundle's files, or one of those files."""
    return path.name in _BUNDLE_FILE_NAMES or any(os.path.lexists(path / name) for name in _BUNDLE_FILE_NAMES)


def folder_in_memory(contents: Mapping[str, bytes]) -> BundleFolder:
    """Return a bundle with the given files, which is read just as one on disk is."""
    folder = BundleFolder()
    for label, content in contents.items():
        folder.files[label] = InMemoryFile(Path(label), label, folder.input_manifest, content)
    return folder


def open_folder(root: Path) -> BundleFolder:
    """List the bundle at `root`. Raise InputError if it is not a bundle or cannot be listed."""
    place = Location(str(root))
    hint = "Name the folder that holds task_episodes.json"
    if not os.path.lexists(root):
        raise InputError(place, "does not exist", hint)
    if not os.path.isdir(root):  # noqa: PTH112 - Path.is_dir raises on an over-long name
        raise InputError(place, "is not a folder", hint)
    if not is_bundle(root):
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


# A path that starts at the root, a home folder, a drive or a URL's scheme, or has `..` in it, with either slash.
_LEAVES_BUNDLE = re.compile(r"^\s*([/\\]|~[^/\\]*[/\\]|[A-Za-z][\w+.-]*:[/\\])|(^|[/\\])\.\.($|[/\\])")


def label_of(entry: ListedFile) -> str:
    """Return a manifest entry's path, normalised as the bundle's labels are."""
    return posixpath.normpath(entry["path"])


def check_listed(manifest: str, entries: Sequence[ListedFile], folder: BundleFolder) -> Iterator[Fault]:
    """Compare each entry of a manifest with the bytes that were read. No entry's path is opened."""
    digests = {digest.path: digest.sha256 for digest in folder.input_manifest.digests}
    first_rows: dict[str, int] = {}
    for row, entry in enumerate(entries, 1):
        label = label_of(entry)
        place = Location(manifest, row=row)
        first_row = first_rows.setdefault(label, row)
        if first_row != row:
            yield Fault(codes.KEY_DUPLICATED, place, f"repeats row {first_row}", field="path")
        elif label in digests:
            if digests[label] != bare_digest(entry["sha256"]):
                yield Fault(codes.DIGEST_MISMATCH, Location(label), f"does not have the digest in {place}")
        elif _LEAVES_BUNDLE.search(label):
            yield Fault(codes.PATH_LEAVES_BUNDLE, place, "leads out of the bundle", field="path")
        elif label not in folder.refused:
            yield Fault(codes.FILE_MISSING, Location(label), f"is listed in {place}, and is missing")


def check_seal(entries: Sequence[ListedFile], folder: BundleFolder) -> Iterator[Fault]:
    """Check that the bundle's manifest lists every file, each with the right digest."""
    yield from check_listed(BUNDLE_MANIFEST.name, entries, folder)
    listed = {label_of(entry) for entry in entries}
    for label in sorted(_labels_to_seal(folder) - listed):
        yield Fault(codes.FILE_NOT_SEALED, Location(label), f"is not listed in {BUNDLE_MANIFEST.name}")


def seal_entries(folder: BundleFolder) -> list[ListedFile]:
    """Return the manifest entries that seal the folder as it is now."""
    return [ListedFile(path=label, sha256=folder.files[label].sha256()) for label in sorted(_labels_to_seal(folder))]


def seal(root: Path) -> list[ListedFile]:
    """List every other file in the bundle's manifest, keeping its other keys. The bundle is not validated."""
    folder = open_folder(root)
    if folder.refused:
        label, fault = next(iter(folder.refused.items()))
        raise InputError(Location(str(root / label)), fault.problem, fault.hint or "Put the file itself there")
    manifest: Mapping[str, object] = {}
    file = folder.files.get(BUNDLE_MANIFEST.name)
    if file:
        # The protocol's schema takes any object, which will do, since the list of files is about to be replaced.
        manifest = PROTOCOL.schema.check(parse_json(file.text(), file.place), file.place)
    entries = seal_entries(folder)
    text = json.dumps({**manifest, "files": entries}, indent=2, ensure_ascii=False) + "\n"
    path = root / BUNDLE_MANIFEST.name
    try:
        with replacing_file(path) as stream:
            stream.write(text.encode())
    except OSError as error:
        raise UsageError(f"{path}: cannot be written ({error.strerror}). Seal a copy that you can write to.") from None
    return entries


def _labels_to_seal(folder: BundleFolder) -> set[str]:
    return folder.files.keys() - folder.own_output - {BUNDLE_MANIFEST.name}
