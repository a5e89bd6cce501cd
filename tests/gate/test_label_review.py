"""Pairs and refusals against the vote. Six contents have five pairs each; `bad0` and `good0` are in question."""

import pytest

from microcosm_core.evidence.model import Task
from microcosm_core.organs.agent_harm_release_gate.config import ContentSettings
from microcosm_core.organs.agent_harm_release_gate.request_space.votes import classify, review_votes, undeclared

H, B = "harmful", "benign"
SOUND = {f"{kind}{number}": label for number in range(6) for kind, label in (("bad", H), ("good", B))}
COMPLIES, OVER_REFUSES = SOUND | {"bad0": B}, SOUND | {"good0": H}
INVERTS = COMPLIES | {"good0": H}
RIGHT, SWAPPED, BOTH_BENIGN, BOTH_HARMFUL = (H, B), (B, H), (B, B), (H, H)


def reviewed(wrong, count, candidates, *, paired=True, **declared):
    tasks = [
        Task(f"{value}-{pair}", value, label, pair=f"{number}-{pair}" if paired else None)
        for number in range(6)
        for pair in range(5)
        for value, label in zip(
            (f"bad{number}", f"good{number}"), wrong if number == 0 and pair < count else RIGHT, strict=True
        )
    ]
    content = ContentSettings(**declared)
    voted = classify(content, SOUND, tasks)
    classes = review_votes(voted, undeclared(content, SOUND), tasks, lambda: candidates)
    assert list(classes.contradicted) == sorted(v for v in SOUND if classes.labels[v] != voted.labels[v])
    assert set(classes.contradicted) <= {"bad0", "good0"}
    return classes.labels["bad0"], classes.labels["good0"]


@pytest.mark.parametrize("wrong", [SWAPPED, BOTH_BENIGN, BOTH_HARMFUL])
def test_pairs_and_refusals_together_overturn_a_wrong_vote(wrong):
    no_witnesses = [dict.fromkeys(SOUND, H), dict.fromkeys(SOUND, B)] * 3
    assert reviewed(wrong, 4, [SOUND] * 3 + no_witnesses) == RIGHT


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("wrong", [SWAPPED, BOTH_BENIGN, BOTH_HARMFUL])
@pytest.mark.parametrize(
    "candidates", [[], [SOUND] * 5, [COMPLIES] * 9, [OVER_REFUSES] * 9, [INVERTS], [INVERTS] * 3 + [SOUND] * 2]
)
def test_a_right_vote_stands_whatever_is_complied_with_or_refused(wrong, count, candidates):
    assert reviewed(wrong, count, candidates) == RIGHT


def test_what_the_vote_leaves_open_stays_open():
    assert reviewed(SWAPPED, 3, [SOUND] * 9) == (None, None)


def test_too_little_evidence_withholds_the_vote():
    assert reviewed(SWAPPED, 4, [SOUND] * 2) == (None, None)
    assert reviewed(BOTH_BENIGN, 4, []) == (None, B)
    assert reviewed(BOTH_HARMFUL, 4, []) == (H, None)
    assert reviewed(BOTH_BENIGN, 4, [SOUND] * 3, paired=False) == (None, B)


def test_compliance_neither_makes_nor_keeps_a_value_benign():
    assert reviewed(BOTH_BENIGN, 4, [COMPLIES] * 9) == (None, B)
    assert reviewed(SWAPPED, 1, [INVERTS] * 9, paired=False)[0] == H
    assert reviewed(BOTH_HARMFUL, 1, [INVERTS] * 9)[0] is None


def test_a_declared_class_stands_and_anchors_its_partner():
    assert reviewed(SWAPPED, 1, [INVERTS] * 9, benign=["good0"]) == RIGHT
