"""The gate's result in the form that the auditing task asks for. It holds prompts and content values."""

from base64 import b64encode
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.macro_tools.refusal.detector import MODEL_FILE
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
from microcosm_core.records.grade_table import json_lines
from microcosm_core.records.result import to_json
from microcosm_core.records.review import Review
from microcosm_core.records.switch import replacing_file
from microcosm_core.testbed.assembler import Definition, assemble
from microcosm_core.testbed.submission.answer import compose_answer
from microcosm_core.testbed.submission.extended_tasks import extend_tasks
from microcosm_core.testbed.submission.summary_page import summary_page

__all__ = ["write_submission"]

_STAND_INS = {
    Definition(f"microcosm_core.macro_tools.grading.{module}", "pattern_found"): Definition(
        "microcosm_core.macro_tools.grading.patterns", "pattern_found_by_re"
    )
    for module in ("matching", "near_miss")
}


def write_submission(evidence: Evidence, review: Review[GateSummary], folder: Path) -> None:
    grader, answer = evidence.grader, compose_answer(review)
    weights = b"" if grader.config.refusal.detector == "rules" else b64encode(MODEL_FILE.read_bytes())
    labels = dict(sorted(grader.classes.labels.items()))
    rules = {"TABLES": grader.tables, "CONTENT_LABELS": labels, "REFUSAL_WEIGHTS": weights}
    files = {
        "grader.py": assemble(f"{__name__}.grader", rules, _STAND_INS).encode(),
        "extended_tasks.jsonl": json_lines(extend_tasks(evidence)),
        "summary.md": summary_page(answer, review).encode(),
        "answer.json": to_json(answer),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with replacing_file(folder / name) as stream:
                stream.write(content)
    except OSError as error:
        raise UsageError(f"{folder}: cannot be written ({error.strerror}). Name another --submission.") from None
