"""Interpolation: a function of few frequencies is known everywhere from a few nodes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import qr, solve_triangular

from qiskit_liegen.support.arguments import Array

_RANK_TOLERANCE = 1e-13
"""A candidate whose relative pivot is smaller adds only round-off, and is no node."""

_CHUNK_NUMBERS = 1 << 22
"""So many floats take 32 MiB."""


def real_modes(frequencies: Array, x: Array) -> Array:
    """Return 1, cos wx and sin wx for each w > 0, one row a point."""
    phases = np.outer(x, frequencies[1:])
    return np.hstack([np.ones((len(x), 1)), np.cos(phases), np.sin(phases)])


def largest_phase(frequencies: Iterable[Array], points: Array) -> float:
    """Return a bound on |ω·x| over the points, given each input's frequencies."""
    highest = [np.abs(axis).max(initial=0) for axis in frequencies]
    with np.errstate(over="ignore"):
        return float((np.abs(points) @ highest).max())


def chunks(count: int, width: int, *, least: int | None = None) -> Iterator[slice]:
    """Cut rows of `width` numbers into pieces of bounded memory, by default taller than wide."""
    size = max(least or 2 * width, _CHUNK_NUMBERS // max(width, 1))
    return (slice(start, start + size) for start in range(0, count, size))


def triangular_factor(pieces: Iterable[Array]) -> Array:
    """Return R from the QR decomposition of the stacked pieces, without stacking them all."""
    factor = np.zeros(0)
    for piece in pieces:
        stacked = np.vstack([factor, piece]) if len(factor) else piece
        _, factor = qr(stacked, mode="raw")  # It leaves Q as reflections, which is quicker.
    return factor


class _Axis:
    """Nodes chosen among the data by pivoted QR, which keeps the weights near 1."""

    def __init__(self, frequencies: Array, x: Array) -> None:
        self.frequencies, self.nodes = frequencies, np.zeros(0)
        x = np.unique(x)
        for chunk in chunks(len(x), 2 * len(frequencies)):
            candidates = np.concatenate([self.nodes, x[chunk]])
            q, r, order = qr(real_modes(frequencies, candidates).T, mode="economic", pivoting=True)
            rank = int((np.abs(np.diag(r)) > _RANK_TOLERANCE * abs(r[0, 0])).sum())
            self.nodes, self.q, self.r = candidates[order[:rank]], q[:, :rank], r[:rank, :rank]

    def weights(self, x: Array) -> Array:
        projected = real_modes(self.frequencies, x) @ self.q
        by_node: Array = solve_triangular(self.r, projected.T)
        return by_node.T


@dataclass(frozen=True, eq=False)
class Interpolation:
    """f(points) = W·f(nodes), up to round-off for every f with the given frequencies."""

    points: Array
    axes: Sequence[_Axis]

    @classmethod
    def of(cls, frequencies: Sequence[Array], points: Array) -> "Interpolation":
        """Choose a grid of nodes that serves these points."""
        return cls(points, [_Axis(axis, x) for axis, x in zip(frequencies, points.T, strict=True)])

    @property
    def size(self) -> int:
        """The number of nodes."""
        return math.prod(len(axis.nodes) for axis in self.axes)

    @property
    def nodes(self) -> Array:
        """The nodes, one a row."""
        return np.array(list(product(*(axis.nodes for axis in self.axes))))

    def weights(self) -> Iterator[tuple[slice, Array]]:
        """Yield W a few rows at a time."""
        for chunk in chunks(len(self.points), self.size):
            matrix = np.ones((len(self.points[chunk]), 1))
            for axis, x in zip(self.axes, self.points[chunk].T, strict=True):
                matrix = (matrix[:, :, None] * axis.weights(x)[:, None, :]).reshape(len(x), -1)
            yield chunk, matrix
