"""A data set in standard units, as the search for its spectrum takes it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from qiskit_liegen.support.arguments import Array

_ROUND_OFF = 1e-13
_LAST_DIGITS = 4
"""A feature is constant if its range is within that share of its size, or within so many units in
the last place of its type."""

_MOST_COMPONENTS = 16
"""The search follows so many principal components of the targets."""

_MOST_REPEATS = 20_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Points and targets, with the mean 0 and a total variance of 1 for the targets.

    Attributes:
        points: The features that vary, each with the variance 1.
        targets: The principal components of the standardised targets.
        shares: What each row counts for. They add up to 1.
        nyquist: The highest frequency that each feature's values resolve.
    """

    points: Array
    targets: Array
    shares: Array
    nyquist: Array

    @classmethod
    def of(cls, points: Array, targets: Array, counts: Array) -> "Sample":
        """Return the sample for standardised points, and targets in any units."""
        shares = counts / counts.sum()
        centres, factors = standardisation(targets, counts)
        scaled = (targets - centres) * factors
        variances, axes = np.linalg.eigh((shares * scaled.T) @ scaled)
        kept = np.flatnonzero(variances > 1e-10)[::-1][:_MOST_COMPONENTS]
        components = scaled @ axes[:, kept] / math.sqrt(variances[kept].sum() or 1)
        return cls(points, components, shares, nyquist_frequencies(points))

    @property
    def size(self) -> float:
        """The number of equally weighted rows that would give as precise a mean (Kish's)."""
        return float(1 / (self.shares @ self.shares))

    @property
    def roots(self) -> Array:
        """The column that turns weighted least squares into the ordinary kind."""
        return np.sqrt(self.shares)[:, None]

    def at_most(self, count: int, rng: np.random.Generator) -> "Sample":
        """Return a random part with so many rows, or the sample itself if it has no more."""
        if len(self.points) <= count:
            return self
        rows = rng.choice(len(self.points), count, replace=False)
        shares = self.shares[rows] / self.shares[rows].sum()
        return replace(self, points=self.points[rows], targets=self.targets[rows], shares=shares)


def nyquist_frequencies(points: Array) -> Array:
    """Return π over the median gap between each feature's values."""
    return np.array([np.pi / np.median(np.diff(np.unique(column))) for column in points.T])


def standardisation(x: Array, counts: Array, precision: float = 0.0) -> tuple[Array, Array]:
    """Return each column's mean, and one over its standard deviation, or 0 if it is constant."""
    _, exponents = np.frexp(np.abs(x).max(axis=0))
    x = np.ldexp(x, -exponents)  # Near 1, squares neither overflow nor underflow.
    center = np.average(x, 0, counts)
    spread = np.sqrt(np.average((x - center) ** 2, 0, counts))
    varies = np.ptp(x, axis=0) > max(_ROUND_OFF, _LAST_DIGITS * precision) * np.abs(x).max(axis=0)
    factor = 1 / np.where(varies & (spread > 0), spread, np.inf)
    return np.ldexp(center, exponents), np.ldexp(factor, -exponents)


def distinct_examples(x: Array, y: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Merge equal examples, which then need one circuit, and drop those that count for nothing."""
    examples, places = np.unique(np.column_stack([x, y])[counts > 0], axis=0, return_inverse=True)
    features, targets = np.hsplit(examples, [x.shape[1]])
    return (
        features,
        targets.reshape(-1, *y.shape[1:]),
        np.bincount(places.ravel(), counts[counts > 0]),
    )


def observations(x: Array, y: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Return distinct examples as independent observations.

    A copy of a row is no new evidence, so it only adds weight. But where the columns take so few
    values that rows must coincide, each repeat is an observation of its own.
    """
    combinations = math.prod(len(np.unique(column)) for column in x.T) * len(np.unique(y, axis=0))
    if combinations > float(counts.sum()) or (counts != counts.round()).any():
        return x, y, counts
    repeats = np.ceil(counts * min(1, _MOST_REPEATS / counts.sum())).astype(int)
    rows = np.repeat(np.arange(len(x)), repeats)
    return x[rows], y[rows], (counts / repeats)[rows]
