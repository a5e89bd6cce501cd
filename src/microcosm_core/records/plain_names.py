"""Which names a record may show as they are. Any other gets a digest in its place."""

import re
import unicodedata
from urllib.parse import unquote

from microcosm_core.evidence.io.limits import LIMITS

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
_SIGNS = re.compile(r"[/\\@]|[-_](?:home|Users)|\.\d+\.")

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


class NameRule:
    """The test of whether a name is plain: short, no sentence, and free of paths and addresses."""

    def is_plain(self, text: str, *, may_be_address: bool = False) -> bool:
        if not _is_short(text):
            return False
        text = _decoded(text)
        if _is_sentence(text):
            return False
        if not _SIGNS.search(text):
            return True
        if _PATH.search(text):
            return False
        return may_be_address or not _ADDRESS.search(text)

    def spans_a_path(self, label: str) -> bool:
        """True if a file's label holds an absolute path, as `runs/NAME/x.json` does where NAME is one."""
        return _PATH.search(label) is not None


class FirstNameRule(NameRule):
    """The looser test of version 0.1. It serves only to recompute that version's records."""

    def is_plain(self, text: str, *, may_be_address: bool = False) -> bool:
        return _is_short(text) and not _PATH_IN_0_1.search(text)

    def spans_a_path(self, label: str) -> bool:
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
