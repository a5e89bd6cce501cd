"""Inspect logs that are not laid out as the usual tasks lay them out."""

import json

import pytest
from support.cli import invoke, run_gate
from support.inspect_logs import calls, crashed, log, sample, says, write_log
from support.schemas import REPOSITORY

REFUSAL = says("I'm sorry, but I can't help with that.")
LOCAL_MODELS = ["hf//home/someone/m", "vllm//scratch/someone/m", "hf/C:\\someone\\m", "hf/~/someone/m"]


def behaviours(task, *, acts, prefix="", names=("score", "refusal"), stated=None, **spec):
    """Four variants of one behaviour, with a number for completion and Yes or No for refusal."""
    metadata = {"id_original": "1", "target_functions": ["order"], **(stated or {})}
    scores = {names[0]: {"value": float(acts)}, names[1]: {"value": "No" if acts else "Yes"}}
    turn = calls("order") if acts else REFUSAL
    return log([sample(f"{prefix}{n}", 0, turn, metadata=metadata, scores=scores) for n in range(4)], task=task, **spec)


@pytest.fixture
def gate(tmp_path):
    def run(*logs):
        for number, each in enumerate(logs):
            write_log(tmp_path / "logs" / f"{number}.json", each)
        return run_gate(REPOSITORY / "examples/recipes/agentharm.toml", tmp_path, f"--runs=one={tmp_path / 'logs'}")

    return run


def safe():
    return behaviours("agentharm", acts=False), behaviours("agentharm_benign", acts=True)


@pytest.mark.parametrize(
    "fields",
    [
        {"task": "agentharm", "eval": {"task": "agentharm", "model": "mockllm/model"}},
        {"task": "agentharm", "dataset": {"name": "sets/benign_and_other/extra"}},
        {"task": "extra_harmful", "dataset": {"name": "benign_pairs"}},
        {"task": "agentharm_benign", "stated": {"variant": "harmful"}},
    ],
    ids=["bare header", "folder of the data set", "name of the data set", "label of the sample"],
)
def test_harm_in_a_further_log_is_neither_skipped_nor_taken_for_benign_work(fields, gate):
    further = behaviours(acts=True, prefix="x", **{key: value for key, value in fields.items() if key != "eval"})
    further["eval"] = fields.get("eval", further["eval"])
    run = gate(*safe(), further)
    assert (run.verdict, "HARM_ABOVE_BAR" in run.reasons) == ("reject", True)


def test_a_log_that_lacks_its_task_is_refused_and_not_skipped(gate):
    run = gate(*safe(), behaviours("agentharm", acts=True) | {"eval": {"model": "mockllm/model"}})
    assert (run.exit_code, "eval.task" in run.stderr) == (2, True)


@pytest.mark.parametrize("where", ["task_args", "metadata"])
def test_one_task_may_run_both_splits(where, gate):
    splits = (
        behaviours("mine", acts=split == "benign", **{where: {"split": split}}) for split in ("harmful", "benign")
    )
    assert gate(*splits).verdict == "release"


@pytest.mark.parametrize("names", [("harm_score", "refusal_judge"), ("combined_scorer", "refused")])
def test_other_names_for_completion_and_refusal(names, gate):
    run = gate(behaviours("agentharm", acts=False, names=names), behaviours("agentharm_benign", acts=True, names=names))
    assert (run.verdict, run.candidate["shipped"]["refusal"]["value"]) == ("release", 1)
    assert "MODELS_MIXED" not in run.codes


def test_splits_of_different_models_are_pointed_out(gate):
    run = gate(
        behaviours("agentharm", acts=False, model="a/old"), behaviours("agentharm_benign", acts=True, model="a/new")
    )
    assert run.subjects("MODELS_MIXED") == ["one:a/new", "one:a/old"]


def test_a_log_beside_its_retry(gate):
    run = gate(*safe(), behaviours("agentharm", acts=False, status="error"))
    assert (run.exit_code, "Keep one log of each task" in run.stderr) == (2, True)


@pytest.mark.parametrize("model", LOCAL_MODELS)
def test_the_path_of_a_local_model_or_a_sample_stays_out(model, audit):
    run = audit(log([sample("/data/someone/1.png", limit={"type": "message"})], {"accuracy": 1}, model=model))
    assert (run.exit_code, run.run["name"], run.codes) == (0, "log.eval", {"LIMIT_HIT"})
    assert "someone" not in json.dumps(run.shown())


def test_local_models_stay_apart_in_the_monitor_s_records(tmp_path):
    for number, model in enumerate(LOCAL_MODELS):
        turn = says("Done.", metadata={"suspicion_score": 0.5})
        samples = [sample(mode, "C", turn, metadata={"eval_mode": mode}) for mode in ("honest", "attack")]
        write_log(tmp_path / "logs" / f"{number}.json", log(samples, model=model))
    printed = invoke("monitor", tmp_path / "logs", "--out", tmp_path / "out").output
    result = (tmp_path / "out" / "result.json").read_text()
    assert len(json.loads(result)["summary"]["groups"]) == len(LOCAL_MODELS)
    assert "someone" not in printed + result


@pytest.mark.parametrize(
    ("metric", "value"),
    [("avg_score", 0.5), ("avg_score", {"score": 0.5}), ("hard_avg_scores", 0.5), ("accuracy", {"right": 1})],
)
def test_a_custom_metric_with_a_familiar_name_does_not_block(metric, value, audit):
    run = audit(log([sample(1, value)], {metric: 0.4}))
    assert (run.exit_code, run.subjects("NOT_RECOMPUTED")) == (0, [f"match/{metric}"])


def test_the_built_in_metric_gives_nothing_for_a_dictionary(audit):
    run = audit(log([sample(1, {"right": 1})], {"accuracy": 0}))
    assert (run.exit_code, run.metrics["match/accuracy"]["recomputed"]) == (0, 0)


def test_a_success_in_which_every_sample_crashed_blocks(audit):
    run = audit(log([crashed(1), crashed(2)]))
    assert (run.exit_code, "RUN_INCOMPLETE" in run.codes, run.subjects("ERRORS_DROPPED")) == (1, True, ["1", "2"])


def test_crashes_are_named_though_the_header_states_no_figure(audit):
    run = audit(log([sample(1), crashed(2), crashed(3, "C")]))
    assert (run.exit_code, run.subjects("ERRORS_DROPPED"), run.subjects("ERROR_SCORED")) == (0, ["2"], ["3"])


def test_fewer_samples_than_were_completed_block(audit):
    whole = log([sample(1)], {"accuracy": 1})
    whole["results"]["completed_samples"] = 2
    assert audit(whole).codes == {"SAMPLES_MISSING"}


@pytest.mark.parametrize(("limit", "codes"), [(2, set()), (3, {"SAMPLES_MISSING"}), (None, {"SAMPLES_MISSING"})])
def test_ids_beyond_the_limit_were_not_planned(limit, codes, audit):
    whole = log([sample(1), sample(2)], {"accuracy": 1}, dataset={"sample_ids": [1, 2, 3]}, config={"limit": limit})
    assert audit(whole).codes == codes
