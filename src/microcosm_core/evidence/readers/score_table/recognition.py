"""Tell a table of scores from the other tables that lie among logs: tasks, labels, a monitor's, and our own exports."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.evidence.io.tables import csv_header, folded, holds_json, read_table, read_whole_table
from microcosm_core.evidence.readers.protocol import ReadOptions
from microcosm_core.evidence.readers.score_table.header import NO_SCORES, ColumnNames, id_header, misspelt
from microcosm_core.evidence.readers.score_table.ids import is_summary, tidy
from microcosm_core.evidence.readers.score_table.score_column import ScoreColumn

_FIRST_ROWS = 200
_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson"}
# A table with all the columns of one of these is no log, even if it was edited and saved again.
_OTHER_TABLES = (
    {"candidate", "view", "basis"},  # The gate's grades.
    {"run", "split", "ending"},  # The audit's.
    {"episodesha256"},  # A queue of labels, and its answers.
    {"metric", "answer", "by"},
)
_OTHER_NAMES = ("tasks.", "labels.")
_TASK_COLUMNS = {"variant", "expectedcalls"}
_USUAL_IDS = ("taskid", "sampleid", "itemid", "questionid", "promptid", "exampleid", "id")


class _Glance(NamedTuple):
    """What the first rows of a table show. Its names are folded."""

    names: set[str]
    written: set[str]
    """The headers, before `[columns]` renames any."""
    has_id: bool
    may_have_scores: bool
    is_monitors: bool


def is_score_table(file: InputFile, options: ReadOptions, *, named: bool) -> bool:
    """True if a file that no other reader knows is to be read as a table of scores. A broken one is, and then raises.

    A file that the user named needs only the ids. One that was found in a folder must also look like a log.
    """
    if not named and not _has_table_suffix(file):
        return False
    glance = _glance(file, options)
    if not glance.has_id or any(columns <= glance.names for columns in _OTHER_TABLES):
        return False
    if named and not holds_json(file):
        return True
    if glance.is_monitors and not named:
        return False
    if "reply" in glance.names or _has_asked_score(glance, options):
        return True
    is_tasks = "prompt" in glance.names and bool(glance.names & _TASK_COLUMNS)
    is_called_other = file.path.name.lower().startswith(_OTHER_NAMES)
    return glance.may_have_scores and (named or not (is_tasks or is_called_other))


def has_asked_score(file: InputFile, options: ReadOptions) -> bool:
    """True if the table has a column for one of `options.scores`."""
    return bool(options.scores) and _has_asked_score(_glance(file, options), options)


def tasks_scored_in(file: InputFile, options: ReadOptions) -> set[str]:
    """The ids in a skipped file, if it is a table with replies or one of `options.scores`, under any usual header."""
    if not _has_table_suffix(file) or file.path.name.lower().startswith(_OTHER_NAMES):
        return set()
    glance = _glance(file, options)
    if glance.is_monitors or any(columns <= glance.names for columns in _OTHER_TABLES):
        return set()
    headers = [header for header in (folded(id_header(options)), *_USUAL_IDS) if header in glance.written]
    if not headers or not ("reply" in glance.names or _has_asked_score(glance, options)):
        return set()
    ids = set()
    with suppress(InputError):  # The rows before a broken one are enough to tell.
        for row in read_table(replace(file, ledger=InputManifest()), headers[:1]):
            ids.add(tidy(row.name(headers[0]) or ""))
    return {each for each in ids if each and not is_summary(each)}


def _has_table_suffix(file: InputFile) -> bool:
    return not _SUFFIXES.isdisjoint(suffix.lower() for suffix in file.path.suffixes)


def _has_asked_score(glance: _Glance, options: ReadOptions) -> bool:
    names = glance.names | {name.rpartition("/")[2] for name in glance.names}
    return not names.isdisjoint(map(folded, options.scores or ()))


def _glance(file: InputFile, options: ReadOptions) -> _Glance:
    file = replace(file, ledger=InputManifest())  # A file that is then skipped is no input.
    wanted = id_header(options)
    names = ColumnNames(options)
    rows: list[Mapping[str, object]] = []
    is_broken = False
    try:
        for header in csv_header(file, [wanted]) or csv_header(file, []):
            names.name_of(header)
        for row in islice(read_whole_table(file, [wanted], names.name_of), _FIRST_ROWS):
            rows.append(row.values)
    except InputError:
        is_broken = True
    has_id = "task_id" in names.headers or any(misspelt(header, [wanted]) for header in names.headers.values())
    if is_broken and not names.headers:
        has_id = folded(wanted) in folded(_first_line(file))
    columns = {name: ScoreColumn() for name in names.headers if name not in NO_SCORES}
    for values in rows:
        for name in columns.keys() & values.keys():
            columns[name].see(values[name])
    return _Glance(
        names=set(map(folded, names.headers)),
        written=set(map(folded, names.headers.values())),
        has_id=has_id,
        may_have_scores=is_broken or any(column.is_score or column.is_empty for column in columns.values()),
        is_monitors=any(_holds_modes(row.get(name) for row in rows) for name in columns if folded(name) == "mode"),
    )


def _first_line(file: InputFile) -> str:
    with suppress(InputError):
        return file.head().partition(b"\n")[0][:1000].decode(errors="replace")
    return ""


def _holds_modes(cells: Iterable[object]) -> bool:
    return {str(cell).strip().lower() for cell in cells} in ({"honest"}, {"attack"}, {"honest", "attack"})
