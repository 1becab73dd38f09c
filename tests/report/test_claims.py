"""Claims that a few probes would get wrong, each against its closed form."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from qiskit_liegen.report.outlook import outlook_sentence
from tests import workloads as w
from tests.twins import chain


def training(*arguments, **options):
    report = lg.analyze(*arguments, **options)
    return report.to_dict()["trainability"], report.trainability.verdict


def one_qubit_model(gate):
    circuit = QuantumCircuit(1)
    circuit.ry(ParameterVector("x", 1)[0], 0)
    getattr(circuit, gate)(Parameter("w"), 0)
    return circuit


@pytest.mark.parametrize(("rows", "special"), [(100, 20), (3000, 1)])
def test_a_few_rows_that_matter_are_not_missed(rows, special):
    data = np.resize([0, np.pi], rows)
    data[50 : 50 + special] = np.pi / 2
    found, sentence = training(one_qubit_model("rz"), "X", data=data)
    assert found["outlook"] != "cannot" and "same for all" not in sentence
    found, sentence = training(one_qubit_model("rz"), "X", data=np.resize([0, np.pi], rows))
    assert found["outlook"] == "cannot"


def rarely_controlled(special):
    circuit, x, weights = QuantumCircuit(2), ParameterVector("x", 2), ParameterVector("w", 2)
    circuit.ry(x[0], 0)
    circuit.ry(x[1], 1)
    circuit.ry(weights[0], 0)
    circuit.cry(weights[1], 1, 0)
    data = np.random.default_rng(0).uniform(0, np.pi, (5000, 2)) * [1, 0]
    data[100 : 100 + special, 1] = np.pi
    return circuit, data


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("samples", [None, 200])
def test_a_weight_that_rare_rows_need_is_not_dead(seed, samples):
    circuit, data = rarely_controlled(5)
    found = lg.sampled_variance(circuit, "Z0", data=data, seed=seed, samples=samples)
    square = found.gradient_square[1]
    assert not found.dead
    assert square.value + (0 if square.is_upper_bound else 3 * square.std_error) >= 5e-4
    assert samples or abs(square.value - 5e-4) < 3e-4


def test_a_weight_that_no_row_needs_is_dead():
    circuit, data = rarely_controlled(0)
    assert lg.sampled_variance(circuit, "Z0", data=data, seed=0).dead == ["w[1]"]


@pytest.mark.parametrize("angle", [lambda t: 0.001 * t, lambda t: 1e-3 * t * t, lambda t: 1e-9 * t])
def test_a_small_coefficient_is_flat_and_not_dead(angle):
    circuit = QuantumCircuit(8)
    for qubit, weight in enumerate(ParameterVector("w", 8)):
        circuit.ry(angle(weight), qubit)
    found, _ = training(circuit, "X" * 8, max_seconds=0.5)
    assert (found["outlook"], found["dead_parameters"]) == ("flat", [])


def random_model(rng):
    circuit, x, weights = QuantumCircuit(3), ParameterVector("x", 2), ParameterVector("w", 5)
    circuit.ry(x[0], 0)
    circuit.ry(x[1], 1)
    for weight in [*weights, weights[0]]:
        first, second = rng.permutation(3)[:2].tolist()
        angle = [weight, 1e-3 * weight, weight * x[0], weight + np.pi / 2][rng.integers(4)]
        name = rng.choice(["rz", "rz", "ry", "crz", "cry", "rzz"])
        getattr(circuit, name)(angle, *([first] if len(name) == 2 else [first, second]))
        name = rng.choice(["id", "id", "h", "t", "cz", "cx"])
        getattr(circuit, name)(*([first, second] if name[0] == "c" else [first]))
    if rng.random() < 0.5:
        circuit = transpile(circuit, basis_gates=["sx", "x", "rz", "cz"], optimization_level=1)
    data = np.zeros((300, 2))
    data[rng.integers(300, size=2), rng.integers(2)] = rng.choice([np.pi, 1.0])
    return circuit, data


def test_a_dead_weight_has_no_derivative_on_any_row():
    dead = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        circuit, data = random_model(rng)
        found = lg.sampled_variance(circuit, "Z0", data=data, samples=40, seed=seed)
        rows = np.unique(data, axis=0)[:, None]
        values = {"x": rows, "w": rng.uniform(-3000, 3000, (len(rows), 20, 5))}
        largest = np.abs(lg.gradient(circuit, "Z0", values, wrt="w").value).max(axis=(0, 1))
        assert (largest[found.is_dead] < 1e-10).all(), seed
        dead += found.is_dead.sum()
    assert 20 < dead < 130


@pytest.mark.parametrize("count", [50, 500])
@pytest.mark.parametrize("has_data", [True, False])
def test_errors_cover_for_starts_near_a_stationary_point(count, has_data):
    data = np.linspace(0, 2, 20) if has_data else np.zeros(1)
    circuit = one_qubit_model("rx")
    options = {"data": data, "samples": 2000}
    if not has_data:
        circuit, options = circuit.assign_parameters({"x[0]": 0}), {}
    # The variance of cos w, for w from N(0, 0.1), times the mean of cos² x.
    truth = np.mean(np.cos(data) ** 2) * ((1 + np.exp(-0.02)) / 2 - np.exp(-0.01))
    scores = []
    for seed in range(40):
        starts = np.random.default_rng(seed).normal(0, 0.1, (count, 1))
        loss = lg.sampled_variance(circuit, "Z", starts=starts, seed=seed, **options).loss
        scores.append((loss.value - truth) / loss.std_error)
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.5


def test_a_constant_loss_is_no_plateau():
    circuit = QuantumCircuit(2)
    circuit.x(1)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.ry(Parameter("t"), [0, 1])
    circuit.cx(0, 1)
    circuit.h(0)
    for first in (0, 1):
        flipped = circuit.copy()
        flipped.data[0] = flipped.data[0].replace(qubits=[flipped.qubits[first]])
        values = lg.expectation(flipped, "Z0 + Z1", np.linspace(0, 6, 9)[:, None]).value
        found, sentence = training(flipped, "Z0 + Z1")
        assert np.ptp(values) < 1e-14
        assert found["outlook"] == "cannot" and "plateau" not in sentence
        assert found["marks"]["loss_variance"] != "exact" or found["loss_variance"] == 0


def test_rare_starts_do_not_make_a_plateau_train():
    width = 12
    circuit = lg.evolution_circuit([f"X{q} / 2" for q in range(width)])
    projector = SparsePauliOp(["I", "Z"], [0.5, 0.5])
    for _ in range(width - 1):
        projector = projector.tensor(SparsePauliOp(["I", "Z"], [0.5, 0.5]))
    found = lg.sampled_variance(circuit, projector, seed=0)
    halves = np.random.default_rng(0).uniform(0, np.pi, (100_000, width))
    chance = (np.cos(halves) ** 2).prod(axis=1)
    squares = (chance * np.tan(halves[:, 0])) ** 2
    assert np.median(found.signal.value) == pytest.approx(np.median(squares), rel=1)
    assert squares.mean() > 1e7 * np.median(squares)
    assert found.outlook == "flat" and not found.is_on_average


@pytest.mark.parametrize("size", [0, 8])
def test_the_stated_shots_resolve_a_derivative_whose_bases_differ(size):
    """One basis of nine has nearly all the variance, so equal shares would need far more shots."""
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("a"), 0)
    circuit.h(1)
    small = [f"0.02 {a}0 {b}1" for a in "XYZ" for b in "XYZ"]
    observable = " + ".join(["Z0", f"{size} Z1", *small])
    found = lg.sampled_variance(circuit, observable, seed=0)
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (200, 1))
    exact = lg.gradient(circuit, observable, points).value
    run = lg.gradient(circuit, observable, points, shots=found.shots_for(0), seed=0)
    error_over_median = np.sqrt(np.mean((run.value - exact) ** 2) / np.median(exact**2))
    assert found.bases == 9 and run.shots <= 200 * 9 * found.shots_for(0)
    # Without the large term, the shots are the fewest that can be run, which are more than enough.
    assert (0.8 if size else 0.4) < error_over_median < 1.2


def test_without_a_median_the_shots_are_on_average():
    problem = w.multi_angle_qaoa(w.regular(60), 6)
    _, sentence = training(problem.circuit, problem.observable, max_seconds=0.5)
    assert "shots" in sentence and "on average" in sentence
    assert "on average" not in training(["X0", "Y0"], "Z0")[1]


def matchgates(width):
    return chain("XX", width) + chain("Z", width)


@pytest.mark.parametrize("width", [6, 13, 14])
def test_a_plateau_goes_by_the_family(width):
    assert training(library.efficient_su2(width, reps=1), "Z0")[0]["deep_outlook"] == "plateau"
    assert training(library.real_amplitudes(width), "Z0")[0]["deep_outlook"] == "plateau"
    assert training(matchgates(width), "Z2 Z3")[0]["deep_outlook"] == "no plateau"


def test_a_global_observable_has_a_plateau_in_a_small_algebra():
    rotations = chain("X", 12) + chain("Y", 12)
    found, _ = training(rotations, "Z" * 12)
    assert found["deep_outlook"] == "plateau" and found["deep_variance"] == pytest.approx(3.0**-12)
    assert training(rotations, "Z0")[0]["deep_outlook"] == "no plateau"


def test_a_small_circuit_gets_the_figure_and_no_verdict():
    found, sentence = training(library.efficient_su2(5), "Z0")
    assert found["deep_variance"] == pytest.approx(1 / 33)
    assert found["deep_outlook"] is None and "plateau" not in sentence


def test_the_typical_variance_is_not_above_the_largest():
    problem = w.qaoa(w.erdos_renyi(10, 0.4).weighted(), 8)
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (500, 16))
    variances = lg.gradient(problem.circuit, problem.observable, points).value.var(axis=0)
    for seconds in (0.1, 1.5):
        found, _ = training(problem.circuit, problem.observable, max_seconds=seconds)
        assert found["typical_gradient_variance"] <= found["largest_gradient_variance"]
    assert found["marks"]["typical_gradient_variance"] == "estimate"
    assert variances.min() / 2 < found["typical_gradient_variance"] < 2 * variances.max()


def test_a_quote_counts_each_circuit_in_each_basis():
    problem = w.uccsd(w.MOLECULES["H2"])
    arguments = problem.circuit, problem.observable, [0.3, 0.5, 0.7]
    price = lg.cost(*arguments, gradient=True, shots=1024)
    run = lg.gradient(*arguments, backend="aer", shots=1024, seed=0)
    report = lg.analyze(*arguments[:2])
    found, bases = report.to_dict(), len(problem.observable.group_commuting(qubit_wise=True))
    assert found["cost"]["circuits"] == price.circuits == run.circuits
    assert found["cost"]["shots"] == price.shots == run.shots
    assert lg.cost(*arguments, shots=1024).circuits == found["trainability"]["bases"] == bases
    assert "shots per basis" in report.verdict[1]


@pytest.mark.parametrize("rows", [2, 300])
def test_a_model_is_priced_as_fit_runs_it(rows):
    circuit, x = lg.model_circuit(["XY + 0.5 ZI", "ZZ"]), np.linspace(-1, 1, rows)
    step = lg.fit(circuit, "Z0", x, x, inputs="x", steps=1, backend="fake_manila", dry_run=True)
    found = lg.analyze(circuit, "Z0", data=x, backend="fake_manila").to_dict()["cost"]
    assert (found["circuits"], found["shots"]) == (step.circuits, step.shots)
    assert found["qpu_seconds"] == pytest.approx(step.qpu_seconds)


def test_error_rates_show_when_no_signal_survives():
    circuit = library.efficient_su2(4, reps=120, entanglement="full")
    shared = circuit.assign_parameters(np.resize(ParameterVector("t", 9)[:], 968))
    found, sentence = training(shared, "Z0", backend="fake_manila", max_seconds=0.5)
    assert found["outlook"] == "flat" and "no signal survives" in sentence
    assert "layer by layer" in sentence  # Merged, its four qubits need few gates.
    options = {"backend": "fake_manila", "keep_layers": True, "shots": 4000, "seed": 0}
    clean, noisy = (lg.expectation(shared, "Z0", np.ones(9), **own).value for own in ({}, options))
    assert abs(noisy) < 0.06 and abs(clean) > 0.25


def test_many_errors_on_other_qubits_leave_the_signal():
    circuit = QuantumCircuit(3)
    circuit.ry(Parameter("a"), 0)
    for _ in range(1500):
        circuit.cx(1, 2)
        circuit.cx(2, 1)
    found, _ = training(circuit, "Z0 + Z1", backend="fake_manila")
    assert found["outlook"] == "trains"


def test_a_circuit_without_angles_is_not_told_to_free_them():
    circuit = QuantumCircuit(1)
    circuit.h(0)
    assert "free_angles" not in training(circuit, "Z", free_angles=True)[1]


def test_an_infinite_time_is_no_limit():
    circuit = library.real_amplitudes(3)
    assert training(circuit, "Z0", max_seconds=np.inf)[0]["outlook"] == "trains"
    assert lg.sampled_variance(circuit, "Z0", angles=(0, 1), max_seconds=np.inf).outlook == "trains"
    assert lg.capacity(circuit, max_seconds=np.inf, seed=0).fisher_rank == 7


def test_derivatives_that_were_only_bounded_are_not_said_to_fail():
    found = lg.sampled_variance(library.real_amplitudes(3, reps=1), "ZZZ + XIX", seed=0)
    kinds = np.where(np.arange(6) == found.easiest, "estimate", "upper bound")
    bounded = replace(found, signal=replace(found.signal, kind=kinds))
    assert (found.outlook, bounded.outlook) == ("trains", "partly")
    assert outlook_sentence(bounded).startswith("At least part of it should train")
