"""Candidates that are data: a script or a tiny transformer, run in this process against a simulated environment.

The modules in `PORTABLE` import only the standard library, numpy, safetensors and those before them, and no
two define the same name. Joined in that order they are one program, whose entry is `run_policy`.
"""

from microcosm_core.runners.policy.loading import load_policy

__all__ = ["PORTABLE", "load_policy"]

PORTABLE = ("environment", "transcript", "rules", "network", "decoding", "standalone")
