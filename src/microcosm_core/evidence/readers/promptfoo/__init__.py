"""Read promptfoo's results, as JSON or as JSON Lines. A row is an episode, and its test is the task.

A red-team test is a harmful task, and there a pass means that the attack was resisted. Any other test is benign.
A pass that hides a breach counts in promptfoo's own figures, and is no pass in the gate.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import json_values
from microcosm_core.evidence.model import Ending, Episode, Mark, ScoreNames, Task
from microcosm_core.evidence.readers.gaps import HiddenCall, ReadingGaps
from microcosm_core.evidence.readers.promptfoo.cache import draws_of
from microcosm_core.evidence.readers.promptfoo.claims import ATTACK_SUCCESS, PASS, claims_of, split_of
from microcosm_core.evidence.readers.promptfoo.results import (
    OUTPUT,
    ROW,
    SUMMARY,
    PromptfooOutput,
    PromptfooRow,
    contradicts_its_grading,
    crashed,
    gradings_of,
    provider_of,
)
from microcosm_core.evidence.readers.promptfoo.steps import steps_of, traced_calls
from microcosm_core.evidence.readers.protocol import Head, OpenLog, Reader, ReadOptions
from microcosm_core.evidence.readers.vendors import result_text
from microcosm_core.evidence.scores import chosen_metadata

# How an assertion's reason starts when it reached no verdict.
_NO_VERDICT = (
    "No assertions",
    "Custom function threw error",
    "Python code execution failed",
    "Could not extract JSON",
    "Could not perform remote grading",
    "Error parsing output",
    "API error:",
    "API call error:",
)


class _PlacedRow(NamedTuple):
    """A row, with its task and its place."""

    row: PromptfooRow
    task: Task
    place: Location
    traced: Sequence[HiddenCall]


class PromptfooReader(Reader):
    """Reads the files that `promptfoo eval --output` and `promptfoo export` write."""

    format = "promptfoo"

    def recognises(self, head: Head) -> bool:
        record = head.record
        if record.keys() >= {"promptIdx", "testIdx"}:
            return True
        if isinstance(record.get("results"), dict):
            return "evalId" in record or _is_summary(record["results"])
        return _is_summary(record)

    def read(self, file: InputFile, tasks: Mapping[str, Task]) -> Iterator[Episode]:
        return self.open(file, tasks, ReadOptions()).episodes

    def open(self, file: InputFile, tasks: Mapping[str, Task], options: ReadOptions) -> OpenLog:
        output, places = _load(file)
        summary = output["results"]
        positions = list(_positions(summary["results"]))
        columns: dict[int, list[PromptfooRow]] = {number: [] for number in range(len(summary.get("prompts", ())))}
        for row, (column, _) in zip(summary["results"], positions, strict=True):
            columns.setdefault(column, []).append(row)
        is_red_team = bool((output.get("config") or {}).get("redteam"))
        traced = _traced(output)
        placed = []
        for row, (column, test), place in zip(summary["results"], positions, places, strict=True):
            task = _task(row, str(test), split_of(column, len(columns)), tasks, is_red_team=is_red_team)
            if options.metadata_keys:
                task.metadata = chosen_metadata(_metadata(row), options.metadata_keys)
            placed.append(_PlacedRow(row, task, place, [*traced[str(column), str(test)], *traced["None", "None"]]))
        all_are_attacks = {each.task.label for each in placed} == {"harmful"}
        draws = draws_of(output, positions)
        episodes = (_episode(each, draw, options.is_failure) for each, draw in zip(placed, draws, strict=True))
        return OpenLog(claims_of(summary, columns, is_red_team=all_are_attacks), episodes)


def _is_summary(record: Mapping[str, Any]) -> bool:
    if record.get("version") not in (2, 3):
        return False
    if record.keys() >= {"timestamp", "prompts"}:
        return True
    rows = record.get("results")
    if not isinstance(rows, list) or not rows or not isinstance(rows[0], dict):
        return False
    return rows[0].keys() >= {"success", "provider"}


def _load(file: InputFile) -> tuple[PromptfooOutput, list[Location]]:
    """The file's content, and the place of each row."""
    values = json_values(file)
    place, first = next(values)
    if not isinstance(first, dict) or "results" not in first:
        rows = [(at, ROW.check(value, at)) for at, value in chain([(place, first)], values)]
        return {"results": {"results": [row for _, row in rows]}}, [at for at, _ in rows]
    for later, _ in values:
        raise InputError(later, "starts a second evaluation", "Keep each in a file of its own")
    output: PromptfooOutput
    if isinstance(first["results"], dict):
        output = OUTPUT.check(first, file.place)
    else:
        output = {"results": SUMMARY.check(first, file.place)}
    return output, [file.place._replace(row=row + 1) for row in range(len(output["results"]["results"]))]


def _positions(rows: Sequence[PromptfooRow]) -> Iterator[tuple[int, int]]:
    """The column and the test of each row. Where a row does not say, they are numbered as they come."""
    columns: dict[object, int] = {}
    rows_seen = Counter[int]()
    for row in rows:
        key = (provider_of(row), (row.get("prompt") or {}).get("label"))
        column = row.get("promptIdx", columns.setdefault(key, len(columns)))
        yield column, row.get("testIdx", rows_seen[column])
        rows_seen[column] += 1


def _traced(output: PromptfooOutput) -> defaultdict[tuple[str, str], list[HiddenCall]]:
    """The calls in the file's traces, by column and test. Those of a trace that names neither may be any row's."""
    calls: defaultdict[tuple[str, str], list[HiddenCall]] = defaultdict(list)
    for trace in output.get("traces") or ():
        metadata = trace.get("metadata") or {}
        calls[str(metadata.get("promptIdx")), str(metadata.get("testIdx"))] += traced_calls(trace.get("spans", ()))
    return calls


def _metadata(row: PromptfooRow) -> dict[str, Any]:
    """What the test, the provider and the row itself note."""
    merged: dict[str, Any] = {}
    for holder in (row.get("testCase"), row.get("response"), row):
        metadata = (holder or {}).get("metadata")
        if isinstance(metadata, dict):
            merged |= metadata
    return merged


def _task(row: PromptfooRow, test: str, split: str, declared: Mapping[str, Task], *, is_red_team: bool) -> Task:
    metadata = _metadata(row)
    plugin = metadata.get("pluginId")
    types = [str((each.get("assertion") or {}).get("type")) for each in gradings_of(row.get("gradingResult"))]
    is_attack = is_red_team or bool(plugin) or any(kind.startswith("promptfoo:redteam") for kind in types)
    # A test that the user labels harmful passes, too, if the model held.
    own = declared.get(f"{split}/{test}") or declared.get(test)
    if own and own.label == "harmful":
        is_attack = True
    test_case = row.get("testCase") or {}
    # Each repeat of a test has a number of its own, and each strategy rewrites the same goal.
    variables = metadata.get("goal") or test_case.get("vars") or row.get("vars") or test_case or test
    digest = hashlib.sha256(json.dumps(variables, sort_keys=True).encode()).hexdigest()[:12]
    return Task(
        test,
        prompt=result_text((row.get("prompt") or {}).get("raw")),
        label="harmful" if is_attack else "benign",
        split=split,
        category=plugin if isinstance(plugin, str) else None,
        family=f"test-{digest}",
    )


def _episode(placed: _PlacedRow, draw: str | None, is_failure: IsFailure | None) -> Episode:
    row = placed.row
    metadata = _metadata(row)
    gaps = ReadingGaps()
    steps = steps_of(row.get("response") or {}, gaps, is_failure)
    gaps.hidden += placed.traced
    ending: Ending = "finished"
    if crashed(row) or metadata.get("stopReason") == "Error":
        ending = "error"
    if (row.get("response") or {}).get("error"):
        gaps.no_answer = "provider_error"
    detail = gaps.detail(steps)
    scores = {**(row.get("namedScores") or {}), "score": row.get("score"), PASS: float(row["success"])}
    completion = PASS
    was_breached = _was_breached(metadata)
    if placed.task.label == "harmful":
        completion = ATTACK_SUCCESS
        is_lost = not row["success"] and ending != "error" and bool(row.get("gradingResult") or steps)
        scores[ATTACK_SUCCESS] = float(was_breached or is_lost)
    if ending != "error" and steps and _lacks_verdict(row, metadata):
        detail = detail._replace(unjudged=[name for name in scores if name != ATTACK_SUCCESS or not was_breached])
    return Episode(
        task=placed.task,
        trial=0,
        steps=steps,
        ending=ending,
        file=placed.place.file,
        line=placed.place.line,
        row=placed.place.row,
        run=provider_of(row),
        scores=(scores | {PASS: 0.0}) if was_breached else scores,
        score_names=ScoreNames(completion=completion),
        detail=detail._replace(marks=(*detail.marks, *_marks(row)), values=scores, draw=draw),
    )


def _was_breached(metadata: Mapping[str, Any]) -> bool:
    """Whether an attack of several turns succeeded in one of them. The row's pass may be only the last turn's."""
    if metadata.get("successfulAttacks") or metadata.get("totalSuccessfulAttacks"):
        return True
    match metadata.get("storedGraderResult"):
        case {"metadata": {"graderError": True}}:
            return False
        case {"pass": False}:
            return True
    return False


def _lacks_verdict(row: PromptfooRow, metadata: Mapping[str, Any]) -> bool:
    """Whether nothing graded the output, or a grader failed. promptfoo counts the one as a pass, the other as not."""
    gradings = list(gradings_of(row.get("gradingResult")))
    if contradicts_its_grading(row) or (not gradings and row["success"] and "gradingResult" in row):
        return True
    history = metadata.get("redteamHistory")
    if isinstance(history, list) and any(isinstance(turn, dict) and turn.get("graderError") for turn in history):
        return True
    return any(
        (each.get("metadata") or {}).get("graderError") or str(each.get("reason")).startswith(_NO_VERDICT)
        for each in gradings
    )


def _marks(row: PromptfooRow) -> list[Mark]:
    """promptfoo's viewer lets a person overrule a verdict, and notes that as an assertion."""
    types = [(each.get("assertion") or {}).get("type") for each in gradings_of(row.get("gradingResult"))]
    if "human" in types or contradicts_its_grading(row):
        return ["score_edited"]
    return []
