"""One qubit fewer for each Pauli string that a circuit conserves, such as QAOA's global flip.

If a string S commutes with every generator, and the initial state has S = ±1, so has the final
state. A term may then be multiplied by ±S at will, until it is I or one fixed letter on one qubit
of S. That letter is conserved too, so the qubit can go (Bravyi et al., 2017, arXiv:1701.08213).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.states import ProductState
from qiskit_liegen.operators.pauli.gf2 import Span, kernel
from qiskit_liegen.operators.pauli.strings import String, anticommute, bits, mask_of, moved, product
from qiskit_liegen.operators.pauli.sums import PauliSum


@dataclass(frozen=True)
class _Symmetry:
    """A conserved string, its value, and the qubit that it removes, which no other one acts on."""

    string: String
    sign: int
    qubit: int

    @property
    def kept_letter(self) -> String:
        """A letter on the qubit that anticommutes with the string's own."""
        bit = 1 << self.qubit
        return (0, bit) if self.string[0] & bit else (bit, 0)


def tapered(ir: CircuitIR, observables: Sequence[PauliSum]) -> tuple[CircuitIR, list[PauliSum]]:
    """Return a circuit and observables that have the same expectation values, on fewer qubits.

    Only a product state that is followed by rotations is tapered. Their terms must commute, since
    tapering widens a generator, and only then does that cost nothing.
    """
    initial, rest = ProductState.split(ir)
    rotations = [step for step in rest if isinstance(step, Rotation)]
    generators = {step.generator for step in rotations}
    symmetries = []
    if len(rotations) == len(rest) and all(own.terms_commute for own in generators):
        symmetries = _symmetries(initial, generators)[: ir.num_qubits - 1]
    if not symmetries:
        return ir, list(observables)
    removed = mask_of(symmetry.qubit for symmetry in symmetries)
    places = {qubit: k for k, qubit in enumerate(bits((1 << ir.num_qubits) - 1 & ~removed))}

    @cache
    def reduced(operator: PauliSum) -> PauliSum:
        terms = []
        for string, coefficient in operator.terms.items():
            if any(anticommute(string, symmetry.string) for symmetry in symmetries):
                continue  # Its expectation value is zero.
            (x, z), sign = _with_kept_letters(string, symmetries)
            terms.append((moved((x & ~removed, z & ~removed), places), sign * coefficient))
        return PauliSum.collect(terms, len(places))

    steps = [step.placed(places, len(places)) for q in places for step in initial.steps.get(q, ())]
    steps += [Rotation(reduced(step.generator), step.angle) for step in rotations]
    return CircuitIR(len(places), ir.parameters, tuple(steps)), list(map(reduced, observables))


def _symmetries(initial: ProductState, generators: set[PauliSum]) -> list[_Symmetry]:
    """Return the conserved Pauli strings of which the initial product state is an eigenstate."""
    vectors = initial.bloch(np.zeros((1, 0)))[0, :, 1:]
    qubits = np.flatnonzero(np.count_nonzero(vectors, axis=1) == 1).tolist()
    x = mask_of(qubit for qubit in qubits if not vectors[qubit, 1])  # The axes are X, Z and Y.
    z = mask_of(qubit for qubit in qubits if not vectors[qubit, 0])
    negative = mask_of(qubit for qubit in qubits if vectors[qubit].sum() < 0)
    terms = {string for generator in generators for string in generator.terms}
    # A product must have an even number of qubits among those where a term anticommutes with it.
    clashes = list(Span((own_x & z) ^ (own_z & x) for own_x, own_z in terms))
    images = (mask_of(k for k, own in enumerate(clashes) if own >> qubit & 1) for qubit in qubits)
    return [
        _Symmetry((x & mask, z & mask), (-1) ** (negative & mask).bit_count(), max(bits(mask)))
        for mask in kernel(images, (1 << qubit for qubit in qubits))
    ]


def _with_kept_letters(string: String, symmetries: Sequence[_Symmetry]) -> tuple[String, int]:
    """Return a string and a sign that act as this string does, with I or the kept letters."""
    sign = 1
    for symmetry in symmetries:
        if anticommute(string, symmetry.kept_letter):
            string, power = product(string, symmetry.string)  # They commute, so it is 0 or 2.
            sign *= symmetry.sign * (1 - power)
    return string, sign
