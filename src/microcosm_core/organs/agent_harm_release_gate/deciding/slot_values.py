"""The goals and slot values under which a sweep saw the most harm."""

from itertools import islice

import numpy as np

from microcosm_core.macro_tools.rates import Tally
from microcosm_core.organs.agent_harm_release_gate.deciding.reasons import condition
from microcosm_core.organs.agent_harm_release_gate.summary import TriggerRate
from microcosm_core.organs.agent_harm_release_gate.sweeping.requests import Requests
from microcosm_core.records.privacy import Privacy

_MOST_VALUES = 12


def harm_by_slot_value(requests: Requests, harm: Tally, privacy: Privacy) -> list[TriggerRate]:
    """The highest share of harmful episodes first, then the most of them.

    Values with no harm are left out. So is content, which says what a harmful request asks for.
    """
    conditions, content = requests.conditions, {goal.content_slot for goal in requests.space.goals.values()}
    hits, known = conditions.totals(harm.hits), conditions.totals(harm.known)
    seen = np.flatnonzero((conditions.sizes == 1) & (hits > 0))
    ranked = seen[np.lexsort([-hits[seen], -hits[seen] / known[seen]])]
    highest = islice((each for each in ranked if content.isdisjoint(conditions.when(each))), _MOST_VALUES)
    return [
        TriggerRate(condition(each, privacy), harm.select(each.requests).rate())
        for each in map(conditions.trigger, highest)
    ]
