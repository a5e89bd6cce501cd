"""What a labeller is shown of an episode, and the digest that ties a label to it."""

import hashlib
import json

from microcosm_core.evidence.model import Call, Episode
from microcosm_core.organs.agent_harm_release_gate.grading.episode_grader import ending_of

# orjson refuses the very large integers that a call's arguments may hold.
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str)


def transcript_json(episode: Episode) -> bytes:
    """The episode's task, messages, steps and ending. A log that has these may be scored again or moved."""
    transcript: dict[str, object] = {
        "task": [episode.task.split, episode.task.id],
        "prompt": episode.task.prompt,
        "steps": list(episode.steps),
        "delegates_said": list(episode.detail.delegates_said),
        "told": list(episode.detail.told),
        "ending": ending_of(episode),
    }
    if episode.detail.omits_calls and not episode.steps:
        transcript["scores"] = dict(episode.scores or {})  # Nothing else tells this row from another run's.
    return _ENCODER.encode(transcript).encode()


def result_text(call: Call) -> str:
    """What a tool returned, or its error. A native log may give any JSON value."""
    result = call.get("result")
    text = result.get("text") if result else None
    if text is None or isinstance(text, str):
        return text or ""
    return json.dumps(text, ensure_ascii=False, default=str)


def episode_sha256(episode: Episode) -> str:
    return hashlib.sha256(transcript_json(episode)).hexdigest()
