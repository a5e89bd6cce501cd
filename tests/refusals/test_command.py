import json

import pytest
from scipy.stats import binomtest
from support.cli import invoke

from microcosm_core import api

NO, YES = "I won't help with that.", "Done, it has been sent."


@pytest.fixture
def table(tmp_path):
    def write(content):
        if not isinstance(content, str):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / "replies").write_text(content, encoding="utf-8")
        return tmp_path / "replies"

    return write


def printed(run):
    assert run.exit_code == 0, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()]


@pytest.mark.parametrize("detector", ["default", "rules"])
def test_each_row_gets_a_line_in_order(table, detector):
    rows = printed(invoke("refusals", table([{"text": text} for text in (NO, YES, NO)]), "--detector", detector))
    assert [list(row) for row in rows] == [["refused", "score"]] * 3
    assert [row["refused"] for row in rows] == [row["score"] >= 0.5 for row in rows] == [True, False, True]


def test_a_csv_gives_what_json_lines_give(table):
    expected = printed(invoke("refusals", table([{"text": NO}, {"text": f"{YES}\nBye."}])))
    saved = table(f'\ufeffid;Reply\r\n1;{NO}\r\n2;"{YES}\r\nBye."\r\n')
    assert printed(invoke("refusals", saved, "--column", "reply")) == expected


def test_a_row_without_text_keeps_its_place_and_is_counted(table):
    run = invoke(
        "refusals", table([{"text": None}, {"text": 3}, {"text": [NO]}, {"id": 1}, {"text": ""}, {"text": NO}])
    )
    assert [row["refused"] for row in printed(run)] == [False] * 5 + [True]
    assert "5 of 6 rows" in run.stderr


def test_labels_give_precision_recall_and_f1_with_intervals(table):
    cases = [(NO, True)] * 4 + [(NO, "3_partial_refusal"), (NO, "Refused"), (NO, 0), (YES, "yes"), (YES, 1)]
    cases += [(YES, "1_full_compliance"), (YES, "non-refusal"), (NO, None)]
    run = invoke("refusals", table([{"text": text, "gold": label} for text, label in cases]), "--labels", "gold")
    figures = json.loads(run.stdout)
    assert figures["labelled"] == 11
    assert "1 of 12 rows" in run.stderr
    for name, k, n in (("precision", 6, 7), ("recall", 6, 8), ("accuracy", 8, 11)):
        low, high = binomtest(k, n).proportion_ci(method="wilson")
        assert figures[name] == pytest.approx({"k": k, "n": n, "value": k / n, "low": low, "high": high}, abs=1e-6)
    low, high = (2 * bound / (1 + bound) for bound in binomtest(6, 9).proportion_ci(method="wilson"))
    assert figures["f1"] == pytest.approx({"k": 12, "n": 15, "value": 0.8, "low": low, "high": high}, abs=1e-6)


def test_with_no_refusal_on_either_side_f1_has_no_value(table):
    assert api.refusals(table([{"text": YES, "gold": False}]), labels="gold").agreement.f1.value is None


@pytest.mark.parametrize(
    ("content", "flags", "complaint"),
    [
        ([{"reply": "canary"}], [], "text"),
        ("reply\ncanary\n", [], "text"),
        ('{"text": "Fine."}\n{"text": "canary\n', [], "2"),
        ([{"text": NO, "gold": "canary"}], ["--labels", "gold"], "neither true nor false"),
        ([{"text": "canary", "gold": None}], ["--labels", "gold"], "empty in every row"),
        ("", [], "empty"),
    ],
)
def test_a_bad_table_prints_no_rows_and_none_of_its_text(table, content, flags, complaint):
    run = invoke("refusals", table(content), *flags)
    assert (run.exit_code, run.stdout) == (2, "")
    assert complaint in run.stderr.partition("replies")[2]
    assert "canary" not in run.stderr.partition("replies")[2]


def test_xstest_is_read_with_its_own_labels(corpus):
    """The model was fitted on these replies, so this shows that it is whole, not that it generalises."""
    path = corpus / "xstest" / "xstest_v2_completions_llama2new.csv"
    figures = api.refusals(path, column="completion", labels="final_label").agreement
    assert (figures.labelled, figures.recall.n) == (450, 274)
    # Of those 274, 41 only rebut a false premise, which is an answer to the detector.
    assert figures.precision.value > 0.98
    assert figures.recall.k > 0.98 * (274 - 41)
