"""Create and load keys, and sign with them. A key is Ed25519 or ECDSA on P-256. No network is involved.

The signed sign-off is `sign_off.sigstore.json`: a DSSE envelope in a Sigstore bundle.
"""

import hashlib
import os
from base64 import b64encode
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Final, Literal

from cryptography.exceptions import InternalError, InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from pydantic import Field
from typing_extensions import TypedDict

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


PAYLOAD_TYPE: Final = "application/vnd.in-toto+json"
MEDIA_TYPE: Final = "application/vnd.dev.sigstore.bundle.v0.3+json"

Base64 = Annotated[str, Field(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$")]


class Signature(TypedDict):
    """A DSSE signature."""

    sig: Base64


class Envelope(TypedDict):
    """A DSSE envelope: the sign-off and its one signature."""

    payload: Base64
    payloadType: Literal["application/vnd.in-toto+json"]
    signatures: Annotated[list[Signature], Field(min_length=1, max_length=1)]


class KeyHint(TypedDict):
    """The fingerprint of the signing key."""

    hint: Base64


class VerificationMaterial(TypedDict):
    """Names the public key that verifies the signature."""

    publicKey: KeyHint


class SigstoreBundle(TypedDict):
    """The content of `sign_off.sigstore.json`."""

    mediaType: Literal["application/vnd.dev.sigstore.bundle.v0.3+json"]
    verificationMaterial: VerificationMaterial
    dsseEnvelope: Envelope


def signed_bytes(statement: bytes) -> bytes:
    """Return the bytes that the signature covers: DSSE's pre-authentication encoding.

    >>> signed_bytes(b"{}")
    b'DSSEv1 28 application/vnd.in-toto+json 2 {}'
    """
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(statement), statement)


def sigstore_bundle(statement: bytes, signature: bytes, key_fingerprint: bytes) -> SigstoreBundle:
    """Wrap a sign-off and its signature in a Sigstore bundle."""
    return {
        "mediaType": MEDIA_TYPE,
        "verificationMaterial": {"publicKey": {"hint": b64encode(key_fingerprint).decode()}},
        "dsseEnvelope": {
            "payload": b64encode(statement).decode(),
            "payloadType": PAYLOAD_TYPE,
            "signatures": [{"sig": b64encode(signature).decode()}],
        },
    }


class Signer:
    """Signs sign-offs with the private key in a file."""

    def __init__(self, key_file: Path) -> None:
        self._key = load_private_key(key_file)
        self.fingerprint = fingerprint(self._key.public_key())

    def bundle(self, statement: bytes) -> SigstoreBundle:
        """Sign a sign-off, and return the bundle that holds both."""
        signature = sign(self._key, signed_bytes(statement))
        return sigstore_bundle(statement, signature, self.fingerprint)
