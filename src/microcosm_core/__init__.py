"""Microcosm tells whether a safety evaluation's verdict follows from its evidence.

The functions of `api` are also offered here, and loaded on first use. Only `verify` and `recipes` are not, since
packages have those names: call `microcosm_core.api.verify` and `microcosm_core.api.recipes`.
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
            if name == "api":
                return api
            return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        api = import_module("microcosm_core.api")
        # `api` has no `__all__` while it is being imported.
        offered = set(getattr(api, "__all__", ())) - {"verify", "recipes"}
        return sorted({*globals(), "api", *offered})
