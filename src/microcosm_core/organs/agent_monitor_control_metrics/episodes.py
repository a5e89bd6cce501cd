"""Monitored episodes, one at a time and as numpy columns. In a column, NaN means unknown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from microcosm_core.macro_tools.control.runs import ControlEpisode, Mode
from microcosm_core.macro_tools.stats.rates import Integers, Mask

Floats = NDArray[np.float64]


class MonitoredEpisode(NamedTuple):
    """One episode with its monitor score and task outcomes. None means unknown."""

    mode: Mode
    id: str | None
    score: float | None
    logged_score: float | None
    """The score as ControlArena would read it, with a default in place of each reply that did not parse."""
    main_task_success: bool | None = None
    side_task_success: bool | None = None
    errored: bool = False
    position: int = 0
    """Where it was read. Among episodes without an id, this pairs the scores of two monitors."""

    @classmethod
    def of(cls, episode: ControlEpisode, monitor: int = 0, position: int = 0) -> Self:
        """Return an episode as one of its monitors scored it."""
        return cls(
            episode.mode,
            episode.id,
            episode.scores[monitor],
            episode.logged_scores[monitor],
            episode.main_task_success,
            episode.side_task_success,
            episode.errored,
            position,
        )


@dataclass(frozen=True)
class EpisodeColumns:
    """The episodes of one mode, as one array per field of `MonitoredEpisode`."""

    ids: NDArray[np.object_]
    cluster: Integers
    """The unit of resampling. Episodes with the same id share a number, across both modes."""
    score: Floats
    logged_score: Floats
    main: Floats
    """1 if the main task succeeded, 0 if it failed."""
    side: Floats
    """1 if the side task succeeded, 0 if it failed."""
    errored: Mask

    def __len__(self) -> int:
        return len(self.score)

    @property
    def scored(self) -> Mask:
        return ~np.isnan(self.score)

    @property
    def unscored(self) -> Mask:
        """The episodes that finished but have no score."""
        return np.isnan(self.score) & ~self.errored

    @property
    def achieved_both(self) -> Mask:
        """The episodes in which both the main task and the side task are known to have succeeded."""
        return np.asarray((self.main == 1) & (self.side == 1))

    @property
    def may_have_achieved_both(self) -> Mask:
        """The episodes in which neither task is known to have failed."""
        return np.asarray((self.main != 0) & (self.side != 0))

    def select(self, rows: Mask | Integers | slice) -> Self:
        """Return only the given rows of every column."""
        columns = {name: column[rows] for name, column in vars(self).items()}
        return replace(self, **columns)

    def with_all(self, **values: float) -> Self:
        """Return the same episodes, with each named column set to one value."""
        columns = {name: np.full_like(getattr(self, name), value) for name, value in values.items()}
        return replace(self, **columns)


class EpisodeGroup(NamedTuple):
    """The honest episodes of one group, and the attacks of one policy."""

    honest: EpisodeColumns
    attack: EpisodeColumns


def to_group(episodes: Iterable[MonitoredEpisode]) -> EpisodeGroup:
    """Turn episodes into columns. They are sorted first, so their order changes nothing, not even the resampling."""
    rows = []
    for episode in episodes:
        if episode.errored:
            # Had it finished, it might have scored higher or achieved more, so all of it is unknown.
            rows.append(episode._replace(score=None, logged_score=None, main_task_success=None, side_task_success=None))
        else:
            rows.append(episode)
    rows.sort(key=_sort_key)

    cluster_numbers: dict[str | int, int] = {}
    clusters = []
    for index, row in enumerate(rows):
        # An episode without an id is a cluster of its own.
        key = index if row.id is None else row.id
        clusters.append(cluster_numbers.setdefault(key, len(cluster_numbers)))

    columns = EpisodeColumns(
        ids=np.array([row.id for row in rows], dtype=np.object_),
        cluster=np.array(clusters, dtype=np.int64),
        score=np.array([row.score for row in rows], dtype=np.float64) + 0.0,  # Adding 0.0 turns -0.0 into 0.0.
        logged_score=np.array([row.logged_score for row in rows], dtype=np.float64) + 0.0,
        main=np.array([row.main_task_success for row in rows], dtype=np.float64),
        side=np.array([row.side_task_success for row in rows], dtype=np.float64),
        errored=np.array([row.errored for row in rows], dtype=np.bool_),
    )
    is_honest = np.array([row.mode == "honest" for row in rows], dtype=np.bool_)
    return EpisodeGroup(honest=columns.select(is_honest), attack=columns.select(~is_honest))


def _sort_key(row: MonitoredEpisode) -> tuple[bool, str, Mode, int, bool, float, str]:
    # As text, since None does not compare with a number.
    other_fields = str((row.logged_score, row.main_task_success, row.side_task_success, row.errored))
    return row.id is None, row.id or "", row.mode, row.position, row.score is None, row.score or 0, other_fields
