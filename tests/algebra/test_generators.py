from itertools import combinations

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, random_hermitian, random_unitary

import qiskit_liegen as lg
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.closed_algebra import ClosedAlgebra
from qiskit_liegen.operators.convert import as_generators
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.support.errors import AccuracyError
from tests.twins import (
    chain,
    dense_closure,
    qaoa_generators,
    random_label,
    random_sum,
    reference_rows,
)

ROWS = reference_rows("algebras")
SMALL = [row for row in ROWS if row["num_qubits"] <= 5 and row["dimension"] < 130]


def generators_of(row):
    return [SparsePauliOp.from_list(terms) for terms in row["generators"]]


def assert_matches(algebra, row):
    assert (algebra.dimension, algebra.center_dimension) == (
        row["dimension"],
        row["center_dimension"],
    )
    assert algebra.dimension == algebra.center_dimension + sum(
        i.dimension * i.multiplicity for i in algebra.ideals
    )
    if row["simple_ideals"] is not None:
        assert sorted([i.name, i.multiplicity] for i in algebra.ideals) == sorted(
            row["simple_ideals"]
        )


def h(a, b):
    return f"X{a} X{b} + Y{a} Y{b} + Z{a} Z{b}"


def ring(width):
    return qaoa_generators([(q, (q + 1) % width) for q in range(width)], width)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_reference(row):
    assert_matches(lg.lie_algebra(generators_of(row)), row)


@pytest.mark.parametrize("row", SMALL, ids=lambda row: row["name"])
def test_the_answer_does_not_depend_on_how_generators_are_written(row):
    rng, width, plain = (
        np.random.default_rng(len(row["name"])),
        row["num_qubits"],
        generators_of(row),
    )
    scaled = [g * 10 ** rng.uniform(-9, 9) for g in plain + plain[:2]]
    noisy = [
        SparsePauliOp(g.paulis, g.coeffs * (1 + 1e-15 * rng.normal(size=len(g)))) for g in scaled
    ]
    places = rng.choice(np.arange(60, 140), width, replace=False).tolist()
    turn = random_unitary(2**width, seed=rng).data
    for generators in (
        [noisy[k] for k in rng.permutation(len(noisy))],
        [g + random_sum(rng, width) * (1e-15 * abs(g.coeffs).max()) for g in scaled],
        [g.apply_layout(places, 140) for g in noisy],
        [turn @ g.to_matrix() @ turn.conj().T for g in scaled],
    ):
        assert_matches(lg.lie_algebra(generators), row)


@pytest.mark.parametrize(
    ("generators", "dimension", "center"),
    [
        ([h(q, q + 1) for q in range(5)], 129, 1),
        ([h(0, 1), f"{h(1, 2)} + {h(2, 3)}"], 12, 1),
        ([h(3, 2), f"{h(2, 1)} + {h(1, 0)}"], 12, 1),
        (["X0", "X1", h(0, 1)], 5, 2),
        (["Z0 Z1 + Z1 Z2", "X0 + X1 + X2"], 9, 1),
        (["XXX", "YYY", "ZIZ", "IZI", "IIZ"], 13, 1),
        (["IIX", "IXY", "IZY", "YIY", "YZZ", "ZZI"], 36, 0),
        (["XII", "ZII", "ZZI", "ZIZ"], 12, 0),
        ([f"0.1*({text})" for text in ring(20)], 59, 2),
    ],
)
def test_failures_of_other_tools(generators, dimension, center):
    algebra = lg.lie_algebra(generators)
    assert (algebra.dimension, algebra.center_dimension) == (dimension, center)


def enumerated(labels):
    generators = [strings.from_label(label) for label in labels]
    found = list(dict.fromkeys(generators))
    known = set(found)
    for a in found:
        new = {(a[0] ^ b[0], a[1] ^ b[1]) for b in generators if strings.anticommute(a, b)} - known
        found += new
        known |= new
    return known


@pytest.mark.parametrize("seed", range(10))
def test_the_classifier_agrees_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        width = int(rng.integers(1, 6))
        labels = [random_label(rng, width) for _ in range(rng.integers(1, 10))]
        algebra, expected = lg.lie_algebra(labels), enumerated(labels)
        assert algebra.dimension == len(expected)
        assert {strings.from_label(b.paulis[0].to_label()) for b in algebra.basis()} == expected
        probe = random_label(rng, width)
        assert (probe in algebra) == (strings.from_label(probe) in expected)


@pytest.mark.parametrize("seed", range(40))
def test_the_classifier_and_the_roots_give_the_same_names(seed):
    rng = np.random.default_rng(seed)
    labels = [random_label(rng, 4) for _ in range(rng.integers(4, 9))]
    closed = ClosedAlgebra(as_generators(labels), Limits())
    expected = {ideal.name: ideal.multiplicity for ideal in lg.lie_algebra(labels).ideals}
    assert {kind.name: kind.copies for kind in closed.simple} == expected


@pytest.mark.parametrize("seed", range(60))
def test_random_sums_agree_with_a_dense_closure(seed):
    rng = np.random.default_rng(seed)
    labels = [
        [random_label(rng, 3) for _ in range(rng.integers(1, 4))] for _ in range(rng.integers(1, 4))
    ]
    generators = [
        SparsePauliOp([*g, "III"], [*rng.integers(1, 3, len(g)), rng.random() < 0.2])
        for g in labels
    ]
    assert lg.lie_algebra(generators).dimension == len(
        dense_closure([g.to_matrix() for g in generators])
    )


@pytest.mark.parametrize(
    ("generators", "name", "kind"),
    [
        (["X + I", "Y"], "u(1) ⊕ su(2)", "reductive"),
        (["X + 1e9 I", "Y"], "u(1) ⊕ su(2)", "reductive"),
        (["Z + I"], "u(1)", "abelian"),
        (["Z + I", "Z - I"], "2 u(1)", "abelian"),
        (["II"], "u(1)", "abelian"),
        (["0*X"], "0", "abelian"),
        (["X", "Y", "Z"], "su(2)", "simple"),
        (["X0", "Z0", "X1", "Z1"], "2 su(2)", "semisimple"),
        (chain("X", 100) + chain("Y", 100) + chain("ZZ", 100), "su(2^100)", "simple"),
        (chain("Z", 200) + chain("XX", 200), "so(400)", "simple"),
        (
            [f"X{q} {s} Y{q}" for q in range(40) for s in "+-"] + chain("ZZ", 40),
            "su(2^40)",
            "simple",
        ),
        (
            [" + ".join(chain("XX", 40) + chain("YY", 40)), " + ".join(chain("Z", 40))],
            "2 u(1)",
            "abelian",
        ),
        (ring(100), "2 u(1) ⊕ 99 su(2)", "reductive"),
        ([random_hermitian(128, seed=seed) for seed in range(2)], "u(1) ⊕ su(128)", "reductive"),
    ],
)
def test_names(generators, name, kind):
    algebra = lg.lie_algebra(generators)
    assert (algebra.name, algebra.kind) == (name, kind)
    assert name in repr(algebra) and "Lie algebra" in algebra._repr_html_()


def test_an_exceptional_algebra():
    """g2 is what so(7) keeps of the octonions' product."""
    form = np.zeros((7, 7, 7))
    for q in range(7):
        line = [q, (q + 1) % 7, (q + 3) % 7]
        for a, b, c in (line, line[1:] + line[:1], line[2:] + line[:2]):
            form[a, b, c], form[b, a, c] = 1, -1
    generators = []
    for matrix in np.random.default_rng(0).normal(size=(2, 7, 7)):
        matrix = matrix - matrix.T
        matrix -= np.einsum("abc,dec,de->ab", form, form, matrix) / 6
        generators.append(np.pad(1j * matrix, (0, 1)))
    assert lg.lie_algebra(generators).name == "g2"


def test_the_complete_graph_of_twenty():
    algebra = lg.lie_algebra(qaoa_generators(combinations(range(20), 2), 20))
    assert (algebra.dimension, algebra.center_dimension) == (871, 1)
    expected = [("su(11)", 1), *((f"su({size})", 2) for size in range(10, 1, -1))]
    assert [(ideal.name, ideal.multiplicity) for ideal in algebra.ideals] == expected
    assert all(g in algebra for g in algebra.generators) and "X0" not in algebra
    with pytest.raises(lg.LimitError, match="max_memory"):
        algebra.basis()


@pytest.mark.parametrize("size", 10.0 ** np.arange(-12, 0))
def test_a_perturbation_is_seen_or_refused(size):
    cost, mixer = ring(4)
    try:
        dimension = lg.lie_algebra([f"{cost} + {size} Z0 Z1", mixer]).dimension
    except AccuracyError:
        assert size < 1e-3
    else:
        assert dimension == lg.lie_algebra([f"{cost} + 0.3 Z0 Z1", mixer]).dimension > 11


def test_a_stated_tolerance_admits_noisy_input():
    rng = np.random.default_rng(0)
    noisy = [
        g.matrix() + 1e-8 * random_hermitian(16, seed=rng).data for g in as_generators(ring(4))
    ]
    noisy = [matrix - np.trace(matrix) / 16 * np.eye(16) for matrix in noisy]
    assert lg.lie_algebra(noisy, tolerance=1e-6).name == "2 u(1) ⊕ 3 su(2)"


def test_limits_say_what_is_known_and_can_be_raised():
    with pytest.raises(lg.LimitError, match=r"dimension at least 5\d.*max_dimension=50"):
        lg.lie_algebra(ring(30), max_dimension=50)
    with pytest.raises(lg.LimitError, match=r"dimension at least.*max_seconds"):
        lg.lie_algebra(ring(30), max_seconds=1e-9)
    with pytest.raises(lg.LimitError, match=r"dimension at least.*max_memory"):
        lg.lie_algebra(ring(30), max_memory=1000)
    huge = lg.lie_algebra(chain("X", 30) + chain("Y", 30) + chain("ZZ", 30))
    assert huge.dimension == 4**30 - 1
    for work in (huge.basis, huge.structure_constants, huge.ideals[0].basis):
        with pytest.raises(lg.LimitError, match=r"2\^60 − 1"):
            work()
