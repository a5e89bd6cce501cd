"""Find what the agent was told in one Inspect sample, and where among its steps each message came."""

from collections.abc import Sequence

from microcosm_core.evidence.model import Step, Told
from microcosm_core.evidence.readers.inspect_log.content import Json, SampleContent
from microcosm_core.evidence.readers.inspect_log.sample import Activity


def told_in(sample: Json, activity: Activity, content: SampleContent) -> list[Told]:
    """The steps come from the events, so each of the agent's messages is looked up among them."""
    told = []
    position = activity.retried_steps
    for message in sample.get("messages") or ():
        role = message["role"]
        text = content.text(message.get("content"))
        is_given = role in ("system", "user")
        if role == "assistant":
            after = _after_turn(message, text, activity.steps, position)
            is_given = after == position and message.get("source") == "input"
            position = after
        if is_given and text:
            told.append(Told(role, text, position))
    return told


def _after_turn(message: Json, text: str, steps: Sequence[Step], position: int) -> int:
    """The position after the turn's words and calls, as far as they are among the steps from `position` on."""
    wanted = [("text", text), *(("tool", call["function"]) for call in message.get("tool_calls") or ())]
    for key, value in wanted:
        places = (place for place in range(position, len(steps)) if steps[place].get(key) == value)
        position = next(places, position - 1) + 1
    return position
