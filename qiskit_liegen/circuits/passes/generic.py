"""Generic parameter values: where a function of the angles that vanishes must vanish everywhere.

With linear angles, a state is an analytic function of the parameters. An analytic function that is
not identically zero is non-zero at almost every point, so a few random points decide whether it is.
That fails for an angle such as |θ|, and for points at which a gate has hardly turned.
"""

import math
from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
from qiskit.circuit import Parameter

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.support.arguments import Array

_RADIANS = 100.0
"""A parameter's range, in radians of a typical term. Its width tells near coefficients apart."""

_NARROWEST_SHARE = 0.005
"""The share of that range which the narrowest generic point is drawn from: half a radian."""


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
            column = new_columns.setdefault(step.angle.expression, next_column)
            replaced[column] = step.angle
            step = Rotation(step.generator, Angle({column: 1.0}))
        steps.append(step)
    if not replaced:
        return ir, replaced
    parameters = (*ir.parameters, *(Parameter(f"angle {column}") for column in replaced))
    return replace(ir.with_steps(steps), parameters=parameters), replaced


def parameter_ranges(ir: CircuitIR) -> Array:
    """Return for each parameter a range that turns its gates far, whatever their coefficients."""
    ranges = np.full(len(ir.parameters), np.inf)
    for step in ir.rotations:
        generator = step.generator.traceless()
        typical = generator.norm / math.sqrt(len(generator.terms) or 1)
        # Where terms do not commute, a wide angle takes longer to simulate.
        radians = _RADIANS if generator.terms_commute else math.pi
        for column, derivative in step.angle.derivatives.items():
            if typical:
                own = radians / abs(derivative * typical) if derivative else 1.0
                ranges[column] = min(ranges[column], own)
    return np.where(np.isfinite(ranges), ranges, 1.0)


def generic_rows(ir: CircuitIR, count: int, rng: np.random.Generator) -> Array:
    """Return random rows of parameters, from small angles to large ones.

    A product of many cosines is tiny at large angles, and one of many sines at small angles.
    """
    widths = np.geomspace(_NARROWEST_SHARE, 1, count)[:, None] * parameter_ranges(ir)
    return rng.uniform(-widths, widths)
