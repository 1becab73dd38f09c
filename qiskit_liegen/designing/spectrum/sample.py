"""A data set as the caller gave it, and in the standard units of the search for its spectrum."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.learning.examples import as_sample_weight
from qiskit_liegen.learning.trained import Fit
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

_ROUND_OFF = 1e-13
_LAST_DIGITS = 4
"""A feature is constant if its range is within that share of its size, or within this many units in
the last place of its type."""

_MOST_COMPONENTS = 16
"""The search follows this many principal components of the targets."""

_TOLERANCE = 1e-6
_LABEL_TOLERANCE = 0.2
"""Labels jump at a boundary. To follow the jump closely would take many lines and move no point to
another class."""

_MOST_REPEATS = 20_000


@dataclass(frozen=True, eq=False)
class Examples:
    """A caller's distinct examples, in a definite order.

    Attributes:
        y: The targets, or each label's place among `classes`.
        counts: Each example's sample weight, which is above 0.
        columns: The features' names, if they have any.
        precision: The relative precision of the type that the features came in.
    """

    x: Array
    y: Array
    counts: Array
    classes: Array | None
    columns: list[str] | None
    precision: float

    @classmethod
    def of(
        cls,
        x: Array,
        y: Array,
        sample_weight: ArrayLike | None,
        classes: Array | None,
        columns: list[str] | None,
    ) -> "Examples":
        """Merge equal examples, which then need one circuit, and drop those without weight."""
        weights = as_sample_weight(sample_weight, len(x))
        rows = np.column_stack([x.astype(float), y])[weights > 0]
        rows, places = np.unique(rows, axis=0, return_inverse=True)
        points, targets = np.hsplit(rows, [x.shape[1]])
        counts = np.bincount(places.ravel(), weights[weights > 0])
        if classes is not None:  # A class whose points all have the weight 0 gets no output.
            present, targets = np.unique(targets.astype(int), return_inverse=True)
            classes = classes[present]
            if len(classes) < 2:
                raise InputError(
                    "A classifier needs two classes or more, but there is only one class."
                )
        precision = float(np.finfo(x.dtype).eps)
        return cls(points, targets.reshape(-1, *y.shape[1:]), counts, classes, columns, precision)

    def labelled(self, trained: Fit, center: Array, factor: Array) -> Fit:
        """Return a fit to (x − center)·factor and y as one with the caller's units and names."""
        return replace(
            trained, columns=self.columns, classes=self.classes, _center=center, _factor=factor
        )

    def observations(self) -> tuple[Array, Array, Array]:
        """Return x, y and counts with a row for each independent observation.

        A copy of a row is no new evidence, so it only adds weight. But where the columns take so
        few values that rows must coincide, each repeat is an observation of its own.
        """
        x, y, counts = self.x, self.y, self.counts
        levels = [len(np.unique(column, axis=0)) for column in (*x.T, y)]
        if math.prod(levels) > float(counts.sum()) or (counts != counts.round()).any():
            return x, y, counts
        repeats = np.ceil(counts * min(1, _MOST_REPEATS / counts.sum())).astype(int)
        rows = np.repeat(np.arange(len(x)), repeats)
        return x[rows], y[rows], (counts / repeats)[rows]


@dataclass(frozen=True, eq=False)
class Sample:
    """Points and targets, with the mean 0 and a total variance of 1 for the targets.

    Attributes:
        points: The features that vary, each with the variance 1.
        targets: The principal components of the standardised targets.
        shares: The sample weights, normalised to add up to 1.
        nyquist: The highest frequency that each feature's values resolve.
        is_labels: Whether the targets come from indicators of classes.
    """

    points: Array
    targets: Array
    shares: Array
    nyquist: Array
    is_labels: bool

    @classmethod
    def of(cls, points: Array, targets: Array, counts: Array, is_labels: bool) -> "Sample":
        """Return the sample for standardised points, and targets in any units."""
        shares = counts / counts.sum()
        centres, factors = standardisation(targets, counts)
        scaled = (targets - centres) * factors
        variances, axes = np.linalg.eigh((shares * scaled.T) @ scaled)
        most = min(_MOST_COMPONENTS, 1 + len(points) // 4)
        kept = np.flatnonzero(variances > 1e-10)[::-1][:most]
        components = scaled @ axes[:, kept] / math.sqrt(variances[kept].sum() or 1)
        return cls(points, components, shares, nyquist_frequencies(points), is_labels)

    @property
    def tolerance(self) -> float:
        """A squared error that is too small to be worth another line."""
        return _LABEL_TOLERANCE if self.is_labels else _TOLERANCE

    @property
    def size(self) -> float:
        """The number of equally weighted rows that would give as precise a mean (Kish's)."""
        return float(1 / (self.shares @ self.shares))

    @property
    def roots(self) -> Array:
        """The column that turns weighted least squares into the ordinary kind."""
        return np.sqrt(self.shares)[:, None]

    def at_most(self, count: int, rng: np.random.Generator) -> "Sample":
        """Return a random part with `count` rows, or the sample itself if it has no more."""
        if len(self.points) <= count:
            return self
        return self.rows(rng.choice(len(self.points), count, replace=False))

    def rows(self, places: Array) -> "Sample":
        """Return the sample of these rows."""
        shares = self.shares[places] / self.shares[places].sum()
        return replace(
            self, points=self.points[places], targets=self.targets[places], shares=shares
        )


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
