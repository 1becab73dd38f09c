import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import pauli_feature_map, zz_feature_map
from qiskit.quantum_info import Pauli, Statevector

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.passes.ladders import without_ladders
from qiskit_liegen.engines.statevector.layers import layered


def near_misses():
    circuit, angles = QuantumCircuit(3), ParameterVector("a", 5)
    circuit.ry(0.7, range(3))
    middles = [("rz", 0), ("rx", 1), ("rzz", 1, 2), ("crz", 1, 0), ("p", 1)]
    for angle, (name, *qubits) in zip(angles, middles, strict=True):
        circuit.cx(0, 1)
        getattr(circuit, name)(angle, *qubits)
        circuit.cx(*((1, 0) if name == "p" else (0, 1)))
    return circuit


@pytest.mark.parametrize("circuit", [near_misses(), pauli_feature_map(3, paulis=["ZZ", "ZYZ"])])
def test_rotations_between_two_cx_agree_with_qiskit(circuit):
    values = np.random.default_rng(0).uniform(0, 3, circuit.num_parameters)

    def state(values):
        return Statevector(circuit.assign_parameters(values))

    np.testing.assert_allclose(lg.statevector(circuit, values), state(values).data, atol=1e-12)
    above, below = (
        np.array([state(values + step).expectation_value(Pauli("XYX")).real for step in steps])
        for steps in np.multiply.outer([1e-6, -1e-6], np.eye(len(values)))
    )
    found = lg.gradient(circuit, "XYX", values, backend="statevector").value
    np.testing.assert_allclose(found, (above - below) / 2e-6, atol=1e-6)


def test_a_feature_map_takes_two_passes_a_repetition():
    operations, _ = layered(without_ladders(read_circuit(zz_feature_map(6, reps=2))).steps, 6)
    assert len(operations) == 4
