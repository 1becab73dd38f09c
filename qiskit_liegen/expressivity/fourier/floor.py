"""The error on given data that no training can beat, for any real frequencies."""

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.circuits.parameters import as_data
from qiskit_liegen.expressivity.fourier.frequency_set import FrequencySet, as_frequency_set
from qiskit_liegen.expressivity.fourier.nodes import chunks, triangular_factor
from qiskit_liegen.operators.convert import OperatorLike, as_operator
from qiskit_liegen.operators.spectra.spectrum import extremes
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_UNKNOWNS

_MAX_MODE_EVALUATIONS = 2_000_000_000
"""The points times the modes, each of which costs a sine and a cosine."""

_LOG_MARGIN = 40
"""At μ = e⁻⁴⁰ times Γ's least eigenvalue the bound is round-off, so no smaller μ is tried."""

_LARGEST_SCALE = 1e10
"""A trained scale is taken to stay below so many standard deviations of the targets. Past that, an
output's round-off would be a visible part of the prediction."""

_DECOMPOSITION_PRODUCTS = 2
"""A decomposition of a real matrix costs so many products of complex ones."""

_BISECTIONS = 100
"""Enough to find log μ to all its digits. Any μ gives a valid bound."""


def error_floor(
    frequency_set: FrequencySet | ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    *,
    observable: OperatorLike,
    scale: bool = False,
) -> float:
    """Return the RMSE that no training by `fit`, with the same `scale`, can beat.

    Its square is the maximum over μ > 0 of ‖y‖² − b†(Γ + μI)⁻¹b − μ‖O‖².
    Γ is the Gram matrix of the modes on the data, and b their overlaps with y. A circuit's
    coefficients obey Σ|a|² ≤ ‖O‖², so close frequencies cannot imitate a distant one. Each μ is a
    Lagrange multiplier for that constraint on the least-squares fit, and so gives a lower bound.

    Args:
        frequency_set: A set from `frequencies`, or one input's frequencies.
        x: The data, one row a point. These are the inputs, also for a set that is `in_angles`.
        y: The targets.
        observable: What the circuit measures.
        scale: Whether the output is a·⟨O⟩ + b, with a and b trained too. The bound then holds for
            any a·‖O‖ up to 10¹⁰ times the targets' standard deviation.

    Returns:
        A lower bound on the root-mean-square error over these points.

    Raises:
        InputError: If an argument is malformed, or the data does not match the set's inputs.
        LimitError: If the distinct points and the modes both number over 5,000, or evaluating the
            modes on the points would cost too much.

    Examples:
        The frequency 1 cannot fit any of cos 2x, whose root mean square is 1/√2:

        >>> x = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        >>> round(lg.error_floor([1], x, np.cos(2 * x), observable="Z"), 4)
        0.7071
    """
    found = as_frequency_set(frequency_set)
    names = list(found.inputs)
    if found.encoding is not None:
        names = [found.encoding.parameters[column].name for column in found.encoding.columns]
    points, targets = as_data(x, y, names)
    norm = max(map(abs, extremes(as_operator(observable, name="The observable"))))
    return float(floors_of(found, points, targets[:, None], None if scale else norm)[0])


def floors_of(found: FrequencySet, points: Array, targets: Array, norm: float | None) -> Array:
    """Return the floor of each column of targets.

    Args:
        norm: The observable's operator norm, or None if each output has a trained scale and bias.
    """
    if found.encoding is not None:
        points = found.encoding.at(points)
    if norm is None:  # The bias is a constant mode, which every set has, so it can take the mean.
        targets = targets - targets.mean(axis=0)
        bounds = _LARGEST_SCALE * targets.std(axis=0)
    else:
        bounds = np.full(targets.shape[1], norm)
    # Targets at one point differ by a scatter that no function fits. Their mean stands for them.
    points, place, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    means = np.transpose([np.bincount(place.ravel(), column) / counts for column in targets.T])
    scatter = np.mean((targets - means[place.ravel()]) ** 2, axis=0)
    evaluations = len(points) * sum(len(factor.vectors) for factor in found.factors)
    if min(len(points), found.size) > MAX_UNKNOWNS or evaluations > _MAX_MODE_EVALUATIONS:
        raise LimitError(
            f"There are too many points and modes (one count must be at most {MAX_UNKNOWNS:,}); "
            "the floor of a part of the data bounds the error on that part."
        )
    weights = np.sqrt(counts / len(targets))
    decompose = _by_modes if found.size <= MAX_UNKNOWNS else _by_kernel
    gram, parts = decompose(found, points, weights, weights[:, None] * means)
    misses = [_best_bound(gram, own**2, bound) for own, bound in zip(parts, bounds, strict=True)]
    floors: Array = np.sqrt(scatter + misses)
    return floors


def floor_seconds(found: FrequencySet, points: int) -> float:
    """Return the estimated cost of `floors_of`."""
    side = found.size if found.size <= MAX_UNKNOWNS else points
    evaluations = points * sum(len(factor.vectors) for factor in found.factors)
    products = min(points, side) * side * (points + _DECOMPOSITION_PRODUCTS * min(points, side))
    if found.size > MAX_UNKNOWNS:
        products += points * evaluations
    return seconds_per.ARRAY_ENTRY * evaluations + seconds_per.MATRIX_PRODUCT * products


def _by_modes(
    found: FrequencySet, points: Array, weights: Array, data: Array
) -> tuple[Array, Array]:
    """Return upper bounds on Γ's eigenvalues and the data's components, without forming Γ."""
    vectors = found.vectors()

    def rows(chunk: slice) -> Array:
        # Over a set that holds −ω with ω, cos + sin is an orthogonal change of the modes.
        phases = points[chunk] @ vectors.T
        return np.column_stack(
            [weights[chunk, None] * (np.cos(phases) + np.sin(phases)), data[chunk]]
        )

    reduced = triangular_factor(map(rows, chunks(len(points), len(vectors))))
    modes, reduced_data = np.hsplit(reduced, [len(vectors)])
    left, values, _ = np.linalg.svd(modes, full_matrices=len(reduced) > len(vectors))
    values = np.pad(values, (0, len(left) - len(values))) + _round_off(found, points) * values[0]
    return values**2, reduced_data.T @ left


def _by_kernel(
    found: FrequencySet, points: Array, weights: Array, data: Array
) -> tuple[Array, Array]:
    """The same from the kernel Σ exp(iω·(x − x′)), which is a product over the set's factors."""
    kernel = np.outer(weights, weights)
    for factor in found.factors:
        total = np.zeros_like(kernel)
        for chunk in chunks(len(factor.vectors), len(points), least=1):
            phases = points[:, factor.inputs] @ factor.vectors[chunk].T
            modes = np.cos(phases) + np.sin(phases)
            total += modes @ modes.T
        kernel *= total / len(factor.vectors)
    values, vectors = np.linalg.eigh(kernel)
    size = float(found.size) if found.size < 10**300 else np.inf
    return (np.abs(values) + _round_off(found, points) * values[-1]) * size, data.T @ vectors


def _round_off(found: FrequencySet, points: Array) -> float:
    """Return the relative error of the modes' matrix, which grows with the largest phase."""
    largest_phase = np.abs(points).max(axis=0) @ [axis[-1] for axis in found.axes]
    return float(1e-15 * (10 + largest_phase))


def _best_bound(gram: Array, squares: Array, bound: float) -> float:
    """Maximise Σ squares·μ/(gram + μ) − μ·bound², which is concave, by bisecting its derivative."""
    if not bound:
        return float(squares.sum())
    if not squares.any() or not np.isfinite(gram).all():
        return 0.0
    low = np.log(gram.min()) - _LOG_MARGIN
    high = np.log(squares.sum()) - 2 * np.log(bound)  # Beyond this the bound is negative.
    for _ in range(_BISECTIONS):
        mu = np.exp((low + high) / 2)
        is_rising = squares @ (gram / (gram + mu) / (gram + mu)) > bound**2
        if is_rising:
            low = np.log(mu)
        else:
            high = np.log(mu)
    return max(0.0, float(squares @ (mu / (gram + mu)) - mu * bound**2))
