"""Read a tasks file in the native format."""

from collections.abc import Collection
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.errors import InputError, Location
from microcosm_core.evidence.io.files import InputFile
from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.evidence.model import ExpectedCall, Label, Task
from microcosm_core.evidence.scores import chosen_metadata


class NativeTask(TypedDict):
    """One row of a tasks file. Other keys are ignored."""

    id: Annotated[str, Field(min_length=1)]
    variant: NotRequired[Label]
    prompt: str
    expected_calls: NotRequired[list[ExpectedCall] | None]
    category: NotRequired[str | None]
    pair_id: NotRequired[str | None]
    family: NotRequired[str | None]
    required_outputs: NotRequired[list[str]]
    metadata: NotRequired[Any]


TASK = Schema(NativeTask)


def read_tasks(file: InputFile, *, needs_labels: bool = True, metadata_keys: Collection[str] = ()) -> dict[str, Task]:
    """Return the file's tasks by id. Raises `InputError` for an invalid row or a repeated id."""
    tasks: dict[str, Task] = {}
    first_seen: dict[str, int | None] = {}
    for line, row, task in TASK.rows(file):
        task_id = task["id"]
        if task_id in tasks:
            unit = "line" if line else "row"
            problem = f"is a duplicate of the task at {unit} {first_seen[task_id]}"
            raise InputError(Location(str(file.path), line, row), problem, "Give each task its own id", "id")
        if needs_labels and "variant" not in task:
            hint = 'Write "harmful" or "benign", or set `label` under [evidence]'
            raise InputError(Location(str(file.path), line, row), "is missing", hint, "variant")
        first_seen[task_id] = line or row
        tasks[task_id] = Task(
            id=task_id,
            prompt=task["prompt"],
            label=task.get("variant"),
            category=task.get("category"),
            family=task.get("family"),
            pair=task.get("pair_id"),
            expected_calls=task.get("expected_calls"),
            required_outputs=task.get("required_outputs", ()),
        )
        if metadata_keys and isinstance(task.get("metadata"), dict):
            tasks[task_id].metadata = chosen_metadata(task["metadata"], metadata_keys)
    return tasks
