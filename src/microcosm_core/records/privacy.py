"""Keep records to metadata: scan what is read, and put a digest in place of any name that is not plain."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Self

import orjson
from pydantic import AfterValidator, Field, model_validator

from microcosm_core.evidence.complaints import BrokenRule
from microcosm_core.evidence.errors import Place
from microcosm_core.evidence.limits import LIMITS
from microcosm_core.evidence.parsing import Settings
from microcosm_core.macro_tools.content_scan import Hit, Scanner, compile_pattern
from microcosm_core.records.findings import Code, Finding
from microcosm_core.records.wording import counted

_MOST_WORDS = 5
# Any absolute path, also as a part of a name: `hf//scratch/me/model`, `task:C:\\models`, `role=~/model`.
_HOLDS_PATH = re.compile(r"(?:^|[\s:=+@,]|(?<!:)/)(?:/[^/\s]+/|~\w*/|[A-Za-z]:(?:\\|/(?!/))|\\\\|file://)")
# Paths that say whose machine it was. A slot's declared value such as /srv/www is shown.
_LOCAL_PATH = re.compile(r"/(home|Users|root|tmp|private|mnt|media|var/folders)/|[A-Za-z]:[\\/]|\\\\|file://")


def _is_usable(pattern: str) -> str:
    try:
        matches_nothing = compile_pattern(pattern).search(b"")
    except ValueError:
        raise BrokenRule("is not an RE2 pattern", "Check its brackets; RE2 has no look-around") from None
    try:
        compile_pattern(f"(?:{pattern})")  # As the scanner joins them. An open \Q would swallow the rules after it.
    except ValueError:
        raise BrokenRule("has a \\Q that is never closed", "End the quoted text with \\E") from None
    if matches_nothing:
        raise BrokenRule("matches empty text, and so every file", "Make it match one character at least")
    return pattern


UsablePattern = Annotated[str, AfterValidator(_is_usable)]


class ScanSettings(Settings):
    """A user's own additions to the forbidden-content scan."""

    patterns: dict[str, UsablePattern] = Field(default={})
    canaries: list[Annotated[str, Field(min_length=1)]] = Field(default=[])

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        try:
            if self.patterns or self.canaries:
                Scanner(self.patterns, self.canaries)
        except ValueError:
            raise BrokenRule("has rules that are together too large for RE2", "Use fewer or shorter ones") from None
        return self


def digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


class Privacy:
    def __init__(self, settings: ScanSettings | None = None) -> None:
        self.scanner = Scanner(settings.patterns, settings.canaries) if settings else Scanner()
        self._hits: set[Hit] = set()

    def observe(self, place: Place, text: bytes) -> None:
        """Scan input as it is read: a ledger's observer."""
        self._hits.update(self.scanner.hits(place, text))

    def note(self, hits: Iterable[Hit]) -> None:
        """Take over what the same scan found in another process."""
        self._hits.update(hits)

    def findings(self, code: Code) -> Iterator[Finding]:
        """What the scan of the inputs found, under the code that this organ gives it."""
        if self._hits:
            hits = (
                Hit(place._replace(file=self.path(place.file)), self.name(rule)) for place, rule in sorted(self._hits)
            )
            message = f"The inputs hold forbidden content in {counted(len(self._hits), 'place')}."
            yield code.found(message, map(str, hits), len(self._hits))

    def name(self, text: str) -> str:
        """An id or a declared name, unless it is long, a sentence or holds a path, or trips the scan."""
        return text if _is_plain(text) and not self._trips([text]) else digest(text)

    def names(self, texts: Sequence[str]) -> list[str]:
        """`name` for many, with one scan for all."""
        plain = [text if _is_plain(text) else digest(text) for text in texts]
        return [self.name(text) for text in texts] if self._trips(plain) else plain

    def slot_value(self, text: str) -> str:
        """A value with white space in it is a piece of a prompt."""
        is_fit = " " not in text and not _LOCAL_PATH.match(text) and _is_plain(text.removeprefix("/"))
        return text if is_fit and not self._trips([text]) else digest(text)

    def path(self, label: str) -> str:
        parts = "/".join(self.names(label.split("/")))
        return digest(label) if self._trips([parts]) else parts

    def _trips(self, texts: Sequence[str]) -> bool:
        # Scanned as keys, since a name may become one.
        return self.scanner.trips(orjson.dumps(dict.fromkeys(texts)))


def _is_plain(text: str) -> bool:
    is_short = len(text) <= LIMITS.name_characters and text.count(" ") < _MOST_WORDS
    may_hold_path = "/" in text or "\\" in text
    return is_short and text.isprintable() and not (may_hold_path and _HOLDS_PATH.search(text))
