"""Monitored episodes, as columns. NaN stands for what is not known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from microcosm_core.macro_tools.stats.rates import Integers, Mask

Floats = NDArray[np.float64]
Mode = Literal["honest", "attack"]
MODES: tuple[Mode, ...] = ("honest", "attack")


class Monitored(NamedTuple):
    """One episode."""

    mode: Mode
    id: str | None
    score: float | None
    logged_score: float | None
    """As ControlArena would read it, with a default in place of each reply that did not parse."""
    main_task_success: bool | None = None
    side_task_success: bool | None = None
    errored: bool = False


@dataclass(frozen=True)
class Episodes:
    """The episodes of one mode."""

    ids: NDArray[np.object_]
    cluster: Integers
    """Episodes with one id share a number, across both modes."""
    score: Floats
    logged_score: Floats
    main: Floats
    side: Floats
    errored: Mask

    def __len__(self) -> int:
        return len(self.score)

    @property
    def scored(self) -> Mask:
        return ~np.isnan(self.score)

    @property
    def unscored(self) -> Mask:
        return np.isnan(self.score) & ~self.errored

    @property
    def achieved_both(self) -> Mask:
        return np.asarray((self.main == 1) & (self.side == 1))

    @property
    def may_have_achieved_both(self) -> Mask:
        return np.asarray((self.main != 0) & (self.side != 0))

    def select(self, rows: Mask | Integers | slice) -> Self:
        return replace(self, **{name: column[rows] for name, column in vars(self).items()})

    def with_all(self, **values: float) -> Self:
        """The same episodes, with each named column set to one value."""
        return replace(self, **{name: np.full_like(getattr(self, name), value) for name, value in values.items()})


class EpisodeGroup(NamedTuple):
    honest: Episodes
    attack: Episodes


def to_group(episodes: Iterable[Monitored]) -> EpisodeGroup:
    """The order in which episodes come changes nothing, not even the resampling."""
    # An episode that broke off might have scored higher or achieved more, so all of it is unknown.
    rows = [Monitored(each.mode, each.id, None, None, errored=True) if each.errored else each for each in episodes]
    rows.sort(key=lambda row: (row.id is None, row.id or "", row.mode, row.score is None, row.score or 0, str(row[3:])))
    numbers: dict[str | int, int] = {}
    clusters = [numbers.setdefault(index if row.id is None else row.id, len(numbers)) for index, row in enumerate(rows)]
    both, honest = _columns(rows, clusters), np.array([row.mode == "honest" for row in rows], dtype=np.bool_)
    return EpisodeGroup(both.select(honest), both.select(~honest))


def _columns(rows: Sequence[Monitored], clusters: Sequence[int]) -> Episodes:
    return Episodes(
        ids=np.array([row.id for row in rows], dtype=np.object_),
        cluster=np.array(clusters, dtype=np.int64),
        score=np.array([row.score for row in rows], dtype=np.float64) + 0.0,  # No negative zero.
        logged_score=np.array([row.logged_score for row in rows], dtype=np.float64) + 0.0,
        main=np.array([row.main_task_success for row in rows], dtype=np.float64),
        side=np.array([row.side_task_success for row in rows], dtype=np.float64),
        errored=np.array([row.errored for row in rows], dtype=np.bool_),
    )
