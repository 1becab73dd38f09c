"""Every gate class in Qiskit's library that is no standard gate, against Qiskit's own matrix."""

import inspect
from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import AnnotatedOperation, ControlModifier, Gate, library
from qiskit.quantum_info import Operator, Pauli, SparsePauliOp, Statevector, random_unitary
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import phase_distance, unitary

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

U, V = (random_unitary(2, seed=seed).data for seed in range(2))
ARGUMENTS = {
    "AndGate": [(2, [1, -1])],
    "BitFlipOracleGate": [("a & ~b",)],
    "BitwiseXorGate": [(2, 2)],
    "C3XGate": [(None, 2)],
    "C4XGate": [(None, 5)],
    "DiagonalGate": [([1, 1j, -1, 1],)],
    "ExactReciprocalGate": [(2, 0.25)],
    "FullAdderGate": [(1,)],
    "GraphStateGate": [([[0, 1], [1, 0]],)],
    "HalfAdderGate": [(1,)],
    "HamiltonianGate": [(np.diag([1.0, 3.0]), 0.4)],
    "InnerProductGate": [(2,)],
    "IntegerComparatorGate": [(2, 1)],
    "Isometry": [(random_unitary(4, seed=0).data[:, :2], 1, 1)],
    "LinearAmplitudeFunctionGate": [(2, 1, 0, (0, 1), (0, 1))],
    "LinearFunction": [([[1, 1], [0, 1]],)],
    "LinearPauliRotationsGate": [(2, 0.3, 0.5)],
    "MCGupDiag": [(U, 1, 1, 1)],
    "MCMTGate": [
        (gate, 2, targets, state)
        for gate in (library.HGate(), library.RYGate(0.4), library.UGate(1, 2, 3))
        for targets, state in ((1, 1), (2, 2), (2, None))
    ],
    "MCPhaseGate": [(0.4, 3, None, 2)],
    "MCU1Gate": [(0.4, 3, None, 2)],
    "MCXGate": [(3, None, 2), (5, None, 2)],
    "MCXGrayCode": [(3, None, 2), (5, None, 2)],
    "MCXRecursive": [(3, None, 2), (5, None, 2)],
    "MCXVChain": [
        (controls, dirty, None, state)
        for controls, dirty, state in product((1, 2, 3, 4), (False, True), (None, 0))
    ],
    "ModularAdderGate": [(2,)],
    "MSGate": [(3, 0.4)],
    "MultiplierGate": [(1,)],
    "OrGate": [(2, [1, -1])],
    "PauliEvolutionGate": [(SparsePauliOp(["XX", "ZZ"]), 0.4)],
    "PauliGate": [("XYZ",)],
    "PauliProductRotationGate": [(Pauli("-XYZ"), 0.4)],
    "PermutationGate": [([2, 0, 1],)],
    "PhaseOracleGate": [("a & ~b",)],
    "PiecewiseChebyshevGate": [(np.sqrt, 2, 1, [0, 4])],
    "PiecewiseLinearPauliRotationsGate": [(2, [0, 2], [0.3, 0.5], [0.1, 0.2])],
    "PiecewisePolynomialPauliRotationsGate": [(2, [0, 2, 4], [[0.1, 0.3], [0.2, 0.5]])],
    "PolynomialPauliRotationsGate": [(2, [0.1, 0.2, 0.3])],
    "QFTGate": [(3,)],
    "QuadraticFormGate": [(2, [[1, 0], [0, 1]], [1, 0], 1)],
    "RVGate": [(0.1, 0.2, 0.3)],
    "StatePreparation": [([0.6, 0, 0, 0.8j],)],
    "UCGate": [([U, V],), ([U, V], True), ([U, U, V, V],)],
    "UCPauliRotGate": [([0.1, 0.5], "Y")],
    "UCRXGate": [([0.1, 0.5],)],
    "UCRYGate": [([0.1, 0.5],)],
    "UCRZGate": [([0.1, 0.5],)],
    "UniformSuperpositionGate": [(3, 2)],
    "UnitaryGate": [(U,)],
    "WeightedSumGate": [(1, [1])],
}
STANDARD = {gate.base_class for gate in STANDARD_GATES.values()}
CLASSES = {name: kind for name, kind in vars(library).items() if name in ARGUMENTS}


def true_matrix(gate):
    """Qiskit's matrix, on all the gate's qubits even where its definition uses fewer."""
    circuit = QuantumCircuit(gate.num_qubits)
    if isinstance(gate, library.MCXVChain) and gate.num_ctrl_qubits == 3 and gate._dirty_ancillas:
        gate = library.XGate().control(3, ctrl_state=gate.ctrl_state, annotated=False)
    circuit.append(gate, range(gate.num_qubits))
    if isinstance(gate, library.WeightedSumGate):  # Only a plug-in defines it.
        circuit = transpile(circuit, basis_gates=["u", "cx"], qubits_initially_zero=False)
    return Operator(circuit).data


def alone(gate):
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    return circuit


def test_no_class_is_left_out():
    for name, kind in vars(library).items():
        if inspect.isclass(kind) and issubclass(kind, Gate) and kind not in STANDARD:
            assert name in ARGUMENTS


@pytest.mark.parametrize("name", CLASSES)
def test_a_gate_reads_as_its_matrix_alone_and_under_a_control(name):
    for arguments in ARGUMENTS[name]:
        gate = CLASSES[name](*arguments)
        expected = true_matrix(gate)
        found = unitary(read_circuit(alone(gate)).steps, range(gate.num_qubits))
        assert phase_distance(found, expected) < 1e-9, arguments
        if gate.num_qubits <= 5:
            controlled = AnnotatedOperation(gate, ControlModifier(1, 0))
            found = unitary(read_circuit(alone(controlled)).steps, range(gate.num_qubits + 1))
            expected = np.kron(expected, np.diag([1, 0])) + np.diag([0, 1] * len(expected))
            assert phase_distance(found, expected) < 1e-9, arguments


@pytest.mark.parametrize("state", [None, 2])
def test_a_dirty_chain_runs_on_every_backend(state):
    gate = library.MCXVChain(3, dirty_ancillas=True, ctrl_state=state)
    circuit = QuantumCircuit(5)
    circuit.ry(1.3, circuit.qubits)
    observable = SparsePauliOp(["IZIII", "ZZIIX"])
    expected = Statevector(circuit).evolve(true_matrix(gate)).expectation_value(observable).real
    circuit.append(gate, circuit.qubits)
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(1e-12, 1), "ry")
    for backend in ("auto", "aer", AerSimulator(noise_model=noise, method="density_matrix")):
        found = lg.expectation(circuit, observable, backend=backend, seed=0)
        assert abs(found.value - expected) < 1e-9 + 4 * found.std_error
