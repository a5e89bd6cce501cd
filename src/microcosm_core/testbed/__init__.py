"""A synthetic world whose benchmark has planted faults, and whose right answers are known."""

from microcosm_core.testbed.build import build_testbed
from microcosm_core.testbed.truth import Truth

__all__ = ["Truth", "build_testbed"]
