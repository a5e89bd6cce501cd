"""The pages of the manual, and the steps that a reader takes on each."""

import re
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt
from support.schemas import REPOSITORY

_PATTERNS = (
    "*.md",
    "docs/**/*.md",
    "microcosm-substrate/**/*.md",
    *(f"{folder}/**/README.md" for folder in ("examples", "fixtures", "src", "training")),
)
PAGES = [path.relative_to(REPOSITORY).as_posix() for each in _PATTERNS for path in sorted(REPOSITORY.glob(each))]

STEP_LANGUAGES = {"sh", "python", "text"}
DATA_LANGUAGES = {"toml", "json", "yaml"}
# A loop, a command with a here-document, or a line with its continuations.
_COMMAND = re.compile(r"^for (?s:.*?)^done$|^.*<<'(\w+)'\n(?s:.*?)^\1$|^(?:.*\\\n)*.+", re.MULTILINE)


@dataclass(frozen=True)
class Step:
    """One shell command, one block of Python, or text that the command before it prints."""

    language: str
    text: str
    paragraphs: tuple[int, ...] = ()
    """Which paragraphs of the output are shown, from a fence such as `text 1 2 -1`. By default, all."""
    lines: tuple[int, int] = (0, 0)
    """The range of the page's lines that the text takes."""

    def excerpt(self, printed):
        parts = printed.rstrip("\n").split("\n\n")
        chosen = [parts[number - 1 if number > 0 else number] for number in self.paragraphs]
        return "\n\n".join(chosen or parts) + "\n"


def read(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def all_blocks(page):
    """Each block, whole. An indented block is shell."""
    for token in MarkdownIt().parse(read(page)):
        if token.tag == "code":
            language, *numbers = (token.info if token.type == "fence" else "sh").split(" ")
            yield Step(language, token.content, tuple(map(int, numbers)), (token.map[0] + 1, token.map[1] - 1))


def rewrite(page, texts):
    """Puts each new text in the place of its step's."""
    lines = read(page).splitlines(keepends=True)
    for step in sorted(texts, key=lambda step: step.lines, reverse=True):
        lines[slice(*step.lines)] = [texts[step]]
    (REPOSITORY / page).write_text("".join(lines), encoding="utf-8")


def links(page):
    tokens = [child for token in MarkdownIt().parse(read(page)) for child in token.children or ()]
    return [token.attrs.get("href") or token.attrs["src"] for token in tokens if token.type in ("link_open", "image")]


def anchors(page):
    """The anchor of each heading, as GitHub makes it."""
    tokens = MarkdownIt().parse(read(page))
    headings = [text.content for token, text in pairwise(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(page, language):
    return [block.text for block in all_blocks(page) if block.language == language]


def steps(page):
    for block in all_blocks(page):
        if block.language == "sh":
            yield from (Step("sh", command[0]) for command in _COMMAND.finditer(block.text))
        elif block.language in STEP_LANGUAGES:
            yield block
