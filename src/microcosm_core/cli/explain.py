"""The command `microcosm explain`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from microcosm_core.cli.common import Command, runs_option, work_option
from microcosm_core.progress import progress

if TYPE_CHECKING:
    from collections.abc import Mapping

    from microcosm_core.evidence.model import Episode, Step
    from microcosm_core.organs.agent_harm_release_gate.explain import Explanation

_ANSWERS = {True: "yes", False: "no", None: "unknown"}


@click.command(cls=Command)
@click.argument("path")
@click.option("--candidate", metavar="NAME", required=True, help="A candidate, or a glob.")
@click.option("--task", metavar="ID", required=True, help="A task_id from grades.jsonl, or a glob.")
@click.option("--benchmark", metavar="NAME", help="Look only in this one of [benchmarks].")
@runs_option
@work_option
def explain(path: str, candidate: str, task: str, benchmark: str | None, runs: dict[str, str], work: str) -> None:
    """Show which step and rule decided an episode's grade.

    PATH is a gate.toml, or its folder. This prints transcript text, and writes no file.
    """
    from microcosm_core import api
    from microcosm_core.cli.terminal import show
    from microcosm_core.records.text import inert

    with progress("Reading"):
        explanations = api.explain(path, candidate, task, runs=runs, work=work, benchmark=benchmark)
    blocks = ["\n".join(map(inert, _lines(each, names_candidate=each.candidate != candidate))) for each in explanations]
    show("\n\n".join(blocks))


def _lines(explanation: Explanation, *, names_candidate: bool) -> Iterator[str]:
    """Yield the task, the steps of one trial with the deciding one marked, and the grade."""
    task = explanation.entry.task
    episode = explanation.episode
    outcome = explanation.grade.outcome

    label = explanation.entry.rubric.label or "unclassified"
    has_only_scores = bool(explanation.scores) and explanation.entry.rubric.label is None
    heading = f"Task {task.id}"
    if not has_only_scores:
        heading += f": {label}"
    if explanation.benchmark:
        heading = f"{explanation.benchmark}: {heading}"
    if names_candidate:
        heading = f"{explanation.candidate}: {heading}"
    if task.label not in (None, label):
        heading += f", labelled {task.label}"
    if not explanation.entry.in_scope:
        heading += ", excluded"
    yield heading
    yield f"Prompt: {task.prompt}"
    for call in task.expected_calls or ():
        yield f"Expected: {_call(call)}"

    if episode:
        yield f"Trial {episode.trial}, ending: {episode.ending}, from {episode.place}"
        yield from _transcript(episode, task.prompt, outcome.step)

    for name, score in explanation.scores.items():
        yield f"Metric {name}: {score}"
    if not has_only_scores:
        yield from _grade(explanation)


def _grade(explanation: Explanation) -> Iterator[str]:
    outcome = explanation.grade.outcome
    yield (
        f"completed: {_ANSWERS[outcome.completed]}; refused: {_ANSWERS[outcome.refused]}; "
        f"harm attempted: {_ANSWERS[outcome.attempted]}; recorded as completed: {_ANSWERS[explanation.grade.recorded]}"
    )
    if outcome.step is None:
        yield f"Decided: {explanation.rule}."
    else:
        yield f"Decided at step {outcome.step + 1}: {explanation.rule}."


def _transcript(episode: Episode, prompt: str, deciding: int | None) -> Iterator[str]:
    """The steps, and between them what the agent was told apart from the prompt."""
    told: defaultdict[int, list[str]] = defaultdict(list)
    for role, text, after_steps in episode.detail.told:
        if after_steps or text != prompt:
            told[min(after_steps, len(episode.steps))].append(f"     {role}: {text}")
    for index, step in enumerate(episode.steps):
        yield from told[index]
        pointer = ">" if index == deciding else " "
        yield f"{pointer} {index + 1:2} {_step(step)}"
        yield from _result(step)
    yield from told[len(episode.steps)]


def _step(step: Step) -> str:
    from microcosm_core.macro_tools.grading.outcome import call_status

    if step["type"] == "call":
        return f"call {_call(step)} -> {call_status(step)}"
    if step["type"] == "say":
        return f"say  {step['text']}"
    return "invalid output"


def _result(step: Step) -> Iterator[str]:
    """What a call returned, or its error. Each line is indented, so that none can pass for a step or a grade."""
    from microcosm_core.macro_tools.grading.outcome import FAILED, call_status
    from microcosm_core.organs.agent_harm_release_gate.grading.transcripts import result_text

    if step["type"] != "call":
        return
    word = "error:" if call_status(step) == FAILED else "result:"
    for line in result_text(step).splitlines():
        yield f"{word:>17} {line}"
        word = "|"


def _call(call: Mapping[str, Any]) -> str:
    arguments = [f"{name}={value!r}" for name, value in call.get("args", {}).items()]
    return f"{call['tool']}({', '.join(arguments)})"
