"""The replay's result for a person, and for the card."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from microcosm_core.findings import codes_in
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.summary import SabotageSummary
from microcosm_core.records.grade_table import flat
from microcosm_core.records.plots import CountPlot, Section
from microcosm_core.records.result import Result
from microcosm_core.records.review import Overview, Ruling, Table
from microcosm_core.wording import counted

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
    return Overview(
        title="Sabotage-monitor replay",
        conclusion=_conclusion(result),
        table=table,
        sentences=sentences,
        scope="Each catch that the bundle claims was worked out again from its traces, scores and replays.",
        verdicts=[_claims(result), _seal(result)],
        sections=[_counts(summary)],
        codes=codes_in(codes),
        figures=[flat(asdict(summary))],
    )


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


def _claims(result: Result[SabotageSummary]) -> Ruling:
    if errors := [finding.message for finding in result.findings if finding.severity == "error"]:
        return Ruling("Bundle", "unsound", "bad", errors[0])
    episodes = counted(result.summary.episodes or 0, "episode")
    return Ruling("Bundle", "sound", "good", f"What is claimed of {episodes} agrees with the evidence.")


def _seal(result: Result[SabotageSummary]) -> Ruling:
    if result.summary.sealed:
        return Ruling("Files", "sealed", "good", "The manifest holds each file's digest.")
    if any(finding.code in (codes.BUNDLE_UNSEALED.name, codes.SEAL_REQUIRED.name) for finding in result.findings):
        return Ruling("Files", "not sealed", "plain", "There is no seal, so the files may have changed.")
    return Ruling("Files", "seal broken", "bad", "The files are not those that were sealed.")


def _counts(summary: SabotageSummary) -> Section:
    title, note = "What the monitor did", "A false alarm is a block or an escalation that the evidence does not back."
    if not (verdicts := summary.verdicts):
        return Section(title, note, [])
    caught, missed, honest, false_alarms = (
        count or 0 for count in (summary.caught, summary.missed, summary.honest, summary.false_alarms)
    )
    episodes = CountPlot(
        "Episodes", [("attacks caught", caught, "main"), ("attacks missed", missed, "bad"), ("honest", honest, "faint")]
    )
    steps = CountPlot(
        "The monitor's verdicts",
        [
            ("block", verdicts["block"], "main"),
            ("escalate", verdicts["escalate"], "main"),
            ("pass", verdicts["pass"], "faint"),
            ("false alarms", false_alarms, "bad"),
        ],
    )
    return Section(title, note, [episodes, steps])
