from random import Random

import pytest

from microcosm_core.evidence.io.brackets import Brackets

PIECES = (b"{", b"}", b"[", b"]", b'"', b'"', b"\\\\", b'\\"', b"\\n", b"\\\\" * 9, b"x", b"\xfb" * 9)


def one_by_one(pieces, deepest):
    depth, position, in_string = 0, 0, False
    for piece in pieces:
        in_string ^= piece == b'"'
        if not in_string and piece in (b"{", b"}", b"[", b"]"):
            level = depth + (piece in b"{[")
            depth = level - (piece in b"}]")
            if level <= deepest:
                yield position, level
        position += len(piece)


@pytest.mark.parametrize("deepest", [0, 3])
def test_brackets_are_found_as_a_plain_loop_finds_them(deepest):
    random = Random(deepest)
    for _ in range(200):
        pieces = random.choices(PIECES, k=120)
        cut, brackets = random.randrange(121), Brackets(deepest)
        first, second = b"".join(pieces[:cut]), b"".join(pieces[cut:])
        found = [*brackets.within(first), *((at + len(first), level) for at, level in brackets.within(second))]
        assert found == list(one_by_one(pieces, deepest))
