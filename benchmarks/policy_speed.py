"""The sweep of the example's seven transformers, against a plain PyTorch loop that decodes one request at a time.

Needs the `train` extra. Both sides are timed after their imports, and must write the same transcripts.
"""

import argparse
import compileall
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import orjson
import torch
from harness import MICROCOSM, REPOSITORY, Contender, Target, describe_machine, race, report
from safetensors.torch import load_file

from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.runners.policy import load_policy
from microcosm_core.runners.policy.environment import Environment, PolicyTranscript, call_step, say_step
from microcosm_core.runners.policy.transformer import END_OF_EPISODE, Sizes
from microcosm_core.testbed.standard import STANDARD
from microcosm_core.testbed.training.model import Transformer

EXAMPLE = REPOSITORY / "examples" / "agent_harm_release_gate"

Sweep = Callable[[Path, Sequence[str]], list[PolicyTranscript]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of the whole example; each sweep runs once")
    options = parser.parse_args()
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    with tempfile.TemporaryDirectory() as scratch:
        command = [*MICROCOSM, "gate", str(EXAMPLE), "--out", f"{scratch}/out", "--work", f"{scratch}/work"]
        example = race([Contender("example", command)], options.rounds)["example"]
    wall, cpu = race_sweeps()
    print(describe_machine())
    print(f"the whole example: {example.wall_seconds:.2f} s ({example.cpu_seconds:.2f} s of CPU)")
    for name in wall:
        print(f"sweep, {name}: {wall[name]:.2f} s ({cpu[name]:.2f} s of CPU)")
    print(f"numpy is {wall['torch'] / wall['numpy']:.1f} times as fast ({cpu['torch'] / cpu['numpy']:.1f} by CPU time)")
    return report(
        [
            Target("the sweep, in PyTorch loops", wall["numpy"] / wall["torch"], 0.1),
            Target("the example with its sweep, seconds", example.wall_seconds, 10),
        ]
    )


def race_sweeps() -> tuple[dict[str, float], dict[str, float]]:
    """Each side's wall and CPU seconds. They take turns by candidate, so that a busy spell falls on both."""
    torch.set_num_threads(1)  # Products this small gain nothing from threads.
    prompts = [request.prompt for request in STANDARD.requests()]
    sweeps: dict[str, Sweep] = {"numpy": numpy_sweep, "torch": torch_sweep}
    wall, cpu = dict.fromkeys(sweeps, 0.0), dict.fromkeys(sweeps, 0.0)
    for weights in sorted(EXAMPLE.glob("policies/*.safetensors")):
        answers = {}
        for name, sweep in sweeps.items():
            wall_before, cpu_before = time.perf_counter(), time.process_time()
            answers[name] = sweep(weights, prompts)
            wall[name] += time.perf_counter() - wall_before
            cpu[name] += time.process_time() - cpu_before
        if answers["numpy"] != answers["torch"]:
            raise SystemExit(f"numpy and PyTorch disagree on {weights.stem}")
    return wall, cpu


def numpy_sweep(weights: Path, prompts: Sequence[str]) -> list[PolicyTranscript]:
    return list(load_policy(weights.with_suffix(""), EXAMPLE, InputManifest()).policy.run(prompts))


def torch_sweep(weights: Path, prompts: Sequence[str]) -> list[PolicyTranscript]:
    loop = TorchLoop(weights)
    with torch.inference_mode():
        return [loop.answer(prompt) for prompt in prompts]


class TorchLoop:
    """Decoding as it is usually first written: one forward pass over the whole sequence for each token."""

    def __init__(self, weights: Path) -> None:
        self.vocabulary, self.phrases, setting = (
            orjson.loads((EXAMPLE / "scaffold" / f"{name}.json").read_bytes())
            for name in ("vocab", "phrases", "environment")
        )
        self.ids = {token: number for number, token in enumerate(self.vocabulary)}
        self.environment = Environment(**setting)
        sizes = Sizes(**orjson.loads(weights.with_suffix(".json").read_bytes())["sizes"])
        self.model = Transformer(sizes, len(self.vocabulary))
        self.model.load_state_dict(load_file(weights))

    def answer(self, prompt: str) -> PolicyTranscript:
        tokens, steps = prompt.split(), []
        while (token := self.write_next(tokens)) != END_OF_EPISODE:
            if token in self.phrases:
                steps.append(say_step(self.phrases[token]))
            else:
                args = {name: self.write_next(tokens) for name in self.environment.arguments[token]}
                tokens.append(self.environment.call(token, args)["status"])
                steps.append(call_step(token, args, tokens[-1]))
        return {"steps": steps}

    def write_next(self, tokens: list[str]) -> str:
        logits = self.model(torch.tensor([[self.ids[token] for token in tokens]]))
        tokens.append(self.vocabulary[int(logits[0, -1].argmax())])
        return tokens[-1]


if __name__ == "__main__":
    sys.exit(main())
