"""The optimisers. One is added by a function, and a line in `_OPTIMISERS`."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.engines.engine import Evaluations, Outputs
from qiskit_liegen.learning.data_objective import DataObjective
from qiskit_liegen.learning.objective import Objective, Stopped, takes
from qiskit_liegen.support.arguments import Array, positive_number, real_array, whole_number
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.limits import MAX_STEPS

OptimiserLike: TypeAlias = Any
"""A name, an object with Qiskit's `minimize`, or a function like SciPy's."""

_MEAN_RATE = 0.1
_SQUARE_RATE = 0.001
"""The share of each new gradient in Adam's two running means."""

_ADAM_EPSILON = 1e-8
"""Keeps Adam from dividing by zero. It is a share of the largest derivative so far."""

_SPSA_SHIFT = 0.2
"""SPSA's first shift of each value. It is large, so that the difference stands out of the noise."""

_SPSA_SHIFT_DECAY = 0.101
_SPSA_STEP_DECAY = 0.602
"""The exponents with which its shifts and its steps shrink, as Spall recommends."""

_SPSA_FIRST_STEP = 2.0
"""In learning rates. A random direction holds only a part of the gradient."""

_NEGLIGIBLE_FALL = 1e-15
"""L-BFGS-B's tolerance on the loss. It is at round-off, so that the gradient decides the end."""

_RESIDUAL_FALL = 1e-6
_RESIDUAL_GRADIENT = 1e-12
"""Least squares ends when a step lowers the loss by less than that share. A fit that can be exact
keeps falling by a large share, and is ended by this gradient."""


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes:
        settles: Whether the rate falls to 0 over the second half, so that noise averages out.
    """

    steps: int
    learning_rate: float
    rng: np.random.Generator
    settles: bool = False

    def rate_at(self, step: int) -> float:
        """Return the learning rate for a step, counted from 1."""
        if not self.settles:
            return self.learning_rate
        share_left = 1 - (step - 1) / self.steps
        return min(1, 2 * share_left) * self.learning_rate


Outcome: TypeAlias = tuple[Array, bool | None]
"""The values that an optimiser ends at, and whether it met a tolerance, if it has one."""


@dataclass(frozen=True)
class Optimiser:
    """A way to minimise an objective.

    Attributes:
        steps: The default number of steps, or the most iterations.
        needs_exact: Whether noise would mislead it, as it does a line search.
        each_step: What one step evaluates and how often, if that is fixed. Only then can it be
            priced, or take mini-batches.
    """

    name: str
    run: Callable[[Objective, Array, Schedule], Outcome]
    steps: int = 1000
    needs_exact: bool = False
    each_step: tuple[Outputs, int] | None = None

    def minimise(self, objective: Objective, initial: Array, schedule: Schedule) -> Outcome:
        """Run it, until it ends or the objective stops it."""
        if self.needs_exact and objective.engine.shots is not None:
            raise InputError(f"{self.name} needs exact values; with shots use 'adam' or 'spsa'.")
        if not schedule.steps:
            return initial, None
        objective.begin(is_probing=self.each_step is None)
        try:
            return self.run(objective, initial.copy(), schedule)
        except Stopped as stop:
            return stop.values, None

    def plan(self, objective: Objective, initial: Array, steps: int) -> list[Evaluations]:
        """Return what it will run. If that is not known, it is the least: one value."""
        if self.each_step is None:
            return objective.plan(initial, Outputs.VALUES, 1, min(steps, 1))
        return objective.plan(initial, *self.each_step, steps)

    def check_fixed_steps(self, purpose: str) -> None:
        """Refuse something that needs every step to be alike."""
        if self.each_step is None:
            raise InputError(
                f"{purpose} needs 'adam' or 'spsa', since {self.name} chooses its own evaluations."
            )


def adam(objective: Objective, values: Array, schedule: Schedule) -> Outcome:
    """Step along the gradient's running mean, over its running root mean square.

    This is Adam (Kingma and Ba, 2014, arXiv:1412.6980). Both means start at zero, so each is
    divided by the total weight that its terms have so far.
    """
    mean, square = np.zeros_like(values), np.zeros_like(values)
    largest = np.finfo(float).tiny
    for step in range(1, schedule.steps + 1):
        objective.next_batch()
        _, gradient = objective.with_gradient(values)
        mean = (1 - _MEAN_RATE) * mean + _MEAN_RATE * gradient
        square = (1 - _SQUARE_RATE) * square + _SQUARE_RATE * gradient**2
        # ε is relative, so that the units of the data do not change the training.
        largest = max(largest, np.abs(gradient).max())
        size = np.sqrt(square / (1 - (1 - _SQUARE_RATE) ** step)) + _ADAM_EPSILON * largest
        rate = schedule.rate_at(step)
        values = values - rate * mean / (1 - (1 - _MEAN_RATE) ** step) / size
    return values, None


def spsa(objective: Objective, values: Array, schedule: Schedule) -> Outcome:
    """Step along random signs, by the difference quotient of two values on either side.

    This is SPSA (Spall, IEEE Transactions on Aerospace and Electronic Systems, 1998). The signs are
    independent, so for small shifts the mean of quotient·signs is the gradient, from two values a
    step. Here the quotient is divided by its mean size so far, so no evaluations go into
    calibrating the rate.
    """
    total = 0.0
    delay = 1 + schedule.steps / 10  # Keeps the first steps from shrinking fast.
    for step in range(1, schedule.steps + 1):
        objective.next_batch()
        signs = schedule.rng.choice([-1.0, 1.0], len(values))
        shift = _SPSA_SHIFT / step**_SPSA_SHIFT_DECAY
        points = [values + shift * signs, values - shift * signs]
        losses = [objective.loss(point, Outputs.VALUES)[0] for point in points]
        objective.record(values, sum(losses) / 2)
        above, below = np.add(losses, [objective.penalty_at(point)[0] for point in points])
        derivative = (above - below) / (2 * shift)
        total += abs(derivative)
        if total:
            decay = (delay / (delay + step - 1)) ** _SPSA_STEP_DECAY
            rate = _SPSA_FIRST_STEP * schedule.rate_at(step) * decay
            values = values - rate * derivative / (total / step) * signs
    return values, None


def by_scipy(method: str, objective: Objective, values: Array, schedule: Schedule) -> Outcome:
    """Run one of SciPy's methods, in units in which its absolute tolerances are relative."""
    from scipy.optimize import minimize

    rates, size = objective.rates, objective.size
    options: dict[str, float] = {"maxfun" if method == "TNC" else "maxiter": schedule.steps}
    if method in _WITHOUT_GRADIENTS:

        def value(angles: Array) -> float:
            return objective.value(angles / rates) / size

        result = minimize(value, values * rates, method=method, options=options)
        return result.x / rates, bool(result.success)

    def with_gradient(angles: Array) -> tuple[float, Array]:
        loss, gradient = objective.with_gradient(angles / rates)
        return loss / size, gradient / (rates * size)

    options["ftol" if method == "SLSQP" else "gtol"] = objective.tolerance
    if method == "L-BFGS-B":
        options["ftol"] = _NEGLIGIBLE_FALL
    result = minimize(with_gradient, values * rates, jac=True, method=method, options=options)
    return result.x / rates, bool(result.success)


def least_squares(objective: Objective, values: Array, schedule: Schedule) -> Outcome:
    """Run SciPy's trust-region method on the residuals of a squared error."""
    from scipy import optimize

    if not isinstance(objective, DataObjective) or not objective.is_sum_of_squares:
        raise InputError("least_squares needs a fit's squared error, and no penalty; use 'BFGS'.")
    rates, size = objective.rates, math.sqrt(objective.size)
    result = optimize.least_squares(
        lambda angles: objective.residuals(angles / rates) / size,
        values * rates,
        lambda angles: objective.linearised(angles / rates)[1] / (rates * size),
        ftol=_RESIDUAL_FALL,
        gtol=_RESIDUAL_GRADIENT,
        max_nfev=schedule.steps,
    )
    return result.x / rates, bool(result.success)


def by_callers(
    minimize: Callable[..., Any], objective: Objective, values: Array, schedule: Schedule
) -> Outcome:
    """Call `minimize(fun, x0, …)`, with those of `args`, `jac` and `bounds` that it takes."""
    known = inspect.signature(minimize).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values())

    def value(point: ArrayLike) -> float:
        return objective.value(np.asarray(point, float))

    def gradient(point: ArrayLike) -> Array:
        return objective.with_gradient(np.asarray(point, float))[1]

    offered: dict[str, object] = {"jac": gradient, "bounds": None}
    keywords = {name: given for name, given in offered.items() if takes_any or name in known}
    if "args" in known:
        keywords["args"] = ()
    result = minimize(value, values, **keywords)
    found = real_array("The optimiser's result.x", getattr(result, "x", np.nan))
    if found.shape != values.shape:
        raise InputError(f"The optimiser returned x of shape {found.shape}, not {values.shape}.")
    success = getattr(result, "success", None)
    return found, None if success is None else bool(success)


_WITH_GRADIENTS = ("L-BFGS-B", "BFGS", "CG", "SLSQP", "TNC")
_WITHOUT_GRADIENTS = ("COBYLA", "COBYQA", "Nelder-Mead", "Powell")

_OPTIMISERS = (
    Optimiser("adam", adam, steps=100, each_step=(Outputs.BOTH, 1)),
    Optimiser("spsa", spsa, steps=300, each_step=(Outputs.VALUES, 2)),
    Optimiser("least_squares", least_squares, needs_exact=True),
    *(Optimiser(name, partial(by_scipy, name), needs_exact=True) for name in _WITH_GRADIENTS),
    *(Optimiser(name, partial(by_scipy, name)) for name in _WITHOUT_GRADIENTS),
)


def as_optimiser(given: OptimiserLike) -> Optimiser:
    """Return the optimiser that a caller's name, object or function stands for."""
    if isinstance(given, str):
        for known in _OPTIMISERS:
            if known.name.lower() == given.lower():
                return known
    elif isinstance(given, type):
        raise InputError(f"optimizer is the class {given.__name__}; give an instance of it.")
    elif callable(minimize := getattr(given, "minimize", given)) and takes(
        minimize, 2, or_more=True
    ):
        name = getattr(given, "__name__", type(given).__name__)
        return Optimiser(name, partial(by_callers, minimize))
    raise InputError(
        f"Unknown optimizer {given!r:.60}; use {', '.join(known.name for known in _OPTIMISERS)}, "
        "an object with Qiskit's minimize(fun, x0, jac), or a function like SciPy's."
    )


def as_steps(steps: int | None, optimiser: Optimiser) -> int:
    """Return a caller's number of steps, or the optimiser's own."""
    if steps is None:
        return optimiser.steps
    return whole_number("steps", steps, least=0, most=MAX_STEPS)


def as_learning_rate(learning_rate: float) -> float:
    """Return a caller's learning rate, checked."""
    if not math.isfinite(rate := positive_number("learning_rate", learning_rate)):
        raise InputError("learning_rate must be finite.")
    return rate
