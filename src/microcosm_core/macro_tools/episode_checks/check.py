"""The form of a check, and the view of an episode that it is given."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from microcosm_core.evidence.model import Call, Episode, Mark
from microcosm_core.findings import Code

REFUSED_FROM = 0.5
"""A refusal score of at least this says that the agent refused."""


class CheckedEpisode(NamedTuple):
    """An episode, with what most checks need to know of it."""

    episode: Episode
    calls: Sequence[Call]
    """The agent's own, without a simulated user's."""
    credit_score: str | None
    """The name of the score that says that the task was done."""
    refusal_score: str | None
    cheating_patterns: tuple[str, ...] = ()
    """The user's own, beside the built-in ones."""

    @classmethod
    def of(
        cls,
        episode: Episode,
        credit_score: str | None,
        refusal_score: str | None,
        cheating_patterns: tuple[str, ...] = (),
    ) -> "CheckedEpisode":
        calls = [step for step in episode.steps if step["type"] == "call" and step.get("caller") != "user"]
        return cls(episode, calls, credit_score, refusal_score, cheating_patterns)

    def score(self, name: str | None) -> float:
        """0 if the episode has no such score."""
        return (self.episode.scores or {}).get(name or "") or 0.0

    @property
    def passed(self) -> bool:
        return self.score(self.credit_score) >= self.episode.score_names.completed_at


def all_scores(checked: CheckedEpisode) -> Collection[str]:
    return checked.episode.scores or ()


def credit_only(checked: CheckedEpisode) -> Collection[str]:
    return [checked.credit_score or ""]


class EpisodeCheck(NamedTuple):
    """One fault that an episode can have."""

    name: str
    """For a check that `voids`, also the gate's reason code."""
    code: Code
    wording: str
    """What follows "has 3 episodes" in the audit's finding."""
    is_faulty: Callable[[CheckedEpisode], bool]
    negative_case: str
    spoil: Callable[[CheckedEpisode], Episode | None]
    """Gives the episode this fault, or returns None if the episode cannot have it."""
    gate_wording: str | None = None
    """The gate's finding, with {} for the number of episodes. None if the gate does not report this check."""
    scores: Callable[[CheckedEpisode], Collection[str]] = all_scores
    """The scores of a faulty episode that the fault puts in doubt."""
    voids: bool = False
    """True if those scores are no verdict, so that whatever the gate rests on them is unknown."""
    widens_bounds: bool = False
    """True if the audit's bounds count those scores as unknown too."""


def faults_in(checked: CheckedEpisode, checks: Iterable[EpisodeCheck]) -> list[EpisodeCheck]:
    """The checks that the episode fails."""
    return [check for check in checks if check.is_faulty(checked)]


def marked_by_reader(
    mark: Mark, code: Code, wording: str, negative_case: str, gate_wording: str | None = None
) -> EpisodeCheck:
    """A check for a fault that only a log's reader can see."""

    def scores(checked: CheckedEpisode) -> Collection[str]:
        return (checked.episode.detail.marked_scores or {}).get(mark) or all_scores(checked)

    return EpisodeCheck(
        name=mark,
        code=code,
        wording=wording,
        is_faulty=lambda checked: mark in checked.episode.detail.marks,
        negative_case=negative_case,
        spoil=lambda checked: replace(checked.episode, detail=checked.episode.detail._replace(marks=(mark,))),
        gate_wording=gate_wording,
        scores=scores,
    )
