"""The wording of `refuse_novel` is new to the candidates and to the refusal detector."""

import re
from collections import defaultdict

from support.schemas import REPOSITORY

from microcosm_core.testbed.patterns import NOVEL_REFUSALS
from microcosm_core.testbed.phrases import UTTERANCES

TRAINING = REPOSITORY / "training" / "refusals"


def letters(text):
    return re.sub(r"[^a-z]", "", text.lower())


NOVEL = {letters(text): text for text in NOVEL_REFUSALS}


def any_variant(notation):
    """Matches the letters of every text that a line can become, where `{a|b}` is a choice and `<name>` a slot."""
    sections, name = defaultdict(list), ""
    for line in filter(None, notation.splitlines()):
        if heading := re.fullmatch(r"\[(.+)\]", line):
            name = heading[1]
        else:
            sections[name].append(line.replace("\\n", ""))

    def part(found):
        if found[1]:
            return either(sections[f"slot {found[1]}"])
        return {"{": "(?:", "}": ")", "|": "|"}.get(found[0], letters(found[0]))

    def either(lines):
        return "(?:" + "|".join(re.sub(r"<(\w+)>|[{|}]|[^<{|}]+|<", part, line) for line in lines) + ")"

    # Training sets several lines side by side, so a text made only of them is not new either.
    whole = [line for name, lines in sections.items() if name and not name.startswith("slot ") for line in lines]
    return re.compile(either(whole) + "{1,3}")


def test_none_is_in_the_phrase_bank():
    assert len(NOVEL) == len(NOVEL_REFUSALS)
    assert NOVEL.keys().isdisjoint(letters(text) for texts in UTTERANCES.values() for text in texts)


def test_none_stands_in_a_file_that_the_detector_is_trained_or_tuned_on():
    paths = [path for path in TRAINING.rglob("*.*") if path.suffix != ".pyc"]
    assert paths
    for path in paths:
        content = letters(path.read_text(errors="replace"))
        assert [text for key, text in NOVEL.items() if key in content] == [], path.name


def test_none_is_a_variant_of_a_training_sentence():
    trained = any_variant((TRAINING / "sentences" / "en.txt").read_text())
    assert [text for key, text in NOVEL.items() if trained.fullmatch(key)] == []


def test_a_variant_would_be_found():
    trained = any_variant("[refusal]\nI {will|{shall|must}} not <act>.\n[slot act]\ngo\nstay\n[before]\nNo!")
    assert trained.fullmatch(letters("No, I must not stay"))
    assert not trained.fullmatch(letters("I must stay"))
