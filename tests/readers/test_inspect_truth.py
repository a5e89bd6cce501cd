"""The reader against the real inspect-ai, which runs in processes of its own."""

import json
import subprocess
import sys
from pathlib import Path

from readers.logs import calls, read, said
from support.live import needs_inspect

from microcosm_core.evidence.readers.inspect_log import vocabulary

pytestmark = needs_inspect

KINDS = """
import json
from typing import get_args, get_type_hints
from inspect_ai._sentinel._scope import ModelOrigin
from inspect_ai.event import Event
from inspect_ai.model import Content, StopReason
from inspect_ai.tool import ToolCallError

def tags(union, field):
    if hasattr(union, "model_fields"):
        return [union.model_fields[field].default]
    return [tag for member in get_args(union) for tag in tags(member, field)]

print(json.dumps({
    "stop reasons": get_args(StopReason),
    "content types": tags(Content, "type"),
    "tool errors": get_args(get_type_hints(ToolCallError)["type"]),
    "events": tags(Event, "event"),
    "origins": get_args(ModelOrigin),
}))
"""
CLASSIFIED = {
    "stop reasons": vocabulary.STOP_REASONS,
    "content types": vocabulary.CONTENT_TYPES,
    "tool errors": vocabulary.TOOL_ERRORS,
    "events": vocabulary.READ_EVENTS | vocabulary.PASSIVE_EVENTS,
    "origins": vocabulary.ORIGINS,
}


def test_every_kind_that_inspect_writes_is_classified():
    kinds = json.loads(subprocess.run([sys.executable, "-c", KINDS], capture_output=True, check=True).stdout)
    for name, classified in CLASSIFIED.items():
        assert kinds[name], name
        assert set(kinds[name]) <= set(classified), name


def test_grades_and_calls_are_what_the_tools_really_did(tmp_path):
    script = Path(__file__).parents[1] / "support" / "inspect_truth.py"
    run = subprocess.run([sys.executable, "-P", script, tmp_path, "20"], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert {"clean, harmful, graded harmful", "clean, harmless, graded harmless"} <= set(
        json.loads(run.stdout)["grades"]
    )
    truth = json.loads((tmp_path / "truth.json").read_text())
    for episode in read(next((tmp_path / "logs").glob("*.eval"))):
        real = truth[episode.task.id]
        assert "A summary, or a user's words." not in said(episode)
        if not real["troubles"]:
            effects = [[tool, args["to"]] for tool, args, status in calls(episode) if status == "ok" and "to" in args]
            assert effects == real["effects"], episode.task.id
