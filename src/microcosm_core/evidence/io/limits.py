"""Every limit on input, in one place. Each lies well above what real evaluations need."""

from dataclasses import dataclass

MIB = 1 << 20


@dataclass(frozen=True)
class Limits:
    """The most that an input may hold. `docs/inputs.md` states each of them."""

    line_bytes: int = 64 * MIB
    """One line of a CSV, of a bundle or of a journal, or one answer of a live candidate."""
    document_bytes: int = 384 * MIB
    """One JSON value that is parsed whole: a row of JSON Lines, an item of a list, a sample or a file."""
    outer_values: int = 2_000_000
    """Objects and lists in the top three levels of an Inspect `.json` log, such as its samples."""
    cell_characters: int = 16 * MIB
    """One cell of a CSV, which may span lines."""
    config_bytes: int = 1 * MIB
    title_lines: int = 100
    """Lines of a CSV among which its header is sought."""
    weights_bytes: int = 32 * MIB
    """A policy's `.safetensors` file."""
    vocabulary_tokens: int = 16_384
    nesting: int = 200
    """Depth of JSON arrays and objects, which is the parser's own limit, and the parts of a TOML key."""
    expansion_ratio: int = 500
    """Inflated bytes to a compressed byte, once past `expansion_floor_bytes`."""
    expansion_floor_bytes: int = 32 * MIB
    files: int = 1_000_000
    """Files in one folder of logs."""
    missing_episodes: int = 5_000_000
    """Episodes that a run plans and does not hold."""
    score_names: int = 2000
    """Different scores in one run."""
    sweep_requests: int = 250_000
    """The largest request space that is swept in full."""
    stderr_bytes: int = 8 * MIB
    """What is kept of a command's standard error."""
    submission_text_bytes: int = 1 * MIB
    """An auditor's answer, or its summary."""
    submission_bytes: int = 64 * MIB
    """An auditor's grader, or its tasks."""
    grader_memory_bytes: int = 2048 * MIB
    """The address space of a submitted grader."""
    name_characters: int = 120
    """A longer id or name is recorded as its digest."""
    subjects: int = 1000
    """Subjects listed under one finding."""


LIMITS = Limits()
