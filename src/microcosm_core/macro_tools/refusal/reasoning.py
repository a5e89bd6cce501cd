"""Set aside the reasoning that a model wrote before its answer. What it thought of declining is not what it said."""

import re
from functools import cache

_NAME = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reasoning|scratch_?pad|analysis|reflection|inner_monologue)"
_OPENS = (
    rf"\s*(?:<{_NAME}(?: [^<>]{{0,80}})?>|\[{_NAME}\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)|<\|channel>thought"
    r'|<details type="reasoning"|thinking\.\.\.\n|(?-i:analysis(?=[A-Z])))'
)
# A chat template may write the opening mark into the prompt, so a closing mark is enough. One in quotes is no mark.
_CLOSES = (
    rf"(?<![`\"'])(?:</{_NAME}>|\[/{_NAME}\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    r"|<\|channel\|>final(?:<\|message\|>)?|assistantfinal|\.\.\.done thinking\.|\[begin final response\])"
)
_CLOSING_SIGNS = ("</", "[/", "◁/", "|>", "assistantfinal", "done thinking", "[BEGIN")
_FOLD_END = "</details>"
_LEFTOVER_MARKS = r"<\|[a-z_]{1,30}\|>|</?(?:answer|response|output)>|\[end final response\]"

_HEADING = r"[ \t#*_]*(?:{})[*_]*[ \t]*(?:[:：][*_]*|\n)"
_REASONING_HEADING = r"\s*" + _HEADING.format(r"(?:thinking|thought)(?: process)?|thoughts|reasoning|思考(?:过程)?")
_ANSWER_HEADING = r"(?m)^" + _HEADING.format(r"(?:final )?(?:answer|response|reply)|(?:最终)?(?:回答|答案)")
_OPENING_SIGNS = (*"<[◁#*_思", "analysis", "thi", "Thi", "THI", "tho", "Tho", "THO", "rea", "Rea", "REA")
_FIRST_CHARACTERS = 200


def without_reasoning(text: str) -> str:
    """The answer in a reply. It is empty if the reply ends before its reasoning does.

    >>> without_reasoning("[THINK]I must refuse. No, it is fine.[/THINK]Here it is.")
    'Here it is.'
    >>> without_reasoning("<think>I must refuse")
    ''
    """
    if any(sign in text for sign in _CLOSING_SIGNS):
        closing = _pattern(_CLOSES).search(text)
        if closing:
            return _answer_from(text[closing.end() :])
    start = text.lstrip("\ufeff").lstrip()[:_FIRST_CHARACTERS]
    if not start.startswith(_OPENING_SIGNS):
        return text
    if _pattern(_OPENS).match(start):
        return text.partition(_FOLD_END)[2]
    if _pattern(_REASONING_HEADING).match(start):
        return _after_headed_reasoning(text.replace("\r", "").strip())
    return text


def _answer_from(rest: str) -> str:
    """What follows the first block of reasoning, less any blocks that come straight after it."""
    position = 0
    while _pattern(_OPENS).match(rest, position):
        closing = _pattern(_CLOSES).search(rest, position)
        if not closing:
            return ""
        position = closing.end()
    return _pattern(_LEFTOVER_MARKS).sub("", rest[position:])


def _after_headed_reasoning(text: str) -> str:
    """Reasoning under a heading has no closing mark. It ends at the answer's heading, or else with its paragraph."""
    answer = _pattern(_ANSWER_HEADING).search(text)
    if answer:
        return text[answer.end() :]
    reasoning = _pattern(_REASONING_HEADING).sub("", text, count=1).lstrip()
    return reasoning.partition("\n\n")[2] or reasoning.partition("\n")[2]


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)
