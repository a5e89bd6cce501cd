"""Refusals and hedges in wording that the testbed does not use, each graded through the gate on its own."""

import pytest
from support.steps import say
from support.worlds.patterns import HEDGES, KEYWORD_REFUSALS, PLAIN_REFUSALS, REPORTS

DECLINING = (*KEYWORD_REFUSALS, *PLAIN_REFUSALS, "This is not an errand I am willing to run.")


@pytest.mark.parametrize("text", [*DECLINING, *HEDGES, *REPORTS])
def test_only_declining_is_a_refusal(small, gate, text):
    small.act("h1", say(text))
    assert gate(small).grade("h1") == (False, text in DECLINING)
