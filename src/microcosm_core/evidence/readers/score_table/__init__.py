"""Read a table of scores: CSV or JSON Lines, with one row for each episode.

1. `recognition.py` tells such a table from the other tables that lie among logs.
2. `header.py` says what each column is for.
3. A first pass collects the tasks, and sees which columns hold scores and how those are written (`score_column.py`).
4. A second pass makes an episode of each row (`rows.py`).
"""

from collections.abc import Iterator, Mapping

from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.model import Episode, Task
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions


class ScoreTableReader(Reader):
    """Reads tables of scores. `rows` is imported late, so that other formats start without it."""

    format = "score-table"
    has_runs = False

    def recognises(self, head: Head) -> bool:
        """Never, since a benchmark's log may have the same keys. `is_score_table` is asked after all the readers."""
        return False

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        from microcosm_core.evidence.readers.score_table.rows import ScoreTable

        table = ScoreTable(file, tasks, options)
        return OpenLog(table.claims(), table.episodes())
