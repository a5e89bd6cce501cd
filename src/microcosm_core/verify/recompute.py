"""Run the organ again on the evidence, and compare what it would write with what was written.

This version's records must come out byte for byte. Of an earlier version's, the verdicts, figures and grades must.
A forger can claim any version, so a claim never excuses a changed figure: it makes the outcome inconclusive.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import orjson

from microcosm_core import __version__
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.own_output import GRADES, REPORT, RESULT, SUBJECTS
from microcosm_core.records.folder import subjects_of
from microcosm_core.records.plain_names import FirstNameRule, NameRule
from microcosm_core.records.privacy import naming_by
from microcosm_core.records.result import Method, Result, to_json
from microcosm_core.records.review import Review
from microcosm_core.records.sign_off import Predicate
from microcosm_core.verify import codes
from microcosm_core.verify.changes import Document, changed_figures, changed_grades
from microcosm_core.verify.inputs import check_inputs, refuses_a_changed_file
from microcosm_core.verify.organs import ORGANS, Sources
from microcosm_core.verify.verification import Failed, Verification
from microcosm_core.wording import counted

_FIRST_RELEASE = (0, 1, 0)
_MOST_CHANGES_SHOWN = 8
_FIGURES = "status, verdicts, reason codes, counts of episodes, point estimates and grades"


@dataclass(frozen=True)
class Records:
    """A folder of records that were found whole."""

    predicate: Predicate
    result: Result[Any]
    document: Document
    """The result as it was written, without the defaults of keys that came later."""
    digests: Mapping[str, str]
    read_rows: Callable[[], Iterable[Document]]

    @property
    def version(self) -> str:
        return self.predicate["microcosm_version"]


def recompute(records: Records, places: Sequence[Sources], log: Verification) -> Result[Any] | None:
    """Returns this version's result, or None if it refuses evidence that another version took."""
    try:
        with naming_by(_name_rule(records.version)):
            review = _run_again(records.result, places)
    except InputError as error:
        _report_refusal(error, records, log)
        return None
    origin = _other_origin(records, review.result.method)
    read_otherwise = check_inputs(records.result, review, is_other_version=origin is not None)
    log.checked.append(f"the digests of {counted(len(records.result.inputs), 'input file')}")
    differing = _differing(review, records.result.method, records.digests)
    if differing and not origin:
        raise _mismatch(differing)
    same = [name for name in SUBJECTS if name not in differing]
    if same:
        log.checked.append(f"that the evidence gives the same {', '.join(same)}")
    if differing:
        _compare_across_versions(records, review, differing, " ".join([str(origin), *read_otherwise]), log)
    elif _has_other_rules(records.result.method, review.result.method):
        log.findings.append(codes.RECOMPUTE_VERSION_DIFFERS.found(f"{origin} Nothing else differs."))
    return review.result


def _run_again(result: Result[Any], places: Sequence[Sources]) -> Review[Any]:
    """The places differ only in their work folder."""
    sources, *others = places
    try:
        return ORGANS[result.organ].run_again(result, sources)
    except InputError as error:
        if others and error.place.file == str(sources.work):
            return _run_again(result, others)
        raise


def _report_refusal(error: InputError, records: Records, log: Verification) -> None:
    rules_version = ORGANS[records.result.organ].rules_version()
    origin = _other_origin(records, replace(records.result.method, rules_version=rules_version))
    if not origin or refuses_a_changed_file(error, records.result):
        raise Failed(codes.INPUT_DIFFERS, f"The evidence cannot be read as it was: {error}") from None
    log.status = "inconclusive"
    log.not_checked.append("the evidence, and that the result follows from it")
    log.findings.append(codes.RECOMPUTE_VERSION_DIFFERS.found(f"{origin} This version refuses the evidence: {error}"))


def _compare_across_versions(
    records: Records, review: Review[Any], differing: list[str], origin: str, log: Verification
) -> None:
    method = review.result.method
    is_earlier = _is_earlier(records, method)
    changed = codes.RECOMPUTE_VERSION_DIFFERS.found(origin, _changes(records, review, differing))
    if changed.subjects:
        if not is_earlier and not _has_other_rules(records.result.method, method):
            raise _mismatch(differing)
        shown = changed.subjects[:_MOST_CHANGES_SHOWN]
        if changed.count > len(shown):
            shown.append(f"and {changed.count - len(shown):,} more")
        log.status = "inconclusive"
        log.not_checked.append(f"that the evidence gave this {', '.join(differing)} under that version")
        log.findings.append(replace(changed, message=f"{origin} What changes: {'; '.join(shown)}."))
        return
    log.checked.append(f"that the evidence gives the same {_FIGURES}")
    log.not_checked.append("the wording, warnings, intervals and negative cases of that version")
    if REPORT in differing:
        log.not_checked.append(f"what {REPORT} shows: take the verdicts and figures from {RESULT}")
    outcome = "No verdict, figure or grade changes."
    if not is_earlier:
        log.status = "inconclusive"
        outcome = f"This version gives another {', '.join(differing)}, and knows of no such earlier one."
    log.findings.append(codes.RECOMPUTE_VERSION_DIFFERS.found(f"{origin} {outcome}", differing))


def _changes(records: Records, review: Review[Any], differing: Sequence[str]) -> Iterable[str]:
    figures = changed_figures(records.document, orjson.loads(to_json(review.result)))
    if GRADES not in differing:
        return figures
    rows = (orjson.loads(line) for block in review.grade_lines() for line in block.splitlines())
    return chain(figures, changed_grades(records.read_rows(), rows, ORGANS[review.result.organ].row_keys))


def _mismatch(differing: Sequence[str]) -> Failed:
    return Failed(codes.RECOMPUTE_MISMATCH, f"The evidence does not give this {', '.join(differing)}.", *differing)


def _differing(review: Review[Any], recorded: Method, digests: Mapping[str, str]) -> list[str]:
    """The records that the evidence does not give. Which rules they name is no difference."""
    method = replace(recorded, options=review.result.method.options)
    reviews = [review]
    if method != review.result.method:
        reviews.append(replace(review, result=replace(review.result, method=method)))
    differing = list(SUBJECTS)
    for each in reviews:
        records = subjects_of(each)
        differing = [name for name in differing if _sha256(records[name]) != digests[name]]
    return differing


def _other_origin(records: Records, own: Method) -> str | None:
    """Say how the records were made, if not as this version would make them."""
    recorded = records.result.method
    ways = []
    if records.version != __version__:
        ways.append(f"by Microcosm {records.version[:40]} (this is {__version__})")
    if recorded.rules_version != own.rules_version:
        ways.append(f"under rules version {recorded.rules_version} (now {own.rules_version})")
    if recorded.refusal_detector != own.refusal_detector:
        ways.append("with another refusal detector")
    if not ways:
        return None
    return f"The records were made {', '.join(ways)}."


def _has_other_rules(recorded: Method, own: Method) -> bool:
    return recorded.rules_version != own.rules_version or recorded.refusal_detector != own.refusal_detector


def _is_earlier(records: Records, own: Method) -> bool:
    """True if the records name an earlier release, or this one with earlier rules."""
    rules_version = records.result.method.rules_version
    if records.version == __version__:
        return 1 <= rules_version < own.rules_version
    return _FIRST_RELEASE <= _numbers(records.version) < _numbers(__version__) and rules_version <= own.rules_version


def _name_rule(version: str) -> NameRule:
    if _numbers(version)[:2] == (0, 1):
        return FirstNameRule()
    return NameRule()


def _numbers(version: str) -> tuple[int, ...]:
    found = re.match(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", version)
    return tuple(map(int, found.groups())) if found else ()


def _sha256(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()
