"""Circuits of controlled Paulis and one-qubit rotations, which simplify as they are built.

A controlled Pauli C(P, Q) = (1 + P + Q − PQ)/2 applies Q to one qubit where P is −1 on another. So
CX is C(Z, X) and CZ is C(Z, Z). Each of the nine is its own inverse, and is one CX between
one-qubit gates. In this form, two gates commute if their letters agree wherever they meet.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.operators.fermions.majorana import Signed
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import IDENTITY, String

X, Z, Y = 1, 2, 3
"""A letter is x + 2z, so that the product of two is their XOR, up to a phase."""

Axis: TypeAlias = tuple[int, int]
"""A qubit, and a letter on it."""

_LOOK_BACK = 16
"""The commuting gates that a new one is moved past. The bound keeps the time linear."""

_ROTATIONS = {X: "rx", Y: "ry", Z: "rz"}
_CHANGES = {(X, Z): "h", (Z, X): "h", (Y, Z): "sx", (Y, X): "sdg"}
"""The gate g with g·P·g† = Q, for the letters (P, Q)."""

_INVERSES = {"h": "h", "s": "sdg", "sdg": "s", "sx": "sxdg", "sxdg": "sx", "t": "tdg", "tdg": "t"}
_AXES = {"s": Z, "sdg": Z, "t": Z, "tdg": Z, "z": Z, "sx": X, "sxdg": X, "x": X, "y": Y}
"""The letters with which fixed gates commute."""

_IMAGES = {
    "": {X: (X, 1), Y: (Y, 1), Z: (Z, 1)},
    "h": {X: (Z, 1), Y: (Y, -1), Z: (X, 1)},
    "sx": {X: (X, 1), Y: (Z, 1), Z: (Y, -1)},
    "sdg": {X: (Y, -1), Y: (X, 1), Z: (Z, 1)},
}


class Link(NamedTuple):
    """A controlled Pauli. It is symmetric in its two axes."""

    first: Axis
    second: Axis


class Turn(NamedTuple):
    """exp(−i·rate·angle·P/2) about one axis P. The angle is a number or an expression."""

    axis: Axis
    rate: float
    angle: Any = 1.0


class Opaque(NamedTuple):
    """Any other one-qubit gate."""

    qubit: int
    gate: Any


Gate: TypeAlias = Link | Turn | Opaque


def letter_on(string: String, qubit: int) -> int:
    """Return a string's letter on one qubit, or 0."""
    return (string[0] >> qubit & 1) | (string[1] >> qubit & 1) << 1


def string_of(axis: Axis) -> String:
    """Return an axis as a Pauli string."""
    qubit, letter = axis
    return (letter & 1) << qubit, (letter >> 1) << qubit


def conjugated(signed: Signed, link: Link) -> Signed:
    """Return C·S·C: S gains Q if it anticommutes with P, and P if it does with Q."""
    string, sign = signed
    clashes = [letter_on(string, qubit) not in (0, letter) for qubit, letter in link]
    power = 2 * all(clashes)
    for clash, other in zip(clashes, reversed(link), strict=True):
        if clash:
            string, more = strings.product(string, string_of(other))
            power += more
    return string, sign * (1 - (power & 3))


class Network:
    """A circuit in which each new controlled Pauli cancels or merges with an earlier one if it can.

    Args:
        from_zero: Whether it acts on |0…0⟩. A Z on a qubit that is still |0⟩ is then 1, and so
            is an X on one that has had only a Hadamard gate.

    Attributes:
        links: The number of controlled Paulis.
    """

    def __init__(self, *, from_zero: bool = False) -> None:
        self.from_zero, self.links = from_zero, 0
        self._gates: dict[int, Gate] = {}
        self._wires: dict[int, list[tuple[int, int]]] = defaultdict(list)  # Keys and letters.
        self._keys = count()
        self._in_plus: set[int] = set()
        # Pauli gates wait at the end, where they hide neither a |0⟩ nor a pair that cancels.
        self._paulis = IDENTITY

    def _is_known(self, axis: Axis) -> bool:
        """Return whether a letter is certain to be 1, but for the Pauli gates at the end."""
        qubit, letter = axis
        known = X if qubit in self._in_plus else Z
        return self.from_zero and letter == known and not self._wires[qubit]

    def pauli(self, axis: Axis) -> None:
        """Append a Pauli gate."""
        self._paulis, _ = strings.product(self._paulis, string_of(axis))

    def append(self, gate: Gate) -> None:
        """Append a gate."""
        if isinstance(gate, Link):
            if self._paulis != IDENTITY:
                self._paulis, _ = conjugated((self._paulis, 1), gate)
            self._link(gate)
        elif isinstance(gate, Turn):
            qubit, letter = gate.axis
            is_reversed = letter_on(self._paulis, qubit) not in (0, letter)
            self._turn(gate._replace(rate=-gate.rate) if is_reversed else gate)
        else:
            self._opaque(gate)

    def saving(self, links: Iterable[Link]) -> int:
        """Return how many of these controlled Paulis would be saved by cancelling or merging."""
        links = list(links)
        trial = Network(from_zero=self.from_zero)
        trial._keys, trial._in_plus = self._keys, self._in_plus
        for qubit in {qubit for link in links for qubit, _ in link}:
            trial._wires[qubit] = self._wires[qubit][-2 * _LOOK_BACK :]
        for link in links:
            trial._link(link)
        return len(links) - trial.links

    def gates(self) -> list[Gate]:
        """Return the gates, first to last. They make the circuit up to a global phase."""
        for qubit in strings.bits(strings.support(self._paulis)):
            self._release(qubit)
        return list(self._gates.values())

    def _release(self, qubit: int) -> None:
        """Write out the Pauli gate that waits on a qubit."""
        if letter := letter_on(self._paulis, qubit):
            self.pauli((qubit, letter))
            self._store(Opaque(qubit, STANDARD_GATES["ixzy"[letter]]), [(qubit, letter)])

    def _store(self, gate: Gate, axes: Iterable[Axis]) -> None:
        key = next(self._keys)
        self._gates[key] = gate
        for qubit, letter in axes:
            self._wires[qubit].append((key, letter))

    def _turn(self, turn: Turn) -> None:
        if not self._is_known(turn.axis):
            self._store(turn, [turn.axis])

    def _opaque(self, gate: Opaque) -> None:
        qubit, name = gate.qubit, gate.gate.name
        axis = qubit, _AXES.get(name, 0)
        if name in ("x", "y", "z"):
            self.pauli(axis)
            return
        if self._is_known(axis):
            return
        if name != "h":
            self._release(qubit)
        elif letter_on(self._paulis, qubit) in (X, Z):
            self.pauli((qubit, Y))  # H exchanges X and Z.
        wire = self._wires[qubit]
        last = self._gates[wire[-1][0]] if wire else None
        if isinstance(last, Opaque) and last.gate.name == _INVERSES.get(name):
            del self._gates[wire.pop()[0]]
        elif name == "h" and self.from_zero and not wire:
            self._in_plus ^= {qubit}
            self._store(gate, [])
        else:
            self._store(gate, [axis])

    def _within_reach(self, axis: Axis) -> Iterator[tuple[int, int]]:
        """Yield the places and keys of the gates that one about this axis can be moved back to."""
        wire = self._wires[axis[0]]
        for place in range(len(wire) - 1, max(len(wire) - _LOOK_BACK, 0) - 1, -1):
            key, letter = wire[place]
            yield place, key
            if letter != axis[1]:
                return

    def _link(self, link: Link) -> None:
        if any(map(self._is_known, link)):
            return
        on_first = {key: place for place, key in self._within_reach(link.first)}
        for place, key in self._within_reach(link.second):
            if key in on_first and self._joined(link, key, (on_first[key], place)):
                return
        self.links += 1
        self._store(link, link)

    def _joined(self, link: Link, key: int, places: tuple[int, int]) -> bool:
        """Join a link to an earlier one on the same qubits, if they share an axis."""
        wires = [self._wires[qubit] for qubit, _ in link]
        earlier = [wire[place][1] for wire, place in zip(wires, places, strict=True)]
        differing = [side for side in (0, 1) if earlier[side] != link[side][1]]
        if not differing:
            for wire, place in zip(wires, places, strict=True):
                del wire[place]
            self._gates.pop(key, None)
            self.links -= 1
        elif len(differing) == 1:
            # The target gets the product of two letters, which is ±i times the third. That phase
            # is a quarter turn of the control.
            (side,) = differing
            control, (qubit, letter) = link[1 - side], link[side]
            _, power = strings.product(string_of((0, letter)), string_of((0, earlier[side])))
            wires[side][places[side]] = key, letter ^ earlier[side]
            self._gates[key] = Link(control, (qubit, letter ^ earlier[side]))
            self._turn(Turn(control, (2 - power) * math.pi / 2))
        return len(differing) < 2


def write_network(circuit: QuantumCircuit, gates: Iterable[Gate]) -> None:
    """Append the gates as CX and one-qubit gates. A change of basis stays until another is due."""
    wires = circuit.qubits
    changes: dict[int, str] = defaultdict(str)

    def put(name: str, *qubits: int) -> None:
        circuit._append(CircuitInstruction(STANDARD_GATES[name], [wires[q] for q in qubits]))

    def change(qubit: int, name: str) -> None:
        if changes[qubit] != name:
            for step in filter(None, (_INVERSES.get(changes[qubit]), name)):
                put(step, qubit)
            changes[qubit] = name

    for gate in gates:
        if isinstance(gate, Link):
            control, target = gate if gate.first[1] == Z or gate.second[1] == X else gate[::-1]
            change(control[0], _CHANGES.get((control[1], Z), ""))
            change(target[0], _CHANGES.get((target[1], X), ""))
            put("cx", control[0], target[0])
        elif isinstance(gate, Turn):
            qubit, letter = gate.axis
            letter, sign = _IMAGES[changes[qubit]][letter]
            rate = sign * gate.rate
            angle = gate.angle if rate == 1 else rate * gate.angle
            getattr(circuit, _ROTATIONS[letter])(angle, wires[qubit])
        else:
            change(gate.qubit, "")
            circuit.append(gate.gate, [wires[gate.qubit]], copy=False)
    for qubit in changes:
        change(qubit, "")
