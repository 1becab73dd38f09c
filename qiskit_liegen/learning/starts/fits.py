"""The initial weights of a fit."""

from dataclasses import replace

import numpy as np

from qiskit_liegen.engines.engine import Outputs
from qiskit_liegen.learning.data_objective import DataObjective
from qiskit_liegen.learning.starts.descents import Descent
from qiskit_liegen.learning.starts.landscapes import Units, simulation_for
from qiskit_liegen.learning.starts.search import expected_seconds, random_points, search
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

_BRIEF_EFFORT = 0.1
_BRIEF_SECONDS = 0.3
"""Before an exact fit the search is brief, and if one descent takes longer it only screens."""

_ARRAY_OPERATIONS = 6
"""The overhead of one evaluation of the loss, in array operations."""


def searched_weights(
    objective: DataObjective, scales: Array, scaling: Array, rng: np.random.Generator
) -> tuple[Array, bool] | None:
    """Return initial values from a search on an exact simulation, if one is affordable.

    An exact fit gets the initial point of the best descent, and trains from there. So does one with
    validation data, which must be able to stop early. Any other is warm-started at the optimum.

    Args:
        scales: The weights' factors from `angle_scales`.
        scaling: The initial values of the scale and the bias, if they are trained.

    Returns:
        The values, and whether they are the optimum.
    """
    training, nodes = objective.training, len(objective.training.data.nodes)
    if (engine := simulation_for(objective.engine, nodes)) is None:
        return None
    exact = DataObjective(training, engine, rng, None, objective.penalty)
    # The search moves the scale and the bias from where they start, so those are its origin.
    origin, all_scales = np.append(0 * scales, scaling), np.append(scales, np.ones(len(scaling)))
    units = Units(all_scales, objective.size, objective.limits, np.arange(len(origin)))

    def each(rows: Array, outputs: Outputs) -> tuple[Array, Array]:
        values, gradients = np.empty(len(rows)), np.empty(rows.shape)
        for place, row in enumerate(rows + origin):
            loss, gradient = exact.whole_loss(row, outputs)
            values[place], gradients[place] = exact.penalty_at(row)
            values[place] += loss
            gradients[place] += gradient if outputs is Outputs.BOTH else 0
        return values, gradients

    seconds = nodes * engine.work(Outputs.BOTH) + _ARRAY_OPERATIONS * seconds_per.ARRAY_OPERATION
    landscape = units.landscape(
        lambda rows: each(rows, Outputs.VALUES)[0], lambda rows: each(rows, Outputs.BOTH), seconds
    )
    landscape = replace(landscape, drawn=len(scales))
    is_warm = engine is not objective.engine and training.validation is None
    found: list[Descent] = []
    if is_warm or expected_seconds(landscape) <= _BRIEF_SECONDS:
        found, _ = search(landscape, rng, 1 if is_warm else _BRIEF_EFFORT)
    if not found:
        return origin + units.rows(np.array(random_points(landscape, rng, 1)))[0], False
    return origin + units.unscaled(found[0]).points[-1 if is_warm else 0], is_warm
