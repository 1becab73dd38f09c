"""Instructions that stand for a state's amplitudes."""

from collections.abc import Mapping, Sequence

from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Instruction, Operation, Parameter
from qiskit.circuit.library import PauliEvolutionGate

from qiskit_liegen.circuits.amplitudes import Amplitudes
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.support.arguments import Array

_ENCODING = "ParameterizedInitialize"
"""The instruction of qiskit-machine-learning's `raw_feature_vector`, which normalises its data."""


class StateGate(Gate):
    """A gate that takes |0…0⟩ to a vector. Its definition is worked out only if it is asked for."""

    def __init__(self, vector: Array) -> None:
        super().__init__("state", len(vector).bit_length() - 1, [])
        self.vector = vector

    def _define(self) -> None:
        body = QuantumCircuit(self.num_qubits)
        amplitudes = Amplitudes(tuple(range(self.num_qubits)), self.vector)
        for generator, angle in amplitudes.turns(self.num_qubits):
            if not generator.qubits:
                body.global_phase = -angle.offset
                continue
            gate = PauliEvolutionGate(generator.restricted().to_qiskit(), angle.offset)
            body.append(gate, generator.qubits, copy=False)
        self.definition = body


def is_encoding(operation: Operation) -> bool:
    """Return whether an operation is an amplitude encoding of parameters."""
    return bool(operation.name == _ENCODING and operation.is_parameterized())


def encoded(
    operation: Operation, qubits: Sequence[int], index: Mapping[Parameter, int]
) -> Amplitudes:
    """Return the state of an amplitude encoding, given the index of each parameter."""
    entries = tuple(Angle.of(entry, index) for entry in operation.params)
    return Amplitudes(tuple(qubits), entries=entries)


def with_opaque_encodings(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit as QPY can hold it. An encoding raises when asked for its definition."""
    copied = circuit.copy()
    for position, item in enumerate(circuit.data):
        if item.name == _ENCODING and is_encoding(item.operation):
            opaque = Instruction(_ENCODING, len(item.qubits), 0, item.params)
            copied.data[position] = item.replace(operation=opaque)
    return copied
