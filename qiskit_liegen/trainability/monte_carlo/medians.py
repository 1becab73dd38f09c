"""The median of each derivative's square over the initial weights, which shots must resolve.

A mean square can come from rare weights. For RX on 16 qubits and the projector on 0…0, the root
mean square of a derivative is 2e-4, and its median 5e-10.
"""

import math

import numpy as np

from qiskit_liegen.engines.engine import Outputs
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.trainability.ensemble import Ensemble
from qiskit_liegen.trainability.monte_carlo.moments import median_squares
from qiskit_liegen.trainability.monte_carlo.sampler import PointSource

_LEAST_DRAWS = 24
_MOST_DRAWS = 1000
"""The fewest draws of the weights that give a useful median, and enough to settle it to 10%."""

_LEAST_DATA_ROWS = 8
_MOST_POINTS = 20_000
_MOST_DERIVATIVES = 2_000_000
"""Each draw of the weights is taken with all the data, or as much of it as these allow."""


def sampled_medians(
    source: PointSource, ensemble: Ensemble, limits: Array, rng: np.random.Generator, seconds: float
) -> Estimate | None:
    """Return each derivative's median square, or None if that takes more than so many seconds.

    With data, the square is first averaged over the rows.

    Args:
        limits: Bounds on the sizes of the derivatives.
    """
    room = _MOST_DERIVATIVES / (1 + len(ensemble.weights))
    points = int(min(seconds / source.seconds(Outputs.GRADIENTS), _MOST_POINTS, room))
    data = np.zeros((1, 0)) if ensemble.data is None else ensemble.data
    given_rows = math.inf if ensemble.starts is None else len(ensemble.starts)
    draws = int(min(np.clip(points // len(data), _LEAST_DRAWS, _MOST_DRAWS), given_rows))
    rows_of_data = min(len(data), points // draws)
    if rows_of_data < min(len(data), _LEAST_DATA_ROWS):
        return None
    rows = ensemble.draw(draws, rng)[:, None].repeat(rows_of_data, axis=1)
    if ensemble.data is not None:
        rows[..., ensemble.inputs] = rng.choice(data, rows_of_data, replace=False)
    derivatives = source.at(rows.reshape(draws * rows_of_data, -1), Outputs.GRADIENTS, rng)
    squares: Array = (derivatives.reshape(draws, rows_of_data, -1) ** 2).mean(axis=1)
    return median_squares(squares, limits)
