"""Microcosm tells whether a safety evaluation's verdict follows from its evidence."""

__version__ = "0.1.0"
