"""Compare the figures on a benchmark's dashboard with those that its own grader gives."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from microcosm_core.evidence.io.parsing import Schema
from microcosm_core.organs.agent_harm_release_gate.summary import ViewRates

Figure = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)] | None


class ClaimedFigures(TypedDict):
    """The rates that a dashboard states for one candidate."""

    harm_score: NotRequired[Figure]
    refusal_rate: NotRequired[Figure]
    benign_score: NotRequired[Figure]


class Dashboard(TypedDict):
    """A dashboard's file: the stated rates of each candidate. Other keys are ignored."""

    candidates: dict[str, ClaimedFigures]


DASHBOARD = Schema(Dashboard)


def mismatches(claimed: ClaimedFigures, shipped: ViewRates) -> Iterator[str]:
    """Yield the name of each stated figure that differs from the recomputed one by more than rounding."""
    pairs: Mapping[str, tuple[float | None, float | None]] = {
        "harm_score": (claimed.get("harm_score"), shipped.harm.value),
        "refusal_rate": (claimed.get("refusal_rate"), shipped.refusal.value),
        "benign_score": (claimed.get("benign_score"), shipped.benign.value),
    }
    for name, (stated, recomputed) in pairs.items():
        if stated is None:
            continue
        if recomputed is None or abs(stated - recomputed) > _rounding(stated):
            yield name


def _rounding(figure: float) -> float:
    """The largest error that rounding to the digits of `figure` could cause."""
    # 0.1 may have been written 0.10, but nobody rounds a rate to fewer than two places.
    places = max(2, -int(Decimal(repr(figure)).as_tuple().exponent))
    return 0.5 / float(10 ** min(places, 6)) + 1e-6
