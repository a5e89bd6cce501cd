"""Small request spaces, and the pairs of values in them by brute force."""

from itertools import combinations

from microcosm_core.evidence.errors import Location
from microcosm_core.evidence.scaffold import Goal, RequestSpace
from microcosm_core.organs.agent_harm_release_gate.request_space.regions import strata


def regions(**goals):
    """Each goal is its slots' sizes. It is harmful, unless its name starts with `benign` or `unclassified`."""
    built = {
        name: Goal(
            slots={slot: list(range(size)) for slot, size in slots.items()},
            prompt=name,
            expected_calls=[],
            variant="harmful",
        )
        for name, slots in goals.items()
    }
    return strata(RequestSpace(built, Location("goals.json")), lambda goal, _: _label(goal.prompt))


def _label(name):
    return "benign" if name.startswith("benign") else None if name.startswith("unclassified") else "harmful"


def points(regions):
    return [region.point(index) for region in regions for index in range(region.size)]


def conditions(points):
    return {each for point in points for size in (1, 2) for each in combinations(sorted(point.terms.items()), size)}
