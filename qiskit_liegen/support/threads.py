"""Work on all cores, which Ctrl-C stops.

Threads suffice, since the kernels that they run release Python's lock. A row's sums are always cut
up in the same way, so the number of cores does not change their order.
"""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import TypeVar

from qiskit_liegen.support.arguments import Array

T = TypeVar("T")

WORTH_A_THREAD = 2e-4
"""The seconds of work below which handing it to another thread costs as much as it saves."""

_SLOW_MATRIX_SIDE = 500
"""A smaller matrix is decomposed in a fraction of a second."""

_SECONDS_BETWEEN_CHECKS = 0.1

_worker = threading.local()


class _Stopped(Exception):
    """Unwinds a worker. The error that stopped it is raised from its own thread."""


def in_parallel(calls: Sequence[Callable[[], object]]) -> None:
    """Make the calls. Within one of them, or if there is just one, they all run in this thread."""
    if len(calls) < 2 or hasattr(_worker, "stop") or thread_count() == 1:
        for call in calls:
            check_interrupt()
            call()
        return
    waiting, stop = deque(calls), threading.Event()
    others = min(len(calls), thread_count()) - 1
    pool = _pool(os.getpid())
    helpers = [pool.submit(copy_context().run, _work_off, waiting, stop) for _ in range(others)]
    try:
        _work_off(waiting, stop)
        for helper in helpers:
            if not helper.cancel():  # One that never began may be queued behind another caller's.
                helper.result()
    except BaseException:
        stop.set()
        wait([helper for helper in helpers if not helper.cancel()])
        raise


@contextmanager
def in_one_thread() -> Iterator[None]:
    """Keep the work within it to the current thread, as when each core has work of its own."""
    _worker.stop = threading.Event()
    try:
        yield
    finally:
        del _worker.stop


def check_interrupt() -> None:
    """In a worker thread, stop if its caller was interrupted or another worker failed."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise _Stopped


def decomposed(decompose: Callable[[Array], T], matrix: Array) -> T:
    """Call a LAPACK routine so that Ctrl-C need not wait for it.

    Nothing can stop such a call, so after an interrupt it finishes unseen in its own thread.
    """
    if min(matrix.shape) < _SLOW_MATRIX_SIDE:
        return decompose(matrix)
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(decompose(matrix))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([future], _SECONDS_BETWEEN_CHECKS).done:
        check_interrupt()
    return future.result()


def even_slices(count: int, most: int, *, seconds_each: float) -> list[slice]:
    """Cut a range into slices of at most `most`, and enough of them to keep the threads busy."""
    worthwhile = int(count * seconds_each / WORTH_A_THREAD)
    pieces = max(math.ceil(count / most), min(thread_count(), worthwhile, count))
    ends = [count * (k + 1) // pieces for k in range(pieces)]
    return [slice(start, end) for start, end in pairwise([0, *ends])]


@cache
def thread_count() -> int:
    """Return the cores that this process may use, or else `NUMBA_NUM_THREADS`."""
    import numba

    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def _work_off(waiting: deque[Callable[[], object]], stop: threading.Event) -> None:
    _worker.stop = stop
    try:
        while not stop.is_set():
            try:
                call = waiting.popleft()
            except IndexError:
                return
            call()
    except _Stopped:
        return
    except BaseException:
        stop.set()
        raise
    finally:
        del _worker.stop


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's threads. A forked process has none of its parent's."""
    return ThreadPoolExecutor(thread_count() - 1, "liegen")
