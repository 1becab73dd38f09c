"""Advice to remove the gates that symmetry holds at zero."""

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.generic import parameter_units
from qiskit_liegen.circuits.synthesis.counting import cx_count
from qiskit_liegen.engines.engine import Outputs
from qiskit_liegen.report.advice.changes import advise, without_weights
from qiskit_liegen.report.facts import Advice, Fact
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.estimate import EXACT

_LEAST_GRADIENTS = 25
_MOST_GRADIENTS = 200
"""For each of the two trainings."""

_NUDGE = 0.05
"""The size of the random step that takes the weights off a point where the gradient vanishes."""

_NEGLIGIBLE_SHARE = 1e-3
"""The gates may go if they add at most this share to what training gains without them."""


def without_held_weights(problem: Problem) -> Advice | None:
    """Remove the gates of the weights that are held at zero, unless training can use them."""
    held = problem.held_at_zero
    if not held or (changed := without_weights(problem, set(held))) is None:
        return None
    if (losses := _trained_losses(problem)) is None:
        return None
    initial, without, with_them = losses
    if not without - with_them < _NEGLIGIBLE_SHARE * (initial - without):
        return None
    counts = attempt(lambda: [_two_qubit_gates(own.ir) for own in (problem, changed)]).value
    if counts is None:
        return None
    label = "CX gates of its rotations, each compiled alone"
    before, after = (Fact("two_qubit_gates", label, n, EXACT) for n in counts)
    text = (
        "Remove the gates of the weights that symmetry holds at zero, which gradient descent from "
        f"zero never moves. A short training reached {without:.8g} without them, and "
        f"{with_them:.8g} with them started away from zero."
    )
    drawback = (
        "From distant initial weights, the whole circuit may find a state of another symmetry."
    )
    return advise(changed, text, drawback, before, after)


def _two_qubit_gates(ir: CircuitIR) -> int:
    return sum(cx_count(step.generator) for step in ir.rotations)


def _trained_losses(problem: Problem) -> tuple[float, float, float] | None:
    """Return the loss at zero, after training the free weights, and after then training all.

    Zero may be a saddle in the held weights, which the second training would leave. Return None if
    the time budget allows too few gradients.
    """
    from scipy.optimize import minimize

    engine = problem.landscape.quick_engine(TimeBudget(problem.seconds))
    if engine is None:
        return None
    for_a_gradient = engine.work(Outputs.BOTH) + seconds_per.ARRAY_OPERATION
    gradients = min(int(problem.seconds / for_a_gradient), _MOST_GRADIENTS)
    if gradients < _LEAST_GRADIENTS:
        return None
    size = problem.observable.traceless().norm or 1.0
    units = parameter_units(problem.ir)

    def loss(angles: Array, is_free: Array) -> tuple[float, Array]:
        numbers = engine.evaluate((angles / units)[None], Outputs.BOTH).value[0, 0] / size
        return float(numbers[0]), numbers[1:] * is_free / units

    def trained(angles: Array, is_free: Array) -> tuple[float, Array]:
        options = {"maxfun": gradients, "ftol": 1e-12, "gtol": 1e-9}
        found = minimize(loss, angles, (is_free,), "L-BFGS-B", jac=True, options=options)
        return float(found.fun), found.x

    is_held = np.isin(problem.weights, problem.held_at_zero)
    nudge = _NUDGE * np.random.default_rng(problem.seed).normal(size=len(is_held))
    without, angles = trained(nudge * ~is_held, ~is_held)
    with_them, _ = trained(angles + nudge * is_held, np.ones_like(is_held))
    initial, _ = loss(0 * angles, is_held)
    constant = problem.observable.identity_part
    return constant + size * initial, constant + size * without, constant + size * with_them
