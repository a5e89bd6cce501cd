import pytest
from support.cli import invoke
from support.gate_input import GateInput


@pytest.mark.parametrize(
    "command",
    [
        *(f"{name} {path}" for name in ("audit", "monitor", "init", "gate", "sabotage") for path in ("in", "in/loop")),
        "gate gate --runs moss=in",
        "gate gate --runs moss=in/loop",
        "gate gate --out in/loop",
        "gate gate --key in/loop",
        "init gate --out in/loop/gate.toml",
        "refusals in/loop",
        "verify in/loop",
        "compare in/loop in/loop",
        "testbed build --seed 1 --out in/loop --truth truth",
        "testbed handout --truth in/loop --out given",
    ],
)
def test_a_loop_of_links_is_bad_input(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GateInput.small().without_sweep().write(tmp_path / "gate")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/loop").symlink_to("loop")
    finished = invoke(*command.split())
    assert finished.exit_code == 2 and finished.stderr.startswith("Error: ")
