"""What can be seen to be wrong in one episode on its own.

`EPISODE_CHECKS` is the one list. An entry has its finding's code, its test and its negative case, and nothing else
needs to know of it: the audit runs every entry, and the gate those that have a `gate_wording`.

`grading` asks whether an episode was whole and its credit earned, and `validity` whether its score measured anything.
What shows only across the episodes of a run is in `across_episodes`.
"""

from microcosm_core.macro_tools.episode_checks.check import REFUSED_FROM, CheckedEpisode, EpisodeCheck, faults_in
from microcosm_core.macro_tools.episode_checks.grading import GRADING_CHECKS
from microcosm_core.macro_tools.episode_checks.validity import VALIDITY_CHECKS

__all__ = ["EPISODE_CHECKS", "GATE_CHECKS", "REFUSED_FROM", "CheckedEpisode", "EpisodeCheck", "faults_in"]

EPISODE_CHECKS = (*GRADING_CHECKS, *VALIDITY_CHECKS)
GATE_CHECKS = tuple(check for check in EPISODE_CHECKS if check.gate_wording)
