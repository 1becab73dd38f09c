"""What an optimiser minimises, and the history of its steps."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from qiskit_liegen.engines.engine import Engine, Evaluations, Outputs
from qiskit_liegen.learning.starts.structure import SCALE_OF_RY
from qiskit_liegen.support.arguments import Array, all_finite
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import Estimate

Penalty: TypeAlias = Callable[[Array], tuple[float, Array]]
"""A function from the weights to a term of the loss and that term's gradient."""

Callback: TypeAlias = Callable[[int, Array, float], bool | None]
"""Gets the step, the weights and the loss there. Returning True ends the training."""


_WARM_STEP_SIZE = 0.2


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes:
        settles: Whether the rate falls to 0 over the second half, so that noise averages out.
        step_sizes: A factor on the learning rate for each value.
    """

    steps: int
    learning_rate: float
    rng: np.random.Generator
    settles: bool = False
    step_sizes: Array | float = 1.0

    def warm(self) -> "Schedule":
        """Return the schedule for a warm start, which needs only small steps."""
        return replace(self, step_sizes=_WARM_STEP_SIZE * self.step_sizes)

    def rate_at(self, step: int) -> float:
        """Return the learning rate for a step, counted from 1."""
        if not self.settles:
            return self.learning_rate
        share_left = 1 - (step - 1) / self.steps
        return min(1, 2 * share_left) * self.learning_rate


Outcome: TypeAlias = tuple[Array, bool | None]
"""The values that an optimiser ends at, and whether it met a tolerance, if it has one."""


class Stopped(Exception):
    """Ends an optimiser from within, at these values."""

    def __init__(self, values: Array, converged: bool | None = None) -> None:
        super().__init__()
        self.values, self.converged = values, converged


class Objective(ABC):
    """A loss on an engine, as a function of the weights and then of any other trained values.

    Attributes:
        rates: How fast each value changes the state. Multiplied by these, the values are angles.
        size: The typical variation of the loss, to which tolerances are relative.
        limits: The lower and the upper bound of each value, as two rows.
        count: The number of the circuit's weights.
        position: Where the optimiser stands, and so where it ends if it is stopped.
        history: The loss, without the penalty, before each step.
        shots: The shots that have been run.
    """

    rates: Array
    size: float
    limits: Array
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
        self.is_muted = False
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
        self.position, self._loss_there = np.empty(0), math.inf
        self._steps_left: int | None = None
        self._is_step_due = True

    def count_iterations(self, most: int) -> Callable[..., None]:
        """Take an optimiser's iterations for its steps, and not its evaluations.

        Returns:
            What the optimiser must call at the end of each.
        """
        self._steps_left = most

        def end_iteration(*_: object) -> None:
            self._is_step_due = True

        return end_iteration

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Leave what is run within out of the history, and hide it from the callback."""
        self.is_muted = True
        try:
            yield
        finally:
            self.is_muted = False

    @property
    def is_noisy(self) -> bool:
        """Whether the loss differs from one evaluation to the next."""
        return self.engine.shots is not None

    @property
    def is_bounded(self) -> bool:
        """Whether any value has a bound."""
        return bool(np.isfinite(self.limits).any())

    def within_bounds(self, values: Array) -> Array:
        """Return the nearest values that the bounds allow."""
        bounded: Array = np.minimum(np.maximum(values, self.limits[0]), self.limits[1])
        return bounded

    @abstractmethod
    def rows(self, values: Array) -> Array:
        """Return the rows of parameter values at which the circuit is run."""

    @abstractmethod
    def loss(self, values: Array, outputs: Outputs) -> tuple[float, Array]:
        """Return the loss without the penalty, and its gradient if `outputs` asks for one."""

    @abstractmethod
    def plan(self, values: Array, outputs: Outputs, calls: int, steps: int) -> list[Evaluations]:
        """Return what is run in `steps` steps, each of which has `calls` evaluations."""

    def next_batch(self) -> None:  # noqa: B027
        """Move on to the data for the next step, if there are mini-batches."""

    def unrecorded_value(self, values: Array) -> float:
        """Return the loss with the penalty, without counting a step."""
        return self.loss(values, Outputs.VALUES)[0] + self.penalty_at(values)[0]

    def value(self, values: Array) -> float:
        """Return the loss with the penalty, as one step."""
        loss, _ = self.loss(values, Outputs.VALUES)
        extra, _ = self.penalty_at(values)
        self.record(values, loss, extra)
        return loss + extra

    def with_gradient(self, values: Array) -> tuple[float, Array]:
        """Return the loss with the penalty and their gradient, as one step."""
        loss, gradient = self.loss(values, Outputs.BOTH)
        if self.penalty is None:
            self.record(values, loss)
            return loss, gradient
        extra, derivative = self.penalty_at(values)
        self.record(values, loss, extra)
        return loss + extra, gradient + derivative

    def record(self, values: Array, loss: float, penalty: float = 0.0) -> None:
        """Note one evaluation, which may begin a step. Raise `Stopped` to end the run."""
        is_first = not len(self.position)
        if self._steps_left is not None and self._is_step_due and not is_first:
            self._begin_step()  # The last iteration ended at the best point before this one.
        if not self._is_probing or loss + penalty < self._least:
            self.position, self._loss_there = np.array(values), loss
            self._least = loss + penalty
        if self._steps_left is None or is_first:
            self._begin_step()

    def _begin_step(self) -> None:
        if self._steps_left is not None:
            if not self._steps_left:
                raise Stopped(self.position, converged=False)
            self._steps_left, self._is_step_due = self._steps_left - 1, False
        if not self.is_muted:
            self.note_step(self.position, self._loss_there)

    def note_step(self, values: Array, loss: float) -> None:
        """Add a step to the history and tell the callback, which may raise `Stopped`."""
        self.history.append(loss)
        self.report(len(self.history), f"loss {loss:.4g}")
        step = len(self.history) - 1
        if self.callback is not None and self.callback(step, values[: self.count].copy(), loss):
            raise Stopped(values)

    def penalty_at(self, values: Array) -> tuple[float, Array]:
        """Return the penalty and its gradient. It sees only the circuit's weights."""
        derivative = np.zeros(len(values))
        if self.penalty is None:
            return 0.0, derivative
        extra, derivative[: self.count] = checked_penalty(self.penalty, values[: self.count])
        return extra, derivative

    def evaluate(self, rows: Array, outputs: Outputs, shot_factor: int = 1) -> Estimate:
        """Run some rows, and count their shots."""
        if not all_finite(rows):
            raise InputError("The optimiser has taken a weight to NaN or infinity.")
        found = self.engine.with_more_shots(shot_factor).evaluate(rows, outputs)
        self.shots += found.shots
        return found


def checked_penalty(penalty: Penalty, weights: Array) -> tuple[float, Array]:
    """Return a caller's penalty and its gradient at some weights, which must be finite."""
    if not takes(penalty, 1):
        raise InputError(f"penalty must be a function of the weights alone, not {penalty!r:.60}.")
    value, gradient = value_and_gradient_of("penalty", penalty(weights.copy()), weights.shape)
    check_finite("penalty", value, gradient)
    return value, gradient


def value_and_gradient_of(name: str, found: object, shape: tuple[int, ...]) -> tuple[float, Array]:
    """Return the value and the gradient that a caller's function gave. They may be infinite."""
    if isinstance(found, tuple | list) and len(found) == 2:
        with suppress(TypeError, ValueError):
            value, gradient = (np.asarray(own) for own in found)
            is_real = np.isrealobj(value) and np.isrealobj(gradient)
            if is_real and gradient.squeeze().shape == np.empty(shape).squeeze().shape:
                return float(value.item()), gradient.astype(float).reshape(shape)
    raise InputError(
        f"{name} must return a number and its gradient with respect to its first argument, of the "
        f"shape {shape}, but it returned {found!r:.80}."
    )


def check_finite(name: str, value: float, gradient: Array) -> None:
    """Refuse a loss or a penalty that an optimiser cannot follow."""
    if not (math.isfinite(value) and all_finite(gradient)):
        raise InputError(
            f"The {name} is {value:g} at some weights, or its gradient is not finite. If it takes "
            "the logarithm of a probability, add a small number to that."
        )


def takes(function: Callable[..., object], count: int, *, or_more: bool = False) -> bool:
    """Return whether a function can be called with `count` arguments, or with further ones."""
    try:
        signature = inspect.signature(function)
        (signature.bind_partial if or_more else signature.bind)(*range(count))
    except TypeError:
        return False
    except ValueError:  # A built-in function may have no signature.
        pass
    return True


def with_random_weights(given: Array, scales: Array, rng: np.random.Generator) -> Array:
    """Return the weights, with those that are NaN drawn from one period: for RY, [0, 2π)."""
    if not np.isnan(given).any():
        return given
    drawn = rng.uniform(0, 2 * np.pi, len(given)) * SCALE_OF_RY / scales
    return np.where(np.isnan(given), drawn, given)
