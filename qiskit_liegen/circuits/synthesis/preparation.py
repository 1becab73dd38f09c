"""The state that a circuit prepares from |0…0⟩, in one-qubit gates and few CX gates.

Until a circuit has flipped its qubits in enough ways, some products of Z have known values. Strings
that differ by such a product act alike, so they become one rotation.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import count
from operator import or_, xor
from typing import Any

from qiskit import QuantumCircuit, transpile

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.circuits.synthesis.eigenbasis import cheapest_eigenbasis, check_gate_count
from qiskit_liegen.circuits.synthesis.gate_lists import Listed, inverted
from qiskit_liegen.circuits.synthesis.multiplexer import flip_groups
from qiskit_liegen.circuits.synthesis.network import (
    Link,
    Network,
    Opaque,
    Turn,
    X,
    Y,
    Z,
    write_network,
)
from qiskit_liegen.circuits.synthesis.pairs import with_merged_pairs
from qiskit_liegen.circuits.synthesis.rotations import append_group
from qiskit_liegen.operators.pauli import gf2, strings
from qiskit_liegen.operators.pauli.strings import String, bits
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

_LETTERS = {"x": X, "y": Y, "z": Z}
_DIAGONAL = {"id", "s", "sdg", "t", "tdg"}


class Parities:
    """What is known of the basis states that a state holds.

    Each qubit's bit is a sum over GF(2) of a constant, which is bit 0 of a mask, and of unknowns,
    which are its other bits. Each gate that may or may not flip some qubits brings one unknown.
    """

    def __init__(self, *, from_zero: bool) -> None:
        self._unknowns = count(1)
        self._sums: dict[int, int] = defaultdict(int if from_zero else self._new_unknown)

    def _new_unknown(self) -> int:
        return 1 << next(self._unknowns)

    def of(self, mask: int) -> int:
        """Return the parity of some qubits. It is known if that is 0 or 1."""
        return reduce(xor, (self._sums[qubit] for qubit in bits(mask)), 0)

    def flip(self, mask: int, condition: int | None = None) -> None:
        """Flip some qubits where a parity is 1, or by default where a new unknown is."""
        condition = self._new_unknown() if condition is None else condition
        for qubit in bits(mask):
            self._sums[qubit] ^= condition

    def known_among(self, qubits: int, flips: int) -> list[int]:
        """Return a basis of the known parities of some qubits that a flip leaves as they are."""
        images = [self._sums[qubit] & ~1 | flips >> qubit & 1 for qubit in bits(qubits)]
        return gf2.kernel(images, [1 << qubit for qubit in bits(qubits)])


def prepared_state(ir: CircuitIR, values: Array | None = None) -> QuantumCircuit:
    """Return CX and one-qubit gates that prepare a circuit's state, at some values or at any."""
    rotations = [step for step in ir.steps if isinstance(step, Rotation)]
    if values is None:
        angles = [step.angle.in_terms_of(ir.parameters) for step in rotations]
    else:
        angles = AngleMap(rotations, len(values)).at(values[None])[0].tolist()
    circuit = QuantumCircuit(ir.num_qubits)
    write_network(circuit, network_of(ir.steps, angles, from_zero=True).gates())
    return with_merged_pairs(circuit)


def network_of(steps: Sequence[Step], angles: Iterable[Any], *, from_zero: bool) -> Network:
    """Return a network that acts as the steps do, up to a global phase.

    Args:
        steps: The rotations and fixed gates.
        angles: A number or an expression for each rotation, in the place of its own angle.
        from_zero: Whether it need only do so on |0…0⟩.

    Raises:
        LimitError: If a generator is too wide to compile exactly, or takes too many gates.
    """
    bases = {s: cheapest_eigenbasis(s.generator) for s in steps if isinstance(s, Rotation)}
    check_gate_count(bases[step] for step in steps if isinstance(step, Rotation))
    builder, remaining = _Builder(from_zero=from_zero), iter(angles)
    for step in steps:
        if isinstance(step, FixedGate):
            builder.fixed(step)
            continue
        angle, basis = next(remaining), bases[step]
        if isinstance(angle, float) and not angle:
            continue
        for change in basis.changes:
            builder.fixed(change.inverse())
        for gates, qubits in basis.runs:
            builder.run(gates, qubits)
        builder.commuting(basis.commuting, angle)
        for change in basis.changes:
            builder.fixed(change)
        for gates, qubits in basis.runs:
            builder.run(inverted(gates), qubits)
    return builder.network


class _Builder:
    def __init__(self, *, from_zero: bool) -> None:
        self.network, self.parities = Network(from_zero=from_zero), Parities(from_zero=from_zero)

    def fixed(self, step: FixedGate) -> None:
        if step.kind is not None and (len(step.qubits) == 1 or step.kind in ("cx", "cy", "cz")):
            self.standard(step.kind, step.qubits)
        else:
            self.run(
                _opened(step.gate) if step.kind is None else _opened_standard(step.kind),
                step.qubits,
            )

    def run(self, gates: Iterable[Listed], places: Sequence[int]) -> None:
        for name, qubits, angles in gates:
            self.standard(name, [places[qubit] for qubit in qubits], angles)

    def standard(self, name: str, qubits: Sequence[int], angles: Sequence[float] = ()) -> None:
        """Append a one-qubit gate, or a CX, CY or CZ."""
        target = qubits[-1]
        letter = _LETTERS.get(name[-1], 0)
        flips = (letter & X) << target
        if name in _LETTERS:
            self.network.pauli((target, letter))
            self.parities.flip(flips, 1)
        elif len(qubits) == 2:
            self.network.append(Link((qubits[0], Z), (target, letter)))
            self.parities.flip(flips, self.parities.of(1 << qubits[0]))
        elif name in ("rx", "ry", "rz"):
            self.network.append(Turn((target, letter), angles[0]))
            self.parities.flip(flips)
        elif name not in _DIAGONAL or not self.network.is_zero(target):
            gate = STANDARD_GATES[name]
            self.network.append(Opaque(target, gate.base_class(*angles) if angles else gate))
            self.parities.flip((name not in _DIAGONAL) << target)

    def commuting(self, generator: PauliSum, angle: Any) -> None:
        for group in flip_groups(generator.terms):
            self.group({string: generator.terms[string] for string in group}, angle)

    def group(self, terms: dict[String, float], angle: Any) -> None:
        """Append one multiplexed rotation, with the strings that act alike made one."""
        flips = next(iter(terms))[0]
        qubits = reduce(or_, map(strings.support, terms))
        classical = strings.mask_of(
            q for q in bits(qubits & ~flips) if self.parities.of(1 << q) < 2
        )
        alike: dict[int, list[String]] = defaultdict(list)
        for string in terms:
            alike[self.parities.of(string[1]) >> 1].append(string)

        def rate(string: String) -> float:
            members = alike[self.parities.of(string[1]) >> 1]
            return 2 * sum(terms[member] * self.relative_sign(member, string) for member in members)

        kept = [(flips, members[0][1] & ~classical) for members in alike.values()]
        kept = [s for s in kept if rate(s) and (flips or self.parities.of(s[1]) > 1)]
        known = self.parities.known_among(qubits & ~classical, flips) if flips else []
        for group in flip_groups(kept):
            append_group(self.network, group, lambda string: (rate(string), angle), known)
        if kept:
            self.parities.flip(flips)

    def relative_sign(self, first: String, second: String) -> int:
        """Return s with first·ψ = s·second·ψ, for strings that differ by a known parity."""
        (_, mask), power = strings.product(second, first)
        return (1 - power) * (1 - 2 * self.parities.of(mask))


def _opened(gate: Any) -> list[Listed]:
    """Return a fixed gate as U and CX gates."""
    alone = QuantumCircuit(gate.num_qubits)
    alone.append(gate, alone.qubits)
    opened = transpile(with_standard_gates(alone), basis_gates=["u", "cx"], optimization_level=0)
    return [
        Listed(item.name, tuple(opened.find_bit(q).index for q in item.qubits), tuple(item.params))
        for item in opened.data
    ]


@cache
def _opened_standard(name: str) -> list[Listed]:
    return _opened(STANDARD_GATES[name])
