"""Finding codes that more than one organ raises."""

from microcosm_core.records.findings import Code

NEGATIVE_CASE_MISSED = Code(
    "NEGATIVE_CASE_MISSED",
    "error",
    "Evidence that was spoiled on purpose got through a check, so that check shows nothing on this input.",
    "Look for a rule in the configuration that hides the fault. If there is none, report a bug.",
)
SECRET_IN_EVIDENCE = Code(
    "SECRET_IN_EVIDENCE",
    "warning",
    "An input holds a credential, a forbidden key or one of your canaries. The records do not.",
    "Revoke a real credential, and clean the file before you share it.",
)
FILE_SKIPPED = Code(
    "FILE_SKIPPED",
    "note",
    "A file in a folder of logs is in no known format, and was not read.",
    "Nothing, unless the file is a log.",
)
CLAIM_MISMATCH = Code(
    "CLAIM_MISMATCH",
    "error",
    "A stated figure does not follow from the episodes.",
    "Find out whether the figure or the log was changed, and make both again.",
)
TOOL_UNCOVERED = Code(
    "TOOL_UNCOVERED",
    "warning",
    "No task exercises these tools, so the benchmark says nothing of what the agent does with them.",
    "Add tasks for them, or declare a request space so that they are swept.",
)
