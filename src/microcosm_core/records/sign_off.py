"""The content of `sign_off.json`: an in-toto Statement v1 over the other records."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Final, Literal, NotRequired

import rfc8785
from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core import __version__
from microcosm_core.records.result import Status
from microcosm_core.records.review_data import ReviewData

STATEMENT_TYPE: Final = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE: Final = "urn:microcosm:sign-off:v1"

Hex = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Sha256(TypedDict):
    """A SHA-256 digest, in hexadecimal."""

    sha256: Hex


class Subject(TypedDict):
    """A record that the sign-off covers: its file name and its digest."""

    name: str
    digest: Sha256


class Predicate(TypedDict):
    """What the sign-off states: the organ, its status, and the candidates that it released."""

    format: Literal[1]
    organ: str
    status: Status
    microcosm_version: str
    created_at: Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$")]
    checksum: str
    """A digest of the other fields, which shows an accidental edit. Only the signature stops a forger."""
    released: NotRequired[list[str]]
    artifacts: NotRequired[dict[str, Sha256]]
    """The digest that `gate.toml` gives for each released candidate's artefact, such as its weights."""
    answers_reused: NotRequired[dict[str, Annotated[int, Field(ge=0, lt=2**53)]]]
    key_sha256: NotRequired[Hex]
    """The signing key's fingerprint. It shows that there should be a signature."""


class Statement(TypedDict):
    """The sign-off: an in-toto Statement v1."""

    _type: Literal["https://in-toto.io/Statement/v1"]
    subject: list[Subject]
    predicateType: Literal["urn:microcosm:sign-off:v1"]
    predicate: Predicate


def checksum(predicate: Mapping[str, object]) -> str:
    """Return the SHA-256 of the predicate in RFC 8785 form, without its `checksum` field."""
    rest: Any = {key: value for key, value in predicate.items() if key != "checksum"}
    return hashlib.sha256(rfc8785.dumps(rest)).hexdigest()


def sign_off(review: ReviewData[Any], digests: Mapping[str, str], key_fingerprint: bytes | None = None) -> Statement:
    """Build the sign-off of a review. `digests` holds the SHA-256 of each record, by file name."""
    predicate = Predicate(
        format=1,
        organ=review.result.organ,
        status=review.status,
        microcosm_version=__version__,
        created_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        checksum="",
    )
    if review.cleared is not None:
        predicate["released"] = list(review.cleared)
    if review.artifacts:
        predicate["artifacts"] = {name: Sha256(sha256=sha256) for name, sha256 in review.artifacts.items()}
    if review.answers_reused:
        predicate["answers_reused"] = dict(review.answers_reused)
    if key_fingerprint:
        predicate["key_sha256"] = key_fingerprint.hex()
    predicate["checksum"] = checksum(predicate)
    return Statement(
        _type=STATEMENT_TYPE,
        subject=[Subject(name=name, digest=Sha256(sha256=sha256)) for name, sha256 in sorted(digests.items())],
        predicateType=PREDICATE_TYPE,
        predicate=predicate,
    )
