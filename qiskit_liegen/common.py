"""Arrays, seeds and progress bars, as every part of the package takes and shows them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from time import monotonic
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qiskit_liegen.errors import InputError, whole_number

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | None

_QUIET_SECONDS = 1.0


def real_array(name: str, values: Any) -> Array:
    """Return `values` as an array of finite floats, or refuse them by name."""
    try:
        array = np.asarray(values, dtype=complex if np.iscomplexobj(values) else float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a regular array of numbers ({error}).") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN, infinity or a missing value.")
    if np.iscomplexobj(array) and array.imag.any():
        raise InputError(f"{name} must be real, but holds a complex number.")
    return array.real


def positive_number(name: str, value: Any) -> float:
    """Return `value` as a float above zero, or refuse it by name."""
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def random_generator(seed: Seed) -> np.random.Generator:
    """Return the generator for a caller's seed."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("seed", seed, least=0))


@contextmanager
def progress_bar(
    title: str, total: int | None, *, show: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """Yield `update(done, note)`. A bar appears in a terminal or notebook once work is slow."""
    start = monotonic()
    bar: Any = None

    def update(done: int, note: str) -> None:
        nonlocal bar
        if not show or monotonic() - start < _QUIET_SECONDS:
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            watched = console.is_terminal or console.is_jupyter
            bar = Progress(console=console, transient=True, disable=not watched)
            bar.add_task(title, total=total)
            bar.start()
        bar.update(bar.task_ids[0], completed=done, description=f"{title} {note}")

    try:
        yield update
    finally:
        if bar is not None and not bar.disable:
            bar.stop()
