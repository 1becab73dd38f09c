"""Generic parameter values: where a function of the angles that vanishes must vanish everywhere.

With linear angles, a state is an analytic function of the parameters. An analytic function that is
not identically zero is non-zero at almost every point, so a few random points decide whether it is.
That fails for an angle such as |θ|, and for points at which a gate's angle is close to zero.
"""

import math
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from operator import add

import numpy as np
from qiskit.circuit import Parameter

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

_RADIANS = 100.0
"""A parameter's range, in radians of a typical term. Its width tells near coefficients apart."""

_NARROWEST_FRACTION = 0.005
"""The fraction of that range which the narrowest generic point is drawn from: half a radian."""


def with_linear_angles(
    ir: CircuitIR, columns: Collection[int]
) -> tuple[CircuitIR, dict[int, Angle]]:
    """Give a parameter of its own to each distinct nonlinear angle in some parameters.

    The result can prepare every state that the circuit can, and perhaps more.

    Returns:
        The circuit, whose new parameters come last, and the angle that each of those stands for.
    """
    new_columns: dict[Hashable, int] = {}
    replaced: dict[int, Angle] = {}
    steps: list[Step] = []
    for step in ir.steps:
        is_nonlinear = isinstance(step, Rotation) and step.angle.linear is None
        if isinstance(step, Rotation) and is_nonlinear and step.angle.derivatives.keys() & columns:
            next_column = len(ir.parameters) + len(new_columns)
            column = new_columns.setdefault(step.angle.direction, next_column)
            replaced[column] = step.angle
            step = Rotation(step.generator, Angle({column: 1.0}))
        steps.append(step)
    if not replaced:
        return ir, replaced
    parameters = (*ir.parameters, *(Parameter(f"angle {column}") for column in replaced))
    return replace(ir.with_steps(steps), parameters=parameters), replaced


def generator_norm(generator: PauliSum) -> float:
    """Return √Σc², which is the rate at which a generator rotates a typical state."""
    return generator.norm


def parameter_rates(
    ir: CircuitIR,
    size: Callable[[PauliSum], float] = generator_norm,
    rows: Array | None = None,
    combine: Callable[[float, float], float] = add,
) -> Array:
    """Return how fast each parameter rotates the state: Σ |∂angle/∂θ|·size(G) over its rotations.

    Args:
        ir: The circuit.
        size: Measures a traceless generator G.
        rows: Where a nonlinear angle's largest derivative is sought. Without them, or if it is 0
            at all of them, it counts as 1.
        combine: What replaces the sum, such as `max`.

    Returns:
        One rate for each parameter, which is 0 for one that no rotation takes.
    """
    rates = [0.0] * len(ir.parameters)
    for step in ir.rotations:
        own = size(step.generator.traceless())
        for column, derivative in step.angle.derivatives.items():
            if derivative is None and rows is not None:
                derivative = np.abs(step.angle.derivative(column, rows)).max()
            rates[column] = combine(rates[column], abs(derivative or 1.0) * own)
    return np.array(rates)


def parameter_units(ir: CircuitIR, rows: Array | None = None) -> Array:
    """Return the rates by which parameters are scaled to one size, with 1 in the place of 0."""
    rates = parameter_rates(ir, rows=rows)
    return np.where(rates > 0, rates, 1.0)


def parameter_ranges(ir: CircuitIR) -> Array:
    """Return for each parameter a range that gives its gates large angles, at any scale."""

    def ranges_in_a_radian(generator: PauliSum) -> float:
        typical = generator.norm / math.sqrt(len(generator.terms) or 1)
        # Where terms do not commute, a wide angle takes longer to simulate.
        return typical / (_RADIANS if generator.terms_commute else math.pi)

    inverses = parameter_rates(ir, ranges_in_a_radian, combine=max)
    return 1 / np.where(inverses > 0, inverses, 1.0)


def generic_rows(ir: CircuitIR, count: int, rng: np.random.Generator) -> Array:
    """Return random rows of parameters, from small angles to large ones.

    A product of many cosines is tiny at large angles, and one of many sines at small angles.
    """
    widths = np.geomspace(_NARROWEST_FRACTION, 1, count)[:, None] * parameter_ranges(ir)
    return rng.uniform(-widths, widths)
