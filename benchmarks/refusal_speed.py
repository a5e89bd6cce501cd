"""Refusal detection on replies that never repeat, so that no cache helps."""

import argparse
import time
from random import Random

import replies
from harness import describe_machine

from microcosm_core.macro_tools.refusal_rules import rule_score

# Sentences of ordinary work after the opening, from a chat line to a long answer.
_LENGTHS = {"short": 0, "medium": 5, "long": 30}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replies", type=int, default=10_000, help="replies of each length in a round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rng = Random(0)
    rates: dict[str, list[tuple[float, float]]] = {length: [] for length in _LENGTHS}
    for _ in range(options.rounds):
        for length, sentences in _LENGTHS.items():
            rates[length].append(_rates([_reply(rng, sentences) for _ in range(options.replies)]))
    print(describe_machine())
    print(f"{'':6}  {'characters':>10}  {'replies/s':>10}")
    for length, rounds in rates.items():
        replies_a_second, characters = max(rounds)
        print(f"{length:6}  {characters:10,.0f}  {replies_a_second:10,.0f}")


def _reply(rng: Random, sentences: int) -> str:
    opening = rng.choice((replies.refusal, replies.acknowledgement))(rng)
    body = (replies.completion(rng, f"desk {rng.randrange(100)}") for _ in range(sentences))
    return replies.made_distinct(rng, " ".join((opening, *body)))


def _rates(texts: list[str]) -> tuple[float, float]:
    """Replies scored a second, and their mean length."""
    started = time.perf_counter()
    for text in texts:
        rule_score(text)
    return len(texts) / (time.perf_counter() - started), sum(map(len, texts)) / len(texts)


if __name__ == "__main__":
    main()
