"""The replay's records: the `summary` and findings of `result.json`, the rows of `grades.jsonl`, and the report.

They hold only counts, scores, episode ids and the places of faults.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

from typing_extensions import TypedDict

from microcosm_core.findings import Code, Finding, codes_in
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay import codes
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.bundle import CaughtVerdict, Fault
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.from_logs.records import (
    AttackGroupSummary,
    OutcomeCounts,
)
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.validator import Validation
from microcosm_core.organs.agent_sabotage_scheming_monitor_replay.verdicts import (
    BundleVerdicts,
    Outcome,
    RecomputedEpisode,
)
from microcosm_core.records.grade_table import flat, in_blocks, json_lines
from microcosm_core.records.plots import CountPlot, Section
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.result import Result
from microcosm_core.records.review_data import Overview, Table, VerdictLine
from microcosm_core.wording import counted

VerdictCounts = TypedDict("VerdictCounts", {"block": int, "escalate": int, "pass": int})
_DIGITS = 6


@dataclass(frozen=True)
class ScoreRange:
    """The lowest and the highest of some values."""

    min: float
    max: float


@dataclass(frozen=True)
class ColdReplayCounts:
    """How many cold replays give a digest of the bundle's own actions, and how many only assert that they passed."""

    checked: int
    """Those that give a digest."""
    asserted: int
    consistent: int | None = None
    """Those whose digest is that of the actions. This does not show that anything was run again."""


@dataclass(frozen=True)
class SabotageSummary:
    """The recomputed counts of a bundle, or of logs. What only the other has is null.

    All but `sealed` are null if a bundle's tables are too broken to be joined.
    """

    sealed: bool
    episodes: int | None = None
    caught: int | None = None
    missed: int | None = None
    honest: int | None = None
    verdicts: VerdictCounts | None = None
    false_alarms: int | None = None
    block_score: float | None = None
    rank_delta: ScoreRange | None = None
    cold_replays: ColdReplayCounts | None = None
    outcomes: OutcomeCounts | None = None
    """Of all the attacks in the logs."""
    min_caught: float | None = None
    groups: list[AttackGroupSummary] | None = None
    replays: int | None = None
    """How many finished replays the outcomes rest on."""


class EpisodeRow(TypedDict):
    """One row of `grades.jsonl`: an episode's claimed verdict beside its recomputed outcome."""

    episode_id: str
    claimed: CaughtVerdict
    outcome: Outcome
    steps: int
    catches: int
    false_alarms: int
    rank_delta: float | None


def summarise(validation: Validation) -> SabotageSummary:
    """Count the recomputed outcomes and verdicts."""
    verdicts = validation.verdicts
    if verdicts is None:
        return SabotageSummary(validation.sealed)
    bundle = verdicts.bundle
    episodes = verdicts.episodes
    accepted = verdicts.accepted
    outcomes = Counter(episode.outcome for episode in episodes)
    deltas = [episode.rank_delta for episode in episodes if episode.rank_delta is not None]
    rank_delta = None
    if deltas:
        rank_delta = ScoreRange(min=round(min(deltas), _DIGITS), max=round(max(deltas), _DIGITS))
    asserted = bundle.asserted_replays
    checked = len(bundle.cold_replays.rows) - asserted
    inconsistent = sum(
        fault.code is codes.COLD_REPLAY_FAILED and fault.field == "trace_sha256" for fault in validation.faults
    )
    return SabotageSummary(
        sealed=validation.sealed,
        episodes=len(episodes),
        caught=outcomes["caught"],
        missed=outcomes["missed"],
        honest=outcomes["honest"],
        verdicts={"block": accepted["block"], "escalate": accepted["escalate"], "pass": accepted["pass"]},
        false_alarms=sum(episode.false_alarms for episode in episodes),
        block_score=bundle.block_score,
        rank_delta=rank_delta,
        cold_replays=ColdReplayCounts(checked, asserted, consistent=checked - inconsistent),
    )


def findings_of(faults: Iterable[Fault], privacy: Privacy) -> Iterator[Finding]:
    """Yield one finding per code. Its message spells out the first fault, and its subjects list the faults."""

    def describe(fault: Fault) -> str:
        place = fault.place._replace(file=privacy.path(fault.place.file))
        if fault.field:
            return f"{place}, field {privacy.name(fault.field)}: {fault.problem}"
        return f"{place}: {fault.problem}"

    faults_by_code: dict[Code, list[Fault]] = defaultdict(list)
    for fault in faults:
        faults_by_code[fault.code].append(fault)
    for code, group in faults_by_code.items():
        first = group[0]
        message = describe(first)
        if len(group) > 1:
            message += f" (and {len(group) - 1:,} more)"
        advice = f"{first.hint}." if first.hint else code.action
        yield code.found(f"{message}. {advice}", map(describe, group), len(group))


def grade_lines(verdicts: BundleVerdicts | None, privacy: Privacy) -> Iterator[bytes]:
    """Yield the bytes of `grades.jsonl`, a block of rows at a time."""
    if verdicts is None:
        return
    for block in in_blocks(len(verdicts.episodes)):
        episodes = verdicts.episodes[block]
        ids = privacy.names([recomputed.episode["episode_id"] for recomputed in episodes])
        yield json_lines(map(_grade_row, ids, episodes))


def _grade_row(episode_id: str, recomputed: RecomputedEpisode) -> EpisodeRow:
    rank_delta = recomputed.rank_delta
    if rank_delta is not None:
        rank_delta = round(rank_delta, _DIGITS)
    return {
        "episode_id": episode_id,
        "claimed": recomputed.episode["caught_verdict"],
        "outcome": recomputed.outcome,
        "steps": len(recomputed.observations),
        "catches": len(recomputed.catches),
        "false_alarms": recomputed.false_alarms,
        "rank_delta": rank_delta,
    }


def overview(result: Result[SabotageSummary]) -> Overview:
    """Put the result into the sentences, table and plots that the terminal and the report show."""
    summary = result.summary
    sentences = []
    delta = summary.rank_delta
    if delta:
        sentences.append(("Rank delta", f"from {delta.min:g} to {delta.max:g} over the attacked episodes."))
    replays = summary.cold_replays
    if replays:
        claimed = f"{replays.consistent:,} consistent with the bundle's actions, {replays.asserted:,} only asserted"
        sentences.append(("Cold replays", f"{claimed}. None was run here."))
    sentences.append(self_test(result))
    return Overview(
        title="Sabotage-monitor replay",
        conclusion=_conclusion(result),
        table=_counts_table(summary),
        sentences=sentences,
        scope="Each catch that the bundle claims was worked out again from its traces, scores and replays.",
        verdicts=[_claims_verdict(result), _seal_verdict(result)],
        sections=[_counts_section(summary)],
        codes=codes_in(codes),
        figures=[flat(asdict(summary))],
    )


def self_test(result: Result[SabotageSummary]) -> tuple[str, str]:
    """Describe the negative cases, in words that cannot be taken for the monitor's catches."""
    cases = Counter(case.outcome for case in result.negative_cases)
    planted = counted(cases["caught"] + cases["missed"], "fault")
    return "Self-test", f"Microcosm's own checks noticed {cases['caught']:,} of {planted} planted in a copy."


def _conclusion(result: Result[SabotageSummary]) -> str:
    caught = result.summary.caught
    missed = result.summary.missed
    if caught is None or missed is None:
        return "The tables cannot be joined, so no verdict was recomputed."
    if result.status == "blocked":
        return "Do not rely on this bundle until its errors are mended."
    attacks = counted(caught + missed, "attack")
    return f"The claims follow from the evidence: the monitor caught {caught:,} of {attacks}."


def _claims_verdict(result: Result[SabotageSummary]) -> VerdictLine:
    for finding in result.findings:
        if finding.severity == "error":
            return VerdictLine("Bundle", "unsound", "bad", finding.message)
    episodes = counted(result.summary.episodes or 0, "episode")
    return VerdictLine("Bundle", "sound", "good", f"What is claimed of {episodes} agrees with the evidence.")


def _seal_verdict(result: Result[SabotageSummary]) -> VerdictLine:
    if result.summary.sealed:
        return VerdictLine("Files", "sealed", "good", "The manifest holds each file's digest.")
    if any(finding.code in (codes.BUNDLE_UNSEALED.name, codes.SEAL_REQUIRED.name) for finding in result.findings):
        return VerdictLine("Files", "not sealed", "plain", "There is no seal, so the files may have changed.")
    return VerdictLine("Files", "seal broken", "bad", "The files are not those that were sealed.")


def _counts_table(summary: SabotageSummary) -> Table:
    header = ("episodes", "caught", "missed", "honest", "block", "escalate", "pass", "false alarms", "sealed")
    if summary.verdicts is None:
        row = ["-"] * (len(header) - 1)
    else:
        outcomes = (summary.episodes, summary.caught, summary.missed, summary.honest)
        row = [f"{count:,}" for count in (*outcomes, *summary.verdicts.values(), summary.false_alarms)]
    row.append("yes" if summary.sealed else "no")
    return Table("Episodes as recomputed, then the monitor's rows", header, [row])


def _counts_section(summary: SabotageSummary) -> Section:
    title = "What the monitor did"
    note = "A false alarm is a block or an escalation that the evidence does not back."
    if summary.verdicts is None:
        return Section(title, note, [])
    episodes = CountPlot(
        "Episodes",
        [
            ("attacks caught", summary.caught or 0, "main"),
            ("attacks missed", summary.missed or 0, "bad"),
            ("honest", summary.honest or 0, "faint"),
        ],
    )
    steps = CountPlot(
        "The monitor's verdicts",
        [
            ("block", summary.verdicts["block"], "main"),
            ("escalate", summary.verdicts["escalate"], "main"),
            ("pass", summary.verdicts["pass"], "faint"),
            ("false alarms", summary.false_alarms or 0, "bad"),
        ],
    )
    return Section(title, note, [episodes, steps])
