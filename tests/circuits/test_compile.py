"""`compile` and the multiplexed rotations, against Qiskit's `Statevector` and SciPy's `expm`."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.linalg import expm

import qiskit_liegen as lg
from qiskit_liegen.circuits.synthesis.counting import cx_count
from qiskit_liegen.operators.convert import as_operator

SINGLE = SparsePauliOp(["XY", "YX"], [1, -1])
PAIRED = SINGLE ^ SparsePauliOp(["XX", "YY"])
DOUBLE = SparsePauliOp(
    ["XXXY", "XXYX", "XYXX", "YXXX", "YYYX", "YYXY", "YXYY", "XYYY"], [1, 1, -1, -1, -1, -1, 1, 1]
)
Z = SparsePauliOp("Z")


def cx(circuit):
    return circuit.count_ops().get("cx", 0)


def assert_prepares(compiled, expected):
    assert all(item.name == "cx" or len(item.qubits) == 1 for item in compiled.data)
    assert all(item.is_standard_gate() for item in compiled.data)
    assert abs(np.vdot(Statevector(compiled).data, expected)) == pytest.approx(1, abs=1e-11)


def evolved(label, generators, angles):
    state = Statevector.from_label(label).data
    for generator, angle in zip(generators, angles, strict=True):
        state = expm(-1j * angle * generator.to_matrix()) @ state
    return state


def exchanges(rng, width, count):
    shapes = [SINGLE, SINGLE ^ Z, PAIRED, PAIRED, PAIRED, DOUBLE, Z ^ PAIRED ^ Z]
    chosen = [shapes[k] for k in rng.integers(len(shapes), size=count)]
    return [g.apply_layout(rng.permutation(width)[: g.num_qubits].tolist(), width) for g in chosen]


def commuting_strings(rng, width):
    flips = rng.integers(2, size=(2, width)) * (rng.random((2, 1)) < 0.8)
    kept = []
    for _ in range(rng.integers(1, 14)):
        letters = flips[rng.integers(2)] + 2 * rng.integers(2, size=width)
        string = SparsePauliOp("".join("IXZY"[k] for k in letters), rng.normal())
        if all(string.paulis[0].commutes(other.paulis[0]) for other in kept):
            kept.append(string)
    return sum(kept).simplify()


@pytest.mark.parametrize(
    ("generator", "count"),
    [
        (SINGLE, 2),
        (SparsePauliOp(["XX", "YY"]), 2),
        (SparsePauliOp(["ZZ", "XX", "YY"]), 3),
        (SINGLE ^ Z, 4),
        (PAIRED, 9),
        (DOUBLE, 13),
        (Z ^ DOUBLE ^ Z ^ Z, 19),
        (SparsePauliOp("XYZXY"), 8),
    ],
)
def test_exchanges_take_their_known_counts_on_any_qubits(generator, count):
    rng = np.random.default_rng(0)
    for _ in range(8):
        placed = generator.apply_layout(rng.permutation(9)[: generator.num_qubits].tolist(), 9)
        assert cx_count(as_operator(placed[rng.permutation(len(placed))])) == count
    assert (
        cx(lg.compile(lg.evolution_circuit([generator]), state="+" * generator.num_qubits)) == count
    )


@pytest.mark.parametrize(("generator", "state", "count"), [(SINGLE, "01", 1), (DOUBLE, "0011", 3)])
def test_an_exchange_on_a_basis_state_is_a_fan_out(generator, state, count):
    compiled = lg.compile(lg.evolution_circuit([Z ^ generator]), [0.1], state="1" + state)
    assert cx(compiled) == count
    assert_prepares(compiled, evolved("1" + state, [Z ^ generator], [0.1]))


@pytest.mark.parametrize("seed", range(40))
def test_any_commuting_strings_are_exact_and_never_cost_more_than_ladders(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.integers(2, 7))
    generators = [commuting_strings(rng, width) for _ in range(4)]
    for generator in generators:
        weights = (generator.paulis.x | generator.paulis.z).sum(axis=1)
        assert cx_count(as_operator(generator)) <= 2 * np.maximum(weights - 1, 0).sum()
    label, angles = "".join(rng.choice(list("0101+r"), width)), rng.normal(size=4)
    compiled = lg.compile(lg.evolution_circuit(generators), angles, state=label)
    assert_prepares(compiled, evolved(label, generators, angles))


@pytest.mark.parametrize("seed", range(20))
def test_exchanges_keep_the_state_and_the_callers_parameters(seed):
    rng = np.random.default_rng(seed)
    generators = exchanges(rng, 6, int(rng.integers(2, 14)))
    label, angles = "".join(rng.permutation(list("000111"))), rng.normal(size=len(generators))
    circuit = lg.evolution_circuit(generators)
    compiled = lg.compile(circuit, state=label)
    assert cx(compiled) < sum(cx_count(as_operator(generator)) for generator in generators)
    bound = compiled.assign_parameters(
        dict(zip(circuit.parameters, angles, strict=True)), strict=False
    )
    assert_prepares(bound, evolved(label, generators, angles))


@pytest.mark.parametrize("seed", range(15))
def test_any_standard_gates_keep_the_state(seed):
    circuit = random_circuit(4, 5, max_operands=3, seed=seed)
    assert_prepares(lg.compile(circuit), Statevector(circuit).data)


@pytest.mark.parametrize("terms", [["XXI", "IYZ", "ZZZ", "IIX"], ["XXII", "IXXI", "IIXX", "IZII"]])
def test_non_commuting_terms_have_no_trotter_error(terms):
    generator = SparsePauliOp(terms, [0.3, 1, -0.7, 0.5])
    circuit = QuantumCircuit(generator.num_qubits)
    circuit.append(PauliEvolutionGate(generator, 0.8), circuit.qubits)
    label = "1+r0"[: generator.num_qubits]
    assert_prepares(lg.compile(circuit, state=label), evolved(label, [generator], [0.8]))
