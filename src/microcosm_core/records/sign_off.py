"""`sign_off.json`: an in-toto Statement v1 over the other records."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Final, Literal, NotRequired

from typing_extensions import TypedDict

from microcosm_core import __version__
from microcosm_core.records.result import Status
from microcosm_core.records.review import Review

STATEMENT_TYPE: Final = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE: Final = "urn:microcosm:sign-off:v1"


class Sha256(TypedDict):
    sha256: str


class Subject(TypedDict):
    name: str
    digest: Sha256


class Predicate(TypedDict):
    format: Literal[1]
    organ: str
    status: Status
    microcosm_version: str
    created_at: str
    released: NotRequired[list[str]]
    answers_reused: NotRequired[dict[str, int]]


class Statement(TypedDict):
    _type: Literal["https://in-toto.io/Statement/v1"]
    subject: list[Subject]
    predicateType: Literal["urn:microcosm:sign-off:v1"]
    predicate: Predicate


def sign_off(review: Review[Any], digests: Mapping[str, str]) -> Statement:
    """`digests` holds the SHA-256 of each record, by file name."""
    predicate = Predicate(
        format=1,
        organ=review.result.organ,
        status=review.status,
        microcosm_version=__version__,
        created_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    )
    if review.cleared is not None:
        predicate["released"] = list(review.cleared)
    if review.answers_reused:
        predicate["answers_reused"] = dict(review.answers_reused)
    return Statement(
        _type=STATEMENT_TYPE,
        subject=[Subject(name=name, digest=Sha256(sha256=sha256)) for name, sha256 in sorted(digests.items())],
        predicateType=PREDICATE_TYPE,
        predicate=predicate,
    )
