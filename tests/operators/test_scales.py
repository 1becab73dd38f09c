"""Coefficients near the ends of a float's range: right, or refused by name."""

import math

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

GENERATOR = SparsePauliOp(["XY", "IZ", "ZI"], [1, 1, 0.5])
OBSERVABLE = SparsePauliOp(["ZZ", "IZ", "XI"])


def circuit_of(generator):
    circuit = QuantumCircuit(2)
    circuit.ry(0.3, 0)
    circuit.append(PauliEvolutionGate(generator, Parameter("a")), [0, 1])
    circuit.ry(Parameter("b"), 1)
    return circuit


@pytest.mark.parametrize("size", [1e308, 1e-320])
@pytest.mark.parametrize(
    "call",
    [
        lambda s: lg.spectrum(f"{s} X + {s} X"),
        lambda s: lg.spectrum(np.array([[s, s], [s, -s]])),
        lambda s: lg.eta(f"I + {s} X"),
        lambda s: lg.lie_algebra([GENERATOR * s, "ZZ"]),
        lambda s: lg.evolution_circuit(GENERATOR * s),
        lambda s: lg.gradient(circuit_of(GENERATOR * s), OBSERVABLE, [1, 1]),
        lambda s: lg.expectation(circuit_of(GENERATOR), OBSERVABLE * s, [1, 1]),
        lambda s: lg.shift_rule([1e-320]),
    ],
)
def test_a_size_at_the_end_of_the_range_is_refused(call, size):
    with pytest.raises(lg.InputError, match="other units"):
        call(size)


@pytest.mark.parametrize("size", [1e290, 1e-290])
def test_an_algebra_does_not_depend_on_the_unit(size):
    fields, bonds = SparsePauliOp(["IIX", "IXI", "XII"]), SparsePauliOp(["IZZ", "ZZI", "ZIZ"])
    unit, scaled = (lg.lie_algebra([fields * s, bonds * s]) for s in (1, size))
    assert scaled.center_shares == pytest.approx(unit.center_shares)
    assert fields * size in scaled and SparsePauliOp("IIX", size) not in scaled
    for project in (lambda a: a.project, lambda a: a.ideals[0].project):
        assert (project(scaled)(fields * size) / size).equiv(project(unit)(fields))


def test_an_identity_part_that_dwarfs_the_rest():
    assert lg.lie_algebra(["1e100 I + 1e-100 X"]).dimension == 1
    with pytest.raises(lg.AccuracyError, match="identity part"):
        lg.lie_algebra(["1e300 I + 1e-10 X"])


@pytest.mark.parametrize("size", [2.0**900, 2.0**-900])
@pytest.mark.parametrize("shots", [None, 100])
def test_a_gradient_and_its_error_scale_with_one_generator(size, shots):
    unit, scaled = (
        lg.gradient(circuit_of(GENERATOR * s), OBSERVABLE, [0.3 / s, 0.2], shots=shots, seed=0)
        for s in (1, size)
    )
    assert scaled.value / [size, 1] == pytest.approx(unit.value)
    assert scaled.std_error / [size, 1] == pytest.approx(unit.std_error)
    found = lg.expectation(lg.evolution_circuit(GENERATOR * size), "IZ", [0.3 / size])
    assert found.value == pytest.approx(1 - 2 * 0.3**2, abs=0.04)  # To second order.


@pytest.mark.parametrize("backend", ["statevector", "contraction", "algebra", "aer"])
def test_a_gradient_that_overflows_is_refused(backend):
    with pytest.raises(lg.AccuracyError, match="overflows"):
        lg.gradient(circuit_of(GENERATOR * 1e200), OBSERVABLE * 1e200, [1e-200, 1], backend=backend)


def test_an_algebra_needs_no_limit_on_time_or_memory():
    unlimited = {"max_seconds": math.inf, "max_memory": math.inf}
    assert lg.lie_algebra(["X0 + X1 + X2", "Z0 Z1 + Z1 Z2"], **unlimited).name == "u(1) ⊕ su(3)"
