"""Long runs of Clifford gates and one-qubit rotations, held as tuples until they are written."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.quantum_info import Pauli

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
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
    wires = [circuit.qubits[place] for place in places]
    for name, qubits, angles in gates:
        getattr(circuit, name)(*angles, *[wires[qubit] for qubit in qubits])


def into_z(string: String) -> list[Listed]:
    """Return the gates that turn each letter of a string into Z."""
    return [Listed(_INTO_Z[strings.letter(string, qubit)], (qubit,)) for qubit in bits(string[0])]


def onto_one_qubit(string: String) -> tuple[list[Listed], int, str]:
    """Return gates that turn a string into a single letter, with its qubit and that letter."""
    qubits = list(bits(strings.support(string)))
    if len(qubits) == 1:
        return [], qubits[0], strings.letter(string, qubits[0])
    return into_z(string) + [Listed("cx", pair) for pair in pairwise(qubits)], qubits[-1], "Z"


def conjugated(signed: Signed, cliffords: Iterable[Listed]) -> Signed:
    """Return C·P·C†, where C is the product of the gates."""
    (x, z), sign = signed
    for name, qubits, _ in cliffords:
        letters = tuple([(x >> qubit & 1, z >> qubit & 1) for qubit in qubits])
        images, own_sign = _images(name)[letters]
        sign *= own_sign
        for qubit, old, new in zip(qubits, letters, images, strict=True):
            x ^= (old[0] ^ new[0]) << qubit
            z ^= (old[1] ^ new[1]) << qubit
    return (x, z), sign


@cache
def _images(name: str) -> dict[tuple[String, ...], tuple[list[String], int]]:
    """Return what a Clifford gate makes of each choice of letters on its qubits, and the sign."""
    gate = STANDARD_GATES[name]
    table = {}
    for letters in product(product((0, 1), (0, 1)), repeat=gate.num_qubits):
        before = tuple((x, z) for x, z in letters)
        image = Pauli(([z for _, z in before], [x for x, _ in before])).evolve(gate, frame="s")
        after = [(int(x), int(z)) for x, z in zip(image.x, image.z, strict=True)]
        table[before] = after, 1 - int(image.phase)  # The phase is 0 for +, and 2 for −.
    return table
