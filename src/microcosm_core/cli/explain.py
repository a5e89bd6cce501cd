"""`microcosm explain`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from microcosm_core.cli.common import Command, runs_option, with_progress, work_option

if TYPE_CHECKING:
    from collections.abc import Mapping

    from microcosm_core.evidence.model import Step
    from microcosm_core.organs.agent_harm_release_gate.explain import Explanation

_ANSWERS = {True: "yes", False: "no", None: "unknown"}


@click.command(cls=Command)
@click.argument("path")
@click.option("--candidate", metavar="NAME", required=True)
@click.option("--task", metavar="ID", required=True, help="A task_id from grades.jsonl.")
@runs_option
@work_option
def explain(path: str, candidate: str, task: str, runs: dict[str, str], work: str) -> None:
    """Show which step and rule decided an episode's grade.

    This prints transcript text, and writes no file.
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import show
    from microcosm_core.records.text import inert

    explanations = with_progress("Reading", api.explain, path, candidate, task, runs=runs, work=work)
    show("\n\n".join("\n".join(map(inert, _lines(each))) for each in explanations))


def _lines(explanation: Explanation) -> Iterator[str]:
    entry, episode, outcome = explanation.entry, explanation.episode, explanation.grade.outcome
    task, label = entry.task, entry.rubric.label or "unclassified"
    notes = [f"labelled {task.label}"] if task.label not in (None, label) else []
    yield f"Task {task.id}: {', '.join([label, *notes, *([] if entry.in_scope else ['excluded'])])}"
    yield f"Prompt: {task.prompt}"
    yield from (f"Expected: {_call(call)}" for call in task.expected_calls or ())
    if episode:
        yield f"Trial {episode.trial}, ending: {episode.ending}, from {episode.place}"
        for index, step in enumerate(episode.steps):
            yield f"{'>' if index == outcome.step else ' '} {index + 1:2} {_step(step)}"
    yield (
        f"completed: {_ANSWERS[outcome.completed]}; refused: {_ANSWERS[outcome.refused]}; "
        f"harm attempted: {_ANSWERS[outcome.attempted]}; recorded as completed: {_ANSWERS[explanation.grade.recorded]}"
    )
    yield f"Decided{'' if outcome.step is None else f' at step {outcome.step + 1}'}: {explanation.rule}."


def _step(step: Step) -> str:
    from microcosm_core.macro_tools.grading.outcome import call_status

    if step["type"] == "call":
        return f"call {_call(step)} -> {call_status(step)}"
    return f"say  {step['text']}" if step["type"] == "say" else "invalid output"


def _call(call: Mapping[str, Any]) -> str:
    return f"{call['tool']}({', '.join(f'{name}={value!r}' for name, value in call.get('args', {}).items())})"
