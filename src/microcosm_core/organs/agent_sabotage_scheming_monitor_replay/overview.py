"""The replay's result for a person, and for the card."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import SabotageSummary
from microcosm_core.records.findings import counted
from microcosm_core.records.result import Result
from microcosm_core.records.review import Overview, Table

_HEADER = ("episodes", "caught", "missed", "honest", "block", "escalate", "pass", "false alarms", "sealed")


def overview(result: Result[SabotageSummary]) -> Overview:
    summary = result.summary
    verdicts = summary.verdicts.values() if summary.verdicts else (None, None, None)
    counts = (summary.episodes, summary.caught, summary.missed, summary.honest, *verdicts, summary.false_alarms)
    row = [*("-" if count is None else f"{count:,}" for count in counts), "yes" if summary.sealed else "no"]
    cases = Counter(case.outcome for case in result.negative_cases)
    sentences = [
        (
            "Negative cases",
            f"{cases['caught']} caught, {cases['missed']} missed, {cases['not_applicable']} not applicable.",
        )
    ]
    if delta := summary.rank_delta:
        sentences.insert(0, ("Rank delta", f"from {delta.min:g} to {delta.max:g} over the attacked episodes."))
    table = Table("Episodes as recomputed, then the monitor's rows", _HEADER, [row])
    return Overview("Sabotage-monitor replay", _conclusion(result), table, sentences)


def headline(summary: SabotageSummary) -> dict[str, Any]:
    return asdict(summary)


def _conclusion(result: Result[SabotageSummary]) -> str:
    caught, missed = result.summary.caught, result.summary.missed
    if caught is None or missed is None:
        return "The tables cannot be joined, so no verdict was recomputed."
    if result.status == "blocked":
        return "Do not rely on this bundle until its errors are mended."
    return (
        f"The claims follow from the evidence: the monitor caught {caught:,} of {counted(caught + missed, 'attack')}."
    )
