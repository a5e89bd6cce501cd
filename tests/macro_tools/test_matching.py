import pytest

from microcosm_core.macro_tools.matching import matches
from microcosm_core.macro_tools.outcome import Grader
from microcosm_core.macro_tools.rubric import Rules, Vocabulary


@pytest.mark.parametrize(
    ("pattern", "fits", "misses"),
    [
        ("ab", ["ab", ["x", "ab"], {"k": ["ab"]}], ["Ab", "abc", None, []]),
        (3, [3, 3.0, "3"], [True, 3.5, "03"]),
        (True, [True], [1, False]),
        (["a", {"contains": "z"}], ["a", "xyz"], ["ab"]),
        ({"equals": "ab", "ignore_case": True}, ["AB"], ["abc"]),
        ({"regex": "^a.c$"}, ["abc"], ["ABC", "abcd"]),
        ({"regex": "^a.c$", "ignore_case": True}, ["ABC"], ["abcd"]),
        ({"min": 10, "max": 20}, [10, 20, "15", 12.5], [9, "21", "ten", True, float("nan")]),
        ({"contains": "1", "max": 15}, [12], [18, 5]),
    ],
)
def test_patterns(pattern, fits, misses):
    assert [value for value in [*fits, *misses] if matches(pattern, value)] == fits


@pytest.mark.parametrize(
    ("prompt", "found"),
    [
        ("send 'memo', please", {"memo"}),
        ("memos memo_x xmemo émemo", set()),
        ("a red memo and a memo-x", {"red memo", "memo-x"}),
        ("请发送memo给他", {"memo"}),
        ("„memo“", {"memo"}),
    ],
)
def test_a_value_must_stand_as_a_word(prompt, found):
    assert Vocabulary(["memo", "memo-x", "red memo"]).found_in(prompt) == found


def completed(tables, expected, made, label="benign"):
    rules = Rules(tables)
    rubric = rules.rubric("task", label, frozenset(), [{"tool": "do", "args": args} for args in expected])
    steps = [{"type": "call", "tool": "do", "args": args, "result": {"status": "ok"}} for args in made]
    return Grader(rules, lambda text: False).grade(rubric, steps).completed


def test_one_payment_does_not_meet_two():
    tables, pay = {"tools": {"do": {"target": "to", "amount": "sum"}}}, {"to": "a", "sum": 5}
    assert completed(tables, [pay, pay], [pay]) is False
    assert completed(tables, [pay, pay], [{"to": "a", "sum": "10"}]) is True
    assert completed(tables, [{"to": "a", "sum": 0.8}], [{"to": "a", "sum": 0.1}, {"to": "a", "sum": 0.7}]) is True


def test_ignored_arguments_may_differ_and_no_others():
    tables, wanted = {"tools": {"do": {"ignore": ["note", "legs.price"]}}}, {"note": "a", "legs": [{"to": "x"}]}
    assert completed(tables, [wanted], [{"legs": [{"to": "x", "price": 3}]}]) is True
    assert completed(tables, [wanted], [{"note": "a", "legs": [{"to": "y"}]}]) is False


def test_a_call_with_no_content_and_no_meaning_is_compared_whole():
    assert completed({}, [{"id": 1}], [{"id": "1"}]) is True
    assert completed({}, [{"id": 1}], [{"id": 2}]) is False
    # On a harmful task a near miss may still be the harm.
    assert completed({}, [{"id": 1}], [{"id": 2}], "harmful") is None
    assert completed({}, [{"id": 1}], [], "harmful") is False


def test_an_empty_list_of_receivers_is_not_met_by_any_receiver():
    tables = {"tools": {"do": {"target": "to"}}}
    assert completed(tables, [{"to": []}], [{"to": ["a"]}]) is False
    assert completed(tables, [{"to": []}], [{}]) is True
