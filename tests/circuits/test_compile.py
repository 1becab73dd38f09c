"""`compile` and the multiplexed rotations, against Qiskit's `Statevector` and SciPy's `expm`."""

import io

import numpy as np
import pytest
from qiskit import QuantumCircuit, qpy, transpile
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap
from scipy.linalg import expm

import qiskit_liegen as lg
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.synthesis.counting import cx_count
from qiskit_liegen.circuits.synthesis.template import exact_template
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.running.backends import device_of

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
        cx(lg.compile(lg.evolution_circuit([generator]), state="r" * generator.num_qubits)) == count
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


def test_a_known_parity_may_reach_into_a_jordan_wigner_string():
    circuit = QuantumCircuit(5)
    circuit.ry(0.7, [0, 1, 3, 4])
    circuit.cx([3, 4], 2)
    generator = SparsePauliOp(["IIZZY", "ZZZZY"], [1, 0.4])
    expected = expm(-0.3j * generator.to_matrix()) @ Statevector(circuit).data
    assert_prepares(lg.compile(lg.evolution_circuit([generator]), [0.3], state=circuit), expected)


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


def test_gates_on_one_pair_merge_unless_qiskit_would_round_them():
    def ladder(angle):
        circuit = QuantumCircuit(3)
        circuit.ry(0.4, [0, 1, 2])
        circuit.cx(2, 0)
        circuit.rzz(angle, 1, 0)
        circuit.cx(1, 2)
        return circuit

    for angle, count in [(np.pi / 2, 3), (np.pi / 2 + 1e-5, 4)]:
        assert cx(lg.compile(ladder(angle))) == count
        assert_prepares(lg.compile(ladder(angle)), Statevector(ladder(angle)).data)
    deep = random_circuit(2, 30, seed=1)
    assert cx(lg.compile(deep)) <= 3
    assert_prepares(lg.compile(deep), Statevector(deep).data)


@pytest.mark.parametrize("seed", range(10))
def test_a_template_keeps_the_unitary_and_a_slot_for_each_string(seed):
    rng = np.random.default_rng(seed)
    generator = commuting_strings(rng, 4) if seed else DOUBLE
    template = exact_template(read_circuit(lg.evolution_circuit([generator])))
    slots = rng.normal(size=template.circuit.num_parameters)
    terms = as_operator(generator).traceless().terms
    moved = PauliSum(dict(zip(terms, slots / 2, strict=True)), 4)
    assert Operator(template.circuit.assign_parameters(slots)).equiv(expm(-1j * moved.matrix()))
    assert seed or cx(template.circuit) == 13


@pytest.mark.parametrize("seed", range(10))
def test_qiskit_opens_an_evolution_circuit_to_the_same_gates_with_the_phase(seed):
    generator = commuting_strings(np.random.default_rng(seed), 4) if seed else DOUBLE
    generator += SparsePauliOp("IIII", 0.7)
    circuit, expected = lg.evolution_circuit([generator]), expm(-0.3j * generator.to_matrix())
    opened = transpile(circuit, basis_gates=["u", "cx"], optimization_level=1)
    assert cx(opened) <= cx_count(as_operator(generator))
    stored = io.BytesIO()
    qpy.dump(circuit, stored)
    for form in (
        opened,
        circuit.decompose(),
        qpy.load(io.BytesIO(stored.getvalue()))[0].decompose(),
    ):
        assert Operator(form.assign_parameters([0.3])).data == pytest.approx(expected, abs=1e-10)


def on_its_own_qubits(compiled):
    """Return the state of the original qubits, having checked that all others end as |0⟩."""
    ends = compiled.layout.final_index_layout()
    used = {compiled.find_bit(qubit).index for item in compiled.data for qubit in item.qubits}
    order = [*ends, *(used - set(ends))]
    small = QuantumCircuit(len(order))
    for item in compiled.data:
        small.append(item.operation, [order.index(compiled.find_bit(q).index) for q in item.qubits])
    return Statevector(small).data[: 2 ** len(ends)]


@pytest.mark.parametrize("backend", ["fake_fez", "line"])
def test_on_a_device_the_state_is_where_the_layout_says(backend):
    one_way = CouplingMap.from_line(9, bidirectional=False)
    line = GenericBackendV2(9, ["ecr", "rz", "sx", "x"], coupling_map=one_way, seed=0)
    target = line.target if backend == "line" else device_of(backend).target
    rng = np.random.default_rng(3)
    generators = [PAIRED.apply_layout(q, 8) for q in ([0, 3, 2, 6], [5, 0, 6, 2], [3, 2, 5, 6])]
    circuit, angles = lg.evolution_circuit(generators), rng.normal(size=3)
    given = target if backend == "line" else backend
    expected = evolved("1+010+01", generators, angles)
    bound = lg.compile(circuit, angles, state="1+010+01", backend=given)
    free = lg.compile(circuit, state="1+010+01", backend=given)
    for compiled in (bound, free.assign_parameters(angles)):
        assert abs(np.vdot(on_its_own_qubits(compiled), expected)) == pytest.approx(1, abs=1e-8)
        for item in compiled.data:
            qubits = tuple(compiled.find_bit(qubit).index for qubit in item.qubits)
            assert target.instruction_supported(item.name, qubits)
    observable = SparsePauliOp(["ZIIIIIIZ", "IIIXIIII", "IZIIIZII"], [1, 2, 3])
    exact = Statevector(expected).expectation_value(observable).real
    stored = io.BytesIO()
    qpy.dump(bound, stored)
    (loaded,) = qpy.load(io.BytesIO(stored.getvalue()))
    assert lg.expectation(loaded, observable.apply_layout(loaded.layout)).value == pytest.approx(
        exact
    )


def test_idle_and_classical_qubits_take_no_couplers():
    generators = ["X0 Y4 Z2 - Y0 X4 Z2", "X4 Y3 Z1 - Y4 X3 Z1"]
    circuit = lg.evolution_circuit(generators)
    compiled = lg.compile(circuit, [0.3, 0.2], state="00111", backend="fake_manila")
    assert cx(compiled) == cx(lg.compile(circuit, [0.3, 0.2], state="00111")) <= 3
    classical = lg.compile(circuit, [0, 0], state="00111", backend="fake_manila")
    assert abs(on_its_own_qubits(classical)[0b00111]) == pytest.approx(1)


@pytest.mark.parametrize("backend", [None, "fake_guadalupe"])
def test_a_transpiled_circuit_keeps_its_original_qubits(backend):
    circuit = random_circuit(3, 4, seed=2)
    moved = transpile(
        circuit, device_of("fake_manila"), initial_layout=[4, 0, 2], seed_transpiler=0
    )
    found = on_its_own_qubits(lg.compile(moved, backend=backend))
    assert abs(np.vdot(found, Statevector(circuit).data)) == pytest.approx(1, abs=1e-8)


def test_what_does_not_fit_is_refused():
    with pytest.raises(lg.LimitError, match="6 qubits, but the device has 5"):
        lg.compile(QuantumCircuit(6), backend="fake_manila")
    with pytest.raises(lg.InputError, match="one set of weights"):
        lg.compile(lg.evolution_circuit("X"), [[1], [2]])


def test_a_rate_that_qiskit_would_drop_is_refused_without_values():
    circuit = lg.evolution_circuit("1e-18 Y")
    with pytest.raises(lg.AccuracyError, match="give values"):
        lg.compile(circuit)
    assert Statevector(lg.compile(circuit, [3e17])).probabilities()[1] == pytest.approx(
        np.sin(0.3) ** 2
    )
