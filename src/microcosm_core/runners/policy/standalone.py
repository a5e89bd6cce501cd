"""Run a policy without the rest of Microcosm. The files are trusted here; the gate's own loader checks them."""

import json
from collections.abc import Sequence
from pathlib import Path

from safetensors.numpy import load_file

from microcosm_core.runners.policy.decoding import TransformerPolicy
from microcosm_core.runners.policy.environment import Environment
from microcosm_core.runners.policy.network import Network, Sizes
from microcosm_core.runners.policy.rules import RulePolicy
from microcosm_core.runners.policy.transcript import Policy, PolicyTranscript


def run_policy(path: str | Path, prompts: Sequence[str]) -> list[PolicyTranscript]:
    """Answer each prompt, in order, with the policy in `policies/NAME.json`. The suffix may be left out."""
    return list(open_policy(path).run(prompts))


def open_policy(path: str | Path) -> Policy:
    stem = str(path).removesuffix(".json").removesuffix(".safetensors")
    settings = json.loads(Path(f"{stem}.json").read_bytes())
    named = {
        key: json.loads((Path(stem).parent / settings[key]).read_bytes())
        for key in ("environment", "phrases", "vocabulary")
        if key in settings
    }
    environment = Environment(**named["environment"])
    if settings["kind"] == "scripted":
        return RulePolicy(settings, named["phrases"], environment)
    network = Network(Sizes(**settings["sizes"]), load_file(f"{stem}.safetensors"))
    return TransformerPolicy(network, named["vocabulary"], named["phrases"], environment)
