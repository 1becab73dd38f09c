"""The numerical steps of a closure, each against a dense calculation or a known algebra."""

from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.sparse import csr_array

import qiskit_liegen as lg
from qiskit_liegen.algebra.closure.exponential import apply_exponential, norm_bound
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.block_algebra import free_sectors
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
    assert (sectors and sorted(sector.shape[1] for sector in sectors)) == sizes


def test_a_rank_needs_a_gap():
    assert clear_rank(np.array([1, 1e-5, 1e-14]), "It", 1e-10) == 2
    for doubtful in ([1, 1e-8], [1, 1e-5, 5e-11]):
        with pytest.raises(lg.AccuracyError):
            clear_rank(np.array(doubtful), "It", 1e-10)
