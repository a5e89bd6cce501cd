"""What every kind of pool provides."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from microcosm_core.evidence.errors import MicrocosmError

Item = TypeVar("Item")
Result = TypeVar("Result")
_Item_contra = TypeVar("_Item_contra", contravariant=True)
_Result_co = TypeVar("_Result_co", covariant=True)


class WorkerError(MicrocosmError):
    """The work could not be done, through no fault of the input."""


class Pool(Protocol[_Item_contra, _Result_co]):
    """Something that runs one function on the items that it is given."""

    @property
    def size(self) -> int:
        """How many items are worked on at once."""

    def submit(self, item: _Item_contra) -> Callable[[], _Result_co]:
        """Gives a function that waits for the item's result."""
