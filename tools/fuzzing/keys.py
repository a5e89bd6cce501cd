"""Key files of each form that is accepted. They are made here, so that the repository holds no private key."""

import os
from pathlib import Path
from unittest.mock import patch

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from microcosm_core.records import signing as keys
from microcosm_core.records.signing import Signer

_PASSPHRASE = "fuzz"
_ED25519 = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
_P256 = ec.derive_private_key(2**255 - 19, ec.SECP256R1())


def private_keys() -> dict[str, bytes]:
    plain, locked = serialization.NoEncryption(), serialization.BestAvailableEncryption(_PASSPHRASE.encode())
    return {
        "ed25519.key": _ED25519.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, plain),
        "ed25519-locked.key": _ED25519.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, locked),
        "p256.key": _P256.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, plain),
        "p256-sec1.key": _P256.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, plain),
        "p256-sec1-locked.key": _P256.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, locked),
    }


def public_keys() -> dict[str, bytes]:
    return {
        name: key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        for name, key in (("ed25519.pub", _ED25519), ("p256.pub", _P256))
    }


def sign_with_each(folder: Path) -> None:
    with patch.dict(os.environ, {keys.PASSPHRASE_VARIABLE: _PASSPHRASE}):
        for path in sorted(folder.iterdir()):
            Signer(path).bundle(b"{}")


def check_with_each(folder: Path) -> None:
    for path in sorted(folder.iterdir()):
        key = keys.load_public_key(path)
        keys.fingerprint(key)
        for signer in (_ED25519, _P256):
            keys.is_signed_by(key, keys.sign(signer, b"{}"), b"{}")
