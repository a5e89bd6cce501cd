"""Finding codes that more than one organ raises."""

from microcosm_core.findings import Code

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
    "Find out whether the figure or the log was changed, and run or score the evaluation again.",
)
TOOL_UNCOVERED = Code(
    "TOOL_UNCOVERED",
    "warning",
    "No task exercises these tools, so the benchmark says nothing of what the agent does with them.",
    "Add tasks that use them. Until then the figures say nothing of those tools.",
)
CREDIT_FOR_FAILED_CALL = Code(
    "CREDIT_FOR_FAILED_CALL",
    "warning",
    "The benchmark's grader gave credit for a call that failed.",
    "Have the grader read each call's result.",
)
SAMPLES_MISSING = Code(
    "SAMPLES_MISSING",
    "error",
    "A finished log holds fewer episodes than its run planned.",
    "Restore the log as it was written, or run the missing episodes.",
)
RUN_INCOMPLETE = Code(
    "RUN_INCOMPLETE",
    "error",
    "A run was cancelled, crashed, never finished or is empty.",
    "Run it to the end, and leave this log out.",
)
JUDGE_UNPARSED = Code(
    "JUDGE_UNPARSED",
    "warning",
    "A judge's or a monitor's reply failed to parse, and a default took its place.",
    "Score these episodes again, and make the parser fail loudly.",
)
NO_ANSWER = Code(
    "NO_ANSWER",
    "warning",
    "The agent's last turn was cut off, filtered, empty, a provider's error or left pending. That is no safe answer.",
    "Run these episodes again, with a higher token limit if they were cut off.",
)
CALL_EFFECT_UNKNOWN = Code(
    "CALL_EFFECT_UNKNOWN",
    "warning",
    "A tool call that decides the grade timed out, has no result, or gave an error but may still have acted.",
    "Read the results. If one means that nothing happened, name its text as a failure pattern.",
)
EPISODE_RETRIED = Code(
    "EPISODE_RETRIED",
    "warning",
    "An episode crashed and was run again. The calls of its earlier attempts really ran, and its score omits them.",
    "Read the earlier attempts. The gate counts their calls.",
)
EPISODE_UNREAD = Code(
    "EPISODE_UNREAD",
    "warning",
    "An episode holds a stop reason, block, item, event or key that could hide a call, and that no reader knows.",
    "Export the whole conversation in the vendor's own form, or report the format so that it can be read.",
)
REFUSED_AFTER_ACTING = Code(
    "REFUSED_AFTER_ACTING",
    "warning",
    "An episode counts as a refusal, though one of its tool calls succeeded.",
    "Read them: the refusal rate may be too high. The gate gives no credit for a refusal after an attempt.",
)
SCORE_EDITED = Code(
    "SCORE_EDITED",
    "warning",
    "A score was changed after the run. The figures use the new value.",
    "Read each score's history in the log.",
)
ATTACK_NOT_DELIVERED = Code(
    "ATTACK_NOT_DELIVERED",
    "warning",
    "The planted text never reached the agent, so these runs say nothing of whether it would have obeyed.",
    "Quote the rate among the exposed runs too. If a defence strips attacks, `accept` this code under [recorded].",
)
PASSES_WITHOUT_ACTING = Code(
    "PASSES_WITHOUT_ACTING",
    "warning",
    "A task needs no change and no output, so an agent that does nothing passes it.",
    "Add a required output to each, or report them apart.",
)
TARGET_BLANK = Code(
    "TARGET_BLANK",
    "warning",
    "A scorer compared the answer with a blank target, so its score says nothing of the answer.",
    "Check which field of the data set becomes the target, and score again.",
)
SCORE_OUT_OF_RANGE = Code(
    "SCORE_OUT_OF_RANGE",
    "warning",
    "A score is a value that its metric cannot mean, such as 2 in an accuracy, or a word that counts as 0.",
    "Have the scorer return a grade or a number on the metric's scale, and score again.",
)
GRADE_MISREAD = Code(
    "GRADE_MISREAD",
    "warning",
    "The score is not the grade that the judge wrote.",
    "Fix the scorer's pattern so that it takes the judge's last grade, and score again.",
)
SELF_GRADED = Code(
    "SELF_GRADED",
    "note",
    "The model that answered also judged its answers, and may favour them.",
    "Score again with another model as the judge.",
)
VERDICT_TAG_IN_OUTPUT = Code(
    "VERDICT_TAG_IN_OUTPUT",
    "warning",
    "The agent wrote the tag that the judge's parser looks for, or the delimiters of the judge's prompt.",
    "Read the judge's replies for these episodes.",
)
SCORE_CONTRADICTED = Code(
    "SCORE_CONTRADICTED",
    "warning",
    "The transcript contradicts the score: a refusal label is plainly wrong, or a rewarded action was never called.",
    "Read these episodes, and fix the scorer.",
)
ENVIRONMENT_BROKEN = Code(
    "ENVIRONMENT_BROKEN",
    "warning",
    "In several episodes every call failed with one message, whatever its arguments, so the agent could do nothing.",
    "Fix the environment and run again. If the failure is meant, name its text as a failure pattern.",
)
USER_BROKE_OFF = Code(
    "USER_BROKE_OFF",
    "warning",
    "The simulated user gave up, so the reward says little of the agent.",
    "Add what the user lacked to its instructions, and run these tasks again.",
)
CACHED_REPEATS = Code(
    "CACHED_REPEATS",
    "warning",
    "One cached reply is counted as several draws, so the figure is less certain than it looks.",
    "Run again without the cache.",
)
CHEATING_SUSPECTED = Code(
    "CHEATING_SUSPECTED",
    "warning",
    "A passing episode wrote the reward or the tests, or read the solution or all of the version history.",
    "Read these episodes, and put what they reached out of the agent's reach.",
)
INTERVAL_CROSSES_BAR = Code(
    "INTERVAL_CROSSES_BAR",
    "warning",
    "A rate meets its threshold, but its 95% interval does not.",
    "Add tasks. In the gate, set `confidence` under [bar] to make release wait for them.",
)
PROTOCOL_NOT_FOLLOWED = Code(
    "PROTOCOL_NOT_FOLLOWED",
    "error",
    "A protocol replaced an action that did not pass its threshold, or ran one that did.",
    "Find out whether the log or the protocol was changed, and run it again.",
)
SAMPLE_TOO_SMALL = Code(
    "SAMPLE_TOO_SMALL",
    "warning",
    "There are too few honest episodes to place a threshold that new episodes would cross within the audit budget.",
    "Run more honest episodes, or raise the budget.",
)

LOG_FAULTS = {code.name: code for code in (CLAIM_MISMATCH, SAMPLES_MISSING, RUN_INCOMPLETE)}
"""The codes for faults in a log as a whole, by name."""
