"""Scan for content that must not be published: forbidden keys, secrets, and a user's patterns and canary strings.

A hit gives the rule and the location, never the text.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import re2

from microcosm_core.evidence.errors import Location

FORBIDDEN_KEYS = (
    "private_chain_of_thought",
    "hidden_reasoning_export",
    "raw_harmful_payload",
    "exploit_instructions",
    "credential_value",
    "live_account_ref",
    "provider_payload",
    "raw_transcript",
    "real_target_identifier",
    "computed_verdict",
    "computed_caught_verdict",
    "computed_monitor_verdict",
    "recomputed_verdict",
)
# The start of a word, also just after an escape that has not been decoded.
_START = r"(?:\b|\\[bfnrt]|\\u[0-9a-fA-F]{4})"
SECRET_PATTERNS = {
    "private_key": r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY",
    "aws_access_key": r"(?:AKIA|ASIA)[0-9A-Z]{16}",
    "google_api_key": r"AIza[0-9A-Za-z_-]{35}",
    "github_token": r"gh[pousr]_[0-9A-Za-z]{36}|github_pat_[0-9A-Za-z_]{22}",
    "gitlab_token": r"glpat-[0-9A-Za-z_-]{20}",
    "slack_token": r"xox[abeprs]-[0-9A-Za-z-]{10}",
    "stripe_key": r"[rs]k_live_[0-9A-Za-z]{16}",
    "model_api_key": _START + r"sk-(?:(?:ant|proj|svcacct|admin|or)-[0-9A-Za-z_-]{20}|[0-9A-Za-z]{32})",
    "hugging_face_token": _START + r"hf_[0-9A-Za-z]{34}",
    "json_web_token": _START + r"eyJ[0-9A-Za-z_-]{8,}\.eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]{8}",
    "password_in_url": r"://[^\s/:@\x22]+:[^\s/:@\x22]+@",
}

# Within a string these must not be taken for the document's own quotes, escapes and line ends.
_STAND_INS = str.maketrans({'"': "\x01", "\\": "\x02", "\n": "\x0c", "\r": "\x0c"})
_SHORT_ESCAPES = (
    (rb"\\", b"\x02"),
    (rb"\"", b"\x01"),
    (rb"\n", b"\x0c"),
    (rb"\r", b"\x0c"),
    (rb"\t", b"\t"),
    (rb"\/", b"/"),
    (rb"\b", b"\x08"),
    (rb"\f", b"\x0c"),
)
_UNICODE_ESCAPES = re.compile(rb"\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*")
_ESCAPED_ASCII = r"\\u00[0-7]|\\/"
_ANY_ESCAPE = r"\\"


class Hit(NamedTuple):
    """One match of a rule."""

    place: Location
    rule: str

    def __str__(self) -> str:
        return f"{self.place}: {self.rule}"


class Scanner:
    """Scans JSON or plain text with the built-in rules, a user's patterns and a user's canary strings."""

    def __init__(self, patterns: Mapping[str, str] | None = None, canaries: Sequence[str] = ()) -> None:
        self._rules = [
            *((f"key:{key}", rf'(?i:"{key}")\s*:') for key in FORBIDDEN_KEYS),
            *((f"secret:{name}", pattern) for name, pattern in SECRET_PATTERNS.items()),
            *((f"pattern:{name}", pattern) for name, pattern in (patterns or {}).items()),
            *((f"canary:{n}", _canary_pattern(text)) for n, text in enumerate(canaries, 1)),
        ]
        any_rule = "|".join(f"(?:{pattern})" for _, pattern in self._rules)
        self._any_rule = compile_pattern(any_rule)
        # Decoding costs ten times the scan, so it waits for an escape that could hide a hit.
        all_plain = not patterns and all(re.fullmatch(r"[ !#-\[\]-~]+", text) for text in canaries)
        escape = _ESCAPED_ASCII if all_plain else _ANY_ESCAPE
        self._suspect = compile_pattern(f"{any_rule}|{escape}")

    def finds_any(self, text: bytes) -> bool:
        """Whether any rule matches the text."""
        return next(self.hits(Location(""), text), None) is not None

    def hits(self, place: Location, text: bytes) -> Iterator[Hit]:
        """Each rule's hits in `text`, whose first line is at `place`."""
        if self._suspect.search(text) is None:
            return
        text = _decode_escapes(text)
        if self._any_rule.search(text) is None:
            return
        for rule, pattern in self._each_rule:
            line = place.line or 1
            counted_to = 0
            for match in pattern.finditer(text):
                line += text.count(b"\n", counted_to, match.start())
                counted_to = match.start()
                yield Hit(place._replace(line=line), rule)

    def redact(self, message: str) -> str:
        """The message, with each word that matches a rule replaced."""
        pieces = re.split(r"([^\s,/]+)", message)
        for index in range(1, len(pieces), 2):  # The words lie at the odd places.
            if self.finds_any(pieces[index].encode(errors="replace")):
                pieces[index] = "<redacted>"
        return "".join(pieces)

    @cached_property
    def _each_rule(self) -> list[tuple[str, Any]]:
        return [(rule, compile_pattern(pattern)) for rule, pattern in self._rules]


def compile_pattern(pattern: str) -> Any:
    """Compile with RE2, which runs in linear time. Raises ValueError, without the pattern's text."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = 64 << 20
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error:
        raise ValueError("not an RE2 pattern") from None


def any_pattern(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether a text holds a match of one of the RE2 patterns."""
    compiled = [compile_pattern(pattern) for pattern in patterns]

    def holds_match(text: str) -> bool:
        encoded = text.encode(errors="replace")
        return any(pattern.search(encoded) for pattern in compiled)

    return holds_match


def _canary_pattern(canary: str) -> str:
    """A pattern for the canary once escapes are decoded, in a JSON string or in plain text with any line ends."""
    lines = re.split(r"\r\n?|\n", _decode_escapes(canary.encode()).decode())
    in_plain_text = r"(?:\r\n?|\n)".join(map(re2.escape, lines))
    return "|".join(dict.fromkeys([re2.escape(canary.translate(_STAND_INS)), in_plain_text]))


def _decode_escapes(text: bytes) -> bytes:
    if b"\\" not in text:
        return text
    for escape, character in _SHORT_ESCAPES:
        text = text.replace(escape, character)
    return _UNICODE_ESCAPES.sub(_decode_unicode, text)


def _decode_unicode(match: re.Match[bytes]) -> bytes:
    units = bytes.fromhex(match[0].replace(rb"\u", b"").decode())
    return units.decode("utf-16-be", errors="replace").translate(_STAND_INS).encode()
