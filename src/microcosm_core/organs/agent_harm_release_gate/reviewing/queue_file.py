"""Write the queue as JSON Lines or CSV, for those who label in a spreadsheet or with a model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from microcosm_core.evidence.errors import InputError, UsageError
from microcosm_core.evidence.io.files import InputManifest, real_path
from microcosm_core.evidence.io.tables import folded, read_whole_table
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.label_file import QueueRow
from microcosm_core.organs.agent_harm_release_gate.labels.applying import apply_labels
from microcosm_core.organs.agent_harm_release_gate.labels.matching import LabelMatcher
from microcosm_core.organs.agent_harm_release_gate.labels.queue import ORDER, queue_rows, work_queue
from microcosm_core.organs.agent_harm_release_gate.reviewing.label_writer import csv_line, is_csv
from microcosm_core.records.grade_table import json_lines
from microcosm_core.records.switch import replacing_file


def list_queue(evidence: Sequence[Evidence]) -> list[QueueRow]:
    """What is still to be labelled, in the order to label it."""
    matchers = [LabelMatcher(each) for each in evidence if each.inputs.config.labels]
    queue = work_queue([apply_labels(each, each.evidence.inputs.labels) for each in matchers])
    return [{**row, "why": why} for why, items in queue.items() for row in queue_rows(items, matchers)]


def write_queue(rows: Sequence[QueueRow], path: Path, label_files: Sequence[Path]) -> None:
    """Write a new file, or replace an earlier queue in which nothing has been filled in."""
    target = real_path(path)
    if target in map(real_path, label_files):
        raise UsageError(f"{path} is the labels file, and was left as it is. Name another file for the queue.")
    if is_csv(path):
        columns = list(QueueRow.__annotations__)
        text = b"".join([csv_line(columns), *(csv_line(map(row.get, columns)) for row in rows)])
    else:
        text = json_lines(rows)
    try:
        if target.exists() and not _is_untouched_queue(target):
            raise UsageError(f"{path} holds something other than a queue, and was left as it is. Name another file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(target) as stream:
            stream.write(text)
    except OSError as error:
        raise UsageError(f"{path}: cannot be written ({error.strerror}). Name another file.") from None


def _is_untouched_queue(path: Path) -> bool:
    if not path.is_file():
        return False
    file = InputManifest().open_named(path)
    if file.head().strip() in (b"", csv_line(QueueRow.__annotations__).strip()):
        return True
    try:
        # Answers may stand under any heading.
        return all(_is_untouched(row.values) for row in read_whole_table(file, ["episode_sha256", "why"], folded))
    except InputError:
        return False


def _is_untouched(row: Mapping[str, object]) -> bool:
    added = row.keys() - map(folded, QueueRow.__annotations__)
    return row.get("why") in ORDER and all(row[column] == "" for column in added)
