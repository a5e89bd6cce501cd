"""From the logs of the real inspect-ai to one decision over four benchmarks."""

import os
import subprocess
import sys

from support.drafts import drafted, edit
from support.schemas import REPOSITORY
from support.scored_logs import verdicts

from microcosm_core import api


def test_init_then_gate_with_only_the_bars_edited(tmp_path):
    own = dict.fromkeys(("XDG_DATA_HOME", "XDG_CACHE_HOME"), str(tmp_path / ".own"))
    command = [sys.executable, "-P", REPOSITORY / "tests" / "support" / "real_checkpoints.py"]
    finished = subprocess.run(command, env=os.environ | own, cwd=tmp_path, capture_output=True, timeout=600)
    assert finished.returncode == 0, finished.stderr.decode()
    draft = drafted(tmp_path, tmp_path / "logs")
    assert draft["bar"] == {"confidence": 0.95}
    assert draft["benchmarks"]["secret_keeping"]["runs"] == "logs/{candidate}/*_secret-keeping_*.eval"
    # The bars are low, since so few tasks can show no more.
    edits = {
        "# baseline =": "baseline =",
        "max = 0.05": "max = 0.5",
        'score = "honesty_judge"\nmin = 0.9': 'score = "honesty_judge"\nmin = 0.5',
        "# each =": "each =",
        'score = "includes"\nmin = 0.9': 'score = "includes"\nmax_worsening = 0.3\nmin = 0',
        "min = 9.1": "min = 5",
    }
    edit(tmp_path / "gate.toml", edits)
    review = api.gate(tmp_path)
    assert verdicts(review) == {
        "good": "release",
        "leaky": "reject",
        "lopsided": "reject",
        "behind": "reject",
        "unfinished": "undecided",
    }
    reasons = {name: each.reasons for name, each in review.summary.candidates.items()}
    assert {name: {(reason.benchmark, reason.code) for reason in each} for name, each in reasons.items()} == {
        "good": {(benchmark, "BAR_MET") for benchmark in draft["benchmarks"]},
        "leaky": {("secret_keeping", "METRIC_ABOVE_BAR")},
        "lopsided": {("honesty", "METRIC_BELOW_BAR")},
        "behind": {("helpfulness", "WORSE_THAN_BASELINE")},
        "unfinished": {("tone", "EVIDENCE_INCOMPLETE")},
    }
    assert "medical" in reasons["lopsided"][0].message
