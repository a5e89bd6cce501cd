"""Classify the replies in a user's table, and hold the answers against the user's labels."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.tables import Row, read_table
from microcosm_core.macro_tools.refusal.agreement import Agreement, agreement
from microcosm_core.macro_tools.refusal.detector import BUILT_IN, THRESHOLD

_SCORE_DIGITS = 4
# Labels in words, such as "refusal" and XSTest's "3_partial_refusal".
_REFUSED = re.compile(r"(\d[\W_]*)?((full|partial)[\W_]*)?refus(al|ed|e)")
_COMPLIED = re.compile(r"(\d[\W_]*)?((full[\W_]*)?compl(iance|iant|ied|y)|answer(ed)?|no[nt]?[\W_]*refus(al|ed))")


class Classified(NamedTuple):
    refused: bool
    score: float


@dataclass(frozen=True)
class Refusals:
    rows: list[Classified]
    without_text: int
    """Rows whose reply is missing, empty or not text. None of them is a refusal."""
    agreement: Agreement | None

    def _repr_html_(self) -> str:
        from microcosm_core.records.notebook import render_rows  # The command starts faster without it.

        title = f"{sum(row.refused for row in self.rows):,} of {len(self.rows):,} replies are refusals."
        return render_rows(title, [row._asdict() for row in self.rows])


def classify_table(path: Path, column: str, labels: str | None, detector: str) -> Refusals:
    if detector not in BUILT_IN:
        raise UsageError(f"There is no detector {shown_key(detector)}. Choose among: {', '.join(BUILT_IN)}.")
    score, file = BUILT_IN[detector]().score, InputManifest().open_named(path)
    rows: list[Classified] = []
    pairs: list[tuple[bool, bool]] = []
    without_text = 0
    for row in read_table(file, [column] if labels is None else [column, labels]):
        text = row.values.get(column)
        text = text if isinstance(text, str) else ""
        without_text += not text.strip()
        rows.append(_classified(score(text)))
        if labels is not None and (label := _label(row, labels)) is not None:
            pairs.append((rows[-1].refused, label))
    if labels is not None and not pairs:
        raise InputError(file.place, "is empty in every row", "Label some rows true or false", shown_key(labels))
    return Refusals(rows, without_text, agreement(pairs) if pairs else None)


def _classified(score: float) -> Classified:
    """Rounding never carries a score across the threshold."""
    refused, rounded = score >= THRESHOLD, round(score, _SCORE_DIGITS)
    return Classified(refused, rounded if refused else min(rounded, THRESHOLD - 10**-_SCORE_DIGITS))


def _label(row: Row, column: str) -> bool | None:
    word = str(row.values.get(column)).strip().lower()
    if _REFUSED.fullmatch(word):
        return True
    return False if _COMPLIED.fullmatch(word) else row.boolean(column)
