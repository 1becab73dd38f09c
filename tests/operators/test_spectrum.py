import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, random_clifford, random_hermitian, random_unitary

import qiskit_liegen as lg
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.spectra import commuting
from qiskit_liegen.operators.spectra.levels import common_divisor, sumset
from tests.twins import chain, random_sum


def distinct_eigenvalues(operator):
    values = np.linalg.eigvalsh(operator.to_matrix())
    return values[np.diff(values, prepend=-np.inf) > 1e-9]


def random_commuting(rng, width, terms):
    labels = ["".join(rng.choice(list("IZ"), width)) for _ in range(terms)]
    paulis = SparsePauliOp(labels).paulis.evolve(random_clifford(width, seed=rng))
    return SparsePauliOp(paulis, rng.integers(1, 4, terms))


@pytest.mark.parametrize("seed", range(30))
def test_agrees_with_dense_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    for operator in (random_sum(rng, 5, rng.integers(1, 7)), random_commuting(rng, 5, 8)):
        expected = distinct_eigenvalues(operator)
        np.testing.assert_allclose(lg.spectrum(operator).eigenvalues, expected, atol=1e-12)
        small = commuting.compressed(as_operator(operator))
        np.testing.assert_allclose(distinct_eigenvalues(small.to_qiskit()), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_the_sweep_agrees_with_dense_eigenvalues(seed, monkeypatch):
    monkeypatch.setattr(commuting, "_MAX_ENUMERATED_QUBITS", 0)
    operator = as_operator(random_commuting(np.random.default_rng(seed), 6, 11)).traceless()
    expected = distinct_eigenvalues(operator.to_qiskit())
    np.testing.assert_allclose(commuting.commuting_eigenvalues(operator), expected, atol=1e-12)


def test_a_hundred_qubits():
    field = lg.spectrum(" + ".join(chain("X", 100)))
    np.testing.assert_array_equal(field.eigenvalues, np.arange(-100, 101, 2))
    ring = lg.spectrum(" + ".join(chain("ZZ", 100, ring=True)))
    np.testing.assert_array_equal(ring.eigenvalues, np.arange(-100, 101, 4))
    np.testing.assert_array_equal(ring.gaps, np.arange(4, 201, 4))
    assert (field.scale, ring.scale, ring.width) == (2, 4, 200)


def test_wide_strings_of_small_rank():
    found = lg.spectrum(f"{'X' * 80} + Z0 + 2 Z1").eigenvalues
    np.testing.assert_allclose(
        found, distinct_eigenvalues(as_operator("XX + Z0 + 2 Z1").to_qiskit())
    )


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 1e9])
def test_results_scale_with_the_generator(scale):
    field = as_operator(" + ".join(chain("X", 4))).matrix()
    np.testing.assert_allclose(lg.spectrum(scale * field).gaps, scale * np.array([2, 4, 6, 8]))
    assert lg.spectrum(scale * field).scale == pytest.approx(2 * scale, rel=1e-12, abs=0)
    dense = random_hermitian(8, seed=1).data
    np.testing.assert_allclose(
        lg.spectrum(scale * dense).eigenvalues, scale * np.linalg.eigvalsh(dense)
    )
    assert lg.eta(scale * dense) == pytest.approx(abs(np.trace(dense)) / np.linalg.norm(dense))


def test_the_identity_part_costs_the_gaps_nothing():
    assert lg.spectrum("1e9 I + 1e-9 X0").gaps == pytest.approx([2e-9], abs=0)
    alone = lg.spectrum("3 II")
    assert (list(alone.eigenvalues), len(alone.gaps), alone.width, alone.scale) == ([3], 0, 0, None)


def test_common_divisors():
    assert lg.spectrum("Z0 + sqrt(2) Z1").scale is None
    assert lg.spectrum("0.1 Z0 + 0.2 Z1 + 0.35 Z2").scale == pytest.approx(0.1)
    assert common_divisor(0.1 * 3.0 ** np.arange(14)) == pytest.approx(0.1)
    rng = np.random.default_rng(0)
    assert sum(common_divisor(rng.random(3)) is not None for _ in range(500)) == 0


def test_large_commensurate_sums_match_listing_the_pairs():
    rng = np.random.default_rng(0)
    first, second = (np.unique(rng.integers(0, 50_000, 400)) for _ in range(2))
    expected = 0.1 * np.unique(np.add.outer(first, second))
    np.testing.assert_allclose(sumset([0.1 * first, 0.1 * second]), expected, atol=1e-9)


def test_eta():
    assert lg.eta("0.5*IY + II") == pytest.approx(2 / np.sqrt(1.25))
    assert lg.eta("XZ") == 0
    assert lg.eta("I", num_qubits=101) == pytest.approx(2**50.5)
    with pytest.raises(ValueError, match="zero"):
        lg.eta("0*X")


def test_spectra_past_the_limits_are_refused():
    with pytest.raises(lg.LimitError, match="do not commute"):
        lg.spectrum(" + ".join(chain("X", 30) + chain("Z", 30) + chain("ZZ", 30)))
    with pytest.raises(lg.LimitError, match="distinct values"):
        lg.spectrum(" + ".join(f"sqrt({q + 2.1}) Z{q}" for q in range(60)))


@pytest.mark.parametrize(
    ("offset", "dtype"), [(0, np.complex64), (1e6, complex), (1e9, complex), (30, np.complex64)]
)
@pytest.mark.parametrize("seed", range(5))
def test_a_matrix_keeps_its_gaps_under_its_own_round_off(offset, dtype, seed):
    basis = random_unitary(4, seed=seed).data if seed else np.eye(4)
    matrix = (basis * (offset + np.array([0, 1, 3, 3]))) @ basis.conj().T
    found = lg.spectrum(matrix.astype(dtype))
    assert found.gaps == pytest.approx([1, 2, 3], rel=1e-4)
    assert found.scale == pytest.approx(1, rel=1e-4)
    assert found.eigenvalues[0] == pytest.approx(offset, abs=1e-4)


def test_single_precision_invents_no_divisor():
    assert lg.spectrum(np.diag([0, 1, 2**0.5, np.pi]).astype(np.float32)).scale is None


@pytest.mark.parametrize("size", [2, 4, 16, 64])
def test_a_rounded_identity_has_no_gap(size):
    for seed in range(20):
        basis = random_unitary(size, seed=seed).data
        assert not len(lg.spectrum(3 * basis @ basis.conj().T).gaps)


@pytest.mark.parametrize("seed", range(20))
def test_the_search_for_a_divisor_ends_on_nearly_commensurate_values(seed):
    rng = np.random.default_rng(seed)
    values = np.arange(1, 40) + rng.normal(0, 4e-10, 39)
    divisor = common_divisor(values)
    assert divisor is None or divisor == pytest.approx(1)
