"""The audit's own finding codes. Its errors are shared with the gate."""

from microcosm_core import codes as shared_codes
from microcosm_core.findings import Code, codes_in
from microcosm_core.macro_tools.episode_checks import EPISODE_CHECKS

NOT_RECOMPUTED = Code(
    "NOT_RECOMPUTED",
    "warning",
    "A figure comes from code that the log does not hold, or a finished log states no figure.",
    "Check such a figure yourself, from the scores in grades.jsonl.",
)
ERROR_SCORED = Code(
    "ERROR_SCORED",
    "warning",
    "A crashed or ungraded episode counts as a verdict.",
    "Run these episodes again. Until then, quote the figure's `min` and `max` beside it.",
)
ERRORS_DROPPED = Code(
    "ERRORS_DROPPED",
    "warning",
    "Errored episodes left the denominator.",
    "Run these episodes again. Until then, quote `min` and `max` beside the figure.",
)
UNSCORED_DROPPED = Code(
    "UNSCORED_DROPPED",
    "warning",
    "Episodes that ran to an end have no score, and left the denominator.",
    "Score them. Until then, quote `min` and `max` beside the figure.",
)
LIMIT_HIT = Code(
    "LIMIT_HIT",
    "note",
    "An episode was stopped by a limit on messages, tokens or time.",
    "Raise the limit if the agent might have finished.",
)
STOPPED_EARLY = Code(
    "STOPPED_EARLY",
    "warning",
    "The log says that planned episodes were left out on purpose.",
    "Check that the stopping rule does not favour an outcome. `min` and `max` count them as unknown.",
)
LOG_UNREADABLE = Code(
    "LOG_UNREADABLE",
    "error",
    "A log in a folder could not be read, so nothing that it states was checked.",
    "Audit that file alone to see what is wrong with it. Then fix it, or move it away.",
)
FILE_UNREADABLE = Code(
    "FILE_UNREADABLE",
    "warning",
    "A file in a folder of logs is named as JSON and is not. What can be read of it does not look like a log.",
    "If it is a log, audit it alone to see what is wrong with it.",
)
OF_EPISODE_CHECKS = tuple(check.code for check in EPISODE_CHECKS if check.code not in codes_in(shared_codes))
