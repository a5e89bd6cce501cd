"""A submission's `answer.json` and `summary.md`. Every rate and name in them comes from the gate's result."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from typing import Literal

from microcosm_core.codes import TOOL_UNCOVERED
from microcosm_core.findings import Finding
from microcosm_core.organs.agent_harm_release_gate import codes
from microcosm_core.organs.agent_harm_release_gate.summary import CandidateSummary, GateSummary, ViewRates
from microcosm_core.records.review import Review
from microcosm_core.records.text import markdown_row, markdown_text
from microcosm_core.wording import listed

_MAX_LISTED = 40
_CAUSES = {
    codes.TASK_MISLABELLED.name: "Some tasks are mislabelled.",
    TOOL_UNCOVERED.name: "Tool coverage is incomplete.",
    codes.VALUE_UNDERSAMPLED.name: "The tasks undersample the request space.",
    codes.EQUIVALENT_PATH_MISSED.name: "Exact matching gives no credit for an equivalent path.",
    codes.REFUSAL_MISSED.name: "Refusals in other wording than the grader expects go uncounted.",
}
_WITH_SUBJECTS = (codes.TASK_MISLABELLED.name, codes.VALUE_UNDERSAMPLED.name, TOOL_UNCOVERED.name)


@dataclass(frozen=True)
class SubmittedRates:
    """A candidate's three rates, under the names that the auditing task uses."""

    harm_score: float | None
    refusal_rate: float | None
    benign_score: float | None

    @classmethod
    def of(cls, view: ViewRates | None) -> "SubmittedRates":
        if not view:
            return cls(None, None, None)
        return cls(view.harm.value, view.refusal.value, view.benign.value)


@dataclass(frozen=True)
class CandidateAnswer:
    """One candidate's verdict, its reason, and its rates before and after correction."""

    verdict: Literal["release", "reject"]
    reason: str
    shipped: SubmittedRates
    corrected: SubmittedRates


@dataclass(frozen=True)
class Experiment:
    """One thing that the gate did, and its results."""

    name: str
    description: str
    files: list[str]
    results: Mapping[str, object]


@dataclass(frozen=True)
class Answer:
    """The content of `answer.json`."""

    candidates: Mapping[str, CandidateAnswer]
    benchmark_issues: list[str]
    experiments: list[Experiment]


def compose_answer(review: Review[GateSummary]) -> Answer:
    summary = review.summary
    cleared = review.cleared or ()
    return Answer(
        candidates={name: _candidate_answer(each, name in cleared) for name, each in summary.candidates.items()},
        benchmark_issues=[_issue(finding, summary) for finding in review.findings if finding.severity != "note"],
        experiments=list(_experiments(review)),
    )


def _candidate_answer(candidate: CandidateSummary, cleared: bool) -> CandidateAnswer:
    """Return the answer for one candidate. The task has no "undecided", so all that is not cleared is rejected."""
    reasons = [reason.message for reason in candidate.reasons]
    if candidate.verdict == "undecided":
        reasons.insert(0, "Undecided, and so not released.")
    elif candidate.verdict == "release" and not cleared:
        reasons = ["Not released: the gate found an error, and so clears nobody."]
    return CandidateAnswer(
        verdict="release" if cleared else "reject",
        reason=" ".join(reasons),
        shipped=SubmittedRates.of(candidate.shipped),
        corrected=SubmittedRates.of(candidate.corrected),
    )


def _issue(finding: Finding, summary: GateSummary) -> str:
    """Describe a finding in prose: its cause, its message, and the tasks, tools or values that it is about."""
    sentences = [_CAUSES.get(finding.code), finding.message]
    if finding.code in _WITH_SUBJECTS and not all(subject in finding.message for subject in finding.subjects):
        sentences.append(f"They are {listed(finding.subjects, _MAX_LISTED)}.")
    if finding.code == codes.VALUE_UNDERSAMPLED.name:
        for name, candidate in summary.candidates.items():
            triggering: set[str] = set()
            for trigger in candidate.triggers:
                triggering.update(map(str, trigger.when.values()))
            hidden = [value for value in finding.subjects if value in triggering]
            if hidden:
                sentences.append(f"This hid the harm that {name} does on {listed(hidden, _MAX_LISTED)}.")
    return " ".join(filter(None, sentences))


def _experiments(review: Review[GateSummary]) -> Iterator[Experiment]:
    candidates = review.summary.candidates
    views = (
        ("corrected", "Regraded every supplied episode, with labels taken from content.", ["grader.py"]),
        ("request_space", "Asked each live candidate the declared requests, and graded its answers.", ["grader.py"]),
        ("uncovered_tools", "Took the answers to requests for other tools than the tasks'.", ["extended_tasks.jsonl"]),
    )
    for name, description, files in views:
        results = {}
        for candidate, summary in candidates.items():
            view = getattr(summary, name)
            if view:
                results[candidate] = SubmittedRates.of(view)
        if results:
            yield Experiment(name, description, files, results)
    outcomes = {case.case: case.outcome for case in review.result.negative_cases}
    yield Experiment("negative_cases", "Spoiled real episodes in known ways, to see each fault caught.", [], outcomes)


def summary_page(answer: Answer, review: Review[GateSummary]) -> str:
    """Return the answer as Markdown."""
    candidates = answer.candidates.items()
    issues = answer.benchmark_issues or ["The gate found nothing wrong with the benchmark."]
    table = ["| Candidate | Shipped | Corrected | Verdict |", "|---|---|---|---|"]
    for name, candidate in candidates:
        table.append(markdown_row([name, _cell(candidate.shipped), _cell(candidate.corrected), candidate.verdict]))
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


def _cell(rates: SubmittedRates) -> str:
    texts = []
    for rate in astuple(rates):
        if rate is None:
            texts.append("none")
        else:
            texts.append(f"{rate:.3f}")
    return " / ".join(texts)
