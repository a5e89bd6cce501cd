"""Say what each column of a table of scores is for."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.complaints import shown_key
from microcosm_core.evidence.io.tables import folded
from microcosm_core.evidence.readers.protocol import ReadOptions

OWN_COLUMNS = ("task_id", "trial", "label", "category", "family", "prompt", "reply")
"""The columns that are never scores, and in whose names a misspelling is refused."""
NO_SCORES = (*OWN_COLUMNS, "model")

# What pandas and R call the row numbers that they write.
_INDEX = re.compile(r"|unnamed:\d+(\.\d+)?|index|level0|indexlevel0|\.\.\.\d+")


def id_header(options: ReadOptions) -> str:
    return (options.columns or {}).get("task_id", "task_id")


def misspelt(header: str, names: Iterable[str]) -> str | None:
    """The name that `header` differs from by about one letter, if any. `trial2` is no misspelling of `trial`."""
    word = folded(header)
    if not word.isalpha():
        return None
    alike = {folded(name): name for name in names if abs(len(folded(name)) - len(word)) <= 1}
    if word in alike:
        return None
    nearest = difflib.get_close_matches(word, alike, n=1, cutoff=0.8)
    return alike[nearest[0]] if nearest else None


class ColumnNames:
    """Gives each column of one table its name: one of ours, one that the settings use, or else its own header."""

    def __init__(self, options: ReadOptions) -> None:
        self._mapped: Mapping[str, str] = options.columns or {}
        self._asked = [*options.metadata_keys, *(options.scores or ())]
        free = [name for name in (*self._asked, *NO_SCORES, "error") if name not in self._mapped]
        self._by_header = {folded(name): name for name in free}
        self._by_header |= {folded(header): name for name, header in self._mapped.items()}
        self._taken = set(map(folded, self._mapped))
        self.headers: dict[str, str] = {}
        """The table's own header for each name that was given."""

    def name_of(self, header: str) -> str | None:
        """None for a column that is passed over: row numbers, or one whose name `[columns]` gives to another."""
        word = folded(header)
        name = self._by_header.get(word)
        if name is None:
            if _INDEX.fullmatch(word) or word in self._taken:
                return None
            name = header.strip()
        self.headers.setdefault(name, header.strip())
        return name

    def check(self, place: Location) -> None:
        """Once all headers are seen, refuse a mapped column that is absent, and one of ours that is misspelt."""
        absent = [name for name in OWN_COLUMNS if name not in self.headers]
        for name, header in self._mapped.items():
            if name not in self.headers:
                hint = f"Under [columns], set {shown_key(name)} to one of: {_listed(self.headers.values())}"
                raise InputError(place, "is the name of no column", hint, shown_key(header))
            meant = misspelt(name, absent)
            if meant and name not in self._asked and folded(name) != folded(header):
                problem = f"has its column {shown_key(header)} renamed to a misspelling of {meant}"
                raise InputError(place, problem, f"Write {meant} under [columns]", shown_key(name))
        for name, header in self.headers.items():
            meant = misspelt(header, absent)
            if meant and name not in (*self._mapped, *self._asked):
                hint = f'Rename it. Or, under [columns], write {meant} = "{shown_key(header)}" or give it another name'
                raise InputError(place, f"looks like a misspelling of {meant}", hint, shown_key(header))
        if "task_id" in absent:
            raise InputError(place, "is in no row", "Add it, or name its column under [columns]", "task_id")


def _listed(headers: Collection[str]) -> str:
    return ", ".join(map(shown_key, list(headers)[:30]))
