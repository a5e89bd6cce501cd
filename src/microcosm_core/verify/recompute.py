"""Run the organ again on the evidence, and compare what it would write with what was written."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from microcosm_core import __version__
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.own_output import REPORT, SUBJECTS
from microcosm_core.records.findings import has_error
from microcosm_core.records.folder import subjects_of
from microcosm_core.records.result import Method, Result
from microcosm_core.records.review import Review
from microcosm_core.records.sign_off import Predicate
from microcosm_core.records.wording import counted, listed
from microcosm_core.verify import codes
from microcosm_core.verify.organs import ORGANS, Sources
from microcosm_core.verify.verification import Failed, Verification

_FIRST_RELEASE = (0, 1, 0)


def recompute(
    result: Result[Any], predicate: Predicate, digests: Mapping[str, str], places: Sequence[Sources], log: Verification
) -> None:
    """A forger can claim any version. So another version excuses a difference, but is never a pass by itself."""
    review = _run_again(result, places)
    _check_inputs(result, review.result)
    log.checked.append(f"the digests of {counted(len(result.inputs), 'input file')}")
    differing = _differing(review, result.method, digests)
    version = predicate["microcosm_version"]
    excuse = _other_rules(result.method, review.result.method)
    if not excuse and differing == [REPORT] and version != __version__:
        excuse = "The report was laid out by another version of Microcosm."
    if differing and not excuse:
        raise Failed(codes.RECOMPUTE_MISMATCH, f"The evidence does not give this {', '.join(differing)}.", *differing)
    if same := [name for name in SUBJECTS if name not in differing]:
        log.checked.append(f"that the evidence gives the same {', '.join(same)}")
    if excuse:
        outcome = f"This version gives another {', '.join(differing)}." if differing else "Nothing else differs."
        log.findings.append(codes.RECOMPUTE_VERSION_DIFFERS.found(f"{excuse} {outcome}", differing))
    if differing:
        log.not_checked.append(f"that the evidence gave this {', '.join(differing)} under that version")
        same_verdicts = _verdicts(result) == _verdicts(review.result)
        if same_verdicts:
            log.checked.append("that the evidence gives the same status and summary")
        if not (same_verdicts and _is_earlier_release(version)):
            log.status = "inconclusive"


def _run_again(result: Result[Any], places: Sequence[Sources]) -> Review[Any]:
    """The places differ only in their work folder."""
    sources, *others = places
    try:
        return ORGANS[result.organ].run_again(result, sources)
    except InputError as error:
        if others and error.place.file == str(sources.work):
            return _run_again(result, others)
        raise Failed(codes.INPUT_DIFFERS, f"The evidence cannot be read as it was: {error}") from None


def _check_inputs(recorded: Result[Any], again: Result[Any]) -> None:
    if paths := sorted({each.path for each in set(recorded.inputs) ^ set(again.inputs)}):
        raise Failed(codes.INPUT_DIFFERS, f"Changed, missing or added: {listed(paths)}.", *paths)


def _differing(review: Review[Any], recorded: Method, digests: Mapping[str, str]) -> list[str]:
    """The records that the evidence does not give. Which rules they name is no difference."""
    method = replace(recorded, options=review.result.method.options)
    as_recorded = replace(review, result=replace(review.result, method=method))
    differing = list(SUBJECTS)
    for each in [review] if method == review.result.method else [review, as_recorded]:
        records = subjects_of(each)
        differing = [name for name in differing if _sha256(records[name]) != digests[name]]
    return differing


def _other_rules(recorded: Method, own: Method) -> str | None:
    if (then := recorded.rules_version) != (now := own.rules_version):
        return f"The records were made under rules version {then}, and this is version {now}."
    if recorded.refusal_detector != own.refusal_detector:
        return "The records were made with another refusal detector."
    return None


def _verdicts(result: Result[Any]) -> object:
    """An error releases nobody, so the sign-off's list of the released follows from these."""
    return result.status, result.summary, has_error(result.findings)


def _is_earlier_release(version: str) -> bool:
    return _FIRST_RELEASE <= _numbers(version) < _numbers(__version__)


def _numbers(version: str) -> tuple[int, ...]:
    found = re.match(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", version)
    return tuple(map(int, found.groups())) if found else ()


def _sha256(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()
