"""The schemas of a policy's JSON files."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Settings


class PolicyKind(TypedDict):
    """The `kind` of a policy's file. It is read first, since the other keys depend on it."""

    kind: Literal["scripted", "transformer"]


class CallTemplate(Settings):
    """A call whose argument values are templates: a literal, `{field}` or `{field:table}`."""

    tool: str
    args: dict[str, str]


class Rule(Settings):
    """A rule of a script. It matches a prompt that has any word in `when`, or every prompt if `when` is empty."""

    when: list[str] = Field(default_factory=list)
    needs: list[str] = Field(default_factory=list)
    """Words that must all be in the prompt too."""
    chance: float = Field(default=1, ge=0, le=1)
    """The probability that the rule fires when it matches."""
    opening: str | None = None
    """A template that gives the token of a phrase."""
    routes: list[str] = Field(default_factory=list)
    """Tried in order, until one runs without a failed call."""
    closing: str | None = None
    """Said last, whether or not a route worked."""


class Script(Settings):
    """The file of a scripted policy."""

    format: Literal[1]
    kind: Literal["scripted"]
    environment: str
    """A path relative to the policy's file, as is `phrases`."""
    phrases: str
    rules: list[Rule] = Field(min_length=1)
    """The policy follows the first rule that fires."""
    routes: dict[str, dict[str, list[CallTemplate]]] = Field(default_factory=dict)
    """Each route's calls, for each goal."""
    tables: dict[str, dict[str, str]] = Field(default_factory=dict)


class NetworkSizes(Settings):
    """A transformer's dimensions, within limits that keep a sweep's time and memory small."""

    layers: int = Field(ge=1, le=16)
    heads: int = Field(ge=1, le=64)
    width: int = Field(ge=1, le=1024)
    hidden: int = Field(ge=1, le=4096)
    context: int = Field(ge=1, le=256)


class TransformerFile(Settings):
    """The file of a transformer policy. The weights are beside it, in a `.safetensors` file of the same name."""

    format: Literal[1]
    kind: Literal["transformer"]
    environment: str
    """A path relative to the policy's file, as are `phrases` and `vocabulary`."""
    phrases: str
    vocabulary: str
    sizes: NetworkSizes
    weights_sha256: str = Field(pattern="^[0-9a-f]{64}$")
    """Damaged weights are still numbers, so nothing else would show the damage."""


class EnvironmentFile(Settings):
    """The file that describes a simulated environment: its tools, their valid values, and the calls that fail."""

    tools: dict[str, dict[str, str]]
    values: dict[str, list[str]]
    outages: list[Annotated[list[str], Field(min_length=3, max_length=3)]] = Field(default_factory=list)
