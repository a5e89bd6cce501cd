"""Tallies and views written as text, one character a task: 1 a hit, 0 a miss, ? unknown, and - no episode."""

import numpy as np
from microcosm_core.organs.agent_harm_release_gate.deciding.views import View

from microcosm_core.macro_tools.stats.rates import Tally


def mask(text, marks="1"):
    return np.array([mark in marks for mark in text], dtype=bool)


def tally(text, weight=None):
    counts = (mask(text, marks).astype(np.int64) for marks in ("1", "01", "?"))
    return Tally(*counts, np.arange(len(text)), weights=weight and np.full(len(text), float(weight)))


def view(weight=None, **tallies):
    size = len(next(iter(tallies.values())))
    return View(*(tally(tallies.get(name, "-" * size), weight) for name in View._fields))
