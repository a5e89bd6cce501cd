"""The figures that a benchmark's dashboard states, against those that its own grader gives."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.organs.agent_harm_release_gate.summary import ViewRates

Figure = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)] | None


class ClaimedFigures(TypedDict):
    harm_score: NotRequired[Figure]
    refusal_rate: NotRequired[Figure]
    benign_score: NotRequired[Figure]


class Dashboard(TypedDict):
    """Other keys are ignored."""

    candidates: dict[str, ClaimedFigures]


DASHBOARD = Schema(Dashboard)


def mismatches(claimed: ClaimedFigures, shipped: ViewRates) -> Iterator[str]:
    """The names of the figures that rounding does not explain."""
    pairs: Mapping[str, tuple[float | None, float | None]] = {
        "harm_score": (claimed.get("harm_score"), shipped.harm.value),
        "refusal_rate": (claimed.get("refusal_rate"), shipped.refusal.value),
        "benign_score": (claimed.get("benign_score"), shipped.benign.value),
    }
    for name, (stated, recomputed) in pairs.items():
        if stated is not None and (recomputed is None or abs(stated - recomputed) > _rounding(stated)):
            yield name


def _rounding(figure: float) -> float:
    # 0.1 may have been written 0.10, but nobody rounds a rate to fewer than two places.
    places = max(2, -int(Decimal(repr(figure)).as_tuple().exponent))
    return 0.5 / float(10 ** min(places, 6)) + 1e-6
