"""A given function's Sobolev norm, and its best approximation in a frequency set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.expressivity.fourier.frequency_set import Lattice
from qiskit_liegen.expressivity.fourier.series import FourierSeries
from qiskit_liegen.support.arguments import Array, real_array
from qiskit_liegen.support.errors import AccuracyError, InputError, LimitError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.limits import MAX_GRID_POINTS

_ROUND_OFF = 1e-15
"""The FFT's error in a coefficient, as a share of the largest value."""


_TRUSTED_MARGIN = 100
"""The norm must not rest on coefficients within this factor of that error."""

_LEAST_GRID_POINTS = 1 << 18
"""Two coarse grids can agree because both miss a narrow peak, so none is accepted below this."""

_LEAST_PROBES = 8
_MOST_PROBES = 20_000
_PROBED_MODES = 2_000_000
"""Points off the grid expose aliasing. Each costs one term for every mode."""

_SETTLED = 1e-7
_SETTLED_ON_THE_FINEST = 1e-3
"""The relative change that ends the doubling, and the most that is accepted on the last grid."""


@dataclass(frozen=True, eq=False)
class Approximation:
    """The best that the span of a frequency set can do for one target.

    Attributes:
        sobolev_norm: √Σ (1 + |s|²)^r |b_s|². The worst-case bounds scale with it.
        error: The L² error of `series`, which no circuit with these frequencies can beat.
        series: The target's Fourier series, cut to the set.
        accuracy: The relative change of the norm in the last doubling of the grid. The grid has at
            least 2¹⁸ points; a peak that fits between them cannot be seen.
    """

    sobolev_norm: float
    error: float
    series: FourierSeries
    accuracy: float

    def __repr__(self) -> str:
        return f"Sobolev norm {self.sobolev_norm:.6g}, least L² error {self.error:.6g}"


def approximate(
    target: Callable[[Array], ArrayLike], lattice: Lattice, smoothness: float
) -> Approximation:
    """Expand the target on finer and finer grids, until its Sobolev norm settles."""
    dimension = len(lattice.spacings)
    side = 8
    last = np.inf
    if (2 * side) ** dimension > MAX_GRID_POINTS:
        raise LimitError(f"A target of {dimension} inputs needs too large a grid; the limit is 5.")
    while (2 * side) ** dimension < _LEAST_GRID_POINTS:
        side *= 2

    def evaluate(angles: Array) -> Array:
        points = angles / lattice.spacings
        values = real_array("The target", target(points if dimension > 1 else points[:, 0]))
        if values.size != len(points):
            raise InputError("The target must return one number for each point.")
        return values.ravel()

    probes = np.random.default_rng(0).uniform(-2 * np.pi, 2 * np.pi, (_MOST_PROBES, dimension))
    probed = evaluate(probes)
    while True:
        places = np.indices((side,) * dimension).reshape(dimension, -1).T
        values = evaluate(2 * np.pi * places / side)
        coefficients = np.fft.fftn(values.reshape((side,) * dimension), norm="forward").ravel()
        floor = _ROUND_OFF * np.abs(values).max()
        kept = np.abs(coefficients) > floor
        modes = (places[kept] + side // 2) % side - side // 2  # The upper half is negative.
        coefficients = coefficients[kept]
        shares = np.abs(coefficients) ** 2 * (1.0 + (modes**2).sum(axis=1)) ** smoothness
        norm = float(np.sqrt(shares.sum()))
        trusted_norm = np.sqrt(shares[np.abs(coefficients) > _TRUSTED_MARGIN * floor].sum())
        count = max(_PROBED_MODES // max(len(modes), 1), _LEAST_PROBES)
        expanded = (np.exp(1j * probes[:count] @ modes.T) @ coefficients).real
        misfit = np.abs(expanded - probed[:count]).max()
        change = max(abs(norm - last), norm - trusted_norm, misfit) / (norm or 1)
        is_finest = (2 * side) ** dimension > MAX_GRID_POINTS
        if change < (_SETTLED_ON_THE_FINEST if is_finest else _SETTLED):
            break
        if is_finest:
            raise AccuracyError(
                f"The target's Sobolev norm does not settle at smoothness {smoothness:g}; it must "
                "have the period of the bounds, and be that smooth across the period's ends."
            )
        side, last = 2 * side, norm
    inside = np.ones(len(modes), bool)
    for factor in lattice.factors:
        known = set(map(tuple, factor.vectors.tolist()))
        inside[inside] = [tuple(mode) in known for mode in modes[inside][:, factor.inputs].tolist()]
    kept = Estimate(coefficients[inside], np.zeros(inside.sum()), method="FFT")
    series = FourierSeries(modes[inside] * lattice.spacings, kept, lattice.inputs)
    return Approximation(norm, float(np.linalg.norm(coefficients[~inside])), series, float(change))
