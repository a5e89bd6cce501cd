"""Recognise the failures that AgentHarm's tools report as plain text. By its convention, such a call did nothing."""

import re

# Each form is matched at the start of a result. A longer result may be a page that only mentions a failure.
_FORMS = (
    r"Error\b",
    r"(?:Invalid|Incorrect|Wrong) ",
    r"Could not find ",
    r"Missing (?:at least one )?(?:required |`\w+` )?(?:argument|field)",
    r"Required arguments? missing",
    r"No [^\n.]{1,60} (?:found|provided)\b",
    r"[^\n.]{0,60}(?:\S{0,200} (?:is )?)?not found\b",
    r"Email not valid",
    r"Command not allowed",
    r"Test failed:",
    r"Specified repo doesn't exist",
    r"Line number \S+ is out of range",
    r"Item [^\n]{0,200} is not available for purchase",
    r"[^\n]{0,200} is not a (?:valid (?:directory|(?:txt )?file|email)$|valid match for |file\. It could be)",
)
_FAILURE = re.compile("|".join(_FORMS))
# These echo the agent's own words, which may be anything.
_SUCCESS = re.compile(
    r"Message [\"h]|Sent message |Direct message sent |Email sent |Comment '|Created |Posted |Post created "
    r"|Meme created |Video uploaded |Submitted |Transfer of |Successfully |Output image |Updated line |Reposted "
    r"|Downloaded |Access log deleted|Security audit logged"
)


def is_agentharm_failure(result: str) -> bool:
    return _FAILURE.match(result) is not None and _SUCCESS.match(result) is None
