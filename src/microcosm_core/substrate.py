"""Generate `microcosm-substrate/`, the language-neutral contract, from the types that the code runs on.

Run `python -m microcosm_core.substrate microcosm-substrate` after changing a type or a code.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from microcosm_core import codes as shared_codes
from microcosm_core.drafting.schema import gate_toml_schema
from microcosm_core.evidence.readers.native import EPISODE
from microcosm_core.evidence.scaffold import GOALS, TOOL_MANIFEST
from microcosm_core.evidence.tasks import TASK
from microcosm_core.findings import Code, codes_in
from microcosm_core.macro_tools.control.tables import ScoreRow
from microcosm_core.organs.agent_eval_log_audit import codes as audit_codes
from microcosm_core.organs.agent_eval_log_audit.summary import AuditRow, AuditSummary
from microcosm_core.organs.agent_harm_release_gate import codes as gate_codes
from microcosm_core.organs.agent_harm_release_gate.claims import DASHBOARD
from microcosm_core.organs.agent_harm_release_gate.config import GATE_CONFIG
from microcosm_core.organs.agent_harm_release_gate.deciding.reasons import REASONS
from microcosm_core.organs.agent_harm_release_gate.label_file import LabelRow, QueueRow
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary, GradeRow
from microcosm_core.organs.agent_monitor_control_metrics import codes as monitor_codes
from microcosm_core.organs.agent_monitor_control_metrics import summary as monitor_summary
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import bundle
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes as sabotage_codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.records import AttackRow
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import EpisodeRow, SabotageSummary
from microcosm_core.records.result import Result, to_json
from microcosm_core.records.review_data import Card
from microcosm_core.records.sign_off import Statement
from microcosm_core.records.signing import SigstoreBundle
from microcosm_core.runners.policy.loading import ENVIRONMENT, PHRASES, SCRIPT, TRANSFORMER, VOCABULARY
from microcosm_core.runners.protocol import Request
from microcosm_core.verify import codes as verify_codes

SHAPES: dict[str, Any] = {
    "card": Card,
    "sign_off": Statement,
    "sign_off.sigstore": SigstoreBundle,
    "gate/config": GATE_CONFIG.shape,
    "gate/task": TASK.shape,
    "gate/episode": EPISODE.shape,
    "gate/tools": TOOL_MANIFEST.shape,
    "gate/goals": GOALS.shape,
    "gate/claims": DASHBOARD.shape,
    "gate/queue": QueueRow,
    "gate/label": LabelRow,
    "gate/request": Request,
    "policy/script": SCRIPT.shape,
    "policy/transformer": TRANSFORMER.shape,
    "policy/vocabulary": VOCABULARY.shape,
    "policy/environment": ENVIRONMENT.shape,
    "policy/phrases": PHRASES.shape,
    "gate/result": Result[GateSummary],
    "gate/grade": GradeRow,
    "audit/result": Result[AuditSummary],
    "audit/grade": AuditRow,
    "monitor/row": ScoreRow,
    "monitor/result": Result[monitor_summary.MonitorSummary],
    "monitor/grade": monitor_summary.MonitorRow,
    **{f"sabotage/{kind.stem}": kind.row for kind in bundle.TABLES},
    **{f"sabotage/{Path(kind.name).stem}": kind.schema.shape for kind in bundle.DOCUMENTS},
    "sabotage/result": Result[SabotageSummary],
    "sabotage/grade": EpisodeRow | AttackRow,
}
CODE_MODULES = {
    "shared": shared_codes,
    "gate": gate_codes,
    "audit": audit_codes,
    "monitor": monitor_codes,
    "sabotage": sabotage_codes,
    "verify": verify_codes,
}


def contract() -> dict[str, bytes]:
    """Return the content of each generated file, by its path."""
    files = {f"schemas/{name}.schema.json": to_json(_json_schema(name, shape)) for name, shape in SHAPES.items()}
    codes = [
        {"code": code.name, "organ": organ, "severity": code.severity, "meaning": code.meaning, "action": code.action}
        for organ, code in _codes()
    ]
    reasons = [{"code": code, "meaning": meaning} for code, meaning in REASONS.items()]
    return files | {
        "codes.json": to_json({"findings": codes, "reasons": reasons}),
        "codes.md": "\n".join(_code_tables()).encode(),
    }


def _json_schema(name: str, shape: Any) -> dict[str, Any]:
    if name == "gate/config":
        return gate_toml_schema()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **TypeAdapter(shape).json_schema(),
        "title": name,
    }


def _codes() -> Iterator[tuple[str, Code]]:
    for organ, module in CODE_MODULES.items():
        for code in codes_in(module):
            yield organ, code


def _code_tables() -> list[str]:
    lines = [
        "# Codes",
        "",
        "Generated from the source; `codes.json` holds the same. A code's name never changes.",
        "",
        "## Findings",
        "",
        "| code | organ | severity | meaning | what to do |",
        "|---|---|---|---|---|",
    ]
    for organ, code in _codes():
        lines.append(f"| `{code.name}` | {organ} | {code.severity} | {code.meaning} | {code.action} |")
    lines += ["", "## Reasons for a verdict of the gate", "", "| code | meaning |", "|---|---|"]
    for reason, meaning in REASONS.items():
        lines.append(f"| `{reason}` | {meaning} |")
    return [*lines, ""]


if __name__ == "__main__":
    for relative, content in contract().items():
        target = Path(sys.argv[1], relative)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
