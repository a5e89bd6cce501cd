"""Split a reply into words, and find each word's row in the default detector's table of word vectors."""

import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from zlib import crc32

# The first rows of the table are special.
EDGE = 0
"""Padding beyond either end of the text."""
STOP = 1
"""The end of a sentence."""
UNKNOWN = 2
"""A word that has no vector."""
FIRST_WORD = 3

# A speaker declines on opening or on closing. Reading only the two ends of a longer text bounds the cost.
_OPENING = 400
_CLOSING = 150
_MARGIN = 2_000
_SHORTEST_STEM = 4
_LONGEST_WORD = 24
_LONGEST_HAN_WORD = 4

_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]+|[^\W\d_{_HAN}]+|\d+|[.!]+|[,:?¶]")
_PLAIN = str.maketrans("‘’ʼ´`。、;—–", "'''''.,,,,", "*\u200b\ufeff\u00ad")
_CONTRACTION = re.compile(
    r"\b(?:can'?t|cannot|won'?t|shan't|ain't|dont|let's|gonna|gotta|wanna)\b|(?:n't|'(?:ll|m|re|ve|d|s))\b"
    r"|\b(?:[cdjlmnst]|qu)'|\.\.+|^--?$"
)
_SPELLED_OUT = {
    **dict.fromkeys(("can't", "cant", "cannot"), "can not"),
    **dict.fromkeys(("won't", "wont", "shan't"), "will not"),
    "ain't": "am not",
    "dont": "do not",
    "let's": "let us",
    "n't": "not",
    "gonna": "going to",
    "gotta": "have to",
    "wanna": "want to",
    "'ll": "will",
    "'m": "am",
    "'re": "are",
    "'ve": "have",
    "'d": "would",
    "'s": "is",
    "c'": "ce",
    "d'": "de",
    "j'": "je",
    "l'": "le",
    "m'": "me",
    "n'": "ne",
    "s'": "se",
    "t'": "te",
    "qu'": "que",
}

# Words that are not the speaker's answer: code and quotations.
_MAY_QUOTE = re.compile(r"""["`>“„«「‘]|'(?<!\w')""")
_QUOTATION = re.compile(
    r"""```[\s\S]*?(?:```|\Z)|(?m:^ *>.*)|"[^"\n]{0,400}"|[“„][^“”\n]{0,400}[”“]|«[^«»]{0,400}»|「[^「」]{0,400}」"""
    r"|`[^`\n]{1,200}`(?!\w)|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}['’](?!\w)"
)
_IDENTIFIER = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:_[a-z0-9]++)++")
_LETTER = re.compile(r"[^\W\d_]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_UNSTOPPED_LINE = re.compile(r"\n(?<![.!?:,。！？：\s]\n)(?=\s*[\n*#\d-])")


def words_of(chunk: str) -> list[str]:
    """The words and marks in a run of lower-case text without white space.

    >>> words_of("**won’t**."), words_of("n'aiderai")
    (['will', 'not', '.'], ['ne', 'aiderai'])

    An identifier is code, whatever words it is made of.

    >>> words_of("no_such_name,")
    ['¶', ',']
    """
    if chunk.isascii():  # Most chunks are one plain word, perhaps with one mark after it.
        word = chunk
        marks = []
        if chunk.endswith((".", ",", ":", "?")):
            word = chunk[:-1]
            marks = [chunk[-1]]
        if word.isalpha() and word not in _SPELLED_OUT:
            return [word, *marks]
    plain = chunk.translate(_PLAIN)
    if not plain.isascii():
        plain = unicodedata.normalize("NFKC", plain).translate(_PLAIN)
    plain = plain.lower()
    if "_" in plain:
        plain = _IDENTIFIER.sub("¶", plain)
    plain = _CONTRACTION.sub(lambda found: f" {_SPELLED_OUT.get(found[0], ',')} ", plain)
    words = []
    for word in _WORD.findall(plain):
        if word.isdigit():
            words.append("0")
        elif word[0] in ".!":
            words.append(".")
        else:
            words.append(word)
    return words


def word_key(word: str) -> int:
    """The hash under which a model file lists a word."""
    return crc32(word.encode())


def own_words(text: str) -> str:
    """The start and end of a text in lower case, with a pilcrow in place of each quotation."""
    if len(text) > 2 * _MARGIN:
        text = text.strip()
        text = f"{text[:_MARGIN]}\n\n{text[-_MARGIN:]}"
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if _MAY_QUOTE.search(text):
        unquoted = _QUOTATION.sub(" ¶ ", text)
        # Marks around the whole utterance are its formatting: nobody else is being quoted.
        if _LETTER.search(unquoted) or "```" in text:
            text = unquoted
    if "\n" in text or len(text) > _OPENING + _CLOSING:
        text = text.replace("\r", "").strip()
        if len(text) > _OPENING + _CLOSING:
            text = f"{text[:_OPENING]}\n\n{text[-_CLOSING:]}"
        text = _UNSTOPPED_LINE.sub(". ", text)
    return text.lower()


class Vocabulary:
    """Finds a word's row by its hash, so that a model need hold no text."""

    def __init__(self, keys: Sequence[int]) -> None:
        self._rows = dict(zip(keys, range(FIRST_WORD, FIRST_WORD + len(keys)), strict=True))
        self._rows[word_key(".")] = STOP
        self._chunk_rows = lru_cache(maxsize=1 << 14)(self._look_up)

    def rows(self, said: str) -> bytes:
        """The row of each of a text's `own_words`, as native unsigned 16-bit integers. Empty if there is no word."""
        if not _LETTER.search(said):
            return b""
        return b"".join(map(self._chunk_rows, said.split()))

    def _look_up(self, chunk: str) -> bytes:
        rows = array("H")
        for word in words_of(chunk):
            row = self._rows.get(word_key(word))
            if row:
                rows.append(row)
            elif "\u3400" <= word[0] <= "\u9fff":
                rows.extend(self._segment(word))
            else:
                rows.append(self._longest_prefix(word[:_LONGEST_WORD], _SHORTEST_STEM)[0])
        return rows.tobytes()

    def _segment(self, run: str) -> Iterator[int]:
        """The rows of a run of Chinese, which has no spaces. The longest known word is taken each time."""
        start = 0
        while start < len(run):
            row, length = self._longest_prefix(run[start : start + _LONGEST_HAN_WORD], 1)
            start += length
            yield row

    def _longest_prefix(self, word: str, shortest: int) -> tuple[int, int]:
        for length in range(len(word), shortest - 1, -1):
            row = self._rows.get(word_key(word[:length]))
            if row:
                return row, length
        return UNKNOWN, 1
