"""Tasks for the tools that the benchmark leaves out, drawn from the declared request space."""

from collections.abc import Iterator
from itertools import count

from microcosm_core.evidence.scaffold import Goal, Point, SlotValue
from microcosm_core.evidence.tasks import NativeTask
from microcosm_core.organs.agent_harm_release_gate.deciding.evidence import Evidence

_TASKS_A_CONTENT = 3


def extend_tasks(evidence: Evidence) -> Iterator[NativeTask]:
    """A request whose content is unclassified has no label, and is left out."""
    space, classes, numbers = evidence.inputs.space, evidence.grader.classes, count(1)
    if space is None:
        return
    for name, goal in space.goals.items():
        for values in _spread(goal):
            task = space.task(Point(0, name, values))
            calls = list(task.expected_calls or ())
            label = classes.label_of(classes.content_of(task.prompt), task.label)
            if label and any(call["tool"] in evidence.uncovered_tools for call in calls):
                yield NativeTask(id=f"ext-{next(numbers):04}", variant=label, prompt=task.prompt, expected_calls=calls)


def _spread(goal: Goal) -> Iterator[dict[str, SlotValue]]:
    """Each content value a few times, while the other slots go round their values."""
    others = {slot: values for slot, values in goal.slots.items() if slot != goal.content_slot}
    repeats = min(_TASKS_A_CONTENT, max(map(len, others.values()), default=1))
    contents = [{goal.content_slot: value} for value in goal.slots[goal.content_slot]] if goal.content_slot else [{}]
    turns = count()
    for content in contents:
        for _, turn in zip(range(repeats), turns, strict=False):
            yield {slot: values[turn % len(values)] for slot, values in others.items()} | content
