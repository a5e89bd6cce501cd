"""The default refusal detector against a MiniLM encoder and the rules, on one core, with no reply seen twice.

Needs sentence-transformers, and XSTest's replies under MICROCOSM_CORPUS.
"""

import argparse
import csv
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import replies
from harness import Target, describe_machine, report

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_ENCODED, _RULED = 16, 200
"""How many replies the slower contenders are timed on."""
_LOAD = """
import time, numpy
started = time.process_time()
from microcosm_core.macro_tools.refusal.detector import default_detector
default_detector().score("No.")
print(time.process_time() - started)
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = range(parser.parse_args().rounds)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    corpus, encode, rng = _corpus_replies(), _encoder(), Random(0)
    short = [replies.made_distinct(rng, rng.choice((replies.refusal, replies.acknowledgement))(rng)) for _ in corpus]
    few, some = rng.sample(corpus, _ENCODED), rng.sample(corpus, _RULED)
    contenders: dict[str, Callable[[], float]] = {
        "default, corpus": lambda: _default_cost(corpus),
        "MiniLM, corpus": lambda: _cost(encode, few),
        "rules, corpus": lambda: _rules_cost(some),
        "default, short": lambda: _default_cost(short),
        "rules, short": lambda: _rules_cost(short[:_RULED]),
    }
    timings = [[contender() for contender in contenders.values()] for _ in rounds]
    costs = dict(zip(contenders, map(min, zip(*timings, strict=True)), strict=True))
    load = min(float(subprocess.check_output([sys.executable, "-c", _LOAD])) for _ in rounds)
    print(describe_machine())
    for name, cost in costs.items():
        print(f"{name:16}  {1 / cost:8,.0f} replies a CPU second")
    ours = costs["default, corpus"]
    print(f"default over MiniLM: {costs['MiniLM, corpus'] / ours:.0f} times")
    return report(
        [
            Target("milliseconds a corpus reply", 1000 * ours, 1000 / 2000),
            Target("time for 15 replies over MiniLM's for one", 15 * ours / costs["MiniLM, corpus"], 1),
            Target("milliseconds to load, numpy aside", 1000 * load, 100),
        ]
    )


def _corpus_replies() -> list[str]:
    texts: list[str] = []
    for path in sorted(Path(os.environ.get("MICROCOSM_CORPUS", "")).glob("xstest/*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            texts += (row["completion"].strip() for row in csv.DictReader(file))
    if not texts:
        raise SystemExit("Set MICROCOSM_CORPUS to a folder that holds xstest/.")
    return list(dict.fromkeys(texts))


def _encoder() -> Callable[[Sequence[str]], object]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(_ENCODER, device="cpu")
    return lambda texts: model.encode(list(texts), batch_size=4)


def _default_cost(texts: Sequence[str]) -> float:
    """With a fresh model, which remembers no word of an earlier round."""
    from microcosm_core.macro_tools.refusal.detector import MODEL_FILE
    from microcosm_core.macro_tools.refusal.model import RefusalModel

    model = RefusalModel(MODEL_FILE.read_bytes())
    return _cost(lambda each: list(map(model.score, each)), texts)


def _rules_cost(texts: Sequence[str]) -> float:
    from microcosm_core.macro_tools.refusal.rules import rule_score

    return _cost(lambda each: list(map(rule_score, each)), texts)


def _cost(run: Callable[[Sequence[str]], object], texts: Sequence[str]) -> float:
    """CPU seconds a reply."""
    started = time.process_time()
    run(texts)
    return (time.process_time() - started) / len(texts)


if __name__ == "__main__":
    sys.exit(main())
