"""Read the ids and names in a table of scores as spreadsheets and pandas leave them."""

import re

from microcosm_core.evidence.io.tables import folded

# pandas writes a column of whole numbers like this once it has had a gap.
_WHOLE_AS_FLOAT = re.compile(r"(-?[0-9]+)[.,]0+")
_SUMMARY_IDS = {"total", "totals", "grandtotal", "subtotal", "sum", "mean", "average", "avg", "overall", "median"}


def tidy(name: str) -> str:
    whole = _WHOLE_AS_FLOAT.fullmatch(name)
    return whole[1] if whole else name


def is_summary(task_id: str) -> bool:
    """True if the id seems to start a row of totals."""
    return folded(task_id).rstrip(":") in _SUMMARY_IDS
