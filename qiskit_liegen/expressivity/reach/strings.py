"""The reachable subspace and its orbit at any width, for an algebra of Pauli strings.

Seen from before its preparation, a stabiliser state is |0…0⟩, and a string (x, z) takes that to
i^|x∧z| |x⟩. So the subspace is spanned by the |x⟩ with x a sum of the generators' own.
"""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from qiskit_liegen.algebra.classification.string_algebras import StringAlgebra, generators_of
from qiskit_liegen.algebra.repeated import RepeatedLayer
from qiskit_liegen.algebra.structure.part import CentralString
from qiskit_liegen.circuits.observables import (
    Observable,
    ProjectorSum,
    as_few_strings,
    lone_projector,
    pauli_part,
    projectors_of,
)
from qiskit_liegen.expressivity.reach.basis_states import least_eigenvalue
from qiskit_liegen.expressivity.reach.orbit_dimension import orbit_dimension_of
from qiskit_liegen.expressivity.reach.subspace import ReachedSpace, projectors_floor
from qiskit_liegen.operators.pauli.flips import flips_of
from qiskit_liegen.operators.pauli.gf2 import Span, kernel
from qiskit_liegen.operators.pauli.strings import (
    String,
    anticommutation_rows,
    as_vector,
    bits,
    from_vector,
    mask_of,
    x_and_z,
)
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.quick import has_quick_spectrum
from qiskit_liegen.operators.spectra.spectrum import spectrum_of
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.errors import LimitError

_MOST_LANCZOS_QUBITS = 16
_MOST_LANCZOS_ENTRIES = 1 << 22
"""The width, and the sparse matrix's entries, past which only a bound is given."""


class StringSubspace(ReachedSpace):
    """The span of the basis states |x⟩ for x in a space over GF(2), after a Clifford circuit.

    Raises:
        LimitError: If the algebra, the state or the fixed gates are not of that kind.
    """

    def __init__(self, repeated: RepeatedLayer, *, has_fixed_gates: bool) -> None:
        parts = repeated.algebra.parts
        self._frame = repeated.frame
        if not all(isinstance(part, StringAlgebra | CentralString) for part in parts):
            raise LimitError("Its algebra is not one of single Pauli strings.")
        if repeated.unabsorbed:
            raise LimitError("Its initial state is not a stabiliser state.")
        generators = [string for part in parts for string in generators_of(part)]
        self._flips = _reduced_basis([x for x, _ in generators])
        self._pivots = {flip.bit_length() - 1: k for k, flip in enumerate(self._flips)}
        self._span = Span(self._flips)
        width = repeated.algebra.num_qubits
        if has_fixed_gates and len(self._flips) < width:
            self._check_fixed_gates(repeated)
        self.dimension = 2 ** len(self._flips)
        self.orbit_dimension = orbit_dimension_of(parts)
        # A string of Z that commutes with every flip is only a phase here.
        moves = anticommutation_rows(generators, [(flip, 0) for flip in self._flips])
        acting = [(x, z) for (x, z), move in zip(generators, moves, strict=True) if x or move]
        self._signs = _real_structure(acting)
        if self._signs is not None and has_fixed_gates and not self._stays_real(repeated):
            self._signs = None
        self.is_real = self._signs is not None

    def moments(self, observable: Observable) -> tuple[float, float]:
        """Return the mean and the variance of the observable's eigenvalues on the subspace."""
        if isinstance(observable, ProjectorSum) and self._sees_all_of(observable):
            found = observable.eigenvalue_moments()
            if found is not None and found[1] >= sys.float_info.min:
                return found
        inside = self._restricted(as_few_strings(observable))
        return inside.identity_part, inside.traceless().norm ** 2

    def lowest(self, observable: Observable) -> tuple[float, bool]:
        """Return its least eigenvalue there and True, or a lower bound on that and False."""
        is_exact = lone_projector(observable) is not None and self._sees_all_of(observable)
        paulis = None if is_exact else attempt(lambda: as_few_strings(observable), LimitError).value
        if paulis is None:
            return self.lowest(pauli_part(observable))[0] + projectors_floor(observable), is_exact
        inside = self._restricted(paulis)
        found = [_lowest(block) for block in inside.blocks()]
        least = inside.identity_part + sum(value for value, _ in found)
        return float(least), all(is_exact for _, is_exact in found)

    def _sees_all_of(self, observable: Observable) -> bool:
        """Return whether the subspace is everything and, if that is real, so is the observable."""
        if len(self._flips) < observable.num_qubits:
            return False
        factors = list(pauli_part(observable).terms)
        for term in projectors_of(observable):
            factors += [term.string, *chain.from_iterable(term.letters)]
        return not any(self._is_imaginary(self._frame.conjugate_string(s)[0]) for s in factors)

    def _restricted(self, observable: PauliSum) -> PauliSum:
        """Return the observable on the subspace, with one qubit for each of its basis flips."""
        kept = [
            ((x, z), coefficient)
            for (x, z), coefficient in self._frame.conjugate(observable).terms.items()
            if x in self._span and not self._is_imaginary((x, z))
        ]
        own_z = anticommutation_rows([(0, z) for (_, z), _ in kept], [(x, 0) for x in self._flips])
        terms = []
        for ((x, z), coefficient), new_z in zip(kept, own_z, strict=True):
            new_x = mask_of(self._pivots[qubit] for qubit in bits(x) if qubit in self._pivots)
            power = (x & z).bit_count() - (new_x & new_z).bit_count()
            sign = 1 - (power & 2)  # i^power, where the power is even.
            terms.append(((new_x, new_z), coefficient * sign))
        return PauliSum.collect(terms, max(len(self._flips), 1))

    def _is_imaginary(self, string: String) -> bool:
        x, z = string
        return self._signs is not None and bool((x & (z ^ self._signs)).bit_count() & 1)

    def _check_fixed_gates(self, repeated: RepeatedLayer) -> None:
        """Refuse fixed gates that change the sign of a string which defines the subspace."""
        width = repeated.algebra.num_qubits
        conjugated = self._conjugated_letters(width)
        moves = anticommutation_rows(conjugated, [(flip, 0) for flip in self._flips])
        images = [x | move << width for (x, _), move in zip(conjugated, moves, strict=True)]
        for stabiliser in _strings_in_kernel(images, width):
            before, after = (
                sum(c for (x, _), c in conjugate(stabiliser).terms.items() if not x)
                for conjugate in (self._frame.conjugate, repeated.conjugations[0])
            )
            if not math.isclose(before, after):
                raise LimitError("Its fixed gates take the state out of the generators' sector.")

    def _stays_real(self, repeated: RepeatedLayer) -> bool:
        """Return whether the fixed gates are real on the subspace, up to a phase.

        They are just if they map real operators to real ones, and imaginary to imaginary. It is
        enough to test strings whose products are all those that act within the subspace.
        """
        width = repeated.algebra.num_qubits
        leaving = [self._span.reduce(x) for x, _ in self._conjugated_letters(width)]
        for operator in _strings_in_kernel(leaving, width):
            (before,) = self._frame.conjugate(operator).terms
            after = (s for s in repeated.conjugations[0](operator).terms if s[0] in self._span)
            if any(self._is_imaginary(string) != self._is_imaginary(before) for string in after):
                return False
        return True

    def _conjugated_letters(self, width: int) -> list[String]:
        return [self._frame.conjugate_string(letter)[0] for letter in _letters(width)]


def _letters(width: int) -> list[String]:
    return [letter for qubit in range(width) for letter in x_and_z(qubit)]


def _strings_in_kernel(images: list[int], width: int) -> list[PauliSum]:
    """Return a basis of the strings that a linear map takes to 0, from its images of X and Z."""
    vectors = kernel(images, [as_vector(letter, width) for letter in _letters(width)])
    return [PauliSum({from_vector(vector, width): 1.0}, width) for vector in vectors]


def _reduced_basis(vectors: Sequence[int]) -> list[int]:
    """Return a basis in which each vector's highest bit is in no other."""
    span = Span(vectors)
    tops = sorted(1 << row.bit_length() - 1 for row in span)
    return [top ^ span.reduce(top) for top in tops]


def _real_structure(generators: Sequence[String]) -> int | None:
    """Return a mask s such that the states i^|x∧s| |x⟩ make every generator imaginary, if any does.

    That asks |x∧z| + |x∧s| to be odd for each generator, which is linear in s.
    """
    rows = []
    for x, z in generators:  # An equation is x, with the parity that |x∧s| needs as its lowest bit.
        needed_parity = 1 - (x & z).bit_count() % 2
        rows.append(x << 1 | needed_parity)
    equations = Span(rows)
    if 1 in equations:  # That is the equation 0 = 1.
        return None
    solved = _reduced_basis(list(equations))
    return mask_of(row.bit_length() - 2 for row in solved if row & 1)


def _lowest(block: PauliSum) -> tuple[float, bool]:
    """Return a connected sum's least eigenvalue where that is quick, and else the bound −Σ|c|."""
    block = block.restricted()
    width, flips = block.num_qubits, flips_of(block)
    if has_quick_spectrum(block):
        with suppress(LimitError):
            return float(spectrum_of(block).eigenvalues[0]), True
    if width > _MOST_LANCZOS_QUBITS or len(flips) << width > _MOST_LANCZOS_ENTRIES:
        return -block.one_norm, False
    return least_eigenvalue(block, np.arange(2**width)), True
