"""The light cone: the part of a circuit that can change an observable."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Origin, Rotation, Step
from qiskit_liegen.circuits.observables import Observable, outline
from qiskit_liegen.circuits.passes.frame import Tableau, clifford_images
from qiskit_liegen.operators.pauli.letters import LETTER_MATRICES, QISKIT_ORDER
from qiskit_liegen.operators.pauli.strings import String, bits, mask_of, support
from qiskit_liegen.operators.pauli.sums import PauliSum

_COMMUTATOR_ROUND_OFF = 1e-14
"""The entries of a unitary are at most 1, so a commutator's entries below this are round-off."""

_letters_by_kind: dict[str, list[int | None]] = {}


@dataclass
class _Letters:
    """The qubits on which some operator has an X, a Y or a Z."""

    x: int = 0
    y: int = 0
    z: int = 0

    @property
    def qubits(self) -> int:
        return self.x | self.y | self.z

    def add(self, string: String) -> None:
        x, z = string
        self.x |= x & ~z
        self.y |= x & z
        self.z |= z & ~x

    def clashes(self, string: String) -> bool:
        """Return whether the string, on some qubit, anticommutes with a letter seen there."""
        x_or_y, y_or_z = string
        return bool(self.x & y_or_z or self.z & x_or_y or self.y & (x_or_y ^ y_or_z))


def light_cone(ir: CircuitIR, observable: PauliSum) -> CircuitIR:
    """Drop the steps, and the terms of generators, that cannot change the observable."""
    return ir.with_steps([step for _, step in reaching_steps(ir.steps, observable.terms)])


def reaching_steps(steps: Sequence[Step], measured: Iterable[String]) -> list[tuple[int, Step]]:
    """Return the index of each step that may change the strings, and the part of it that may.

    Going backwards, the observable stays within the strings made of the letters seen so far on
    each qubit. Whatever commutes with those letters, qubit by qubit, has no effect. A Clifford gate
    replaces the letters by their images.
    """
    seen = _Letters()
    for string in measured:
        seen.add(string)
    kept: list[tuple[int, Step]] = []
    reached = seen.qubits
    for index in reversed(range(len(steps))):
        step = steps[index]
        if not step.support & reached:
            continue
        if isinstance(step, Rotation):
            reaching = _reaching_terms(step.generator, seen)
            if 0 < len(reaching) < len(step.generator.terms):
                step = Rotation(step.generator.subset(reaching), step.angle)
        elif step.kind is not None and clifford_images(step) is not None:
            reaching = _through_clifford(step, seen)
        else:
            letters = _gate_letters(step)
            reaching = letters if any(map(seen.clashes, letters)) else []
        if reaching:
            kept.append((index, step))
            for string in reaching:
                seen.add(string)
            reached = seen.qubits
    return kept[::-1]


def cones_of_terms(steps: Sequence[Step], terms: Iterable[String]) -> dict[String, list[int]]:
    """Return the indices of the steps in each string's own light cone.

    Each is sought within the joint cone of some neighbouring strings, and not in the whole circuit.
    """
    ordered, cones = sorted(terms, key=support), {}
    size = math.isqrt(len(ordered)) + 1
    for start in range(0, len(ordered), size):
        group = ordered[start : start + size]
        joint = [index for index, _ in reaching_steps(steps, group)]
        near = [steps[index] for index in joint]
        for string in group:
            cones[string] = [joint[place] for place, _ in reaching_steps(near, [string])]
    return cones


def active_qubits(steps: Sequence[Step], observable: PauliSum) -> list[int]:
    """Return the qubits that a step or the observable acts on, ascending."""
    return list(bits(observable.support | mask_of(q for step in steps for q in step.qubits)))


def narrowed(ir: CircuitIR, observable: PauliSum) -> tuple[CircuitIR, PauliSum]:
    """Return the circuit and the observable on just the qubits in use."""
    qubits = active_qubits(ir.steps, observable)
    places = {qubit: k for k, qubit in enumerate(qubits)}
    width = max(len(qubits), 1)
    steps = tuple(step.placed(places, width) for step in ir.steps)
    origin = Origin(tuple(qubits), ir.num_qubits, ir.layout is not None)
    narrow = CircuitIR(width, ir.parameters, steps, origin=origin)
    return narrow, observable.placed(places, width)


def narrowed_cone(ir: CircuitIR, observable: Observable) -> tuple[CircuitIR, Observable]:
    """Return the light cone and the observable on the qubits in use. Amplitudes stay loaded."""
    measured, loaded = outline([observable], ir.num_qubits), ir.amplitudes
    steps = light_cone(ir.with_steps(ir.gates), measured).steps
    if loaded and set(loaded.qubits).isdisjoint(active_qubits(steps, measured)):
        loaded = None
    kept = measured.support | mask_of(loaded.qubits if loaded else ())
    narrow, _ = narrowed(ir.with_steps(steps), PauliSum({(0, kept): 1.0}, ir.num_qubits))
    assert narrow.origin is not None
    places = {qubit: k for k, qubit in enumerate(narrow.origin.qubits)}
    loaded = loaded and replace(loaded, qubits=tuple(places[qubit] for qubit in loaded.qubits))
    return replace(narrow, amplitudes=loaded), observable.placed(places, narrow.num_qubits)


def _reaching_terms(generator: PauliSum, seen: _Letters) -> list[String]:
    if len(generator.terms) == 1 or generator.terms_commute:
        return [string for string in generator.terms if seen.clashes(string)]
    blocks = [block for block in generator.blocks() if any(map(seen.clashes, block.terms))]
    return [string for block in blocks for string in block.terms]


def _through_clifford(gate: FixedGate, seen: _Letters) -> list[String]:
    """Take the letters on a gate's qubits out and return their images, unless it keeps them all."""
    present = tuple([(seen.x >> q & 1, seen.y >> q & 1, seen.z >> q & 1) for q in gate.qubits])
    images = _letter_images(gate.kind, present)
    if images:
        others = ~gate.support
        seen.x, seen.y, seen.z = seen.x & others, seen.y & others, seen.z & others
    return [(x << gate.qubits[place], z << gate.qubits[place]) for place, x, z in images]


@cache
def _letter_images(
    name: str, present: tuple[tuple[int, int, int], ...]
) -> list[tuple[int, int, int]]:
    """Return the letters, as (qubit, x, z), into which a Clifford gate takes those present."""
    gate = FixedGate(STANDARD_GATES[name], tuple(range(len(present))))
    tableau = Tableau()
    tableau.append(clifford_images(gate) or {})
    letters = [
        (x << place, z << place)
        for place, flags in enumerate(present)
        for is_present, (x, z) in zip(flags, ((1, 0), (1, 1), (0, 1)), strict=True)
        if is_present
    ]
    images = list(map(tableau.conjugate_string, letters))
    if images == [(letter, 0) for letter in letters]:
        return []
    return sorted({(q, x >> q & 1, z >> q & 1) for (x, z), _ in images for q in bits(x | z)})


def _gate_letters(gate: FixedGate) -> list[String]:
    """Return single-qubit strings that cover the letters in the gate's Pauli expansion."""
    if gate.kind is None:
        axes: list[int | None] = [None] * len(gate.qubits)
    elif gate.kind in _letters_by_kind:
        axes = _letters_by_kind[gate.kind]
    else:
        axes = _letters_by_kind[gate.kind] = [_axis(gate, k) for k in range(len(gate.qubits))]
    found = []
    for qubit, axis in zip(gate.qubits, axes, strict=True):
        letters = [(1 << qubit, 0), (1 << qubit, 1 << qubit), (0, 1 << qubit)]
        found += letters if axis is None else [letters[axis]]
    return found


def _axis(gate: FixedGate, place: int) -> int | None:
    """Return which of X, Y and Z on one of its qubits the gate commutes with."""
    above = np.eye(2 ** (len(gate.qubits) - place - 1))
    for axis, pauli in enumerate(LETTER_MATRICES[QISKIT_ORDER[1:]]):
        full = np.kron(np.kron(above, pauli), np.eye(2**place))
        if np.abs(full @ gate.matrix - gate.matrix @ full).max() < _COMMUTATOR_ROUND_OFF:
            return axis
    return None
