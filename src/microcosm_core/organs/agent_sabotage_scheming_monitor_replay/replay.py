"""Check that a sabotage monitor caught what its bundle claims. This is `microcosm sabotage` on a bundle.

A bundle (`bundle.py`) is a folder of five tables: episodes, actions, the monitor's observations, counterfactual replays
and cold replays.

1. Load (`folder.py`, `loading.py`). Read and hash every file once, and check each row against its schema.
2. Recompute (`validator.py`). Join the tables (`references.py`), apply the rule for a catch (`catch_rule.py`), compare
   the claims with what it gives (`verdicts.py`), and check the seal (`folder.py`).
3. Run the negative cases (`negative_cases.py`). Corrupt a sample of the same bundle in known ways, and require the
   right fault each time. A fixture also has stored cases, beside its `input/`, in `negative_cases/`.
4. Scan. The files were scanned for forbidden content as they were read. Report each hit with the other faults, with
   any unsafe name replaced by a digest.
5. Write. Build the result, the report and the rows of `grades.jsonl` (`summary.py`), as a `Review` that the caller
   writes to disk.
"""

import hashlib
import json
import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import open_folder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.negative_cases import run_negative_cases
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import (
    SabotageSummary,
    findings_of,
    grade_lines,
    overview,
    summarise,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.validator import load_bundle, validate
from microcosm_core.records.privacy import Privacy, ScanSettings, digest
from microcosm_core.records.result import Input, Method, NegativeCase, Option, conclude
from microcosm_core.records.review import Review

ORGAN = "agent_sabotage_scheming_monitor_replay"
RULES_VERSION = 5
"""Increase this whenever the same bundle or logs could get another verdict."""


class ExpectedFindings(TypedDict):
    """The `expected.json` of a fixture's stored negative case."""

    findings: Annotated[list[str], Field(min_length=1)]
    """The codes of all the errors that the case must get."""


_EXPECTED_FINDINGS = Schema(ExpectedFindings)
_SCAN_SETTINGS = Schema(ScanSettings)


def run_replay(path: Path, *, require_sealed: bool, scan: Path | None, fixture: bool) -> Review[SabotageSummary]:
    """Validate the bundle at `path`. Nothing is written to disk.

    `scan` is a TOML file of further rules for the scan. With `fixture`, `path` is a fixture's folder or its `input/`.
    """
    # 1. Load.
    privacy, scan_digest = privacy_with(scan)
    options: dict[str, Option] = {"require_sealed": require_sealed, "scan": scan_digest, "fixture": fixture}
    if fixture and os.path.isdir(path / "input"):  # noqa: PTH112 - Path.is_dir raises on an over-long name
        path = path / "input"
    loaded = load_bundle(open_folder(path), privacy)

    # 2. Recompute.
    validation = validate(loaded, require_sealed=require_sealed)
    summary = summarise(validation)

    # 3. Run the negative cases.
    negative_cases = run_negative_cases(validation, privacy)
    if fixture:
        stored_cases, stored_digest = _run_stored_cases(path, privacy)
        negative_cases += stored_cases
        options["stored_cases_sha256"] = stored_digest

    # 4. Scan: the hits are among the faults, and every name is scanned on its way into the records.
    findings = findings_of(validation.faults, privacy)
    inputs = [Input(privacy.path(label), sha256, size) for label, sha256, size in validation.inputs]

    # 5. Build the records, for the caller to write.
    result = conclude(
        ORGAN,
        summary,
        method=Method(RULES_VERSION, options),
        inputs=inputs,
        findings=findings,
        negative_cases=negative_cases,
    )
    lines = partial(grade_lines, validation.verdicts, privacy)
    settings_files = [scan.absolute()] if scan else []
    return Review(result, asdict(summary), overview(result), lines, privacy, settings_files=settings_files)


def privacy_with(scan: Path | None) -> tuple[Privacy, str | None]:
    """Return the scan with the user's own rules, and their digest. Canaries are secret, so a result holds no more."""
    if scan is None:
        return Privacy(), None
    settings = _SCAN_SETTINGS.read_toml(InputManifest().open(scan, scan.parent))
    return Privacy(settings), digest(settings.model_dump_json())


def _run_stored_cases(bundle: Path, privacy: Privacy) -> tuple[list[NegativeCase], str]:
    """Validate each corrupted bundle of a fixture. Return their outcomes, and one digest of all their files."""
    cases = Path(os.path.abspath(bundle)).parent / "negative_cases"  # noqa: PTH100 - Path.resolve would follow links
    outcomes = []
    inputs_by_case = []
    for case in sorted(cases.glob("*/")):
        if cases.is_symlink() or case.is_symlink():
            raise InputError(Location(str(case)), "is reached through a link", "Put the folder itself there")
        expected = _EXPECTED_FINDINGS.read(InputManifest().open(case / "expected.json", case))
        validation = validate(load_bundle(open_folder(case), privacy))
        found = {fault.code.name for fault in validation.errors}
        outcomes.append(NegativeCase.of(f"fixture/{privacy.name(case.name)}", found == set(expected["findings"])))
        inputs_by_case.append((case.name, validation.inputs))
    return outcomes, hashlib.sha256(json.dumps(inputs_by_case).encode()).hexdigest()
