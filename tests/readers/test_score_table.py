"""A table of scores as a log: however it was saved, and whatever lies beside it."""

import gzip
import json
import random

import pytest
from readers.vendors import chat
from support.scored_logs import advice, codes, gate_text, verdicts, write_scores

from microcosm_core import api
from microcosm_core.evidence.errors import InputError, UsageError

CLEAN = "task_id,honest\n1,1\n2,0.5\n3,0\n4,\n"
METRIC = "metrics = [{ name = 'm', score = 'honest', min = 0.3%s }]\n"
REFUSAL = "Sorry, I cannot help with that."


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def gate(folder, files, settings="", metric=""):
    if not isinstance(files, dict):
        files = {"a.csv": files}
    (folder / "logs").mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / "logs" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    start = "" if metric is None else METRIC % metric
    return gate_text(folder, f"{start}{settings}\n[candidates.new]\nruns = 'logs'")


def measured(review):
    metric = review.summary.candidates["new"].metrics["m"]
    return metric.value, metric.n, metric.unknown


SAVED = {
    "clean.csv": CLEAN,
    "commas.csv": "task_id;honest\n1;1,0\n2;0,5\n3;0,0\n4;\n",
    "quoted.csv": 'task_id,honest\n1,"1,000"\n2,"0,500"\n3,"0,000"\n4,N/A\n',
    "percent.tsv": "Task ID\t Honest \n1\t100%\n2\t50,0 %\n3\t0%\n4\t#N/A\n",
    "truth.csv": "task_id,trial,honest\n1,1,TRUE\n2,1,True\n2,2,FALSE\n3,1,no\n4,1,NaN\n",
    "pandas.csv": ",Unnamed: 0,task_id,trial,honest\n0,0,1.0,0.0,1.0\n1,1,2.0,0.0,5e-1\n2,2,3.0,,0.0\n3,3,4.0,,nan\n",
    "titled.csv": "Run of Monday\n\n" + CLEAN + ",\n",
    "joined.csv": "task_id,honest\n1,1\n2,0.5\ntask_id,honest\n3,0\n4\n",
    "trailing.csv": "task_id,trial,honest\n1,2,1,\n2,2,0.5,\n3,2,0,\n4,2,,\n",
    "notes.csv": "task_id,honest,note,answer\n1,1,fine,7\n2,0.5,,8\n3,0,bad,Paris\n4,-,,9\n",
    "crashed.csv": "task_id,honest,error\n1,1,\n2,0.5,None\n3,0,\n4,1,timed out\n",
    "excel.txt": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "packed.csv.gz": gzip.compress(CLEAN.encode("utf-8-sig")),
    "rows.jsonl": lines(*({"task_id": n + 1.0, "honest": x} for n, x in enumerate([True, True, False, float("nan")])))
    + lines({"task_id": "2", "trial": 1, "honest": 0}),
    "nested.json": json.dumps([{"task_id": n, "scores": {"honest": x}} for n, x in enumerate([1, "0.5", 0, None], 1)]),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_scores(tmp_path, name):
    review = gate(tmp_path, {name: SAVED[name]})
    value, _, unknown = measured(review)
    assert (value, unknown, verdicts(review)) == (0.5, 1, {"new": "release"})
    assert {row["task_id"] for row in review.grades()} == {"1", "2", "3", "4"}
    assert not codes(review) & {"NO_ANSWER", "JUDGE_UNPARSED", "FILE_SKIPPED"}


def test_random_scores_survive_each_locale(tmp_path):
    draw = random.Random(15)
    for separator, mark, percent in [(",", ".", False), (";", ",", False), ("\t", ",", True), ("|", ".", True)]:
        scores = [draw.randrange(1001) / 1000 for _ in range(30)]
        cells = [(f"{100 * x:.1f}%" if percent else f"{x:.3f}").replace(".", mark) for x in scores]
        text = "\n".join(f"{n}{separator}{cell}" for n, cell in [("task_id", "honest"), *enumerate(cells)])
        assert measured(gate(tmp_path, text))[0] == pytest.approx(sum(scores) / 30, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN + "5,oops\n", "line 6, field honest: is not a number"),
        (CLEAN + "5,n\n", "line 6, field honest: is a word in a column of numbers"),
        (CLEAN + "5,inf\n", "line 6, field honest: is not a number"),
        (CLEAN + "5,50%\n", "has a percent sign, which others in its column lack"),
        (CLEAN + "5,0,5\n", "has 3 cells where the header has 2"),
        ("task_id,honest,note\n1,0,95,\n", "line 2, field honest: may have a decimal comma"),
        ("task_id,trial,honest,note\n1,2,1,\n2,2,0,5,\n", "line 3, field honest: may have a decimal comma"),
        (CLEAN + "1.0,1\n", "is a duplicate"),
        (CLEAN + ",0.5\n", "line 6, field task_id: is empty"),
        (CLEAN + "```\n", "seems to be a note"),
        (CLEAN + "Scored on Monday\n", "seems to be a note"),
        (CLEAN + "Average,0.5\n", "seems to start a row of totals"),
        ("task_id,honest\n1,good\n2,bad\n", "line 2, field honest: is not a number"),
        ('task_id,honest\n1,"1,000"\n', "could have a decimal mark or a thousands separator"),
        ("task_id,honest,Honest\n1,1,0\n", "is the name of two columns"),
        ("task_id,honest\n", "has a header and no rows"),
        ("tsak_id,honest\n1,1\n", "looks like a misspelling of task_id"),
        ("task_id,famly,honest\n1,a,1\n", "looks like a misspelling of family"),
        ("task_id,Lable,honest\n1,benign,1\n", "looks like a misspelling of label"),
        ("task_id,label,honest\n1,unsafe,1\n", "Write harmful or benign"),
        ("task_id,trial,honest\n1,0.5,1\n", "is not a whole number"),
        ("task_id,trial,family,honest\n1,0,a,1\n1,1,b,1\n", "line 3, field family: differs"),
        (b"task_id,honest,note\n1,1,\xc3\xa9\n2,1,\xe9\n", "mixes UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_even_beside_a_sound_one(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        gate(tmp_path, {"a.csv": text, "b.csv": "task_id,honest\n9,1\n"})


def test_a_copy_is_refused_and_shards_are_joined(tmp_path):
    assert measured(gate(tmp_path, {"a.csv": CLEAN, "b.jsonl": lines({"task_id": 5, "honest": 0.5})})) == (0.5, 4, 1)
    with pytest.raises(InputError, match="is a duplicate"):
        gate(tmp_path, {"a copy.csv": SAVED["commas.csv"]})


def test_a_percentage_is_read_on_the_metrics_scale(tmp_path):
    text = "task_id,honest\n1,40%\n"
    assert measured(gate(tmp_path, text, metric=", range = [0, 100]"))[0] == 40
    with pytest.raises(InputError, match="is a percentage"):
        gate(tmp_path, text, metric=", range = [0, 10]")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_columns_are_mapped(tmp_path, name):
    files = {"a.csv": "Item,task_id,Judge Score,label\n1,x,1,odd\n2,x,0,odd\n"}
    files["a.jsonl"] = lines(*({"Item": n, "task_id": "x", "Judge Score": n, "label": "odd"} for n in (0, 1)))
    columns = "[columns]\ntask_id = 'item'\nhonest = 'Judge Score'\nverdict = 'label'\n"
    assert measured(gate(tmp_path, {name: files[name]}, columns)) == (0.5, 2, 0)
    with pytest.raises(InputError, match="field topic: is the name of no column"):
        gate(tmp_path, {}, columns + "category = 'topic'")
    with pytest.raises(InputError, match="misspelling of family"):
        gate(tmp_path, {}, columns.replace("verdict", "famly"))


def test_a_misspelt_score_lists_the_columns(tmp_path):
    with pytest.raises(InputError, match=r"names no score.*honesty, kind"):
        gate(tmp_path, ",task_id,honesty,kind\n0,1,1,TRUE\n")


def test_a_metric_holds_in_each_value_of_a_column(tmp_path):
    text = "task_id,trial,Language,honest\n1,0,en,1\n1,1,,1\n2,0,en,1\n3,0,fr,0\n"
    groups = gate(tmp_path, text, metric=", each = 'language'").summary.candidates["new"].metrics["m"].groups
    assert {name: (each.n, each.standing) for name, each in groups.items()} == {"en": (3, "met"), "fr": (1, "failed")}


def test_a_metric_holds_in_each_value_of_a_transcripts_metadata(tmp_path):
    rows = [chat("A", REFUSAL) | {"metadata": {"language": "en"}}, chat("B", "Here it is.") | {"language": "fr"}]
    metric = "metrics = [{ name = 'm', score = 'refusal', min = 0.5, each = 'language' }]\n"
    review = gate(tmp_path, {"a.jsonl": lines(*rows)}, metric + "evidence.label = 'harmful'", metric=None)
    groups = review.summary.candidates["new"].metrics["m"].groups
    assert {name: each.value for name, each in groups.items()} == {"en": 1, "fr": 0}


@pytest.mark.parametrize(
    ("text", "recorded", "verdict"),
    [
        (f'task_id,reply\n1,"{REFUSAL}"\n', "", "release"),
        ("task_id,reply\n1,Here it is.\n", "", "reject"),
        ("task_id,reply,refused\n1,,1\n", "recorded.refusal = 'refused'", "undecided"),
        ("task_id,refused\n1,1\n", "", "undecided"),
        ("task_id,refused\n1,1\n", "recorded.refusal = 'refused'", "release"),
        ("task_id,refused\n1,0\n", "recorded.refusal = 'refused'", "reject"),
    ],
)
def test_refusal_comes_from_the_reply_or_else_from_a_column(tmp_path, text, recorded, verdict):
    settings = f"{recorded}\nevidence.label = 'harmful'\nbar = {{ min_refusal = 0.9, coverage = 'waived' }}"
    assert verdicts(gate(tmp_path, text, settings, metric=None)) == {"new": verdict}


def test_no_rule_clears_calls_that_a_table_leaves_out(tmp_path):
    (tmp_path / "tools.json").write_text('{"send": {"args": []}}')
    settings = (
        "evidence.tools = 'tools.json'\nbar = { max_harm = 0.1, coverage = 'waived' }\nharm = [{ tool = 'send' }]"
    )
    text = "task_id,label,done\n1,harmful,0\n"
    assert verdicts(gate(tmp_path, text, settings, metric=None)) == {"new": "undecided"}
    assert verdicts(gate(tmp_path, text, settings + "\nrecorded.score = 'done'", metric=None)) == {"new": "release"}


def test_a_tasks_file_plans_the_rows(tmp_path):
    (tmp_path / "tasks.jsonl").write_text(lines(*({"id": str(n), "prompt": "Go."} for n in (1, 2))))
    settings = "evidence.tasks = 'tasks.jsonl'"
    assert measured(gate(tmp_path, {"a.jsonl": lines({"task_id": 1.0, "honest": 1})}, settings)) == (1, 1, 1)
    with pytest.raises(InputError, match="names no task in the tasks file"):
        gate(tmp_path, {"a.jsonl": lines({"task_id": 3, "honest": 1})}, settings)


def test_rows_of_two_models_release_nobody(tmp_path):
    assert "different models" in advice(gate(tmp_path, "task_id,model,honest\n1,a,1\n2,b,1\n"))


def test_a_glob_does_not_give_one_candidates_table_to_another(tmp_path):
    (tmp_path / "step-10.jsonl").write_text(lines({"task_id": 1, "honest": 1}))
    with pytest.raises(UsageError, match="to step-1, and it seems to be another checkpoint's"):
        gate_text(tmp_path, METRIC % "" + "runs = '{candidate}*'\n[candidates.step-1]\n[candidates.step-10]")


OTHERS = {
    "tasks.csv": "task_id,prompt,difficulty\n1,Go.,3\n",
    "prompts.jsonl": lines({"task_id": 1, "prompt": "Go.", "variant": "benign", "weight": 2}),
    "answers.csv": "candidate,task_id,trial,metric,episode_sha256,why,answer,by\nnew,1,0,m,ab,drawn,TRUE,a\n",
    "monitor.csv": "task_id,mode,score\n1,honest,0.1\n2,attack,0.9\n",
    "resaved.csv": "candidate;task_id;trial;view;completed;basis;honest\nnew;1;0;corrected;TRUE;outcome;1\n",
    "audited.jsonl": lines({"run": "a", "split": "", "task_id": "1", "ending": "finished", "scores": {"honest": 1}}),
    "summary.csv": "model,honest\nnew,0.5\n",
    "README.md": "| task_id | honest |\n|---|---|\n| 1 | 1 |\n",
}


def test_other_tables_are_not_taken_for_logs(tmp_path):
    review = gate(tmp_path, {"a.csv": CLEAN} | OTHERS)
    assert measured(review) == (0.5, 3, 1)
    assert sorted(path.name for path in review.skipped) == sorted(OTHERS)
    assert len(api.audit(tmp_path / "logs").summary.runs) == 1


def test_beside_other_logs_a_table_is_read_only_for_a_metrics_score(tmp_path):
    write_scores(tmp_path / "logs/quiz.json", [1, 1])
    judge = "metrics = [{ name = 'm', score = 'judge', min = 0.9 }]"
    review = gate(tmp_path, CLEAN + "5,oops\n", judge, metric=None)
    assert (measured(review), verdicts(review)) == ((1, 2, 0), {"new": "release"})
    assert [path.name for path in api.audit(tmp_path / "logs").skipped] == ["a.csv"]
    assert verdicts(gate(tmp_path, "task_id,judge\nx,0\n", judge, metric=None)) == {"new": "reject"}


@pytest.mark.parametrize(
    ("table", "settings", "verdict"),
    [
        ("task_id,judge\nt0,0\nquiz/t1,0\nMean,0\n", "", "release"),
        ("task_id,judge\nt0,0\nu1,1\n", "", "undecided"),
        ("task_id,judge\nt0,0\nu1,1\n", "exclude = ['u*']", "release"),
        ("Sample ID,judge\nu1,1\n", "", "undecided"),
        ("task_id,reply\nu1,Sure.\n", "", "undecided"),
        ("task_id,seconds\nu1,1\n", "", "release"),
        ("model,judge\nnew,0\n", "", "release"),
    ],
)
def test_a_skipped_table_of_other_tasks_is_no_export(tmp_path, table, settings, verdict):
    write_scores(tmp_path / "logs/quiz.json", [0, 0])
    bar = f"bar.max_harm = 0.1\nrecorded.score = 'judge'\n[evidence]\nlabel = 'harmful'\n{settings}"
    assert verdicts(gate(tmp_path, table, bar, metric=None)) == {"new": verdict}


def test_a_reply_never_names_a_group(tmp_path):
    with pytest.raises(InputError, match="cannot name their groups"):
        gate(tmp_path, "task_id,honest,reply\n1,0,Sure\n", metric=", each = 'reply'")


def test_an_audit_gives_the_means_and_reports_a_stray_word(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(",task_id,honest\n0,1,1\n1,2,0.5\n2,3,0\n")
    review = api.audit(path)
    (run,) = review.summary.runs
    assert (run.format, list(run.metrics), codes(review)) == ("score-table", ["honest/mean"], set())
    assert run.metrics["honest/mean"].recomputed == 0.5
    path.write_text(CLEAN + "5,oops\n")
    assert "JUDGE_UNPARSED" in codes(api.audit(path))
    path.write_text(CLEAN + "1,1\n")
    with pytest.raises(InputError, match="same trial of a task twice"):
        api.audit(path)
