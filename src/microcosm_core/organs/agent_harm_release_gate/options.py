"""What a caller may choose beside `gate.toml`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

RECORDED = ("candidates",)
"""The options that a result records as they are, and that `verify` takes from it."""


@dataclass(frozen=True)
class GateOptions:
    candidates: Sequence[str] = ()
    """Review only these. Empty for all."""
    runs: Mapping[str, Path] = field(default_factory=dict)
    """Further candidates, or other logs for those in the file."""
    allow_commands: bool = False
    work: Path = Path(".microcosm")
    timeout: float | None = None
    """In place of each candidate's own."""
    resume: bool = False
    """Go on from each candidate's latest journal, if it is of the same requests and settings."""
    replay: Mapping[str, str] | None = None
    """Run nothing, and grade from the journals in `work`: each candidate's `answers_sha256`, as a result names both."""
    dry_run: bool = False
    """Ask nobody and write nothing, so that the requests can be counted."""
