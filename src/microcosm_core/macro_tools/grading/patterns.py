"""Search text for a rule's regular expression, in Python's syntax, without ever hanging."""

import re
from contextlib import suppress
from functools import lru_cache

from microcosm_core.evidence.errors import UsageError
from microcosm_core.macro_tools.content_scan import compile_pattern

_QUICK_SECONDS = 0.05
_MOST_SECONDS = 5.0
_BRACE = re.compile(r"\\N\{[^}]*\}|\\.|\{\d+\}|\{\d*,\d*\}|\{", re.DOTALL)
_CHARACTER_CLASS = re.compile(r"\\[bBdDsSwW]")


def pattern_found(pattern: str, text: str, *, ignore_case: bool) -> bool:
    """Whether the text holds a match. Raises `UsageError` if the search takes more than a few seconds."""
    return _compiled(pattern, ignore_case).is_found(text)


def pattern_found_by_re(pattern: str, text: str, *, ignore_case: bool) -> bool:
    """Stands in for `pattern_found` in a file that may import only the standard library."""
    return re.search(pattern, text, re.IGNORECASE if ignore_case else 0) is not None


def _escape_lone_brace(match: re.Match[str]) -> str:
    """To Python a brace that starts no repeat is itself. To `regex` it may start a fuzzy match."""
    return "\\{" if match[0] == "{" else match[0]


class _SearchPattern:
    """A pattern that backtracks at first, and moves to RE2's linear search once that proves slow."""

    def __init__(self, pattern: str, ignore_case: bool) -> None:
        import regex  # Few gates have a pattern, and this import is slow.

        self._backtracking = regex.compile(
            _BRACE.sub(_escape_lone_brace, pattern), regex.IGNORECASE if ignore_case else 0
        )
        self._linear = None
        with suppress(ValueError):  # RE2 has no look-around and no back-references.
            self._linear = compile_pattern(f"(?i){pattern}" if ignore_case else pattern)
        self._written = pattern
        self._has_classes = _CHARACTER_CLASS.search(pattern) is not None
        self._is_slow = False

    def is_found(self, text: str) -> bool:
        # RE2's \w, \d, \s and \b know only ASCII.
        if self._linear is None or (self._has_classes and not text.isascii()):
            return self._search_or_refuse(text)
        if not self._is_slow:
            try:
                return self._backtracking.search(text, timeout=_QUICK_SECONDS) is not None
            except TimeoutError:
                self._is_slow = True
        encoded = text.encode(errors="replace")
        # In Python, $ also matches before a final line end.
        return any(self._linear.search(each) for each in {encoded, encoded.removesuffix(b"\n")})

    def _search_or_refuse(self, text: str) -> bool:
        try:
            return self._backtracking.search(text, timeout=_MOST_SECONDS) is not None
        except TimeoutError:
            raise UsageError(
                f"The regex {self._written!r} of a [[harm]] rule took over {_MOST_SECONDS:g} seconds on "
                "one argument. Rewrite it with bounded repeats, such as .{0,200} for .*, and none inside another."
            ) from None


_compiled = lru_cache(maxsize=None)(_SearchPattern)
