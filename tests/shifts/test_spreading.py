"""Shots that are spread over bases, shared by observables, and chosen for a precision."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import SparsePauliOp, Statevector, random_pauli_list

import qiskit_liegen as lg
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.pauli.bases import measurement_bases
from qiskit_liegen.shifts.allocation import unit_of_shots

CIRCUIT = efficient_su2(3, reps=1)


def problem(seed):
    rng = np.random.default_rng(seed)
    strings = random_pauli_list(3, 12, seed=seed, phase=False)
    observable = SparsePauliOp(strings, rng.normal(size=12) * 10 ** rng.uniform(-3, 0, 12))
    return observable, rng.normal(size=CIRCUIT.num_parameters) * rng.choice([0.1, 2])


def deviations(observable, values):
    state = Statevector(CIRCUIT.assign_parameters(values))
    parts = [own.to_qiskit() for own in measurement_bases(as_operator(observable).traceless())]
    moments = [[state.expectation_value(own).real for own in (part, part @ part)] for part in parts]
    return np.sqrt([square - mean**2 for mean, square in moments])


@pytest.mark.parametrize("backend", ["auto", "aer"])
@pytest.mark.parametrize("seed", range(4))
def test_the_same_shots_are_split_for_the_least_error(backend, seed):
    observable, values = problem(seed)
    found = lg.expectation(CIRCUIT, observable, values, backend=backend, shots=100_003, seed=0)
    best = deviations(observable, values)
    assert found.shots == 100_003 * len(best) and found.circuits == len(best)
    assert found.std_error == pytest.approx(best.sum() / np.sqrt(found.shots), rel=0.05)


@pytest.mark.parametrize("shots", [30, 1000])
@pytest.mark.parametrize("seed", range(4))
def test_values_have_no_bias_and_their_errors_cover(seed, shots):
    observable, values = problem(seed)
    observables = [observable, observable[:4], 1e-6 * observable[3:]]
    truth = lg.expectation(CIRCUIT, observables, values).value
    found = lg.expectation(CIRCUIT, observables, [values] * 1000, shots=shots, seed=seed)
    misses = found.value - truth
    assert np.all(np.abs(misses.mean(axis=0)) < 4 * found.std_error.mean(axis=0) / np.sqrt(1000))
    assert np.all((np.abs(misses) < 2 * found.std_error).mean(axis=0) > 0.9)
    if shots > 100:
        assert np.all((misses / found.std_error).std(axis=0) > 0.85)


def test_the_errors_of_a_gradient_cover():
    observable, values = problem(5)
    truth = lg.gradient(CIRCUIT, observable, values).value
    found = lg.gradient(CIRCUIT, observable, [values] * 50, shots=500, seed=0)
    is_measured = ~found.is_exact
    assert 0.9 < np.std((found.value - truth)[is_measured] / found.std_error[is_measured]) < 1.1


def test_observables_that_commute_share_a_job_and_its_shots():
    circuit, observables = efficient_su2(6, reps=1), [f"Z{qubit}" for qubit in range(6)]
    values = np.linspace(0.1, 2, circuit.num_parameters)
    each, summed = (
        lg.cost(circuit, own, values, backend="fake_guadalupe")
        for own in (observables, " + ".join(observables))
    )
    assert each == summed and each.jobs == 1


def test_narrow_cones_of_a_wide_circuit_are_still_rehearsed():
    circuit = QuantumCircuit(14)
    circuit.ry(0.9, range(14))
    circuit.cz(range(13), range(1, 14))
    observables = ["X0", "Z6", "X7", "X13", "X3", "X10"]
    found = lg.expectation(circuit, observables, backend="fake_guadalupe", shots=4000, seed=0)
    assert found.value == pytest.approx(lg.expectation(circuit, observables).value, abs=0.12)


@pytest.mark.parametrize("multiple", [1, 64])
def test_rows_of_one_precision_add_up_to_the_shots(multiple):
    for shots in (2, 64, 100, 1000, 1024, 4000, 10_000, 10**6):
        unit = unit_of_shots(shots, multiple)
        assert shots % unit == 0 and unit <= max(shots / 4, 2 * multiple, 2)
    assert 1009 % unit_of_shots(1009, multiple) < 1009 / 7


@pytest.mark.parametrize(
    "how",
    [{}, {"backend": "fake_manila", "options": {"resilience_level": 1}}],
    ids=["exact", "mitigated"],
)
@pytest.mark.parametrize("call", [lg.expectation, lg.gradient])
def test_a_precision_is_met_at_its_price(call, how):
    (observable, values), precision = problem(1), 2e-3
    found = call(CIRCUIT, observable, values, precision=precision, seed=0, **how)
    assert 0.6 * precision < found.std_error.max() < 1.15 * precision
    price = lg.cost(
        CIRCUIT, observable, values, gradient=call is lg.gradient, precision=precision, **how
    )
    assert price.shots >= found.shots if how else price.shots == found.shots


def test_a_precision_holds_where_nothing_can_be_simulated_at_once():
    """Twelve Bell pairs have twice the variance that their coefficients suggest."""
    circuit = QuantumCircuit(24)
    circuit.h(range(0, 24, 2))
    circuit.cx(range(0, 24, 2), range(1, 24, 2))
    total = " + ".join(f"Z{qubit}" for qubit in range(24))
    price = lg.cost(
        circuit, total, precision=0.1, backend="fake_kolkata", options={"resilience_level": 0}
    )
    assert price.shots == pytest.approx(48 / 0.1**2, rel=0.03)


def test_a_precision_for_a_projector_and_for_a_sharp_value():
    rotation = lg.evolution_circuit("Y")
    assert (
        lg.expectation(rotation, lg.projector("0"), [0.7], precision=0.01, seed=0).std_error
        < 0.0101
    )
    sharp = lg.expectation(rotation, "Z", [0], precision=0.001, seed=0)
    assert sharp.std_error <= 0.001 and sharp.shots < 2200


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"precision": 0.1, "shots": 100}, "only one of them"),
        ({"precision": 0}, "precision"),
        ({"precision": 1e-200}, "needs over"),
        ({"precision": 0.1, "backend": "statevector"}, "does not sample"),
    ],
)
def test_a_bad_precision_is_refused(how, message):
    with pytest.raises(lg.LiegenError, match=message):
        lg.expectation(lg.evolution_circuit("Y"), "Z", [0.3], **how)


@pytest.mark.parametrize(
    "generators",
    [["ZZI + 0.3 IZZ - 2 ZIZ", "XII + IXI + IIX", "IYI"], ["XYI + 0.5 ZII", "IXX + IYY", "YIZ"]],
    ids=["commuting", "dense"],
)
def test_auto_samples_the_same_state_as_the_exact_engines(generators):
    circuit = lg.evolution_circuit(generators)
    circuit.compose(lg.evolution_circuit(generators[:1]).assign_parameters([0.4]), inplace=True)
    work = circuit, ["ZXI + 0.4 IYZ", "XII"], [0.3, 0.7, 1.1]
    for call in lg.expectation, lg.gradient:
        found, truth = call(*work, state="r+0", shots=10**11, seed=0), call(*work, state="r+0")
        assert np.all(np.abs(found.value - truth.value) < 5 * found.std_error + 1e-12)


def test_few_shots_among_many_outcomes_have_the_right_distribution():
    circuit = efficient_su2(9, reps=1)
    observable, values = " + ".join(f"{q + 1} Z{q}" for q in range(9)), np.linspace(0, 2, 36)
    found = lg.expectation(circuit, observable, [values] * 2000, shots=20, seed=0)
    misses = found.value - lg.expectation(circuit, observable, values).value
    assert abs(misses.mean()) < 4 * misses.std() / np.sqrt(2000)
    assert misses.std() == pytest.approx(found.std_error.mean(), rel=0.1)


def test_bases_depend_on_neither_the_order_of_terms_nor_round_off():
    rng = np.random.default_rng(0)
    observable = SparsePauliOp(random_pauli_list(5, 60, seed=0, phase=False)).simplify()
    observable.coeffs = rng.choice([1.0, 0.3], len(observable))
    other = observable[rng.permutation(len(observable))]
    other.coeffs *= 1 + 1e-14 * rng.normal(size=len(other))
    first, second = (measurement_bases(as_operator(own)) for own in (observable, other))
    assert [own.terms.keys() for own in first] == [own.terms.keys() for own in second]
