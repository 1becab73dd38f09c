"""The circuit IR compiled once, so that each Pauli rotation has an angle of its own.

These angles, the slots, are computed from the caller's parameters outside the circuit. That makes
shared and nonlinear parameters ordinary, and lets a shift rule move any single rotation.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import or_

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Origin, Rotation
from qiskit_liegen.circuits.synthesis.eigenbasis import cheapest_eigenbasis, check_gate_count
from qiskit_liegen.circuits.synthesis.gate_lists import Listed, into_z, inverted, write
from qiskit_liegen.circuits.synthesis.network import write_network
from qiskit_liegen.circuits.synthesis.rotations import multiplexed
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

NATIVE_ROTATIONS = {
    "X": library.RXGate,
    "Y": library.RYGate,
    "Z": library.RZGate,
    "XX": library.RXXGate,
    "YY": library.RYYGate,
    "ZZ": library.RZZGate,
}


@dataclass(frozen=True, eq=False)
class Slots:
    """The slots of one rotation: slot `start + j` is `rates[j]` times the rotation's angle.

    Attributes:
        are_paulis: Whether each slot turns one Pauli string, as exp(−i·slot·P/2).
    """

    rotation: Rotation
    start: int
    rates: Array
    are_paulis: bool

    @property
    def turns(self) -> list[Rotation]:
        """For each slot, a rotation with its frequencies, as noise between them would leave."""
        if not self.are_paulis:
            return [self.rotation]
        return [
            Rotation(PauliSum({(0, 1): rate / 2}, 1), self.rotation.angle)
            for rate in self.rates.tolist()
        ]

    @property
    def columns(self) -> Array:
        """The indices of the slots."""
        return self.start + np.arange(len(self.rates))


@dataclass(frozen=True, eq=False)
class Template:
    """A circuit whose parameters are slots, and the rotations that they belong to."""

    circuit: QuantumCircuit
    slots: tuple[Slots, ...]
    origin: Origin | None = None

    def angles(self, rows: Array) -> Array:
        """Return the slots' values for rows of the caller's parameter values."""
        angles = AngleMap([group.rotation for group in self.slots], rows.shape[1]).at(rows)
        counts = np.array([len(group.rates) for group in self.slots], int)
        rates = np.concatenate([np.zeros(0), *(group.rates for group in self.slots)])
        values: Array = np.repeat(angles, counts, axis=1) * rates
        return values


def exact_template(ir: CircuitIR) -> Template:
    """Compile to standard gates and dense unitaries, with no Trotter error.

    With G = V·D·V† and D a sum of commuting strings, exp(−iaG) is V†, one rotation for each string
    of D, and V.
    """
    bases = {
        step: cheapest_eigenbasis(step.generator) for step in ir.steps if isinstance(step, Rotation)
    }
    check_gate_count(bases[step] for step in ir.steps if isinstance(step, Rotation))
    count = sum(len(bases[step].commuting.traceless().terms) for step in ir.rotations)
    angles = ParameterVector("slot", count)
    start = 0
    writer = _Writer(ir.num_qubits)
    slots = []
    for step in ir.steps:
        if isinstance(step, FixedGate):
            writer.fixed(step)
            continue
        terms = bases[step].commuting.traceless().terms
        for change in bases[step].changes:
            writer.fixed(change.inverse())
        for gates, qubits in bases[step].runs:
            writer.run(gates, qubits)
        if step.is_fixed:
            writer.commuting({string: 2 * c * step.angle.offset for string, c in terms.items()})
        else:
            writer.commuting({string: angles[start + k] for k, string in enumerate(terms)})
        for change in bases[step].changes:
            writer.fixed(change)
        for gates, qubits in bases[step].runs:
            writer.run(inverted(gates), qubits)
        if terms and not step.is_fixed:
            slots.append(Slots(step, start, 2 * np.array(list(terms.values())), are_paulis=True))
            start += len(terms)
    return Template(writer.circuit, tuple(slots), ir.origin)


class _Writer:
    def __init__(self, num_qubits: int) -> None:
        self.circuit = QuantumCircuit(num_qubits)
        self.open_dense: dict[int, tuple[int, FixedGate]] = {}

    def fixed(self, step: FixedGate) -> None:
        """Append a gate. A dense gate merges into one just before it on the same qubits."""
        position, last = self.open_dense.get(step.qubits[0], (0, None))
        if step.kind is None and last is not None and last.qubits == step.qubits:
            step = FixedGate.from_matrix(step.matrix @ last.matrix, step.qubits)
            self.circuit.data[position] = self.circuit.data[position].replace(operation=step.gate)
        else:
            self.close(step.qubits)
            position = len(self.circuit.data)
            self.circuit.append(step.gate, step.qubits, copy=False)
        if step.kind is None:
            self.open_dense.update(dict.fromkeys(step.qubits, (position, step)))

    def run(self, gates: list[Listed], qubits: tuple[int, ...]) -> None:
        self.close(qubits)
        write(self.circuit, gates, qubits)

    def close(self, qubits: tuple[int, ...]) -> None:
        for qubit in qubits:
            if qubit in self.open_dense:
                for other in self.open_dense[qubit][1].qubits:
                    del self.open_dense[other]

    def commuting(self, angles: dict[String, Parameter | float]) -> None:
        """Rotate by each string: multiplexed if that saves CX gates, and else one by one."""
        if (gates := multiplexed(angles)) is None:
            for string, angle in angles.items():
                self.pauli_rotation(string, angle)
        else:
            self.close(tuple(strings.bits(reduce(or_, map(strings.support, angles)))))
            write_network(self.circuit, gates)

    def pauli_rotation(self, string: String, angle: Parameter | float) -> None:
        qubits = tuple(strings.bits(strings.support(string)))
        self.close(qubits)
        letters = "".join(strings.letter(string, qubit) for qubit in qubits)
        if native := NATIVE_ROTATIONS.get(letters):
            self.circuit.append(native(angle), qubits, copy=False)
            return
        # The CX gates gather the parity of all but the last qubit, and RZZ takes in that one.
        gathering = into_z(string) + [Listed("cx", pair) for pair in pairwise(qubits[:-1])]
        everywhere = range(self.circuit.num_qubits)
        write(self.circuit, gathering, everywhere)
        self.circuit.rzz(angle, *qubits[-2:])
        write(self.circuit, inverted(gathering), everywhere)
