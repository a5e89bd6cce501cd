import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from readers.logs import tau_episode, write
from support.cli import invoke
from support.gate_input import GateInput
from support.schemas import REPOSITORY

from microcosm_core import api


@dataclass
class Signed:
    """A folder with `input`, `out`, `work` and the key pair `team`."""

    folder: Path

    def __truediv__(self, name):
        return self.folder / name

    def verify(self, *flags):
        finished = invoke("verify", self / "out", "--work", self / "work", "--card", *flags)
        outcome = json.loads(finished.stdout)
        assert finished.exit_code == (0 if outcome["status"] == "verified" else 1)
        return outcome["status"], [finding["code"] for finding in outcome["findings"]]

    def verify_all(self):
        return self.verify("--key", self / "team.pub", "--input", self / "input")


def _sign(folder, organ):
    flags = []
    if organ == "gate":
        given = GateInput.small()
        given.config["candidates"]["fern"]["artifact_sha256"] = "sha256:" + "AB" * 32
        given.write(folder / "input")
        flags = ["--allow-commands", "--work", folder / "work"]
    elif organ == "audit":
        write(folder / "input" / "airline.json", [tau_episode(task_id=number) for number in range(3)])
    else:
        source = next(
            REPOSITORY.glob(
                {"sabotage": "examples/*sabotage*/**/bundle_manifest.json", "monitor": "examples/*control*/*.csv"}[
                    organ
                ]
            )
        )
        shutil.copytree(source.parent, folder / "input")
    api.keygen(folder / "team")
    finished = invoke(organ, folder / "input", "--out", folder / "out", "--key", folder / "team.key", *flags)
    assert finished.exit_code == 0, finished.output
    return folder


@pytest.fixture(scope="session")
def originals():
    return {}


@pytest.fixture
def signed(request, originals, tmp_path_factory, tmp_path):
    """Signed records of the gate, or of the organ that the test names, moved to another folder."""
    organ = getattr(request, "param", "gate")
    if organ not in originals:
        originals[organ] = _sign(tmp_path_factory.mktemp(organ), organ)
    return Signed(shutil.copytree(originals[organ], tmp_path / "elsewhere"))
