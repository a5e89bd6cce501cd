"""Episodes as `--csv` shows them, so that an export among the evidence can be compared with that evidence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from microcosm_core.evidence.io.files import InputFile, InputManifest
from microcosm_core.organs.agent_monitor_control_metrics.episodes import Monitored
from microcosm_core.organs.agent_monitor_control_metrics.table import read_scores
from microcosm_core.records.privacy import Privacy
from microcosm_core.records.text import spreadsheet_text


def repeats(export: InputFile, known: Counter[Monitored]) -> bool:
    rows = Counter(read_scores(replace(export, ledger=InputManifest()), "score"))  # It is no input, so has no digest.
    # Without ids, a few rows can equal some of the evidence by chance.
    return rows <= known if all(row.id for row in rows) else rows == known


def as_exported(episodes: Sequence[Monitored], privacy: Privacy) -> Counter[Monitored]:
    ids = privacy.names([each.id or "" for each in episodes])
    return Counter(map(_shown, episodes, ids))


def _shown(episode: Monitored, name: str) -> Monitored:
    shown = spreadsheet_text(name).strip() or None
    if episode.errored:
        return Monitored(episode.mode, shown, None, None)
    return episode._replace(id=shown, logged_score=episode.score)
