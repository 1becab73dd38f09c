"""BFGS from many points at once. An engine runs rows together far quicker than one by one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

_SUFFICIENT_DECREASE = 1e-4
"""Armijo's constant: a step must achieve this share of the decrease that the gradient predicts."""

_FIRST_STEP, _LONGEST_STEP = 0.1, 1.0
"""How far the first step, and any later one, may move an angle."""

_LEAST_GAIN = 1e-9
"""A descent ends when the predicted decrease is less, in units of the loss's size."""

_ARRAY_OPERATIONS = 12
"""The overhead of one evaluation and step, in array operations, for any number of rows."""


@dataclass(frozen=True, eq=False)
class Landscape:
    """An exact loss as a function of scaled parameters, with changes of about 1.

    Attributes:
        values: Gives the loss for each row of parameters.
        with_gradients: Gives it with its gradients.
        seconds: The estimated cost of that for one row.
        low: The least value of each parameter.
        high: The largest.
        drawn: How many of the parameters start at random, if not all. The rest start at zero.
    """

    values: Callable[[Array], Array]
    with_gradients: Callable[[Array], tuple[Array, Array]]
    seconds: float
    low: Array
    high: Array
    drawn: int | None = None

    def step_seconds(self, rows: int) -> float:
        """Return the estimated cost of one step of `rows` descents."""
        update = 4 * seconds_per.AMPLITUDE * len(self.low) ** 2
        return rows * (self.seconds + update) + _ARRAY_OPERATIONS * seconds_per.ARRAY_OPERATION


@dataclass(frozen=True, eq=False)
class Descent:
    """The points that a descent has moved through, and the loss at each."""

    points: Array
    values: Array

    @property
    def end(self) -> Array:
        """The last and lowest point."""
        point: Array = self.points[-1]
        return point

    @property
    def value(self) -> float:
        """The loss there."""
        return float(self.values[-1])


def descend(landscape: Landscape, starts: Array, steps: int) -> tuple[list[Descent], float]:
    """Descend from each row for up to `steps` evaluations.

    Returns:
        The descents, without those from where the loss is not finite, and their estimated cost.
    """
    points = starts.clip(landscape.low, landscape.high)
    values, gradients = landscape.with_gradients(points)
    is_finite = np.isfinite(values) & np.isfinite(gradients).all(axis=1)
    points, values, gradients = points[is_finite], values[is_finite], gradients[is_finite]
    count, size = points.shape
    all_points, all_values = [points.copy()], [values.copy()]
    lengths = _FIRST_STEP / np.abs(gradients).max(axis=1, initial=1e-30)
    inverse_hessians = np.minimum(lengths, 1e3)[:, None, None] * np.eye(size)
    is_fresh, shares = np.ones(count, bool), np.ones(count)
    active, seconds = np.arange(count), landscape.step_seconds(count)
    for _ in range(steps):
        here, old_gradients = points[active], gradients[active]
        is_free = np.where(old_gradients > 0, here > landscape.low, here < landscape.high)
        moves = (
            -np.einsum("rij,rj->ri", inverse_hessians[active], old_gradients * is_free) * is_free
        )
        longest = np.abs(moves).max(axis=1, initial=_LONGEST_STEP)
        moves *= (shares[active] * _LONGEST_STEP / longest)[:, None]
        goes_on = -(moves * old_gradients).sum(axis=1) > _LEAST_GAIN
        active, here, old_gradients, moves = (
            own[goes_on] for own in (active, here, old_gradients, moves)
        )
        if not len(active):
            break
        trials = (here + moves).clip(landscape.low, landscape.high)
        moves = trials - here
        found, new_gradients = landscape.with_gradients(trials)
        seconds += landscape.step_seconds(len(active))
        promised = np.minimum((moves * old_gradients).sum(axis=1), 0)
        is_lower = found < values[active] + _SUFFICIENT_DECREASE * promised
        is_lower &= np.isfinite(new_gradients).all(axis=1)
        shares[active] = np.where(is_lower, 1, shares[active] / 3)
        moved = active[is_lower]
        inverse_hessians[moved] = _updated(
            inverse_hessians[moved],
            moves[is_lower],
            (new_gradients - old_gradients)[is_lower] * is_free[goes_on][is_lower],
            is_fresh[moved],
        )
        points[moved], values[moved] = trials[is_lower], found[is_lower]
        gradients[moved], is_fresh[moved] = new_gradients[is_lower], False
        all_points.append(points.copy())
        all_values.append(values.copy())
    paths, losses = np.stack(all_points, axis=1), np.stack(all_values, axis=1)
    has_moved = np.diff(losses, axis=1, prepend=np.inf) < 0
    own = zip(paths, losses, has_moved, strict=True)
    return [Descent(path[kept], loss[kept]) for path, loss, kept in own], seconds


def _updated(inverse_hessians: Array, moves: Array, changes: Array, is_first: Array) -> Array:
    """Apply BFGS's formula, and at a first step its scaling (Nocedal and Wright, 6.17 and 6.20)."""
    curvatures, squares = (moves * changes).sum(axis=1), (changes**2).sum(axis=1)
    is_convex = curvatures > 1e-10 * np.sqrt(squares * (moves**2).sum(axis=1))
    inverse_hessians[~is_convex] *= 2  # The formula fails there, and longer steps are safe.
    scaled = is_first & is_convex
    scales = curvatures[scaled] / squares[scaled]
    inverse_hessians[scaled] = scales[:, None, None] * np.eye(moves.shape[1])
    inverses = np.divide(1, curvatures, out=np.zeros(len(moves)), where=is_convex)
    images = np.einsum("rij,rj->ri", inverse_hessians, changes)
    halves = (1 + inverses * (changes * images).sum(axis=1)) / 2
    others = inverses[:, None] * (halves[:, None] * moves - images)
    outer = moves[:, :, None] * others[:, None, :]
    updated: Array = inverse_hessians + outer + outer.transpose(0, 2, 1)
    return updated
