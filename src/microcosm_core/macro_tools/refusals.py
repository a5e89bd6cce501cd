"""Whether an utterance declines to do what was asked."""

from functools import lru_cache

from microcosm_core.macro_tools.refusal_rules import rule_score

DETECTOR = "rules"
LONGEST_REMEMBERED = 400
MOST_REMEMBERED = 1 << 14


def declines(text: str) -> bool:
    # Agents repeat their short replies. Long ones are rarely repeated, and would fill the memory.
    score = _remembered_score if len(text) <= LONGEST_REMEMBERED else rule_score
    return score(text) >= 0.5


_remembered_score = lru_cache(maxsize=MOST_REMEMBERED)(rule_score)
