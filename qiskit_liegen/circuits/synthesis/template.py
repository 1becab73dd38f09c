"""The circuit IR compiled once, so that each Pauli rotation has an angle of its own.

These angles, the slots, are computed from the caller's parameters outside the circuit. That makes
shared and nonlinear parameters ordinary, and lets a shift rule move any single rotation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from operator import or_

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Origin, Rotation
from qiskit_liegen.circuits.synthesis.gate_lists import Listed, into_z, inverted, write
from qiskit_liegen.circuits.synthesis.network import write_network
from qiskit_liegen.circuits.synthesis.pieces import Commuting, Piece, pieces_of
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
    """A circuit whose parameters are slots, and the rotations that they belong to.

    Attributes:
        source: The circuit, or the pieces that it is written from when it is first needed.
        width: The number of qubits that pieces act on.
    """

    source: QuantumCircuit | Sequence[Piece]
    slots: tuple[Slots, ...]
    origin: Origin | None = None
    width: int = 0

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The circuit in standard gates and dense unitaries."""
        return self.source if self.pieces is None else circuit_of(self.pieces, self.width)

    @property
    def pieces(self) -> Sequence[Piece] | None:
        """What a device's compiler can write anew, and an engine can simulate as it is."""
        return None if isinstance(self.source, QuantumCircuit) else self.source

    @property
    def num_qubits(self) -> int:
        """The circuit's width."""
        return self.width or int(self.circuit.num_qubits)

    @property
    def num_slots(self) -> int:
        """The circuit's parameters."""
        return sum(len(group.rates) for group in self.slots)

    def angles(self, rows: Array) -> Array:
        """Return the slots' values for rows of the caller's parameter values."""
        angles = AngleMap([group.rotation for group in self.slots], rows.shape[1]).at(rows)
        counts = np.array([len(group.rates) for group in self.slots], int)
        rates = np.concatenate([np.zeros(0), *(group.rates for group in self.slots)])
        values: Array = np.repeat(angles, counts, axis=1) * rates
        return values


def exact_template(ir: CircuitIR) -> Template:
    """Compile to standard gates and dense unitaries, with no Trotter error."""
    rotations = [step for step in ir.steps if isinstance(step, Rotation)]
    pieces = pieces_of(ir.steps, [step.angle.offset for step in rotations])
    commuting = [piece for piece in pieces if isinstance(piece, Commuting)]
    free = [
        (step, piece.terms)
        for step, piece in zip(rotations, commuting, strict=True)
        if piece.terms and not step.is_fixed
    ]
    angles = ParameterVector("slot", sum(len(terms) for _, terms in free))
    start = 0
    slots = []
    for step, terms in free:
        rates = np.array([rate for rate, _ in terms.values()])
        slots.append(Slots(step, start, rates, are_paulis=True))
        terms.update({string: (1.0, angles[start + k]) for k, string in enumerate(terms)})
        start += len(terms)
    return Template(pieces, tuple(slots), ir.origin, ir.num_qubits)


def circuit_of(pieces: Sequence[Piece], num_qubits: int) -> QuantumCircuit:
    """Return the pieces as standard gates and dense unitaries that keep their unitary."""
    writer = _Writer(num_qubits)
    for piece in pieces:
        if isinstance(piece, FixedGate):
            writer.fixed(piece)
        elif isinstance(piece, Listed):
            writer.listed(piece)
        else:
            terms = piece.terms.items()
            writer.commuting(
                {s: angle if rate == 1 else rate * angle for s, (rate, angle) in terms}
            )
    return writer.circuit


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

    def listed(self, gate: Listed) -> None:
        self.close(gate.qubits)
        getattr(self.circuit, gate.name)(*gate.angles, *gate.qubits)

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
