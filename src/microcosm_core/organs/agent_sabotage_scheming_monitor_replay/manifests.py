"""Check the digests that a bundle's manifests list, and write them."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.syntax import parse_json
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import BundleFolder, open_folder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import (
    BUNDLE_MANIFEST,
    PROTOCOL,
    ListedFile,
    bare_digest,
)
from microcosm_core.records.switch import replacing_file

# From the root, a home folder, a drive or a URL's scheme; or by way of a parent, with either kind of slash.
_LEAVES = re.compile(r"^\s*([/\\]|~[^/\\]*[/\\]|[A-Za-z][\w+.-]*:[/\\])|(^|[/\\])\.\.($|[/\\])")


def label_of(entry: ListedFile) -> str:
    return posixpath.normpath(entry["path"])


def check_listed(manifest: str, entries: Sequence[ListedFile], folder: BundleFolder) -> Iterator[Fault]:
    """Compare each entry with the bytes that were read. No entry's path is opened."""
    found = {digest.path: digest.sha256 for digest in folder.ledger.digests}
    first_rows: dict[str, int] = {}
    for row, entry in enumerate(entries, 1):
        label, place, source = label_of(entry), Location(manifest, row=row), f"{manifest}, row {row}"
        if first_rows.setdefault(label, row) != row:
            yield Fault(codes.KEY_DUPLICATED, place, f"repeats row {first_rows[label]}", "path")
        elif label in found:
            if found[label] != bare_digest(entry["sha256"]):
                yield Fault(codes.DIGEST_MISMATCH, Location(label), f"does not have the digest in {source}")
        elif _LEAVES.search(label):
            yield Fault(codes.PATH_LEAVES_BUNDLE, place, "leads out of the bundle", "path")
        elif label not in folder.refused:
            yield Fault(codes.FILE_MISSING, Location(label), f"is listed in {source}, and is missing")


def check_seal(entries: Sequence[ListedFile], folder: BundleFolder) -> Iterator[Fault]:
    yield from check_listed(BUNDLE_MANIFEST.name, entries, folder)
    for label in sorted(_to_seal(folder) - set(map(label_of, entries))):
        yield Fault(codes.FILE_NOT_SEALED, Location(label), f"is not listed in {BUNDLE_MANIFEST.name}")


def listing(folder: BundleFolder) -> list[ListedFile]:
    """The entries that seal the folder as it is now."""
    return [ListedFile(path=label, sha256=folder.files[label].sha256()) for label in sorted(_to_seal(folder))]


def seal(root: Path) -> list[ListedFile]:
    """List every other file in the manifest, and keep what else it says. The bundle is not validated."""
    folder = open_folder(root)
    for label, fault in folder.refused.items():
        raise InputError(Location(str(root / label)), fault.problem, fault.hint or "Put the file itself there")
    manifest: Mapping[str, object] = {}
    if file := folder.files.get(BUNDLE_MANIFEST.name):
        # Any object will do, since its list of files is about to be replaced.
        manifest = PROTOCOL.schema.check(parse_json(file.text(), file.place), file.place)
    entries = listing(folder)
    text = json.dumps({**manifest, "files": entries}, indent=2, ensure_ascii=False) + "\n"
    path = root / BUNDLE_MANIFEST.name
    try:
        with replacing_file(path) as stream:
            stream.write(text.encode())
    except OSError as error:
        raise UsageError(f"{path}: cannot be written ({error.strerror}). Seal a copy that you can write to.") from None
    return entries


def _to_seal(folder: BundleFolder) -> set[str]:
    return folder.files.keys() - folder.own_output - {BUNDLE_MANIFEST.name}
