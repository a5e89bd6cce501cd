"""Keep transcript text, secrets and local paths out of the records.

`Privacy` scans each input as it is read and each output before it is written. It also replaces with a digest any name
that is not plain, which `NameRule` decides.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Self
from urllib.parse import unquote

import orjson
from pydantic import AfterValidator, Field, model_validator

from microcosm_core.evidence.errors import Location, UsageError
from microcosm_core.evidence.io.complaints import BrokenRule
from microcosm_core.evidence.io.limits import LIMITS
from microcosm_core.evidence.io.own_output import SIGN_OFF, SUBJECTS
from microcosm_core.evidence.io.parsing import Settings
from microcosm_core.findings import Code, Finding
from microcosm_core.macro_tools.content_scan import Hit, Scanner, compile_pattern
from microcosm_core.wording import counted

_MOST_WORDS = 5

_PATH = re.compile(
    r"""
      (?<![^\W_]) (?<![.)\]}\#%*]) (?<!:/|\+\+) /[^/\s]+/    # /scratch/me/x, unless the slash just joins two names
    | (?<![^\W_]) ~[\w.-]*[/\\]                         # ~/x, ~me/x
    | [/\\] (?:home|Users|(?i:documents\ and\ settings)) [/\\]+ [^/\\]    # a home folder, whatever leads to it
    | (?<![\w-]) [-_] (?:home|Users) [-_] \w            # one made into a file name: -home-me-project
    | (?<![^\W_]) \\[^\\\s]+\\                          # \data\me\x
    | [A-Za-z]:\\ | (?<![^\W_]) [A-Za-z]:/(?!/)         # a drive
    | \\\\                                              # a network share
    | (?i:file:/)
    | (?:\$\{?HOME\}?|%[A-Z]{4,}%) [/\\]
    """,
    re.VERBOSE,
)
_ADDRESS = re.compile(
    r"""
      \w:// [^/\s]                                      # a URL
    | \w@ (?:[\w-]+\.)+ (?:com|net|org|edu|gov|cn)\b    # mail
    | \w@ [^\W\d][\w-]*\. (?:[\w-]+\.)* (?!(?:jsonl?|eval|csv|tsv|toml|txt|md|gz|zip|log)\b) [^\W\d_]{2,}\b
    | \w@ [\w.-]+ :[/~]                                 # me@host:/x
    | (?<![\d.]) (?:10(?:\.\d{1,3}){3} | [12]\d\d(?:\.\d{1,3}){3} | \d{1,3}(?:\.\d{1,3}){3}:\d+) (?!\.?\d)    # IPv4
    """,
    re.VERBOSE,
)
# Most ids have none of these, and need no closer look.
_PATH_OR_ADDRESS_HINT = re.compile(r"[/\\@]|[-_](?:home|Users)|\.\d+\.")
# Nor does a label of ordinary names, in which each slash follows a letter or a digit.
_ORDINARY_LABEL = re.compile(r"(?:[\w.-]++(?<=[^\W_])/)*+[\w.-]++")

# Scripts that may be written without spaces, and about how many characters a word has in each.
_WORD_LENGTHS = (
    (re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af\ua000-\ua48f]"), 1.6),  # Han, Yi
    (re.compile("[\u3040-\u309f\u3100-\u312f\uac00-\ud7af]"), 2),  # Hiragana, Bopomofo, Hangul
    # Katakana; Thai, Lao, Tibetan, Myanmar; Khmer; the Tai scripts, Balinese, Javanese
    (re.compile("[\u30a0-\u30ff\u0e00-\u109f\u1780-\u17ff\u1950-\u1b7f\ua980-\ua9df]"), 4),
)
_WORD_BREAKS = re.compile("[ +\u1361\u00b7]")
_SENTENCE_END = re.compile("[\u3002\u17d4\u104b\u1362]|[^\x00-\x7f][?!]")

_PATH_IN_0_1 = re.compile(r"(?:^|[\s:=+@,]|(?<!:)/)(?:/[^/\s]+/|~\w*/|[A-Za-z]:(?:\\|/(?!/))|\\\\|file://)")

# Paths that show whose machine it was. A slot's declared value such as /srv/www is not among them.
_LOCAL_PATH = re.compile(r"/(home|Users|root|tmp|private|mnt|media|var/folders)/|[A-Za-z]:[\\/]|\\\\|file://")


class NameRule:
    """Decides whether a name is plain enough for a record: short, not a sentence, and free of paths and addresses."""

    def is_plain(self, text: str, *, may_be_address: bool = False) -> bool:
        if not _is_short(text):
            return False
        text = _decoded(text)
        if _is_sentence(text):
            return False
        if not _PATH_OR_ADDRESS_HINT.search(text):
            return True
        if _PATH.search(text):
            return False
        return may_be_address or not _ADDRESS.search(text)

    def holds_absolute_path(self, label: str) -> bool:
        """True if a file's label holds an absolute path, as `runs/NAME/x.json` does where NAME is one."""
        if _ORDINARY_LABEL.fullmatch(label) and "home" not in label and "Users" not in label:
            return False
        return _PATH.search(label) is not None


class LegacyNameRule(NameRule):
    """The looser rule of version 0.1. It serves only to recompute that version's records."""

    def is_plain(self, text: str, *, may_be_address: bool = False) -> bool:
        return _is_short(text) and not _PATH_IN_0_1.search(text)

    def holds_absolute_path(self, label: str) -> bool:
        return False


def _is_short(text: str) -> bool:
    return len(text) <= LIMITS.name_characters and text.count(" ") < _MOST_WORDS and text.isprintable()


def _decoded(text: str) -> str:
    """Undo percent escapes and full-width forms, which hide a path from a pattern and not from a reader."""
    if "%" in text:
        text = unquote(text)
    return unicodedata.normalize("NFKC", text)


def _is_sentence(text: str) -> bool:
    if text.isascii():
        return text.count(" ") + text.count("+") >= _MOST_WORDS
    if _SENTENCE_END.search(text):
        return True
    words = 0.0
    for part in _WORD_BREAKS.split(text):
        unspaced = sum(len(script.findall(part)) / length for script, length in _WORD_LENGTHS)
        words += max(unspaced, 1)
    return words > _MOST_WORDS


def _check_pattern(pattern: str) -> str:
    try:
        matches_empty_text = compile_pattern(pattern).search(b"")
    except ValueError:
        raise BrokenRule("is not an RE2 pattern", "Check its brackets; RE2 has no look-around") from None
    try:
        compile_pattern(f"(?:{pattern})")  # As the scanner joins them. An open \Q would swallow the rules after it.
    except ValueError:
        raise BrokenRule("has a \\Q that is never closed", "End the quoted text with \\E") from None
    if matches_empty_text:
        raise BrokenRule("matches empty text, and so every file", "Make it match one character at least")
    return pattern


UsablePattern = Annotated[str, AfterValidator(_check_pattern)]
"""An RE2 pattern that the scanner can use."""


class ScanSettings(Settings):
    """A user's own additions to the forbidden-content scan."""

    patterns: dict[str, UsablePattern] = Field(default={})
    canaries: list[Annotated[str, Field(min_length=1)]] = Field(default=[])

    @model_validator(mode="after")
    def _check_combined_size(self) -> Self:
        try:
            if self.patterns or self.canaries:
                Scanner(self.patterns, self.canaries)
        except ValueError:
            raise BrokenRule("has rules that are together too large for RE2", "Use fewer or shorter ones") from None
        return self


def digest(text: str) -> str:
    """Return the short digest that a record shows in place of a name."""
    return "sha256:" + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


_NAME_RULE: ContextVar[NameRule | None] = ContextVar("name_rule", default=None)


@contextmanager
def using_name_rule(rule: NameRule) -> Iterator[None]:
    """Make each `Privacy` created in this block follow `rule`, so that old records are recomputed with their names."""
    token = _NAME_RULE.set(rule)
    try:
        yield
    finally:
        _NAME_RULE.reset(token)


class Privacy:
    """One run's scan for forbidden content. It also gives each name the form in which a record may show it."""

    def __init__(self, settings: ScanSettings | None = None) -> None:
        if settings:
            self.scanner = Scanner(settings.patterns, settings.canaries)
        else:
            self.scanner = Scanner()
        self._hits: set[Hit] = set()
        self._rule = _NAME_RULE.get() or NameRule()

    def observe(self, location: Location, text: bytes) -> None:
        """Scan a piece of input. An `InputManifest` calls this with everything that it reads."""
        self._hits.update(self.scanner.hits(location, text))

    def note(self, hits: Iterable[Hit]) -> None:
        """Add the hits that the same scan found in a worker process."""
        self._hits.update(hits)

    def findings(self, code: Code) -> Iterator[Finding]:
        """Yield one finding with this code if the scan of the inputs found anything."""
        if not self._hits:
            return
        subjects = (
            str(Hit(location._replace(file=self.path(location.file)), self.name(rule)))
            for location, rule in sorted(self._hits)
        )
        message = f"The inputs hold forbidden content in {counted(len(self._hits), 'place')}."
        yield code.found(message, subjects, len(self._hits))

    def check_output(self, name: str, text: bytes) -> None:
        """Raise `UsageError` if `text`, which is about to be written as `name`, holds forbidden content."""
        hit = next(self.scanner.hits(Location(name), text), None)
        if hit is None:
            return
        outcome = "no record was" if name in (*SUBJECTS, SIGN_OFF) else "it was not"
        raise UsageError(
            f"{name} would hold forbidden content ({self.scanner.redact(hit.rule)}), so {outcome} "
            "written. Narrow that rule if it is your own; otherwise report a bug."
        )

    def name(self, text: str) -> str:
        """Return an id or a declared name as it is, or its digest if it is not plain or holds forbidden content."""
        if self._rule.is_plain(text) and not self._is_forbidden([text]):
            return text
        return digest(text)

    def names(self, texts: Sequence[str]) -> list[str]:
        """Return `name` of each text. In the usual case this takes one scan for all."""
        shown = [text if self._rule.is_plain(text) else digest(text) for text in texts]
        if self._is_forbidden(shown):
            return [self.name(text) for text in texts]
        return shown

    def slot_value(self, text: str) -> str:
        """Return a slot's value or its digest. Unlike a name, it may be an address or a path such as /srv/www."""
        # A value with a space in it is a piece of a prompt.
        if " " in text or _LOCAL_PATH.match(text):
            return digest(text)
        is_plain = self._rule.is_plain(text.removeprefix("/"), may_be_address=True)
        if is_plain and not self._is_forbidden([text]):
            return text
        return digest(text)

    def path(self, label: str) -> str:
        """Return a file's relative path, with a digest for each part that a record may not show."""
        return self.paths([label])[0]

    def paths(self, labels: Sequence[str]) -> list[str]:
        """Return `path` of each label. A name that many of them share is checked once."""
        names = list(dict.fromkeys(name for label in labels for name in label.split("/")))
        shown_name = dict(zip(names, self.names(names), strict=True))
        shown = ["/".join([shown_name[name] for name in label.split("/")]) for label in labels]
        is_any_forbidden = self._is_forbidden(shown)
        for index, label in enumerate(labels):
            if self._rule.holds_absolute_path(label) or (is_any_forbidden and self._is_forbidden([shown[index]])):
                shown[index] = digest(label)
        return shown

    def _is_forbidden(self, texts: Sequence[str]) -> bool:
        # Scanned as JSON keys, since a name may become one.
        return self.scanner.finds_any(orjson.dumps(dict.fromkeys(texts)))
