"""The circuit IR compiled once, so that each Pauli rotation has an angle of its own.

These angles, the slots, are computed from the caller's parameters outside the circuit. That makes
shared and nonlinear parameters ordinary, and lets a shift rule move any single rotation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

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
        are_paulis: Whether each slot is the angle of one Pauli string, as exp(−i·slot·P/2).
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
        return self.source if self.pieces is None else _circuit_of(self.pieces, self.width)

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


def _circuit_of(pieces: Sequence[Piece], num_qubits: int) -> QuantumCircuit:
    """Write the pieces. Strings are multiplexed if that saves CX gates, and else go one by one."""
    circuit = QuantumCircuit(num_qubits)
    for piece in pieces:
        if isinstance(piece, FixedGate):
            circuit.append(piece.gate, piece.qubits, copy=False)
        elif isinstance(piece, Listed):
            getattr(circuit, piece.name)(*piece.angles, *piece.qubits)
        else:
            angles = {s: a if rate == 1 else rate * a for s, (rate, a) in piece.terms.items()}
            if (gates := multiplexed(angles)) is not None:
                write_network(circuit, gates)
                continue
            for string, angle in angles.items():
                _write_rotation(circuit, string, angle)
    return circuit


def _write_rotation(circuit: QuantumCircuit, string: String, angle: Parameter | float) -> None:
    qubits = tuple(strings.bits(strings.support(string)))
    letters = "".join(strings.letter(string, qubit) for qubit in qubits)
    if native := NATIVE_ROTATIONS.get(letters):
        circuit.append(native(angle), qubits, copy=False)
        return
    # The CX gates gather the parity of all but the last qubit, and RZZ takes in that one.
    gathering = into_z(string) + [Listed("cx", pair) for pair in pairwise(qubits[:-1])]
    everywhere = range(circuit.num_qubits)
    write(circuit, gathering, everywhere)
    circuit.rzz(angle, *qubits[-2:])
    write(circuit, inverted(gathering), everywhere)
