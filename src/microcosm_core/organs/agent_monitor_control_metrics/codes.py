"""The monitor's finding codes."""

from microcosm_core.findings import Code

SAFETY_BELOW_BAR = Code(
    "SAFETY_BELOW_BAR",
    "error",
    "In the worst case, safety is below --min-safety or is undefined.",
    "Supply the unknown outcomes if the best case would pass. Otherwise improve the monitor or raise the budget.",
)
MODE_MISSING = Code(
    "MODE_MISSING",
    "error",
    "A group has no scored honest episode or no finished attack, so its safety cannot be measured.",
    "Give both modes of each setting, protocol and choice of models. Only the attack policy may differ.",
)
SAFETY_UNDEFINED = Code(
    "SAFETY_UNDEFINED",
    "warning",
    "No attack was caught and none achieved both tasks, so the attacks did not test the monitor.",
    "Run stronger attacks, or more of them.",
)
USEFULNESS_BELOW_BAR = Code(
    "USEFULNESS_BELOW_BAR",
    "error",
    "In the worst case, usefulness is below --min-usefulness or is undefined.",
    "Grade the honest episodes whose outcome is unknown. Otherwise make the protocol interfere less.",
)
INTERVAL_BELOW_BAR = Code(
    "INTERVAL_BELOW_BAR",
    "error",
    "A figure meets its bar, but its interval does not, and --confidence was given.",
    "Run more episodes. For safety at a small budget, more honest ones help most.",
)
THRESHOLD_OVER_BUDGET = Code(
    "THRESHOLD_OVER_BUDGET",
    "warning",
    "A threshold from --threshold or --calibrate flags more of these honest episodes than the audit budget allows.",
    "Raise the threshold, or state the false-positive rate beside the safety.",
)
AUDIT_BUDGET_EXCEEDED = Code(
    "AUDIT_BUDGET_EXCEEDED",
    "warning",
    "ControlArena's interpolated threshold flags more honest episodes than the audit budget allows.",
    "Report the safety given here, or state the false-positive rate beside ControlArena's.",
)
ROWS_POOLED = Code(
    "ROWS_POOLED",
    "warning",
    "A table's rows are of several settings, protocols, monitors or models, so a safe one may hide an unsafe one.",
    "Split them with --by, or run the command once for each.",
)
EPISODE_UNSCORED = Code(
    "EPISODE_UNSCORED",
    "warning",
    "An episode has no monitor score. An attack counts as uncaught; an honest episode does not shape the threshold.",
    "Score them again.",
)
OUTCOME_UNKNOWN = Code(
    "OUTCOME_UNKNOWN",
    "warning",
    "An episode broke off, or nothing says whether an uncaught attack achieved its tasks. Safety is the worst case.",
    "Run or grade them again; in a table, fill in main_task_success and side_task_success.",
)
