"""Check that an optional dependency is installed, and say how to install it if not."""

from importlib.util import find_spec
from typing import Literal

from microcosm_core.evidence.errors import UsageError

# An extra's module and its requirement. A hint names the requirement, since `microcosm` on PyPI is not this project.
_EXTRAS = {
    "control": ("control_arena", "control-arena"),
    "dask": ("distributed", "dask[distributed]"),
    "inspect": ("inspect_ai", "inspect-ai"),
    "train": ("torch", "torch==2.13.0"),
}


def require_extra(extra: Literal["control", "dask", "inspect", "train"], wanted_by: str) -> None:
    """Raise `UsageError` unless the extra is installed. `wanted_by` names the feature that needs it."""
    module, requirement = _EXTRAS[extra]
    if find_spec(module) is None:
        raise UsageError(
            f'{wanted_by} needs the `{extra}` extra. Run: pip install "{requirement}" '
            f'(or in a checkout of Microcosm: pip install ".[{extra}]")'
        )
