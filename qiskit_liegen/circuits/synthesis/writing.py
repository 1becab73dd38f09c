"""A reading written back as a Qiskit circuit, in the caller's own parameters."""

from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.circuit.library import PauliEvolutionGate

from qiskit_liegen.circuits.ir import FixedGate, Reading, Rotation
from qiskit_liegen.circuits.synthesis.template import NATIVE_ROTATIONS
from qiskit_liegen.operators.pauli import strings


def written_circuit(reading: Reading) -> QuantumCircuit:
    """Return a circuit that reads as this. Parameters that no step takes are left out."""
    circuit = QuantumCircuit(reading.num_qubits)
    for step in reading.steps:
        gate = step.gate if isinstance(step, FixedGate) else _gate_of(step, reading)
        circuit.append(gate, step.qubits or (0,), copy=False)
    return circuit


def _gate_of(step: Rotation, reading: Reading) -> Gate:
    angle = step.angle.in_terms_of(reading.parameters)
    if len(step.generator.terms) == 1:
        ((string, coefficient),) = step.generator.terms.items()
        letters = "".join(strings.letter(string, qubit) for qubit in step.qubits)
        if letters in NATIVE_ROTATIONS:
            rate = 2 * coefficient
            return NATIVE_ROTATIONS[letters](angle if rate == 1 else rate * angle)
    return PauliEvolutionGate(step.generator.restricted().to_qiskit(), angle)
