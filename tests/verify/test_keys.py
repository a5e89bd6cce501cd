import os
import re
import shutil
import stat
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.cli import invoke
from support.schemas import REPOSITORY

from microcosm_core import api

PEM = serialization.Encoding.PEM


def write_ecdsa(prefix, curve=ec.SECP256R1):
    key = ec.generate_private_key(curve())
    private = key.private_bytes(PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    prefix.with_suffix(".key").write_bytes(private)
    prefix.with_suffix(".pub").write_bytes(
        key.public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    )


def sign_again(signed, key="team.key"):
    return invoke("gate", signed / "input", "--out", signed / "out", "--key", signed / key)


@pytest.mark.parametrize("existing", ["team.key", "team.pub"])
def test_keygen_never_overwrites_and_leaves_no_half(tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    assert invoke("keygen", tmp_path / "team").exit_code == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}


@pytest.mark.parametrize("prefix", ["", ".", "..", "file/team"])
def test_keygen_refuses_a_prefix_that_names_no_file(tmp_path, monkeypatch, prefix):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    refused = invoke("keygen", prefix)
    assert (refused.exit_code, "overwritten" in refused.stderr, len(list(tmp_path.iterdir()))) == (2, False, 1)


def test_a_passphrase_past_openssls_limit_is_refused(tmp_path, monkeypatch):
    for length, exit_code in ((1024, 2), (1023, 0)):
        monkeypatch.setenv("MICROCOSM_KEY_PASSPHRASE", "x" * length)
        assert invoke("keygen", tmp_path / "team").exit_code == exit_code


def test_a_key_may_come_through_a_pipe(signed):
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as stream:
        stream.write((signed / "team.key").read_bytes())
    with os.fdopen(reading):
        sign_again(signed, f"/dev/fd/{reading}")
    assert signed.verify_all() == ("verified", [])
    assert "--allow-commands" in (signed / "out/result.json").read_text()  # These are the new records.


def test_no_export_overwrites_a_key(signed):
    key = (signed / "team.key").read_bytes()
    refused = invoke("gate", signed / "input", "--out", signed / "out", "--csv", signed / "team.key")
    assert (refused.exit_code, (signed / "team.key").read_bytes()) == (2, key)


def test_the_private_key_is_private(tmp_path):
    assert invoke("keygen", tmp_path / "team.v2").exit_code == 0
    assert stat.S_IMODE((tmp_path / "team.v2.key").stat().st_mode) == 0o600


def test_a_passphrase_comes_from_the_environment(signed, monkeypatch):
    monkeypatch.setenv("MICROCOSM_KEY_PASSPHRASE", "one")
    api.keygen(signed / "locked")
    sign_again(signed, "locked.key")
    assert signed.verify("--key", signed / "locked.pub") == ("verified", [])
    for wrong in ("two", ""):
        monkeypatch.setenv("MICROCOSM_KEY_PASSPHRASE", wrong)
        assert "MICROCOSM_KEY_PASSPHRASE" in sign_again(signed, "locked.key").stderr


@pytest.mark.parametrize("key", ["team.pub", "p384.key", "absent.key"])
def test_a_wrong_key_stops_the_run_and_keeps_the_records(signed, key):
    write_ecdsa(signed / "p384", ec.SECP384R1)
    finished = sign_again(signed, key)
    assert (finished.exit_code, key in finished.stderr) == (2, True)
    assert signed.verify_all() == ("verified", [])


@pytest.mark.parametrize(
    ("tool", "marker", "ecdsa"),
    [("openssl", "pkeyutl", False), ("openssl", "dgst", True), ("cosign", "cosign", False), ("cosign", "cosign", True)],
)
def test_standard_tools_verify_with_the_commands_in_the_manual(signed, tool, marker, ecdsa):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not on PATH")
    if ecdsa:
        write_ecdsa(signed / "team")
        sign_again(signed)
        assert signed.verify_all() == ("verified", [])
    blocks = re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs/verify.md").read_text(), re.DOTALL)
    script = "".join(block for block in blocks if marker in block or (tool == "openssl" and "DSSEv1" in block))

    def passes():
        environment = os.environ | {"HOME": str(signed.folder)}
        return not subprocess.run(
            ["sh", "-c", script], cwd=signed.folder, env=environment, capture_output=True
        ).returncode

    assert passes()
    (signed / "out/result.json").write_bytes((signed / "out/result.json").read_bytes() + b" ")
    assert not passes()
    sign_again(signed)
    api.keygen(signed / "other")
    (signed / "other.pub").replace(signed / "team.pub")
    assert not passes()
