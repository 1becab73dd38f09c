"""A sum of spectral lines and a trend, fitted by least squares.

The model is b + T·x + Σ_l (c_l cos ω_l·x + s_l sin ω_l·x). For given frequencies it is linear in
the rest, which is therefore eliminated: variable projection (Golub and Pereyra, 1973).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qiskit_liegen.designing.spectrum.sample import Sample
from qiskit_liegen.support.arguments import Array


@dataclass(frozen=True, eq=False)
class Lines:
    """Frequencies, of which some may be harmonics or sums of others.

    Attributes:
        bases: The independent frequencies, one a row. An entry that is 0 stays so.
        multiples: A row for each line, with the multiples of the bases that add up to it.
        trend: The features that have a linear term.
    """

    bases: Array
    multiples: Array
    trend: Array

    @classmethod
    def independent(cls, frequencies: Array, trend: Array | None = None) -> "Lines":
        """Return lines that have nothing to do with each other."""
        return cls(frequencies, np.eye(len(frequencies)), np.arange(0) if trend is None else trend)

    def __len__(self) -> int:
        return len(self.multiples)

    @property
    def frequencies(self) -> Array:
        """A row for each line, and a column for each feature."""
        return self.multiples @ self.bases

    def columns(self, points: Array, sizes: Array, slope: float) -> Array:
        """Return the modes times their lines' `sizes`, and the trend's features times `slope`."""
        scaled = modes(points, self.frequencies) * np.tile(sizes, 2)
        return np.hstack([scaled, slope * points[:, self.trend]])

    def with_base(self, frequency: Array) -> "Lines":
        """Return these lines and an independent one."""
        multiples = np.pad(self.multiples, (0, 1))
        multiples[-1, -1] = 1
        return Lines(np.vstack([self.bases, frequency]), multiples, self.trend)

    def with_multiple(self, multiple: Array) -> "Lines":
        """Return these lines and one that is a combination of their bases."""
        return replace(self, multiples=np.vstack([self.multiples, multiple]))

    def without(self, line: int) -> "Lines":
        """Return all lines but one."""
        multiples = np.delete(self.multiples, line, axis=0)
        used = multiples.any(axis=0)
        return Lines(self.bases[used], multiples[:, used], self.trend)


def modes(points: Array, frequencies: Array) -> Array:
    """Return the cosine of each line at each point, and then the sines."""
    angles = points @ frequencies.T
    return np.hstack([np.cos(angles), np.sin(angles)])


class LeastSquares:
    """The best amplitudes for some lines.

    Attributes:
        damping: The penalty on squared amplitudes. Without it, close lines would cancel each other
            with huge ones.
        columns: The weighted modes, then the trend's features, then the constant.
        coefficients: A row for each column, and a column for each target.
        errors: Each target's mean squared error.
        loss: Their sum, with the penalty.
    """

    def __init__(self, sample: Sample, lines: Lines, damping: float) -> None:
        self.sample, self.lines, self.damping = sample, lines, damping
        points, roots = sample.points, sample.roots
        parts = modes(points, lines.frequencies), points[:, lines.trend], np.ones_like(roots)
        self.columns = roots * np.hstack(parts)
        self.gram = self.columns.T @ self.columns + damping * np.eye(self.columns.shape[1])
        self.coefficients = np.linalg.solve(self.gram, self.columns.T @ (roots * sample.targets))
        self.residuals = roots * sample.targets - self.columns @ self.coefficients
        self.errors = (self.residuals**2).sum(axis=0)
        self.loss = float(self.errors.sum() + damping * (self.coefficients**2).sum())

    @cached_property
    def inverse(self) -> Array:
        """The inverse of the columns' damped Gram matrix."""
        return np.linalg.inv(self.gram)

    def unexplained(self, columns: Array) -> Array:
        """Return what is left of weighted columns once the model's own are projected out."""
        left: Array = columns - self.columns @ (self.inverse @ (self.columns.T @ columns))
        return left

    def gains(self, frequencies: Array) -> Array:
        """Return the fall of the squared error if each of these lines alone were added."""
        new = self.sample.roots * modes(self.sample.points, frequencies)
        left = self.unexplained(new)
        count = len(frequencies)
        cc, ss = np.split(np.einsum("ij,ij->j", left, new) + self.damping, 2)
        cs = np.einsum("ij,ij->j", left[:, :count], new[:, count:])
        c, s = np.split(new.T @ self.residuals, 2)
        fall = ss * (c * c).sum(axis=1) + cc * (s * s).sum(axis=1) - 2 * cs * (c * s).sum(axis=1)
        gains: Array = fall / np.maximum(cc * ss - cs**2, self.damping**2)
        return gains

    def by_angles(self, target: int) -> Array:
        """Return the derivatives of one weighted output with respect to each base's angle."""
        count = len(self.lines)
        cosines, sines = self.columns[:, :count], self.columns[:, count : 2 * count]
        c, s = self.coefficients[: 2 * count, target].reshape(2, count)
        derivatives: Array = (cosines * s - sines * c) @ self.lines.multiples
        return derivatives

    def normal_equations(self) -> tuple[Array, Array]:
        """Return Gauss and Newton's matrix and right side, for the bases' non-zero entries."""
        bases, features = np.nonzero(self.lines.bases)
        matrix, side = np.zeros((len(bases), len(bases))), np.zeros(len(bases))
        for target, residual in enumerate(self.residuals.T):
            jacobian = self.by_angles(target)[:, bases] * self.sample.points[:, features]
            overlaps = self.columns.T @ jacobian
            matrix += jacobian.T @ jacobian - overlaps.T @ self.inverse @ overlaps
            side += residual @ jacobian
        return matrix, side

    def refined(self, steps: int) -> "LeastSquares":
        """Return the fit after some steps of Levenberg and Marquardt on all the frequencies."""
        best, marquardt, nyquist = self, 1e-3, self.sample.nyquist
        for _ in range(steps if len(self.lines) else 0):
            matrix, side = best.normal_equations()
            ridge = np.diag(np.abs(matrix.diagonal()) + best.loss + self.sample.tolerance)
            while True:
                bases = best.lines.bases.copy()
                bases[bases != 0] += np.linalg.solve(matrix + marquardt * ridge, side)
                lines = replace(best.lines, bases=bases.clip(-nyquist, nyquist))
                tried = LeastSquares(self.sample, lines, self.damping)
                if tried.loss < best.loss:
                    break
                if (marquardt := 10 * marquardt) > 100:
                    return best
            fall, best, marquardt = best.loss - tried.loss, tried, marquardt / 10
            if fall < 0.1 * best.loss / self.sample.size:  # A tenth of what chance would give.
                break
        return best

    @property
    def trend_choices(self) -> int:
        """How many features were singled out, to be in the trend or not to be."""
        used = len(self.lines.trend)
        return int(min(used, self.sample.points.shape[1] - used))

    @property
    def sizes(self) -> tuple[Array, float]:
        """Each line's amplitude over all targets, and the typical size of the trend's slopes."""
        squares, count = (self.coefficients**2).sum(axis=1), len(self.lines)
        slopes = squares[2 * count : -1]
        amplitudes = np.sqrt(squares[:count] + squares[count : 2 * count])
        return amplitudes, np.sqrt(slopes.sum() / max(len(slopes), 1))
