"""The circuit IR written back as a Qiskit circuit, in the caller's own parameters."""

from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.circuit.library import PauliEvolutionGate

from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation
from qiskit_liegen.circuits.synthesis.template import NATIVE_ROTATIONS
from qiskit_liegen.operators.pauli import strings


def written_circuit(ir: CircuitIR) -> QuantumCircuit:
    """Return a circuit that reads as this. Parameters that no step takes are left out."""
    circuit = QuantumCircuit(ir.num_qubits)
    for step in ir.steps:
        gate = step.gate if isinstance(step, FixedGate) else _gate_of(step, ir)
        circuit.append(gate, step.qubits or (0,), copy=False)
    return circuit


def _gate_of(step: Rotation, ir: CircuitIR) -> Gate:
    angle = step.angle.in_terms_of(ir.parameters)
    if len(step.generator.terms) == 1:
        ((string, coefficient),) = step.generator.terms.items()
        letters = "".join(strings.letter(string, qubit) for qubit in step.qubits)
        if letters in NATIVE_ROTATIONS:
            rate = 2 * coefficient
            return NATIVE_ROTATIONS[letters](angle if rate == 1 else rate * angle)
    return PauliEvolutionGate(step.generator.restricted().to_qiskit(), angle)
