"""Exact variances from the Fourier series in the parameters, when they are few.

With f = Σ a_ω exp(iω·θ), the variance is a†Ca, where C is the covariance of the modes. For θ
uniform on a box, the mean of a mode is a phase times a product of sincs, which gives C in closed
form. A derivative has the coefficients iω_k·a_ω. Shared parameters and any range are allowed.
"""

import math
from collections.abc import Sequence

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import Observable, as_few_strings
from qiskit_liegen.circuits.passes.cone import active_qubits, light_cone
from qiskit_liegen.expressivity.fourier.envelope import NonlinearError, frequency_axes, input_blocks
from qiskit_liegen.expressivity.fourier.series import FourierSeries, series_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.levels import row_labels
from qiskit_liegen.running.backends import connect
from qiskit_liegen.shifts.executor import simulation_seconds
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError, LimitError
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, Estimate
from qiskit_liegen.trainability.results import Moments, bounded_where

MAX_MODES = 2000
"""The covariance has the square of this many entries."""

_MAX_SECONDS = 1.5
"""The estimated cost past which random points are used."""

_OPERATIONS_FOR_A_SERIES = 330
"""The estimated cost of setting up one term's series."""

_MOST_PARAMETERS = 7
"""Each parameter at least triples the modes."""

_MOST_CONE_TERMS = 100
_MOST_FREQUENCIES = 100
"""The spectra of a larger cone's generators take too long to find, as do more frequencies of one
parameter."""

_ROUND_OFF = 1e-15
"""The error of a variance, as a share of (Σ|a|)²."""

_EXACT_MARGIN = 1e9
_RESOLVED_MARGIN = 10
"""A variance so many times its error is called exact. One below the second is only bounded."""

_BOUND_MARGIN = 3
"""Such a bound lies so many times the error above the variance that was found."""

_MEAN_ROUND_OFF = 1e-13
"""A mean whose square is below this share of a variance's error is round-off."""


def fourier_moments(
    ir: CircuitIR, observable: Observable, low: Array, high: Array
) -> Moments | None:
    """Return the moments of the loss and its derivatives, or None if they cost too much."""
    try:
        observable = as_few_strings(observable)
        series = _series_of_terms(ir, observable)
    except (NonlinearError, LimitError, AccuracyError):
        return None
    if series is None:
        return None
    modes, coefficients = _added(series, len(ir.parameters))
    if len(modes) > MAX_MODES:
        return None
    means, covariance = _moments_of_modes(modes, high - low)
    # The first row drops the loss's constant mode, and each other takes a derivative.
    factors = np.vstack([modes.any(axis=1), 1j * modes.T])
    middle = (low + high) / 2
    vectors = factors * coefficients * np.exp(1j * (modes @ middle))
    variances = np.einsum("ka,ka->k", vectors.conj() @ covariance, vectors).real
    noise = _ROUND_OFF * np.abs(vectors).sum(axis=1) ** 2  # A narrow range makes the terms cancel.
    # Each coefficient has the round-off of the loss itself, which is all that a constant leaves.
    deviation = _ROUND_OFF * observable.traceless().one_norm * np.abs(factors).sum(axis=1)
    noise += deviation * (deviation + 2 * np.sqrt(variances.clip(0)))
    return _with_their_kinds(variances, (vectors @ means).real, noise)


def _series_of_terms(ir: CircuitIR, observable: PauliSum) -> list[FourierSeries] | None:
    """Return each term's series, on its own light cone, or None if they cost too much."""
    columns = list(range(len(ir.parameters)))
    terms = observable.traceless().terms
    if (
        len(terms)
        * (_OPERATIONS_FOR_A_SERIES * seconds_per.ARRAY_OPERATION + seconds_per.GATE * _size(ir))
        > _MAX_SECONDS
    ):
        return None
    cones, seconds = [], 0.0
    for string in terms:
        term = observable.subset([string])
        cone = light_cone(ir, term)
        parameters = {column for step in cone.rotations for column in step.angle.derivatives}
        if len(parameters) > _MOST_PARAMETERS or _size(cone) > _MOST_CONE_TERMS:
            return None
        axes = frequency_axes(input_blocks(cone, columns), len(columns), limit=_MOST_FREQUENCIES)
        modes = math.prod(2 * len(axis) - 1 for axis in axes)
        width = len(active_qubits(cone.steps, term))
        seconds += (
            _OPERATIONS_FOR_A_SERIES * seconds_per.ARRAY_OPERATION
            + modes * simulation_seconds(width, len(cone.steps))
        )
        if modes > MAX_MODES or seconds > _MAX_SECONDS:
            return None
        cones.append((cone, term))
    return [series_of(cone, [term], columns, connect("auto")) for cone, term in cones]


def _added(series: Sequence[FourierSeries], count: int) -> tuple[Array, Array]:
    """Return the distinct modes in so many parameters, and their coefficients in the sum."""
    # The constant mode is always among them, so that there is one even without any series.
    modes = np.vstack([np.zeros((1, count)), *(own.frequencies for own in series)])
    parts = np.concatenate([np.zeros(1), *(own.coefficients[:, 0] for own in series)])
    _, first, place = np.unique(row_labels(modes), axis=0, return_index=True, return_inverse=True)
    coefficients = np.zeros(len(first), complex)
    np.add.at(coefficients, place.ravel(), parts)
    return modes[first], coefficients


def _moments_of_modes(modes: Array, spans: Array) -> tuple[Array, Array]:
    """Return the means and the covariance of the modes, over a box that is centred on 0."""
    means = np.sinc(modes * spans / (2 * np.pi)).prod(axis=1)
    products = np.ones((len(modes), len(modes)))
    is_used = modes.any(axis=0)
    for axis, span in zip(modes.T[is_used], spans[is_used], strict=True):
        products *= np.sinc(np.subtract.outer(axis, axis) * span / (2 * np.pi))
    return means, products - np.outer(means, means)


def _with_their_kinds(values: Array, means: Array, noise: Array) -> Moments:
    """Mark each variance as exact, an estimate or a bound, by how far it is above its noise."""
    is_accurate = values >= _EXACT_MARGIN * noise
    errors = np.where(is_accurate, 0.0, noise)
    found = Estimate(values, errors, kind=np.where(is_accurate, EXACT, ESTIMATE))
    bounds = values.clip(0) + _BOUND_MARGIN * noise
    variances = bounded_where(values < _RESOLVED_MARGIN * noise, found, bounds)
    means = np.where(means**2 > _MEAN_ROUND_OFF * noise, means, 0.0)
    # A large mean settles the mean square, even where the variance is lost in round-off.
    is_steady = means**2 > variances.value
    kind = np.where(is_steady & variances.is_upper_bound, ESTIMATE, variances.kind)
    squares = Estimate(variances.value + means**2, variances.std_error, kind=kind)
    return Moments(variances, Estimate.exact(means), squares)


def _size(ir: CircuitIR) -> int:
    return sum(len(step.generator.terms) for step in ir.rotations)
