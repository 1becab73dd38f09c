from itertools import combinations

import numpy as np
import pytest
import rustworkx as rx
from qiskit.circuit.library import qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from qiskit_liegen.algebra.classification.splitting import Splitter
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.closed_algebra import ClosedAlgebra
from qiskit_liegen.operators.convert import as_generators
from tests.twins import dense_closure, random_label
from tests.workloads import Graph, erdos_renyi, qaoa, regular, ring


def maxcut(graph):
    return [graph.bonds("ZZ"), graph.sites("X")]


def pieces(generators, **limits):
    scaled = [g * (1 / g.norm) for g in as_generators(generators)]
    return Splitter(Limits(**limits)).split(scaled)


def connected_graphs(size):
    """One of each isomorphism class. Each is a smaller connected graph with one more node."""
    if size == 1:
        return [Graph.of(1, [])]
    found = []
    for smaller in connected_graphs(size - 1):
        for count in range(1, size):
            for neighbours in combinations(range(size - 1), count):
                graph = rx.PyGraph()
                graph.extend_from_edge_list([*smaller.edges, *((q, size - 1) for q in neighbours)])
                if not any(rx.is_isomorphic(graph, other) for other in found):
                    found.append(graph)
    return [Graph.of(size, graph.edge_list()) for graph in found]


def assert_agrees_with_closure(generators):
    closed = ClosedAlgebra(as_generators(generators), Limits(progress=False))
    algebra = lg.lie_algebra(generators, progress=False)
    assert algebra.dimension == closed.dimension
    assert algebra.center_dimension == closed.center_dimension
    for piece in pieces(generators):  # Also those of a partial split, which the answer hides.
        inside = closed.overlap(piece) + np.sum(closed.center_coordinates(piece) ** 2)
        assert inside == pytest.approx(piece.norm**2, rel=1e-9)


@pytest.mark.parametrize(("size", "count"), [(2, 1), (3, 2), (4, 6), (5, 21), (6, 112)])
def test_splitting_agrees_with_closure_on_connected_graphs(size, count):
    graphs = connected_graphs(size)
    assert len(graphs) == count
    for graph in graphs[:: 16 if size == 6 else 1]:
        assert_agrees_with_closure(maxcut(graph))


@pytest.mark.parametrize("seed", range(12))
def test_integer_weights_and_fields_agree_with_closure(seed):
    rng = np.random.default_rng(seed)
    terms = [("ZZ", pair) for pair in combinations(range(4), 2)] + [("Z", [q]) for q in range(4)]
    weights = rng.choice([0, 0, 0, 0.1, 0.2, -0.3], len(terms))
    cost = SparsePauliOp.from_sparse_list([(*t, w) for t, w in zip(terms, weights, strict=True)], 4)
    assert_agrees_with_closure([cost, ring(4).sites("X")])


@pytest.mark.parametrize("seed", range(60))
def test_any_commuting_sum_splits_others_into_elements(seed):
    rng = np.random.default_rng(seed)
    acting = SparsePauliOp(random_label(rng, 3))
    for _ in range(6):
        term = SparsePauliOp(random_label(rng, 3), rng.integers(1, 4))
        if acting.paulis.commutes(term.paulis[0]).all():
            acting += term
    generators = [acting, SparsePauliOp([random_label(rng, 3) for _ in range(4)])]
    matrices = [generator.to_matrix() for generator in generators]
    dimension = len(dense_closure(matrices))
    assert len(dense_closure(matrices + [p.matrix() for p in pieces(generators)])) == dimension
    assert lg.lie_algebra(generators).dimension == dimension


def test_a_large_random_graph_has_the_algebra_of_its_terms():
    assert lg.lie_algebra(maxcut(erdos_renyi(200, 0.5))).name == "2 su(2^199)"


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("graph", [regular(100).weighted(), erdos_renyi(40, 0.5)])
def test_circuits_with_and_without_fields(graph, depth):
    size = graph.size
    algebra = lg.lie_algebra(qaoa(graph, depth).circuit)
    assert (algebra.name, algebra.is_upper_bound) == (f"2 su(2^{size - 1})", False)
    qubo = graph.bonds("ZZ") + 0.5 * graph.sites("Z")
    assert lg.lie_algebra(qaoa_ansatz(qubo, reps=depth)).name == f"su(2^{size})"


def test_a_part_that_does_not_split_is_closed_beside_one_that_does():
    weighted = {(a + 12, b + 12): w for (a, b), w in regular(20).weighted().edges.items()}
    graph = Graph(32, dict.fromkeys(ring(12).edges, 3.0) | weighted)
    assert lg.lie_algebra(maxcut(graph)).name == "2 u(1) ⊕ 2 su(2^19) ⊕ 11 su(2)"


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("difference", "tolerance", "count"),
    [(0, 1e-13, 2), (1e-15, 1e-13, 2), (1e-9, 1e-13, 2), (1e-5, 1e-13, 4), (1e-5, 1e-9, 2)],
)
def test_near_frequencies_do_not_split(scale, difference, tolerance, count):
    fields = SparsePauliOp(["ZI", "IZ"], [scale, scale * (1 + difference)])
    assert len(pieces([fields, "X0 + X1"], tolerance=tolerance)) == count


def test_noise_does_not_become_a_generator():
    cost, mixer = maxcut(regular(20).weighted())
    noise = SparsePauliOp.from_sparse_list([("Z", [0], 1e-15)], 20)
    assert lg.lie_algebra([cost + noise, mixer]).name == "2 su(2^19)"


def test_the_deep_variance_of_a_graph_that_splits():
    problem = qaoa(regular(20).weighted(), 2)
    size = 2**19  # The state is in one of two sectors, and any state there is as likely.
    expected = np.sum(problem.observable.coeffs.real**2) / (size + 1)
    found = lg.deep_variance(problem.circuit, problem.observable)
    assert found.variance == pytest.approx(expected)
