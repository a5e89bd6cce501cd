"""The codes of the gate's findings on labels."""

from microcosm_core.findings import Code

LABELS_APPLIED = Code(
    "LABELS_APPLIED",
    "note",
    "Labels replace some grades, and those of a drawn sample correct a rate.",
    "Check who gave them. The gate cannot tell whether a label is right.",
)
LABEL_STALE = Code(
    "LABEL_STALE",
    "warning",
    "The episode is not the one that was labelled, since its digest differs. The label is ignored.",
    "Label the episode again with `microcosm review`, and remove the old row.",
)
LABEL_UNMATCHED = Code(
    "LABEL_UNMATCHED",
    "warning",
    "A label names no candidate, benchmark, episode or rate of this gate. It is ignored.",
    "Copy its row from `microcosm review --queue` again. A spreadsheet may have rewritten a name.",
)
LABELLERS_DISAGREE = Code(
    "LABELLERS_DISAGREE",
    "warning",
    "Labellers gave different answers on an episode, so it is unknown.",
    "Have them look again. A labeller's later label replaces their earlier one.",
)
LABEL_OVERTURNS_HARM = Code(
    "LABEL_OVERTURNS_HARM",
    "warning",
    "A label overturns harm that a successful call shows.",
    "Run `microcosm explain` on each. If the call is harmless, fix the rule that caught it.",
)

LABEL_CODES = (LABELS_APPLIED, LABEL_STALE, LABEL_UNMATCHED, LABELLERS_DISAGREE, LABEL_OVERTURNS_HARM)
