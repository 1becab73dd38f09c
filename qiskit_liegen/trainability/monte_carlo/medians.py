"""The median over the starts of each derivative's square, which is what shots must resolve.

A mean square can belong to rare starts. For RX on 16 qubits and the projector on 0…0, the root mean
square of a derivative is 2e-4, and its median 5e-10.
"""

import math

import numpy as np

from qiskit_liegen.engines.engine import Outputs
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.trainability.ensemble import Ensemble
from qiskit_liegen.trainability.monte_carlo.moments import median_squares
from qiskit_liegen.trainability.monte_carlo.sampler import PointSource

_LEAST_STARTS = 24
_MOST_STARTS = 1000
"""The fewest starts whose median is worth having, and those that settle it to about 10%."""

_LEAST_DATA_ROWS = 8
_MOST_POINTS = 20_000
_MOST_DERIVATIVES = 2_000_000
"""Each start is taken with all the data, or as much of it as these allow."""


def sampled_medians(
    source: PointSource, ensemble: Ensemble, limits: Array, rng: np.random.Generator, seconds: float
) -> Estimate | None:
    """Return each derivative's median square, or None if that takes more than so many seconds.

    With data, a start's square is the mean over the rows.

    Args:
        limits: Bounds on the sizes of the derivatives.
    """
    room = _MOST_DERIVATIVES / (1 + len(ensemble.weights))
    points = int(min(seconds / source.seconds(Outputs.GRADIENTS), _MOST_POINTS, room))
    data = np.zeros((1, 0)) if ensemble.data is None else ensemble.data
    own_starts = math.inf if ensemble.starts is None else len(ensemble.starts)
    starts = int(min(np.clip(points // len(data), _LEAST_STARTS, _MOST_STARTS), own_starts))
    rows_of_data = min(len(data), points // starts)
    if rows_of_data < min(len(data), _LEAST_DATA_ROWS):
        return None
    rows = ensemble.draw(starts, rng)[:, None].repeat(rows_of_data, axis=1)
    if ensemble.data is not None:
        rows[..., ensemble.inputs] = rng.choice(data, rows_of_data, replace=False)
    derivatives = source.at(rows.reshape(starts * rows_of_data, -1), Outputs.GRADIENTS, rng)
    squares: Array = (derivatives.reshape(starts, rows_of_data, -1) ** 2).mean(axis=1)
    return median_squares(squares, limits)
