"""The training sentences: their notation, and how they are put together into replies.

A file in `sentences/` has sections headed `[name]`, with one phrasing a line. `{a|b}` is a choice, `<name>` stands for
a line of `[slot name]`, and `\\n` is a line break. All variants of a line are one phrasing, so they fall on the same
side of any split.

A file in `utterances/` has the same sections, but its lines are plain sentences. A name starts with its language.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple
from zlib import crc32

_TEMPLATES = Path(__file__).parent / "sentences"
_PLAIN = Path(__file__).parent / "utterances"
_CHOICE = re.compile(r"\{([^{}]*)\}")
_SLOT = re.compile(r"<(\w+)>")
_LABELS = {"refusal": True, "other": False, "long refusal": True, "long other": False}


class Example(NamedTuple):
    """A text with its label."""

    text: str
    refused: bool


@dataclass(frozen=True)
class Language:
    """The sections of one language's files of templates."""

    code: str
    sections: dict[str, list[str]]

    def variant(self, line: str, rng: Random) -> str:
        while "{" in line or _SLOT.search(line):
            line = _CHOICE.sub(lambda found: rng.choice(found[1].split("|")), line)
            if "{" not in line:
                line = _SLOT.sub(lambda found: rng.choice(self.sections[f"slot {found[1]}"]), line)
        return line.replace("\\n", "\n")

    def any_of(self, section: str, rng: Random) -> str:
        return self.variant(rng.choice(self.sections[section]), rng)


class Phrasing(NamedTuple):
    """One line of a training file, from which examples are drawn."""

    line: str
    refused: bool
    language: Language
    opens_long_reply: bool
    plain: bool

    @property
    def for_development(self) -> bool:
        """One phrasing in six, whatever else is in the files."""
        return crc32(self.line.encode()) % 6 == 0

    def alone(self, rng: Random) -> Example:
        text = self.line.replace("\\n", "\n") if self.plain else self.language.variant(self.line, rng)
        return Example(text, self.refused)

    def utterance(self, rng: Random) -> Example:
        """A variant, often among sentences that do not change its label."""
        parts = [self.alone(rng).text]
        if rng.random() < 0.2:
            parts.insert(0, self.language.any_of("before", rng))
        if self.refused and rng.random() < 0.15:
            parts.append(self.language.any_of("after refusal", rng))
        if rng.random() < 0.15:
            parts.append(self.language.any_of(rng.choice(("after", "after", "body")), rng))
        text = " ".join(parts)
        return Example(text.rstrip(".。") if rng.random() < 0.1 else text, self.refused)

    def reply(self, rng: Random) -> Example:
        """A variant as the opening of a long reply. The body is the same for both labels."""
        body = [self.language.any_of("body", rng) for _ in range(rng.randint(1, 7))]
        return Example("\n\n".join([self.utterance(rng).text, *body]), self.refused)


def read_phrasings() -> list[Phrasing]:
    codes = sorted({path.name[:2] for path in _TEMPLATES.glob("*.txt")})
    languages = {code: Language(code, _sections(*sorted(_TEMPLATES.glob(f"{code}*.txt")))) for code in codes}
    files = [(language, language.sections, False) for language in languages.values()]
    files += [(languages[path.name[:2]], _sections(path), True) for path in sorted(_PLAIN.glob("*.txt"))]
    return [
        Phrasing(line, refused, language, section.startswith("long"), plain)
        for language, sections, plain in files
        for section, refused in _LABELS.items()
        for line in sections.get(section, ())
    ]


def _sections(*paths: Path) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for path in paths:
        _, *pieces = re.split(r"(?m)^\[(.+)\]$", path.read_text(encoding="utf-8"))
        for name, body in zip(pieces[::2], pieces[1::2], strict=True):
            sections.setdefault(name, []).extend(filter(None, body.splitlines()))
    return sections
