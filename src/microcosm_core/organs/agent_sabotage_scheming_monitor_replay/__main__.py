"""Runs the sabotage replay as `python -m`."""

from microcosm_core.cli.sabotage import organ

organ(prog_name="python -m microcosm_core.organs.agent_sabotage_scheming_monitor_replay")
