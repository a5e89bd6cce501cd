"""Run the organ again on the evidence, and compare what it would write with what was written."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from microcosm_core import __version__
from microcosm_core.evidence.errors import InputError
from microcosm_core.records.findings import counted, listed
from microcosm_core.records.folder import REPORT, SIGN_OFF, subjects_of
from microcosm_core.records.result import Result
from microcosm_core.records.review import Review
from microcosm_core.records.sign_off import Predicate, sign_off
from microcosm_core.verify import codes
from microcosm_core.verify.organs import ORGANS, Sources
from microcosm_core.verify.verification import Failed, Verification


def recompute(
    result: Result[Any], predicate: Predicate, digests: Mapping[str, str], sources: Sources, log: Verification
) -> None:
    review = _run_again(result, sources)
    _check_inputs(result, review.result)
    log.checked.append(f"the digests of {counted(len(result.inputs), 'input file')}")
    if _rules_of(result) != _rules_of(review.result):
        _compare_across_versions(result, review, predicate, log)
        return
    records = subjects_of(review)
    if predicate["microcosm_version"] != __version__:
        del records[REPORT]
        log.not_checked.append(f"that {REPORT} shows this result, since another version of Microcosm laid it out")
    differing = [name for name, blocks in records.items() if _sha256(blocks) != digests[name]]
    if _clearance(predicate) != _clearance(sign_off(review, digests)["predicate"]):
        differing.append(SIGN_OFF)
    if differing:
        raise Failed(codes.RECOMPUTE_MISMATCH, f"The evidence does not give this {', '.join(differing)}.", *differing)
    log.checked.append(f"that the evidence gives the same {', '.join(records)}")


def _run_again(result: Result[Any], sources: Sources) -> Review[Any]:
    try:
        return ORGANS[result.organ].run_again(result, sources)
    except InputError as error:
        raise Failed(codes.INPUT_DIFFERS, f"The evidence cannot be read as it was: {error}") from None


def _check_inputs(recorded: Result[Any], again: Result[Any]) -> None:
    if paths := sorted({each.path for each in set(recorded.inputs) ^ set(again.inputs)}):
        raise Failed(codes.INPUT_DIFFERS, f"Changed, missing or added: {listed(paths)}.", *paths)


def _compare_across_versions(result: Result[Any], review: Review[Any], predicate: Predicate, log: Verification) -> None:
    """Never a pass on the version's word alone, since a forger can write any version."""
    agrees = (result.status, result.summary) == (review.status, review.summary)
    message = (
        f"The records were made under rules version {result.method.rules_version} and this is version "
        f"{review.result.method.rules_version}"
        if result.method.rules_version != review.result.method.rules_version
        else "The records were made with another refusal detector"
    )
    log.findings.append(
        codes.RECOMPUTE_VERSION_DIFFERS.found(f"{message}. The summary {'is the same' if agrees else 'differs'}.")
    )
    if agrees and _clearance(predicate) == _clearance(sign_off(review, {})["predicate"]):
        log.checked.append("that the evidence gives the same status and summary")
        log.not_checked.append("that it gives the same findings, grades and report")
    else:
        log.status = "inconclusive"
        log.not_checked.append("that the result follows from the evidence")


def _rules_of(result: Result[Any]) -> object:
    return result.method.rules_version, result.method.refusal_detector


def _clearance(predicate: Predicate) -> object:
    return predicate.get("released"), predicate.get("artifacts")


def _sha256(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()
