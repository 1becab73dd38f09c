"""The paper's two theorems, corrected: errors over the unit ball of the Sobolev space W^r."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.expressivity.fourier.frequency_set import FrequencySet, as_frequency_set
from qiskit_liegen.expressivity.fourier.lattice_sums import log_missing_sum
from qiskit_liegen.expressivity.fourier.targets import Approximation, approximate
from qiskit_liegen.support.arguments import Array, positive_number
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MAX_SMOOTHNESS


@dataclass(frozen=True, eq=False)
class Bounds:
    """Worst-case errors over targets with Σ (1 + |s|²)^r |b_s|² ≤ 1.

    Attributes:
        lower: Theorem 1: no circuit whose frequencies lie within radius K has a smaller L² error.
        exact: The L² error of the span of this set, and so a lower bound for the circuit.
        upper: Theorem 2: an upper bound for the span with free coefficients, not for the circuit.
            It is infinite unless r > d/2.
        sup_norm: The largest pointwise error of truncating to this set; infinite unless r > d/2.
        smoothness: The Sobolev exponent r.
        period: The targets' period: a number for one input, and otherwise one for each.
        radius: K, the norm of the corner of the box that holds the set, at that period.
        coverage_radius: K_cov, the least norm of a lattice point outside the set.
        target: How well the span approximates the `target`, if one was given.

    Examples:
        >>> bounds = lg.approximation_bounds([1, 3, 4], smoothness=2)
        >>> bounds.radius, bounds.coverage_radius
        (4.0, 2.0)
    """

    lower: float
    exact: float
    upper: float
    sup_norm: float
    smoothness: float
    period: float | tuple[float, ...]
    radius: float
    coverage_radius: float
    target: Approximation | None = None

    def __repr__(self) -> str:
        periods = ", ".join(f"{period:.6g}" for period in np.unique(self.period)[:4])
        lines = [
            f"Worst errors over the unit Sobolev ball, r = {self.smoothness:g}, period {periods}:",
            f"  lower    {self.lower:<10.4g} L², for any circuit with K = {self.radius:.6g}",
            f"  exact    {self.exact:<10.4g} L², for this set's span; the circuit does no better",
            f"  upper    {self.upper:<10.4g} L², for the span with free coefficients only",
            f"  sup_norm {self.sup_norm:<10.4g} pointwise, for truncation to this set",
        ]
        return "\n".join(lines + ([f"  target   {self.target}"] if self.target else []))


def approximation_bounds(
    frequency_set: FrequencySet | ArrayLike,
    smoothness: float,
    *,
    period: ArrayLike | None = None,
    target: Callable[[Array], ArrayLike] | None = None,
) -> Bounds:
    """Return lower ≤ exact = (1 + K_cov²)^(−r/2) ≤ upper, and the bound in the sup norm.

    The best L² approximation keeps the target's modes that are in the set. Within the unit ball,
    the worst target therefore has all its weight on the missing mode of least norm, K_cov.

    Args:
        frequency_set: A commensurate set from `frequencies`, or one input's frequencies.
        smoothness: The Sobolev exponent r.
        period: The targets' period, by default 2π/γ. Compare encodings at one period.
        target: A real function with that period. It gets an array with one row a point, or a flat
            array for one input.

    Returns:
        The worst errors over the unit Sobolev ball, and the target's own error if one is given.

    Raises:
        InputError: If an argument is malformed, the set is incommensurate or lacks that period, or
            a target is given with a set that is `in_angles`.
        LimitError: If the target has more than 5 inputs.
        AccuracyError: If the target's Sobolev norm does not settle on the finest grid.

    Examples:
        >>> bounds = lg.approximation_bounds([1, 3, 4], smoothness=2)
        >>> [round(error, 4) for error in (bounds.lower, bounds.exact, bounds.upper)]
        [0.0385, 0.2, 0.3536]
    """
    r = positive_number("smoothness", smoothness)
    if r > MAX_SMOOTHNESS:
        raise InputError(f"smoothness must be at most {MAX_SMOOTHNESS}, not {r:g}.")
    found = as_frequency_set(frequency_set)
    if target is not None and found.encoding is not None:
        raise InputError(
            "The set is in the gates' angles, and a target is a function of the inputs; "
            "error_floor bounds the error at your own points."
        )
    lattice = found.lattice(period)
    d = len(lattice.spacings)
    periods = tuple((2 * np.pi / lattice.spacings).tolist())
    return Bounds(
        lower=worst_error(next_norm_squared(lattice.radius_squared, d), r),
        exact=worst_error(lattice.missing_squared, r),
        upper=lattice.missing_squared ** (d / 4 - r / 2) if r > d / 2 else math.inf,
        sup_norm=math.exp(log_missing_sum(lattice, r) / 2) if r > d / 2 else math.inf,
        smoothness=r,
        period=periods if d > 1 else periods[0],
        radius=math.sqrt(lattice.radius_squared),
        coverage_radius=math.sqrt(lattice.missing_squared),
        target=None if target is None else approximate(target, lattice, r),
    )


def worst_error(missing_squared: int, smoothness: float) -> float:
    """Return (1 + m²)^(−r/2), the error on the one missing mode of least norm m."""
    error: float = float(1 + missing_squared) ** (-smoothness / 2)
    return error


def next_norm_squared(above: int, dimension: int) -> int:
    """Return the least sum of `dimension` squares that exceeds `above`."""
    if dimension == 1:
        return (math.isqrt(above) + 1) ** 2
    if dimension == 2:
        firsts = np.arange(math.isqrt(above // 2) + 2)
        seconds = np.sqrt((above - firsts**2).clip(0)).astype(int) + np.arange(2)[:, None]
        sums = firsts**2 + seconds**2
        return int(sums[sums > above].min())
    # By Legendre, three squares miss only 4^a(8b + 7). By Lagrange, four miss nothing.
    return next(n for n in count(above + 1) if dimension > 3 or _without_fours(n) % 8 != 7)


def _without_fours(number: int) -> int:
    while number % 4 == 0:
        number //= 4
    return number
