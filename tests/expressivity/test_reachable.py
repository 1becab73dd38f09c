"""Reachable states, against reference values and against dense linear algebra."""

import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector, library
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector, random_clifford
from scipy.linalg import orth

import qiskit_liegen as lg
from qiskit_liegen.expressivity.reach import random_layers, reachable
from tests import workloads as w
from tests.twins import chain, dense_closure, random_label, random_sum, reference_rows


def problem_of(row):
    if row["name"].startswith("UCCSD"):
        molecule = w.MOLECULES[row["name"].split()[1]]
        row = row | {"generators": molecule["excitations"], "observable": molecule["hamiltonian"]}
    generators = [SparsePauliOp.from_list(terms) for terms in row["generators"]]
    return generators, SparsePauliOp.from_list(row["observable"])


@pytest.mark.parametrize("row", reference_rows("reachable"), ids=lambda row: row["name"])
def test_reference_rows(row):
    generators, observable = problem_of(row)
    found = lg.reachable(generators, observable, state=row["state"])
    assert (found.dimension, found.orbit_dimension) == (row["dimension"], row["orbit_dimension"])
    assert found.is_complete == found.is_attained == bool(row["complete"])
    assert found.lowest == pytest.approx(row["lowest"], abs=1e-7)
    if row["complete"]:
        assert found.is_real == (row["complete"] == "real")
        deep = lg.deep_variance(generators, observable, state=row["state"])
        assert deep.variance == pytest.approx(row["deep_variance"], rel=1e-6)


def dense_reach(generators, fixed, state):
    """Return a basis of the subspace, as columns, and the dimension of the orbit."""
    side = len(state)
    conjugates = list(generators)
    while True:
        algebra = dense_closure(conjugates).reshape(-1, side, side)
        conjugates = [*algebra, *(fixed.conj().T @ algebra @ fixed)]
        if np.linalg.matrix_rank(np.reshape(conjugates, (-1, side**2)), 1e-8) == len(algebra):
            break
    tangents = 1j * algebra @ state
    tangents -= np.outer(tangents @ state.conj(), state)
    basis = state[:, None]
    for _ in range(side):
        basis = orth(np.hstack([basis, *(m @ basis for m in [*generators, fixed])]), 1e-8)
    return basis, np.linalg.matrix_rank(np.hstack([tangents.real, tangents.imag]), 1e-8)


def random_ansatz(rng, width, terms, fixed):
    """Return a stabiliser state's circuit, generators, and the gates that end a layer."""
    start, ending = QuantumCircuit(width), QuantumCircuit(width)
    if rng.random() < 0.6:
        start = random_clifford(width, rng).to_circuit()
    is_real, generators = rng.random() < 0.4, []
    for _ in range(rng.integers(1, 2 * width + 3 if terms == 1 else 4)):
        labels = (random_label(rng, width) for _ in range(1000))
        chosen = [label for label in labels if label.count("Y") % 2 or not is_real]
        generators.append(SparsePauliOp(list(dict.fromkeys(chosen))[:terms]))
    if fixed:
        ending.cx(*rng.permutation(width)[:2].tolist())
        [ending.x, ending.s, ending.z][rng.integers(3)](0)
    return start, generators, ending


@pytest.mark.parametrize("seed", range(90))
def test_both_ways_agree_with_dense_linear_algebra(seed, monkeypatch):
    rng, width, terms = np.random.default_rng(seed), 3 + seed % 2, 1 + (seed % 3 == 0)
    start, generators, ending = random_ansatz(rng, width, terms, fixed=seed % 5 < 2)
    circuit, observable = QuantumCircuit(width), random_sum(rng, width, 25)
    for generator, weight in zip(generators, ParameterVector("t", len(generators)), strict=True):
        circuit.append(library.PauliEvolutionGate(generator, weight), circuit.qubits)
    circuit.compose(ending, inplace=True)
    touched = {k for g in generators for k in np.flatnonzero((g.paulis.x | g.paulis.z).any(axis=0))}
    if len(touched) < width:  # A gate on an idle qubit would count as preparation.
        circuit, ending = circuit.compose(ending.inverse()), QuantumCircuit(width)
    matrices = [generator.to_matrix() for generator in generators]
    basis, orbit = dense_reach(matrices, Operator(ending).data, Statevector(start).data)
    found = lg.reachable(circuit, observable, state=start)
    assert (found.dimension, found.orbit_dimension) == (basis.shape[1], orbit)
    lowest = np.linalg.eigvalsh(basis.conj().T @ observable.to_matrix() @ basis)[0]
    assert found.lowest >= lowest - 1e-9 and (found.is_real or found.lowest < lowest + 1e-9)

    def refuse(*_, **__):
        raise lg.LimitError("Not this way.")

    monkeypatch.setattr(reachable, "StringSubspace", refuse)
    sampled = lg.reachable(circuit, observable, state=start)
    assert (sampled.dimension, sampled.orbit_dimension) == (basis.shape[1], orbit)
    assert sampled.is_complete == found.is_complete
    if sampled.is_real == found.is_real:
        assert sampled.lowest == pytest.approx(found.lowest)


def test_a_deep_circuit_reaches_what_its_first_layer_does():
    shallow, deep = (lg.reachable(w.xxz(w.chain(6), depth).circuit) for depth in (1, 40))
    assert (deep.dimension, deep.orbit_dimension) == (shallow.dimension, shallow.orbit_dimension)


def test_copies_of_an_ideal_are_counted_and_not_listed():
    """Each Z on a qubit in |+⟩ doubles the copies of su(2). Each has a sphere and a phase."""
    for extra in (3, 40):
        generators = ["X0", "Y0", *(f"X0 Z{q + 1}" for q in range(extra))]
        found = lg.reachable(generators, state="+" * extra + "0")
        assert found.orbit_dimension == 3 * 2**extra - 1


@pytest.mark.parametrize("seed", range(16))
def test_training_never_goes_below_lowest_and_attains_it_if_complete(seed):
    from scipy.optimize import minimize

    rng = np.random.default_rng(seed)
    start, generators, _ = random_ansatz(rng, 3, 1 + seed % 2, fixed=False)
    observable = random_sum(rng, 3, 20)
    found = lg.reachable(generators, observable, state=start)
    circuit = start.compose(lg.evolution_circuit(generators * (40 // len(generators))))

    def loss(weights):
        return [call(circuit, observable, weights).value for call in (lg.expectation, lg.gradient)]

    trained = minimize(loss, rng.normal(size=circuit.num_parameters), jac=True, tol=1e-3).fun
    assert trained > found.lowest - 1e-9
    assert not found.is_attained or trained < found.lowest + 1e-3


@pytest.mark.parametrize(
    ("ansatz", "figures"),
    [
        (library.efficient_su2(100), (2**100, 2**101 - 2, True, False)),
        (library.real_amplitudes(60, reps=1), (2**60, 2**60 - 1, True, True)),
        (chain("XX", 50) + chain("Z", 50), (2**49, 50 * 49, False, False)),
        (w.multi_angle_qaoa(w.regular(40), 1).circuit, (2**39, 2**40 - 2, True, False)),
        (chain("ZY", 30) + chain("Y", 30), (2**30, 2**30 - 1, True, True)),
    ],
)
def test_a_named_algebra_answers_at_any_width(ansatz, figures):
    found = lg.reachable(ansatz, "Z0 Z1 + 2 X4 X5")
    assert (found.dimension, found.orbit_dimension, found.is_complete, found.is_real) == figures
    assert (found.lowest, found.is_attained) == (-3, found.is_complete)


def test_a_wide_sum_gets_a_bound():
    problem = w.hardware_efficient(100, 1)
    found = lg.reachable(problem.circuit, problem.observable + w.chain(100).sites("Z"))
    assert found.is_complete and not found.is_attained and "lower bound" in repr(found)
    assert found.lowest == -299


def test_a_torus_has_the_dimension_of_the_real_states_and_is_not_complete():
    found = lg.reachable(["Z0", "Z1", "Z0 Z1"], state="++")
    assert (found.dimension, found.orbit_dimension, found.is_complete) == (4, 3, False)


def test_a_real_ansatz_sees_only_the_real_part():
    assert lg.reachable(["Y"], "Z + Y").lowest == pytest.approx(-1)
    assert lg.reachable(["X + Z"], "Y").is_complete is False


def test_the_size_of_a_generator_does_not_matter():
    found = lg.reachable(["1e-9 X0 + 1e-9 X1", "1e7 Z0 Z1"], state="++")
    assert (found.dimension, found.orbit_dimension) == (2, 2)


def test_states_that_would_not_fit_in_memory_are_refused_before_they_are_made(monkeypatch):
    monkeypatch.setattr(random_layers, "MAX_TANGENT_AMPLITUDES", 2**18)
    lg.reachable(w.qaoa(w.ring(6), 1).circuit)  # It loads the kernels.
    tracemalloc.start()
    with pytest.raises(lg.LimitError, match="too many to follow"):
        lg.reachable(w.qaoa(w.ring(10), 1).circuit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 16 * 2**18


def test_refusals():
    with pytest.raises(lg.LimitError, match="past the limits"):
        lg.reachable(w.qaoa(w.regular(16), 1).circuit)
    with pytest.raises(lg.AccuracyError, match="gap"):
        lg.reachable(["X0 + 1e-11 X1", "Z0 + Z1 + Y0"])


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize(
    "problem",
    [
        w.uccsd(w.MOLECULES["H2"]),
        w.qaoa(w.ring(6), 1),
        w.Workload(library.real_amplitudes(5), w.z(5, 2)),
        w.Workload(lg.evolution_circuit(chain("XX", 5) + chain("Z", 5)), w.z(5, 2)),
    ],
)
def test_transpiling_changes_nothing(problem, level):
    gates = ["cz", "rz", "sx", "x"]
    compiled = transpile(problem.circuit, basis_gates=gates, optimization_level=level)
    found, expected = (lg.reachable(c, problem.observable) for c in (compiled, problem.circuit))
    assert astuple(found) == pytest.approx(astuple(expected))
