"""Qiskit's standard gates: their true names, and the parameterised ones as rotations."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from qiskit.circuit import ControlledGate, Gate, Operation, library

from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.pauli.sums import PauliSum

Factors: TypeAlias = list[tuple[str, Any]]

STANDARD_GATES = {
    name: gate
    for name, gate in library.get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate)
}
_NAMES = {gate.base_class: name for name, gate in STANDARD_GATES.items()}
_PHASE = "(Z0 - I) / 2"


def _u(theta: Any, phi: Any, lam: Any) -> Factors:
    return [(_PHASE, lam), ("Y0 / 2", theta), (_PHASE, phi)]


# Each factor (G, a) is exp(−iaG), listed in the order in which they act.
_FACTORS: dict[type, Callable[..., Factors]] = {
    library.RXGate: lambda a: [("X0 / 2", a)],
    library.RYGate: lambda a: [("Y0 / 2", a)],
    library.RZGate: lambda a: [("Z0 / 2", a)],
    library.RXXGate: lambda a: [("X0 X1 / 2", a)],
    library.RYYGate: lambda a: [("Y0 Y1 / 2", a)],
    library.RZZGate: lambda a: [("Z0 Z1 / 2", a)],
    library.RZXGate: lambda a: [("Z0 X1 / 2", a)],
    library.PhaseGate: lambda a: [(_PHASE, a)],
    library.U1Gate: lambda a: [(_PHASE, a)],
    library.GlobalPhaseGate: lambda a: [("-I", a)],
    library.UGate: _u,
    library.U3Gate: _u,
    library.U2Gate: lambda phi, lam: _u(math.pi / 2, phi, lam),
    library.RGate: lambda a, phi: [("-Z0 / 2", phi), ("X0 / 2", a), ("Z0 / 2", phi)],
    library.XXPlusYYGate: lambda a, beta: [
        ("Z0 / 2", beta),
        ("(X0 X1 + Y0 Y1) / 4", a),
        ("-Z0 / 2", beta),
    ],
    library.XXMinusYYGate: lambda a, beta: [
        ("-Z1 / 2", beta),
        ("(X0 X1 - Y0 Y1) / 4", a),
        ("Z1 / 2", beta),
    ],
}


def standard_name(operation: Operation) -> str | None:
    """Return Qiskit's name for a standard gate, whatever it has been renamed to, or else None."""
    if isinstance(operation, ControlledGate):
        has_open_control = operation.ctrl_state != 2**operation.num_ctrl_qubits - 1
        if has_open_control:
            return None
    return _NAMES.get(getattr(operation, "base_class", None))


def standard_rotations(operation: Operation) -> list[tuple[PauliSum, Any]] | None:
    """Return the (generator, angle) pairs of a standard gate, phase included, or None.

    For a controlled gate they are those of its target, without the controls.
    """
    gate = operation
    if isinstance(operation, ControlledGate):
        gate = operation.base_gate
        if operation.num_qubits != operation.num_ctrl_qubits + gate.num_qubits:
            return None
    factors = _FACTORS.get(getattr(gate, "base_class", type(gate)))
    if factors is None:
        return None
    if factors is _u and len(operation.params) == 4:  # CU has a phase as its fourth angle.
        pairs = [*_u(*operation.params[:3]), ("-I", operation.params[3])]
    elif len(operation.params) == len(gate.params):
        pairs = factors(*operation.params)
    else:
        return None
    return [(_generator(text), angle) for text, angle in pairs]


@cache
def _generator(text: str) -> PauliSum:
    return as_operator(text)
