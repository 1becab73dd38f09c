"""The settings of the whole process that a call changes while it runs.

A plain context manager restores what it found. When two threads overlap, the second finds the
first one's change, and may restore it for good. Here the first to enter makes the change, and the
last to leave undoes it.
"""

import _thread
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_SECONDS_TO_LEAVE_A_FINALISER = 0.1


class _SharedChange:
    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change = change
        self._lock = threading.Lock()
        self._undo = ExitStack()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@contextmanager
def _without_harmless_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        # Qiskit 2.3's QPY warns of each gate that takes only a part of a vector, and loses nothing.
        warnings.filterwarnings("ignore", "The ParameterVector")
        # joblib replaces a worker whose memory has grown, which loses nothing.
        warnings.filterwarnings("ignore", "A worker stopped")
        yield


@contextmanager
def _with_interrupts_repeated() -> Iterator[None]:
    """Python drops an exception within a finaliser, and numba runs many as it loads a kernel."""
    usual = sys.unraisablehook

    def repeat(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(_SECONDS_TO_LEAVE_A_FINALISER, _thread.interrupt_main).start()
        else:
            usual(dropped)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = usual


CTRL_C_KEPT = _SharedChange(_with_interrupts_repeated)
HARMLESS_WARNINGS_HIDDEN = _SharedChange(_without_harmless_warnings)
ONE_BLAS_THREAD = _SharedChange(
    lambda: ThreadpoolController().select(user_api="blas").limit(limits=1)
)
