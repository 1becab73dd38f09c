"""A caller's bounds on the weights."""

from typing import Any

import numpy as np

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError


def as_bounds(bounds: Any, count: int) -> Array:
    """Return the lower and the upper bound of each weight as two rows, infinite where none is.

    Args:
        bounds: None, one pair for all weights, a pair for each, or SciPy's `Bounds`. None in a pair
            is no bound.
    """
    if bounds is None:
        bounds = None, None
    elif hasattr(bounds, "lb"):
        bounds = np.transpose(np.broadcast_arrays(bounds.lb, bounds.ub))
    try:
        pairs = np.array(bounds, object)
        pairs = np.where(pairs == None, [-np.inf, np.inf], pairs).astype(float)  # noqa: E711
        is_pairs = np.shape(bounds)[-1] == 2
        limits: Array = np.broadcast_to(pairs, (count, 2)).T
    except (TypeError, ValueError, IndexError):
        is_pairs = False
    if not is_pairs:
        raise InputError(
            f"bounds must be one pair (low, high), or a pair for each of {count} weights, and not "
            f"{bounds!r:.60}."
        )
    if not (limits[0] < limits[1]).all():
        raise InputError("bounds needs each low below its high. To fix a weight, bind it.")
    return limits


def check_within(given: Array, limits: Array) -> None:
    """Refuse initial weights that lie outside their bounds."""
    for place in np.flatnonzero((given < limits[0]) | (given > limits[1])):
        low, high = limits[:, place]
        raise InputError(f"initial has {given[place]:g}, outside its bounds ({low:g}, {high:g}).")
