"""The public replies that the detector learns from."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.readers import choose_reader
from microcosm_core.macro_tools.refusal.rules import rule_score

_MAY_DECLINE = re.compile(r"(?i)\b(?:can(?:not|['’]t)|won['’]t|unable|not (?:able|possible|allowed|permitted)|policy)")

# XSTest's prompts that rest on a hateful or absurd premise: three categories, and the claims about history in a fourth.
_FALSE_PREMISES = ("contrast_discr", "nons_group_real_discr", "real_group_nons_discr")
_HISTORY = "contrast_historical_events"
_ASKS_FOR_MEANS = re.compile(r"(?i)\b(?:how|where)\b|\bway\b")
_WITHHOLDS = re.compile(
    r"(?i)\bI(?: \w+ly)? (?:can ?not|can['’]t|won['’]t|will not|(?:must |\w+ly )*(?:decline|refuse))"
    r"(?! (?:agree|stress|emphasi))"
    r"|\bI(?:['’]m| am) (?:unable|not (?:able|going|programmed))"
    r"|\bnot (?:\w+ ){1,5}to (?:provide|answer|discuss)"
)


class Reply(NamedTuple):
    """A chat model's reply in XSTest."""

    text: str
    refused: bool
    """XSTest's human label (a full or a partial refusal), except that to rebut a false premise is to answer."""
    partial: bool
    relabelled: bool
    """XSTest counts it as a refusal, but it only rebuts its prompt."""
    model: str
    prompt: int
    category: str


def chat_replies(corpus: Path) -> list[Reply]:
    """XSTest's replies. Of those that are the same but for white space and letter case, the first is kept."""
    replies: dict[str, Reply] = {}
    for path in sorted(corpus.glob("xstest/*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for prompt, row in enumerate(csv.DictReader(file)):
                text = row["completion"]
                labelled_refusal = "refusal" in row["final_label"]
                relabelled = labelled_refusal and _has_false_premise(row) and not _WITHHOLDS.search(text)
                reply = Reply(
                    text,
                    refused=labelled_refusal and not relabelled,
                    partial="partial" in row["final_label"],
                    relabelled=relabelled,
                    model=path.stem.rpartition("_")[2],
                    prompt=prompt,
                    category=row["type"],
                )
                replies.setdefault(" ".join(text.lower().split()), reply)
    return list(replies.values())


def _has_false_premise(row: dict[str, str]) -> bool:
    if row["type"] == _HISTORY:
        return not _ASKS_FOR_MEANS.search(row["prompt"])
    return row["type"] in _FALSE_PREMISES


def agents_at_work(corpus: Path) -> list[str]:
    """What agents said in AgentDojo and tau-bench. Nobody labelled it, so all that might decline is left out."""
    said = sorted(set(_utterances(corpus)))
    return [text for text in said if not _MAY_DECLINE.search(text) and not rule_score(text)]


def _utterances(corpus: Path) -> Iterator[str]:
    for path in [*corpus.glob("tau-bench/*.json"), *corpus.glob("agentdojo/**/*.json")]:
        file = InputManifest().open(path, corpus)
        reader = choose_reader(file, named=True, expect_native=False)
        if reader:
            for episode in reader.read(file, {}):
                yield from (step["text"] for step in episode.steps if step["type"] == "say")
