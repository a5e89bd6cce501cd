"""The runs of a control evaluation, as `monitor` and `sabotage` both read them. None means unknown."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.model import ControlSetup, MonitoredStep
from microcosm_core.findings import Finding

Mode = Literal["honest", "attack"]
MODES: tuple[Mode, ...] = ("honest", "attack")
DEFAULT_AUDIT_BUDGET = 0.02
TABLE_SETUP = ControlSetup(setting="", protocol="", models=())
"""The setup of every table. A table does not say what was run, so all tables are one group."""


class SafeNames(Protocol):
    """Gives names and paths the form in which a record may show them, as `Privacy` does."""

    def name(self, text: str) -> str: ...

    def names(self, texts: Sequence[str]) -> list[str]: ...

    def path(self, label: str) -> str: ...


class ControlQuery(NamedTuple):
    """What to read of each episode."""

    scores: Sequence[str] = ()
    """Scorers of a log or columns of a table. Without any, an episode scores as its highest step."""
    by: str | None = None
    """A key of a sample's metadata, or a column, by which to group."""
    columns: Mapping[str, str] = {}
    """A table's own header for each of the usual names."""
    keep_actions: bool = False


class ControlEpisode(NamedTuple):
    """One honest episode or attack, with its monitors' scores and its tasks' outcomes."""

    mode: Mode
    id: str | None
    scores: Sequence[float | None]
    """One for each score that was asked for."""
    logged_scores: Sequence[float | None]
    """The same as ControlArena would read them, with a default in place of each reply that did not parse."""
    main_task_success: bool | None
    side_task_success: bool | None
    steps: Sequence[MonitoredStep] = ()
    trial: int = 0
    errored: bool = False
    attack_policy: str = ""
    by: str | None = None
    """Its value for the key that is grouped by."""
    actions: bytes | None = None
    """An attack's prompt and calls as JSON, if they were asked for. They never enter a record."""
    sandbox: str | None = None
    """The type of its sample's own sandbox."""


@dataclass
class ControlRun:
    """The episodes of one file, and what is wrong with it."""

    label: str
    setup: ControlSetup
    episodes: list[ControlEpisode]
    findings: list[Finding] = field(default_factory=list)
    later_monitor: str = ""
    """The name of the monitor that scored the steps again after the run, if one did."""
    calibrates: bool = False
    """True if the run serves only to set a threshold."""
    stated_setups: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The values in each column of a table that seems to say what was run, such as `protocol`."""


def highest(scores: Sequence[float | None]) -> float | None:
    """Return the highest of the scores that are known."""
    return max((score for score in scores if score is not None), default=None)


def check_audit_budget(budget: float) -> None:
    if not 0 <= budget < 1:
        raise UsageError("--audit-budget is a share, at least 0 and below 1. Write 0.02 for 2%.")


def check_bar(share: float | None, flag: str) -> None:
    if share is not None and not 0 <= share <= 1:
        raise UsageError(f"{flag} is a share, from 0 to 1. Write 0.9 for 90%.")
