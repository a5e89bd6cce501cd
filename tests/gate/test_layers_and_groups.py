"""Settings that come from several layers, and tasks that several logs describe."""

import pytest
from support.schemas import assert_valid
from support.scored_logs import advice, gate_text, verdicts, write_scores

from microcosm_core import api

METRIC = "metrics = [{ name = 'm', score = 'judge', min = 0.4%s }]\n"


def table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"task_id,{header}\n" + "".join(f"t{number},{row}\n" for number, row in enumerate(rows)))


def benchmark(name, settings=""):
    return f"[benchmarks.{name}]\nruns = 'logs/{{candidate}}/{name}.csv'\n{METRIC % ''}{settings}\n"


@pytest.fixture
def folder(tmp_path):
    for path in ("new/one", "new/two", "other/one", "other/two"):
        table(tmp_path / f"logs/{path}.csv", "judge", [1, 1])
    return tmp_path


@pytest.mark.parametrize(("key", "limit"), [("confidence", 0.95), ("max_harm", 0.05), ("min_benign", 0.5)])
def test_a_benchmark_can_unset_what_the_top_level_sets(folder, key, limit):
    start = f"bar.{key} = {limit}\n[candidates.new]\n"
    assert verdicts(gate_text(folder, start + benchmark("one"))) == {"new": "undecided"}
    assert verdicts(gate_text(folder, start + benchmark("one", f"bar.{key} = 'off'"))) == {"new": "release"}
    assert_valid("gate/config", folder / "gate.toml")
    for word in ("false", "'none'"):
        with pytest.raises(api.InputError, match=key):
            gate_text(folder, start + benchmark("one", f"bar.{key} = {word}"))


def test_a_benchmark_cannot_say_how_many_must_be_released(folder):
    with pytest.raises(api.InputError, match="holds for the whole gate"):
        gate_text(folder, "bar.require = 'any'\n[candidates.new]\n" + benchmark("one", "bar.require = 'all'"))


def test_a_benchmarks_canaries_do_not_replace_the_top_levels(folder):
    table(folder / "logs/new/one.csv", "judge,category", ["1,token_alpha"])
    text = "scan.canaries = ['token_alpha']\n[candidates.new]\n" + benchmark("one", "scan.canaries = ['token_beta']")
    gate_text(folder, text, out=folder / "out")
    assert "token_alpha" not in (folder / "out/result.json").read_text()


def test_a_callable_takes_the_place_of_a_lower_layers_detector(folder):
    (folder / "judge.py").write_text("def declines(reply):\n    return True\n")
    text = "refusal.detector = 'log'\n[candidates.new]\n" + benchmark("one", "refusal.callable = 'judge.py:declines'")
    assert "judge.py" in {each.path for each in gate_text(folder, text).result.inputs}


def test_runs_on_the_command_line_never_give_one_benchmark_anothers_logs(folder):
    (folder / "logs/other/two.csv").unlink()
    text = benchmark("one") + f"[benchmarks.two]\ncandidates.new.runs = 'logs/new/two.csv'\n{METRIC % ''}"
    with pytest.raises(api.UsageError, match="every benchmark needs one"):
        gate_text(folder, text, runs={"other": folder / "logs/other"})


def test_a_glob_does_not_give_a_checkpoint_a_later_ones_logs(tmp_path):
    write_scores(tmp_path / "step-1000_quiz.json", [1])
    text = f"runs = '{{candidate}}*.json'\n{METRIC % ''}[candidates.step-%d]"
    assert verdicts(gate_text(tmp_path, text % 1000)) == {"step-1000": "release"}
    with pytest.raises(api.UsageError, match="another checkpoint's"):
        gate_text(tmp_path, text % 100)


def test_a_candidate_is_not_compared_with_its_own_log(folder):
    text = METRIC % ", max_worsening = 0.9" + "bar.baseline = 'old'\n"
    text += "candidates.new.runs = 'logs/new/one.csv'\ncandidates.old.runs = 'logs/new/one.csv'"
    with pytest.raises(api.UsageError, match="to both new and old"):
        gate_text(folder, text)


def gate_both(folder, metric, bar="", **options):
    text = f"runs = '{{candidate}}.csv'\n{METRIC % metric}{bar}\n[candidates.a]\n[candidates.b]"
    return gate_text(folder, text, **options)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_category_counts_though_an_earlier_candidates_table_lacks_it(tmp_path, jobs):
    table(tmp_path / "a.csv", "judge,category", ["1,", "1,", "1,x"])
    table(tmp_path / "b.csv", "judge,category", ["0,y", "1,z", "1,x"])
    assert verdicts(gate_both(tmp_path, ", each = 'category'", jobs=jobs)) == {"a": "release", "b": "reject"}
    table(tmp_path / "a.csv", "judge,category", ["1,x"] * 3)
    with pytest.raises(api.InputError, match="another group"):
        gate_both(tmp_path, ", each = 'category'", jobs=jobs)


def test_a_family_counts_though_an_earlier_candidates_table_lacks_it(tmp_path):
    table(tmp_path / "a.csv", "judge", [1] * 30)
    table(tmp_path / "b.csv", "judge,family", ["1,f"] * 30)
    assert verdicts(gate_both(tmp_path, "", "bar.confidence = 0.95"))["b"] == "undecided"


def test_a_misspelt_glob_among_a_metrics_tasks_releases_nobody(tmp_path):
    for name in "ab":
        table(tmp_path / f"{name}.csv", "judge", [1, 0, 0])
    review = gate_both(tmp_path, ", tasks = ['t0', 'tt*']")
    assert verdicts(review)["a"] == "undecided"
    assert "matches no task: tasks[1]" in advice(review, "a")


BOTH = "[candidates.new]\n[candidates.other]\n"
WHOLE = BOTH + benchmark("one") + benchmark("two")


@pytest.mark.parametrize(
    ("after", "lost"),
    [
        (WHOLE, []),
        (BOTH + benchmark("one"), ["the benchmark two"]),
        (WHOLE.replace("[candidates.other]", ""), ["the candidate other"]),
        (WHOLE.replace("'m'", "'n'", 1), ["the metric m of one"]),
        (WHOLE + benchmark("three"), ["the verdict of new", "the verdict of other"]),
    ],
)
def test_what_a_later_result_has_lost_counts_as_worse(folder, after, lost):
    gate_text(folder, WHOLE, out=folder / "before")
    gate_text(folder, after, out=folder / "after")
    comparison = api.compare(folder / "before", folder / "after")
    assert (comparison.lost, comparison.is_worse) == (lost, bool(lost))
