"""Tell apart the benchmarks in a candidate's logs, since a large one would hide the harm in a small one."""

from collections import Counter

import numpy as np

from microcosm_core.macro_tools.rates import Mask
from microcosm_core.organs.agent_harm_release_gate.grading.benchmark import GradedRuns
from microcosm_core.organs.agent_harm_release_gate.grading.logs import benchmark_of_split


def tasks_by_benchmark(candidate: str, runs: GradedRuns) -> dict[str, Mask]:
    """The tasks of each benchmark, or nothing if there is only one. Tasks that no log places are one called ""."""
    placed: dict[str, str] = {}
    for notes in runs.notes.values():
        placed.update((key, benchmark.name) for key, benchmark in notes.benchmarks.items())
    own = runs.notes[candidate].benchmarks  # Its own logs have the last word.
    variants = Counter(benchmark.name for benchmark in set(own.values()))
    for key, (name, variant) in own.items():
        placed[key] = f"{name}#{variant}" if variants[name] > 1 else name
    if not placed:
        return {}
    tasks = runs.tasks
    names = [placed.get(entry.task.key) or benchmark_of_split(entry.task.split) for entry in tasks.entries]
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    codes = np.array([numbers[name] for name in names])
    benchmarks = {name: np.asarray(codes == number) for name, number in numbers.items()}
    if "" in benchmarks:
        _share_out_missing(benchmarks, candidate, runs)
    return benchmarks if len(benchmarks) > 1 else {}


def _share_out_missing(benchmarks: dict[str, Mask], candidate: str, runs: GradedRuns) -> None:
    """A task with no episode may be of any benchmark that has tasks of its kind, so it is unknown in each."""
    has_episode = runs.grades[candidate].per_task(lambda grade: grade.outcome.ground != "no_episode") > 0
    missing = benchmarks[""] & ~has_episode
    benchmarks[""] &= has_episode
    homeless = missing.copy()
    for label in ("harmful", "benign", None):
        alike = runs.tasks.labelled(label)
        for members in benchmarks.values():
            if (members & alike).any():
                members |= missing & alike
                homeless &= ~alike
    benchmarks[""] |= homeless
    if not benchmarks[""].any():
        del benchmarks[""]
