"""Long runs of Clifford gates and one-qubit rotations, held as tuples until they are written."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from qiskit import QuantumCircuit

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import FixedGate
from qiskit_liegen.circuits.passes.frame import Tableau, placed_images
from qiskit_liegen.operators.fermions.majorana import Signed
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import String, bits

_INVERSES = {"s": "sdg", "sdg": "s", "sx": "sxdg", "sxdg": "sx"}
_INTO_Z = {"X": "h", "Y": "sx"}


class Listed(NamedTuple):
    """A standard gate: h, s, sx, their inverses, cx, or a one-qubit rotation."""

    name: str
    qubits: tuple[int, ...]
    angles: tuple[float, ...] = ()


def inverted(gates: Sequence[Listed]) -> list[Listed]:
    """Return the gates that undo these."""
    return [
        Listed(_INVERSES.get(name, name), qubits, (-angles[0],) if angles else ())
        for name, qubits, angles in reversed(gates)
    ]


def write(circuit: QuantumCircuit, gates: Iterable[Listed], places: Sequence[int]) -> None:
    """Append the gates, with each qubit q at `places[q]`."""
    wires = circuit.qubits
    for name, qubits, angles in gates:
        getattr(circuit, name)(*angles, *[wires[places[qubit]] for qubit in qubits])


def into_z(string: String) -> list[Listed]:
    """Return the gates that turn each letter of a string into Z."""
    return [Listed(_INTO_Z[strings.letter(string, qubit)], (qubit,)) for qubit in bits(string[0])]


def onto_one_qubit(string: String) -> tuple[list[Listed], int, str]:
    """Return gates that turn a string into a single letter, with its qubit and that letter."""
    qubits = list(bits(strings.support(string)))
    if len(qubits) == 1:
        return [], qubits[0], strings.letter(string, qubits[0])
    return into_z(string) + [Listed("cx", pair) for pair in pairwise(qubits)], qubits[-1], "Z"


def conjugation(cliffords: Sequence[Listed]) -> Callable[[Signed], Signed]:
    """Return the map P → C·P·C†, where C is the product of the gates."""
    tableau = Tableau()
    for name, qubits, _ in inverted(cliffords):
        tableau.append(placed_images(FixedGate(STANDARD_GATES[name], qubits)) or {})

    def conjugated(signed: Signed) -> Signed:
        image, power = tableau.conjugate_string(signed[0])
        return image, signed[1] * (1 - power)  # i^power, for 0 or 2.

    return conjugated
