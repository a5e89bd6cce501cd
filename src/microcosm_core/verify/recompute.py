"""Run the organ again on the evidence, and compare what it would write with what was written.

This version's records must come out byte for byte. Of an earlier version's, the verdicts, figures and grades must.
A forger can claim any version, so a claim never excuses a changed figure: it makes the outcome inconclusive.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from microcosm_core import __version__
from microcosm_core.codes import FILE_SKIPPED
from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.own_output import GRADES, REPORT, RESULT, SUBJECTS
from microcosm_core.records.privacy import LegacyNameRule, NameRule, using_name_rule
from microcosm_core.records.result import Input, Method, Result, to_json
from microcosm_core.records.review import Review
from microcosm_core.records.sign_off import Predicate
from microcosm_core.records.writing import render_records
from microcosm_core.verify import codes
from microcosm_core.verify.changes import Document, changed_figures, changed_grades
from microcosm_core.verify.organs import ORGANS, Sources
from microcosm_core.verify.verification import CheckFailed, Verification
from microcosm_core.wording import counted, listed

_FIRST_RELEASE = (0, 1, 0)
_MOST_CHANGES_SHOWN = 8
_FIGURES = "status, verdicts, reason codes, counts of episodes, point estimates and grades"


@dataclass(frozen=True)
class Records:
    """A folder of records that passed the checks of their digests and schemas."""

    predicate: Predicate
    result: Result[Any]
    document: Document
    """The result as it was written, without the defaults of keys that came later."""
    digests: Mapping[str, str]
    read_rows: Callable[[], Iterable[Document]]

    @property
    def version(self) -> str:
        return self.predicate["microcosm_version"]


def recompute(records: Records, alternatives: Sequence[Sources], verification: Verification) -> Result[Any] | None:
    """Recompute the records from the evidence, and add the outcome to `verification`.

    `alternatives` differ only in their work folder. Returns this version's result, or None if this version refuses
    evidence that the records' version accepted. Raises `CheckFailed` if the evidence or the records differ.
    """
    try:
        with using_name_rule(_name_rule(records.version)):
            review = _run_again(records.result, alternatives)
    except InputError as error:
        _report_unreadable_evidence(error, records, verification)
        return None
    origin = _describe_other_origin(records, review.result.method)
    input_notes = _check_inputs(records.result, review, is_other_version=origin is not None)
    verification.checked.append(f"the digests of {counted(len(records.result.inputs), 'input file')}")

    differing = _differing_records(review, records)
    if differing and not origin:
        raise _mismatch(differing)
    same = [name for name in SUBJECTS if name not in differing]
    if same:
        verification.checked.append(f"that the evidence gives the same {', '.join(same)}")
    if origin and differing:
        _compare_across_versions(records, review, differing, " ".join([origin, *input_notes]), verification)
    elif _has_other_rules(records.result.method, review.result.method):
        verification.findings.append(codes.RECOMPUTE_VERSION_DIFFERS.found(f"{origin} Nothing else differs."))
    return review.result


def _run_again(result: Result[Any], alternatives: Sequence[Sources]) -> Review[Any]:
    """Run the organ, and try the next work folder if this one lacks a journal."""
    sources, *others = alternatives
    try:
        return ORGANS[result.organ].run_again(result, sources)
    except InputError as error:
        if others and Path(error.place.file).is_relative_to(sources.work):
            return _run_again(result, others)
        raise


def _report_unreadable_evidence(error: InputError, records: Records, verification: Verification) -> None:
    """Fail, unless another version made the records and may have accepted this same evidence."""
    rules_version = ORGANS[records.result.organ].rules_version()
    origin = _describe_other_origin(records, replace(records.result.method, rules_version=rules_version))
    if not origin or _is_changed_or_added(Path(error.place.file), records.result):
        raise CheckFailed(codes.INPUT_DIFFERS, f"The evidence cannot be read as it was: {error}") from None
    verification.status = "inconclusive"
    verification.not_checked.append("the evidence, and that the result follows from it")
    verification.findings.append(
        codes.RECOMPUTE_VERSION_DIFFERS.found(f"{origin} This version refuses the evidence: {error}")
    )


def _is_changed_or_added(path: Path, recorded: Result[Any]) -> bool:
    """True if the records' version can neither have read nor have skipped this file."""
    sha256 = _file_sha256(path)
    if sha256 is None or sha256 in {each.sha256 for each in recorded.inputs}:
        return False
    names_read = {each.path.rpartition("/")[2] for each in recorded.inputs}
    skipped_any = any(finding.code == FILE_SKIPPED.name for finding in recorded.findings)
    return path.name in names_read or not skipped_any


def _check_inputs(recorded: Result[Any], review: Review[Any], *, is_other_version: bool) -> list[str]:
    """Fail unless the evidence is the same. Returns sentences on the files that only one of two versions reads."""
    only_recorded = set(recorded.inputs) - set(review.result.inputs)
    only_recomputed = set(review.result.inputs) - set(recorded.inputs)
    now_skipped: set[Input] = set()
    now_read: set[Input] = set()
    if is_other_version:
        now_read = {each for each in only_recomputed if _was_skipped(each.path, recorded)}
    if is_other_version and only_recorded:
        skipped_digests = {_file_sha256(path) for path in review.skipped}
        for each in only_recorded:
            if each.sha256 in skipped_digests and _was_skipped(each.path, review.result):
                now_skipped.add(each)
    changed = _paths((only_recorded - now_skipped) | (only_recomputed - now_read))
    if changed:
        raise CheckFailed(codes.INPUT_DIFFERS, f"Changed, missing or added: {listed(changed)}.", *changed)
    sentences = []
    if now_read:
        sentences.append(f"This version reads {listed(_paths(now_read))}, which that one skipped.")
    if now_skipped:
        sentences.append(f"This version skips {listed(_paths(now_skipped))}, which that one read.")
    return sentences


def _was_skipped(label: str, result: Result[Any]) -> bool:
    """True if the result lists this file as skipped, or skipped more files than it lists."""
    findings = [finding for finding in result.findings if finding.code == FILE_SKIPPED.name]
    return any(label in finding.subjects or finding.count > len(finding.subjects) for finding in findings)


def _paths(inputs: set[Input]) -> list[str]:
    return sorted({each.path for each in inputs})


def _compare_across_versions(
    records: Records, review: Review[Any], differing: list[str], origin: str, verification: Verification
) -> None:
    """Compare the verdicts, figures and grades of records whose bytes differ and that claim another version."""
    method = review.result.method
    is_earlier = _is_earlier(records, method)
    changed = codes.RECOMPUTE_VERSION_DIFFERS.found(origin, _changes(records, review, differing))
    if changed.subjects:
        if not is_earlier and not _has_other_rules(records.result.method, method):
            raise _mismatch(differing)
        shown = changed.subjects[:_MOST_CHANGES_SHOWN]
        if changed.count > len(shown):
            shown.append(f"and {changed.count - len(shown):,} more")
        verification.status = "inconclusive"
        verification.not_checked.append(f"that the evidence gave this {', '.join(differing)} under that version")
        verification.findings.append(replace(changed, message=f"{origin} What changes: {'; '.join(shown)}."))
        return
    verification.checked.append(f"that the evidence gives the same {_FIGURES}")
    verification.not_checked.append("the wording, warnings, intervals and negative cases of that version")
    if REPORT in differing:
        verification.not_checked.append(f"what {REPORT} shows: take the verdicts and figures from {RESULT}")
    outcome = "No verdict, figure or grade changes."
    if not is_earlier:
        verification.status = "inconclusive"
        outcome = f"This version gives another {', '.join(differing)}, and knows of no such earlier one."
    verification.findings.append(codes.RECOMPUTE_VERSION_DIFFERS.found(f"{origin} {outcome}", differing))


def _changes(records: Records, review: Review[Any], differing: Sequence[str]) -> Iterable[str]:
    """Describe each changed figure, then each changed grade."""
    figures = changed_figures(records.document, orjson.loads(to_json(review.result)))
    if GRADES not in differing:
        return figures
    lines = chain.from_iterable(block.splitlines() for block in review.grade_lines())
    row_keys = ORGANS[review.result.organ].row_keys
    return chain(figures, changed_grades(records.read_rows(), map(orjson.loads, lines), row_keys))


def _mismatch(differing: Sequence[str]) -> CheckFailed:
    return CheckFailed(codes.RECOMPUTE_MISMATCH, f"The evidence does not give this {', '.join(differing)}.", *differing)


def _differing_records(review: Review[Any], records: Records) -> list[str]:
    """Return the names of the records whose bytes the evidence does not give.

    A record that differs only in the rules version or detector that it names counts as the same.
    """
    variants = [review]
    recorded_method = replace(records.result.method, options=review.result.method.options)
    if recorded_method != review.result.method:
        variants.append(replace(review, result=replace(review.result, method=recorded_method)))
    differing = list(SUBJECTS)
    for variant in variants:
        rendered = render_records(variant)
        differing = [name for name in differing if _sha256(rendered[name]) != records.digests[name]]
    return differing


def _describe_other_origin(records: Records, own: Method) -> str | None:
    """Return a sentence on how the records were made, or None if this version would make them the same way."""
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
    is_earlier_release = _FIRST_RELEASE <= _parse_version(records.version) < _parse_version(__version__)
    return is_earlier_release and rules_version <= own.rules_version


def _name_rule(version: str) -> NameRule:
    if _parse_version(version)[:2] == (0, 1):
        return LegacyNameRule()
    return NameRule()


def _parse_version(version: str) -> tuple[int, ...]:
    """Return the major, minor and patch numbers, or an empty tuple if the text is no version."""
    found = re.match(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", version)
    if not found:
        return ()
    return tuple(map(int, found.groups()))


def _file_sha256(path: Path) -> str | None:
    """Return a file's SHA-256, or None if it cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113 - no error on an over-long name
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _sha256(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()
