"""Candidates that are data: a script, run in this process against a simulated environment."""

from microcosm_core.runners.policy.loading import load_policy

__all__ = ["load_policy"]
