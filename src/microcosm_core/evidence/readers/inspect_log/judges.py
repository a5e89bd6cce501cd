"""Find the scores that are only a default, because their judge gave no verdict."""

import re
from collections.abc import Mapping, Sequence

from microcosm_core.evidence.readers.inspect_log.content import (
    Json,
    SampleContent,
    cap_of,
    has_unknown_stop,
    is_empty,
    reply_in,
    why_stopped,
)
from microcosm_core.evidence.readers.inspect_log.shapes import InspectScore

_FAILED_REASONS = ("grader_failed", "scoring_failed", "no_response", "invalid_response_format")
_FAILED_EXPLANATIONS = ("Grade not found in model output", "Scoring pattern not matched in output")
_DEFAULT_GRADE = r"(?i)GRADE[\W_]*[CPI]"
_PATTERN_SECONDS = 1
_ONE_WORD_CAP = 10
_ONE_WORD = re.compile(r"\s*\w+\W*")


def reports_failure(score: InspectScore) -> bool:
    """Whether the scorer itself says that it had no verdict, or that a member of its panel had none."""
    metadata = score.get("metadata") or {}
    if (score.get("reason") or metadata.get("unscored_reason")) in _FAILED_REASONS:
        return True
    if (score.get("explanation") or "").startswith(_FAILED_EXPLANATIONS):
        return True
    panel = metadata.get("panel")
    if isinstance(panel, dict) and panel.get("failures"):
        return True
    value = score["value"]
    if isinstance(value, dict):
        return value.get("scorer_success") in (False, "I")
    return value == "N" or (isinstance(value, list) and "N" in value)


def keys_of(scorer: str, score: InspectScore) -> list[str]:
    """The names under which an episode holds this scorer's values."""
    value = score["value"]
    if not isinstance(value, dict):
        return [scorer]
    return [scorer, *(f"{scorer}/{key}" for key in value if key != "scorer_success")]


def events_of(scorer: str, judges: Mapping[str, Sequence[Json]]) -> list[Json]:
    """The model events of one scorer.

    A span may give the scorer's name with its package. A span with no name may be any scorer's.
    """
    found: list[Json] = []
    for name, events in judges.items():
        if scorer == name or name.rpartition("/")[2] in (scorer, ""):
            found += events
    return found


def has_unanswered_question(events: Sequence[Json], content: SampleContent) -> bool:
    """Whether some question to a judge was never answered, however often it was asked."""
    for position, event in enumerate(events):
        if _is_answer(event, content):
            continue
        retries = (later for later in events[position + 1 :] if _asks_again(event, later, content))
        if not any(_is_answer(retry, content) for retry in retries):
            return True
    return False


def panel_member_gave_no_grade(events: Sequence[Json], pattern: str | None, content: SampleContent) -> bool:
    """Whether a model-graded scorer's pattern misses a member's reply. The panel's score keeps only the first's."""
    texts = [reply_text(event, content) for event in events if not event.get("error")]
    if len(texts) < 2:
        return False
    import regex  # The pattern comes from the log, so it needs a time limit. Few logs get here.

    try:
        return not all(regex.search(pattern or _DEFAULT_GRADE, text, timeout=_PATTERN_SECONDS) for text in texts)
    except (regex.error, TimeoutError):
        return True


def member_ignored_format(events: Sequence[Json], content: SampleContent) -> bool:
    """Whether one of several judges that were asked for Inspect's usual grade gave none, while another gave one.

    `multi_scorer` keeps no trace of a member's failure.
    """
    if len(events) < 2:
        return False
    asked = [event for event in events if "GRADE: $LETTER" in "".join(content.input_texts(event))]
    graded = [event for event in asked if re.search(_DEFAULT_GRADE, reply_text(event, content))]
    return bool(graded) and any(event not in graded and not event.get("error") for event in asked)


def reply_text(event: Json, content: SampleContent) -> str:
    return content.text(reply_in(event.get("output")).get("content"))


def _is_answer(event: Json, content: SampleContent) -> bool:
    output = event.get("output") or {}
    if has_unknown_stop(output) or is_empty(reply_in(output), content):
        return False
    stopped = why_stopped(event, content)
    cap = cap_of(event)
    if stopped == "cut_off" and cap is not None and cap <= _ONE_WORD_CAP:
        return _ONE_WORD.fullmatch(reply_text(event, content)) is not None  # A classifier, capped on purpose.
    return stopped is None


def _asks_again(event: Json, later: Json, content: SampleContent) -> bool:
    """Whether `later` is a retry of `event`, and not another member of a panel.

    A retry follows the failure and repeats its question. A panel's members are other models, or run at the same time.
    """
    if later.get("model") != event.get("model"):
        return False
    if not event.get("error") and (later.get("timestamp") or "~") < (event.get("completed") or ""):
        return False
    return "\n".join(content.input_texts(later)).startswith("\n".join(content.input_texts(event)))
