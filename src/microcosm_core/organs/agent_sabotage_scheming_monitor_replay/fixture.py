"""A fixture: a sound bundle in `input/`, beside `negative_cases/`, whose every folder is a spoiled bundle."""

import hashlib
import json
import os
from pathlib import Path
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.folder import open_folder
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.validator import validate
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import NegativeCase


class Expected(TypedDict):
    """A case's `expected.json`."""

    findings: Annotated[list[str], Field(min_length=1)]
    """The codes of all the errors that the case must get."""


EXPECTED = Schema(Expected)


def bundle_of(fixture: Path) -> Path:
    """The fixture may be named by its own folder or by `input/`."""
    return fixture / "input" if os.path.isdir(fixture / "input") else fixture  # noqa: PTH112 - is_dir can raise


def run_stored_cases(bundle: Path, privacy: Privacy) -> tuple[list[NegativeCase], str]:
    """Each case's outcome, and one digest of all their files."""
    cases = Path(os.path.abspath(bundle)).parent / "negative_cases"  # noqa: PTH100 - links stay as they are
    outcomes, files = [], []
    for case in sorted(cases.glob("*/")):
        if cases.is_symlink() or case.is_symlink():
            raise InputError(Location(str(case)), "is reached through a link", "Put the folder itself there")
        expected = EXPECTED.read(InputManifest().open(case / "expected.json", case))
        validation = validate(open_folder(case), privacy)
        found = {fault.code.name for fault in validation.errors}
        outcomes.append(NegativeCase.of(f"fixture/{privacy.name(case.name)}", found == set(expected["findings"])))
        files.append((case.name, validation.inputs))
    return outcomes, hashlib.sha256(json.dumps(files).encode()).hexdigest()
