"""The one validator. A user's bundle and every negative case go through it."""

from collections.abc import Sequence
from dataclasses import dataclass

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.files import Digest
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import Bundle
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.cold_replays import check_cold_replays
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.faults import Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import BundleFolder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.loading import Loader
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.manifests import check_listed, check_seal, label_of
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.policy import (
    raised_flags,
    required_fields,
    unusable_rules,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.references import Index
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.shapes import (
    BUNDLE_MANIFEST,
    POLICY,
    PROTOCOL,
    SOURCE_MANIFEST,
    TABLES,
    ListedFile,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.verdicts import Judgement
from microcosm_core.records.privacy import Privacy


@dataclass(frozen=True)
class Validation:
    faults: list[Fault]
    inputs: list[Digest]
    sealed: bool
    """Whether the manifest lists every file, and each is as listed."""
    judgement: Judgement | None
    """None if the tables are too broken to be joined."""

    @property
    def errors(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.code.severity == "error"]


def validate(folder: BundleFolder, privacy: Privacy, *, require_sealed: bool = False) -> Validation:
    """Check everything that can be checked. It cannot tell whether the rows are what happened."""
    loader = Loader(folder, privacy.scanner)
    bundle, faults = _load(loader)
    seal = (loader.document(BUNDLE_MANIFEST) or {}).get("files")
    sources = (loader.document(SOURCE_MANIFEST) or {}).get("modules", [])
    loader.read_rest()

    judgement = None
    if bundle:
        index = Index(bundle)
        judgement = None if index.faults else Judgement(index)
        faults += [*index.faults, *(judgement.faults if judgement else ()), *check_cold_replays(bundle)]

    seal_faults = [_unsealed(require_sealed)] if seal is None else list(check_seal(seal, folder))
    faults += [*seal_faults, *check_listed(SOURCE_MANIFEST.name, sources, folder)]
    faults += [Fault(codes.FORBIDDEN_CONTENT, place, privacy.name(rule)) for place, rule in loader.hits()]
    sealed = not seal_faults and not folder.refused
    return Validation([*loader.faults, *faults], _inputs(folder, [*(seal or ()), *sources]), sealed, judgement)


def _load(loader: Loader) -> tuple[Bundle | None, list[Fault]]:
    policy, protocol = loader.document(POLICY), loader.document(PROTOCOL)
    faults = [*raised_flags(POLICY.name, policy), *raised_flags(PROTOCOL.name, protocol), *unusable_rules(policy or {})]
    tables = [loader.table(kind, required_fields(policy or {}, kind)) for kind in TABLES]
    if policy is None or protocol is None or None in tables:
        return None, faults
    episodes, actions, observations, counterfactuals, cold_replays = filter(None, tables)
    return Bundle(episodes, actions, observations, counterfactuals, cold_replays, policy, protocol), faults


def _unsealed(required: bool) -> Fault:
    code = codes.SEAL_REQUIRED if required else codes.BUNDLE_UNSEALED
    return Fault(code, Location(BUNDLE_MANIFEST.name), "the bundle is not sealed")


def _inputs(folder: BundleFolder, listed: Sequence[ListedFile]) -> list[Digest]:
    left_out = folder.own_output - set(map(label_of, listed))
    return [digest for digest in folder.ledger.digests if digest.path not in left_out]
