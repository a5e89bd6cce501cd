"""Progress on standard error, for work that takes over a second. Off a terminal it prints and loads nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 1.0
_DISPLAY: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def progress(label: str, total: int | None = None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of work done. The bar is wiped when the block ends.

    Blocks may nest: each has a line of one display.
    """
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    with _display() as display:
        task = display.add_task("".join(filter(str.isprintable, label)), total=total, completed=done)
        try:
            yield lambda amount: display.advance(task, amount)
        finally:
            display.remove_task(task)


@contextmanager
def share_done(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share of the work that is done, from 0 to 1. The bar never goes back."""
    with progress(label, total=100) as advance:
        shown = 0

        def reach(share: float) -> None:
            nonlocal shown
            step = max(0, int(100 * share) - shown)
            shown += step
            advance(step)

        yield reach


@contextmanager
def _display() -> Iterator[Progress]:
    if outer := _DISPLAY.get():
        yield outer
        return
    with _new_display() as display:
        token = _DISPLAY.set(display)
        try:
            yield display
        finally:
            _DISPLAY.reset(token)


def _new_display() -> Progress:
    from rich.console import Console, RenderableType
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    class Patient(Progress):
        def get_renderables(self) -> Iterable[RenderableType]:
            if any((task.elapsed or 0) >= _PATIENCE_SECONDS for task in self.tasks):
                yield from super().get_renderables()

    label = TextColumn("{task.description}", markup=False)
    counts = TaskProgressColumn("{task.completed:,.0f}/{task.total:,.0f}", markup=False)
    console = Console(stderr=True)
    return Patient(
        *(label, BarColumn(), counts, TimeElapsedColumn()),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=console.is_dumb_terminal,
    )
