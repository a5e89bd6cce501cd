"""Findings that several organs word alike."""

from collections.abc import Iterable, Iterator

from microcosm_core.codes import CLAIM_MISMATCH, FILE_SKIPPED, RUN_INCOMPLETE, SAMPLES_MISSING
from microcosm_core.findings import Finding
from microcosm_core.records.privacy import Privacy
from microcosm_core.wording import counted

LOG_FAULTS = {code.name: code for code in (CLAIM_MISMATCH, SAMPLES_MISSING, RUN_INCOMPLETE)}
"""The codes for faults in a log as a whole, by name."""


def skipped_files(labels: Iterable[str], privacy: Privacy) -> Iterator[Finding]:
    """Yield one note that lists the skipped files, if there are any."""
    skipped = sorted(set(labels))
    if skipped:
        message = f"Skipped {counted(len(skipped), 'file')} that could not be taken for evidence."
        yield FILE_SKIPPED.found(message, map(privacy.path, skipped), len(skipped))
