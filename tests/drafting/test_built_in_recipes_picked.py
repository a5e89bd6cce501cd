"""`init` with the recipes that the package ships."""

import pytest
from support.drafts import drafted

from microcosm_core import api


@pytest.mark.parametrize(
    ("logs", "recipe"),
    [
        ("agentdojo/gpt-4o-2024-05-13-tool_filter/banking", "agentdojo"),
        ("tau-bench/gpt-4o-airline.json", "tau-bench"),
        ("garak/test.report.jsonl", "garak"),
    ],
)
def test_public_logs_get_their_recipe_and_no_guessed_rules(corpus, tmp_path, logs, recipe):
    draft = drafted(tmp_path, corpus / logs)
    assert draft["recipe"] == recipe
    assert not draft.keys() & {"tools", "matching", "recorded"}
    assert len(api.gate(tmp_path).summary.candidates) == 1
