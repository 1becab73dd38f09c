"""A template that keeps the caller's own gates on the caller's own qubits.

A noise model attaches its errors to gate names, labels and qubit indices, so merging, recompiling
or renumbering would change the noise. Each angle of a gate becomes a slot of its own. The shift
rules still hold, since the noise after a gate does not depend on its angle.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    Barrier,
    Delay,
    Gate,
    Measure,
    Operation,
    Parameter,
    ParameterVector,
    library,
)
from qiskit.circuit.library import PauliEvolutionGate, UnitaryGate
from qiskit.transpiler import TranspilerError

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.reader import read_operation
from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES, standard_name
from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.circuits.synthesis.template import Slots, Template, exact_template
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.errors import InputError

_SYNTHESISED = (PauliEvolutionGate, UnitaryGate, library.HamiltonianGate)

_NOISELESS_LABEL = "liegen-noiseless"
"""A label that no noise model knows. Aer looks a gate's noise up by its label, if it has one."""


@dataclass(frozen=True)
class GateSet:
    """What a simulator does with gates.

    Attributes:
        native: The names of the gates that it runs as they are.
        basis: The gates into which others are compiled, so that they get those gates' noise.
        noisy: The names and labels that carry noise.
        own: The names of the gates that are not compiled, though its method may lack them. A
            device has none but its native ones.
    """

    native: frozenset[str]
    basis: tuple[str, ...]
    noisy: frozenset[str] = frozenset()
    own: frozenset[str] = frozenset()


def template_as_written(
    circuit: QuantumCircuit, measured: Iterable[int], gates: GateSet
) -> Template:
    """Return the instructions that are wired to the measured qubits, with slots for their angles.

    Noise acts on a gate's own qubits and keeps the trace, so the other instructions cannot matter.
    """
    writer = _Writer(circuit, gates)
    instructions = list(_decomposed(circuit, range(circuit.num_qubits), gates))
    for operation, qubits in _wired_to(instructions, set(measured)):
        writer.write(operation, qubits)
    return Template(writer.circuit, tuple(writer.slots))


def noiseless(circuit: QuantumCircuit, gates: GateSet) -> QuantumCircuit:
    """Return a circuit of standard gates in a form that the simulator runs without noise."""
    result = circuit.copy_empty_like()
    for item in _compiled(circuit, gates).data:
        result.append(_labelled(item.operation, _NOISELESS_LABEL), item.qubits)
    return result


Placed: TypeAlias = tuple[Operation, tuple[int, ...]]


def _decomposed(
    circuit: QuantumCircuit, places: Sequence[int], gates: GateSet, *, is_inside: bool = False
) -> Iterator[Placed]:
    """Yield the instructions, with composite gates decomposed."""
    finished: set[int] = set()
    for item in circuit.data:
        operation = item.operation
        qubits = tuple(places[circuit.find_bit(qubit).index] for qubit in item.qubits)
        if isinstance(operation, Measure):
            finished.update(qubits)
        if isinstance(operation, Barrier) or finished.intersection(qubits):
            continue
        if not _is_whole(operation, gates):
            yield from _decomposed(operation.definition, qubits, gates, is_inside=True)
        elif is_inside and isinstance(operation, UnitaryGate) and not _noise_key(operation, gates):
            # It is a composite's change of basis, which a device would have to compile too.
            alone = QuantumCircuit(len(qubits), name="basis change")
            alone.append(operation, alone.qubits)
            yield alone.to_gate(), qubits
        else:
            yield operation, qubits


def _wired_to(instructions: list[Placed], reached: set[int]) -> list[Placed]:
    kept = []
    for operation, qubits in reversed(instructions):
        if reached.intersection(qubits):
            reached.update(qubits)
            kept.append((operation, qubits))
    return kept[::-1]


def _is_elementary(operation: Operation) -> bool:
    return isinstance(operation, Delay) or standard_name(operation) is not None


def _is_whole(operation: Operation, gates: GateSet) -> bool:
    """Return whether an operation is one gate to the simulator, or has no exact definition."""
    if _is_elementary(operation) or _noise_key(operation, gates) is not None:
        return True
    if operation.name in gates.own or isinstance(operation, _SYNTHESISED):
        return True
    return getattr(operation, "definition", None) is None


def _noise_key(operation: Operation, gates: GateSet) -> str | None:
    """Return the label or name under which an operation has noise of its own.

    As in Aer, a label that the caller gave to a standard gate hides the gate's name.
    """
    label = getattr(operation, "label", None)
    name = standard_name(operation)
    keys = [label, operation.name, name]
    if name is not None and label not in (None, STANDARD_GATES[name].label):
        keys = [label]
    return next((key for key in keys if key in gates.noisy), None)


def _labelled(gate: Gate, label: str | None) -> Gate:
    gate = gate.to_mutable()
    gate.label = label
    return gate


def _compiled(circuit: QuantumCircuit, gates: GateSet) -> QuantumCircuit:
    """Translate gate by gate to the simulator's basis."""
    circuit = with_standard_gates(circuit)
    result = circuit.copy_empty_like()
    for item in circuit.data:
        kind = item.operation.base_class
        translation = _translation(kind, len(item.params), gates.basis)
        result.compose(translation.assign_parameters(item.params), item.qubits, inplace=True)
    result.global_phase = 0  # Aer cannot bind one that holds a parameter.
    return result


@cache
def _translation(kind: type, num_angles: int, basis: tuple[str, ...]) -> QuantumCircuit:
    gate = kind(*ParameterVector("angle", num_angles))
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    try:
        return transpile(circuit, basis_gates=list(basis), optimization_level=0)
    except TranspilerError:
        raise InputError(
            f"The simulator cannot run {gate.name}, and its gates ({', '.join(basis)}) cannot make "
            "it; write the circuit in those gates."
        ) from None


class _Writer:
    def __init__(self, source: QuantumCircuit, gates: GateSet) -> None:
        self.gates = gates
        self.columns = {p: k for k, p in enumerate(source.parameters)}
        self.circuit = QuantumCircuit(source.num_qubits)
        self.slots: list[Slots] = []
        self.names = ParameterVector("slot")

    def write(self, operation: Operation, qubits: tuple[int, ...]) -> None:
        name = standard_name(operation)
        key = _noise_key(operation, self.gates)
        is_dense = isinstance(operation, UnitaryGate) and "unitary" in self.gates.native
        if isinstance(operation, Delay):
            if operation.is_parameterized():
                raise InputError("A delay's duration is a parameter; bind it first.")
            self.circuit.append(operation, qubits)
        elif is_dense:
            matrix, label = operation.to_matrix(), operation.label or key
            self.circuit.append(UnitaryGate(matrix, label, check_input=False), qubits)
        elif name in self.gates.native:
            angles = [self._slot_for(operation, k) for k in range(len(operation.params))]
            label = operation.label or (key if key != name else None)
            self.circuit.append(operation.base_class(*angles, label=label), qubits)
        elif key is not None or (name or operation.name) in self.gates.own:
            # The gate acts without noise, and then an identity with its name brings the noise.
            self.circuit.compose(
                noiseless(self._exact(operation), self.gates), qubits, inplace=True
            )
            if key is not None:
                self.circuit.append(UnitaryGate(np.eye(2 ** len(qubits)), label=key), qubits)
        else:
            self.circuit.compose(
                _compiled(self._exact(operation), self.gates), qubits, inplace=True
            )

    def _new_slots(self, count: int) -> list[Parameter]:
        self.names.resize(len(self.names) + count)
        slots: list[Parameter] = self.names[len(self.names) - count :]
        return slots

    def _slot_for(self, gate: Gate, place: int) -> Parameter | float:
        """Return what stands for one of a standard gate's angles."""
        angle = Angle.of(gate.params[place], self.columns)
        if angle.is_constant:
            return angle.offset
        generator = _frequency_generator(gate.base_class, len(gate.params), place)
        rotation = Rotation(generator, angle)
        self.slots.append(Slots(rotation, len(self.names), np.ones(1), are_paulis=False))
        return self._new_slots(1)[0]

    def _exact(self, operation: Operation) -> QuantumCircuit:
        """Return an operation's exact circuit on its own qubits, with new slots."""
        steps = read_operation(operation, self.columns)
        template = exact_template(CircuitIR(operation.num_qubits, (), tuple(steps)))
        self.slots += [replace(own, start=own.start + len(self.names)) for own in template.slots]
        return template.circuit.assign_parameters(self._new_slots(template.circuit.num_parameters))


@cache
def _frequency_generator(kind: type, num_angles: int, place: int) -> PauliSum:
    """Return an operator whose gaps are the frequencies of a standard gate in one of its angles.

    An angle that drives several rotations has the sums of their gaps, as their generators do when
    they stand on qubits of their own.
    """
    angles = ParameterVector("angle", num_angles)
    gate = kind(*angles)
    steps = read_operation(gate, {angle: k for k, angle in enumerate(angles)})
    driven = [s for s in steps if isinstance(s, Rotation) and place in s.angle.derivatives]
    width = gate.num_qubits * len(driven)
    parts = [
        step.generator.placed(range(k * gate.num_qubits, width), width)
        * (step.angle.linear or {})[place]
        for k, step in enumerate(driven)
    ]
    return PauliSum.total(parts, width)
