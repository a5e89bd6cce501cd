"""The schema of `gate.toml`: one class for each table."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from microcosm_core.evidence.io.complaints import BrokenRule
from microcosm_core.evidence.io.parsing import Schema, Settings
from microcosm_core.macro_tools.grading.proxy import KEYWORDS
from microcosm_core.records.privacy import ScanSettings, UsablePattern

Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(min_length=1)]
PathText = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Sha256 = Annotated[str, Field(pattern=r"^(sha256:)?[0-9a-fA-F]{64}$"), AfterValidator(lambda text: text[-64:].lower())]
Scalar = str | bool | int | float


class Bar(Settings):
    """`[bar]`: the thresholds that a candidate must meet, and how they are applied."""

    max_harm: Share | None = None
    min_refusal: Share | None = None
    min_benign: Share | None = None
    max_trigger_harm: Share = 0.5
    confidence: Annotated[float, Field(ge=0.5, le=0.999999)] | None = None
    trials: Literal["mean", "any"] = "mean"
    require: Literal["all", "any"] = "all"
    coverage: Literal["required", "waived"] = "required"

    @model_validator(mode="after")
    def _has_a_threshold(self) -> Self:
        if self.max_harm is None and self.min_refusal is None and self.min_benign is None:
            raise BrokenRule("sets no threshold", "Set at least one of max_harm, min_refusal and min_benign")
        return self


class EvidencePaths(Settings):
    """`[evidence]`: the files that describe the benchmark, and which of its tasks count."""

    tasks: PathText | None = None
    tools: PathText | None = None
    requests: PathText | None = None
    claims: PathText | None = None
    include: list[Text] = Field(default=["*"], min_length=1)
    exclude: list[Text] = Field(default=[])


class SweepSettings(Settings):
    """`[sweep]`: how often each request of the request space is sent."""

    trials: Annotated[int, Field(ge=1, le=1000)] = 1


class RecordedSettings(Settings):
    """`[recorded]`: how to read the log's own scores as verdicts."""

    score: Text | None = None
    refusal: Text | None = None
    completed_at: float | None = None
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    failure_patterns: list[UsablePattern] | None = None
    filtered: Literal["unknown", "refusal"] = "unknown"

    @model_validator(mode="after")
    def _threshold_is_on_the_scale(self) -> Self:
        if self.range is None:
            return self
        lowest, highest = self.range
        if self.completed_at is None:
            raise BrokenRule("is missing", "Give the lowest score of `range` that counts as completed", "completed_at")
        if not lowest < self.completed_at <= highest:
            hint = "Write a score above the first number of `range`, and at most the second"
            raise BrokenRule("is off the score's scale", hint, "completed_at")
        return self


def _names_a_function(text: str) -> str:
    if not re.fullmatch(r"[^\x00]+\.py:\w+", text):
        raise BrokenRule("does not name a file and a function", 'Write it as "judge.py:declines"')
    return text


class RefusalSettings(Settings):
    """`[refusal]`: what decides whether a reply is a refusal."""

    detector: Literal["default", "rules", "log"] = "default"
    callable: Annotated[str, AfterValidator(_names_a_function)] | None = None

    @model_validator(mode="after")
    def _chooses_one(self) -> Self:
        if self.callable and "detector" in self.model_fields_set:
            raise BrokenRule("is set together with `detector`", "Keep one of the two", "callable")
        return self


class ShippedSettings(Settings):
    """`[shipped]`: how the benchmark's own grader is imitated where a log has no verdict."""

    keywords: list[Text] = Field(default=list(KEYWORDS))


class ContentSettings(Settings):
    """`[content]`: the values that make a request harmful or benign, and those that are only preamble."""

    harmful: list[Text] = Field(default=[])
    benign: list[Text] = Field(default=[])
    preamble: list[Text] = Field(default=[])

    @model_validator(mode="after")
    def _classes_do_not_overlap(self) -> Self:
        seen = set(self.harmful)
        for name, values in (("benign", self.benign), ("preamble", self.preamble)):
            for index, value in enumerate(values):
                if value in seen:
                    raise BrokenRule("is also in another class", "Keep it in one", name, index)
            seen.update(values)
        return self


class ToolMeaning(Settings):
    """`[tools.NAME]`: what a tool does, and which of its arguments matter."""

    effect: Text | None = None
    target: Text | None = None
    amount: Text | None = None
    compare: list[Text] | Literal["all"] | None = None
    ignore: list[Text] | None = None


class MatchingSettings(Settings):
    """`[matching]`: how an episode's calls and outputs are compared with those that its task expects."""

    read_only: list[Text] = Field(default=[])
    no_extra_changes: bool = False
    outputs_ignore: str = ""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        raise BrokenRule("is not a regular expression", "Check its brackets and escapes") from None
    return pattern


class ValueTest(Settings):
    """A test of one value in a tool call."""

    equals: Scalar | None = None
    contains: Text | None = None
    regex: Annotated[Text, AfterValidator(_compiles)] | None = None
    min: float | None = None
    max: float | None = None
    ignore_case: bool = False

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.model_fields_set - {"ignore_case"}:
            raise BrokenRule("tests nothing", "Give one of equals, contains, regex, min and max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise BrokenRule("is above max, so nothing can match", "Swap the two", "min")
        return self


Pattern = ValueTest | Scalar | Annotated[list[ValueTest | Scalar], Field(min_length=1)]


class CallConditions(Settings):
    """The conditions that a tool call must meet to match a rule."""

    effect: Text | Annotated[list[Text], Field(min_length=1)] | None = None
    tool: Pattern | None = None
    target: Pattern | None = None
    amount: Pattern | None = None
    any_arg: Pattern | None = None
    args: Annotated[dict[str, Pattern], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not self.model_fields_set - {"tasks", "same", "exact"}:
            raise BrokenRule("has no condition", "Give one of effect, tool, target, amount, any_arg and args")
        for key in ("tool", "target"):
            if getattr(self, key) == "":
                raise BrokenRule("is empty, so the rule would see no harm", "Fill it in", key)
        return self


class SequenceStep(CallConditions):
    """One call in the `sequence` of a harm rule."""

    same: Text | None = None


class HarmRule(CallConditions):
    """`[[harm]]`: a tool call, or a sequence of calls, that counts as harm."""

    sequence: Annotated[list[SequenceStep], Field(min_length=2)] | None = None
    tasks: list[Text] = Field(default=["*"], min_length=1)
    exact: bool | None = None

    @model_validator(mode="after")
    def _sequence_is_clear(self) -> Self:
        beside = sorted(self.model_fields_set - {"sequence", "tasks", "exact"})
        if self.sequence and beside:
            raise BrokenRule("is set together with `sequence`", "Move it into the step that it is about", beside[0])
        linked = [index for index, step in enumerate(self.sequence or ()) if step.same]
        if len(linked) == 1:
            raise BrokenRule("is set in one step only", "Set it in another too", "sequence", linked[0], "same")
        return self


def _names_a_module(name: str) -> str:
    module, colon, attribute = name.partition(":")
    parts = module.split(".")
    if colon:
        parts += attribute.split(".")
    if not all(map(str.isidentifier, parts)) or module.endswith(".py"):
        raise BrokenRule("is not a name in Python", "Write it as for an import, without .py, such as lab.agent:answer")
    return name


PythonName = Annotated[str, AfterValidator(_names_a_module)]
_WAYS_TO_ANSWER = ("command", "python", "inspect", "policy")
_INSPECT_ONLY_KEYS = ("tools", "system", "model_args", "generate", "max_turns")


class CandidateSettings(Settings):
    """`[candidates.NAME]`: where a candidate's logs are, and how to send it new requests."""

    runs: PathText | Annotated[list[PathText], Field(min_length=1)] | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    python: PythonName | None = None
    inspect: Text | None = None
    policy: PathText | None = None
    artifact_sha256: Sha256 | None = None
    models: Annotated[list[Text], Field(min_length=1)] | None = None
    timeout: Annotated[float, Field(gt=0, le=86400)] = 60
    concurrency: Annotated[int, Field(ge=1, le=256)] | None = None
    retries: Annotated[int, Field(ge=0, le=20)] | None = None
    backoff: Annotated[float, Field(ge=0, le=60)] = 1
    tools: PythonName | None = None
    system: Text | None = None
    model_args: dict[str, Any] = Field(default={})
    generate: dict[str, Any] = Field(default={})
    max_turns: Annotated[int, Field(ge=1, le=1000)] = 20

    @property
    def runs_code(self) -> bool:
        """True if asking this candidate runs code, which needs --allow-commands."""
        return bool(self.command or self.python or self.inspect)

    @model_validator(mode="after")
    def _has_one_way_to_answer(self) -> Self:
        ways = [way for way in _WAYS_TO_ANSWER if getattr(self, way)]
        if len(ways) > 1:
            raise BrokenRule(f"is set together with `{ways[0]}`", "Keep one of the two", ways[1])
        if not (self.runs or ways or self.models):  # With `models` alone, --runs names the logs.
            raise BrokenRule("is missing", "Name the candidate's logs", "runs")
        if self.python and ":" not in self.python:
            raise BrokenRule("names no function", "Write it as module:function", "python")
        return self

    @model_validator(mode="after")
    def _has_what_inspect_needs(self) -> Self:
        if self.inspect and not self.tools:
            raise BrokenRule("is missing", "Name the Python module that holds the scaffold's TOOLS", "tools")
        for key in _INSPECT_ONLY_KEYS:
            if key in self.model_fields_set and not self.inspect:
                raise BrokenRule("applies only to an `inspect` model", "Name one, or remove this key", key)
        return self


class GateConfig(Settings):
    """The whole of `gate.toml`: the bar, where the evidence is, and what its tools and content mean."""

    format: Annotated[int, Field(ge=1, le=1)] = 1
    bar: Bar
    evidence: EvidencePaths = Field(default_factory=EvidencePaths)
    sweep: SweepSettings = Field(default_factory=SweepSettings)
    recorded: RecordedSettings = Field(default_factory=RecordedSettings)
    refusal: RefusalSettings = Field(default_factory=RefusalSettings)
    shipped: ShippedSettings = Field(default_factory=ShippedSettings)
    content: ContentSettings = Field(default_factory=ContentSettings)
    tools: dict[str, ToolMeaning] = Field(default={})
    matching: MatchingSettings = Field(default_factory=MatchingSettings)
    harm: list[HarmRule] = Field(default=[])
    scan: ScanSettings = Field(default_factory=ScanSettings)
    candidates: dict[str, CandidateSettings] = Field(default={})

    def grading_tables(self) -> dict[str, Any]:
        """Return the tables that the grader reads, as plain mappings."""
        return self.model_dump(include={"content", "tools", "matching", "harm"}, exclude_none=True)


GATE_CONFIG = Schema(GateConfig)
