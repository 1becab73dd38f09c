"""The classical model of a data set: a sum of lines, which a circuit can give exactly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qiskit_liegen.designing.spectrum.amplitudes import fitted_amplitudes
from qiskit_liegen.designing.spectrum.boundary import boundary_lines
from qiskit_liegen.designing.spectrum.encoding import fits_on
from qiskit_liegen.designing.spectrum.lines import Lines, modes
from qiskit_liegen.designing.spectrum.sample import Examples, Sample, standardisation
from qiskit_liegen.designing.spectrum.search import sharp_lines
from qiskit_liegen.designing.spectrum.smooth import smooth_lines
from qiskit_liegen.learning.losses import CrossEntropy
from qiskit_liegen.support.arguments import Array

_TREND_ANGLE = 0.25
"""A trend becomes a sine whose angle reaches this many radians on the data. It is then straight to
1%. A slower one would need a larger amplitude, and so more shots."""


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The outputs biases + Re Σ_l amplitudes_l·exp(i·frequencies_l·(x − center)·factor).

    Attributes:
        multiples: How the lines are related, as in `Lines`.
        strengths: The standard deviation of each line's term over the data, for each output.
        alpha: The penalty on the amplitudes.
    """

    center: Array
    factor: Array
    frequencies: Array
    multiples: Array
    amplitudes: Array
    biases: Array
    strengths: Array
    alpha: float


def fit_surrogate(
    examples: Examples, max_qubits: int, alpha: float | None, rng: np.random.Generator
) -> Surrogate:
    """Return the best model that fits on `max_qubits` qubits, with its strongest line first."""
    x, y, counts = examples.observations()
    is_labels = examples.classes is not None
    center, factor = standardisation(x, counts, examples.precision)
    points = ((x - center) * factor)[:, factor > 0]
    targets, offsets, units = _standard_targets(y, counts, is_labels)
    sample = Sample.of(points, targets, counts, is_labels)
    fitted = partial(fitted_amplitudes, targets=targets, sample=sample, rng=rng)
    lines, sizes, alpha = _lines_and_sizes(sample, fitted, max_qubits, alpha, rng)

    frequencies = np.zeros((len(lines), len(factor)))
    frequencies[:, factor > 0] = lines.frequencies
    # A line and its mirror image are the same, so the first feature gets a positive frequency.
    first = frequencies[np.arange(len(lines)), (frequencies != 0).argmax(axis=1)]
    signs = np.sign(first)[:, None]
    columns = modes(points, signs * lines.frequencies) * np.tile(sizes, 2)
    coefficients, biases, alpha = fitted(columns, alpha=alpha)
    c, s = np.split(coefficients, 2)
    cosines, sines = np.hsplit(columns - sample.shares @ columns, 2)
    cc, cs, ss = ((sample.shares @ own)[:, None] for own in (cosines**2, cosines * sines, sines**2))
    variances = np.abs(cc * c**2 + 2 * cs * c * s + ss * s**2)
    order = np.argsort(-variances.sum(axis=1), kind="stable")
    return Surrogate(
        center=center,
        factor=factor,
        frequencies=(signs * frequencies)[order] + 0.0,
        multiples=(signs * lines.multiples)[order],
        amplitudes=((c - 1j * s) * sizes[:, None] * units)[order],
        biases=offsets + biases * units,
        strengths=(np.sqrt(variances) * units)[order],
        alpha=alpha,
    )


def _standard_targets(y: Array, counts: Array, is_labels: bool) -> tuple[Array, Array, Array]:
    """Return a column for each output, and the offsets and units that give the outputs back."""
    if is_labels:
        classes = len(np.unique(y))
        outputs = 1 if classes == 2 else classes
        return CrossEntropy().targets(y, outputs, "y"), np.zeros(outputs), np.ones(outputs)
    columns = y.reshape(len(y), -1)
    offsets, factors = standardisation(columns, counts)
    return (columns - offsets) * factors, offsets, 1 / np.where(factors, factors, np.inf)


def _lines_and_sizes(
    sample: Sample,
    fitted: Callable[..., tuple[Array, Array, float]],
    max_qubits: int,
    alpha: float | None,
    rng: np.random.Generator,
) -> tuple[Lines, Array, float | None]:
    """Return the best lines with any trend as slow ones, their amplitudes' sizes, and a penalty."""
    points = sample.points
    if not (points.size and sample.targets.size):
        return Lines.independent(np.zeros((0, points.shape[1]))), np.zeros(0), alpha
    sharp = sharp_lines(sample, max_qubits, rng)
    best = (boundary_lines if sample.is_labels else smooth_lines)(sharp, max_qubits, rng)
    lines, (sizes, slope) = best.lines, best.sizes
    # A line that is slower than a trend needs to be is sped up, which shrinks its amplitude.
    speeds = np.maximum(_TREND_ANGLE / np.abs(points @ lines.bases.T).max(axis=0).clip(1e-9), 1)
    is_shared = (lines.multiples[np.count_nonzero(lines.multiples, axis=1) > 1] != 0).any(axis=0)
    speeds[is_shared | (np.count_nonzero(lines.multiples, axis=0) > 1)] = 1
    lines = replace(lines, bases=speeds[:, None] * lines.bases)
    sizes = sizes / ((lines.multiples != 0) * speeds).max(axis=1, initial=1)
    if not len(lines.trend):
        return lines, sizes, alpha
    # The trend's directions come from the caller's loss and the penalty, as the amplitudes do.
    columns = lines.columns(points, sizes, slope)
    coefficients, _, alpha = fitted(columns, alpha=alpha, has_lines=len(lines) > 0)
    axes, lengths, _ = np.linalg.svd(coefficients[2 * len(lines) :], full_matrices=False)
    for axis in axes.T[lengths > 1e-4 * lengths.max()][: sample.targets.shape[1]]:
        if fits_on(lines.multiples, 1, max_qubits):
            direction = np.zeros(points.shape[1])
            direction[lines.trend] = axis
            frequency = _TREND_ANGLE / np.abs(points @ direction).max()
            lines = lines.with_base(frequency * direction)
            sizes = np.append(sizes, slope / frequency)
    return replace(lines, trend=np.arange(0)), sizes, alpha
