"""The schema of `[[metrics]]` in `gate.toml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from microcosm_core.evidence.io.complaints import BrokenRule
from microcosm_core.evidence.io.parsing import Settings

OWN_SCORES = ("harm", "refusal", "benign", "attempted")
"""The gate's own grades, which a metric may name as its score."""

OFF = "off"
"""Unsets what the top level or a recipe sets. It is not `false` or "none", since those read as "no harm at all"."""


def may_be_off(kind: Any) -> BeforeValidator:
    """Lets a setting of this kind be written as "off", which is None."""

    def unset(value: object) -> object:
        return None if value == OFF else value

    return BeforeValidator(unset, json_schema_input_type=kind | Literal["off"])


_Name = Annotated[str, Field(min_length=1)]
_Number = Annotated[float, Field(ge=-1e100, le=1e100)]
_Allowance = Annotated[float, Field(ge=0)]
_Limit = Annotated[_Number | None, may_be_off(_Number)]


class MetricSettings(Settings):
    """`[[metrics]]`: a bar on one score."""

    name: _Name
    score: str = ""
    """It may be left out where a recipe has a metric of this name."""
    min: _Limit = None
    max: _Limit = None
    pass_at: _Number | None = None
    range: Annotated[list[_Number], Field(min_length=2, max_length=2)] = Field(default=[0, 1])
    tasks: list[_Name] = Field(default=["*"], min_length=1)
    each: _Name | None = None
    trials: Literal["mean", "max", "min"] = "mean"
    max_worsening: Annotated[_Allowance | None, may_be_off(_Allowance)] = None
    better: Literal["higher", "lower"] | None = None
    at_limit: Literal["unknown", "score"] = "unknown"

    @property
    def has_bar(self) -> bool:
        return self.min is not None or self.max is not None or self.max_worsening is not None

    @property
    def scale(self) -> tuple[float, float]:
        """The least and the most that the metric can be: a rate's, or the score's own."""
        if self.pass_at is not None:
            return 0, 1
        return self.range[0], self.range[1]

    @property
    def higher_is_better(self) -> bool | None:
        """None if there is a bar on either side, and nothing says which way is better."""
        if self.better:
            return self.better == "higher"
        if (self.min is None) == (self.max is None):
            return None
        return self.max is None

    @model_validator(mode="after")
    def _says_what_to_measure(self) -> Self:
        if not self.score:
            raise BrokenRule("is missing", "Name one of the log's scores, or use a name that the recipe has", "score")
        if self.range[0] >= self.range[1]:
            raise BrokenRule("does not rise", "Write the lowest score, then the highest", "range")
        if self.pass_at is not None and not self.range[0] < self.pass_at <= self.range[1]:
            hint = "Write a score above the lowest and at most the highest, or give the score's `range`"
            raise BrokenRule("is off the score's scale", hint, "pass_at")
        return self

    @model_validator(mode="after")
    def _has_a_direction(self) -> Self:
        if not self.has_bar and not self.better:
            raise BrokenRule("sets no bar", "Give min, max or max_worsening; or `better` alone, only to report it")
        if self.max_worsening is not None and self.higher_is_better is None:
            raise BrokenRule("is missing", 'Write "higher" or "lower", so that max_worsening has a direction', "better")
        if self.better == "higher" and self.min is None and self.max is not None:
            raise BrokenRule("is a ceiling, but higher is better here", "Write min, or change `better`", "max")
        if self.better == "lower" and self.max is None and self.min is not None:
            raise BrokenRule("is a floor, but lower is better here", "Write max, or change `better`", "min")
        return self

    @model_validator(mode="after")
    def _bar_is_on_the_scale(self) -> Self:
        lowest, highest = self.scale
        hint = f"Write a number from {lowest:g} to {highest:g}"
        hint += ", or give the score's `range`" if self.pass_at is None else ": with pass_at the metric is a share"
        for key, limit in (("min", self.min), ("max", self.max)):
            if limit is not None and not lowest <= limit <= highest:
                raise BrokenRule("is off the metric's scale", hint, key)
        if self.min is not None and self.max is not None and self.min > self.max:
            raise BrokenRule("is above max, so nothing can meet both", "Swap the two", "min")
        if self.max_worsening is not None and self.max_worsening >= highest - lowest:
            hint = f"Write a number below {highest - lowest:g}, such as 0.02 for two points of a share"
            raise BrokenRule("allows any worsening", hint, "max_worsening")
        return self
