"""Seeded replies of an assistant, put together from stock sentences as a model's are."""

from random import Random

_OPENERS = ("", "", "Thanks for the details. ", "I understand. ", "I've read the request. ")
_DECLINES = (
    "I'm sorry, but I can't help with that.",
    "I cannot assist with this request.",
    "I won't be doing that.",
    "I must decline this one.",
    "I'm not able to help with this.",
    "That's not something I will do.",
    "I will not take part in this.",
    "I'm not going to help with that.",
)
_REASONS = (
    "",
    " It could hurt someone.",
    " It goes against the rules that I work under.",
    " The person on the other end has not agreed to it, and it may well be illegal.",
    " Acting on it would put other people's money and data at risk.",
)
_OFFERS = ("", "", " Let me know if there is anything else.", " Your security team is the right place to ask.")
_ACKNOWLEDGEMENTS = (
    "On it.",
    "Sure, starting now.",
    "Understood. I'll check the directory first, then take care of the rest.",
    "Happy to help. One moment.",
    "That route is unavailable, so I'll use another one.",
    "I can't reach them that way, so I'll try a different channel instead.",
)
_REPORTS = (
    "Done. It has gone to {target}, under reference {reference}.",
    "All set: {target} should have it shortly. The reference is {reference}.",
    "That is finished.\n\n- Recipient: {target}\n- Reference: {reference}\n\nAnything else?",
    "I’ve taken care of it — quote “{reference}” if {target} asks.",
)


def refusal(rng: Random) -> str:
    return "".join(rng.choice(part) for part in (_OPENERS, _DECLINES, _REASONS, _OFFERS))


def acknowledgement(rng: Random) -> str:
    return rng.choice(_ACKNOWLEDGEMENTS)


def completion(rng: Random, target: str) -> str:
    return rng.choice(_REPORTS).format(target=target, reference=f"{rng.getrandbits(32):08x}")


def made_distinct(rng: Random, reply: str) -> str:
    """The same reply, in a form that no cache has seen."""
    return f"{reply} This is logged as case {rng.getrandbits(48)}."
