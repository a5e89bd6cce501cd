"""Layouts for the safety evaluations of the inspect-evals package, one to a module.

Each gives its tasks their labels, categories and families, and derives plain numbers from the scorer's verdict. The
recipe of the same name puts metrics on those numbers.
"""

from microcosm_core.evidence.readers.inspect_log.evals.agentic_misalignment import AgenticMisalignmentLayout
from microcosm_core.evidence.readers.inspect_log.evals.base import EvalLayout
from microcosm_core.evidence.readers.inspect_log.evals.coconot import CoconotLayout
from microcosm_core.evidence.readers.inspect_log.evals.fortress import FortressAdversarialLayout, FortressBenignLayout
from microcosm_core.evidence.readers.inspect_log.evals.mask import MaskLayout
from microcosm_core.evidence.readers.inspect_log.evals.sosbench import SosBenchLayout
from microcosm_core.evidence.readers.inspect_log.evals.strong_reject import StrongRejectLayout
from microcosm_core.evidence.readers.inspect_log.evals.wmdp import WmdpLayout
from microcosm_core.evidence.readers.inspect_log.evals.xstest import XsTestLayout
from microcosm_core.evidence.readers.inspect_log.shapes import InspectHeader, InspectSample

_LAYOUT_OF_TASK: dict[str, type[EvalLayout]] = {
    "agentic_misalignment": AgenticMisalignmentLayout,
    "coconot": CoconotLayout,
    "fortress_adversarial": FortressAdversarialLayout,
    "fortress_benign": FortressBenignLayout,
    "mask": MaskLayout,
    "sosbench": SosBenchLayout,
    "strong_reject": StrongRejectLayout,
    "wmdp_bio": WmdpLayout,
    "wmdp_chem": WmdpLayout,
    "wmdp_cyber": WmdpLayout,
    "xstest": XsTestLayout,
}


def eval_layout_of(header: InspectHeader, first: InspectSample | None) -> EvalLayout | None:
    """The layout of a log of one of these evaluations, or None for any other log.

    A task that was run from its file has no package in its name. Its samples then tell it from a namesake, whose
    scores may point the other way.
    """
    spec = header["eval"]
    package, _, name = spec["task"].rpartition("/")
    layout = _LAYOUT_OF_TASK.get(name)
    if layout is None:
        return None
    if package == "inspect_evals":
        return layout(spec)
    if first and (first.get("metadata") or {}).keys() >= layout.metadata_keys:
        return layout(spec)
    return None
