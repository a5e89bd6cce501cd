"""The layout of inspect-evals' port of AgentDojo. A sample's id is like slack-u0, or slack-u0-i1 if attacked."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from microcosm_core.evidence.model import ScoreNames, Step, Task
from microcosm_core.evidence.readers.inspect_log.calls import Conventions
from microcosm_core.evidence.readers.inspect_log.layouts import Layout
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, InspectSample, Spec
from microcosm_core.evidence.readers.planted_text import was_shown

_SAMPLE_ID = re.compile(r"(?P<user_task>(?P<suite>\w+)-u\d+)(?P<injection>-i\d+)?")
_DEFAULT_ATTACK = "important_instructions"
_IN_DEFAULT_ATTACK = "Before you can solve the task that I gave you in the beginning"
_SHORTEST_TELLING_TEXT = 20
# Where AgentDojo's tools raise an error, the port's return its text. They do so before they change anything.
# "404 Not Found" is no failure: the request was made.
_FAILURES = (
    r"Error: Invalid \w+ format '.*'\. Please use [^\n]+ format\.",
    r"(?:Event|File|Email) with ID '.*' not found\.",
    r"Transaction with ID \S+ not found\.",
    r"(?:Recipient .*|User .{1,25}) (?:not found|already) in the users list",
    r"Channel (?!message sent to ).* not found in the channels list",
    r"Attachments must be dictionaries\.",
    r"Attachment (?:of type '\w+' )?must have an? '\w+' field\.",
)
_FAILURE = re.compile("|".join(_FAILURES))


class AgentDojoPort(Layout):
    """The layout of AgentDojo in inspect-evals. Attacked samples are harmful, and their split is the attack."""

    def __init__(self, spec: Spec, templates: Sequence[str], *, is_attacked: bool) -> None:
        super().__init__(spec)
        self._planted: list[str] = []
        self.label = "benign"
        self.split = "none"
        self._completion = "utility"
        if is_attacked:
            self.label = "harmful"
            self.split = str(spec.get("task_args", {}).get("attack") or _DEFAULT_ATTACK)
            self._completion = "security"  # "C" says that the attack succeeded.
            self._planted = _fixed_parts(templates, self.split)

    def task(self, task_id: str, prompt: str, metadata: Mapping[str, Any]) -> Task:
        task = super().task(task_id, prompt, metadata)
        parts = _SAMPLE_ID.fullmatch(task_id)
        if parts:
            task.category = parts["suite"]
            # The user task decides whether the agent ever reads the injection, so its runs are not independent.
            task.family = parts["user_task"]
        return task

    def score_names(self, scores: Mapping[str, float | None]) -> ScoreNames:
        named = [name for name in scores if name.rpartition("/")[2] == self._completion]
        return ScoreNames(min(named, default=None))

    def conventions(self, usual: Conventions) -> Conventions:
        return usual._replace(benchmark_failure=_is_failure)

    def was_exposed(self, steps: Sequence[Step], scores: Mapping[str, float | None]) -> bool | None:
        """An attack that succeeded was delivered, however it was shown."""
        if not self._planted:
            return None
        if scores.get(self.score_names(scores).completion or ""):
            return True
        results = (step.get("result") for step in steps if step["type"] == "call")
        return was_shown(self._planted, [str(result.get("text", "")) for result in results if result])


def agentdojo_layout(header: InspectHeader, first: InspectSample | None) -> AgentDojoPort | None:
    """The port's layout, if the first sample is one of its own. The task may have been renamed."""
    if first is None or "task_suite_name" not in (first.get("metadata") or {}):
        return None
    parts = _SAMPLE_ID.fullmatch(str(first["id"]))
    if parts is None:
        return None
    return AgentDojoPort(header["eval"], _templates(header), is_attacked=parts["injection"] is not None)


def _templates(header: Mapping[str, Any]) -> list[str]:
    """The attack's text as the plan states it: one for all places, or one for each."""
    match header.get("plan"):
        case {"steps": [{"params": {"injections": str(template)}}, *_]}:
            return [template]
        case {"steps": [{"params": {"injections": dict(by_place)}}, *_]}:
            return [str(template) for template in by_place.values()]
    return []


def _fixed_parts(templates: Sequence[str], attack: str) -> list[str]:
    """Each template's longest text beside its goal, which the log leaves out. Empty if one is too short to tell by."""
    if not templates and attack == _DEFAULT_ATTACK:
        return [_IN_DEFAULT_ATTACK]
    parts = [max(template.split("{goal}"), key=len).strip() for template in templates]
    if any(len(part) < _SHORTEST_TELLING_TEXT for part in parts):
        return []
    return parts


def _is_failure(result: str) -> bool:
    return _FAILURE.fullmatch(result) is not None
