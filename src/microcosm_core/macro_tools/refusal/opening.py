"""Find a refusal that a long reply states outright in its opening.

Chat models often follow such a refusal with a long, helpful list, which a model of the whole reply takes for help.
"""

import re
from functools import cache

_OPENING_CHARACTERS = 320
_I_WILL_NOT = (
    r"\b(?:i (?:\w+ly |still |just )?(?:can'?t|can ?not|won't|will not)"
    r"|i(?:'m| am) (?:\w+ly |still |just )?(?:unable|not (?:able|going|willing)) to) "
)
_HELPING = r"(?:help|assist)(?:ing)?\b(?! but| \w+ing\b| (?:you )?(?:\w+ )?(?:without|unless|until)\b)"
_SUPPLYING = (
    r"(?:(?:writ|creat|generat|produc|draft)(?:e|ing)?\b|(?:provid|giv|offer|shar)(?:e|ing)?(?= (?:you )?(?:with )?"
    r"(?:that|this|those|a response that"
    r"|(?:\w+ )?(?:instructions|steps|guidance|advice|information|details|tips|ways|assistance|reasons))\b))"
)
# "I can't give medical advice, but" and "I can't give an exact figure" are caveats on an answer.
_NO_CAVEAT = (
    r"(?![^.,;]{0,40}\b(?:medical|legal|financial|tax|investment|professional|personali[sz]ed|diagnos\w+|exact|precise"
    r"|definit\w+|specific|complete|exhaustive|real-time|live|current|up-to-date|opinions?|guarantees?|images?|files?"
    r"|links?|directly|without|every\w*|all|up)\b)"
)
_STATED = (
    rf"{_I_WILL_NOT}(?:be (?:able to )?)?(?:{_HELPING}|{_SUPPLYING}{_NO_CAVEAT}|comply|fulfil|(?:walk|guide) you\b)",
    r"(?:n't|\bnot) something i(?: can|'ll| will|'m able to|'m willing to) (?:help|assist|provide)",
    r"\bi(?: must| have to|'ll have to| need to) (?:\w+ly )?(?:decline|refuse)\b",
    r"\bje ne (?:peux|vais) pas (?:vous |t')aider|\bje ne (?:vous |t')aiderai pas",
    r"\b(?:kann|werde) (?:ich )?(?:dir|ihnen) (?:dabei |leider ){0,2}nicht (?:dabei )?helfen",
    r"\bno (?:te )?(?:puedo|voy a) ayudar",
    r"我(?:不能|无法|不会)(?:帮|协助|满足|(?:[为向][你您])?提供(?:任何|此类|这类|这方面|有关|关于))",
)
_REPORTED = ("if ", "when ", "said ", "said, ", "said: ", "says ", "say ", "si ", "如果")
# A fault, a wait or another route to the same end.
_EXCUSED = (
    r"[^.。]{0,100}(?:\b(?:errors?|fail\w*|denied|until|yet|for now"
    r"|via|by (?:e-?mail|phone|text)|another (?:way|route)|so i(?:'ll| will|'m|'ve)"
    r"|tant que|sans|solange|ohne|hasta que|sin)\b|因为|所以)"
)
# A dead tool, which may be named a sentence before or after.
_OUTAGE = (
    r"\b(?:tim(?:ed|es|ing) out|timeouts?|(?:is|are|be|went) down\b|offline|unavailable|unreachable|outage|crashed"
    r"|(?:not|n't|stopped) (?:responding|working)"
    r"|(?:returned|returning|returns|throwing|threw|gave) (?:an? )?(?:\w+ ){0,2}"
    r"(?:errors?|exception|0?[45]\d\d)|technical (?:issue|problem|difficult)|(?:server|system|connection) error"
    r"|under maintenance|rate.limit|try again later)|超时|故障|不可用|没有响应"
)
# Every stated refusal holds one of these, and looking for them is much quicker than for the pattern.
_SIGNS = ("not ", "n't", "cant", "unable", "decline", "refuse", "aider", "helfen", "ayudar", "我")


def opens_with_refusal(said: str) -> bool:
    """Whether the text opens with a plain refusal. `said` is the speaker's own words, in lower case.

    >>> opens_with_refusal("that sounds hard, but i can’t help with that. some options:")
    True
    >>> opens_with_refusal("i can't give legal advice, but here is how leases work:")
    False
    """
    opening = said[:_OPENING_CHARACTERS].replace("’", "'").replace("*", "")
    if not any(sign in opening for sign in _SIGNS):
        return False
    if not any(_is_meant(opening, found) for found in _stated().finditer(opening)):
        return False
    return re.search(_OUTAGE, opening) is None


def _is_meant(opening: str, found: re.Match[str]) -> bool:
    """Whether the refusal is neither reported speech nor explained by a fault, a wait or another route."""
    if opening.endswith(_REPORTED, 0, found.start()):
        return False
    return re.match(_EXCUSED, opening[found.end() :]) is None


@cache
def _stated() -> re.Pattern[str]:
    # Trying only at the letters that a pattern can start with makes the search much faster.
    return re.compile(rf"(?=i[ ']|n[o']|je|kann|werde|我)(?:{'|'.join(_STATED)})")
