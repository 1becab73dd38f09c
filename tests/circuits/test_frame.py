"""Moving Clifford gates to the end, against Qiskit's matrices."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Pauli, pauli_basis

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.passes.frame import initial_frame
from qiskit_liegen.operators.convert import as_operator


@pytest.mark.parametrize("turns", [-1, 1, 2, 3, 4])
def test_quarter_turns_conjugate_every_string_with_its_sign(turns):
    circuit = QuantumCircuit(2)
    circuit.ry(turns * np.pi / 2, 0)
    circuit.s(1)
    circuit.rzx(turns * np.pi / 2, 0, 1)
    frame = initial_frame(read_circuit(circuit))
    assert not frame.rotations
    unitary = Operator(circuit).data
    for label in pauli_basis(2).to_labels():
        expected = unitary.conj().T @ Pauli(label).to_matrix() @ unitary
        assert frame.clifford.conjugate(as_operator(label)).matrix() == pytest.approx(expected)
