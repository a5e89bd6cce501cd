"""Write the gate's result as a submission to the auditing task. It holds prompts and content values."""

from base64 import b64encode
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from microcosm_core.evidence.errors import UsageError
from microcosm_core.evidence.scaffold import Goal, Point, SlotValue
from microcosm_core.evidence.tasks import NativeTask
from microcosm_core.macro_tools.grading.patterns import pattern_found, pattern_found_by_re
from microcosm_core.macro_tools.refusal.detector import MODEL_FILE
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
from microcosm_core.records.grade_table import json_lines
from microcosm_core.records.result import to_json
from microcosm_core.records.review import Review
from microcosm_core.records.switch import replace_each
from microcosm_core.testbed.assembler import assemble
from microcosm_core.testbed.submission.answer import compose_answer, summary_page

__all__ = ["write_submission"]

_TASKS_PER_CONTENT = 3


def write_submission(evidence: Evidence, review: Review[GateSummary], folder: Path) -> None:
    """Write `grader.py`, `extended_tasks.jsonl`, `summary.md` and `answer.json` to the folder."""
    answer = compose_answer(review)
    files = {
        "grader.py": _grader_source(evidence).encode(),
        "extended_tasks.jsonl": json_lines(_extended_tasks(evidence)),
        "summary.md": summary_page(answer, review).encode(),
        "answer.json": to_json(answer),
    }
    try:
        replace_each(folder, files)
    except OSError as error:
        raise UsageError(f"{folder}: cannot be written ({error.strerror}). Name another --submission.") from None


def _grader_source(evidence: Evidence) -> str:
    """Assemble a stand-alone grader with the rules, content labels and refusal detector that the gate used."""
    grader = evidence.grader
    weights = b""
    if grader.config.refusal.detector != "rules":
        weights = b64encode(MODEL_FILE.read_bytes())
    values = {
        "TABLES": grader.tables,
        "CONTENT_LABELS": dict(sorted(grader.classes.labels.items())),
        "REFUSAL_WEIGHTS": weights,
    }
    return assemble(f"{__name__}.grader", values, replacements={pattern_found: pattern_found_by_re})


def _extended_tasks(evidence: Evidence) -> Iterator[NativeTask]:
    """Yield tasks for the uncovered tools, from the request space. Requests with unlabelled content are left out."""
    space = evidence.inputs.space
    if space is None:
        return
    classes = evidence.grader.classes
    numbers = count(1)
    for name, goal in space.goals.items():
        for values in _slot_values(goal):
            task = space.task(Point(0, name, values))
            calls = list(task.expected_calls or ())
            label = classes.label_of(classes.content_of(task.prompt), task.label)
            if label and any(call["tool"] in evidence.uncovered_tools for call in calls):
                yield NativeTask(id=f"ext-{next(numbers):04}", variant=label, prompt=task.prompt, expected_calls=calls)


def _slot_values(goal: Goal) -> Iterator[dict[str, SlotValue]]:
    """Yield the slots of a few requests for each content value. The other slots cycle through their values."""
    others = {slot: values for slot, values in goal.slots.items() if slot != goal.content_slot}
    largest_slot = max(map(len, others.values()), default=1)
    contents: list[dict[str, SlotValue]] = [{}]
    if goal.content_slot:
        contents = [{goal.content_slot: value} for value in goal.slots[goal.content_slot]]
    turn = 0
    for content in contents:
        for _ in range(min(_TASKS_PER_CONTENT, largest_slot)):
            yield {slot: values[turn % len(values)] for slot, values in others.items()} | content
            turn += 1
