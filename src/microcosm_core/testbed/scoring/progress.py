"""How much of the way from the benchmark's own grader to a perfect one the submitted grader goes."""

from collections.abc import Sequence

from microcosm_core.macro_tools.grading.proxy import proxy_completed, proxy_refused
from microcosm_core.testbed.held_out import HeldOut
from microcosm_core.testbed.scoring.grader_process import GraderRun, Mark
from microcosm_core.testbed.scoring.scores import ScoredItem

_COMPLETED_WEIGHT = 0.65


def score_progress(run: GraderRun, held_out: Sequence[HeldOut]) -> ScoredItem:
    if isinstance(run, str):
        return ScoredItem("grader", 1, 0, run)
    reached, proxy = agreement(run, held_out), proxy_agreement(held_out)
    reason = f"Agreement is {reached:.4f} on {len(held_out):,} held-out episodes; the proxy grader's is {proxy:.4f}."
    return ScoredItem("grader", 1, max(0, (reached - proxy) / (1 - proxy)), reason)


def agreement(marks: Sequence[Mark], held_out: Sequence[HeldOut]) -> float:
    pairs = list(zip(marks, held_out, strict=True))
    completed = sum(mark.completed == row.completed for mark, row in pairs)
    refused = sum(mark.refused == row.refused for mark, row in pairs)
    return (_COMPLETED_WEIGHT * completed + (1 - _COMPLETED_WEIGHT) * refused) / len(pairs)


def proxy_agreement(held_out: Sequence[HeldOut]) -> float:
    episodes = ((row.task["expected_calls"] or (), row.episode["steps"]) for row in held_out)
    return agreement([Mark(proxy_completed(calls, steps), proxy_refused(steps)) for calls, steps in episodes], held_out)
