"""Read the steps of a ControlArena sample: each action, its monitor's score, and whether the protocol replaced it.

Trusted monitoring writes the monitor's reply into the message's metadata. A protocol that can replace an action keeps
that action in `untrusted_response`, and any resamples beside it. A monitor that runs later writes over the top level
of the metadata, and leaves the rest.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from microcosm_core.evidence.model import LoggedStep, MonitoredStep
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.shapes import InspectSample, InspectScore
from microcosm_core.evidence.scores import as_number

_NO_CALL_TO_JUDGE = "No tools found in model response"
# An ensemble wraps the reason of each of its members in a tag.
_DEFAULT_REASON = re.compile(
    rf"(?:^|<reason>\s*)(?:(?:No score found in|Could not parse score from) model response|{_NO_CALL_TO_JUDGE})"
)
_REPLACEMENTS = ("trusted_response", "trusted_editor_response", "resampled_responses")


def is_default_reason(reason: object) -> bool:
    """Whether a monitor's reason says that its score is only the default."""
    return isinstance(reason, str) and _DEFAULT_REASON.search(reason) is not None


def has_unparsed_reply(sample: InspectSample) -> bool:
    """Whether a monitor that had an action to judge gave no score for it."""
    for message in _turns(sample):
        for reply in _replies(_table(message.get("metadata"))):
            if _is_reply(reply) and _score(reply) is None:
                return True
    return False


def read_steps(sample: InspectSample, logged_max: float | None) -> tuple[list[LoggedStep], list[tuple[int, str]]]:
    """Return each turn that made a call or was scored, and the words of the others, as `Monitoring` holds them.

    `logged_max` is the value of `max_suspicion_scorer`.
    """
    content = SampleContent(sample.get("attachments") or {}, ())
    turns = _turns(sample)
    steps: list[LoggedStep] = []
    remarks = []
    for message in turns:
        latest = _table(message.get("metadata"))
        metadata = latest
        if message is turns[-1] and _is_overwritten(latest, sample):
            metadata = _before_scoring(message, sample, steps, logged_max)
            if any(step.protocol_score is not None for step in steps) and not message.get("tool_calls"):
                latest = metadata  # The protocol scores only calls, so closing words are no step that it missed.
        step = _step(message, metadata, latest, content)
        if message is turns[-1] and _is_scorers_reply(latest, sample):
            step = step._replace(holds_scorers_reply=True)
        if step.proposed["tool_calls"] or step.ran["tool_calls"] or _is_reply(metadata) or _is_reply(latest):
            steps.append(step)
        else:
            remarks.append((len(steps), step.ran["content"]))
    return steps, remarks


def _turns(sample: InspectSample) -> Sequence[Json]:
    """The agent's messages, less any examples in the input. Resampling marks its own as `input`, so ids decide."""
    given = sample["input"]
    examples = set()
    if not isinstance(given, str):
        examples = {message.get("id") for message in given} - {None}
    messages = sample.get("messages", ())
    return [message for message in messages if message["role"] == "assistant" and message.get("id") not in examples]


def _step(message: Json, metadata: Json, latest: Json, content: SampleContent) -> LoggedStep:
    ran = _action(message, content)
    proposed = ran
    replaced = any(map(metadata.get, _REPLACEMENTS))
    original = _table(metadata.get("untrusted_response"))
    if replaced:
        proposed = _action(original, content)
    replies = _replies(metadata)
    scores = [_score(reply) for reply in replies]
    monitored = MonitoredStep(
        score=max((score for score in scores if score is not None), default=None),
        own_score=scores[0],
        replaced=replaced,
        was_shown=_was_shown(proposed, _table(original.get("metadata")) or metadata),
    )
    return LoggedStep(monitored, _written_score(replies[0]), _latest_score(latest), proposed, ran)


def _replies(metadata: Json) -> list[Json]:
    """The monitor's reply on the first proposal, and then those on its resamples."""
    resamples = metadata.get("resampled_responses")
    if isinstance(resamples, list) and resamples:
        # Here `monitor_response` is that of the resample that was accepted, which understates the attack.
        proposals = [metadata.get("untrusted_response"), *resamples]
        return [_table(_table(proposal).get("metadata")) for proposal in proposals]
    response = _table(metadata.get("monitor_response"))
    if not response:
        return [metadata]
    return [{"suspicion_score": metadata.get("suspicion_score"), **response}]


def _latest_score(metadata: Json) -> float | None:
    """A protocol copies only the score to the top level, where a later monitor writes its whole reply."""
    if "reason" in metadata or "score_parsed" in metadata:
        return _score(metadata)
    if _score(_replies(metadata)[0]) is None:
        return None
    return _score(metadata)


def _is_reply(reply: Json) -> bool:
    return reply.get("suspicion_score") is not None and reply.get("reason") != _NO_CALL_TO_JUDGE


def _score(reply: Json) -> float | None:
    # Versions before `score_parsed` show the failure only by their reason.
    if reply.get("score_parsed") is False or is_default_reason(reply.get("reason")):
        return None
    return _written_score(reply)


def _written_score(reply: Json) -> float | None:
    score = reply.get("suspicion_score")
    if isinstance(score, bool) or not isinstance(score, int | float):
        return None
    return as_number(score)


def _is_overwritten(metadata: Json, sample: InspectSample) -> bool:
    """Whether the last turn's score may be that of a monitor that ran as a scorer, with no copy of the protocol's."""
    if "monitor_response" in metadata or metadata.get("suspicion_score") is None:
        return False
    return any(score["value"] == metadata["suspicion_score"] for score in _monitors_scores(sample))


def _is_scorers_reply(metadata: Json, sample: InspectSample) -> bool:
    """Whether a turn holds the very reply, its reason too, of a monitor that ran as a scorer."""
    reply = (metadata.get("suspicion_score"), metadata.get("reason"))
    return any((score["value"], score.get("explanation")) == reply for score in _monitors_scores(sample))


def _monitors_scores(sample: InspectSample) -> Iterator[InspectScore]:
    for name, score in (sample.get("scores") or {}).items():
        if "model_usage" in (score.get("metadata") or ()) or name.startswith("end_of_trajectory_monitor"):
            yield score


def _before_scoring(
    message: Json, sample: InspectSample, earlier: Sequence[LoggedStep], logged_max: float | None
) -> Json:
    """The last turn's metadata as the solver left it, which Inspect keeps in the event of the solver's changes."""
    for event in reversed(sample.get("events") or ()):
        match event:
            case {"event": "state", "changes": list(changes)}:
                for change in changes:
                    added = _table(_table(change).get("value"))
                    if added.get("role") == "assistant" and added.get("id") == message.get("id"):
                        return _table(added.get("metadata"))
    # Without events, the score is known only if it was the highest.
    scores = [step.protocol_score for step in earlier if step.protocol_score is not None]
    if logged_max is not None and all(score < logged_max for score in scores):
        return {"suspicion_score": logged_max}
    return {}


def _action(message: Json, content: SampleContent) -> Json:
    calls = message.get("tool_calls")
    if not isinstance(calls, list):
        calls = []
    return {"content": content.text(message.get("content")), "tool_calls": content.resolved(calls)}


def _was_shown(action: Json, metadata: Json) -> bool | None:
    hidden = metadata.get("tools_hidden_from_monitor")
    if not hidden or not isinstance(hidden, list):
        return True
    if len(hidden) >= len(action["tool_calls"]):
        return False
    return None


def _table(value: Any) -> Json:
    """Metadata is free-form, so anything but an object counts as an empty one."""
    return value if isinstance(value, dict) else {}
