"""The optimisers. One is added by a function, and a line in `_OPTIMISERS`."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.engines.engine import Evaluations, Outputs
from qiskit_liegen.learning.data_objective import DataObjective
from qiskit_liegen.learning.natural import natural
from qiskit_liegen.learning.objective import Objective, Outcome, Schedule, Stopped, takes
from qiskit_liegen.support.arguments import Array, real_array, whole_number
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

_LINE_SEARCH = 20

_PERTURBATION = 0.03
"""The perturbation, in radians, that tells a minimum from a saddle."""

_LEAST_ESCAPE = 1e-6
"""A restart is lower if it gains this share of the loss's size."""

_MOST_ESCAPES = 8
_MOST_PROBING_STEPS = 200

_RESIDUAL_FALL = 1e-6
_RESIDUAL_GRADIENT = 1e-12
"""Least squares ends when a step lowers the loss by less than that share. A fit that can be exact
keeps falling by a large share, and is ended by this gradient."""


@dataclass(frozen=True)
class Optimiser:
    """A way to minimise an objective.

    Attributes:
        steps: The default number of steps, or the most iterations.
        needs_exact: Whether noise would mislead it, as it does a line search.
        each_step: What one step evaluates and how often, if that is fixed. Only then can it be
            priced, or take mini-batches.
        bounds: Those that a caller's `functools.partial` already holds.
    """

    name: str
    run: Callable[[Objective, Array, Schedule], Outcome]
    steps: int = 1000
    needs_exact: bool = False
    each_step: tuple[Outputs, int] | None = None
    bounds: Any = None

    def minimise(self, objective: Objective, initial: Array, schedule: Schedule) -> Outcome:
        """Return the optimiser's final values, and whether they are a local minimum.

        A vanishing gradient may belong to a saddle, from which one of two opposite perturbations
        leads down. The run then goes on from there, until no perturbed restart ends lower.
        """
        if self.needs_exact and objective.engine.shots is not None:
            raise InputError(f"{self.name} needs exact values; with shots use 'adam' or 'spsa'.")
        if not schedule.steps:
            return initial, None
        steps_before = len(objective.history)
        values, converged = self._run(objective, initial, schedule)
        if converged and objective.is_noisy:
            return values, None
        for _ in range(_MOST_ESCAPES):
            if not converged or (start := self._escape_saddle(objective, values, schedule)) is None:
                return values, converged
            steps_left = schedule.steps - (len(objective.history) - steps_before)
            if steps_left <= 0:
                return start, False
            values, converged = self._run(objective, start, replace(schedule, steps=steps_left))
        return values, False

    def _run(self, objective: Objective, initial: Array, schedule: Schedule) -> Outcome:
        objective.begin(is_probing=self.each_step is None)
        try:
            return self.run(objective, initial.copy(), schedule)
        except Stopped as stop:
            return stop.values, stop.converged

    def _escape_saddle(
        self, objective: Objective, values: Array, schedule: Schedule
    ) -> Array | None:
        """Return a lower point, if a run from nearby finds one."""
        least = objective.unrecorded_value(values) - _LEAST_ESCAPE * objective.size
        # Any generic direction will do, and a fixed one keeps a run from `initial` repeatable.
        direction = np.random.default_rng(len(objective.history)).normal(size=len(values))
        perturbation = _PERTURBATION * direction / objective.rates
        brief = replace(schedule, steps=min(schedule.steps, _MOST_PROBING_STEPS))
        with objective.muted():
            for start in map(
                objective.within_bounds, (values + perturbation, values - perturbation)
            ):
                end, _ = self._run(objective, start, brief)
                if objective.unrecorded_value(end) < least:
                    return end
        return None

    def plan(self, objective: Objective, initial: Array, steps: int) -> list[Evaluations]:
        """Return what it will run. If that is not known, it is the least: one value."""
        if self.each_step is None:
            return objective.plan(initial, Outputs.VALUES, 1, min(steps, 1))
        return objective.plan(initial, *self.each_step, steps)

    def check_fixed_steps(self, purpose: str) -> None:
        """Refuse `purpose`, such as a price, unless all steps have the same evaluations."""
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
        rate = schedule.rate_at(step) * schedule.step_sizes
        values = values - rate * mean / (1 - (1 - _MEAN_RATE) ** step) / size
        values = objective.within_bounds(values)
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
        signs = schedule.rng.choice([-1.0, 1.0], len(values)) * schedule.step_sizes
        shift = _SPSA_SHIFT / step**_SPSA_SHIFT_DECAY
        points = [objective.within_bounds(values + way * shift * signs) for way in (1, -1)]
        losses = [objective.loss(point, Outputs.VALUES)[0] for point in points]
        # With shots a third value would raise the price by half, just for the record.
        is_free = objective.engine.shots is None
        here = objective.loss(values, Outputs.VALUES)[0] if is_free else sum(losses) / 2
        objective.record(values, here)
        above, below = np.add(losses, [objective.penalty_at(point)[0] for point in points])
        derivative = (above - below) / (2 * shift)
        total += abs(derivative)
        if total:
            decay = (delay / (delay + step - 1)) ** _SPSA_STEP_DECAY
            rate = _SPSA_FIRST_STEP * schedule.rate_at(step) * decay
            values = objective.within_bounds(values - rate * derivative / (total / step) * signs)
    return values, None


def by_scipy(method: str, objective: Objective, values: Array, schedule: Schedule) -> Outcome:
    """Run one of SciPy's methods, in units in which its absolute tolerances are relative."""
    from scipy.optimize import minimize

    rates, size = objective.rates, objective.size
    if objective.is_bounded and method in _WITHOUT_BOUNDS:
        raise InputError(f"{method} takes no bounds; use 'L-BFGS-B'.")
    # The objective counts the iterations, since these two would count evaluations.
    counts_evaluations = method in ("TNC", "COBYLA")
    most = (schedule.steps + 1) * (len(values) + _LINE_SEARCH if counts_evaluations else 1)
    options: dict[str, float] = {"maxfun" if method == "TNC" else "maxiter": most}
    run = partial(
        minimize,
        x0=values * rates,
        method=method,
        bounds=(objective.limits * rates).T if objective.is_bounded else None,
        callback=objective.count_iterations(schedule.steps),
        options=options,
    )

    def value(angles: Array) -> float:
        return objective.value(objective.within_bounds(angles / rates)) / size

    def with_gradient(angles: Array) -> tuple[float, Array]:
        loss, gradient = objective.with_gradient(objective.within_bounds(angles / rates))
        return loss / size, gradient / (rates * size)

    if method in _WITHOUT_GRADIENTS:
        result = run(value)
    else:
        options["ftol" if method == "SLSQP" else "gtol"] = objective.tolerance
        if method == "L-BFGS-B":
            options["ftol"] = _NEGLIGIBLE_FALL
        result = run(with_gradient, jac=True)
    return objective.within_bounds(result.x / rates), bool(result.success)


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
        bounds=objective.limits * rates,
        ftol=_RESIDUAL_FALL,
        gtol=_RESIDUAL_GRADIENT,
        max_nfev=schedule.steps,
    )
    return objective.within_bounds(result.x / rates), bool(result.success)


def by_custom(
    minimize: Callable[..., Any], objective: Objective, values: Array, schedule: Schedule
) -> Outcome:
    """Call `minimize(fun, x0, …)`, with those of `args`, `jac` and `bounds` that it takes."""
    known = inspect.signature(minimize).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values())

    def value(point: ArrayLike) -> float | Array:
        rows = np.asarray(point, float).reshape(-1, len(values))  # Qiskit's SPSA may group them.
        found = [objective.value(row) for row in rows]
        return found[0] if len(found) == 1 else np.array(found)

    def gradient(point: ArrayLike) -> Array:
        return objective.with_gradient(np.asarray(point, float))[1]

    pairs = [tuple(b if math.isfinite(b) else None for b in pair) for pair in objective.limits.T]
    offered: dict[str, object] = {
        "jac": gradient,
        "bounds": pairs if objective.is_bounded else None,
    }
    keywords = {name: given for name, given in offered.items() if takes_any or name in known}
    if objective.is_bounded and "bounds" not in keywords:
        raise InputError("bounds needs an optimizer that takes the keyword bounds.")
    if "args" in known:
        keywords["args"] = ()
    for name in getattr(minimize, "keywords", {}).keys() - {"bounds"}:  # A partial's own stand.
        keywords.pop(name, None)
    result = minimize(value, values, **keywords)
    found = real_array("The optimiser's result.x", getattr(result, "x", np.nan))
    if found.shape != values.shape:
        raise InputError(f"The optimiser returned x of shape {found.shape}, not {values.shape}.")
    if not np.allclose(objective.within_bounds(found), found):
        raise InputError("The optimiser ended outside the bounds; use one that keeps to them.")
    success = getattr(result, "success", None)
    return found, None if success is None else bool(success)


_WITH_GRADIENTS = ("L-BFGS-B", "BFGS", "CG", "SLSQP", "TNC")
_WITHOUT_BOUNDS = ("BFGS", "CG")
_WITHOUT_GRADIENTS = ("COBYLA", "COBYQA", "Nelder-Mead", "Powell")

_OPTIMISERS = (
    Optimiser("adam", adam, steps=100, each_step=(Outputs.BOTH, 1)),
    Optimiser("spsa", spsa, steps=300, each_step=(Outputs.VALUES, 2)),
    Optimiser("natural", natural, steps=300, each_step=(Outputs.BOTH, 1)),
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
        bounds = getattr(minimize, "keywords", {}).get("bounds")
        return Optimiser(name, partial(by_custom, minimize), bounds=bounds)
    raise InputError(
        f"Unknown optimizer {given!r:.60}; use {', '.join(known.name for known in _OPTIMISERS)}, "
        "an object with Qiskit's minimize(fun, x0, jac), or a function like SciPy's."
    )


def as_steps(steps: int | None, optimiser: Optimiser) -> int:
    """Return a caller's number of steps, or the optimiser's own."""
    if steps is None:
        return optimiser.steps
    return whole_number("steps", steps, least=0, most=MAX_STEPS)
