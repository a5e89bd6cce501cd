"""Candidates that are data: a script or a tiny transformer, run in this process against a simulated environment.

`standalone` and all that it imports use only the standard library, numpy and safetensors, since a fixture's
`scaffold/policy.py` is assembled from them.
"""

from microcosm_core.runners.policy.loading import load_policy

__all__ = ["load_policy"]
