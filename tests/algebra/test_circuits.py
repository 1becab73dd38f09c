import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector, library
from qiskit.quantum_info import Operator, SparsePauliOp
from qiskit.transpiler import CouplingMap

import qiskit_liegen as lg
from qiskit_liegen.algebra import from_circuit
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.operators.convert import as_operator
from tests.twins import dense_closure, paper_model, random_circuit, ring_cost

T = ParameterVector("t", 20)


def compiled(circuit, **options):
    return transpile(circuit, basis_gates=["rz", "sx", "x", "cz"], seed_transpiler=1, **options)


@pytest.mark.parametrize(
    ("circuit", "name"),
    [
        (library.efficient_su2(30), "su(2^30)"),
        (library.real_amplitudes(30), "so(2^30)"),
        (compiled(library.real_amplitudes(30)), "so(2^30)"),
        (
            compiled(
                library.real_amplitudes(6, entanglement="circular"),
                coupling_map=CouplingMap.from_grid(9, 9),
            ),
            "so(64)",
        ),
        *zip(
            [library.real_amplitudes(n, reps=1) for n in range(3, 9)],
            ["so(7)", "su(8)", "so(32)", "so(64)", "su(64)", "so(256)"],
            strict=True,
        ),
        (library.qaoa_ansatz(ring_cost(30)), "2 u(1) ⊕ 29 su(2)"),
        (library.qaoa_ansatz(ring_cost(8), reps=3, flatten=False), "2 u(1) ⊕ 7 su(2)"),
        (compiled(library.qaoa_ansatz(ring_cost(8), reps=2)), "2 u(1) ⊕ 7 su(2)"),
        (library.excitation_preserving(5, entanglement="linear"), "u(1) ⊕ su(5)"),
        (compiled(library.excitation_preserving(5, entanglement="linear")), "u(1) ⊕ su(5)"),
        (library.excitation_preserving(8), "u(1) ⊕ su(70) ⊕ 2 su(56) ⊕ 2 su(28) ⊕ 2 su(8)"),
        (paper_model(), "u(1) ⊕ su(8)"),
        (lg.evolution_circuit(["X + I", "Y"]), "u(1) ⊕ su(2)"),
        (QuantumCircuit(2), "0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_known_circuits(circuit, name):
    algebra = lg.lie_algebra(circuit)
    assert (algebra.name, algebra.is_upper_bound) == (name, False)


def test_a_standard_gates_phase_is_dropped():
    circuit = QuantumCircuit(1, global_phase=T[2])
    circuit.p(T[0], 0)
    circuit.rx(T[1], 0)
    assert lg.lie_algebra(circuit).name == "su(2)"


@pytest.mark.parametrize(("offset", "dimension"), [(0, 3), (np.pi / 2, 6), (0.3, 6)])
def test_an_offset_is_a_fixed_gate(offset, dimension):
    circuit = QuantumCircuit(2)
    circuit.rx(T[0], [0, 1])
    circuit.rz(T[1], 0)
    circuit.rz(T[1] + offset, 1)
    circuit.rx(T[2], [0, 1])
    assert lg.lie_algebra(circuit).dimension == dimension


@pytest.mark.parametrize(("angle", "dimension"), [(0, 15), (0.01, 30), (1e-5, 30)])
def test_a_real_perturbation_is_seen(angle, dimension):
    circuit, names = QuantumCircuit(3), iter(T)
    for layer in range(2):
        for qubit in range(3):
            circuit.rz(next(names), qubit)
        for qubit in range(2):
            circuit.rxx(next(names), qubit, qubit + 1)
        if not layer:
            circuit.rzz(angle, 0, 1)
    assert lg.lie_algebra(circuit).dimension == dimension


@pytest.mark.parametrize(
    ("angles", "is_upper_bound"),
    [
        ((T[0], T[0]), True),
        ((T[0], T[0] + T[1]), False),
        ((T[0] * T[1], T[0] + T[1]), False),
        ((T[0] + T[1], 2 * T[0] + 2 * T[1]), True),
    ],
)
def test_tied_angles_give_a_labelled_upper_bound(angles, is_upper_bound):
    circuit = QuantumCircuit(1)
    circuit.rx(angles[0], 0)
    circuit.ry(angles[1], 0)
    algebra = lg.lie_algebra(circuit)
    assert algebra.is_upper_bound == is_upper_bound == ("upper bound" in repr(algebra))


def test_commuting_rotations_of_sums_of_parameters():
    circuit = QuantumCircuit(3)
    for qubit, angle in enumerate([T[0], T[1], T[0] + T[1]]):
        circuit.rz(angle, qubit)
    algebra = lg.lie_algebra(circuit)
    assert (algebra.dimension, algebra.is_upper_bound) == (2, False)


def test_wide_circuits_with_non_clifford_gates():
    circuit = QuantumCircuit(40)
    circuit.ry(0.3, range(40))
    circuit.compose(library.efficient_su2(40, reps=2), inplace=True)
    circuit.t(range(40))
    circuit.compose(library.efficient_su2(40, parameter_prefix="φ"), inplace=True)
    assert lg.lie_algebra(circuit).name == "su(2^40)"


def tangent_algebra(circuit, rng):
    """Close the derivatives U†∂U at random points, which needs no reading of the circuit."""
    matrices = []
    for point in rng.normal(size=(6, circuit.num_parameters)):
        here = Operator(circuit.assign_parameters(point)).data
        for move in 1e-3 * np.eye(len(point)):
            at = {
                k: Operator(circuit.assign_parameters(point + k * move)).data
                for k in (-2, -1, 1, 2)
            }
            slope = 1j * here.conj().T @ (8 * (at[1] - at[-1]) - at[2] + at[-2]) / 12e-3
            matrices.append(slope - np.trace(slope) / len(slope) * np.eye(len(slope)))
    return dense_closure([matrix for matrix in matrices if np.linalg.norm(matrix) > 1e-6])


@pytest.mark.parametrize("dense_qubits", [0, 7])
@pytest.mark.parametrize("seed", range(15))
def test_random_circuits_against_their_derivatives(seed, dense_qubits, monkeypatch):
    monkeypatch.setattr(from_circuit, "_MAX_DENSE_QUBITS", dense_qubits)
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, 3, 3, count=2, linear=True)
    algebra, expected = lg.lie_algebra(circuit), tangent_algebra(circuit, rng)
    dimension = sum(part.dimension for part in algebra.parts)
    assert dimension >= len(expected) if algebra.is_upper_bound else dimension == len(expected)


@pytest.mark.parametrize("dense_qubits", [0, 7])
@pytest.mark.parametrize("seed", range(10))
def test_fixed_gates_conjugate_as_their_matrices_do(seed, dense_qubits, monkeypatch):
    monkeypatch.setattr(from_circuit, "_MAX_DENSE_QUBITS", dense_qubits)
    rng = np.random.default_rng(seed)
    fixed = random_circuit(rng, 3, 8).assign_parameters(np.pi / 2 * rng.integers(0, 4, 4))
    matrix, observable = Operator(fixed).data, as_operator("XYZ + 2 IZX")
    source = from_circuit.circuit_generators(read_circuit(fixed), Limits())
    (conjugated,) = from_circuit.conjugated(
        [source.conjugate(observable)], source.leading, Limits()
    )
    np.testing.assert_allclose(
        conjugated.matrix(), matrix.conj().T @ observable.matrix() @ matrix, atol=1e-10
    )


def after_data(width):
    data = np.random.default_rng(0).uniform(0, 1, width)
    encoding = library.z_feature_map(width).assign_parameters(data)
    return encoding, library.real_amplitudes(width)


def test_bound_data_before_a_wide_ansatz_keeps_its_name():
    encoding, ansatz = after_data(30)
    assert lg.lie_algebra(encoding.compose(ansatz)).name == "so(2^30)"


def test_bound_data_conjugates_the_algebra():
    encoding, ansatz = after_data(3)
    found, plain = lg.lie_algebra(encoding.compose(ansatz)), lg.lie_algebra(ansatz)
    turn = Operator(encoding).data

    def turned(operators):
        return np.array([turn.conj().T @ operator.to_matrix() @ turn for operator in operators])

    assert np.allclose([g.to_matrix() for g in found.generators], turned(plain.generators))
    inside, outside = turned([plain.basis()[5], SparsePauliOp("IIZ")])
    assert inside in found
    assert outside not in found
    for project in (found.project, found.ideals[0].project):
        assert np.allclose(project(inside + outside).to_matrix(), inside)
    assert all(element in found for element in found.basis() + found.ideals[0].basis())
    deep = lg.deep_variance(encoding.compose(ansatz), "ZII").variance
    assert deep == pytest.approx(lg.deep_variance(ansatz, "ZII", state=encoding).variance)
