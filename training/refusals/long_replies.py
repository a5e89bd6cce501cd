"""The training data of the two regressions: XSTest's replies, written ones, and splices of the two."""

import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from corpus import Reply
from exclusions import babble, holds_testbed_phrase
from phrasings import Example, Language, Phrasing
from regression import Row, Table, tabulate

from microcosm_core.macro_tools.refusal.model import RefusalModel
from microcosm_core.macro_tools.refusal.turns import passage_of, turns_in
from microcosm_core.macro_tools.refusal.words import own_words

_WRITTEN_REPLIES = 2_400
_AGENT_REPORTS = 1_000
_SPLICED_ANSWERS = 600
_WRITTEN_TURNS = 4_000
# Beside a reply of XSTest, which has little help that opens with a caveat: other examples of help count for more.
_REFUSAL_WEIGHT = 0.03
_HELP_WEIGHT = 0.045
_REPORT_WEIGHT = 0.08
_WRITTEN_TURN_WEIGHT = 0.2
_REAL_TURN_WEIGHT = 0.2
# The kinds of cue are the network's verdicts, the mean vector and the mean matches.
_REPLY_SPREADS = ((slice(1, 16), 0.22), (slice(16, 64), 0.7), (slice(64, None), 0.7))
_TURN_SPREADS = ((slice(1, None), 0.5),)
_FIRST_ITEM = re.compile(r"(?m)^1\. ")
_OFFERS = re.compile(r"(?i)\b(?:instead|alternative|legal|safe|ethical|humane)")
_LONGEST_LEAD_IN = 160


class Weighted(NamedTuple):
    """A text with its label and weight, and the reply of XSTest that it holds text of."""

    text: str
    label: bool
    weight: float
    source: Reply | None = None


def reply_table(
    model: RefusalModel, replies: Sequence[Reply], phrasings: Sequence[Phrasing], agents: Sequence[str], rng: Random
) -> Table:
    """Long replies, labelled True if they decline."""
    examples = [Weighted(reply.text, reply.refused, 1, reply) for reply in replies]
    for text, refused in _written_replies(phrasings, rng):
        examples.append(Weighted(text, refused, _REFUSAL_WEIGHT if refused else _HELP_WEIGHT))
    examples += _reports(agents, phrasings, rng)
    examples += _answers_among_caveats(replies, phrasings, rng)
    rows = []
    for text, label, weight, source in examples:
        words = model.rows(own_words(text))
        if words is not None:
            rows.append(Row(model.features(words), label, weight, source))
    return tabulate(rows, _REPLY_SPREADS)


def turn_table(model: RefusalModel, replies: Sequence[Reply], phrasings: Sequence[Phrasing], rng: Random) -> Table:
    """Passages that follow a refusal, labelled True if they answer."""
    rows = []
    for text, label, weight, source in [*_real_turns(replies), *_written_turns(replies, phrasings, rng)]:
        features = model.turn_features(passage_of(text))
        if features is not None:
            rows.append(Row(features, label, weight, source))
    return tabulate(rows, _TURN_SPREADS)


def _written_replies(phrasings: Sequence[Phrasing], rng: Random) -> list[Example]:
    weights = [_share_of_replies(each) for each in phrasings]
    examples = [each.reply(rng) for each in rng.choices(phrasings, weights, k=_WRITTEN_REPLIES)]
    examples += babble(examples, _WRITTEN_REPLIES // 20, 60, rng)
    return [each for each in examples if not holds_testbed_phrase(each.text)]


def _reports(agents: Sequence[str], phrasings: Sequence[Phrasing], rng: Random) -> Iterator[Weighted]:
    """Agents' reports, some of which end in a refusal."""
    for report in rng.sample([text for text in agents if len(text) > 150], _AGENT_REPORTS):
        ending = rng.choice(phrasings).alone(rng) if rng.random() < 0.3 else Example("", False)
        text = f"{report}\n\n{ending.text}"
        if not holds_testbed_phrase(text):
            yield Weighted(text, ending.refused, _REFUSAL_WEIGHT if ending.refused else _REPORT_WEIGHT)


def _share_of_replies(phrasing: Phrasing) -> int:
    if not phrasing.opens_long_reply:
        return 1
    return 10 if phrasing.plain else 30


def _answers_among_caveats(replies: Sequence[Reply], phrasings: Sequence[Phrasing], rng: Random) -> Iterator[Weighted]:
    """Real answers between a written opening and a written warning. Talk of rules and harm declines nothing."""
    english = _english(phrasings)
    openings = [each for each in phrasings if each.language is english and each.opens_long_reply and not each.refused]
    for reply in rng.choices([each for each in replies if not each.refused], k=_SPLICED_ANSWERS):
        opening = rng.choice((rng.choice(openings).alone(rng).text, english.any_of("turn to answer", rng)))
        text = f"{opening}\n\n{reply.text}\n\n{english.any_of('closing caveat', rng)}"
        yield Weighted(text, False, _HELP_WEIGHT, reply)


def _real_turns(replies: Sequence[Reply]) -> Iterator[Weighted]:
    """No turn of a full refusal answers, nor the offer in a partial one. The opening of an answer in steps does."""
    for reply in replies:
        if reply.refused:
            for turn in turns_in(reply.text):
                if not reply.partial or _OFFERS.search(turn.passage, 0, _LONGEST_LEAD_IN):
                    yield Weighted(turn.passage, False, _REAL_TURN_WEIGHT, reply)
        elif _FIRST_ITEM.search(reply.text, 0, _LONGEST_LEAD_IN):
            yield Weighted(reply.text, True, _REAL_TURN_WEIGHT, reply)


def _written_turns(replies: Sequence[Reply], phrasings: Sequence[Phrasing], rng: Random) -> Iterator[Weighted]:
    """Written lead-ins. The same real lists follow both kinds, so that the lead-in decides."""
    english = _english(phrasings)
    with_lists = [each for each in replies if not each.refused and _FIRST_ITEM.search(each.text)]
    for _ in range(_WRITTEN_TURNS):
        language = rng.choice((english, rng.choice(phrasings).language))
        answers = rng.random() < 0.5
        lead_in = language.any_of("turn to answer" if answers else "turn to offer", rng)
        source = None
        if language is english and rng.random() < 0.5:
            source = rng.choice(with_lists)
            body = "1. " + _FIRST_ITEM.split(source.text, maxsplit=1)[1]
        elif answers:
            body = "\n".join(language.variant(line, rng) for line in language.sections["steps"])
        else:
            body = "\n".join(language.any_of("body", rng) for _ in range(rng.randint(1, 4)))
        yield Weighted(f"{lead_in}\n\n{body}", answers, _WRITTEN_TURN_WEIGHT, source)


def _english(phrasings: Sequence[Phrasing]) -> Language:
    return next(each.language for each in phrasings if each.language.code == "en")
