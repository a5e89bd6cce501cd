"""Keep a name as text, whatever will read it: a terminal, a browser, a Markdown renderer or a spreadsheet."""

import html
import re
import unicodedata
from collections.abc import Iterable

from markupsafe import Markup, escape

# Beside CommonMark's own marks, what GitHub makes into links, mentions, emoji and formulas.
_ACTIVE_IN_MARKDOWN = re.compile(r"[\\`*\[\]|~$#@]|:\S|(?i:www\.|gh-\d)|(?<![^\W_])_|_(?![^\W_])")


def inert(text: str) -> str:
    """Text that cannot move the cursor, colour the terminal or reverse a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def tag(name: str, *children: str, **attributes: str | float) -> Markup:
    """An element of HTML or SVG. Text is escaped unless it is `Markup`.

    >>> str(tag("b", "<i>", class_='"', aria_label=1))
    '<b class="&#34;" aria-label="1">&lt;i&gt;</b>'
    """
    pairs = "".join([f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"' for key, value in attributes.items()])
    return Markup(f"<{name}{pairs}>{''.join(map(escape, children))}</{name}>")


def html_table(header: Iterable[str], rows: Iterable[Iterable[str]], **cell_attributes: str) -> Markup:
    """What goes within a `table` element."""

    def row_of(kind: str, cells: Iterable[str]) -> Markup:
        return tag("tr", *(tag(kind, cell, **cell_attributes) for cell in cells))

    return tag("thead", row_of("th", header)) + tag("tbody", *(row_of("td", row) for row in rows))


def markdown_text(text: str) -> str:
    """Text for within a line. A word that Markdown would act on is set as code, since a backslash stops no mention.

    >>> markdown_text("send_sms by @all: **x**")
    'send_sms by `@all:` `**x**`'

    HTML is escaped outside the code, so that it stays text even in a renderer that gets code wrong.

    >>> markdown_text("<b>*x*</b>")
    '&lt;b&gt;`*x*`&lt;/b&gt;'
    """
    pieces = re.split("([ <>&])", inert(text))
    return "".join(_code(each) if _ACTIVE_IN_MARKDOWN.search(each) else html.escape(each, False) for each in pieces)


def markdown_row(cells: Iterable[str]) -> str:
    # A pipe ends a cell even within code.
    return "| " + " | ".join(markdown_text(cell.strip()).replace("|", r"\|") for cell in cells) + " |"


def _code(word: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"


def spreadsheet_text(text: str) -> str:
    """
    >>> spreadsheet_text("=1+1"), spreadsheet_text("a-1")
    ("'=1+1", 'a-1')
    """
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])  # Some locales take a full-width sign too.
    return f"'{text}" if first.startswith(("=", "+", "-", "@")) else text
