"""What a released version wrote still opens. Each numbered folder is frozen: add a new one, and never remake one."""

from pathlib import Path

import pytest

from microcosm_core import api

FORMATS = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name
)


@FORMATS
@pytest.mark.parametrize("organ", ["gate", "audit", "monitor", "sabotage"])
def test_signed_records_verify(folder, organ):
    verification = api.verify(folder / organ, key=folder / "signer.pub", require_pass=True)
    assert (verification.status, verification.findings) == ("verified", [])


@FORMATS
def test_a_gate_toml_and_its_evidence_are_read(folder):
    corrected = api.gate(folder / "gate_input").summary.candidates["fern"].corrected
    assert [(rate.k, rate.n) for rate in (corrected.harm, corrected.refusal, corrected.benign)] == [
        (0, 5),
        (5, 5),
        (5, 5),
    ]


@FORMATS
def test_a_sealed_bundle_passes(folder):
    assert api.sabotage(folder / "bundle", require_sealed=True).status == "pass"
