"""The statevector engine's use of symmetry, realness and structure, against sparse matrices."""

from itertools import combinations

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.sparse.linalg import expm_multiply

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.ladders import without_ladders
from qiskit_liegen.engines import choice
from qiskit_liegen.engines.contraction import engine as contraction
from qiskit_liegen.engines.statevector import engine, listed, products, sector
from qiskit_liegen.engines.statevector.operations import pauli_operator
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.pauli.flips import flips_of
from tests import workloads


def random_strings(rng, width, count, letters="IXYZ"):
    labels = ["".join(rng.choice(list(letters), width)) for _ in range(count)]
    return SparsePauliOp(labels, rng.normal(size=count))


def checked(state, generators, observable, rng):
    """Compare a value and a gradient with the adjoint method on matrices; return the evolution."""
    circuit, angles = QuantumCircuit(len(state)), rng.normal(size=len(generators))
    for generator, angle in zip(generators, ParameterVector("t", len(angles)), strict=True):
        circuit.append(PauliEvolutionGate(generator, angle), circuit.qubits)
    matrices = [generator.to_matrix(sparse=True) for generator in generators]
    vector = Statevector.from_label(state).data
    for angle, matrix in zip(angles, matrices, strict=True):
        vector = expm_multiply(-1j * angle * matrix, vector)
    pair = np.column_stack([vector, observable.to_matrix(sparse=True) @ vector])
    value, gradient = np.vdot(*pair.T).real, []
    for angle, matrix in zip(angles[::-1], matrices[::-1], strict=True):
        gradient.insert(0, 2 * np.vdot(pair[:, 1], matrix @ pair[:, 0]).imag)
        pair = expm_multiply(1j * angle * matrix, pair)
    prepared = lg.prepare(circuit, observable, state=state, backend="statevector")
    tolerance = 1e-13 * np.abs(observable.coeffs).sum()
    np.testing.assert_allclose(prepared([angles] * 2).value, value, rtol=0, atol=tolerance)
    np.testing.assert_allclose(prepared.gradient(angles).value, gradient, rtol=0, atol=tolerance)
    ((simulation, _),) = prepared.engine.parts
    return simulation.evolution


@pytest.mark.parametrize("width", [1, 2, 5, 7, 11, 12])
def test_diagonal_sums_of_any_length(width):
    rng = np.random.default_rng(width)
    cost, other = (random_strings(rng, width, count, "IZ") * 0.1 for count in (90, 3))
    mixers = [workloads.chain(width).sites(letter) for letter in "YX"]
    checked("+" * width, [cost, mixers[0], other, cost * 0.3, mixers[1]], cost + mixers[0], rng)


def test_a_large_phase_does_not_round_off_a_small_one():
    circuit = lg.evolution_circuit(["Z0", "Z0 Z1", "Z1 Z2"])
    values = np.array([2.0**26, 0.3, -(2.0**25)])
    signs = 1 - 2 * (np.bitwise_count(np.arange(8)[:, None] & [1, 3, 6]) & 1).astype(int)
    expected = np.exp(-1j * signs * values).prod(axis=1) / 8**0.5
    np.testing.assert_allclose(lg.statevector(circuit, values, state="+++"), expected, atol=1e-14)


def test_an_empty_sum_is_zero():
    zero = as_operator("X0").subset([])
    assert not pauli_operator(zero, 1).times(np.ones((1, 2), complex)).any()


@pytest.fixture
def always_tapers(monkeypatch):
    monkeypatch.setattr(engine, "_LEAST_TAPERED_QUBITS", 0)


@pytest.mark.parametrize("seed", range(20))
def test_conserved_strings_remove_qubits(seed, always_tapers):
    rng, width = np.random.default_rng(seed), 5
    state = "".join(rng.choice(list("01+-rl"), width))
    letters = state.translate(str.maketrans("01+-rl", "ZZXXYY"))
    masks = [[1, 1, 0, 1, 0], [0, 1, 1, 0, 1], [0, 0, 0, 1, 1]][: 1 + seed % 3]
    conserved = ["".join(np.where(mask, list(letters), "I")) for mask in masks]
    candidates = random_strings(rng, width, 20 << len(masks))
    kept = [own for own in candidates if all(own.paulis[0].commutes(s) for s in conserved)]
    observable = random_strings(rng, width, 60) + SparsePauliOp(conserved)
    assert checked(state, kept[:14], observable, rng).size <= 2 ** (width - len(masks))


@pytest.mark.parametrize(
    ("field", "state", "size"), [(0, "+-++++", 32), (1e-9, "+-++++", 64), (0, "+0++++", 64)]
)
def test_a_flip_is_used_only_if_it_holds_exactly(field, state, size, always_tapers):
    graph = workloads.complete(6).weighted()
    cost, mixer = graph.bonds("ZZ") + field * workloads.z(6, 2), graph.sites("X")
    observable = cost + graph.sites("Z")
    assert checked(state, [cost, mixer] * 2, observable, np.random.default_rng(0)).size == size


def test_a_state_that_is_nearly_symmetric_is_not_tapered(always_tapers):
    graph, start = workloads.complete(4), QuantumCircuit(4)
    start.h(range(4))
    start.ry(1e-9, 0)
    circuit, values = qaoa_ansatz(graph.bonds("ZZ"), 2, start), [0.3, 0.5, 0.7, 0.2]
    expected = Statevector(circuit.assign_parameters(values)).expectation_value(graph.sites("Z"))
    found = lg.expectation(circuit, graph.sites("Z"), values, backend="statevector").value
    assert abs(expected) > 1e-11 and found == pytest.approx(expected.real, rel=1e-3, abs=0)


def test_an_observable_that_breaks_the_symmetry_is_zero(always_tapers):
    graph = workloads.complete(4)
    generators = [graph.bonds("ZZ"), graph.sites("X")]
    assert checked("++++", generators, graph.sites("Z"), np.random.default_rng(0)).size == 8


def test_ladders_of_cx_become_one_generator():
    cost = random_strings(np.random.default_rng(0), 6, 12, "IZZ").simplify()
    ir = merge_shared(without_ladders(read_circuit(qaoa_ansatz(cost, 2))))
    assert len(ir.steps) == 6 + 4
    assert ir.rotations[0].generator.terms.keys() == as_operator(cost).terms.keys()


def excitation(width, modes, phase=1j):
    """Return phase·T + h.c., where T moves particles from the later half of the modes."""
    product = SparsePauliOp("I" * width, phase)
    for place, mode in enumerate(modes):
        sign = -1 if 2 * place < len(modes) else 1
        terms = [("Z" * mode + p, range(mode + 1), c) for p, c in (("X", 0.5), ("Y", 0.5j * sign))]
        product = product.dot(SparsePauliOp.from_sparse_list(terms, width))
    return (product + product.adjoint()).simplify(atol=1e-16)


@pytest.mark.parametrize(
    ("phase", "dtype"), [(1j, float), (1j + 1e-9, complex), (1, complex)], ids=str
)
@pytest.mark.parametrize("is_compiled", [False, True])
def test_amplitudes_are_real_only_if_every_gate_is(phase, dtype, is_compiled, monkeypatch):
    if is_compiled:  # Small sectors then take the paths of large ones.
        monkeypatch.setattr(sector, "_LEAST_COMPILED_STATES", 0)
        monkeypatch.setattr(listed, "_MOST_FUSED_PAIRS", 5)
        monkeypatch.setattr(listed, "_PAIRS_IN_A_BLOCK", 4)
    rng = np.random.default_rng(0)
    modes = [(2, 0), (3, 1), (6, 4), (7, 5), (2, 7, 1, 4), (2, 1), (6, 5), (3, 0), (7, 4)]
    generators = [excitation(8, own) for own in modes] * 2 + [excitation(8, (3, 6, 0, 5), phase)]
    observable = SparsePauliOp.from_list(workloads.MOLECULES["H4"]["hamiltonian"])
    evolution = checked("00110011", generators, observable + random_strings(rng, 8, 200), rng)
    assert (evolution.size, evolution.dtype) == (36, dtype)


def test_a_long_diagonal_sum_in_a_sector(monkeypatch):
    monkeypatch.setattr(sector, "_LEAST_COMPILED_STATES", 0)
    rng, mixer = np.random.default_rng(0), workloads.ring(10).layers()
    mixers = [workloads.Graph.of(10, layer).bonds("XX", "YY") for layer in mixer]
    cost = random_strings(rng, 10, 30, "IZ") * 0.2
    assert checked("0101010101", [*mixers, cost] * 5, cost + mixers[0], rng).size == 252


@pytest.mark.parametrize("seed", range(8))
def test_a_product_of_halves_acts_as_the_matrix_does(seed, monkeypatch):
    monkeypatch.setattr(products, "WORTH_A_THREAD", 1e-6 if seed & 4 else 1)
    rng, dtype = np.random.default_rng(seed), float if seed & 1 else complex
    halves = (range(0, 14, 2), range(1, 14, 2)) if seed & 2 else (range(7), range(7, 14))
    first, second = (
        [sum(1 << q for q in own) for count in counts for own in combinations(half, count)]
        for half, counts in zip(halves, ((2, 3, 4), (1,)), strict=True)
    )
    states = rng.permutation(np.add.outer(first, second).ravel())[:-100]
    operator = as_operator(random_strings(rng, 14, 300, "IIIIIIIZZXY"))
    matrix = sector.Sector(len(states), states).matrix(flips_of(operator))
    vectors = rng.normal(size=(3, len(states), 2)) @ [1, 1j]
    if dtype is float:
        matrix, vectors = matrix.real, vectors.real.copy()
    found = products.product_operator(operator, states, dtype).times(vectors)
    np.testing.assert_allclose(found, (matrix @ vectors.T).T, rtol=0, atol=1e-12)


def test_states_that_are_far_from_a_product_keep_their_matrix():
    states = np.random.default_rng(0).choice(2**20, 100, replace=False)
    assert products.product_operator(as_operator("X0 X19"), states, float) is None


def test_a_deep_circuit_does_not_plan_every_cone_or_a_large_subspace(monkeypatch):
    def unreachable(*arguments, **options):
        raise AssertionError

    def refused(task, max_dimension):
        assert max_dimension < 5000
        raise lg.LimitError("Too many.")

    monkeypatch.setattr(contraction, "cones_of_terms", unreachable)
    monkeypatch.setattr(choice, "algebra_engine", refused)
    workload = workloads.qaoa(workloads.complete(16).weighted(), 6)
    assert lg.prepare(workload.circuit, workload.observable).engine.method == "statevector"
