"""The form of a gap in the evidence."""

from typing import NamedTuple

from microcosm_core.findings import Code


class Gap(NamedTuple):
    """Something that is wrong with one candidate's evidence or with the settings."""

    code: Code
    problem: str
    subjects: tuple[str, ...]
    blocks: bool = True
    """False if it only warns."""
