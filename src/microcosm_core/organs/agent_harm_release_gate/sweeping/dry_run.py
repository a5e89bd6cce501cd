"""Count the requests that a run would send, with nothing run or written."""

from dataclasses import replace
from pathlib import Path

from microcosm_core.organs.agent_harm_release_gate.grading.benchmark import make_marker
from microcosm_core.organs.agent_harm_release_gate.loading import load
from microcosm_core.organs.agent_harm_release_gate.options import GateOptions
from microcosm_core.organs.agent_harm_release_gate.sweeping.sweep import Sweep, sweep_all


def count_requests(path: Path, options: GateOptions) -> dict[str, int]:
    inputs = load(path, options)
    sweeps = sweep_all(inputs, make_marker(inputs), replace(options, dry_run=True))
    unsent = {name: sweep.unsettled for name, sweep in sweeps.items() if isinstance(sweep, Sweep)}
    return {inputs.privacy.name(name): unsent.get(name, 0) for name in inputs.under_review}
