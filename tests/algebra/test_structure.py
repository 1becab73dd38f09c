"""Bases, structure constants and projections, against dense matrices."""

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, random_hermitian, random_unitary

import qiskit_liegen as lg
from qiskit_liegen.operators.convert import as_generators
from tests.twins import chain, dense_closure, qaoa_generators

TURN = random_unitary(8, seed=0).data
TRIANGLE = qaoa_generators([(0, 1), (1, 2), (0, 2)], 3)
FAMILIES = {
    "free fermions": ["XII", "ZII", "ZZI", "ZIZ"],
    "copies of sp": ["IIIX", "IIXY", "IIZY", "IYIY", "IYZZ", "IZZI", "ZIIX"],
    "two components": ["X0", "Y0", "X1 + 1", "Z1", "Z2"],
    "twins": TRIANGLE,
    "ring": qaoa_generators([(q, (q + 1) % 5) for q in range(5)], 5),
    "identity tied to the centre": [TRIANGLE[0] + " + 2", TRIANGLE[1]],
    "sectors": [*chain("Z", 4), *(f"X{q} X{q + 1} + Y{q} Y{q + 1}" for q in range(3))],
    "blocks": [*chain("Z", 3), "Z0 Z1", "X0 X1 + Y0 Y1", "X1 X2 + Y1 Y2"],
    "dense": [TURN @ g.matrix() @ TURN.conj().T for g in as_generators(TRIANGLE)],
    "universal": [random_hermitian(4, seed=seed) for seed in range(2)],
}


def rows_of(operators, side):
    return np.array([op.to_matrix().ravel() / side**0.5 for op in operators]).reshape(-1, side**2)


def projected(rows, matrix):
    return ((rows.conj() @ matrix.ravel()).real @ rows).reshape(matrix.shape)


@pytest.fixture(params=FAMILIES)
def case(request):
    matrices = [g.matrix() for g in as_generators(FAMILIES[request.param])]
    return lg.lie_algebra(FAMILIES[request.param]), matrices, len(matrices[0])


def test_the_basis_is_orthonormal_and_spans_the_closure(case):
    algebra, matrices, side = case
    rows, expected = rows_of(algebra.basis(), side), dense_closure(matrices)
    assert len(rows) == len(expected) == algebra.dimension
    np.testing.assert_allclose(rows.conj() @ rows.T, np.eye(len(rows)), atol=1e-10)
    np.testing.assert_allclose(np.linalg.norm(rows.conj() @ expected.T, axis=0), 1, atol=1e-10)


def test_structure_constants(case):
    algebra, _, side = case
    basis = np.array([op.to_matrix() for op in algebra.basis()])
    products = basis[:, None] @ basis[None, :]
    expected = (
        np.tensordot(products - products.swapaxes(0, 1), basis.conj(), ([2, 3], [1, 2])) / side
    )
    np.testing.assert_allclose(1j * algebra.structure_constants().toarray(), expected, atol=1e-10)


def test_the_centre_and_the_ideals_split_the_algebra(case):
    algebra, matrices, side = case
    probe = random_hermitian(side, seed=1).data
    center = rows_of(algebra.center(), side)
    for element in center.reshape(-1, side, side):
        assert max(np.abs(g @ element - element @ g).max() for g in matrices) < 1e-10
    total = algebra.project_center(probe).to_matrix()
    np.testing.assert_allclose(total, projected(center, probe), atol=1e-10)
    for ideal in algebra.ideals:
        total = total + ideal.project(probe).to_matrix()
        for copy in range(ideal.multiplicity):
            rows = rows_of(ideal.basis(copy), side)
            np.testing.assert_allclose(rows.conj() @ rows.T, np.eye(ideal.dimension), atol=1e-10)
            piece = ideal.project(probe, copy).to_matrix()
            np.testing.assert_allclose(piece, projected(rows, probe), atol=1e-10)
            for bracket in (1j * (g @ piece - piece @ g) for g in matrices):
                np.testing.assert_allclose(projected(rows, bracket), bracket, atol=1e-9)
    np.testing.assert_allclose(total, projected(dense_closure(matrices), probe), atol=1e-10)
    np.testing.assert_allclose(total, algebra.project(probe).to_matrix(), atol=1e-10)


def test_membership(case):
    algebra, matrices, side = case
    probe = random_hermitian(side, seed=2).data
    inside = projected(dense_closure(matrices), probe)
    assert all(scale * inside in algebra for scale in (1e-9, 1, 1e9))
    if algebra.dimension < side**2:
        assert inside + 1e-6 * (probe - inside) not in algebra


def test_the_centre_share_is_not_the_trace():
    assert lg.lie_algebra(["X + I", "Y", "I"]).center_shares == (0, 0, None)
    assert lg.lie_algebra(["X0 + 2 Z1", "Y0", "Z2"]).center_shares == pytest.approx((0.8, 0, 1))
    assert SparsePauliOp("I") in lg.lie_algebra(["X + I", "Y"])
    assert "Z" not in lg.lie_algebra(["Z + I"])
