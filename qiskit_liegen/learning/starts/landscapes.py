"""The exact simulation on which initial parameters are sought, whatever backend then trains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Engine, ExactEngine, Outputs
from qiskit_liegen.learning.starts.descents import Descent, Landscape
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import LimitError

SEARCHED_ROWS = 300
"""The rows for which a search's engine is chosen."""

_PREPARING_SECONDS = 5.0
_MOST_STEP_SECONDS = 1.0
"""A simulation is affordable if it is prepared and takes one gradient in these estimated times."""


def simulation_for(engine: Engine, rows_in_a_step: int = 1) -> Engine | None:
    """Return an engine if it is exact, or else an exact one for its task if that is affordable."""
    if isinstance(engine, ExactEngine):
        return engine
    budget = TimeBudget(_PREPARING_SECONDS)
    found = attempt(lambda: exact_engine("auto", engine.task, SEARCHED_ROWS, budget), LimitError)
    if found.value and rows_in_a_step * found.value.work(Outputs.BOTH) <= _MOST_STEP_SECONDS:
        return found.value
    return None


@dataclass(frozen=True, eq=False)
class Units:
    """The map between some of the trained values and the scaled parameters of a search.

    Attributes:
        scales: For each trained value, its factor from `angle_scales`.
        size: The typical variation of the loss.
        limits: The lower and the upper bounds of the trained values.
        columns: Those that the search moves. The others are zero.
    """

    scales: Array
    size: float
    limits: Array
    columns: Array

    def rows(self, points: Array) -> Array:
        """Return the trained values for each point."""
        rows = np.zeros((len(points), len(self.scales)))
        rows[:, self.columns] = points / self.scales[self.columns]
        return rows.clip(*self.limits)

    def unscaled(self, descent: Descent) -> Descent:
        """Return a descent in the caller's own units."""
        return Descent(self.rows(descent.points), descent.values * self.size)

    def landscape(
        self,
        values: Callable[[Array], Array],
        with_gradients: Callable[[Array], tuple[Array, Array]],
        seconds: float,
    ) -> Landscape:
        """Return a loss of the trained values, with its gradient in `columns`, as a landscape."""
        scales = self.scales[self.columns]

        def scaled(points: Array) -> tuple[Array, Array]:
            found, gradients = with_gradients(self.rows(points))
            return found / self.size, gradients / (self.size * scales)

        low, high = np.sort(self.limits[:, self.columns] * scales, axis=0)
        return Landscape(lambda own: values(self.rows(own)) / self.size, scaled, seconds, low, high)
