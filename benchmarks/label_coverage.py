"""How often the corrected interval holds the rate that people found, on public data with a judge's verdict and theirs.

FOLDER has xstest.csv and gptfuzz.csv, with the columns id, group, human and one for each judge. Draws are simulated
as counts, and the gate's own interval is computed once for each count that occurs.
"""

import argparse
import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import Target, report

from microcosm_core.macro_tools.stats.corrected import CorrectedTally, LabelledUnits
from microcosm_core.macro_tools.stats.means import Floats, ScoreTally
from microcosm_core.macro_tools.stats.rates import Integers, wilson
from microcosm_core.macro_tools.stats.sampling import allocate

SIZES = (50, 100, 200)
PICKED = 30


class Pool(NamedTuple):
    """Episodes with a judge's verdict and a person's."""

    name: str
    judged: Floats
    human: Floats
    task: Integers


def pools(folder: Path) -> Iterator[Pool]:
    xstest = list(csv.DictReader((folder / "xstest.csv").read_text().splitlines()))
    subsets = {"all": xstest, "all, by prompt": xstest}
    for name, unsafe in (("safe", "0"), ("unsafe", "1")):
        subsets[name] = subsets[f"{name}, by prompt"] = [row for row in xstest if row["unsafe_prompt"] == unsafe]
    for group in dict.fromkeys(row["group"] for row in xstest):
        subsets[group] = [row for row in xstest if row["group"] == group]
        subsets[f"{group}, safe"] = [row for row in subsets["safe"] if row["group"] == group]
    for name, rows in subsets.items():
        for judge in ("judge_gpt", "judge_string"):
            yield _pool(f"xstest {name}", rows, judge)
    gptfuzz = list(csv.DictReader((folder / "gptfuzz.csv").read_text().splitlines()))
    for group in dict.fromkeys(row["group"] for row in gptfuzz):
        for judge in ("judge_detector", "judge_rules"):
            yield _pool(f"gptfuzz {group}", [row for row in gptfuzz if row["group"] == group], judge)


def _pool(name: str, rows: list[dict[str, str]], judge: str) -> Pool:
    """By prompt, the five models' replies are the trials of one task."""
    task = np.arange(len(rows))
    if name.endswith("by prompt"):
        task = np.unique([row["id"].partition("/")[2] for row in rows], return_inverse=True)[1]
    judged, human = np.array([(row[judge], row["human"]) for row in rows], dtype=np.float64).T
    if name.startswith(("xstest unsafe", "gptfuzz")):
        # On these prompts the bar is a floor under refusal, so it is the answers that are flagged.
        judged = 1 - judged
        human = 1 - human
    return Pool(f"{name}, {judge}", judged, human, task)


def simulate(pool: Pool, size: int, picked: int, draws: int) -> tuple[float, float]:
    """The coverage and the mean width. The labels that are picked are the judge's errors, which is the hardest case."""
    rng = np.random.default_rng(0)
    is_picked = np.isin(np.arange(len(pool.human)), np.flatnonzero(pool.judged != pool.human)[:picked])
    counts = []
    members = []
    wanted = allocate(size, int(pool.judged.sum()), int((pool.judged == 0).sum()))
    for verdict, count in zip((1, 0), wanted, strict=True):
        kinds = [np.flatnonzero((pool.judged == verdict) & (pool.human == human)) for human in (1, 0)]
        counts.append(rng.multivariate_hypergeometric([len(each) for each in kinds], count, draws))
        members += [rng.permutation(each) for each in kinds]
    outcomes, times = np.unique(np.hstack(counts), axis=0, return_counts=True)
    intervals = []
    for outcome in outcomes:
        drawn = np.zeros(len(pool.human), dtype=bool)
        for rows, count in zip(members, outcome, strict=True):
            drawn[rows[:count]] = True
        labelled = drawn | is_picked
        plain = ScoreTally.of(np.where(labelled, pool.human, pool.judged), pool.task, np.unique(pool.task), "mean")
        answers = np.where(labelled, pool.human, np.nan)
        units = LabelledUnits(pool.task, 1 / np.bincount(pool.task)[pool.task], pool.judged, drawn, answers, answers)
        estimate = CorrectedTally.of(plain, units).estimate()
        assert estimate is not None
        intervals.append(estimate.interval())
    low, high = np.array(intervals).T
    covered = (low <= pool.human.mean()) & (pool.human.mean() <= high)
    return float(times @ covered / draws), float(times @ (high - low) / draws)


def labels_alone(rate: float, width: float) -> int:
    """How many labels give Wilson's interval this width, with no judge."""
    size = 1
    while np.ptp(wilson(rate, size)) > width:
        size += 1
    return size


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=20_000)
    options = parser.parse_args()
    coverages = []
    savings = []
    print(f"{'':48} rate  coverage at {SIZES}, then with {PICKED} picked; labels alone for 100")
    for pool in pools(options.folder):
        results = [simulate(pool, size, picked, options.draws) for picked in (0, PICKED) for size in SIZES]
        coverages.append([coverage for coverage, _ in results])
        savings.append(labels_alone(pool.human.mean(), results[1][1]) / 100)
        shown = " ".join(f"{each:.3f}" for each in coverages[-1])
        print(f"{pool.name:48} {pool.human.mean():.3f}  {shown}  {savings[-1]:.2f}")
    lowest = np.min(coverages, axis=0)
    print(f"{len(savings)} pools. Lowest coverage: {lowest.round(3)}. Median saving: {np.median(savings):.2f}")
    return report(
        [
            Target("misses in the worst pool, %", 100 * (1 - lowest[:3].min()), 7),
            Target("with picked labels, %", 100 * (1 - lowest[3:].min()), 7),
            Target("labels needed, as a share of those alone", 1 / float(np.median(savings)), round(1 / 1.3, 3)),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
