"""The search for permutations of qubits, against enumeration and known groups."""

import math
from itertools import combinations, permutations, product

import numpy as np
import pytest

from qiskit_liegen.algebra.closure import symmetry
from qiskit_liegen.algebra.closure.symmetry import Symmetry
from qiskit_liegen.operators.convert import as_generators
from qiskit_liegen.operators.pauli.gf2 import Span
from tests import workloads as w


def order(found):
    return len(found.permutations) * math.prod(math.factorial(len(own)) for own in found.twins)


def of_graph(graph):
    return Symmetry(as_generators([graph.bonds("ZZ"), graph.sites("X")]), graph.size)


@pytest.mark.parametrize("seed", range(30))
def test_the_group_is_that_of_enumeration(seed):
    rng = np.random.default_rng(seed)
    move, texts = rng.permutation(6), []
    for _ in range(rng.integers(1, 3)):
        qubits = rng.choice(6, rng.integers(1, 4), replace=False)
        letters, terms = rng.choice(list("XZZ"), len(qubits)), []
        for _ in range(60):  # A multiple of the permutation's order.
            terms.append(" ".join(map("{}{}".format, letters, qubits)))
            qubits = move[qubits]
        texts.append(" + ".join(terms))
    operators, marks = as_generators(texts, num_qubits=6), [0, 0, 0, 0, 0, seed % 2]
    group = {
        p
        for p in permutations(range(6))
        if all(g.placed(p, 6) == g for g in operators) and [marks[q] for q in p] == marks
    }
    found = Symmetry(operators, 6, marks)
    assert set(map(tuple, found.permutations.tolist())) <= group
    assert order(found) == len(group)


def shrikhande():
    steps = [(0, 1), (1, 0), (1, 1)]
    cells = product(range(4), range(4), steps)
    return w.Graph.of(16, [(4 * a + b, (a + c) % 4 * 4 + (b + d) % 4) for a, b, (c, d) in cells])


def triangles_and_hexagon():
    cycles = [(0, 3), (3, 6), (9, 3)]
    return w.Graph.of(12, [(at + k, at + (k + 1) % n) for at, n in cycles for k in range(n)])


@pytest.mark.parametrize(
    ("graph", "size"),
    [(w.ring(60), 120), (w.grid(7, 7), 8), (shrikhande(), 192), (triangles_and_hexagon(), 72 * 12)],
)
def test_graphs_have_their_known_groups(graph, size):
    assert order(of_graph(graph)) == size


def test_a_search_that_runs_out_of_work_leaves_a_subgroup(monkeypatch):
    sizes = set()
    for work in range(0, 200_000, 10_000):
        monkeypatch.setattr(symmetry, "_MAX_VISITED_LETTERS", work)
        group = set(map(tuple, of_graph(w.ring(20)).permutations.tolist()))
        assert {tuple(a[q] for q in b) for a in group for b in group} == group
        sizes.add(len(group))
    assert sizes == {1, 2, 40}


def test_spin_adapted_excitations_keep_the_exchange_of_spins():
    # Jordan-Wigner strings within each spin's block of 6 qubits go over into each other.
    circuit = w.spin_adapted_uccsd(w.MOLECULES["LiH"]).circuit
    operators = [item.operation.operator for item in circuit.data if item.operation.params]
    found = Symmetry(as_generators(operators), 12)
    assert [*range(6, 12), *range(6)] in found.permutations.tolist()


def test_twins_are_sought_only_among_neighbours(monkeypatch):
    class Counted(set):
        lookups = 0

        def __contains__(self, term):
            Counted.lookups += 1
            return super().__contains__(term)

    coloured = symmetry._coloured_terms
    monkeypatch.setattr(symmetry, "_coloured_terms", lambda given: Counted(coloured(given)))
    assert symmetry.twin_classes(as_generators([w.ring(300).bonds("ZZ")]), 300) == []
    assert Counted.lookups < 10 * 300


def test_a_chain_of_bonds_is_reduced_in_few_steps():
    span = Span(3 << k for k in range(200))
    assert all(row & 1 for row in span)  # Each row leads straight to the first qubit.
    assert all((1 << a | 1 << b) in span for a, b in combinations(range(0, 201, 50), 2))
    assert 1 << 200 not in span
