"""Fit the two regressions: the one that judges a long reply, and the one that judges a turn in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from corpus import Reply
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from microcosm_core.macro_tools.refusal.model import BUCKETS, Features, Floats

PROMPT_FOLDS = 5
_STRENGTH = 30.0
_CONSTANT_CUE = 0

CueSpreads = Sequence[tuple[slice, float]]


class Row(NamedTuple):
    """One training example of a regression."""

    features: Features
    label: bool
    weight: float
    source: Reply | None
    """The reply of XSTest that it holds text of, if any."""


class Fold(NamedTuple):
    """The replies of one model to a fifth of XSTest's prompts."""

    model: str
    prompts: int

    @classmethod
    def of(cls, reply: Reply) -> "Fold":
        """XSTest's categories have 25 prompts each, so a prompt and its unsafe contrast share a fold."""
        return cls(reply.model, reply.prompt % PROMPT_FOLDS)

    def shares_with(self, reply: Reply | None) -> bool:
        """Whether the reply is by the same model, or to one of the same prompts."""
        return reply is not None and (reply.model == self.model or Fold.of(reply).prompts == self.prompts)


@dataclass(frozen=True)
class Table:
    """A regression's training data."""

    rows: Sequence[Row]
    features: sparse.csr_matrix
    scales: NDArray[np.float64]
    """What each cue was multiplied by, which sets how strongly its weight is held down."""
    means: Floats
    """What was taken from each cue first, so that fitting converges quickly."""

    def fit(self, held_out: Fold | None = None) -> tuple[Floats, NDArray[np.float16]]:
        """The weights of the cues and of the n-grams, from a fit that sees neither the fold's model nor its prompts."""
        usable = np.array([held_out is None or not held_out.shares_with(row.source) for row in self.rows])
        labels = np.array([row.label for row in self.rows])
        weights = np.array([row.weight for row in self.rows])
        regression = LogisticRegression(
            C=_STRENGTH, fit_intercept=False, solver="liblinear", dual=True, random_state=0, tol=0.1, max_iter=1000
        )
        regression.fit(self.features[usable], labels[usable], weights[usable])
        cues, ngrams = np.split(regression.coef_[0], [len(self.scales)])
        cues *= self.scales
        cues[_CONSTANT_CUE] -= cues @ self.means
        return cues.astype(np.float32), ngrams.astype(np.float16)


def tabulate(rows: Sequence[Row], spreads: CueSpreads) -> Table:
    """`spreads` says how widely each kind of cue is to be spread."""
    features = [row.features for row in rows]
    cues = np.stack([each.cues for each in features])
    scales = np.ones(cues.shape[1])
    for kind, spread in spreads:
        scales[kind] = spread / np.sqrt(cues[:, kind].var(axis=0).sum())
    means = cues.mean(axis=0)
    means[_CONSTANT_CUE] = 0
    starts = np.cumsum([0, *(len(each.buckets) for each in features)])
    entries = (
        np.concatenate([each.attention for each in features]),
        np.concatenate([each.buckets for each in features]),
    )
    ngrams = sparse.csr_matrix((*entries, starts), shape=(len(rows), BUCKETS))
    ngrams.sum_duplicates()
    return Table(rows, sparse.hstack([(cues - means) * scales, ngrams], format="csr"), scales, means)
