"""A progress bar for work that turns out to be slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.util import find_spec
from threading import Event, Thread
from time import monotonic
from typing import Any

from qiskit_liegen.support.process_state import CTRL_C_KEPT

_QUIET_SECONDS = 1.0
"""Work that ends sooner shows no bar."""

_REDRAW_SECONDS = 0.2


@dataclass
class Work:
    """The estimated cost of one call. Until the total is known, its bar only pulses."""

    total: float | None = None
    done: float = 0.0


_is_inside_a_bar = ContextVar("is_inside_a_bar", default=False)
_work: ContextVar[Work | None] = ContextVar("work", default=None)


@contextmanager
def progress_bar(
    title: str, total: int | None, *, show: bool = True
) -> Iterator[Callable[..., None]]:
    """Yield `update(done, note)`. A bar appears in a terminal or notebook once work is slow.

    Work within it shows no bar of its own, even if this one is hidden.
    """
    start = monotonic()
    show = show and not _is_inside_a_bar.get()
    bar: Any = None

    def update(done: float, note: str, total: float | None = total) -> None:
        nonlocal bar
        if not show or monotonic() - start < _QUIET_SECONDS:
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            # In a notebook, the bar is a widget.
            watched = find_spec("ipywidgets") if console.is_jupyter else console.is_terminal
            bar = Progress(console=console, transient=True, disable=not watched)
            bar.add_task(title, total=total)
            bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total, description=f"{title} {note}")

    outside = _is_inside_a_bar.set(True)
    try:
        with CTRL_C_KEPT:
            yield update
    finally:
        _is_inside_a_bar.reset(outside)
        if bar is not None and not bar.disable:
            bar.stop()


@contextmanager
def work_bar(title: str) -> Iterator[Work]:
    """Show a bar for one call, which `advance` moves.

    Another thread draws it, so it also appears during one long step, such as a run on Aer.
    """
    work, has_ended = Work(), Event()
    with progress_bar(title, None) as update:

        def draw() -> None:
            while not has_ended.wait(_REDRAW_SECONDS):
                update(work.done, "", work.total)

        painter = Thread(target=draw, daemon=True)
        painter.start()
        outside = _work.set(work)
        try:
            yield work
        finally:
            _work.reset(outside)
            has_ended.set()
            painter.join()


def advance(seconds: float) -> None:
    """Advance the call's bar, if it has one, by the estimated cost of what was just done."""
    if (work := _work.get()) is not None:
        work.done += seconds
