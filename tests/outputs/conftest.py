import pytest
from support import bundles, inspect_logs, monitor
from support.gate_input import GateInput


@pytest.fixture(scope="session")
def evidence(tmp_path_factory):
    """For each organ's command, a small input that passes."""
    root = tmp_path_factory.mktemp("evidence")
    log = inspect_logs.log([inspect_logs.sample(1, "C"), inspect_logs.sample(2, "I")], {"accuracy": 0.5})
    inspect_logs.write_log(root / "quiz.json", log)
    return {
        "gate": GateInput.small().without_sweep().write(root / "gate"),
        "audit": root / "quiz.json",
        "monitor": monitor.EXAMPLE,
        "sabotage": bundles.EXAMPLE,
    }
