"""What an optimiser minimises, and the record that is kept of its way."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from qiskit_liegen.engines.engine import Engine, Evaluations, Outputs
from qiskit_liegen.support.arguments import Array, real_array
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import Estimate

Penalty: TypeAlias = Callable[[Array], tuple[float, Array]]
"""A function from the weights to a term of the loss and that term's gradient."""

Callback: TypeAlias = Callable[[int, Array, float], bool | None]
"""Gets the step, the weights and the loss there. Returning True ends the training."""


class Stopped(Exception):
    """Ends an optimiser from within, at these values."""

    def __init__(self, values: Array) -> None:
        super().__init__()
        self.values = values


class Objective(ABC):
    """A loss on an engine, as a function of the weights and then of any other trained values.

    Attributes:
        rates: How fast each value changes the state. Times these, all are of one size.
        size: The size of the loss's changes. Divided by it, a tolerance is relative.
        count: The number of the circuit's weights.
        position: Where the optimiser stands, and so where it ends if it is stopped.
        history: The loss, without the penalty, at each step.
        shots: The shots that have been run.
    """

    rates: Array
    size: float
    tolerance = 1e-7
    """The gradient, in those units, at which an optimiser has converged."""

    def __init__(
        self, engine: Engine, callback: Callback | None, penalty: Penalty | None = None
    ) -> None:
        if callback is not None and not takes(callback, 3):
            raise InputError("callback must be a function of the step, the weights and the loss.")
        self.engine, self.callback, self.penalty = engine, callback, penalty
        self.count = len(engine.task.wrt)
        self.history: list[float] = []
        self.shots = 0
        self.begin(is_probing=False)
        self.report: Callable[[int, str], None] = lambda done, note: None

    def begin(self, *, is_probing: bool) -> None:
        """Start a run of an optimiser.

        Args:
            is_probing: Whether it also evaluates points that it will not move to, as a line search
                or a simplex does. Its position is then the best point so far.
        """
        self._is_probing = is_probing
        self._least = math.inf
        self.position = np.empty(0)

    @abstractmethod
    def loss(self, values: Array, outputs: Outputs) -> tuple[float, Array]:
        """Return the loss without the penalty, and its gradient if `outputs` asks for one."""

    @abstractmethod
    def plan(self, values: Array, outputs: Outputs, calls: int, steps: int) -> list[Evaluations]:
        """Return what is run in so many steps, of `calls` such evaluations each."""

    def next_batch(self) -> None:  # noqa: B027
        """Move on to the data for the next step, if there are mini-batches."""

    def value(self, values: Array) -> float:
        """Return the loss with the penalty, as one step."""
        loss, _ = self.loss(values, Outputs.VALUES)
        extra, _ = self.penalty_at(values)
        self.record(values, loss, extra)
        return loss + extra

    def with_gradient(self, values: Array) -> tuple[float, Array]:
        """Return the loss with the penalty and their gradient, as one step."""
        loss, gradient = self.loss(values, Outputs.BOTH)
        extra, derivative = self.penalty_at(values)
        self.record(values, loss, extra)
        return loss + extra, gradient + derivative

    def record(self, values: Array, loss: float, penalty: float = 0.0) -> bool:
        """Note one step and return whether the optimiser has moved, or raise `Stopped` to end."""
        has_moved = not self._is_probing or loss + penalty < self._least
        if has_moved:
            self.position = np.array(values)
            self._least = loss + penalty
        self.history.append(loss)
        self.report(len(self.history), f"loss {loss:.4g}")
        step = len(self.history) - 1
        weights = values[: self.count].copy()
        if self.callback is not None and self.callback(step, weights, loss):
            raise Stopped(self.position)
        return has_moved

    def penalty_at(self, values: Array) -> tuple[float, Array]:
        """Return the penalty and its gradient. It sees only the circuit's weights."""
        derivative = np.zeros(len(values))
        if self.penalty is None:
            return 0.0, derivative
        extra, derivative[: self.count] = checked_penalty(self.penalty, values[: self.count])
        return extra, derivative

    def evaluate(self, rows: Array, outputs: Outputs, shot_factor: int = 1) -> Estimate:
        """Run some rows, and count their shots."""
        if not np.isfinite(rows).all():
            raise InputError("The optimiser has taken a weight to NaN or infinity.")
        found = self.engine.with_more_shots(shot_factor).evaluate(rows, outputs)
        self.shots += found.shots
        return found


def checked_penalty(penalty: Penalty, weights: Array) -> tuple[float, Array]:
    """Return a caller's penalty at some weights, or refuse it by name."""
    wanted = f"a function from the weights to (a number, its {len(weights)} derivatives)"
    if not callable(penalty):
        raise InputError(f"penalty must be {wanted}, not {penalty!r:.60}.")
    if not takes(penalty, 1):
        raise InputError(f"penalty must be {wanted}, but it takes other arguments.")
    found = penalty(weights.copy())
    if isinstance(found, tuple | list) and len(found) == 2:
        value = real_array("The penalty's value", found[0])
        derivative = real_array("The penalty's gradient", found[1])
        if value.size == 1 and derivative.shape == weights.shape:
            return value.item(), derivative
    raise InputError(f"penalty must be {wanted}, but it returned {found!r:.80}.")


def takes(function: Callable[..., object], count: int, *, or_more: bool = False) -> bool:
    """Return whether a function can be called with so many arguments, or with further ones."""
    try:
        signature = inspect.signature(function)
        (signature.bind_partial if or_more else signature.bind)(*range(count))
    except TypeError:
        return False
    except ValueError:  # A built-in function may have no signature.
        pass
    return True


def with_random_weights(given: Array, rng: np.random.Generator) -> Array:
    """Return the weights, with those that are NaN drawn from [0, 2π)."""
    if not np.isnan(given).any():
        return given
    return np.where(np.isnan(given), rng.uniform(0, 2 * np.pi, len(given)), given)
