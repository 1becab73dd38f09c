"""Projectors as observables and vectors as states, in all that judges a circuit."""

import itertools

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, n_local, real_amplitudes
from qiskit.quantum_info import SparseObservable, SparsePauliOp, Statevector, random_statevector

import qiskit_liegen as lg


def rx_layer(width):
    return n_local(width, "rx", [], reps=0)


def dense(state):
    vector = Statevector.from_label(state) if isinstance(state, str) else Statevector(state)
    return vector.to_operator().data


def dense_variance(circuit, matrix, start):
    """Three even angles average a polynomial of degree 2 exactly."""
    values = []
    for row in itertools.product(2 * np.pi * np.arange(3) / 3, repeat=circuit.num_parameters):
        vector = Statevector(start).evolve(circuit.assign_parameters(row)).data
        values.append(np.vdot(vector, matrix @ vector).real)
    return np.var(values)


def entangled_layer(gates):
    circuit = QuantumCircuit(5)
    for qubit, (gate, weight) in enumerate(zip(gates, ParameterVector("w", 5), strict=True)):
        getattr(circuit, f"r{gate}")(weight, qubit)
    circuit.cx(0, 1)
    circuit.cx(3, 2)
    return circuit


@pytest.mark.parametrize("width", [18, 40, 300])
def test_a_wide_projector_has_its_closed_form(width):
    found = lg.sampled_variance(
        rx_layer(width), SparseObservable("0" * width), seed=0, max_seconds=3
    )
    assert found.loss.is_exact and not found.dead
    np.testing.assert_allclose(found.loss.value, (3 / 8) ** width - 4.0**-width)
    np.testing.assert_allclose(found.gradient.value, (3 / 8) ** (width - 1) / 8)


@pytest.mark.parametrize(
    ("gates", "label"), [("xyxyx", "01101"), ("yyxyy", "+0r1-"), ("xzxyx", "00000")]
)
def test_paths_from_a_projector_agree_with_dense_algebra(gates, label):
    circuit = entangled_layer(gates)
    expected = 9 * dense_variance(circuit, dense(label), np.eye(32)[0])
    observable = 2 - 3 * lg.projector(label)
    exact = lg.sampled_variance(circuit, observable, method="path-sum").loss
    np.testing.assert_allclose(exact.value, expected, atol=1e-14)
    drawn = lg.sampled_variance(circuit, observable, method="paths", samples=50_000, seed=0).loss
    assert abs(drawn.value - expected) <= 4 * drawn.std_error + 1e-14


def test_random_points_do_not_understate_a_projector():
    found = lg.sampled_variance(
        rx_layer(30), lg.projector("0" * 30), method="contraction", samples=500, seed=0
    )
    assert found.loss.is_upper_bound and found.loss.value >= (3 / 8) ** 30
    assert not found.dead and found.outlook == "flat"


def test_a_vector_as_the_state_and_in_the_projector():
    start, target = (random_statevector(32, seed).data for seed in (1, 2))
    circuit = entangled_layer("xyzyx")
    found = lg.sampled_variance(circuit, lg.projector(target), state=start, samples=4000, seed=0)
    expected = dense_variance(circuit, dense(target), start)
    assert abs(found.loss.value - expected) <= 4 * found.loss.std_error + 1e-14


def test_a_vector_too_long_for_gates():
    start = np.zeros(2**17)
    start[[0, -1]] = 0.5**0.5
    circuit = QuantumCircuit(17)
    circuit.ry(ParameterVector("w", 1)[0], 0)
    found = lg.sampled_variance(circuit, "Z0 Z1", state=start, samples=100, seed=0).loss
    assert abs(found.value - 0.5) <= 4 * found.std_error < 0.25


def test_the_report_calls_it_a_plateau_and_its_advice_runs():
    report = lg.analyze(rx_layer(40), lg.projector("0" * 40))
    assert "It is on a barren plateau" in str(report)
    assert report.to_dict()["cost"]["circuits"] == 80
    assert len(report.advice) == 2
    for item in report.advice:
        changed = lg.sampled_variance(
            item.circuit, item.observable, samples=200, seed=0, **item.options
        )
        assert changed.outlook != "flat"


def test_the_deep_limit_of_a_wide_projector():
    size, projector = 2**20, lg.projector("0" * 20)
    found = lg.deep_variance(efficient_su2(20, reps=1), projector)
    np.testing.assert_allclose(found.variance, (size - 1) / size**2 / (size + 1))
    assert lg.reachable(efficient_su2(20, reps=1), 1 - projector).lowest == 0
    real = lg.analyze(real_amplitudes(20, reps=1), projector, max_seconds=0.2).to_dict()
    expected = 2 * (size - 1) / size**2 / (size + 2)
    np.testing.assert_allclose(real["trainability"]["deep_variance"], expected)
    with pytest.raises(lg.LimitError, match="sampled_variance"):
        lg.deep_variance(rx_layer(20), projector)


@pytest.mark.parametrize("state", [None, random_statevector(32, 3).data])
@pytest.mark.parametrize("circuit", [real_amplitudes(5, reps=1), efficient_su2(5, reps=1)])
def test_reach_agrees_with_the_projector_as_strings(circuit, state):
    target = random_statevector(32, 4).data
    observable = -lg.projector(target) + SparseObservable("Xr0+1")
    matrix = np.kron([[0, 1], [1, 0]], dense("r0+1")) - dense(target)
    found, expected = (
        lg.reachable(circuit, own, state=state)
        for own in (observable, SparsePauliOp.from_operator(matrix, atol=1e-14, rtol=1e-14))
    )
    np.testing.assert_allclose(found.lowest, expected.lowest)


def test_a_projector_times_a_string_in_a_sector():
    hops = [f"X{q} X{q + 1} + Y{q} Y{q + 1}" for q in range(6)]
    observable = SparseObservable("XY00100") + 0.5 * SparseObservable("Z+1r00I")
    found, expected = (
        lg.reachable(hops, own, state="0000101").lowest
        for own in (observable, SparsePauliOp.from_sparse_observable(observable))
    )
    assert expected < -0.5
    np.testing.assert_allclose(found, expected)


def test_frequencies_keep_the_gates_that_reach_a_projector():
    circuit = rx_layer(30)
    circuit.rz(circuit.parameters[0], 0)
    for label, expected in [("0", [0, 1]), ("+", [0, 1, 2])]:
        found = lg.frequencies(circuit, circuit.parameters[:1], observable=lg.projector(label * 30))
        assert found.axes[0].tolist() == expected


def test_the_deep_limit_and_the_fisher_matrix_of_a_vector():
    start = random_statevector(8, 5)
    y, z, x = (start.expectation_value(SparsePauliOp("II" + own)).real for own in "YZX")
    found = lg.deep_variance(["X0"], "Z0", state=start.data, num_qubits=3)
    np.testing.assert_allclose(found.variance, (y**2 + z**2) / 2)
    fisher = lg.fisher_information(rx_layer(3), np.zeros(3), state=start.data)
    np.testing.assert_allclose(fisher[0, 0], 1 - x**2)


def test_a_report_on_amplitude_encoded_data():
    library = pytest.importorskip("qiskit_machine_learning.circuit.library")
    data = np.random.default_rng(0).normal(size=(5, 8))
    ansatz = real_amplitudes(3, reps=0)
    ansatz.cx(1, 0)
    circuit = library.raw_feature_vector(8).compose(ansatz)
    found = lg.analyze(circuit, "Z0", data=data).to_dict()["trainability"]
    matrix, states = SparsePauliOp("IIZ").to_matrix(), data / np.linalg.norm(data, axis=1)[:, None]
    expected = np.mean([dense_variance(ansatz, matrix, state) for state in states])
    assert abs(found["loss_variance"] - expected) <= 4 * found["std_errors"]["loss_variance"]
    assert found["dead_parameters"] == ["θ[2]"]


def test_paths_from_a_projector_with_every_letter():
    circuit, target = n_local(3, ["ry", "rz"], [], reps=0), QuantumCircuit(3)
    circuit.cx(0, 1)
    for qubit in range(3):
        target.u(0.4 + qubit, 0.9, 0, qubit)
    expected = dense_variance(circuit, dense(target), np.eye(8)[0])
    for method in ("path-sum", "paths"):
        found = lg.sampled_variance(circuit, lg.projector(target), method=method, seed=0).loss
        assert abs(found.value - expected) <= 4 * found.std_error + 1e-14
