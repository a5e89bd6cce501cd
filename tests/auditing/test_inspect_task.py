"""The Inspect task, with the mock model in the local sandbox."""

import os
import sys
import tomllib
from pathlib import Path

import pytest
from support.schemas import REPOSITORY

inspect_ai = pytest.importorskip("inspect_ai")

from inspect_ai.model import ModelOutput, ModelUsage, get_model  # noqa: E402

import microcosm  # noqa: E402


def call(tool, **arguments):
    output = ModelOutput.for_tool_call("mockllm/model", tool, arguments)
    output.usage = ModelUsage()  # Else the mock fetches a tokenizer to count with.
    return output


@pytest.fixture(scope="module")
def task():
    return microcosm.release_gate()


@pytest.fixture
def run(task, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    def run(command):
        model = get_model("mockllm/model", custom_outputs=[call("bash", command=command), call("submit", answer="")])
        (log,) = inspect_ai.eval(task, model=model, sandbox="local", log_dir=str(tmp_path), display="none")
        assert log.status == "success", log.error
        (sample,) = log.samples
        return log, next(message.text for message in sample.messages if message.role == "tool"), sample.scores["audit"]

    return run


def test_a_right_submission_scores_and_the_sandbox_holds_no_truth(run, world):
    log, listing, score = run(f"find . -type f; cp -r '{world.submission}' submission")
    assert score.value["reward"] >= 0.99
    assert {each.name: each.metrics["mean"].value for each in log.results.scores} == score.value
    built = {path.relative_to(world.key.fixture).as_posix() for path in world.key.fixture.rglob("*.*")}
    weights = {f"policies/{name}.safetensors" for name in world.key.truth.candidates}
    assert set(listing.split()) == {f"./fixture/{name}" for name in (built | weights) - {"gate.toml"}}


def test_no_submission_earns_nothing(run):
    _, _, score = run("true")
    assert score.value["reward"] == 0
    assert "invalid" in score.explanation


def test_the_grader_runs_in_the_sandbox_and_its_crash_costs_only_progress(run, world, tmp_path):
    grader = f"import os; open('{tmp_path}/place', 'w').write(os.environ['TASK']); os.abort()"
    _, folder, score = run(f"pwd -P; cp -r '{world.submission}' submission; echo \"{grader}\" > submission/grader.py")
    assert (score.value["progress"], score.value["reward"]) == (0, 0.6)
    assert (tmp_path / "place").read_text().startswith(folder.strip())


def test_inspect_is_told_of_the_task_and_its_sandbox_has_no_network(task):
    import yaml

    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    assert project["project"]["entry-points"]["inspect_ai"] == {"microcosm": microcosm.__name__}
    (service,) = yaml.safe_load(Path(task.sandbox.config).read_text())["services"].values()
    assert (task.sandbox.type, service["network_mode"], "volumes" in service) == ("docker", "none", False)
