"""Progress bars on standard error, for work that takes over a second. Nothing is shown except on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 1.0
_DISPLAY: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def progress(label: str, total: int | None = None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a progress bar while the block runs. Yields a function to call with each amount of work done.

    Blocks may nest: each gets one line of a shared display.
    """
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    with _display() as display:
        printable_label = "".join(filter(str.isprintable, label))
        task = display.add_task(printable_label, total=total, completed=done)
        try:
            yield lambda amount: display.advance(task, amount)
        finally:
            display.remove_task(task)


@contextmanager
def share_done(label: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar that never goes back. Yields a function to call with the share done, from 0 to 1."""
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
    """Yield the display of an enclosing block, or else a new one."""
    outer = _DISPLAY.get()
    if outer:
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

    class DelayedProgress(Progress):
        """A display that stays blank until a task has run for a while."""

        def get_renderables(self) -> Iterable[RenderableType]:
            if any((task.elapsed or 0) >= _DELAY_SECONDS for task in self.tasks):
                yield from super().get_renderables()

    label = TextColumn("{task.description}", markup=False)
    counts = TaskProgressColumn("{task.completed:,.0f}/{task.total:,.0f}", markup=False)
    console = Console(stderr=True)
    return DelayedProgress(
        label,
        BarColumn(),
        counts,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=console.is_dumb_terminal,
    )
