"""The numerical steps of a closure, each against a dense calculation or a known algebra."""

from itertools import combinations

import numpy as np
import pytest
from qiskit.quantum_info import random_hermitian, random_unitary
from scipy.linalg import block_diag, expm
from scipy.sparse import csr_array

import qiskit_liegen as lg
from qiskit_liegen.algebra.closure.exponential import apply_exponential, norm_bound
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.block_algebra import (
    BlockAlgebra,
    _difference_of_copies,
    free_sectors,
)
from qiskit_liegen.algebra.structure.closed_algebra import ClosedAlgebra
from qiskit_liegen.algebra.structure.roots import simple_ideals
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.ranks import clear_rank


def test_the_chebyshev_series_is_the_exponential():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(6, 6))
    matrix -= matrix.T
    times = np.array([0.0, 0.3, -2.0, 40.0])
    columns = rng.normal(size=(6, 4))
    sparse = csr_array(matrix)
    found = apply_exponential(sparse, norm_bound(sparse), times, columns)
    expected = [expm(time * matrix) @ column for time, column in zip(times, columns.T, strict=True)]
    assert np.abs(found.T - expected).max() < 1e-11


@pytest.mark.parametrize(("size", "names"), [(4, ["su(2)"] * 2), (7, ["so(7)"]), (8, ["so(8)"])])
def test_the_roots_name_antisymmetric_matrices(size, names):
    """so(7) has the rank and the dimension of sp(3), so only a root's length tells them apart."""
    units = np.eye(size)
    basis = np.array([np.outer(a, b) - np.outer(b, a) for a, b in combinations(units, 2)]) / 2**0.5

    def random_element(rng):
        vector = rng.normal(size=len(basis))
        element = np.tensordot(vector, basis, 1)
        return vector, np.einsum("aij,bij->ab", basis, element @ basis - basis @ element)

    found = simple_ideals(random_element, len(basis), Limits())
    assert [kind.name for kind, _ in found] == names


@pytest.mark.parametrize(("coupling", "sizes"), [(0, [3, 5]), (1e-8, None), (0.1, [8])])
def test_a_faint_coupling_between_sectors_is_not_taken_for_round_off(coupling, sizes):
    rng = np.random.default_rng(1)
    in_first = np.arange(8) < 3
    scale = np.where(np.equal.outer(in_first, in_first), 1, coupling)
    matrices = scale * (rng.normal(size=(3, 8, 8)) + 1j * rng.normal(size=(3, 8, 8)))
    sectors = free_sectors([PauliSum.from_matrix(m).traceless() for m in matrices], 1e-13)
    assert (sectors and sorted(sector.shape[-1] for sector in sectors)) == sizes


def three_blocks(second_of):
    """Return generators with a random 3 × 3 block, a function of it and a 2 × 2 one, rotated."""
    turn = random_unitary(8, seed=0).data
    pairs = [[random_hermitian(size, seed=10 * k + size).data for size in (3, 2)] for k in range(3)]
    blocks = [block_diag(a, second_of(a, k), b) for k, (a, b) in enumerate(pairs)]
    return [PauliSum.from_matrix(turn @ block @ turn.conj().T).traceless() for block in blocks]


@pytest.mark.parametrize(
    ("second_of", "shapes"),
    [
        (lambda a, k: a, [(1, 8, 2), (2, 8, 3)]),
        (lambda a, k: a + 1e-9 * (k == 2) * a.T, None),
        (lambda a, k: -a.T, None),
    ],
    ids=["a copy", "nearly a copy", "the dual"],
)
def test_only_true_copies_of_a_sector_are_joined(second_of, shapes):
    sectors = free_sectors(three_blocks(second_of), 1e-13)
    assert (sectors and sorted(sector.shape for sector in sectors)) == shapes


def test_copies_must_agree_in_more_than_their_levels():
    """A block and its transpose have the same levels, and couplings of the same sizes."""
    matrix = random_hermitian(3, seed=0).data
    sector = np.eye(6).reshape(2, 3, 6).transpose(0, 2, 1)
    assert _difference_of_copies(block_diag(matrix, matrix), sector) == 0
    assert _difference_of_copies(block_diag(matrix, matrix.T), sector) > 0.1


def test_copies_of_a_sector_give_what_the_closure_gives():
    generators = three_blocks(lambda a, k: a)
    blocks = BlockAlgebra(generators, free_sectors(generators, 1e-13), Limits())
    closed = ClosedAlgebra(generators, Limits())
    operator = PauliSum.from_matrix(random_hermitian(8, seed=99).data).traceless()
    assert (
        (blocks.dimension, blocks.center_dimension)
        == (closed.dimension, closed.center_dimension)
        == (12, 1)
    )
    for index, kind in enumerate(blocks.simple):
        expected = closed.project(operator, closed.simple.index(kind)).matrix()
        basis = blocks.ideal_basis(index, 0)
        assert np.allclose(blocks.project(operator, index).matrix(), expected)
        assert np.allclose(sum(b.dot(operator) * b.matrix() for b in basis), expected)
    central = [sum(c.dot(operator) * c.matrix() for c in p.center()) for p in (blocks, closed)]
    assert np.allclose(*central)


def test_a_rank_needs_a_gap():
    assert clear_rank(np.array([1, 1e-5, 1e-14]), "It", 1e-10) == 2
    for doubtful in ([1, 1e-8], [1, 1e-5, 5e-11]):
        with pytest.raises(lg.AccuracyError):
            clear_rank(np.array(doubtful), "It", 1e-10)
