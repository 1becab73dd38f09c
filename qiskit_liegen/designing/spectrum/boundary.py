"""Lines for the boundaries between classes.

Least squares on labels finds periodic ones well, but it spends its lines on the jumps. So a plane
and a kernel logistic regression compete with its result, by their cross-entropy on held-out rows.
If the kernel wins, lines are fitted to its logits, which are smooth where the labels are not.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from qiskit_liegen.designing.spectrum.amplitudes import ALPHAS, VALIDATION_ROWS, Logistic
from qiskit_liegen.designing.spectrum.lines import LeastSquares, Lines
from qiskit_liegen.designing.spectrum.sample import Sample
from qiskit_liegen.designing.spectrum.search import chance_level
from qiskit_liegen.designing.spectrum.smooth import (
    Kernel,
    trained_lines,
    tuned_kernel,
    with_points_around,
)
from qiskit_liegen.learning.losses import log_probabilities
from qiskit_liegen.support.arguments import Array

_LANDMARKS = 250
"""The kernel's features are its values at this many of the points (Nyström's method)."""

_WORTHWHILE = 0.015
"""The fall of the cross-entropy that justifies a kernel's many lines."""

_LEAST_WEIGHT = 0.02
"""A logit counts by p(1 − p), plus this, so that it keeps its sign far from the boundary too."""


def boundary_lines(sharp: LeastSquares, max_qubits: int, rng: np.random.Generator) -> LeastSquares:
    """Return the sharp lines, a trend alone or lines for a kernel, whichever classifies best."""
    sample = sharp.sample.rows(rng.permutation(len(sharp.residuals))[:VALIDATION_ROWS])
    points, labels = sample.points, _labels(sample)
    if not labels.size:
        return sharp

    def held_out(fit: LeastSquares) -> float:
        """Return the loss, with twice Akaike's term for what was chosen in sight of all rows."""
        columns = fit.lines.columns(points, *fit.sizes)
        _, loss = Logistic(columns, labels, sample.shares).validated(ALPHAS)
        chosen = np.count_nonzero(fit.lines.bases) + fit.trend_choices
        return float(loss + 2 * chosen / fit.sample.size)

    # Without a sharp line, the others must also show that the labels are no noise.
    margin = 0.0 if len(sharp.gram) > 1 else chance_level(sample, 1) / (2 * sample.size)
    features = points.shape[1]
    plane = LeastSquares(
        sample, Lines.independent(np.zeros((0, features)), np.arange(features)), 0.01
    )
    least, best = min(
        (held_out(sharp) - margin, sharp), (held_out(plane), plane), key=lambda own: own[0]
    )
    if least < 3 * _WORTHWHILE:
        return best
    kernel, weights, loss = _kernel_regression(sample, labels, rng)
    if loss + _WORTHWHILE > least:
        return best
    around = with_points_around(sample, kernel, rng)
    logits = kernel.parts(around.points, points[: len(weights) - 1])[0] @ weights[:-1] + weights[-1]
    distilled = _as_least_squares(around, logits)
    damping = 0.1 / distilled.size / (distilled.shares @ distilled.targets**2).sum()
    return trained_lines(distilled, kernel, loss, damping, max_qubits, rng)


def _labels(sample: Sample) -> Array:
    """Return the indicator of each class, or of the second of two."""
    classes, places = np.unique(sample.targets.round(9), axis=0, return_inverse=True)
    return np.eye(len(classes))[places.ravel(), int(len(classes) <= 2) :]


def _kernel_regression(
    sample: Sample, labels: Array, rng: np.random.Generator
) -> tuple[Kernel, Array, float]:
    """Return a Gaussian kernel, its weights at the first points and the biases, and their loss."""
    points, features = sample.points, sample.points.shape[1]
    tuned = tuned_kernel(sample, rng)
    is_curved = tuned is not None and tuned.signal > 1e-9
    bandwidths = (
        tuned.bandwidths if tuned and is_curved else np.full(features, 1.5 / math.sqrt(features))
    )

    @cache
    def regression(octave: int) -> tuple[float, float, Kernel, Logistic, Array]:
        kernel = Kernel(bandwidths * 2.0**octave, 1.0, 0.0, 0.0)
        columns = kernel.parts(points, points[:_LANDMARKS])[0]
        values, axes = np.linalg.eigh(columns[:_LANDMARKS])
        basis = axes[:, values > 1e-9] / np.sqrt(values[values > 1e-9])
        model = Logistic(columns @ basis, labels, sample.shares)
        alpha, loss = model.validated(ALPHAS[1:])
        return loss, alpha, kernel, model, basis

    octave = 0
    for step in (-1, 1):
        while (
            abs(octave + step) <= 3 and regression(octave + step)[0] < 0.98 * regression(octave)[0]
        ):
            octave += step
    loss, alpha, kernel, model, basis = regression(octave)
    coefficients, biases = model.fitted(alpha)
    return kernel, np.vstack([basis @ coefficients, biases]), loss


def _as_least_squares(sample: Sample, logits: Array) -> Sample:
    """Return targets whose squared error is about the divergence from the logits' softmax."""
    likeliest = np.exp(log_probabilities(logits).max(axis=1))
    weights = sample.shares * (likeliest * (1 - likeliest) + _LEAST_WEIGHT)
    targets = logits * math.sqrt(weights.sum() / max(2, logits.shape[1]))
    if logits.shape[1] > 1:  # The logits' sum has no effect.
        targets = targets @ np.linalg.svd(targets, full_matrices=False).Vh[:-1].T
    return replace(sample, targets=targets, shares=weights / weights.sum())
