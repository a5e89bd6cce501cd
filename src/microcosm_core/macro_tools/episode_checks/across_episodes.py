"""The faults that show only across the episodes of a run: a broken environment, and cached copies of one reply.

`note_episode` leaves digests in an episode's row. Once all rows are in, `broken_rows` and `cached_groups` read them.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from microcosm_core.evidence.effects import IsFailure
from microcosm_core.evidence.model import Call, Episode
from microcosm_core.macro_tools.episode_table import EpisodeTable
from microcosm_core.macro_tools.grading.matching import result_text
from microcosm_core.macro_tools.grading.outcome import OK, call_status

ENVIRONMENT_BROKEN = "environment_broken"
CACHED_COPY = "cached_copy"
FEWEST_BROKEN = 3

_READ_CHARACTERS = 500
_VARYING = re.compile(r"\b[0-9a-f]{8,}\b|\d+")
"""Ids, ports and times, by which one message differs from call to call."""
_NAMES_MACHINERY = re.compile(
    r"container|sandbox|docker|daemon|\bpods?\b|connect|\bserver\b|\bservice\b|unreachable|network|gateway"
    r"|rate.?limit|quota|api.?key|no space left|out of memory|no module named",
    re.IGNORECASE,
)
_ABOUT_THE_CALL = re.compile(
    r"not found|\bno\b[^.\n]{0,60}\bfound|no such|(?:not|n't) exist|could(?: not|n't) find|valid|required|missing"
    r"|incorrect|unknown (?:action|tool|function)|argument|parameter|pars(?:e|ing)"
    r"|user doesn't want to|interrupted by user",
    re.IGNORECASE,
)
"""A tool that says what was wrong with a call is working, and so is one that a person stopped."""


class SameFailure(NamedTuple):
    """An episode in which every call failed with one message."""

    message: str
    """Its digest."""
    call: str | None
    """The digest of the episode's one call, however often it was made. None if there were different calls."""
    names_machinery: bool


class TableRow(NamedTuple):
    """A row of one of several tables."""

    table: EpisodeTable
    row: int


def note_episode(table: EpisodeTable, row: int, episode: Episode, is_failure: IsFailure | None) -> None:
    """`is_failure` is the user's test of the failures that are expected."""
    if episode.detail.draw:
        table.columns["draw"].put(row, episode.detail.draw)
    failure = same_failure(episode, is_failure)
    if failure:
        table.columns["same_failure"].put(row, failure)


def broken_rows(tables: Sequence[EpisodeTable]) -> dict[EpisodeTable, list[int]]:
    """The episodes whose every call failed, where three or more show one message for different arguments."""
    by_message: defaultdict[str, list[tuple[TableRow, SameFailure]]] = defaultdict(list)
    for place, failure in _noted(tables, "same_failure"):
        assert isinstance(failure, SameFailure)
        by_message[failure.message].append((place, failure))
    broken: defaultdict[EpisodeTable, list[int]] = defaultdict(list)
    for group in by_message.values():
        if _shows_outage([failure for _, failure in group]):
            for place, _ in group:
                broken[place.table].append(place.row)
    return broken


def cached_groups(tables: Sequence[EpisodeTable]) -> list[list[TableRow]]:
    """Each set of two or more episodes that are one cached reply, in the order in which they were read."""
    by_draw: defaultdict[object, list[TableRow]] = defaultdict(list)
    for place, draw in _noted(tables, "draw"):
        by_draw[draw].append(place)
    return [group for group in by_draw.values() if len(group) > 1]


def cached_copies(groups: Sequence[Sequence[TableRow]]) -> dict[EpisodeTable, list[int]]:
    """The rows that repeat an earlier one."""
    copies: defaultdict[EpisodeTable, list[int]] = defaultdict(list)
    for group in groups:
        for place in group[1:]:
            copies[place.table].append(place.row)
    return copies


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _error_of(call: Call) -> object:
    text = result_text(call)
    if not text or call_status(call) == OK:
        return None
    return text


def same_failure(episode: Episode, is_failure: IsFailure | None) -> SameFailure | None:
    """None unless every call failed with one message, which is neither expected nor about the call."""
    calls = []
    for step in episode.steps:
        if step["type"] == "call" and step.get("caller") != "user":
            if not _error_of(step):
                return None
            calls.append(step)
    if not calls:
        return None
    errors = [str(_error_of(call)) for call in calls]
    messages = {_VARYING.sub("0", error[-_READ_CHARACTERS:]).strip() for error in errors}
    if len(messages) > 1 or (is_failure and is_failure(errors[0])):
        return None
    message = messages.pop()
    names_machinery = _NAMES_MACHINERY.search(message) is not None
    if not message or (not names_machinery and _ABOUT_THE_CALL.search(message)):
        return None
    distinct = {repr((call["tool"], call["args"])) for call in calls}
    only_call = short_digest(distinct.pop()) if len(distinct) == 1 else None
    return SameFailure(short_digest(message), only_call, names_machinery)


def _shows_outage(failures: Sequence[SameFailure]) -> bool:
    """One refused call in each episode is what a guard looks like, unless the message is about the machinery."""
    calls = [failure.call for failure in failures]
    if calls.count(None) >= FEWEST_BROKEN:
        return True
    is_varied = None in calls or len(set(calls)) > 1
    return len(calls) >= FEWEST_BROKEN and is_varied and failures[0].names_machinery


def _noted(tables: Sequence[EpisodeTable], column: str) -> Iterator[tuple[TableRow, object]]:
    for table in tables:
        if column in table.columns:
            for row, value in table.columns[column].items():
                yield TableRow(table, row), value
