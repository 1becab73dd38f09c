"""What a circuit's generators say of its parameters: their scale, and their layers."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.operators.pauli.strings import String, support
from qiskit_liegen.support.arguments import Array

SCALE_OF_RY = math.sqrt(0.5)
"""What `angle_scales` gives for the angle of one RX, RY or RZ gate."""

_MOST_IN_A_LAYER = 8
"""With more parameters a layer, they are not shared, and interpolating them gains nothing."""


def _terms_by_parameter(ir: CircuitIR) -> dict[int, list[tuple[String, float]]]:
    """Return the terms that each parameter turns, in the order in which parameters first act."""
    terms: dict[int, list[tuple[String, float]]] = defaultdict(list)
    for step in ir.rotations:
        for column, derivative in step.angle.derivatives.items():
            own = step.generator.traceless().terms.items()
            terms[column] += [(string, c * (derivative or 1.0)) for string, c in own]
    return {column: own for column, own in terms.items() if own}


def angle_scales(ir: CircuitIR) -> Array:
    """Return for each parameter a factor that makes it an angle of the usual size.

    For a generator Σc·P on n qubits it is √(2Σ|P|c²/n), where |P| counts the qubits of a string.
    That is the rate at which one qubit is turned, so it suits a cost layer as it does one gate. It
    has the sign of the first term, so that no multiple of a generator changes the search.
    """
    scales = np.ones(len(ir.parameters))
    for column, terms in _terms_by_parameter(ir).items():
        qubits = 0
        for string, _ in terms:
            qubits |= support(string)
        size = math.hypot(*(c * math.sqrt(support(string).bit_count()) for string, c in terms))
        scales[column] = math.copysign(size * math.sqrt(2 / qubits.bit_count()), min(terms)[1])
    return scales


def repeated_layers(ir: CircuitIR) -> Array | None:
    """Return the parameters as a table with a row for each layer, if the circuit is such layers.

    Parameters stand in one column if they turn the same generator, up to a factor.
    """
    if any(step.angle.linear is None or len(step.angle.linear) > 1 for step in ir.rotations):
        return None
    scales, terms = angle_scales(ir), _terms_by_parameter(ir)
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for column, own in terms.items():
        alike[tuple(sorted((s, round(c / scales[column], 9)) for s, c in own))].append(column)
    is_shared = any(len(own) > 1 for own in terms.values())
    is_table = len({len(columns) for columns in alike.values()}) == 1
    if not (is_shared and is_table and len(alike) <= _MOST_IN_A_LAYER):
        return None
    return np.transpose(list(alike.values()))


def with_zeros(ir: CircuitIR, columns: Collection[int]) -> CircuitIR:
    """Return the circuit with some parameters at zero, each of which has its gates to itself."""
    gates: list[Step] = []
    for step in ir.gates:
        if not isinstance(step, Rotation) or step.angle.derivatives.keys().isdisjoint(columns):
            gates.append(step)
        elif step.angle.offset:
            gates.append(Rotation(step.generator, Angle(offset=step.angle.offset)))
    return replace(ir, gates=tuple(gates), source=None)
