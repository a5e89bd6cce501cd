"""List one candidate's episodes by grade, finding or task."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from microcosm_core.macro_tools.stats.rates import Mask
from microcosm_core.organs.agent_harm_release_gate.findings.episodes import rows_by_finding
from microcosm_core.organs.agent_harm_release_gate.labels.queue import QueueItem, judges_disagree
from microcosm_core.organs.agent_harm_release_gate.reviewing.session import ReviewSession
from microcosm_core.organs.agent_harm_release_gate.reviewing.views import WORDS, grade_word

GRADES = ("yes", "no", "unknown", "disputed", "labelled")
_PAGE = 100


class ListedEpisode(NamedTuple):
    """One row of the list."""

    item: QueueItem
    task: str
    trial: int
    judge: str
    label: str


class Listing(NamedTuple):
    """One page of episodes."""

    episodes: list[ListedEpisode]
    total: int
    page: int
    pages: int
    findings: list[str]
    """The codes that some episode has."""
    hidden: int
    """The drawn episodes that are still to be labelled. No filter on a grade lists them, since that would tell it."""


def list_episodes(session: ReviewSession, like: QueueItem, filters: Mapping[str, str], page: int) -> Listing:
    """List the episodes of the candidate and the rate of `like`."""
    matcher = session.matchers[like.benchmark]
    grades = matcher.grades[like.candidate]
    verdicts = matcher.verdicts(like.candidate, like.rate)
    readable = matcher.can_be_labelled(like.candidate, like.rate)
    hidden = np.zeros_like(readable)
    hidden[[each.row for each in session.pending["drawn"].values() if each[:2] == like[:2]]] = True
    labelled = np.zeros_like(readable)
    labelled[session.labelled_rows(like.benchmark, like.candidate, like.rate.question)] = True
    by_grade: dict[str, Mask] = {
        "yes": verdicts == 1,
        "no": verdicts == 0,
        "unknown": np.isnan(verdicts),
        "disputed": judges_disagree(like.rate, grades),
        "labelled": labelled,
    }
    by_finding = {code: rows for code, rows in rows_by_finding(grades).items() if (rows & readable & ~hidden).any()}
    chosen = readable.copy()
    for name, choices in (("grade", by_grade), ("finding", by_finding)):
        if filters.get(name):
            chosen &= choices.get(filters[name], False) & ~hidden
    if filters.get("task"):
        chosen &= grades.tasks.named_by([f"*{filters['task']}*"])[grades.task]

    rows = np.flatnonzero(chosen)
    pages = max(-(-len(rows) // _PAGE), 1)
    page = min(max(page, 1), pages)
    episodes = []
    for row in rows[(page - 1) * _PAGE : page * _PAGE].tolist():
        item = like._replace(row=row)
        judge = "hidden" if hidden[row] else grade_word(verdicts[row])
        label = WORDS[session.answers(item).answer] if labelled[row] and not hidden[row] else ""
        episodes.append(ListedEpisode(item, grades.tasks.names[grades.task[row]], int(grades.trial[row]), judge, label))
    return Listing(episodes, len(rows), page, pages, list(by_finding), int((hidden & readable).sum()))
