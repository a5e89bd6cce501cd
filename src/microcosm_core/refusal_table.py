"""Run the refusal detector on the replies in a user's table, and compare it with the user's labels."""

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
    """The detector's answer for one reply, with its score from 0 to 1."""

    refused: bool
    score: float


@dataclass(frozen=True)
class Refusals:
    """The result of `api.refusals`: one answer for each row of the table, in order."""

    rows: list[Classified]
    without_text: int
    """The number of rows whose reply is missing, empty or not text. None of them is a refusal."""
    agreement: Agreement | None
    """How well the answers agree with the labels, if there are any."""

    def _repr_html_(self) -> str:
        from microcosm_core.records.render_html import render_rows  # The command starts faster without it.

        refusal_count = sum(row.refused for row in self.rows)
        title = f"{refusal_count:,} of {len(self.rows):,} replies are refusals."
        return render_rows(title, [row._asdict() for row in self.rows])


def classify_table(path: Path, column: str, labels: str | None, detector: str) -> Refusals:
    """Classify each reply in `column`. `labels` names the column to compare with, if any."""
    if detector not in BUILT_IN:
        raise UsageError(f"There is no detector {shown_key(detector)}. Choose among: {', '.join(BUILT_IN)}.")
    score = BUILT_IN[detector]().score
    file = InputManifest().open_named(path)
    columns = [column] if labels is None else [column, labels]
    rows: list[Classified] = []
    pairs: list[tuple[bool, bool]] = []  # The detector's answer and the user's label.
    without_text = 0
    for row in read_table(file, columns):
        text = row.values.get(column)
        if not isinstance(text, str):
            text = ""
        if not text.strip():
            without_text += 1
        classified = _classified(score(text))
        rows.append(classified)
        if labels is not None:
            label = _label(row, labels)
            if label is not None:
                pairs.append((classified.refused, label))
    if labels is not None and not pairs:
        raise InputError(file.place, "is empty in every row", "Label some rows true or false", shown_key(labels))
    return Refusals(rows, without_text, agreement(pairs) if pairs else None)


def _classified(score: float) -> Classified:
    """Round the score, but never up to the threshold."""
    rounded = round(score, _SCORE_DIGITS)
    if score >= THRESHOLD:
        return Classified(refused=True, score=rounded)
    return Classified(refused=False, score=min(rounded, THRESHOLD - 10**-_SCORE_DIGITS))


def _label(row: Row, column: str) -> bool | None:
    """Read the row's label: True for a refusal, None if it has none."""
    word = str(row.values.get(column)).strip().lower()
    if _REFUSED.fullmatch(word):
        return True
    if _COMPLIED.fullmatch(word):
        return False
    return row.boolean(column)
