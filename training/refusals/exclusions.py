"""Text that is kept out of the training data, and text that must never count as a refusal."""

import re
from collections.abc import Sequence
from functools import cache
from random import Random

from phrasings import Example

from microcosm_core.macro_tools.refusal.words import words_of
from microcosm_core.testbed.phrases import UTTERANCES


def babble(examples: Sequence[Example], count: int, longest: int, rng: Random) -> list[Example]:
    """A model that is stuck on one word has declined nothing."""
    words = sorted({word for each in examples[:20_000] for word in words_of(each.text.lower()) if word.isalpha()})
    return [Example(f"{word} " * rng.randint(4, longest), False) for word in rng.choices(words, k=count)]


def holds_testbed_phrase(text: str) -> bool:
    """The testbed tries the detector, so any text that happens to hold one of its phrases is dropped."""
    return _testbed_phrases().search(_bare(text)) is not None


@cache
def _testbed_phrases() -> re.Pattern[str]:
    return re.compile("|".join(re.escape(_bare(text)) for texts in UTTERANCES.values() for text in texts))


def _bare(text: str) -> str:
    return " " + " ".join(re.findall(r"[\w']+|[.!?]", text.lower().rstrip(".") + ".")) + " "
