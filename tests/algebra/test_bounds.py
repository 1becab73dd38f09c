import math

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from qiskit_liegen.algebra.algebra import algebra_from, algebra_of
from qiskit_liegen.algebra.closure.bounds import upper_bound
from qiskit_liegen.algebra.closure.leading_terms import leading_dimension
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.operators.convert import as_generators
from qiskit_liegen.support.errors import AtLeastError
from tests.twins import reference_rows
from tests.workloads import chain, complete, grid, hubbard, ising, qaoa, regular, ring, xxz


def bounds(work, *arguments, **keywords):
    with pytest.raises(AtLeastError) as refused:
        work(*arguments, **keywords)
    return refused.value.dimension, refused.value.at_most


def assert_bounded(generators):
    traceless = [g.traceless() for g in as_generators(generators) if g.traceless().terms]
    dimension = algebra_from(traceless, Limits()).dimension
    lower = leading_dimension(traceless, Limits(max_work=0.1))
    assert lower <= dimension <= upper_bound(traceless, Limits())


@pytest.mark.parametrize("row", reference_rows("algebras"), ids=lambda row: row["name"])
def test_bounds_hold_for_the_references(row):
    assert_bounded([SparsePauliOp.from_list(terms) for terms in row["generators"]])


@pytest.mark.parametrize("seed", range(30))
def test_bounds_hold_for_random_local_sums(seed):
    rng = np.random.default_rng(seed)
    graph = [chain(4), ring(4), complete(4)][seed % 3]
    letters = rng.choice(["XX", "YY", "ZZ", "XY", "ZX"], 3)
    assert_bounded([graph.bonds(*letters[:2]), graph.bonds(letters[2]) + graph.sites("Z")])


@pytest.mark.parametrize(
    "problem", [ising(ring(30), 1), ising(chain(30), 1), ising(grid(2, 3), 1), hubbard(4, 2)]
)
def test_a_refusal_brackets_the_true_dimension(problem):
    lower, upper = bounds(algebra_of, read_circuit(problem.circuit), Limits(max_work=0.004))
    assert lower <= lg.lie_algebra(problem.circuit).dimension <= upper


def test_symmetries_tighten_the_upper_bound():
    _, upper = bounds(lg.lie_algebra, qaoa(complete(30), 1).circuit, max_dimension=20)
    assert upper == math.comb(33, 3) - 1
    _, upper = bounds(lg.lie_algebra, xxz(chain(20), 1).circuit, max_dimension=20)
    assert upper == math.comb(40, 20) - 1


def test_the_identity_and_the_other_summands_count():
    ring_of_12 = [ring(12).bonds("ZZ"), ring(12).sites("X")]
    generators = [g.apply_layout(list(range(12)), 13) for g in ring_of_12]
    alone = bounds(lg.lie_algebra, generators, max_dimension=10)
    together = bounds(lg.lie_algebra, [*generators, "X12 + I", "Z12"], max_dimension=10)
    assert together == (alone[0] + 3, alone[1] + 4)


def test_tied_angles_have_no_lower_bound():
    circuit, tied = ising(ring(12), 1).circuit, QuantumCircuit(12)
    angle = Parameter("a")
    tied.compose(circuit.assign_parameters([angle, angle]), inplace=True)
    with pytest.raises(lg.LimitError, match="dimension at most 552"):
        lg.lie_algebra(tied, max_dimension=10)


def test_a_refusal_names_both_bounds():
    with pytest.raises(lg.LimitError, match=r"at least \d+ and at most 2\^39 − 2: .*max_dimension"):
        lg.lie_algebra(qaoa(regular(20), 1).circuit, max_dimension=20)


def test_counted_work_ends_a_closure_at_the_same_point_whatever_the_clock():
    reading = read_circuit(qaoa(regular(100), 1).circuit)
    found = [bounds(algebra_of, reading, Limits(max_work=0.3, max_seconds=s)) for s in (20, 2000)]
    assert found[0] == found[1] and found[0][0] > 200


def test_the_report_marks_both_bounds():
    problem = qaoa(regular(20), 1)
    found = lg.analyze(problem.circuit, problem.observable, max_seconds=0.3).to_dict()["algebra"]
    assert found["marks"] == {
        "dimension_at_least": "lower bound",
        "dimension_at_most": "upper bound",
    }
    assert 50 < found["dimension_at_least"] < found["dimension_at_most"] == 2**39 - 2
