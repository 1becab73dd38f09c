"""States, probabilities, samples, fidelities and `vjp` against dense linear algebra."""

import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparseObservable, SparsePauliOp, Statevector, random_statevector
from qiskit_aer import AerSimulator
from scipy import optimize, stats
from scipy.linalg import expm

import qiskit_liegen as lg
from tests.twins import chain, random_circuit, random_sum

LEAST_P_VALUE = 1e-4


def true_state(circuit, values, state=None):
    start = Statevector.from_int(0, 2**circuit.num_qubits) if state is None else state
    return Statevector(np.array(start)).evolve(circuit.assign_parameters(values))


def differences(function, values, step=1e-5):
    moves = step * np.eye(len(values))
    return np.transpose([(function(values + m) - function(values - m)) / (2 * step) for m in moves])


def p_value(bits, chances):
    """Return Pearson's χ² test of some shots, with the rare outcomes pooled."""
    counts = np.zeros(len(chances))
    for outcome, count in bits.get_int_counts().items():
        counts[outcome] = count
    assert not counts[chances < 1e-20].any()
    expected = chances * counts.sum()
    is_rare = expected < 10
    is_rare[np.argmin(np.where(is_rare, np.inf, expected))] = True
    pooled = [np.append(own[~is_rare], own[is_rare].sum()) for own in (counts, expected)]
    return stats.chisquare(*pooled).pvalue


@pytest.fixture(params=range(4))
def problem(request):
    rng = np.random.default_rng(request.param)
    width = 2 + request.param % 3
    state = random_statevector(2**width, seed=rng).data if request.param % 2 else None
    return rng, random_circuit(rng, width, 7), rng.normal(size=4), state


@pytest.mark.parametrize("seed", range(15))
def test_a_statevector_has_its_global_phase(seed):
    rng = np.random.default_rng(seed)
    circuit, rows = random_circuit(rng, 2 + seed % 4, 12), rng.normal(size=(2, 1, 4))
    state = random_statevector(2**circuit.num_qubits, seed=rng).data if seed % 2 else None
    expected = [[true_state(circuit, row[0], state).data] for row in rows]
    np.testing.assert_allclose(lg.statevector(circuit, rows, state=state), expected, atol=1e-9)


def test_probabilities_and_their_vjp(problem, exact_backend):
    rng, circuit, values, state = problem
    qubits = rng.permutation(circuit.num_qubits)[:2].tolist()
    prepared = lg.prepare(circuit, qubits=qubits, state=state, backend=exact_backend)

    def chances(at):
        return true_state(circuit, at, state).probabilities(qubits)

    cotangent, jacobian = rng.normal(size=4), differences(chances, values)
    np.testing.assert_allclose(prepared(values).value, chances(values), atol=1e-9)
    np.testing.assert_allclose(prepared.gradient(values).value, jacobian, atol=1e-7)
    np.testing.assert_allclose(prepared.vjp(values, cotangent), cotangent @ jacobian, atol=1e-7)


def test_the_vjp_of_observables_on_several_rows(problem, exact_backend):
    rng, circuit, _, state = problem
    observables = [random_sum(rng, circuit.num_qubits) for _ in range(3)]
    rows, cotangents = rng.normal(size=(2, 4)), rng.normal(size=(2, 3))

    def outputs(at):
        found = true_state(circuit, at, state)
        return np.real([found.expectation_value(own) for own in observables])

    prepared = lg.prepare(circuit, observables, state=state, backend=exact_backend)
    expected = [c @ differences(outputs, row) for row, c in zip(rows, cotangents, strict=True)]
    np.testing.assert_allclose(prepared.vjp(rows, cotangents), expected, atol=1e-6)


def test_fidelities(problem, exact_backend):
    rng, circuit, _, state = problem
    rows, others = rng.normal(size=(3, 4)), rng.normal(size=(2, 4))
    left, right = ([true_state(circuit, r, state).data for r in own] for own in (rows, others))
    how = {"state": state, "backend": exact_backend}
    found = lg.fidelity(circuit, rows, others, **how).value
    np.testing.assert_allclose(found, abs(np.conj(left) @ np.transpose(right)) ** 2, atol=1e-9)
    kernel = lg.fidelity(circuit, rows, **how).value
    np.testing.assert_allclose(kernel, abs(np.conj(left) @ np.transpose(left)) ** 2, atol=1e-9)


def test_samples_follow_the_state(problem, exact_backend):
    rng, circuit, values, state = problem
    qubits = rng.permutation(circuit.num_qubits)[:3].tolist()
    how = {"qubits": qubits, "state": state, "backend": exact_backend}
    bits = lg.sample(circuit, values, shots=20_000, seed=1, **how)
    assert p_value(bits, true_state(circuit, values, state).probabilities(qubits)) > LEAST_P_VALUE
    assert bits == lg.sample(circuit, values, shots=20_000, seed=1, **how)


@pytest.mark.parametrize("backend", ["aer", AerSimulator()], ids=["aer", "own"])
def test_a_simulator_gives_samples_probabilities_and_fidelities(problem, backend):
    _, circuit, values, state = problem
    how = {"state": state, "backend": backend, "shots": 20_000, "seed": 2}
    final = true_state(circuit, values, state)
    assert p_value(lg.sample(circuit, values, **how), final.probabilities()) > LEAST_P_VALUE
    found = lg.probabilities(circuit, values, qubits=[1, 0], **how)
    assert (abs(found.value - final.probabilities([1, 0])) < 5 * found.std_error + 1e-12).all()
    overlap = lg.fidelity(circuit, values, 0.9 * values, **how)
    expected = abs(final.inner(true_state(circuit, 0.9 * values, state))) ** 2
    assert abs(overlap.value - expected) < 5 * overlap.std_error + 1e-12


def test_a_fake_device_keeps_the_order_of_bits_and_adds_its_noise():
    circuit = QuantumCircuit(3)
    circuit.x(0)
    circuit.cx(0, 2)
    circuit.x(0)
    counts = lg.sample(circuit, shots=4000, backend="fake_manila", seed=0).get_counts()
    assert 0.7 < counts["100"] / 4000 < 0.995


def test_an_xy_mixer_is_sampled_exactly_on_any_width():
    width = 80
    hopping = " + ".join(chain("XX", width) + chain("YY", width))
    state = format(1 << 40, f"0{width}b")
    bits = lg.sample(lg.evolution_circuit([hopping]), [0.9], state=state, shots=20_000, seed=0)
    chances = abs(expm(-1.8j * (np.eye(width, k=1) + np.eye(width, k=-1)))[40]) ** 2
    found = np.zeros(width)
    for outcome, count in bits.get_int_counts().items():
        assert outcome.bit_count() == 1
        found[outcome.bit_length() - 1] = count / 20_000
    assert (abs(found - chances) <= 5 * np.sqrt(chances / 20_000) + 1e-4).all()


def ghz_chain(width):
    circuit, angle = QuantumCircuit(width), ParameterVector("t", 1)
    circuit.ry(angle[0], 0)
    for qubit in range(width - 1):
        circuit.cx(qubit, qubit + 1)
    return circuit


def test_a_few_qubits_of_a_wide_circuit():
    found = lg.probabilities(ghz_chain(120), [1.0], qubits=[3, 119])
    np.testing.assert_allclose(found.value, [np.cos(0.5) ** 2, 0, 0, np.sin(0.5) ** 2], atol=1e-12)


@pytest.mark.parametrize("width", [18, 60])
@pytest.mark.parametrize("make", [lg.projector, SparseObservable], ids=["ours", "qiskit"])
def test_a_wide_projector_is_not_expanded(width, make):
    circuit = lg.evolution_circuit([f"X{qubit} / 2" for qubit in range(width)])
    angles = np.random.default_rng(0).uniform(-1, 1, width)
    chance = np.prod(np.cos(angles / 2) ** 2)
    value, gradient = lg.prepare(circuit, make("0" * width)).value_and_gradient(angles)
    assert value == pytest.approx(chance, rel=1e-9)
    np.testing.assert_allclose(gradient, -chance * np.tan(angles / 2), rtol=1e-8)


@pytest.mark.parametrize("backend", ["statevector", "contraction", "aer"])
@pytest.mark.parametrize("kind", ["label", "vector", "circuit"])
def test_a_projector_adds_to_other_observables(kind, backend):
    rng = np.random.default_rng(3)
    circuit, values, strings = random_circuit(rng, 5, 8), rng.normal(size=4), random_sum(rng, 5)
    given = {
        "label": "+0r1-",
        "vector": random_statevector(32, seed=rng).data,
        "circuit": random_circuit(rng, 5, 5).assign_parameters(values),
    }[kind]
    target = Statevector.from_label(given) if kind == "label" else Statevector(given)

    def loss(at):
        final = true_state(circuit, at)
        return 3 * abs(target.inner(final)) ** 2 - final.expectation_value(strings).real + 2

    prepared = lg.prepare(circuit, 3 * lg.projector(given) - strings + 2, backend=backend)
    value, gradient = prepared.value_and_gradient(values)
    assert value == pytest.approx(loss(values), abs=1e-9)
    np.testing.assert_allclose(gradient, differences(loss, values), atol=1e-6)


@pytest.mark.parametrize("backend", ["auto", "contraction", "aer"])
def test_amplitude_encoded_data(backend):
    from qiskit_machine_learning.circuit.library import raw_feature_vector

    rng = np.random.default_rng(0)
    layers, observable = random_circuit(rng, 3, 6), random_sum(rng, 3)
    circuit, values = raw_feature_vector(8).compose(layers), rng.normal(size=12)
    assert [own.name[0] for own in circuit.parameters] == ["p"] * 4 + ["x"] * 8

    def output(at):
        start = at[4:] / np.linalg.norm(at[4:])
        return true_state(layers, at[:4], start).expectation_value(observable).real

    value, gradient = lg.prepare(circuit, observable, backend=backend).value_and_gradient(values)
    assert value == pytest.approx(output(values), abs=1e-9)
    np.testing.assert_allclose(gradient, differences(output, values), atol=1e-6)


def test_scipy_minimises_a_prepared_circuit_that_was_pickled():
    hamiltonian = SparsePauliOp(["Z", "X"], [3, 4])
    energy = pickle.loads(pickle.dumps(lg.prepare(lg.evolution_circuit("Y"), hamiltonian)))
    assert optimize.minimize(energy.value_and_gradient, [0.3], jac=True).fun == pytest.approx(-5)


def test_training_and_series_start_from_the_given_state():
    exchange = lg.evolution_circuit(["X0 Y1 - Y0 X1"])
    assert lg.minimize(exchange, "X0 X1", state="01", seed=0).value.value == pytest.approx(-1)
    model, x = lg.model_circuit(["Y / 2"]), np.linspace(0, 6, 9)
    trained = lg.fit(model, "Z", x, -np.cos(x), inputs="x", initial=[0], steps=0, state=[0, 1])
    np.testing.assert_allclose(trained.predict(x), -np.cos(x), atol=1e-12)
    series = lg.fourier_series(model, "Z", "x", [0.0], state="1")
    np.testing.assert_allclose(series.coefficients, [-0.5, -0.5], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda c: lg.prepare(c, "Z0", qubits=[0]), "not both"),
        (lambda c: lg.probabilities(c, [0], qubits=[0, 0]), "qubits"),
        (lambda c: lg.probabilities(c, [0], qubits=[2]), "qubits"),
        (lambda c: lg.statevector(c, [0], state=[1, 1, 0, 0]), "norm"),
        (lambda c: lg.statevector(c, [0], state=[1, 0, 0]), "2ⁿ amplitudes"),
        (lambda c: lg.statevector(c, [0], state="000"), "width 3"),
        (lambda c: lg.prepare(c).vjp([0], [1, 2, 3]), "cotangent"),
        (lambda c: lg.prepare(c).value_and_gradient([0]), "one number"),
        (lambda c: lg.expectation(c, lg.projector("000"), [0]), "width 3"),
        (lambda c: lg.sample(c, [0], shots=0), "shots"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(lg.InputError, match=cause):
        call(ghz_chain(2))


def test_a_state_that_is_too_large_is_refused():
    with pytest.raises(lg.LimitError):
        lg.statevector(ghz_chain(50), [0])
    with pytest.raises(lg.LimitError):
        lg.probabilities(ghz_chain(50), [0])


def test_a_projector_can_be_divided():
    found = lg.expectation(lg.evolution_circuit("Y / 2"), lg.projector("0") / 4, [np.pi / 2])
    assert found.value == pytest.approx(1 / 8)


@pytest.mark.parametrize("call", [lg.statevector, lg.probabilities])
def test_too_many_basis_states_are_refused_with_another_way(call):
    with pytest.raises(lg.LimitError, match=r"2\^40 basis states.*qubits=.*sample"):
        call(lg.evolution_circuit(["X39"]), [0.1])


def test_a_wide_projector_keeps_its_trace(exact_backend):
    circuit = lg.evolution_circuit([f"Y{qubit} / 2" for qubit in range(5)])
    angles = np.linspace(0.2, 1, 5)
    found = lg.expectation(circuit, 3 * lg.projector("00000") + 2, angles, backend=exact_backend)
    assert found.value == pytest.approx(3 * np.prod(np.cos(angles / 2) ** 2) + 2)


@pytest.mark.parametrize("size", [1, 1e4])
def test_angles_that_are_products_agree_with_qiskits_binding(size):
    a, b, c = names = ParameterVector("p", 3)
    rows = size * np.random.default_rng(0).normal(size=(4, 3))
    products = [2 * (np.pi - a) * (np.pi - b), a * b * c + 0.3 * b - 1, a * a * b, a * b / 7]
    for angle in [*products, abs(a) * b, a.sign() * b, a / b, a.sin() * b]:
        circuit = QuantumCircuit(2)
        circuit.ry(angle / size**2, 0)
        circuit.u(*names, 1)
        expected = [true_state(circuit, row).data for row in rows]
        np.testing.assert_allclose(lg.statevector(circuit, rows), expected, atol=1e-9)


def test_a_vjp_is_the_same_after_a_call_and_when_repeated():
    rng = np.random.default_rng(0)
    prepared, rows = lg.prepare(random_circuit(rng)), rng.normal(size=(2, 4))
    cotangent = rng.normal(size=8)
    expected = prepared.vjp(rows, cotangent)
    prepared(rows), prepared(rows[::-1])
    for _ in range(2):
        np.testing.assert_array_equal(prepared.vjp(rows, cotangent), expected)


def test_a_scan_takes_a_state_for_each_size():
    def turn(width):
        return lg.evolution_circuit(["X0 / 2"], num_qubits=width)

    for letter, variance in ("0", 0.5), ("+", 0):
        scan = lg.variance_scan(turn, "Z0", [1, 2], state=lambda width, own=letter: own * width)
        np.testing.assert_allclose(scan.variances.value, variance, atol=1e-12)
