"""The search for sharp lines: one is added at a time, for as long as they are significant."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qiskit_liegen.designing.spectrum.encoding import fits_on, most_lines
from qiskit_liegen.designing.spectrum.lines import LeastSquares, Lines
from qiskit_liegen.designing.spectrum.peaks import candidates
from qiskit_liegen.designing.spectrum.sample import Sample
from qiskit_liegen.support.arguments import Array

_FALSE_ALARMS = 0.003
"""The chance that noise passes one of the tests for a line, a trend or a smooth function."""

_FIRST_ROWS = 2000
"""A large data set is searched on this many rows first, and then on as many as the work allows."""

_MOST_LINES = 32
_PATIENCE = 2
"""The search ends after this many further lines that do not shorten the description length."""

_WORK = 1e9
"""A search ends once its steps add up to this many rows × targets × parameters²."""

_HARMONICS = (1 / 3, 1 / 2, 2, 3, 4, 5, 6, 7, 9)

_CLOSE = 0.3
"""Frequencies that differ by less, in radians for a standard deviation, may be the same."""


def sharp_lines(sample: Sample, max_qubits: int, rng: np.random.Generator) -> LeastSquares:
    """Return the lines and the trend with the least `description_length` that the search finds."""
    lines = Lines.independent(np.zeros((0, sample.points.shape[1])))
    part = sample.at_most(_FIRST_ROWS, rng)
    found = _grown(_damped(LeastSquares(part, lines, 1e-9)), max_qubits, _PATIENCE, rng)
    if part is not sample:
        more = sample.at_most(max(int(_WORK / 4 / _work_for_a_row(found)), 3 * _FIRST_ROWS), rng)
        found = _damped(LeastSquares(more, found.lines, found.damping)).refined(3)
        found = _grown(found, max_qubits, 0, rng)
    return found


def chance_level(sample: Sample, parameters: int, log_trials: float = 0.0) -> float:
    """Return the gain in twice the log-likelihood that is significant for some new parameters.

    The gain of one trial has a χ² distribution. A handful of rows could never pass a strict test,
    so the test is milder for them.
    """
    from scipy.special import chdtri

    chance = min(_FALSE_ALARMS + 2 / sample.size**2, 0.5)
    beyond = max(log_trials - 500, 0)  # Keeps the probability within the range of floats.
    return float(chdtri(parameters, chance * math.exp(beyond - log_trials))) + 2 * beyond


def parameter_count(fit: LeastSquares) -> float:
    """Return the numbers that were fitted, for each target."""
    return float(len(fit.gram) + np.count_nonzero(fit.lines.bases) / len(fit.errors))


def description_length(fit: LeastSquares) -> float:
    """Return −2 log-likelihood, plus what chance alone would gain from each part of the model."""
    sample, lines, targets = fit.sample, fit.lines, len(fit.errors)
    features, size = sample.points.shape[1], sample.size
    if (spare := size - parameter_count(fit) - (targets - 1) / 2) < 0.5:
        return math.inf
    cost = 0.0
    for base in lines.bases:
        used = int(np.count_nonzero(base))
        # A line could have been in any other features, and at any lower frequency.
        trials = math.log(3 * math.comb(features, used)) + 1.5 * np.log1p(np.abs(base)).sum()
        cost += chance_level(sample, 2 * targets + used, trials)
    if (tied := len(lines) - len(lines.bases)) > 0:
        cost += tied * chance_level(sample, 2 * targets, math.log(len(lines)))
    if used := len(lines.trend):
        cost += chance_level(sample, targets * used, math.log(math.comb(features, used)))
    # The determinant counts errors that the targets share only once (Wilks).
    covariance = fit.residuals.T @ fit.residuals + sample.tolerance / targets * np.eye(targets)
    misfit = np.linalg.slogdet(covariance).logabsdet
    return float(size * misfit + cost * size / spare)


def _grown(
    fit: LeastSquares, max_qubits: int, patience: int, rng: np.random.Generator
) -> LeastSquares:
    """Add the best line or trend again and again, and return the best model on the way."""
    best, failures, work = fit, 0, 0.0
    while failures <= patience and len(fit.lines) < _MOST_LINES and work < _WORK:
        allowed = [own for own in _extensions(fit, rng) if _fits(own, max_qubits)]
        if not allowed:
            break
        fit = _simplified(_damped(min(allowed, key=description_length)).refined(10))
        if description_length(fit) < description_length(best) - 1:
            best, failures = fit, 0
        else:
            failures += 1
        if best.errors.sum() < fit.sample.tolerance / 10:
            break
        work += len(fit.residuals) * _work_for_a_row(fit)
    return best


def _work_for_a_row(fit: LeastSquares) -> float:
    """Return targets × parameters², where the candidates count as 30 parameters."""
    return float(len(fit.errors) * (len(fit.gram) + np.count_nonzero(fit.lines.bases) + 30) ** 2)


def _fits(fit: LeastSquares, max_qubits: int) -> bool:
    for_trend = min(len(fit.lines.trend), len(fit.errors), most_lines(max_qubits))
    has_spare_rows = math.isfinite(description_length(fit))
    return has_spare_rows and fits_on(fit.lines.multiples, for_trend, max_qubits)


def _damped(fit: LeastSquares) -> LeastSquares:
    """Return the fit with the damping for its noise, if amplitudes are about the targets' size."""
    noise = fit.errors.sum() + fit.sample.tolerance
    return LeastSquares(fit.sample, fit.lines, max(noise / fit.sample.size, 1e-10))


def _extensions(fit: LeastSquares, rng: np.random.Generator) -> Iterator[LeastSquares]:
    """Yield the model with a wider trend, with a new line, and with a harmonic or a sum."""
    sample, lines = fit.sample, fit.lines
    yield from _wider_trends(fit)
    frequencies = candidates(fit, rng)
    gains = fit.gains(frequencies)
    used = np.count_nonzero(frequencies, axis=1)
    # Among many features, the best line is often a chance mixture, so the best simple one is tried.
    for place in sorted({gains.argmax(), np.where(used <= 2, gains, -1).argmax()}):
        yield LeastSquares(sample, lines.with_base(frequencies[place]), fit.damping).refined(4)
    if len(multiples := _combinations(lines, sample)):
        best = multiples[fit.gains(multiples @ lines.bases).argmax()]
        yield LeastSquares(sample, lines.with_multiple(best), fit.damping).refined(4)


def _wider_trends(fit: LeastSquares) -> Iterator[LeastSquares]:
    """Yield the model with the best further feature in its trend, and with all of them."""
    sample, lines = fit.sample, fit.lines
    others = np.setdiff1d(np.arange(sample.points.shape[1]), lines.trend)
    if not len(others):
        return
    left = fit.unexplained(sample.roots * sample.points[:, others])
    gains = ((left.T @ fit.residuals) ** 2).sum(axis=1) / ((left**2).sum(axis=0) + fit.damping)
    order = others[np.argsort(-gains)]
    for count in sorted({min(2**k, len(order)) for k in range(len(order).bit_length() + 1)}):
        trend = np.append(lines.trend, order[:count])
        yield LeastSquares(sample, replace(lines, trend=trend), fit.damping)


def _combinations(lines: Lines, sample: Sample) -> Array:
    """Return the multiples for harmonics of the first lines, and for their sums with any line."""
    known = lines.multiples
    first = known[:3]
    found = [factor * first for factor in _HARMONICS]
    found += [known + sign * line for line in first for sign in (1, -1)]
    multiples = np.unique(np.vstack(found), axis=0)
    apart = np.minimum(*(np.abs(multiples[:, None] + sign * known).sum(axis=2) for sign in (1, -1)))
    is_new = (apart > 1e-9).all(axis=1) & (np.abs(multiples) > 1e-9).any(axis=1)
    is_resolved = (np.abs(multiples @ lines.bases) <= sample.nyquist).all(axis=1)
    new: Array = multiples[is_new & is_resolved]
    return new


def _simplified(fit: LeastSquares) -> LeastSquares:
    """Drop what later lines have made needless, and features that a line does not depend on."""
    while True:
        tried = (LeastSquares(fit.sample, own, fit.damping).refined(3) for own in _reductions(fit))
        length = description_length(fit)
        simpler = next((own for own in tried if description_length(own) < length), None)
        if simpler is None:
            return fit
        fit = simpler


def _reductions(fit: LeastSquares) -> Iterator[Lines]:
    """Yield the lines without their least significant parts, judged by Wald's statistic."""
    lines, count = fit.lines, len(fit.lines)
    noise = (fit.errors.sum() + fit.sample.tolerance) / len(fit.errors) / fit.sample.size
    strengths = (fit.coefficients**2).mean(axis=1) / fit.inverse.diagonal() / noise
    if count:
        matrix, _ = fit.normal_equations()
        variances = noise * np.linalg.inv(matrix + noise * np.eye(len(matrix))).diagonal()
        scores = np.zeros_like(lines.bases)
        scores[lines.bases != 0] = lines.bases[lines.bases != 0] ** 2 / np.abs(variances)
        scores[np.arange(len(scores)), scores.argmax(axis=1)] = np.inf
        for level in (9, 3):
            if ((scores < level) & (lines.bases != 0)).any():
                yield replace(lines, bases=np.where(scores < level, 0, lines.bases))
        yield from _with_a_line_tied(lines, fit.sample)
    if len(lines.trend):
        own = strengths[2 * count : -1]
        for kept in (own > 4, own > own.min()):
            if not kept.all():
                yield replace(lines, trend=lines.trend[kept])
    if count > 1:  # The newest line is left to the search's patience.
        yield lines.without(int(strengths[: 2 * count].reshape(2, count).sum(axis=0)[:-1].argmin()))


def _with_a_line_tied(lines: Lines, sample: Sample) -> Iterator[Lines]:
    """Yield the lines with an independent one moved onto a close harmonic or sum of the others."""
    distances = []
    for line, frequency in enumerate(lines.frequencies):
        others = lines.without(line)
        if len(others.bases) < len(lines.bases) and len(multiples := _combinations(others, sample)):
            tied = multiples @ others.bases
            apart = np.minimum(*(np.abs(tied + sign * frequency).sum(axis=1) for sign in (1, -1)))
            distances.append((apart.min(), others.with_multiple(multiples[apart.argmin()])))
    for distance, tied_lines in sorted(distances, key=lambda own: own[0])[:2]:
        if distance < _CLOSE:
            yield tied_lines
