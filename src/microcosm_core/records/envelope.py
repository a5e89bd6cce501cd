"""`sign_off.sigstore.json`: the sign-off in a DSSE envelope, in a Sigstore bundle. No network is involved."""

from base64 import b64encode
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.records.keys import fingerprint, load_private_key, sign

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
