"""The finding codes of `verify`."""

from microcosm_core.findings import Code

_DISTRUST = "Do not act on these records. Get them again from whoever made them."

RECORD_MISSING = Code("RECORD_MISSING", "error", "A record is missing or cannot be read.", _DISTRUST)
RECORD_INVALID = Code("RECORD_INVALID", "error", "A record does not fit its schema.", _DISTRUST)
RECORD_CHANGED = Code("RECORD_CHANGED", "error", "A record is not as the sign-off says it was written.", _DISTRUST)
SIGNATURE_MISSING = Code(
    "SIGNATURE_MISSING",
    "error",
    "A key was given, or the sign-off names one, and there is no signature.",
    "Make the records again, with --key.",
)
SIGNATURE_INVALID = Code(
    "SIGNATURE_INVALID",
    "error",
    "The signature is not of this sign-off, or not by this key.",
    "Check that you hold the right public key. If so, do not act on these records.",
)
INPUT_DIFFERS = Code(
    "INPUT_DIFFERS",
    "error",
    "The evidence given is not the evidence that the result names: a file is changed, missing or added.",
    "Pass the same evidence, with the same --runs, --scan and --work as when the records were made.",
)
RECOMPUTE_MISMATCH = Code(
    "RECOMPUTE_MISMATCH", "error", "The evidence is the same, and the records do not follow from it.", _DISTRUST
)
RECOMPUTE_VERSION_DIFFERS = Code(
    "RECOMPUTE_VERSION_DIFFERS",
    "warning",
    "The records were made by another version or detector, so a difference is no proof of forgery.",
    "Verify with the version of Microcosm that the sign-off names, or make the records again.",
)
REQUIREMENT_UNMET = Code(
    "REQUIREMENT_UNMET",
    "error",
    "The records do not say what --require-pass or --released asks for.",
    "Do not deploy. The report gives the reasons.",
)
