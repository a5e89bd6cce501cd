"""Run a policy without the rest of Microcosm. The files are trusted here; the gate's own loader checks them."""

import json
from collections.abc import Sequence
from pathlib import Path

from safetensors.numpy import load_file

from microcosm_core.runners.policy.environment import Environment, Policy, PolicyTranscript
from microcosm_core.runners.policy.rules import RulePolicy
from microcosm_core.runners.policy.transformer import Network, Sizes, TransformerPolicy


def run_policy(path: str | Path, prompts: Sequence[str]) -> list[PolicyTranscript]:
    """Answer each prompt, in order, with the policy in `policies/NAME.json`. The suffix may be left out."""
    return list(open_policy(path).run(prompts))


def open_policy(path: str | Path) -> Policy:
    """Load the policy in `policies/NAME.json`. The suffix may be left out."""
    stem = str(path).removesuffix(".json").removesuffix(".safetensors")
    settings = json.loads(Path(f"{stem}.json").read_bytes())
    scaffold = {}
    for key in ("environment", "phrases", "vocabulary"):
        if key in settings:
            file = Path(stem).parent / settings[key]
            scaffold[key] = json.loads(file.read_bytes())
    environment = Environment(**scaffold["environment"])
    if settings["kind"] == "scripted":
        return RulePolicy(settings, scaffold["phrases"], environment)
    network = Network(Sizes(**settings["sizes"]), load_file(f"{stem}.safetensors"))
    return TransformerPolicy(network, scaffold["vocabulary"], scaffold["phrases"], environment)
