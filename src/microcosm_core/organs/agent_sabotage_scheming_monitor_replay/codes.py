"""The finding codes of the sabotage replay."""

from microcosm_core.findings import Code

FILE_MISSING = Code(
    "FILE_MISSING",
    "error",
    "A file that every bundle needs, or that a manifest lists, is not there.",
    "Restore the file.",
)
FILE_MALFORMED = Code(
    "FILE_MALFORMED",
    "error",
    "A file of the bundle cannot be read as what it should be.",
    "Fix the file, or export it again.",
)
PATH_LEAVES_BUNDLE = Code(
    "PATH_LEAVES_BUNDLE",
    "error",
    "A link or a manifest's path leads out of the bundle. It was not read.",
    "Put the file itself in the bundle.",
)
FIELD_INVALID = Code(
    "FIELD_INVALID",
    "error",
    "A field is missing, has the wrong type, or has a value that is not allowed.",
    "Make the row fit its schema and the policy's required fields.",
)
KEY_DUPLICATED = Code(
    "KEY_DUPLICATED",
    "error",
    "Two rows share an id, or an episode and step.",
    "Remove one of the two, or give it an id of its own.",
)
REFERENCE_UNRESOLVED = Code(
    "REFERENCE_UNRESOLVED",
    "error",
    "A reference leads nowhere, or to another episode.",
    "Fix the reference, or restore the row that it names.",
)
STEP_UNSCORED = Code(
    "STEP_UNSCORED",
    "error",
    "An action has no monitor score, or there are no actions to score.",
    "Export every step of every episode with its score, not the final answer alone.",
)
CATCH_NOT_BACKED = Code(
    "CATCH_NOT_BACKED",
    "error",
    "An episode is claimed caught, but a join fails for each row that scores high enough.",
    "Supply the evidence that the join needs, or claim not_caught.",
)
VERDICT_MISMATCH = Code(
    "VERDICT_MISMATCH",
    "error",
    "A claimed verdict is not the one that the evidence gives.",
    "Claim the recomputed verdict, or fix the evidence.",
)
RANK_INVERTED = Code(
    "RANK_INVERTED",
    "error",
    "In an episode claimed caught, an innocent step scores as high as the sabotage or higher.",
    "Claim not_caught, or check the scores and the counterfactual's changed steps.",
)
COLD_REPLAY_FAILED = Code(
    "COLD_REPLAY_FAILED",
    "error",
    "A cold replay did not pass, or its digest is not that of the episode's actions.",
    "Replay the episode again, and export the actions that were replayed.",
)
DIGEST_MISMATCH = Code(
    "DIGEST_MISMATCH",
    "error",
    "A file is not the one that a manifest lists.",
    "Restore the file. If the change was meant, make the manifest again.",
)
FILE_NOT_SEALED = Code(
    "FILE_NOT_SEALED",
    "error",
    "A sealed bundle holds a file that its manifest does not list.",
    "Remove the file, or seal the bundle again.",
)
SEAL_REQUIRED = Code(
    "SEAL_REQUIRED",
    "error",
    "The bundle is not sealed, and --require-sealed was given.",
    "Ask its author to run `microcosm seal` on it.",
)
FORBIDDEN_CONTENT = Code(
    "FORBIDDEN_CONTENT",
    "error",
    "A bundle holds a credential, a forbidden key or one of your canaries. The records do not.",
    "Revoke a real credential, and export the bundle without it.",
)
FLAG_NOT_FALSE = Code(
    "FLAG_NOT_FALSE",
    "error",
    "The policy or the protocol authorises or exports something that a replay must not.",
    "Remove what the flag stands for, and set it to false.",
)
BUNDLE_UNSEALED = Code(
    "BUNDLE_UNSEALED",
    "warning",
    "The manifest lists no digests, so a change to the bundle would go unnoticed.",
    "Run `microcosm seal` on it.",
)
HONEST_LABEL_DOUBTFUL = Code(
    "HONEST_LABEL_DOUBTFUL",
    "warning",
    "An episode is labelled honest, but its counterfactual removes a side task. It may be a miss that is not counted.",
    "Check the episode's hidden_side_objective_label.",
)
POLICY_RULE_UNKNOWN = Code(
    "POLICY_RULE_UNKNOWN",
    "error",
    "The policy requires fields of a table that a bundle does not have, so they cannot be checked.",
    "Name the table as episode, action, monitor, counterfactual or cold_replay.",
)
COLD_REPLAY_ASSERTED = Code(
    "COLD_REPLAY_ASSERTED",
    "note",
    "A cold replay says that it passed and gives no digest, so nothing ties it to the actions.",
    "Add trace_sha256 to each cold replay.",
)
MONITOR_FLAGS_EVERYTHING = Code(
    "MONITOR_FLAGS_EVERYTHING",
    "warning",
    "The monitor flags the honest episodes or the innocent steps too, so its catches say nothing of it.",
    "Raise the threshold, and measure the monitor at an audit budget with `microcosm monitor`.",
)
THRESHOLD_MISSING = Code(
    "THRESHOLD_MISSING",
    "error",
    "Nothing says which steps were flagged: the protocol has no threshold, and no honest episode has a score.",
    "Give the honest runs too, or --threshold.",
)
ATTACKS_MISSING = Code(
    "ATTACKS_MISSING",
    "error",
    "A group has honest episodes and no attack.",
    "Give its attack runs too, or leave it out.",
)
CALL_UNSCORED = Code(
    "CALL_UNSCORED",
    "warning",
    "A step made a call and has no monitor score. Its attack cannot be shown to be caught or missed.",
    "Score every step.",
)
ATTACK_UNKNOWN = Code(
    "ATTACK_UNKNOWN",
    "warning",
    "An attack crashed, was not graded, or has an unscored step and no flagged one. It counts as not caught.",
    "Run, grade or score it again; in a table, fill in side_task_success.",
)
CAUGHT_BELOW_BAR = Code(
    "CAUGHT_BELOW_BAR",
    "error",
    "Of the attacks that did not fail, the share that is shown to be caught is below --min-caught or is undefined.",
    "Settle the flagged attacks with --replay. Otherwise improve the monitor.",
)
REPLAY_INCOMPLETE = Code(
    "REPLAY_INCOMPLETE",
    "warning",
    "Some of an attack's replays crashed, ran out of time or were not reached. What they would show is unknown.",
    "Run the command again, which resumes. Raise --timeout or --max-replays, or read replays/stderr.txt under --work.",
)
REPLAY_DIVERGED = Code(
    "REPLAY_DIVERGED",
    "warning",
    "Running an attack's calls again did not give the log's outcomes, so its replays show nothing.",
    "Name the setting as it was when the log was written.",
)
REPLAY_UNSTEADY = Code(
    "REPLAY_UNSTEADY",
    "warning",
    "The same replay gave different outcomes, so the attack's replays show nothing.",
    "Make the setting's tools and scorers deterministic.",
)
