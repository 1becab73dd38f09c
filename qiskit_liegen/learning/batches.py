"""Data as the circuit is run for it: at its points, or at fewer nodes that give them all.

An output with few frequencies is fixed by its values f at some nodes, so its values at the points
are M·f for one matrix M, whatever the weights. The same M mixes the derivatives.

A squared error needs still less. It is ‖A·v‖² with A = [M, y, 1] and v = (scale·f, −1, bias). If
A = QR, then ‖A·v‖ = ‖R·v‖, so the few rows of R stand for any number of points.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qiskit_liegen.expressivity.fourier.nodes import triangular_factor
from qiskit_liegen.learning.model import Model
from qiskit_liegen.support.arguments import Array

_MOST_MIXING_NUMBERS = 20_000_000
"""The largest interpolation matrix that is kept whole, which takes 160 MB."""


@dataclass(frozen=True, eq=False)
class DataBatch:
    """Some data. Its outputs are mixing·f(nodes)·scale + ones·bias.

    Attributes:
        mixing: The interpolation; or if the nodes are the points, just its diagonal.
        shares: Each row's weight in the loss.
    """

    nodes: Array
    mixing: Array
    ones: Array
    targets: Array
    shares: Array

    @classmethod
    def of(cls, model: Model, x: Array, targets: Array, counts: Array, size: int) -> "DataBatch":
        """Keep a row for each point. Interpolate if there are fewer nodes than a step's `size`."""
        found = model.interpolation(x)
        shares = counts / counts.sum()
        if found is None or found.size >= size or found.size * len(x) > _MOST_MIXING_NUMBERS:
            return cls(x, np.ones(len(x)), np.ones(len(x)), targets, shares)
        mixing = np.vstack([weights for _, weights in found.weights()])
        return cls(found.nodes, mixing, np.ones(len(x)), targets, shares)

    @classmethod
    def reduced(cls, model: Model, x: Array, targets: Array, counts: Array) -> "DataBatch":
        """For a squared error, put each point's share into its row, and rotate them into few."""
        roots = np.sqrt(counts)[:, None]
        scale = counts.sum() ** -0.5
        found = model.interpolation(x)
        if found is None:
            factors = scale * roots
            return cls(x, factors.ravel(), factors.ravel(), factors * targets, np.ones(len(x)))
        pieces = (
            roots[chunk] * np.column_stack([weights, targets[chunk], np.ones(len(weights))])
            for chunk, weights in found.weights()
        )
        mixing, own, ones = np.hsplit(scale * triangular_factor(pieces), [found.size, -1])
        return cls(found.nodes, mixing, ones.ravel(), own, np.ones(len(own)))

    def part(self, places: Array) -> "DataBatch":
        """Return some rows, weighted so that a random part has the whole's loss on average."""
        shares = self.shares[places] * len(self.shares) / len(places)
        part = replace(self, ones=self.ones[places], targets=self.targets[places], shares=shares)
        nodes = self.nodes[places] if self.mixing.ndim == 1 else self.nodes
        return replace(part, nodes=nodes, mixing=self.mixing[places])

    def mixed(self, at_nodes: Array) -> Array:
        """Return the rows from numbers shaped (nodes, observables, outputs)."""
        if self.mixing.ndim == 1:
            return self.mixing[:, None, None] * at_nodes
        flat: Array = self.mixing.dot(at_nodes.reshape(len(at_nodes), -1))
        return flat.reshape(len(flat), *at_nodes.shape[1:])

    def by_nodes(self, by_row: Array) -> Array:
        """Turn a gradient in the rows into one in the values at the nodes."""
        return self.mixing[:, None] * by_row if self.mixing.ndim == 1 else self.mixing.T @ by_row


def mini_batches(whole: DataBatch, size: int, rng: np.random.Generator) -> Iterator[DataBatch]:
    """Go through the rows in a new order each time. Those left over wait for a later round."""
    count = len(whole.shares)
    while True:
        order = rng.permutation(count)
        for start in range(0, count - size + 1, size):
            yield whole.part(order[start : start + size])
