"""Microcosm tells whether a safety evaluation's verdict follows from its evidence.

The functions of `api` are also offered here, and loaded on first use. Only `verify` is not, since a package has that
name: call `microcosm_core.api.verify`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from microcosm_core import api as api
    from microcosm_core.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if not name.startswith("_") and name in __dir__():
            api = import_module("microcosm_core.api")
            return api if name == "api" else getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        offered = getattr(import_module("microcosm_core.api"), "__all__", ())
        return sorted({*globals(), "api", *(name for name in offered if name != "verify")})
