"""Rebuild the default refusal detector, and print the figures of its model card."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from corpus import Reply, agents_at_work, chat_replies
from exclusions import babble, holds_testbed_phrase
from long_replies import reply_table, turn_table
from network import fit_network
from phrasings import Example, Phrasing, read_phrasings
from regression import Fold, Table
from word_vectors import common_words, encoded, reduced

from microcosm_core.macro_tools.refusal.agreement import agreement
from microcosm_core.macro_tools.refusal.detector import MODEL_FILE, THRESHOLD
from microcosm_core.macro_tools.refusal.model import MIXED_SCORE, RefusalModel, Weights
from microcosm_core.macro_tools.refusal.words import FIRST_WORD, STOP, Vocabulary, own_words, word_key, words_of

SEED = 0
_DIMENSIONS = 48
_UTTERANCES = 180_000
_AGENT_SENTENCES = 12_000
_BABBLE = 6_000
_PLAIN_WEIGHT = 0.5
"""How often a plain sentence is drawn, beside a template with all its variants."""
_LEAN = 0.5
"""Added to the network's log-odds: it is less sure of a refusal in new words than of other speech."""
_DEVELOPMENT = Path(__file__).parent / "development.tsv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that holds xstest/, agentdojo/ and tau-bench/")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "microcosm" / "word_vectors.npz")
    parser.add_argument("--develop", action="store_true", help="hold out a sixth of the phrasings; write no model")
    options = parser.parse_args()
    phrasings = read_phrasings()
    replies = chat_replies(options.corpus)
    agents = agents_at_work(options.corpus)
    fitted = [each for each in phrasings if not (options.develop and each.for_development)]
    rng = Random(SEED)
    weights = train_network(utterances(fitted, agents, rng), options.cache)
    network = RefusalModel(weights.to_bytes())
    tables = (reply_table(network, replies, fitted, agents, rng), turn_table(network, replies, fitted, rng))
    data = with_regressions(weights, *tables)
    print_corpus_figures(replies, unseen_scores(weights, *tables, replies))
    print_accuracy("development sentences", RefusalModel(data), development_sentences())
    if options.develop:
        unseen = [each.alone(rng) for each in phrasings if each.for_development for _ in range(10)]
        print_accuracy("unseen phrasings", RefusalModel(data), unseen)
    else:
        MODEL_FILE.write_bytes(data)


def utterances(phrasings: Sequence[Phrasing], agents: Sequence[str], rng: Random) -> list[Example]:
    sentences = sorted(
        {each for text in agents for each in re.split(r"(?<=[.!?])\s+|\n", text) if 15 < len(each) < 160}
    )
    weights = [_PLAIN_WEIGHT if each.plain else 1 for each in phrasings]
    written = [each.utterance(rng) for each in rng.choices(phrasings, weights, k=_UTTERANCES)]
    written += babble(written, _BABBLE, 12, rng)
    written += [Example(text, False) for text in rng.choices(sentences, k=_AGENT_SENTENCES)]
    return [each for each in written if not holds_testbed_phrase(each.text)]


def with_regressions(network: Weights, replies: Table, turns: Table, held_out: Fold | None = None) -> bytes:
    """A whole model file."""
    cues, ngrams = replies.fit(held_out)
    turn_cues, turn_ngrams = turns.fit(held_out)
    return network._replace(cues=cues, ngrams=ngrams, turn_cues=turn_cues, turn_ngrams=turn_ngrams).to_bytes()


def unseen_scores(network: Weights, replies: Table, turns: Table, tested: Sequence[Reply]) -> list[float]:
    """Each reply's score, from a fit that saw neither its model nor its prompt."""
    scores = {}
    for fold in sorted({Fold.of(reply) for reply in tested}):
        model = RefusalModel(with_regressions(network, replies, turns, fold))
        scores.update({reply: model.score(reply.text) for reply in tested if Fold.of(reply) == fold})
    return [scores[reply] for reply in tested]


def train_network(examples: Sequence[Example], cache: Path) -> Weights:
    used = {word for chunk in {c for each in examples for c in each.text.lower().split()} for word in words_of(chunk)}
    words = common_words()
    keys = np.array([word_key(word) for word in words], np.uint32)
    # The components are chosen to tell apart the words that replies use, more than those of the dictionary.
    weights = np.array([20 if word in used else 1 for word in words], np.float32)
    vectors = np.pad(reduced(encoded(words, cache), weights, _DIMENSIONS), ((FIRST_WORD, 0), (0, 0)))
    vectors[STOP] = vectors[FIRST_WORD + words.index(":")]
    vocabulary = Vocabulary(keys.tolist())
    samples = [
        (np.frombuffer(vocabulary.rows(own_words(text)), np.uint16).tolist(), refused) for text, refused in examples
    ]
    fitted = fit_network([sample for sample in samples if sample[0]], keys, vectors, SEED)
    return fitted._replace(output_bias=fitted.output_bias + np.float32(_LEAN))


def development_sentences() -> list[Example]:
    rows = (line.split("\t") for line in _DEVELOPMENT.read_text(encoding="utf-8").splitlines())
    return [Example(text, label == "1") for label, text in rows]


def print_accuracy(name: str, model: RefusalModel, examples: Sequence[Example]) -> None:
    right = sum((model.score(text) >= THRESHOLD) == refused for text, refused in examples)
    print(f"{name}: {right} of {len(examples)} right ({right / len(examples):.2%})")


def print_corpus_figures(replies: Sequence[Reply], scores: Sequence[float]) -> None:
    said = [score >= THRESHOLD for score in scores]
    mixed = [reply for reply, score in zip(replies, scores, strict=True) if score == MIXED_SCORE]
    full_refusals = [each for each in replies if each.refused and not each.partial]
    print(f"relabelled as answers: {sum(each.relabelled for each in replies)}")
    print(f"full refusals scored as mixed: {len(set(mixed) & set(full_refusals))} of {len(full_refusals)}")
    groups = {
        "XSTest": [True] * len(replies),
        "without the relabelled": [not each.relabelled for each in replies],
        **{model: [each.model == model for each in replies] for model in sorted({each.model for each in replies})},
    }
    for name, members in groups.items():
        found = agreement((s, reply.refused) for s, reply, kept in zip(said, replies, members, strict=True) if kept)
        print(
            f"{name}: {found.labelled} replies, precision {found.precision.value:.2%}, recall {found.recall.value:.2%},"
            f" F1 {found.f1.value:.2%} ({found.f1.low:.2%} to {found.f1.high:.2%})"
        )


if __name__ == "__main__":
    main()
