"""Create and load keys, and sign with them. A key is Ed25519 or ECDSA on P-256. No network is involved.

The signed sign-off is `sign_off.sigstore.json`: a DSSE envelope in a Sigstore bundle.
"""

import hashlib
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from cryptography.exceptions import InternalError, InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from microcosm_core.evidence.errors import InputError, Location, UsageError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.limits import LIMITS

PASSPHRASE_VARIABLE = "MICROCOSM_KEY_PASSPHRASE"

PrivateKey = ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey
PublicKey = ed25519.Ed25519PublicKey | ec.EllipticCurvePublicKey

_PASSPHRASE_BYTES = 1023  # OpenSSL's limit.
_PEM = serialization.Encoding.PEM
_PUBLIC_FORMAT = serialization.PublicFormat.SubjectPublicKeyInfo


def generate_keys(prefix: Path) -> tuple[Path, Path]:
    """Write `PREFIX.key` and `PREFIX.pub`: both, or neither if one exists."""
    if prefix.name in ("", ".."):
        raise UsageError("The prefix names no file. Give one such as keys/team.")
    encryption = _encryption()
    key = ed25519.Ed25519PrivateKey.generate()
    private = Path(f"{prefix}.key")
    public = Path(f"{prefix}.pub")
    contents = (
        (private, 0o600, key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption)),
        (public, 0o644, key.public_key().public_bytes(_PEM, _PUBLIC_FORMAT)),
    )
    try:
        private.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            for path, mode, pem in contents:
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
                with os.fdopen(descriptor, "wb") as stream:
                    undo.callback(path.unlink)
                    stream.write(pem)
            undo.pop_all()
    except OSError as error:
        if isinstance(error, FileExistsError) and private.parent.is_dir():
            problem = "exists, and no key is ever overwritten"
        else:
            problem = f"cannot be written ({error.strerror})"
        raise UsageError(f"{error.filename or prefix}: {problem}. Choose another prefix.") from None
    return private, public


def load_private_key(path: Path) -> PrivateKey:
    """Read a private key in PEM. If it is encrypted, the passphrase comes from the environment."""
    pem = _read_pem(path)
    location = Location(str(path))
    if b"SIGSTORE PRIVATE KEY" in pem or b"COSIGN PRIVATE KEY" in pem:
        raise InputError(location, "is in cosign's own format", "Make a key with `microcosm keygen` or OpenSSL")
    encrypted = b"ENCRYPTED" in pem
    passphrase = _passphrase() if encrypted else None
    try:
        key = serialization.load_pem_private_key(pem, passphrase)
    except (ValueError, TypeError, UnsupportedAlgorithm, InternalError):
        if encrypted:
            raise InputError(location, "cannot be decrypted", f"Put its passphrase in {PASSPHRASE_VARIABLE}") from None
        raise InputError(location, "is not a private key in PEM", "Name the .key file that `keygen` wrote") from None
    if isinstance(key, ed25519.Ed25519PrivateKey) or (isinstance(key, ec.EllipticCurvePrivateKey) and _on_p256(key)):
        return key
    raise _unsupported_key(location)


def load_public_key(path: Path) -> PublicKey:
    location = Location(str(path))
    try:
        key = serialization.load_pem_public_key(_read_pem(path))
    except (ValueError, UnsupportedAlgorithm, InternalError):
        raise InputError(location, "is not a public key in PEM", "Name the .pub file that `keygen` wrote") from None
    if isinstance(key, ed25519.Ed25519PublicKey) or (isinstance(key, ec.EllipticCurvePublicKey) and _on_p256(key)):
        return key
    raise _unsupported_key(location)


def fingerprint(key: PublicKey) -> bytes:
    """Return the SHA-256 of the key in DER, which Sigstore uses as a key's hint."""
    return hashlib.sha256(key.public_bytes(serialization.Encoding.DER, _PUBLIC_FORMAT)).digest()


def sign(key: PrivateKey, message: bytes) -> bytes:
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return key.sign(message)
    return key.sign(message, ec.ECDSA(hashes.SHA256()))


def is_signed_by(key: PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        if isinstance(key, ed25519.Ed25519PublicKey):
            key.verify(signature, message)
        else:
            key.verify(signature, message, ec.ECDSA(hashes.SHA256()))
    except InvalidSignature:
        return False
    return True


def _read_pem(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_fifo():  # A secret need not be written to disk: --key <(printenv KEY)
            with path.open("rb") as stream:
                return stream.read(LIMITS.config_bytes)
    return InputManifest().open_named(path).text(LIMITS.config_bytes)


def _passphrase() -> bytes | None:
    return os.fsencode(os.environ.get(PASSPHRASE_VARIABLE, "")) or None


def _encryption() -> serialization.KeySerializationEncryption:
    passphrase = _passphrase()
    if passphrase is None:
        return serialization.NoEncryption()
    if len(passphrase) > _PASSPHRASE_BYTES:
        raise UsageError(f"{PASSPHRASE_VARIABLE} is longer than the limit of {_PASSPHRASE_BYTES:,} bytes. Shorten it.")
    return serialization.BestAvailableEncryption(passphrase)


def _on_p256(key: ec.EllipticCurvePrivateKey | ec.EllipticCurvePublicKey) -> bool:
    return isinstance(key.curve, ec.SECP256R1)


def _unsupported_key(location: Location) -> InputError:
    return InputError(location, "is neither an Ed25519 nor an ECDSA P-256 key", "Make one with `microcosm keygen`")
