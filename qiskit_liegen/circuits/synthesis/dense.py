"""Dense unitaries as standard gates, checked, because Qiskit's synthesis sometimes rounds.

It snaps two-qubit blocks that lie near a special gate, with errors of up to 3e-5. A generic
unitary is near none, so a matrix that fails is written as a product of two generic ones.
"""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import random_statevector, random_unitary
from qiskit.synthesis import qs_decomposition

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError

_MAX_CHECKED_QUBITS = 7
"""A check takes half a second at this width, and over four times as long for each added qubit."""

_TOLERANCE = 1e-10
"""It lies above the round-off of a synthesis, and far below the error of a snapped block."""

_ATTEMPTS = 8
"""A random factor rarely fails, so this only makes sure that the search ends."""


def safe_factors(matrix: Array) -> list[UnitaryGate]:
    """Return gates, first to last, whose product is `matrix` and which `transpile` does not round.

    A matrix that is too wide to check quickly is made two generic factors in any case.
    """
    is_wide = len(matrix) > 2**_MAX_CHECKED_QUBITS
    factors = _generic_factors(matrix, 0) if is_wide else [f for f, _ in _checked_factors(matrix)]
    return [UnitaryGate(factor, check_input=False) for factor in factors]


def with_standard_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit with every dense gate replaced by one- and two-qubit standard gates."""
    others = (item.operation for item in circuit.data if not item.is_standard_gate())
    if not any(isinstance(operation, UnitaryGate) for operation in others):
        return circuit.copy()
    result = circuit.copy_empty_like()
    for instruction in circuit.data:
        if isinstance(instruction.operation, UnitaryGate):
            for _, gates in _checked_factors(instruction.operation.to_matrix()):
                result.compose(gates, instruction.qubits, inplace=True)
        else:
            result.append(instruction)
    return result


def _checked_factors(matrix: Array) -> list[tuple[Array, QuantumCircuit]]:
    """Return one or two factors of a matrix, each with its standard gates."""
    factors = [matrix]
    for attempt in range(_ATTEMPTS):
        circuits = [accurate_synthesis(factor) for factor in factors]
        if all(circuit is not None for circuit in circuits):
            return list(zip(factors, circuits, strict=True))
        factors = _generic_factors(matrix, attempt)
    raise AccuracyError("Qiskit could not synthesise a dense gate of this circuit accurately.")


def _generic_factors(matrix: Array, seed: int) -> list[Array]:
    generic = random_unitary(len(matrix), seed=seed).data
    return [generic, matrix @ generic.conj().T]


def accurate_synthesis(matrix: Array) -> QuantumCircuit | None:
    """Return the standard gates that `transpile` makes of a matrix, or None if they are not it.

    From three qubits on, `UnitaryGate.definition` would not tell: where the Shannon decomposition
    is inaccurate it changes to another method, and `transpile` does not.
    """
    try:
        is_small = len(matrix) <= 4
        gate = UnitaryGate(matrix, check_input=False)
        circuit = gate.definition if is_small else qs_decomposition(matrix)
    except QiskitError:
        return None
    # On a random state the error is about the root-mean-square error of the whole matrix.
    state = random_statevector(len(matrix), seed=0)
    expected = matrix @ state.data
    error = np.linalg.norm(state.evolve(circuit).data - expected)
    return circuit if error < _TOLERANCE else None
