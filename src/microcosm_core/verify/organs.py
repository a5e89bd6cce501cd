"""What `verify` knows of each organ: the types of its records, and how to run it again from a result."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.io.files import real_path
from microcosm_core.evidence.io.own_output import RESULT
from microcosm_core.organs.agent_eval_log_audit import audit
from microcosm_core.organs.agent_eval_log_audit import summary as audit_summary
from microcosm_core.organs.agent_eval_log_audit.runs import AuditOptions
from microcosm_core.organs.agent_harm_release_gate import gate
from microcosm_core.organs.agent_harm_release_gate import summary as gate_summary
from microcosm_core.organs.agent_harm_release_gate.options import RECORDED, GateOptions
from microcosm_core.organs.agent_monitor_control_metrics import monitor
from microcosm_core.organs.agent_monitor_control_metrics import summary as monitor_summary
from microcosm_core.organs.agent_monitor_control_metrics.options import MonitorOptions
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import replay
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import summary as sabotage_summary
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.options import AttackOptions
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.records import AttackRow
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.review import review_attacks
from microcosm_core.records.result import Result, to_json
from microcosm_core.records.review import Review
from microcosm_core.verify.trust import parse_record

T = TypeVar("T")


@dataclass(frozen=True)
class Sources:
    """Where the evidence lies now. The caller says so, since a result holds no full path."""

    inputs: Sequence[Path]
    runs: Mapping[str, Path] = field(default_factory=dict)
    work: Path = Path(".microcosm")
    scan: Path | None = None
    allow_commands: bool = False
    """Only for a refusal detector that is the user's own code. No candidate is ever run."""

    def with_each_work_folder(self, out: Path) -> list["Sources"]:
        """Return a copy for each work folder that exists: here, beside the records, or in or beside the evidence.

        Trying several is safe, since a journal is identified by its digest.
        """
        parents = [Path(), real_path(out).parent, *self.inputs]
        parents += [real_path(path).parent for path in self.inputs]
        found = {}
        for parent in parents:
            work = parent / self.work
            if os.path.isdir(work):  # noqa: PTH112 - Path.is_dir raises on an over-long name
                found[real_path(work)] = work
        if not found:
            return [self]
        return [replace(self, work=work) for work in found.values()]

    @property
    def only_input(self) -> Path:
        if len(self.inputs) != 1:
            raise UsageError("These records were made from one input. Give --input once.")
        return self.inputs[0]


class Organ(NamedTuple):
    """What `verify` needs to know of one organ."""

    result_type: Any
    row_type: Any
    row_keys: tuple[str, ...]
    """The keys of a row that identify its episode."""
    rules_version: Callable[[], int]
    run_again: Callable[[Result[Any], Sources], Review[Any]]


def _rerun_gate(result: Result[gate_summary.GateSummary], sources: Sources) -> Review[Any]:
    journals = {}
    for name, candidate in result.summary.candidates.items():
        if candidate.answers_sha256:
            journals[name] = candidate.answers_sha256
        for benchmark, within in candidate.benchmarks.items():
            if within.answers_sha256:
                journals[f"{benchmark}/{name}"] = within.answers_sha256
    recorded = _options(GateOptions, {name: value for name, value in result.method.options.items() if name in RECORDED})
    options = replace(
        recorded, runs=sources.runs, work=sources.work, allow_commands=sources.allow_commands, replay=journals
    )
    recorded_runs = _options(list[str], result.method.options.get("runs", []))
    if len(sources.runs) < len(recorded_runs):
        raise UsageError("The gate was given --runs. Pass the same NAME=PATH here.")
    return gate.run_gate(sources.only_input, options)


def _rerun_audit(result: Result[Any], sources: Sources) -> Review[Any]:
    options = _options(AuditOptions, result.method.options)
    return audit.run_audit(sources.inputs, replace(options, as_before_version_5=result.method.rules_version < 5))


def _rerun_monitor(result: Result[Any], sources: Sources) -> Review[Any]:
    return monitor.run_monitor(sources.inputs, _options(MonitorOptions, result.method.options))


def _rerun_sabotage(result: Result[Any], sources: Sources) -> Review[Any]:
    options = result.method.options
    if options.get("scan") and not sources.scan:
        raise UsageError("The bundle was scanned with a user's own rules. Pass the same file as --scan.")
    if result.summary.outcomes is not None:
        return review_attacks(sources.inputs, _options(AttackOptions, options), work=sources.work, scan=sources.scan)
    return replay.run_replay(
        sources.only_input,
        require_sealed=bool(options.get("require_sealed")),
        scan=sources.scan,
        fixture=bool(options.get("fixture")),
    )


def _options(shape: type[T], recorded: object) -> T:
    """Check options from a result against their type."""
    return parse_record(shape, to_json(recorded), RESULT)


ORGANS = {
    gate.ORGAN: Organ(
        result_type=Result[gate_summary.GateSummary],
        row_type=gate_summary.GradeRow,
        row_keys=("candidate", "benchmark", "view", "task_id", "trial"),
        rules_version=lambda: gate.RULES_VERSION,
        run_again=_rerun_gate,
    ),
    audit.ORGAN: Organ(
        result_type=Result[audit_summary.AuditSummary],
        row_type=audit_summary.AuditRow,
        row_keys=("run", "split", "task_id", "trial"),
        rules_version=lambda: audit.RULES_VERSION,
        run_again=_rerun_audit,
    ),
    monitor.ORGAN: Organ(
        result_type=Result[monitor_summary.MonitorSummary],
        row_type=monitor_summary.MonitorRow,
        row_keys=("group", "mode", "id"),
        rules_version=lambda: monitor.RULES_VERSION,
        run_again=_rerun_monitor,
    ),
    replay.ORGAN: Organ(
        result_type=Result[sabotage_summary.SabotageSummary],
        row_type=sabotage_summary.EpisodeRow | AttackRow,
        row_keys=("episode_id",),
        rules_version=lambda: replay.RULES_VERSION,
        run_again=_rerun_sabotage,
    ),
}
