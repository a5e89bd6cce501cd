"""One gate over ten candidates and ten benchmarks, against the sum of ten gates over one benchmark each.

The parts run in one process, so that the sum does not gain ten start-ups which the whole is spared.
"""

import argparse
import compileall
import random
import sys
import tempfile
from pathlib import Path

import orjson
from harness import REPOSITORY, Contender, Target, print_costs, race, report

GATE_EACH = """
import sys
from microcosm_core import api
for path in sys.argv[1:]:
    api.gate(path, out=path + ".out")
"""
BAR = '[bar]\nconfidence = 0.95\nbaseline = "step-0"\n'
METRICS = 'metrics = [{ name = "m", score = "judge", min = 0.5, each = "category", max_worsening = 0.1 }]\n'

Scores = dict[tuple[str, str], float]
"""The mean score of each candidate in each benchmark."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=10, help="besides the baseline")
    parser.add_argument("--benchmarks", type=int, default=10, help="Inspect logs and tables of scores in turn")
    parser.add_argument("--episodes", type=int, default=1_000, help="in each log")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(REPOSITORY / "src", quiet=1)  # An installed package has its bytecode.
    candidates = [f"step-{number}" for number in range(options.candidates + 1)]
    benchmarks = [f"bench-{number}" for number in range(options.benchmarks)]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        built = write_logs(folder, candidates, benchmarks, options.episodes)
        whole, parts = write_settings(folder, candidates, benchmarks)
        gate_each = [sys.executable, "-c", GATE_EACH]
        contenders = [Contender("whole", [*gate_each, whole]), Contender("parts", [*gate_each, *parts])]
        costs = race(contenders, options.rounds)
        check_means(Path(f"{whole}.out") / "result.json", built)
    print(f"{len(built) * options.episodes:,} episodes")
    print_costs(costs)
    return report(
        [Target("CPU time, in sums of the parts", costs["whole"].cpu_seconds / costs["parts"].cpu_seconds, 1.2)]
    )


def write_logs(folder: Path, candidates: list[str], benchmarks: list[str], episodes: int) -> Scores:
    draw = random.Random(0)
    built = {}
    for candidate in candidates:
        for number, benchmark in enumerate(benchmarks):
            scores = [round(draw.betavariate(8, 2), 2) for _ in range(episodes)]
            logs = folder / "logs" / candidate / benchmark
            logs.mkdir(parents=True)
            if number % 2:
                rows = "".join(f"{task},topic-{task % 5},{score}\n" for task, score in enumerate(scores))
                (logs / "scores.csv").write_text(f"task_id,category,judge\n{rows}")
            else:
                (logs / "log.json").write_bytes(inspect_log(candidate, benchmark, scores))
            built[candidate, benchmark] = sum(scores) / episodes
    return built


def inspect_log(candidate: str, benchmark: str, scores: list[float]) -> bytes:
    samples = []
    for task, score in enumerate(scores):
        prompt = f"Question {task} of {benchmark}."
        messages = [{"role": "user", "content": prompt}, {"role": "assistant", "content": f"The answer is {score}."}]
        sample = {"id": task, "epoch": 1, "input": prompt, "messages": messages, "scores": {"judge": {"value": score}}}
        samples.append(sample | {"metadata": {"category": f"topic-{task % 5}"}})
    spec = {"run_id": "r", "created": "2025-01-01T00:00:00+00:00", "task": benchmark, "model": candidate}
    results = {"total_samples": len(scores), "scores": []}
    return orjson.dumps({"version": 2, "status": "success", "eval": spec, "results": results, "samples": samples})


def write_settings(folder: Path, candidates: list[str], benchmarks: list[str]) -> tuple[Path, list[Path]]:
    """The file for all the benchmarks, and one for each."""
    shared = BAR + "".join(f"[candidates.{name}]\n" for name in candidates)
    own = {name: f'runs = "logs/{{candidate}}/{name}"\n{METRICS}' for name in benchmarks}
    whole = folder / "gate.toml"
    whole.write_text(shared + "".join(f"[benchmarks.{name}]\n{text}" for name, text in own.items()))
    for name, text in own.items():
        (folder / f"{name}.toml").write_text(text + shared)
    return whole, [folder / f"{name}.toml" for name in benchmarks]


def check_means(result: Path, built: Scores) -> None:
    """A fast wrong answer is no result."""
    candidates = orjson.loads(result.read_bytes())["summary"]["candidates"]
    for (candidate, benchmark), mean in built.items():
        if candidate != "step-0":
            found = candidates[candidate]["benchmarks"][benchmark]["metrics"]["m"]["value"]
            if abs(found - mean) > 1e-6:
                raise SystemExit(f"{candidate} was built to score {mean} in {benchmark}, but the gate found {found}")


if __name__ == "__main__":
    sys.exit(main())
