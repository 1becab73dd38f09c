"""Lines for a smooth function, whose spectrum is a continuum with no sharp peak.

A Gaussian process with a Gaussian kernel is a sum of infinitely many lines with normally
distributed frequencies. It is fitted to the data, and then few lines are fitted to it, at the data
and at points around them. They inherit its regularisation, which lines fitted to few noisy rows
would lack. Many rows need no such help.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from qiskit_liegen.designing.spectrum.encoding import most_lines
from qiskit_liegen.designing.spectrum.lines import LeastSquares, Lines
from qiskit_liegen.designing.spectrum.sample import Sample
from qiskit_liegen.designing.spectrum.search import chance_level, parameter_count
from qiskit_liegen.support.arguments import Array

_TUNING_ROWS = 400
_PROCESS_ROWS = 1500
_TRAINING_ROWS = 6000
"""The most rows for choosing the kernel, for the process itself, and for training the lines."""

_AROUND_ROWS = 3000
"""About this many points are taken at and around the data."""

_LINE_COUNTS = (0, 2, 4, 8, 14, 24, 40, 64)
_TRAINING_STEPS = 40

_WORTHWHILE = 0.02
_SMALL_ERROR = 2e-4
"""More lines must lower the error by that share of it, plus this share of the targets' variance."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """The covariance signal·exp(−Σ(bandwidths·Δx)²/2) + linear·x·x′/features + 1, and noise."""

    bandwidths: Array
    signal: float
    linear: float
    noise: float

    @classmethod
    def from_logs(cls, logs: Array) -> "Kernel":
        """Return the kernel for the logarithms of its fields."""
        return cls(np.exp(logs[:-3]), *np.exp(logs[-3:]))

    def parts(self, a: Array, b: Array) -> tuple[Array, Array]:
        """Return the Gaussian and the linear part of the covariance between two sets of points."""
        u, v = a * self.bandwidths, b * self.bandwidths
        exponents = u @ v.T - (u * u).sum(axis=1)[:, None] / 2 - (v * v).sum(axis=1) / 2
        return self.signal * np.exp(exponents.clip(-40, 0)), self.linear / a.shape[1] * a @ b.T

    def noises(self, sample: Sample) -> Array:
        """Return each row's variance, which is larger where it counts for less."""
        variances: Array = self.noise / np.maximum(sample.shares * len(sample.shares), 1e-9)
        return variances


def expected_error(fit: LeastSquares) -> float:
    """Return the squared error on new points, by generalised cross-validation."""
    # What was chosen among many counts twice: frequencies, and the features of a partial trend.
    parameters = 2 * parameter_count(fit) - len(fit.gram) + fit.trend_choices
    return float(fit.errors.sum() / max(1 - parameters / fit.sample.size, 0.01) ** 2)


def smooth_lines(sharp: LeastSquares, max_qubits: int, rng: np.random.Generator) -> LeastSquares:
    """Return lines for a smooth function, or the sharp ones if those should predict as well."""
    sample, to_beat = sharp.sample, (1 - _WORTHWHILE) * expected_error(sharp) - _SMALL_ERROR
    if to_beat <= 0 or (kernel := tuned_kernel(sample, rng)) is None:
        return sharp
    if len(sample.points) > _PROCESS_ROWS:
        distilled, floor = sample.at_most(_TRAINING_ROWS, rng), 0.0
    else:
        distilled, floor = _predictions(sample, kernel, rng)
    if floor > to_beat:
        return sharp
    damping = max(floor, kernel.noise * sample.targets.shape[1]) / distilled.size
    found = trained_lines(distilled, kernel, floor, damping, max_qubits, rng)
    return found if floor + expected_error(found) < to_beat else sharp


def _inverse(matrix: Array) -> tuple[Array, float]:
    """Return a positive definite matrix's inverse, and the logarithm of its determinant."""
    from scipy.linalg import lapack

    factor = np.linalg.cholesky(matrix)
    lower = lapack.dpotri(factor, lower=True)[0]
    return lower + np.tril(lower, -1).T, 2 * float(np.log(factor.diagonal()).sum())


def _misfit(logs: Array, sample: Sample) -> tuple[float, Array]:
    """Return −2 log marginal likelihood and its gradient (Rasmussen and Williams, section 5.4)."""
    kernel, points, count = Kernel.from_logs(logs), sample.points, sample.targets.shape[1]
    gaussian, linear = kernel.parts(points, points)
    noises = kernel.noises(sample)
    inverse, log_determinant = _inverse(gaussian + linear + 1 + np.diag(noises))
    duals = inverse @ sample.targets
    by_covariance = count * inverse - duals @ duals.T
    weighted, scaled = by_covariance * gaussian, points * kernel.bandwidths
    by_bandwidths = (
        2 * ((weighted @ scaled) * scaled).sum(axis=0) - 2 * weighted.sum(axis=0) @ scaled**2
    )
    by_rest = weighted.sum(), np.vdot(by_covariance, linear), by_covariance.diagonal() @ noises
    value = count * log_determinant + np.vdot(duals, sample.targets)
    return float(value), np.append(by_bandwidths, by_rest)


def tuned_kernel(sample: Sample, rng: np.random.Generator) -> Kernel | None:
    """Return the simplest kernel that no richer one beats by more than chance, or None for noise.

    In order of richness: a linear kernel, one with a bandwidth, one with a bandwidth a feature.
    """
    from scipy.optimize import minimize

    sample = sample.at_most(_TUNING_ROWS, rng)
    rows, features = sample.points.shape
    highest = 2 * rows ** (1 / features) * math.sqrt(features)
    bounds = [(-7.0, math.log(highest))] * features + [(-40.0, 8.0), (-12.0, 12.0), (-11.0, 1.0)]

    def logs_for(bandwidth: float, *sizes: float) -> Array:
        bandwidths = np.full(features, bandwidth / math.sqrt(features))
        return np.array([*np.log(bandwidths), *np.log(np.array(sizes) / sample.targets.shape[1])])

    def objective(logs: Array, are_alike: bool) -> tuple[float, Array]:
        value, gradient = _misfit(logs, sample)
        if are_alike:
            gradient[:-3] = gradient[:-3].mean()
        # A log-normal prior keeps the bandwidths alike, unless the data tell them apart.
        apart = np.append(logs[:-3] - logs[:-3].mean(), np.zeros(3))
        return (value + apart @ apart) / rows, (gradient + 2 * apart) / rows

    def tuned(starts: list[Array], are_alike: bool) -> tuple[float, Array]:
        start = min(starts, key=lambda logs: _misfit(logs, sample)[0])
        options = {"maxiter": 25, "ftol": 0.1 / rows}
        best = minimize(
            objective, start, (are_alike,), "L-BFGS-B", True, bounds=bounds, options=options
        )
        return rows * best.fun, best.x

    # A large signal finds what lies in small differences between correlated features.
    starts = [logs_for(own, 0.7, 0.07, 0.3) for own in np.geomspace(0.5, highest / 2, 5)]
    starts += [logs_for(own, 100, 1, 0.3) for own in (0.5, 1.5)]
    noise = logs_for(1, 1e-15, 1e-15, (sample.shares @ sample.targets**2).sum() + 1e-5)
    straight = tuned([logs_for(1, 1e-15, own, 0.5) for own in (0.5, 50, 5000)], True)
    curved = tuned(starts, True)
    apart = tuned([curved[1]], False) if features > 1 else curved
    misfits = np.array([_misfit(noise, sample)[0], straight[0], curved[0], apart[0]])
    chances = np.array([0, *(chance_level(sample, added) for added in (1, 2, features))])
    if sample.is_labels:  # Their errors lie at the boundary, which is just what bandwidths move.
        chances[-1] *= 3
    # The likelihood takes the targets to be equally large, and overrates the evidence if not.
    variances = sample.shares @ sample.targets**2 + 1e-12
    chances *= len(variances) * (variances @ variances) / variances.sum() ** 2
    best = int(np.argmin(misfits + chances.cumsum()))
    return Kernel.from_logs((straight, curved, apart)[best - 1][1]) if best else None


def _predictions(sample: Sample, kernel: Kernel, rng: np.random.Generator) -> tuple[Sample, float]:
    """Return the process's mean at and around the points, and its leave-one-out error."""
    points = sample.points
    inverse, _ = _inverse(sum(kernel.parts(points, points)) + 1 + np.diag(kernel.noises(sample)))
    duals = inverse @ sample.targets
    errors = sample.shares @ (duals / inverse.diagonal()[:, None]) ** 2
    around = with_points_around(sample, kernel, rng)
    means = (sum(kernel.parts(around.points, points)) + 1) @ duals
    return replace(around, targets=means), float(errors.sum())


def with_points_around(sample: Sample, kernel: Kernel, rng: np.random.Generator) -> Sample:
    """Add copies of the rows, moved about as far as their neighbours, and in such directions."""
    from scipy.spatial import KDTree

    points, count = sample.points, len(sample.points)
    scaled = points * kernel.bandwidths
    nearest = KDTree(scaled).query(scaled, min(11, count))[1][:, 1:]
    around = sample.rows(np.tile(np.arange(count), min(9, max(2, round(_AROUND_ROWS / count)))))
    rows = np.arange(len(around.points)) % count
    others = nearest[rows[:, None], rng.integers(nearest.shape[1], size=(len(rows), 2))]
    steps = (points[others] - points[rows, None]) * rng.normal(0.15, 0.35, (len(rows), 2, 1))
    steps[:count] = 0
    return replace(around, points=around.points + steps.sum(axis=1))


def trained_lines(
    sample: Sample,
    kernel: Kernel,
    floor: float,
    damping: float,
    max_qubits: int,
    rng: np.random.Generator,
) -> LeastSquares:
    """Add lines from the kernel's spectrum and train them, until more of them gain too little.

    `floor` is the error of the targets themselves, beside which a small misfit is harmless.
    """
    features, targets = sample.points.shape[1], sample.targets.shape[1]
    room = min(most_lines(max_qubits), _LINE_COUNTS[-1])
    for_trend = min(features, targets) if min(features, targets) <= room // 2 else 0
    lines = Lines.independent(np.zeros((0, features)), np.arange(features if for_trend else 0))
    best = fit = LeastSquares(sample, lines, damping)
    failures = 0
    for count in sorted(
        {min(max(own - for_trend, own // 2), room - for_trend) for own in _LINE_COUNTS[1:]}
    ):
        worthwhile = _WORTHWHILE * (floor + sample.tolerance + expected_error(best)) + _SMALL_ERROR
        if expected_error(best) < worthwhile or failures > 1:
            break
        while len(fit.lines) < count:
            drawn = (
                rng.normal(size=(48, features)) * kernel.bandwidths * rng.uniform(0.5, 2, (48, 1))
            )
            drawn = drawn.clip(-sample.nyquist, sample.nyquist)
            new = drawn[
                np.argsort(-fit.gains(drawn))[: min(count - len(fit.lines), 1 + count // 8)]
            ]
            lines = Lines.independent(np.vstack([fit.lines.bases, new]), lines.trend)
            fit = LeastSquares(sample, lines, damping)
        fit = _descended(fit, kernel.bandwidths)
        if expected_error(fit) < expected_error(best) - worthwhile / 2:
            best, failures = fit, 0
        else:
            failures += count > 4
    return best


def _descended(fit: LeastSquares, bandwidths: Array) -> LeastSquares:
    """Return the fit after L-BFGS on all frequencies, which are too many for Gauss and Newton."""
    from scipy.optimize import minimize

    sample, count = fit.sample, len(fit.lines)
    units = np.sqrt(bandwidths / bandwidths.max())

    def at(values: Array) -> LeastSquares:
        bases = values.reshape(count, -1) * units
        return LeastSquares(sample, replace(fit.lines, bases=bases), fit.damping)

    def log_loss(values: Array) -> tuple[float, Array]:
        own = at(values)
        c, s = np.hsplit(own.residuals @ own.coefficients[: 2 * count].T, 2)
        by_angles = own.columns[:, :count] * s - own.columns[:, count : 2 * count] * c
        gradient = -2 * by_angles.T @ sample.points * units
        return math.log(own.loss), gradient.ravel() / own.loss

    start, options = (fit.lines.bases / units).ravel(), {"maxiter": _TRAINING_STEPS, "ftol": 1e-4}
    return at(minimize(log_loss, start, jac=True, method="L-BFGS-B", options=options).x)
