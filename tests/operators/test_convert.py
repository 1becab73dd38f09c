import numpy as np
import pytest
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator, Pauli, PauliList, SparseObservable, SparsePauliOp

import qiskit_liegen as lg
from qiskit_liegen.operators.convert import as_generators, as_operator

SUM = SparsePauliOp(["YX", "II"], [0.5, -2])


@pytest.mark.parametrize(
    "form",
    [
        SUM,
        SparseObservable.from_sparse_pauli_op(SUM),
        Operator(SUM),
        SUM.to_matrix(),
        SUM.to_matrix().astype(np.complex64),
        SUM.to_matrix().tolist(),
        SUM.to_matrix() + 1e-16 * np.triu(np.ones((4, 4))),
        SparsePauliOp(["YX", "II", "YX"], [0.25 + 1e-17j, -2, 0.25]),
        "0.5*YX - 2*II",
        "0.5 X0 Y1 - 2",
        "-2 I + x0y1/2",
        "5e-1 yx − 2 ii",
        "0.5 * (X(0) @ Y(1)) + -2.0 * I(0)",
        "0.5 * (PauliX(wires=[0]) @ PauliY(wires=[1])) - 2 * I([0, 1])",
        "(0.5+0j) [X0 Y1] +\n(-2+0j) []",
        "(0.5) [X0 Y1] + (-2) [I0]",
        "1/2 Y⊗X - sqrt(4) I⊗I",
        "0.5·X₀Y₁ – 2",
        "0.5 X_0 Y_1 + 0.1 Z0 + 0.2 Z0 - 0.3 Z0 - 2",
    ],
)
def test_every_form_is_the_same_operator(form):
    (operator,) = as_generators(form)
    assert len(operator.terms) == 2
    np.testing.assert_allclose(operator.matrix(), SUM.to_matrix(), atol=1e-15)


def test_projectors_and_signs():
    np.testing.assert_allclose(as_operator(SparseObservable("1")).matrix(), np.diag([0, 1]))
    np.testing.assert_allclose(as_operator(Pauli("-Y")).matrix(), -Pauli("Y").to_matrix())


def test_lists_and_widths():
    assert [g.num_qubits for g in as_generators(["Z0", "X3"])] == [4, 4]
    assert [g.num_qubits for g in as_generators(["Z0", "XXX"])] == [3, 3]
    assert as_generators("Z0", num_qubits=70)[0].num_qubits == 70
    assert len(as_generators(PauliList(["XX", "ZI"]))) == 2
    assert len(as_generators(np.array([np.eye(2)] * 3))) == 3
    assert len(as_generators(label for label in ["X", "Y"])) == 2


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([], "empty"),
        ("", "empty"),
        (np.array([[0, 1], [0, 0]]), "not Hermitian"),
        (1e-12 * np.array([[0, 1], [0, 0]]), "not Hermitian"),
        (SparsePauliOp("X", 1e-12j), "not Hermitian"),
        (SparsePauliOp(["I", "X"], [1e12, 1j]), "not Hermitian"),
        (np.array([[np.nan, 0], [0, 1]]), "NaN"),
        (SparsePauliOp("X", np.nan), "NaN"),
        ("1e999 X", "infinite"),
        (np.eye(3), "shape"),
        (["X", "XX"], "width"),
        (["XX", "Z5"], "width"),
        (SparsePauliOp(["X"], np.array([Parameter("a")], object)), "unbound"),
        (None, "NoneType"),
        ("XX + Z", "mixes labels"),
        ("XX + Z2", "outside"),
        ("X0 Y0", "twice"),
        ("X 0", "missing before 0"),
        ("XX YY", "sign is missing"),
        ("XX 0.5 YY", "missing before 0.5"),
        ("0,5 XX", "decimals"),
        ("XX +", "ends"),
        ("(XX", "not closed"),
        ("XA", "'XA'"),
        ("iXX", "ambiguous"),
        ("(1+2i) X0", "ambiguous"),
        ("X0²", "²"),
        ("X0.5", "X0"),
        ("3", "no Pauli"),
        ("X/0", "zero"),
        ("(" * 500 + "X" + ")" * 500, "nests"),
        ("__import__('os')", "not expected"),
    ],
)
def test_bad_input_names_its_cause(bad, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        as_generators(bad)
    assert isinstance(caught.value, lg.LiegenError)


@pytest.mark.parametrize("huge", ["Z" + "9" * 5000, " ".join(f"(X{q}+Z{q})" for q in range(40))])
def test_huge_text_is_a_limit(huge):
    with pytest.raises(lg.LimitError):
        as_operator(huge)
