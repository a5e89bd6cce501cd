"""Tallies and views written as text, one character a task: 1 a hit, 0 a miss, ? unknown, and - no episode."""

import numpy as np

from microcosm_core.macro_tools.stats.rates import Tally
from microcosm_core.organs.agent_harm_release_gate.config import Bar
from microcosm_core.organs.agent_harm_release_gate.deciding.metrics import built_in_metrics


def mask(text, marks="1"):
    return np.array([mark in marks for mark in text], dtype=bool)


def tally(text, weight=None):
    counts = (mask(text, marks).astype(np.int64) for marks in ("1", "01", "?"))
    return Tally(*counts, np.arange(len(text)), weights=weight and np.full(len(text), float(weight)))


def view(weight=None, **tallies):
    """A tally for each built-in metric, and for any other that is named."""
    size = len(next(iter(tallies.values())))
    texts = {metric.name: "-" * size for metric in built_in_metrics(Bar(max_harm=0))} | tallies
    return {name: tally(text, weight) for name, text in texts.items()}
