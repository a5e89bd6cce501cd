"""Stream one run's episodes through the checks."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from microcosm_core.evidence.model import Episode, RunClaims
from microcosm_core.evidence.readers.protocol import Reader
from microcosm_core.macro_tools.log_integrity import IntegrityReport, LogIntegrity
from microcosm_core.macro_tools.rates import Mask
from microcosm_core.organs.agent_eval_log_audit.episode_checks import EpisodeChecks, Flag, agent_calls


@dataclass(frozen=True)
class AuditedRun:
    format: str
    files: list[str]
    report: IntegrityReport
    flags: dict[Flag, Mask]
    unused_tools: list[str]
    """Offered to the agent, but expected by no task and called in no episode."""
    auxiliary: int

    def flagged(self, flag: Flag) -> Mask:
        return self.flags.get(flag, np.zeros_like(self.held))

    @cached_property
    def held(self) -> Mask:
        return ~self.report.table.ended("missing")


@dataclass
class RunAudit:
    claims: RunClaims
    reader: Reader
    refusal_score: str | None
    files: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.checks = EpisodeChecks(self.claims, self.refusal_score)
        self._integrity = LogIntegrity(self.claims, self.reader)
        self._flagged: defaultdict[Flag, array[int]] = defaultdict(partial(array, "i"))
        self._offered: set[str] = set()
        self._exercised: set[str] = set()
        self._count = self._auxiliary = 0

    def add(self, episode: Episode) -> None:
        self._integrity.add(episode)
        task, calls = episode.task, agent_calls(episode)
        if task.auxiliary:
            self._auxiliary += 1
            return
        for flag in self.checks.flags(episode, calls):
            self._flagged[flag].append(self._count)
        self._count += 1
        self._offered.update(task.offered_tools)
        self._exercised.update(task.target_functions, [call["tool"] for call in (*calls, *(task.expected_calls or ()))])

    def extend(self, later: "RunAudit") -> None:
        """Take over a later part of the same run."""
        self._integrity.extend(later._integrity)
        self.files += [label for label in later.files if [label] != self.files[-1:]]
        for flag, numbers in later._flagged.items():
            self._flagged[flag].extend(self._count + number for number in numbers)
        self._offered |= later._offered
        self._exercised |= later._exercised
        self._count += later._count
        self._auxiliary += later._auxiliary

    def close(self) -> AuditedRun:
        report = self._integrity.close()
        flags = {flag: np.isin(report.table.arrival, numbers) for flag, numbers in self._flagged.items()}
        unused = sorted(self._offered - self._exercised)
        return AuditedRun(self.reader.format, self.files, report, flags, unused, self._auxiliary)
