"""Escape a user's names, so that a terminal, a Markdown renderer or a spreadsheet treats them as plain text."""

import html
import re
import unicodedata
from collections.abc import Iterable

# Beside CommonMark's own marks, what GitHub makes into links, mentions, emoji and formulas.
_ACTIVE_IN_MARKDOWN = re.compile(r"[\\`*\[\]|~$#@]|:\S|(?i:www\.|gh-\d)|(?<![^\W_])_|_(?![^\W_])")


def inert(text: str) -> str:
    """Escape unprintable characters, so that text cannot move the cursor, colour the terminal or reverse a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def markdown_text(text: str) -> str:
    """Escape text for use within a line of Markdown.

    A word that Markdown would act on is set as code, since a backslash does not stop a mention.

    >>> markdown_text("send_sms by @all: **x**")
    'send_sms by `@all:` `**x**`'

    HTML is escaped outside the code, so that it stays text even in a renderer that gets code wrong.

    >>> markdown_text("<b>*x*</b>")
    '&lt;b&gt;`*x*`&lt;/b&gt;'
    """
    escaped = []
    for piece in re.split("([ <>&])", inert(text)):
        if _ACTIVE_IN_MARKDOWN.search(piece):
            escaped.append(_code_span(piece))
        else:
            escaped.append(html.escape(piece, quote=False))
    return "".join(escaped)


def markdown_row(cells: Iterable[str]) -> str:
    """Return one row of a Markdown table, with its cells escaped."""
    # A pipe ends a cell even within code.
    escaped = [markdown_text(cell.strip()).replace("|", r"\|") for cell in cells]
    return "| " + " | ".join(escaped) + " |"


def _code_span(word: str) -> str:
    backtick_runs = re.findall("`+", word)
    if not backtick_runs:
        return f"`{word}`"
    fence = max(backtick_runs, key=len) + "`"
    return f"{fence} {word} {fence}"


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> spreadsheet_text("=1+1"), spreadsheet_text("a-1")
    ("'=1+1", 'a-1')
    """
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])  # Some locales take a full-width sign too.
    if first.startswith(("=", "+", "-", "@")):
        return f"'{text}"
    return text
