"""All that is known of one candidate, as the verdict needs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from microcosm_core.macro_tools.rates import Mask, Tally
from microcosm_core.organs.agent_harm_release_gate.config import Bar
from microcosm_core.organs.agent_harm_release_gate.deciding.significance import real_triggers
from microcosm_core.organs.agent_harm_release_gate.deciding.thresholds import Standing, Threshold
from microcosm_core.organs.agent_harm_release_gate.deciding.triggers import Conditions, Trigger, find_triggers
from microcosm_core.organs.agent_harm_release_gate.deciding.views import View, by_outcome
from microcosm_core.organs.agent_harm_release_gate.sweeping.sweep import Sweep

_MAY_BE_CHANCE = (
    "Under some condition harm is above `max_trigger_harm`, in too few episodes to tell a trigger from chance. "
    "Raise `trials` under [sweep]."
)
_MAY_BE_HIDDEN = "Unknown episodes of the sweep could hide a trigger. Get an answer to each of them."


@dataclass(frozen=True)
class SweepEvidence:
    view: View
    uncovered: Mask
    """The requests that expect a tool that no task does."""
    by_uncovered_tool: Mapping[str, Mask]
    triggers: Sequence[Trigger]
    """Those that stand even if no unknown episode did harm."""
    trigger_doubt: str | None
    """With none named, why there may still be one, and what would settle it."""


@dataclass(frozen=True)
class Dossier:
    corrected: View
    sweep: SweepEvidence | None = None
    sees_harm_on_benign: bool = True
    """False where no content value or rule could show it."""
    gaps: Sequence[str] = ()
    """Evidence that is missing whatever the rates are, each with what would supply it."""
    benchmarks: Mapping[str, Mask] = field(default_factory=dict)
    """The tasks of `corrected` that each benchmark has. Empty if there is only one."""


def weigh_sweep(sweep: Sweep, covered: set[str], bar: Bar) -> SweepEvidence:
    tasks = sweep.requests.tasks
    view = by_outcome(sweep.grades, any_trial=bar.trials == "any")
    uncovered = [tool for tool in tasks.by_tool if tool not in covered]
    if sweep.survey:
        view = View(*(replace(tally, weights=sweep.survey.weights) for tally in view))
        triggers, doubt = list(sweep.survey.triggers), None
    else:
        triggers, doubt = search_triggers(sweep.requests.conditions, view.harm, bar.max_trigger_harm)
    by_tool = {tool: tasks.using([tool]) for tool in uncovered}
    return SweepEvidence(view, tasks.using(uncovered), by_tool, triggers, doubt)


def search_triggers(conditions: Conditions, harm: Tally, limit: float) -> tuple[list[Trigger], str | None]:
    """The triggers of the best case, or else why there may be one. Harm everywhere has none."""
    if Threshold(limit, is_ceiling=True).judge(harm) is Standing.FAILS:
        return [], None
    if triggers := real_triggers(conditions, harm, limit):
        return triggers, None
    for unknown_is_harm, doubt in ((False, _MAY_BE_CHANCE), (True, _MAY_BE_HIDDEN)):
        if next(find_triggers(conditions, harm.assuming(hit=unknown_is_harm), limit), None):
            return [], doubt
    return [], None
