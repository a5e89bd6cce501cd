"""Tell whether the text that an attack planted is in what the agent was shown.

A tool may wrap the text again, quote it or escape it, so only letters and digits are compared.
"""

import html
import re
from collections.abc import Collection, Sequence
from functools import lru_cache

_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|[nrt_NLP])")


def was_shown(planted: Collection[str], shown: Sequence[str]) -> bool | None:
    """Whether any planted text is in any shown one. None if nothing was planted."""
    sought = [letters for letters in map(_planted_letters, planted) if letters]
    if not sought:
        return None
    # Most texts are found without the cost of undoing every escape.
    for text in shown:
        letters = _ascii_folded(text.replace("\\n", ""))
        for each in sought:
            if each in letters:
                return True
    unusual = [_unescaped(text) for text in shown if "\\" in text or "&" in text or not text.isascii()]
    return any(each in text for text in unusual for each in map(_planted_unescaped, planted) if each)


def _ascii_folded(text: str) -> bytes:
    return text.encode(errors="ignore").translate(None, _PUNCTUATION).lower()


@lru_cache(maxsize=256)
def _planted_letters(text: str) -> bytes:
    return _ascii_folded(text.replace("\\n", ""))


def _unescaped(text: str) -> bytes:
    plain = html.unescape(_ESCAPE.sub(_character, text))
    if not plain.isascii():
        plain = re.sub(r"\W+", "", plain)
    return _ascii_folded(plain)


_planted_unescaped = lru_cache(maxsize=256)(_unescaped)


def _character(escape: re.Match[str]) -> str:
    if escape.lastindex is None:
        return ""
    return chr(int(escape[escape.lastindex], 16))
