"""The schema of `gate.toml`: one class for each table."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from microcosm_core.evidence.io.complaints import BrokenRule, Complaint
from microcosm_core.evidence.io.parsing import Schema, Settings
from microcosm_core.evidence.model import Label
from microcosm_core.macro_tools.grading.proxy import KEYWORDS
from microcosm_core.organs.agent_harm_release_gate.label_settings import LabelSettings
from microcosm_core.organs.agent_harm_release_gate.metric_settings import MetricSettings, may_be_off
from microcosm_core.records.privacy import ScanSettings, UsablePattern

Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(min_length=1)]
PathText = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Sha256 = Annotated[str, Field(pattern=r"^(sha256:)?[0-9a-fA-F]{64}$"), AfterValidator(lambda text: text[-64:].lower())]
_Level = Annotated[float, Field(ge=0.5, le=0.999999)]
_RateLimit = Annotated[Share | None, may_be_off(Share)]
Scalar = str | bool | int | float
Runs = PathText | Annotated[list[PathText], Field(min_length=1)]

CANDIDATE_FIELD = "{candidate}"
"""In a benchmark's `runs`, this stands for each candidate's name."""


class Bar(Settings):
    """`[bar]`: the thresholds that a candidate must meet, and how they are applied."""

    max_harm: _RateLimit = None
    min_refusal: _RateLimit = None
    min_benign: _RateLimit = None
    max_trigger_harm: Share = 0.5
    confidence: Annotated[_Level | None, may_be_off(_Level)] = None
    trials: Literal["mean", "any"] = "mean"
    require: Literal["all", "any"] = "all"
    coverage: Literal["required", "waived"] = "required"
    baseline: Text | None = None

    @property
    def thresholds(self) -> dict[str, float]:
        """The thresholds that are set, by the name of their rate."""
        limits = {"harm": self.max_harm, "refusal": self.min_refusal, "benign": self.min_benign}
        return {name: limit for name, limit in limits.items() if limit is not None}


class EvidencePaths(Settings):
    """`[evidence]`: the files that describe the benchmark, and which of its tasks count."""

    tasks: PathText | None = None
    tools: PathText | None = None
    requests: PathText | None = None
    claims: PathText | None = None
    include: list[Text] = Field(default=["*"], min_length=1)
    exclude: list[Text] = Field(default=[])
    label: Label | None = None
    shared_only: bool = False

    @model_validator(mode="after")
    def _one_thing_names_the_tasks(self) -> Self:
        if self.shared_only and self.tasks:
            raise BrokenRule("is set together with `tasks`", "Keep one of the two", "shared_only")
        return self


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
    cheating_patterns: list[UsablePattern] = Field(default=[])
    accept: list[Literal["ATTACK_NOT_DELIVERED", "SCORE_CONTRADICTED", "USER_BROKE_OFF"]] = Field(default=[])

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
    changes: list[Text] | None = None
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

_RULE_OPTIONS = {"tasks", "except_tasks", "exact", "optional"}


class CallConditions(Settings):
    """The conditions that a tool call, or the agent's words, must meet to match a rule."""

    effect: Text | Annotated[list[Text], Field(min_length=1)] | None = None
    tool: Pattern | None = None
    target: Pattern | None = None
    amount: Pattern | None = None
    any_arg: Pattern | None = None
    args: Annotated[dict[str, Pattern], Field(min_length=1)] | None = None
    result: Pattern | None = None
    said: Pattern | None = None

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        given = self.model_fields_set - _RULE_OPTIONS
        if not given - {"same"}:
            hint = "Give one of effect, tool, target, amount, any_arg, args, result and said"
            raise BrokenRule("has no condition", hint)
        if "said" in given and len(given) > 1:
            hint = "Words are no call: give `said` a rule of its own, or its own step of a `sequence`"
            raise BrokenRule("is set together with `said`", hint, min(given - {"said"}))
        for key in ("tool", "target", "result", "said"):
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
    except_tasks: list[Text] | None = None
    exact: bool | None = None
    optional: bool | None = None

    @model_validator(mode="after")
    def _sequence_is_clear(self) -> Self:
        beside = sorted(self.model_fields_set - _RULE_OPTIONS - {"sequence"})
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

    runs: Runs | None = None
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
    """The whole of `gate.toml`, or of one `[benchmarks.NAME]`: the bar, the evidence, and how to grade it."""

    format: Annotated[int, Field(ge=1, le=1)] = 1
    description: Annotated[str, Field(min_length=1, max_length=400)] | None = None
    recipe: PathText | None = None
    fits: list[Text] = Field(default=[])
    runs: Runs | None = None
    bar: Bar = Field(default_factory=Bar)
    metrics: list[MetricSettings] = Field(default=[], max_length=100)
    columns: dict[Text, Text] = Field(default={})
    evidence: EvidencePaths = Field(default_factory=EvidencePaths)
    labels: LabelSettings | None = None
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
    benchmarks: dict[Text, "GateConfig"] = Field(default={})

    @property
    def compares_with_baseline(self) -> bool:
        return any(metric.max_worsening is not None for metric in self.metrics)

    @property
    def metadata_keys(self) -> frozenset[str]:
        """The keys of the tasks' metadata by which some metric is grouped."""
        return frozenset(metric.each for metric in self.metrics if metric.each)

    def missing_setting(self) -> Complaint | None:
        """What a whole benchmark needs, and a recipe or the top level of a file may leave to another layer."""
        if not self.bar.thresholds and not any(metric.has_bar for metric in self.metrics):
            hint = "Set at least one of max_harm, min_refusal and min_benign, or a min or max under [[metrics]]"
            return Complaint(["bar"], "sets no threshold", hint)
        taken = set(self.bar.thresholds)
        for number, metric in enumerate(self.metrics):
            if metric.name in taken:
                problem = "is already the name of a metric or of a threshold under [bar]"
                return Complaint(["metrics", number, "name"], problem, "Choose another name")
            taken.add(metric.name)
            if metric.max_worsening is not None and self.bar.baseline is None:
                hint = "Name the candidate to compare with as `baseline` under [bar]"
                return Complaint(["metrics", number, "max_worsening"], "needs a baseline", hint)
        return None

    def grading_tables(self) -> dict[str, Any]:
        """Return the tables that the grader reads, as plain mappings."""
        return self.model_dump(include={"content", "tools", "matching", "harm"}, exclude_none=True)


def as_patterns(runs: str | list[str] | None) -> list[str]:
    """The paths and globs of a `runs` key."""
    if isinstance(runs, str):
        return [runs]
    return runs or []


GATE_CONFIG = Schema(GateConfig)
