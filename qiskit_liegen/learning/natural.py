"""The quantum natural gradient (Stokes et al., 2020, arXiv:1909.02108)."""

import math

import numpy as np

from qiskit_liegen.expressivity.fisher import Tangents
from qiskit_liegen.learning.objective import Objective, Outcome, Schedule
from qiskit_liegen.support.arguments import Array

_EXACT_DAMPING, _NOISY_DAMPING = 1e-4, 0.1
"""What is added to the metric's diagonal, whose entries are at most 1 for one gate. Shot noise
along a nearly flat direction would be blown up by a small number."""

_MOST_ROWS = 16
"""For a fit, the metric is the mean over this many of the data's rows."""

_LONGEST_STEP = 1.0
_MOST_HALVINGS = 30


def natural(objective: Objective, values: Array, schedule: Schedule) -> Outcome:
    """Step along (F/4 + λ)⁻¹·gradient, where F is the Fisher matrix of an exact simulation.

    With shots or mini-batches the step is the learning rate. Otherwise it starts there, follows the
    curvature (Barzilai and Borwein, 1988), and is halved until the loss falls.
    """
    task, rates = objective.engine.task, objective.rates
    tangents = Tangents(task.ir, task.wrt, math.inf)
    damping = _NOISY_DAMPING if objective.is_noisy else _EXACT_DAMPING

    def metric_at(point: Array) -> Array:
        rows = objective.rows(point)
        rows = rows[:: math.ceil(len(rows) / _MOST_ROWS)]
        metric, own = np.diag(rates**2), slice(objective.count)  # A scale and a bias keep theirs.
        metric[own, own] = np.mean([v @ v.T for v in map(tangents.at, rows)], axis=0)
        damped: Array = metric / np.outer(rates, rates) + damping * np.eye(len(rates))
        return damped

    rate, move, last = schedule.learning_rate, np.zeros(len(values)), np.zeros(len(values))
    for step in range(1, schedule.steps + 1):
        objective.next_batch()
        loss, gradient = objective.with_gradient(values)
        low, high = objective.limits
        is_free = np.where(gradient > 0, values > low, values < high)
        gradient, metric = gradient / (rates * objective.size), metric_at(values)
        direction = np.zeros(len(values))
        direction[is_free] = np.linalg.solve(metric[np.ix_(is_free, is_free)], gradient[is_free])
        if objective.is_noisy:
            values = objective.within_bounds(values - schedule.rate_at(step) * direction / rates)
            continue
        if np.abs(gradient * is_free).max() <= objective.tolerance:
            return values, True
        curvature = move @ (gradient - last)
        rate = float(move @ metric @ move / curvature) if curvature > 0 else 2 * rate
        rate = min(rate, _LONGEST_STEP / np.abs(direction).max())
        for _ in range(_MOST_HALVINGS):
            trial = objective.within_bounds(values - rate * direction / rates)
            if objective.unrecorded_value(trial) < loss:
                break
            rate /= 2
        else:  # The loss is flat to round-off.
            return values, True
        values, move, last = trial, (trial - values) * rates, gradient
    return values, None if objective.is_noisy else False
