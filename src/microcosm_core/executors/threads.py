"""Keep numpy's matrix products on one thread.

Those of the refusal detector are small. When the cores are busy, as with several jobs, threads that wait for one
another make each a hundred times slower.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy  # noqa: F401 - only a library that is loaded can be limited
from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[object]:
    limited: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limited


@cache
def _controller() -> Any:
    return ThreadpoolController()
