"""The products of Z whose values are known, until the qubits have been flipped in enough ways."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from itertools import count
from operator import xor

from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.circuits.synthesis.multiplexer import flip_groups
from qiskit_liegen.operators.pauli import gf2, strings
from qiskit_liegen.operators.pauli.strings import String, bits

DIAGONAL_GATES = {"id", "z", "s", "sdg", "t", "tdg", "cz"}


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

    def classes(self, group: Iterable[String]) -> dict[int, list[String]]:
        """Sort strings that flip the same qubits by their unknowns. A class acts as one string."""
        alike = defaultdict(list)
        for string in group:
            alike[self.of(string[1]) >> 1].append(string)
        return alike

    def relative_sign(self, first: String, second: String) -> int:
        """Return s with first·ψ = s·second·ψ, for strings of one class."""
        (_, mask), power = strings.product(second, first)
        return (1 - power) * (1 - 2 * self.of(mask))


def without_idle_terms(ir: CircuitIR) -> CircuitIR:
    """Drop the terms that cancel on the state at any angles, as an exchange does on |00⟩."""
    parities = Parities(from_zero=True)
    steps: list[Step] = []
    for step in ir.steps:
        if isinstance(step, FixedGate):
            _follow(parities, step)
            steps.append(step)
        elif not step.generator.terms_commute:
            for flips, _ in step.generator.terms:
                parities.flip(flips)
            steps.append(step)
        elif acting := _acting_terms(parities, step):
            is_whole = len(acting) == len(step.generator.terms)
            steps.append(step if is_whole else Rotation(step.generator.subset(acting), step.angle))
    return ir.with_steps(steps)


def _acting_terms(parities: Parities, step: Rotation) -> list[String]:
    """Return the terms that do not cancel, and follow their flips."""
    terms, idle = step.generator.terms, set()
    for group in flip_groups(terms):
        flips = group[0][0]
        sums = (
            sum(terms[string] * parities.relative_sign(string, members[0]) for string in members)
            for members in parities.classes(group).values()
        )
        if any(sums):
            parities.flip(flips)
        else:
            idle.update(group)
    return [string for string in terms if string not in idle]


def _follow(parities: Parities, gate: FixedGate) -> None:
    *controls, target = gate.qubits
    if gate.kind in ("x", "y", "cx", "cy"):
        parities.flip(1 << target, parities.of(1 << controls[0]) if controls else 1)
    elif gate.kind not in DIAGONAL_GATES:
        for qubit in gate.qubits:
            parities.flip(1 << qubit)
