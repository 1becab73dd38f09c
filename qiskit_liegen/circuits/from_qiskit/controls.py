"""Steps under the control of other qubits."""

from collections.abc import Sequence

import numpy as np

from qiskit_liegen.circuits.ir import FixedGate, Rotation, Step
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_CONTROLS, MAX_MATRIX_QUBITS


def controlled(steps: Sequence[Step], controls: tuple[int, ...], state: int) -> list[Step]:
    """Return steps that act only where the controls are in `state`."""
    return [
        Rotation(_projected(step.generator, controls, state), step.angle)
        if isinstance(step, Rotation)
        else _controlled_gate(step, controls, state)
        for step in steps
    ]


def _projected(generator: PauliSum, controls: tuple[int, ...], state: int) -> PauliSum:
    """Return the generator times the projector (1 ± Z)/2 of each control."""
    if len(controls) > MAX_CONTROLS:
        raise LimitError(f"A rotation has over {MAX_CONTROLS} controls; decompose() it first.")
    terms = generator.terms
    for k, qubit in enumerate(controls):
        sign = -1 if state >> k & 1 else 1
        with_z = {(x, z | 1 << qubit): sign * c for (x, z), c in terms.items()}
        terms = {string: c / 2 for string, c in (terms | with_z).items()}
    return PauliSum(terms, generator.num_qubits)


def _controlled_gate(step: FixedGate, controls: tuple[int, ...], state: int) -> FixedGate:
    qubits = controls + step.qubits
    if len(qubits) > MAX_MATRIX_QUBITS:
        raise LimitError(
            f"An annotated control spans over {MAX_MATRIX_QUBITS} qubits; use annotated=False."
        )
    matrix = np.eye(2 ** len(qubits), dtype=complex)
    stride = 2 ** len(controls)
    matrix[state::stride, state::stride] = step.matrix
    return FixedGate.from_matrix(matrix, qubits)
