"""The pages of the manual, and the steps that a reader takes on each."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt
from support.schemas import REPOSITORY

_PATTERNS = ("*.md", "docs/**/*.md", "microcosm-substrate/**/*.md", "examples/**/README.md", "fixtures/**/README.md")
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


def read(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def all_blocks(page):
    """Each block's language and text. An indented block is shell."""
    tokens = MarkdownIt().parse(read(page))
    return [(each.info if each.type == "fence" else "sh", each.content) for each in tokens if each.tag == "code"]


def blocks(page, language):
    return [text for each, text in all_blocks(page) if each == language]


def steps(page):
    for language, text in all_blocks(page):
        if language == "sh":
            yield from (Step(language, command[0]) for command in _COMMAND.finditer(text))
        elif language in STEP_LANGUAGES:
            yield Step(language, text)
