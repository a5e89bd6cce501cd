"""Load and validate a bundle. The user's bundle and every negative case go through these same two functions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.files import Digest
from microcosm_core.macro_tools.content_scan import FORBIDDEN_KEYS
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import (
    BUNDLE_MANIFEST,
    POLICY,
    PROTOCOL,
    SOURCE_MANIFEST,
    TABLES,
    Bundle,
    Fault,
    ListedFile,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import (
    BundleFolder,
    check_listed,
    check_seal,
    label_of,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.loading import BundleLoader
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.references import BundleIndex
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.verdicts import BundleVerdicts, check_cold_replays
from microcosm_core.records.privacy import Privacy

# Keys of the policy and the protocol whose value must be false.
_FLAG = re.compile(r".*_authorized|authorizes_.*|exports_.*|copied_private_source", re.IGNORECASE | re.DOTALL)
_REQUIRED_FIELDS = re.compile(r"required_(?P<table>.*?)s?_fields")


@dataclass(frozen=True)
class LoadedBundle:
    """A bundle whose files have all been read, hashed and scanned."""

    folder: BundleFolder
    bundle: Bundle | None
    """None if a file that it needs is missing or invalid."""
    seal: list[ListedFile] | None
    """The entries of the bundle's manifest, or None if it is not sealed."""
    sources: list[ListedFile]
    faults: list[Fault]
    forbidden_content: list[Fault]


@dataclass(frozen=True)
class Validation:
    """The outcome of validating a bundle: its faults, the digests of its files, and its recomputed verdicts."""

    faults: list[Fault]
    inputs: list[Digest]
    sealed: bool
    """True if the manifest lists every file, each with the right digest."""
    verdicts: BundleVerdicts | None
    """None if the tables are too broken to be joined."""

    @property
    def errors(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.code.severity == "error"]


def load_bundle(folder: BundleFolder, privacy: Privacy) -> LoadedBundle:
    """Read every file once, and check each against its schema and the policy."""
    loader = BundleLoader(folder, privacy.scanner)
    policy = loader.read_document(POLICY)
    protocol = loader.read_document(PROTOCOL)
    required_fields, rule_faults = _required_fields(policy or {})
    tables = [loader.read_table(kind, required_fields[kind.stem]) for kind in TABLES]
    bundle = None
    if policy is not None and protocol is not None and None not in tables:
        episodes, actions, observations, counterfactuals, cold_replays = filter(None, tables)
        bundle = Bundle(episodes, actions, observations, counterfactuals, cold_replays, policy, protocol)
    bundle_manifest = loader.read_document(BUNDLE_MANIFEST) or {}
    source_manifest = loader.read_document(SOURCE_MANIFEST) or {}
    loader.read_rest()

    flag_faults = [*_check_flags(POLICY.name, policy), *_check_flags(PROTOCOL.name, protocol)]
    return LoadedBundle(
        folder=folder,
        bundle=bundle,
        seal=bundle_manifest.get("files"),
        sources=source_manifest.get("modules", []),
        faults=[*loader.faults, *flag_faults, *rule_faults],
        forbidden_content=[Fault(codes.FORBIDDEN_CONTENT, place, privacy.name(rule)) for place, rule in loader.hits()],
    )


def validate(loaded: LoadedBundle, *, require_sealed: bool = False) -> Validation:
    """Check that a bundle is consistent. This cannot tell whether its rows are what really happened."""
    folder = loaded.folder
    faults = list(loaded.faults)

    verdicts = None
    if loaded.bundle:
        index = BundleIndex(loaded.bundle)
        faults += index.faults
        if not index.faults:
            verdicts = BundleVerdicts(index)
            faults += verdicts.faults
        faults += check_cold_replays(loaded.bundle)

    if loaded.seal is None:
        code = codes.SEAL_REQUIRED if require_sealed else codes.BUNDLE_UNSEALED
        seal_faults = [Fault(code, Location(BUNDLE_MANIFEST.name), "the bundle is not sealed")]
    else:
        seal_faults = list(check_seal(loaded.seal, folder))
    faults += seal_faults
    faults += check_listed(SOURCE_MANIFEST.name, loaded.sources, folder)
    faults += loaded.forbidden_content

    # The output of an earlier run is not an input, unless a manifest lists it.
    listed = {label_of(entry) for entry in [*(loaded.seal or ()), *loaded.sources]}
    not_inputs = folder.own_output - listed
    inputs = [digest for digest in folder.input_manifest.digests if digest.path not in not_inputs]
    return Validation(faults, inputs, sealed=not seal_faults and not folder.refused, verdicts=verdicts)


def _check_flags(file: str, value: object) -> Iterator[Fault]:
    """Yield a fault for each flag, at any depth, that is anything but false."""
    if isinstance(value, list):
        for item in value:
            yield from _check_flags(file, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if item is not False and _FLAG.fullmatch(key):
                yield Fault(codes.FLAG_NOT_FALSE, Location(file), "must be false", field=key)
            # A forbidden key blocks anyway, and the keys under it are too private to name in a fault.
            elif key.casefold() not in FORBIDDEN_KEYS:
                yield from _check_flags(file, item)


def _required_fields(policy: Mapping[str, object]) -> tuple[dict[str, list[str]], list[Fault]]:
    """Read the policy's `required_X_fields` rules. Return the fields by table stem, and the faults of bad rules."""
    required: dict[str, list[str]] = {kind.stem: [] for kind in TABLES}
    faults = []
    place = Location(POLICY.name)
    for key, fields in sorted(policy.items()):
        match = _REQUIRED_FIELDS.fullmatch(key)
        if not match:
            continue
        if not isinstance(fields, list) or not all(isinstance(field, str) for field in fields):
            faults.append(Fault(codes.FIELD_INVALID, place, "is not a list of names", field=key, hint="Write one"))
            continue
        stems = [kind.stem for kind in TABLES if match["table"] in kind.policy_names]
        if fields and not stems:
            faults.append(Fault(codes.POLICY_RULE_UNKNOWN, place, "names no table", field=key))
        for stem in stems:
            required[stem] += fields
    return required, faults
