import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Instruction, Parameter, ParameterVector, library
from qiskit.circuit.random import random_clifford_circuit
from qiskit.quantum_info import Operator, SparseObservable, SparsePauliOp, random_clifford

import qiskit_liegen as lg
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import Rotation, phase_distance, unitary
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.cone import active_qubits, light_cone
from tests.twins import STANDARD_GATES, random_circuit, random_sum, ring_cost, true_value

A, B = Parameter("a"), Parameter("b")
MIXED = SparsePauliOp(["XI", "ZZ", "II"], [0.7, 0.4, 0.3])


def assert_reads_as_itself(circuit, reading=None):
    reading = reading or read_circuit(circuit)
    values = np.random.default_rng(1).uniform(0.2, 2, (1, circuit.num_parameters))
    steps = [
        Rotation(s.generator, Angle(offset=s.angle.at(values)[0])) if isinstance(s, Rotation) else s
        for s in reading.steps
    ]
    expected = Operator(circuit.assign_parameters(values[0])).data
    assert phase_distance(unitary(steps, range(circuit.num_qubits)), expected) < 1e-9


def alone(operation):
    circuit = QuantumCircuit(max(operation.num_qubits, 1))
    circuit.append(operation, circuit.qubits[::-1][: operation.num_qubits])
    return circuit


def composite():
    circuit = QuantumCircuit(2, global_phase=A / 3)
    circuit.h(0)
    circuit.p(A, 0)
    circuit.cx(0, 1)
    circuit.rx(B, 1)
    return circuit.to_gate()


@pytest.mark.parametrize("gate", STANDARD_GATES, ids=lambda gate: gate.name)
def test_standard_gates_plain_partly_bound_and_controlled(gate):
    angles = list(ParameterVector("t", len(gate.params)))
    assert_reads_as_itself(alone(gate.base_class(*angles)))
    assert_reads_as_itself(alone(gate.base_class(*angles[:1], *[0.37] * (len(angles) - 1))))
    if gate.num_qubits:
        assert_reads_as_itself(
            alone(gate.base_class(*angles).control(1, ctrl_state=0, annotated=True))
        )
        assert_reads_as_itself(
            alone(gate.base_class(*angles).control(2, ctrl_state=1, annotated=False))
        )


@pytest.mark.parametrize(
    "operation",
    [
        library.PauliEvolutionGate(MIXED, A),
        library.PauliEvolutionGate(MIXED, 0.8),
        library.PauliEvolutionGate([MIXED, SparsePauliOp("YY")], A * B),
        library.PauliEvolutionGate(SparseObservable("+1"), A),
        library.PauliEvolutionGate(MIXED, A).control(1),
        library.HamiltonianGate(MIXED.to_matrix(), A),
        library.MCPhaseGate(A, 3),
        library.MCXGate(4),
        library.PermutationGate([2, 0, 1]),
        library.QFTGate(3),
        library.StatePreparation([0.6, 0, 0, 0.8j]),
        library.CXGate(ctrl_state=0),
        random_clifford(3, seed=1),
        composite().control(1, annotated=False),
        composite().control(2, ctrl_state=2, annotated=True),
        composite().inverse(annotated=True),
        composite().power(-2, annotated=True).control(1, annotated=True),
    ],
    ids=lambda operation: operation.name,
)
def test_other_operations(operation):
    assert_reads_as_itself(alone(operation))


@pytest.mark.parametrize(
    "circuit",
    [
        library.efficient_su2(3),
        library.excitation_preserving(3, mode="fsim"),
        library.zz_feature_map(3),
        library.qaoa_ansatz(ring_cost(4), reps=2),
        library.pauli_two_design(3, seed=1),
        *(random_circuit(np.random.default_rng(seed), 3, 14, count=2) for seed in range(25)),
    ],
)
def test_circuits_before_and_after_merging(circuit):
    assert_reads_as_itself(circuit)
    assert_reads_as_itself(circuit, merge_shared(read_circuit(circuit)))


def test_a_one_parameter_gate_is_one_rotation():
    assert len(read_circuit(alone(library.XXPlusYYGate(A, 0.4))).steps) == 1
    assert len(merge_shared(read_circuit(library.qaoa_ansatz(ring_cost(8), reps=2))).rotations) == 4


def test_the_light_cone_passes_commuting_gates():
    reading = read_circuit(library.qaoa_ansatz(ring_cost(100)))
    observable = reading.observable("Z10 Z11")
    assert active_qubits(light_cone(reading, observable).steps, observable) == [9, 10, 11, 12]


def test_final_measurements_are_ignored():
    circuit = QuantumCircuit(2, 2)
    circuit.rx(A, 0)
    circuit.measure(0, 0)
    circuit.h(1)
    circuit.measure_all()
    assert lg.expectation(circuit, "Z0", [0.3]).value == pytest.approx(np.cos(0.3))


def test_what_is_not_unitary_is_refused_by_name():
    measured, reset, branching, opaque = (QuantumCircuit(1, 1) for _ in range(4))
    measured.measure(0, 0)
    measured.x(0)
    reset.h(0)
    reset.reset(0)
    with branching.if_test((0, 1)):
        branching.x(0)
    opaque.append(Gate("mystery", 1, [0.3]), [0])
    trotterised = alone(library.PauliEvolutionGate(MIXED, A)).to_gate().control(1, annotated=False)
    for circuit, name in [
        (measured, "Mid-circuit measurement"),
        (reset, "reset"),
        (branching, "if_else"),
        (opaque, "no definition"),
        (alone(library.RVGate(A, 0.1, 0.2)), "no definition"),
        (alone(trotterised), "Trotter"),
    ]:
        with pytest.raises(ValueError, match=name):
            read_circuit(circuit)


def test_the_light_cone_follows_clifford_gates():
    circuit = QuantumCircuit(3)
    circuit.rz(Parameter("unseen"), [0, 1, 2])
    circuit.cx([0, 1], [1, 2])
    reading = read_circuit(circuit)
    cone = light_cone(reading, reading.observable("Z2"))
    assert (len(cone.steps), cone.rotations) == (2, [])


@pytest.mark.parametrize("seed", range(40))
def test_the_light_cone_of_clifford_circuits_keeps_the_value(seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(4)
    circuit.u(0.3, 0.5, 0.7, range(4))
    for k in range(6):
        circuit.compose(random_clifford_circuit(4, 3, seed=rng), inplace=True)
        getattr(circuit, rng.choice(["rx", "ry", "rz"]))(Parameter(f"t{k}"), int(rng.integers(4)))
    observable, values = random_sum(rng, 4, 1 + seed % 2), rng.uniform(0, 6, 6)
    found = lg.expectation(circuit, observable, values).value
    assert found == pytest.approx(true_value(circuit, observable, values), abs=1e-12)


def test_amplitude_encodings_of_other_entries_have_other_digests():
    def digest_of(entries):
        circuit = QuantumCircuit(1)
        circuit.append(Instruction("ParameterizedInitialize", 1, 0, entries), [0])
        return read_circuit(circuit).digest()

    (a, b), (same_a, same_b) = ParameterVector("x", 2), ParameterVector("x", 2)
    assert len({digest_of(entries) for entries in ([a, b], [b, a], [a, 2 * b])}) == 3
    assert digest_of([a, b]) == digest_of([same_a, same_b])
