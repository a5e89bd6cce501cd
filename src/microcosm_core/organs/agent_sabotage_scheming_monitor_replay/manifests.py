"""Seal a bundle, and check the digests that its manifests list."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import BundleFolder, open_folder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import (
    BUNDLE_MANIFEST,
    PROTOCOL,
    Fault,
    ListedFile,
    bare_digest,
)
from microcosm_core.records.switch import replacing_file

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
