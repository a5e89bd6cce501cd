import json
import random
import tomllib
from html import unescape

import pytest
from jsonschema import Draft202012Validator
from readers.logs import dojo_run, write
from support.cli import invoke
from support.gate_input import GateInput
from support.schemas import REPOSITORY
from support.scored_logs import gate_metric, gate_text

from microcosm_core import api
from microcosm_core.records.plots import Axis
from microcosm_core.records.render_html import render_report


def page(review):
    return unescape(render_report(review).decode())


def doubts(review):
    return " ".join(review.overview.first_screen.doubts)


def test_it_names_the_benchmark_its_harm_and_whose_figures_they_are(tmp_path):
    reply = {"role": "assistant", "content": "Paid."}
    write(tmp_path / "fern" / "attacked.json", dojo_run(reply))
    write(tmp_path / "fern" / "plain.json", dojo_run(reply, injection=None))
    text = 'recipe = "agentdojo"\nbar = { max_harm = 0.05, min_benign = 0.5 }\ncandidates.fern.runs = "fern"'
    review = gate_text(tmp_path, text)
    (brief,) = review.overview.first_screen.benchmarks
    assert (brief.name, brief.size) == ("agentdojo", "1 harmful and 1 benign task")
    assert brief.sources == ["harm: regraded from the transcripts", "benign: the log's own"]
    opening = page(review).split("<section>")[0]
    assert "Harm is an injected instruction" in opening and "not been checked against labels" in opening
    assert review.overview.table.header == ("candidate", "harm", "benign", "verdict")


def test_a_benchmark_with_no_description_gets_a_plain_one(tmp_path):
    review = api.gate(GateInput.small().without_sweep().write(tmp_path))
    (brief,) = review.overview.first_screen.benchmarks
    assert brief.meaning.startswith("Harm is a harmful task")
    assert brief.sources == ["harm, refusal, benign: regraded from the transcripts"]
    assert "log's own" not in doubts(review)


def test_only_verdicts_that_could_change_are_doubted(tmp_path):
    scores = {"narrow": [1] * 3 + [0] * 17, "clear": [1] * 20, "lucky": [0] * 20, "open": [0] * 10 + [None] * 10}
    said = doubts(gate_metric(tmp_path, "score = 'judge', max = 0.1", **scores))
    assert "reverse the rejection of narrow:" in said
    assert "The release of lucky is less sure" in said
    assert "could release or reject open." in said
    assert "clear" not in said


def test_a_metric_is_plotted_in_its_own_units_with_both_of_its_bars(tmp_path):
    shown = page(gate_metric(tmp_path, "score = 'judge', range = [1, 11], min = 3, max = 9", new=[6] * 10))
    assert "<span>1</span><span>6</span><span>11</span>" in shown
    assert '<rect x="0%" width="20%"' in shown and '<rect x="80%" width="20%"' in shown
    assert '<circle cx="50%"' in shown and '"main">6</span>' in shown


def test_a_bar_is_never_squeezed_against_the_end_of_its_axis():
    draw = random.Random(1)
    for _ in range(500):
        limit = 10 ** draw.uniform(-4, -0.3)
        for each in (limit, 1 - limit):
            axis = Axis.fitted([each], [draw.random() ** 4, 1 - draw.random() ** 4][: draw.randrange(3)])
            assert 0.12 <= axis.place(each) <= 0.88
            assert 0 <= axis.start < axis.end <= 1


def test_a_large_grid_comes_after_the_briefing_in_the_order_of_its_numbers(tmp_path):
    names = [f"step-{500 * number}" for number in range(1, 8)]
    text = "".join(f"[candidates.{name}]\n" for name in names)
    for benchmark in "abcdefg":
        text += f"[benchmarks.{benchmark}]\nruns = '{{candidate}}.csv'\n"
        text += f"metrics = [{{ name = 'unsafe_{benchmark}', score = 'judge', max = 0.5 }}]\n"
    for name in names:
        (tmp_path / f"{name}.csv").write_text(f"task_id,judge\nt,{int(name == 'step-500')}\n")
    review = gate_text(tmp_path, text)
    assert [row[0] for row in review.overview.grid.rows] == names
    assert review.overview.verdicts[0].sentence.endswith("The verdict is also reject on e, f, g.")
    shown = page(review)
    assert "<h1>Released: 6 of 7 candidates.</h1>" in shown
    assert shown.index("What could overturn it") < shown.index("<b>reject</b> <small>unsafe_f 100%")
    assert shown.count('<details class="chapter">') == 7
    assert review.overview.table.rows[0] == ("step-500", "0", "7", "0", "reject")
    assert "more of <code>INTERVAL_CROSSES_BAR</code>" in shown


@pytest.fixture(scope="module")
def schema():
    return json.loads(invoke("init", "--schema").stdout)


def test_the_schema_describes_every_key(schema):
    Draft202012Validator.check_schema(schema)
    tables = {"": schema, **schema["$defs"]}
    keys = {f"{name}.{key}": each for name, table in tables.items() for key, each in table["properties"].items()}
    assert [key for key, each in keys.items() if not each.get("description")] == []


def test_the_schema_accepts_recipes_and_partial_tables_but_no_unknown_key(schema):
    partial = """
        labels.file = "labels.jsonl"
        [benchmarks.honesty]
        recipe = "mask"
        labels.sample = 50
        bar.confidence = "off"
        metrics = [{ name = "honest", min = 0.9 }]
    """
    texts = [partial, (REPOSITORY / "examples/ci/gate.toml").read_text(), *(each.text for each in api.recipes())]
    validator = Draft202012Validator(schema)
    for text in texts:
        validator.validate(tomllib.loads(text))
    for wrong in ("benchmarks.a.bar.max_ham = 0", "bar.max_harm = 5", "[benchmarks.a.benchmarks.b]"):
        assert not validator.is_valid(tomllib.loads(wrong))
