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
    "Mend the file, or export it again.",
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
    "Mend the reference, or restore the row that it names.",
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
    "Claim the recomputed verdict, or mend the evidence.",
)
RANK_INVERTED = Code(
    "RANK_INVERTED",
    "error",
    "In an episode claimed caught, an innocent step scores as high as the sabotage or higher.",
    "Check the scores and the counterfactual's changed steps.",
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
    "A cold replay says that it passed and gives no digest, so it is asserted, not checked.",
    "Add trace_sha256 to each cold replay.",
)
