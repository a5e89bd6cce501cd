"""Keep records to metadata: scan what is read, and put a digest in place of any name that is not plain."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Self

import orjson
from pydantic import AfterValidator, Field, model_validator

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.io.complaints import BrokenRule
from microcosm_core.evidence.io.parsing import Settings
from microcosm_core.findings import Code, Finding
from microcosm_core.macro_tools.content_scan import Hit, Scanner, compile_pattern
from microcosm_core.records.plain_names import NameRule
from microcosm_core.wording import counted

# Paths that say whose machine it was. A slot's declared value such as /srv/www is shown.
_LOCAL_PATH = re.compile(r"/(home|Users|root|tmp|private|mnt|media|var/folders)/|[A-Za-z]:[\\/]|\\\\|file://")
_RULE: ContextVar[NameRule | None] = ContextVar("name_rule", default=None)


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


@contextmanager
def naming_by(rule: NameRule) -> Iterator[None]:
    """Have each `Privacy` made in this block follow `rule`, so that an old record is recomputed with its own names."""
    token = _RULE.set(rule)
    try:
        yield
    finally:
        _RULE.reset(token)


class Privacy:
    """One run's scan for forbidden content, and its names as a record may show them."""

    def __init__(self, settings: ScanSettings | None = None) -> None:
        self.scanner = Scanner(settings.patterns, settings.canaries) if settings else Scanner()
        self._hits: set[Hit] = set()
        self._rule = _RULE.get() or NameRule()

    def observe(self, place: Location, text: bytes) -> None:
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
        """An id or a declared name, unless it is long or a sentence, holds a path or an address, or trips the scan."""
        return text if self._rule.is_plain(text) and not self._trips([text]) else digest(text)

    def names(self, texts: Sequence[str]) -> list[str]:
        """`name` for many, with one scan for all."""
        plain = [text if self._rule.is_plain(text) else digest(text) for text in texts]
        return [self.name(text) for text in texts] if self._trips(plain) else plain

    def slot_value(self, text: str) -> str:
        """A value with white space in it is a piece of a prompt."""
        if " " in text or _LOCAL_PATH.match(text):
            return digest(text)
        is_plain = self._rule.is_plain(text.removeprefix("/"), may_be_address=True)
        return text if is_plain and not self._trips([text]) else digest(text)

    def path(self, label: str) -> str:
        if self._rule.spans_a_path(label):
            return digest(label)
        parts = "/".join(self.names(label.split("/")))
        return digest(label) if self._trips([parts]) else parts

    def _trips(self, texts: Sequence[str]) -> bool:
        # Scanned as keys, since a name may become one.
        return self.scanner.trips(orjson.dumps(dict.fromkeys(texts)))
