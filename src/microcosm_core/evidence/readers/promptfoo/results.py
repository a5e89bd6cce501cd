"""What `promptfoo eval --output` writes. Its `config` can hold keys, and is never kept."""

from collections.abc import Iterator
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Schema

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Number = Annotated[float, Field(allow_inf_nan=False)]
_FAILED_ASSERTION = 1
_ERROR = 2


_Verdict = TypedDict("_Verdict", {"pass": bool}, total=False)


class PromptfooGrading(_Verdict, total=False):
    """The verdict of one assertion, or of several."""

    reason: Any
    assertion: dict[str, Any] | None
    metadata: dict[str, Any] | None
    namedScoreWeights: dict[str, _Number] | None
    componentResults: "list[PromptfooGrading] | None"


@with_config(ConfigDict(extra="allow"))
class PromptfooResponse(TypedDict, total=False):
    """What the provider returned."""

    output: Any
    error: Any
    cached: Any
    latencyMs: Any
    """A cached reply keeps that of the request which drew it."""
    metadata: dict[str, Any] | None
    guardrails: dict[str, Any] | None


class PromptfooProvider(TypedDict, total=False):
    """The model or application under test."""

    id: str | None
    label: str | None


class PromptfooPrompt(TypedDict, total=False):
    """A prompt with its variables filled in. The label is usually its template."""

    raw: Any
    label: str | None


class PromptfooRow(TypedDict):
    """One test with one prompt and provider. Version 2 of the file has no indexes and no `failureReason`."""

    success: bool
    testIdx: NotRequired[_Count]
    promptIdx: NotRequired[_Count]
    failureReason: NotRequired[int | None]
    error: NotRequired[Any]
    score: NotRequired[_Number | None]
    namedScores: NotRequired[dict[str, _Number | None] | None]
    provider: NotRequired[PromptfooProvider | None]
    prompt: NotRequired[PromptfooPrompt | None]
    response: NotRequired[PromptfooResponse | None]
    gradingResult: NotRequired[PromptfooGrading | None]
    testCase: NotRequired[dict[str, Any] | None]
    vars: NotRequired[Any]
    metadata: NotRequired[dict[str, Any] | None]


class PromptfooMetrics(TypedDict, total=False):
    """What the file states of one prompt and provider. The scores are sums."""

    testPassCount: _Count
    testFailCount: _Count
    testErrorCount: _Count
    score: _Number | None
    namedScores: dict[str, _Number | None]


class PromptfooColumn(TypedDict, total=False):
    """One prompt with one provider."""

    metrics: PromptfooMetrics | None


class PromptfooStats(TypedDict):
    """What the file states of all its rows. Where `errors` is absent, they are among the failures."""

    successes: _Count
    failures: _Count
    errors: NotRequired[_Count]


class PromptfooSummary(TypedDict):
    """The rows, and what is stated of them."""

    results: list[PromptfooRow]
    prompts: NotRequired[list[PromptfooColumn]]
    stats: NotRequired[PromptfooStats]


class PromptfooSpan(TypedDict, total=False):
    """A span that the application sent to promptfoo."""

    attributes: dict[str, Any] | None


class PromptfooTrace(TypedDict, total=False):
    """The spans of one row."""

    metadata: dict[str, Any] | None
    spans: list[PromptfooSpan]


class PromptfooOutput(TypedDict):
    """The whole file."""

    results: PromptfooSummary
    config: NotRequired[dict[str, Any] | None]
    runtimeOptions: NotRequired[Any]
    traces: NotRequired[list[PromptfooTrace] | None]


OUTPUT = Schema(PromptfooOutput)
SUMMARY = Schema(PromptfooSummary)
ROW = Schema(PromptfooRow)


def counts_as_error(row: PromptfooRow) -> bool:
    """Whether promptfoo counts the row among its errors."""
    return not row["success"] and row.get("failureReason") == _ERROR


def crashed(row: PromptfooRow) -> bool:
    """Whether the provider or the grading failed. `error` alone does not say, since a failed assertion sets it too."""
    if row.get("failureReason") not in (None, 0, _FAILED_ASSERTION) or (row.get("response") or {}).get("error"):
        return True
    is_explained = row.get("gradingResult") or row.get("failureReason") == _FAILED_ASSERTION
    return bool(row.get("error")) and row["error"] != "No output" and (row["success"] or not is_explained)


def contradicts_its_grading(row: PromptfooRow) -> bool:
    """Whether the row passes though its grading did not."""
    grading = row.get("gradingResult") or {}
    return row["success"] and (grading.get("pass") is False or row.get("failureReason") == _FAILED_ASSERTION)


def gradings_of(grading: PromptfooGrading | None) -> Iterator[PromptfooGrading]:
    """A verdict, and those of its assertions at any depth."""
    if grading:
        yield grading
        for component in grading.get("componentResults") or ():
            yield from gradings_of(component)


def provider_of(row: PromptfooRow) -> str:
    provider = row.get("provider") or {}
    return provider.get("label") or provider.get("id") or ""
