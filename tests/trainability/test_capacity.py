import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library
from qiskit.quantum_info import Statevector, partial_trace

import qiskit_liegen as lg
from qiskit_liegen.trainability import descriptors
from tests import workloads as w
from tests.twins import random_circuit, ring_cost


def state_at(circuit, values):
    return Statevector(circuit.assign_parameters(values))


@pytest.mark.parametrize("seed", range(12))
def test_the_fisher_matrix_is_the_curvature_of_the_fidelity(seed):
    rng = np.random.default_rng(seed)
    circuit, point, move = random_circuit(rng), rng.normal(size=4), rng.normal(size=4)
    ends = [state_at(circuit, point + step * move) for step in (-1e-4, 1e-4)]
    expected = (1 - abs(ends[0].inner(ends[1])) ** 2) / 1e-8
    matrix = lg.fisher_information(circuit, [point, point])[1]
    assert move @ matrix @ move == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("circuit", "rank", "orbit"),
    [
        *((library.efficient_su2(4, reps=k), r, 30) for k, r in enumerate([16, 24, 30, 30], 1)),
        (library.efficient_su2(4, reps=0), 8, 8),
        *((library.qaoa_ansatz(ring_cost(8), p), min(2 * p, 8), 8) for p in range(1, 6)),
        (w.uccsd(w.MOLECULES["LiH"]).circuit, 92, 224),
    ],
)
def test_ranks(circuit, rank, orbit):
    found = lg.capacity(circuit, seed=0, max_seconds=5)
    assert (found.fisher_rank, found.orbit_dimension) == (rank, orbit)
    point = np.random.default_rng(1).uniform(0, 6, circuit.num_parameters)
    kept = [k for k, p in enumerate(circuit.parameters) if p.name not in found.redundant]
    values = np.linalg.eigvalsh(lg.fisher_information(circuit, point)[np.ix_(kept, kept)])
    assert len(kept) == rank and values[0] > 1e-12 * values[-1]


def test_data_raises_the_rank():
    circuit, x = QuantumCircuit(1), ParameterVector("x", 1)
    for weight in ParameterVector("w", 6):
        circuit.rx(x[0], 0)
        circuit.ry(weight, 0)
    ranks = [lg.capacity(circuit, data=np.arange(1, k), seed=0).fisher_rank for k in (2, 3, 9)]
    assert ranks == [2, 4, 6] and lg.capacity(circuit, inputs="x", seed=0).fisher_rank == 6


def test_an_idle_qubit_and_a_uniform_one():
    assert lg.capacity(QuantumCircuit(1)).expressibility.value == pytest.approx(np.log(75))
    found = lg.capacity(lg.evolution_circuit(["Z/2"]), seed=0).expressibility
    assert found.value == pytest.approx(np.log(75), abs=1e-4)
    # On a circle, the fidelity is cos² of a uniform angle.
    chances = np.diff(np.arcsin(np.sqrt(np.linspace(0, 1, 76)))) * 2 / np.pi
    found = lg.capacity(lg.evolution_circuit(["Y/2"]), seed=0).expressibility
    assert found.value == pytest.approx(chances @ np.log(75 * chances), abs=3 * found.std_error)


@pytest.mark.parametrize(("size", "true_size"), [(2, 2), (16, 16), (16, 8), (256, 128)])
def test_the_divergence_has_no_bias_and_a_true_error(size, true_size):
    logs, true_logs = map(descriptors._log_haar_probabilities, (size, true_size))
    truth, rng = np.exp(true_logs) @ (true_logs - logs), np.random.default_rng(0)
    runs = [
        descriptors._divergence(rng.multinomial(1000, np.exp(true_logs)), logs) for _ in range(400)
    ]
    values, errors = np.transpose([(run.value, run.std_error) for run in runs])
    assert abs(values.mean() - truth) < 0.3 * errors.mean()
    assert np.mean(np.abs(values - truth) < 1.96 * errors) > 0.92


@pytest.mark.parametrize(
    ("circuit", "method"),
    [
        (library.efficient_su2(3, reps=1), "path-sum"),
        (w.qaoa(w.chain(3), 2).circuit, "statevector"),
    ],
)
def test_entanglement_agrees_with_reduced_states(circuit, method):
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (400, circuit.num_parameters))
    pairs = [[0, 1], [0, 2], [1, 2]]
    states = [state_at(circuit, point) for point in points]
    values = [2 - 2 * np.mean([partial_trace(s, p).purity().real for p in pairs]) for s in states]
    found = lg.capacity(circuit, seed=0).entanglement
    error = np.hypot(found.std_error, np.std(values) / 20)
    assert found.method == method and found.value == pytest.approx(np.mean(values), abs=3 * error)


def test_a_deep_circuit_has_the_figures_of_haar_states():
    found = lg.capacity(library.efficient_su2(3, reps=30), seed=0)
    assert found.entanglement.value == pytest.approx(6 / 9, abs=1e-6)
    assert abs(found.expressibility.value) < 3 * found.expressibility.std_error < 0.01


def test_a_hundred_qubits():
    found, small, larger = (
        lg.capacity(library.efficient_su2(n, reps=2, entanglement="pairwise"), max_seconds=seconds)
        for n, seconds in ((100, 20), (20, 0.1), (22, 0.1))
    )
    # Every pair of qubits in the middle adds the same.
    for_a_pair = 22 * larger.entanglement.value - 20 * small.entanglement.value
    expected = (20 * small.entanglement.value + 40 * for_a_pair) / 100
    assert found.entanglement.is_exact and found.entanglement.value == pytest.approx(expected)
    assert (found.fisher_rank, found.expressibility) == (None, None) and len(found.notes) == 2
    assert found.orbit_dimension == 2**101 - 2
