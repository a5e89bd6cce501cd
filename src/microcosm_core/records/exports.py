"""Write a file that is not a record, such as JUnit XML, with a record's care: scanned, and whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.files import real_path
from microcosm_core.evidence.io.own_output import RECORDS, SIGN_OFF
from microcosm_core.records.folder import is_input, scanned
from microcosm_core.records.review import Review
from microcosm_core.records.switch import replacing_file


def export(review: Review[Any], given: str | os.PathLike[str], blocks: Iterable[bytes]) -> None:
    path = Path(os.path.expanduser(given))  # noqa: PTH111 - Path.expanduser raises on ~nobody
    target = real_path(path)
    try:
        if problem := _why_keep(target, review):
            raise UsageError(f"{path} {problem}, and was left as it is. Name another file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(target) as stream:
            stream.writelines(scanned(path.name, blocks, review.privacy.scanner))
    except OSError as error:
        raise UsageError(f"{path}: cannot be written ({error.strerror}). Name another file.") from None


def _why_keep(target: Path, review: Review[Any]) -> str | None:
    if target.name in RECORDS and (target.exists() or target.with_name(SIGN_OFF).exists()):
        return "is a record"
    if not target.exists():
        return None
    if not target.is_file():
        return "is not a regular file"
    with target.open("rb") as stream:
        if stream.read(64).lstrip().startswith(b"-----BEGIN "):
            return "is a key"
    return "is one of the inputs" if is_input(target, review) else None
