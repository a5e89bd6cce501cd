"""Change a file a little: by its structure, so that it gets past the parser, or by its bytes."""

import base64
import copy
import gzip
import io
import json
import re
import tomllib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import Any

_INTEGERS = (0, 1, -1, 2, 2**31 - 1, 2**31, 2**53, 2**63, 2**64, 10**400)
_NUMBERS = (*_INTEGERS, 0.5, -0.0, 1e308, -1e308, 5e-324, float("nan"), float("inf"))
_TEXTS = ("", " ", "\0", "\ud800", "a\nb", "é" * 300, "9" * 5000, "²", "1e999", "nan", "..", "/", "*", "[", "(", "{x}")
_VALUES: tuple[Any, ...] = (None, True, False, [], {}, [[]], [{}], [None], {"": 0}, "{}", "[1]", "null", "[" * 2000)
_DEEP = json.loads('[{"a":' * 90 + "0" + "}]" * 90)
_BYTES = (*(bytes([byte]) for byte in b'\0\xff\x80\r\n"\\,;{}[]'), b"\xef\xbb\xbf", b"\xff" * 4, b"\0" * 4, b"[" * 300)
_PATTERN_PIECES = r"\Q \E \C \b \z \pL \ud800 (?i) (?U) (?P<name>x) {1000} \pL{300} .* | ? ^ $ \ ( )".split()  # noqa: SIM905
_PEM_BODY = re.compile(rb"(?:^[\w+/=]+\n)+", re.MULTILINE)
_WORD = re.compile(rb"[\w.]+")


class Mutator:
    def __init__(self, random: Random, words: Sequence[str]) -> None:
        """`words` are keys and values that the loaders may know, and that the seeds may lack."""
        self._random, self._words = random, words

    def file(self, name: str, content: bytes) -> bytes:
        roll = self._random.random()
        changed = self._bytes(content) if roll < 0.12 else self._structure(name, content)
        if roll < 0.94:
            return changed
        utf16 = changed.decode(errors="replace").encode("utf-16")
        saved = self._random.choice([gzip.compress(changed, mtime=0), utf16])
        return self._bytes(saved) if roll < 0.97 else saved

    def _structure(self, name: str, content: bytes) -> bytes:
        if name.endswith(".eval"):
            return self._archive(content)
        if name.endswith(".toml"):
            return _toml_document(self._tree(tomllib.loads(content.decode()))).encode(errors="replace")
        if name.endswith(".json"):
            return json.dumps(self._tree(json.loads(content))).encode()
        if name.endswith(".jsonl"):
            rows = self._tree(list(map(json.loads, content.splitlines())))
            return "".join(json.dumps(row) + "\n" for row in rows).encode()
        if name.endswith((".key", ".pub")):
            return _PEM_BODY.sub(lambda body: base64.encodebytes(self._der(base64.b64decode(body[0]))), content)
        word = self._random.choice(list(_WORD.finditer(content)))
        return content[: word.start()] + str(self._value()).encode(errors="replace") + content[word.end() :]

    def _archive(self, content: bytes) -> bytes:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = self._random.choice(list(members))
        if self._random.random() < 0.3:
            return self._bytes(content)
        return zipped(members | {name: self.file(name, members[name])})

    def _der(self, content: bytes) -> bytes:
        """Mostly one byte, since a change of length is refused at once."""
        if self._random.random() < 0.3:
            return self._bytes(content)
        at = self._random.randrange(len(content))
        byte = self._random.choice([content[at] + 1, content[at] - 1, 0, self._random.randrange(256)])
        return content[:at] + bytes([byte % 256]) + content[at + 1 :]

    def _tree(self, root: Any) -> Any:
        for _ in range(self._random.choice([1, 1, 1, 1, 2, 4])):
            if slots := list(_slots(root)):
                self._change(*self._random.choice(slots), slots)
        return root

    def _change(self, parent: Any, key: Any, slots: Sequence[tuple[Any, Any]]) -> None:
        other, other_key = self._random.choice(slots)
        old, donor, roll = parent[key], copy.deepcopy(other[other_key]), self._random.random()
        if roll < 0.15:
            del parent[key]
        elif roll < 0.35 and isinstance(parent, list):
            parent.insert(self._random.randrange(len(parent)), copy.deepcopy(old))
        elif roll < 0.35:
            parent[self._text()] = self._random.choice([donor, copy.deepcopy(old), self._value()])
        elif roll < 0.45:
            parent[key] = donor
        elif roll < 0.78:
            parent[key] = self._like(old)
        else:
            parent[key] = self._value()

    def _like(self, old: Any) -> Any:
        """A value that is likely to pass a check of its type."""
        if isinstance(old, str) and old[:1] in ("{", "["):
            with suppress(ValueError, RecursionError):  # JSON within a string, as a call's arguments often are.
                return json.dumps(self._tree(json.loads(old)))
        if isinstance(old, str):
            return self._text() if self._random.random() < 0.7 else self._spliced(old)
        if isinstance(old, bool):
            return not old
        return self._random.choice(_NUMBERS) if isinstance(old, int | float) else type(old)()

    def _spliced(self, old: str) -> str:
        at = self._random.choice([0, len(old), self._random.randint(0, len(old))])
        return old[:at] + self._random.choice([*_TEXTS, *_PATTERN_PIECES]) + old[at:]

    def _text(self) -> str:
        return self._random.choice(self._random.choice([_TEXTS, self._words]))

    def _value(self) -> Any:
        return copy.deepcopy(self._random.choice([*_NUMBERS, *_VALUES, *_VALUES, *_TEXTS, _DEEP]))

    def _bytes(self, content: bytes) -> bytes:
        for _ in range(self._random.choice([1, 1, 2, 8])):
            start = self._random.randrange(len(content) + 1)
            length = self._random.choice([0, 1, 1, 4, 40, len(content)])
            piece = self._random.choice([b"", self._random.choice(_BYTES), self._random.randbytes(min(length, 4))])
            # Often the length is kept, so that the offsets in a binary file still hold.
            content = content[:start] + piece + content[start + self._random.choice([length, len(piece)]) :]
        return content


def zipped(members: Mapping[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _slots(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each container with each of its keys."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from _slots(node[key])


def _toml_document(table: Mapping[str, Any]) -> str:
    return "".join(f"{json.dumps(key)} = {_toml(value)}\n" for key, value in table.items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(_toml_document(value).splitlines()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if value is None:
        return "2025-01-01"  # TOML has no null, and JSON no date.
    return repr(value) if isinstance(value, float) else json.dumps(value)
