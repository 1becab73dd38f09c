"""Frequencies at which a residual may have a line. Descent alone does not find a distant one."""

import math
from itertools import combinations

import numpy as np

from qiskit_liegen.designing.spectrum.lines import LeastSquares
from qiskit_liegen.support.arguments import Array

_CELLS = 2**19
"""The cells of all the Fourier transforms over one, over two, or over three features."""

_LEAST_CELLS = 12
"""Along a feature, fewer cells than these would not resolve one period."""

_PEAKS = 8
"""The peaks that are kept of each kind."""

_SLOW = np.array([0.3, 0.6, 1.0, 1.5, 2.2, 3.2, 4.5])
"""Frequencies, in radians for a standard deviation, that are tried along promising directions."""


def candidates(fit: LeastSquares, rng: np.random.Generator) -> Array:
    """Return frequencies that are worth an exact look, one a row."""
    sample = fit.sample
    strongest = np.linalg.eigh(fit.residuals.T @ fit.residuals).eigenvectors[:, -1]
    residual = sample.roots[:, 0] * (fit.residuals @ strongest)
    found = [_peaks(fit, residual, size) for size in (1, 2, 3)]
    found += [_along_directions(sample.points, residual), _beside_lines(fit, rng)]
    if sample.points.shape[1] > 3:
        found.append(_at_random(sample.points, residual, rng))
    frequencies = np.vstack(found).clip(-sample.nyquist, sample.nyquist)
    return frequencies[frequencies.any(axis=1)]


def periodogram(
    points: Array, values: Array, nyquist: Array, cells: int, *, padding: int
) -> tuple[list[Array], Array]:
    """Return a grid's frequencies along each feature, and |Σ values·e^(−iω·x)| on that grid.

    The values are put into bins and transformed. Along each feature, the grid has at most `cells`
    frequencies, and ends at the Nyquist frequency or where the bins become too coarse. It
    is `padding` times finer than the points' span resolves.
    """
    from scipy import fft

    spans = np.ptp(points, axis=0) + np.pi / nyquist
    bins = np.minimum(cells // padding, np.ceil(4 * spans * nyquist / np.pi)).astype(int)
    shape = [fft.next_fast_len(padding * int(count), real=True) for count in bins]
    places = ((points - points.min(axis=0)) * (bins / spans)).astype(int).clip(max=bins - 1)
    binned = np.bincount(np.ravel_multi_index(tuple(places.T), shape), values, math.prod(shape))
    heights = np.abs(fft.rfftn(binned.reshape(shape).astype(np.float32)))
    axes = []
    for axis, (count, width) in enumerate(zip(shape, spans / bins, strict=True)):
        grid = 2 * np.pi * (fft.rfftfreq if axis == len(shape) - 1 else fft.fftfreq)(count, width)
        is_resolved = np.abs(grid) <= nyquist[axis] * 1.001
        axes.append(grid[is_resolved])
        heights = heights.compress(is_resolved, axis)
    return axes, heights


def _peaks(fit: LeastSquares, residual: Array, size: int) -> Array:
    """Return the highest peaks of the periodograms over all sets of `size` features."""
    points, nyquist = fit.sample.points, fit.sample.nyquist
    # A few far points would stretch the bins until these resolved nothing among the rest.
    low, high = np.quantile(points, [0.02, 0.98], axis=0)
    is_near = (np.abs(points - (low + high) / 2) <= 2 * (high - low)) | (low == high)
    features = points.shape[1]
    sets = math.comb(features, size)
    budget = min(_CELLS * (1 if size > 1 else 4), 256 * len(points) * features)
    cells = int((budget / max(sets, 1)) ** (1 / size))
    peaks = []
    for own in map(list, combinations(range(features), size) if cells >= _LEAST_CELLS else ()):
        rows, padding = is_near[:, own].all(axis=1), 4 if size == 1 else 2
        axes, heights = periodogram(
            points[:, own][rows], residual[rows], nyquist[own], cells, padding=padding
        )
        for _ in range(max(1, _PEAKS // sets)):
            top = np.unravel_index(heights.argmax(), heights.shape)
            frequency = np.zeros(features)
            frequency[own] = [axis[place] for axis, place in zip(axes, top, strict=True)]
            peaks.append((heights[top], frequency))
            heights[tuple(slice(max(place - 2, 0), place + 3) for place in top)] = 0
    peaks.sort(key=lambda peak: -peak[0])
    return np.reshape([frequency for _, frequency in peaks[:_PEAKS]], (-1, features))


def _along_directions(points: Array, residual: Array) -> Array:
    """Return slow lines along the residual's mean gradient and its main axes of curvature."""
    curvature = (residual * points.T) @ points
    values, axes = np.linalg.eigh(curvature)
    steepest = residual @ points
    features = np.eye(len(steepest))[np.argsort(-np.abs(curvature.diagonal()))[:2]]
    directions = np.vstack([steepest, axes.T[np.argsort(-np.abs(values))[:2]], features])
    spreads = (points @ directions.T).std(axis=0)
    directions = np.unique(directions[spreads > 1e-9] / spreads[spreads > 1e-9, None], axis=0)
    return np.reshape(_SLOW[:, None, None] * directions, (-1, points.shape[1]))


def _beside_lines(fit: LeastSquares, rng: np.random.Generator) -> Array:
    """Return neighbours of the lines so far, which hide them in a periodogram."""
    known = fit.lines.frequencies
    known = known[rng.permutation(len(known))[:_PEAKS]]
    step = rng.normal(size=known.shape) * (known != 0)
    step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True), 1e-9)
    return np.vstack([known + step, known - step])


def _at_random(points: Array, residual: Array, rng: np.random.Generator) -> Array:
    """Return the best of many random frequencies in all the features, over several scales."""
    count, features = min(4 * len(points), 2_000_000 // len(points) + 1), points.shape[1]
    tried = rng.normal(size=(count, features)) * rng.choice(_SLOW, (count, 1)) / math.sqrt(features)
    angles, values = (tried @ points.T).astype(np.float32), residual.astype(np.float32)
    heights = np.hypot(np.cos(angles) @ values, np.sin(angles) @ values)
    best: Array = tried[np.argsort(-heights)[:_PEAKS]]
    return best
