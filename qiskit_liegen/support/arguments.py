"""Arrays, numbers and seeds, as every part of the package takes them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from numbers import Integral, Real
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.support.limits import MAX_BUDGET_SECONDS, MAX_NUMBERS

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | None


def regular_array(name: str, values: Any) -> Array:
    """Return `values` as an array of any type, or refuse what NumPy would turn into false numbers.

    It would drop a mask, and count a date or a duration, NaT included, in some unit of its own.
    """
    if isinstance(values, np.ndarray):  # A broadcast view can stand for any number of entries.
        check_size(name, values.shape)
    if _has_masked(values):
        raise InputError(f"{name} has masked values; drop those rows, or fill them in.")
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a regular array, with rows alike ({error}).") from None
    types = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    if any(issubclass(own, np.datetime64 | np.timedelta64 | date | timedelta) for own in types):
        raise InputError(
            f"{name} holds dates, durations or NaT; turn them into numbers, in a unit of your own."
        )
    return array


def _has_masked(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(_has_masked(item) for item in values if not isinstance(item, float | int))
    return isinstance(values, np.ma.MaskedArray) and bool(np.count_nonzero(values.mask))


def real_array(name: str, values: Any) -> Array:
    """Return `values` as an array of finite floats, or refuse them by name."""
    is_plain = type(values) is np.ndarray and values.dtype == float and values.size <= MAX_NUMBERS
    if is_plain and all_finite(values):
        return cast(Array, values)
    array = regular_array(name, values)
    try:
        array = np.asarray(array, dtype=complex if np.iscomplexobj(array) else float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a regular array of numbers ({error}).") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN, infinity or a missing value.")
    if np.iscomplexobj(array) and array.imag.any():
        raise InputError(f"{name} must be real, but holds a complex number.")
    return array.real


def all_finite(array: Array) -> bool:
    """Return whether no entry is infinite or NaN. On few, counting is far quicker than `all`."""
    return int(np.count_nonzero(np.isfinite(array))) == array.size


def check_size(name: str, shape: Sequence[int]) -> None:
    """Refuse, by name, an array that would not fit in memory."""
    if math.prod(shape) > MAX_NUMBERS:
        raise LimitError(
            f"{name} would have shape {tuple(shape)}, and the limit is {MAX_NUMBERS:,} numbers; "
            "work through it in parts."
        )


def check_ordered(name: str, items: object) -> None:
    """Refuse a set, whose order changes from one run of Python to the next."""
    if isinstance(items, set | frozenset):
        raise InputError(f"{name} must be in a definite order, which a set lacks; give a list.")


def flag(name: str, value: object) -> bool:
    """Return True or False, or refuse anything else by name."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r:.60}.")
    return bool(value)


def positive_number(name: str, value: Any, *, or_zero: bool = False) -> float:
    """Return `value` as a float above zero, or refuse it by name."""
    number = math.nan
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            number = float(value)
    if not (number > 0 or (or_zero and number == 0)):
        kind = "zero or a positive" if or_zero else "a positive"
        raise InputError(f"{name} must be {kind} number, not {value!r:.60}.")
    return number


def finite_number(name: str, value: Any, *, or_zero: bool = False) -> float:
    """Return `value` as a finite float above zero, or refuse it by name."""
    if (number := positive_number(name, value, or_zero=or_zero)) == math.inf:
        raise InputError(f"{name} must be finite.")
    return number


def time_budget(max_seconds: Any) -> float:
    """Return a caller's `max_seconds` as a finite time, to serve as a time budget."""
    return min(positive_number("max_seconds", max_seconds), MAX_BUDGET_SECONDS)


def whole_number(name: str, value: object, *, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, or refuse it by name. Whole floats such as 1e4 count."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise LimitError(f"{name}={approximately(int(value))} is past the limit of {most:,}.")
    return int(value)


def generic_row(count: int) -> Array:
    """Return one row of parameter values at which no gate is special, and always the same one.

    Angles such as 0 or π/2 compile to fewer gates and make derivatives vanish. These values avoid
    them, and lie within the domain of arcsin, log and roots.
    """
    return np.random.default_rng(0).uniform(0.1, 0.9, (1, count))


def random_generator(seed: Seed) -> np.random.Generator:
    """Return the generator for a caller's seed."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("seed", seed, least=0))
