"""The state that a circuit prepares from |0…0⟩, in one-qubit gates and few CX gates.

Until a circuit has flipped its qubits in enough ways, some products of Z have known values. Strings
that differ by such a product act alike, so they become one rotation.
"""

from collections.abc import Iterable, Sequence
from functools import cache, reduce
from operator import add, mul, or_
from typing import Any, Self

from qiskit import QuantumCircuit, transpile

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.circuits.synthesis.gate_lists import Listed
from qiskit_liegen.circuits.synthesis.multiplexer import flip_groups
from qiskit_liegen.circuits.synthesis.network import (
    Gate,
    Link,
    Network,
    Opaque,
    Turn,
    X,
    Y,
    Z,
    string_of,
    write_network,
)
from qiskit_liegen.circuits.synthesis.pairs import with_merged_pairs
from qiskit_liegen.circuits.synthesis.parities import DIAGONAL_GATES, Parities
from qiskit_liegen.circuits.synthesis.pieces import Commuting, Piece, pieces_of, placed
from qiskit_liegen.circuits.synthesis.rotations import append_group
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import String, bits
from qiskit_liegen.support.arguments import Array

_LETTERS = {"x": X, "y": Y, "z": Z}


def prepared_state(ir: CircuitIR, values: Array | None = None) -> QuantumCircuit:
    """Return CX and one-qubit gates that prepare a circuit's state, at some values or at any."""
    circuit = QuantumCircuit(ir.num_qubits)
    write_network(circuit, network_of(ir.steps, own_angles(ir, values), from_zero=True).gates())
    return with_merged_pairs(circuit)


def own_angles(ir: CircuitIR, values: Array | None = None) -> list[Any]:
    """Return the angle of each rotation, at some values or in the circuit's parameters."""
    rotations = [step for step in ir.steps if isinstance(step, Rotation)]
    if values is None:
        return [step.angle.in_terms_of(ir.parameters) for step in rotations]
    return list(AngleMap(rotations, len(values)).at(values[None])[0].tolist())


def network_of(steps: Sequence[Step], angles: Iterable[Any], *, from_zero: bool) -> Network:
    """Return a network that acts as the steps do, up to a global phase.

    Args:
        steps: The rotations and fixed gates.
        angles: A number or an expression for each rotation, in the place of its own angle.
        from_zero: Whether it need only do so on |0…0⟩.

    Raises:
        LimitError: If a generator is too wide to compile exactly, or takes too many gates.
    """
    remaining = iter(angles)
    paired = [(step, next(remaining) if isinstance(step, Rotation) else None) for step in steps]
    acting = [(step, angle) for step, angle in paired if not isinstance(angle, float) or angle]
    pieces = pieces_of([step for step, _ in acting], [a for _, a in acting if a is not None])
    return NetworkBuilder(from_zero=from_zero).extend(pieces).network


def opened(gate: FixedGate) -> list[Listed]:
    """Return a fixed gate as one-qubit gates, CX, CY and CZ."""
    if gate.kind is None:
        return placed(_decomposed(gate.gate, ["u", "cx"]), gate.qubits)
    if len(gate.qubits) == 1 or gate.kind in ("cx", "cy", "cz"):
        return [Listed(gate.kind, gate.qubits)]
    return placed(_decomposed_standard(gate.kind), gate.qubits)


class NetworkBuilder:
    """Writes pieces into a network, and follows what is known of the state."""

    def __init__(self, *, from_zero: bool) -> None:
        self.network, self.parities = Network(from_zero=from_zero), Parities(from_zero=from_zero)

    def extend(self, pieces: Iterable[Piece | Gate]) -> Self:
        """Append pieces, or the gates of another network."""
        for piece in pieces:
            if isinstance(piece, Commuting):
                for group in flip_groups(piece.terms):
                    self._group({string: piece.terms[string] for string in group})
            elif isinstance(piece, Listed):
                self._standard(*piece)
            elif isinstance(piece, FixedGate):
                self.extend(opened(piece))
            else:
                self._gate(piece)
        return self

    def _gate(self, gate: Gate) -> None:
        self.network.append(gate)
        if isinstance(gate, Opaque):
            self.parities.flip((gate.gate.name not in DIAGONAL_GATES) << gate.qubit)
        elif isinstance(gate, Turn):
            self.parities.flip(string_of(gate.axis)[0])
        elif Z in (gate.first[1], gate.second[1]):
            control, target = gate if gate.first[1] == Z else gate[::-1]
            self.parities.flip(string_of(target)[0], self.parities.of(1 << control[0]))
        else:
            for qubit, _ in gate:
                self.parities.flip(1 << qubit)

    def _standard(self, name: str, qubits: Sequence[int], angles: Sequence[float]) -> None:
        """Append a one-qubit gate, or a CX, CY or CZ."""
        target = qubits[-1]
        axis = target, _LETTERS.get(name[-1], 0)
        if name in _LETTERS:
            self.network.pauli(axis)
            self.parities.flip(string_of(axis)[0], 1)
        elif len(qubits) == 2:
            self._gate(Link((qubits[0], Z), axis))
        elif name in ("rx", "ry", "rz"):
            self._gate(Turn(axis, angles[0]))
        elif name != "id":
            gate = STANDARD_GATES[name]
            self._gate(Opaque(target, gate.base_class(*angles) if angles else gate))

    def _group(self, terms: dict[String, tuple[float, Any]]) -> None:
        """Append one multiplexed rotation, with the strings that act alike made one."""
        flips = next(iter(terms))[0]
        qubits = reduce(or_, map(strings.support, terms))
        classical = strings.mask_of(
            q for q in bits(qubits & ~flips) if self.parities.of(1 << q) < 2
        )
        alike = self.parities.classes(terms)

        def joint_angle(string: String) -> tuple[float, Any]:
            members = alike[self.parities.of(string[1]) >> 1]
            rates = [
                terms[member][0] * self.parities.relative_sign(member, string) for member in members
            ]
            angles = [terms[member][1] for member in members]
            if all(angle is angles[0] for angle in angles):
                return sum(rates), angles[0]
            return 1.0, reduce(add, map(mul, rates, angles))

        kept = [(flips, members[0][1] & ~classical) for members in alike.values()]
        kept = [s for s in kept if joint_angle(s)[0] and (flips or self.parities.of(s[1]) > 1)]
        known = self.parities.known_among(qubits & ~classical, flips) if flips else []
        for group in flip_groups(kept):
            append_group(self.network, group, joint_angle, known)
        if kept:
            self.parities.flip(flips)


def _decomposed(gate: Any, basis: list[str]) -> list[Listed]:
    alone = QuantumCircuit(gate.num_qubits)
    alone.append(gate, alone.qubits)
    circuit = transpile(with_standard_gates(alone), basis_gates=basis, optimization_level=0)
    return [
        Listed(item.name, tuple(circuit.find_bit(q).index for q in item.qubits), tuple(item.params))
        for item in circuit.data
    ]


@cache
def _decomposed_standard(name: str) -> list[Listed]:
    # Unlike U gates, these show what they commute with.
    return _decomposed(STANDARD_GATES[name], ["cx", "h", "rz", "s", "sdg", "t", "tdg", "x"])
