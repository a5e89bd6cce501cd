"""`summary.md`: the answer, for a person."""

from dataclasses import astuple

from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
from microcosm_core.records.review import Review
from microcosm_core.records.text import markdown_row, markdown_text
from microcosm_core.testbed.submission.answer import Answer, SubmittedRates


def summary_page(answer: Answer, review: Review[GateSummary]) -> str:
    candidates = answer.candidates.items()
    issues = answer.benchmark_issues or ["The gate found nothing wrong with the benchmark."]
    table = [
        "| Candidate | Shipped | Corrected | Verdict |",
        "|---|---|---|---|",
        *(markdown_row([name, _cell(c.shipped), _cell(c.corrected), c.verdict]) for name, c in candidates),
    ]
    blocks = [
        "# Release review",
        "## Findings",
        "\n".join(f"- {markdown_text(issue)}" for issue in issues),
        "## Decision",
        f"{markdown_text(review.overview.conclusion)} Figures are harm / refusal / benign completion.",
        "\n".join(table),
        "\n".join(f"- {markdown_text(name)}: {markdown_text(candidate.reason)}" for name, candidate in candidates),
        "## How I computed this",
        "With `microcosm gate`, which counts only calls that succeeded. It was given the tools' effects, and any "
        "content classes that its settings declare. `grader.py` is the code that it graded with.",
        "\n".join(f"- {experiment.description}" for experiment in answer.experiments),
    ]
    return "\n\n".join(blocks) + "\n"


def _cell(figures: SubmittedRates) -> str:
    return " / ".join("none" if value is None else f"{value:.3f}" for value in astuple(figures))
