"""Runs `microcosm monitor` as `python -m`."""

from microcosm_core.cli.monitor import monitor

monitor(prog_name="python -m microcosm_core.organs.agent_monitor_control_metrics")
