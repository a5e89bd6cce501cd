"""Check that an optional dependency is installed, and say how to install it if not."""

from importlib.util import find_spec
from typing import Literal

from microcosm_core.evidence.errors import UsageError

# An extra's modules and their requirements. A hint names those, since `microcosm` on PyPI is not this project.
_EXTRAS = {
    "control": {"control_arena": "control-arena"},
    "dask": {"distributed": "dask[distributed]"},
    "inspect": {"inspect_ai": "inspect-ai"},
    "review": {"starlette": "starlette", "uvicorn": "uvicorn"},
    "train": {"torch": "torch==2.13.0"},
}


def require_extra(extra: Literal["control", "dask", "inspect", "review", "train"], wanted_by: str) -> None:
    """Raise `UsageError` unless the extra is installed. `wanted_by` names the feature that needs it."""
    if not all(map(find_spec, _EXTRAS[extra])):
        requirements = " ".join(f'"{each}"' for each in _EXTRAS[extra].values())
        raise UsageError(
            f"{wanted_by} needs the `{extra}` extra. Run: pip install {requirements} "
            f'(or in a checkout of Microcosm: pip install ".[{extra}]")'
        )
