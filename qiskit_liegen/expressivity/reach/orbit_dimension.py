"""The dimension of the orbit of |0…0⟩ under an algebra of Pauli strings.

A string (x, z) takes that state to i^|x∧z| |x⟩. So the orbit's tangent space has one basis vector
for each pair of an x ≠ 0 and a parity of |x∧z| that occurs in the algebra.
"""

from collections.abc import Iterator, Sequence

from qiskit_liegen.algebra.classification.string_algebras import (
    QuadraticForm,
    StringAlgebra,
    gauss_sum,
    generators_of,
)
from qiskit_liegen.algebra.structure.part import Part
from qiskit_liegen.operators.pauli.gf2 import Span, combinations, dependent_groups, kernel
from qiskit_liegen.operators.pauli.strings import String, anticommutation_rows, anticommute
from qiskit_liegen.support.errors import LimitError

_MOST_LISTED_STRINGS = 3_000_000
"""Each is a Python object in a set, so more would take too much time and memory."""


def orbit_dimension_of(parts: Sequence[Part]) -> int:
    """Return the orbit's dimension. Parts that share no x are counted apart."""
    flips = [Span(x for x, _ in generators_of(part)) for part in parts]
    total = 0
    for group in dependent_groups(flips):
        *smaller, largest = sorted((parts[k] for k in group), key=lambda part: part.dimension)
        if isinstance(largest, QuadraticForm):
            cosets = _Cosets(largest)
            total += cosets.count() + sum(not cosets.has(*own) for own in _listed(smaller))
        else:
            total += len(_listed([*smaller, largest]))
    return total


def _listed(parts: Sequence[Part]) -> set[tuple[int, int]]:
    if sum(part.dimension for part in parts) > _MOST_LISTED_STRINGS:
        raise LimitError("Its algebra has too many strings to find the orbit's dimension.")
    return {(x, (x & z).bit_count() & 1) for part in parts for x, z in _strings_of(part) if x}


def _strings_of(part: Part) -> Iterator[String]:
    if not isinstance(part, StringAlgebra):
        return iter(generators_of(part))
    shifts = combinations(part.central)
    return (part.string(vector ^ shift) for vector in part.representatives() for shift in shifts)


class _Cosets:
    """Counts tangent vectors without listing them, for the non-central strings with q = 1.

    As q = |x∧z| + ℓ, a tangent vector is a coset of K, the vectors with x = 0 and ℓ = 0. On a coset
    that commutes with K, q is constant. Any other holds a member of the algebra.
    """

    def __init__(self, part: QuadraticForm) -> None:
        self.part, self.basis = part, list(part.span)
        self.flips = [part.string(vector)[0] for vector in self.basis]
        marks = [vector >> 2 * part.width for vector in self.basis]
        self.keys = [x << 1 | mark for x, mark in zip(self.flips, marks, strict=True)]
        self.still = [part.string(vector) for vector in kernel(self.keys, self.basis)]
        members = [part.string(vector) for vector in self.basis]
        self.commuting = kernel(anticommutation_rows(members, self.still), self.basis)
        self.is_still_central = len(self.commuting) == len(self.basis)

    def count(self) -> int:
        """Return the number of tangent vectors."""
        part = self.part
        vectors: int = 2 ** len(self.basis) - 2 ** len(self.commuting) + self._odd(self.commuting)
        vectors -= self._odd(kernel(self.flips, self.basis))
        if self.is_still_central:  # Then some cosets hold only central vectors.
            central_flips = [part.string(vector)[0] for vector in part.radical]
            vectors -= self._odd(part.radical) - self._odd(kernel(central_flips, part.radical))
        return vectors >> len(self.still)

    def has(self, flip: int, parity: int) -> bool:
        """Return whether a tangent vector is among them."""
        part = self.part
        mark = parity ^ 1  # The ℓ that makes q = 1.
        key = flip << 1 | mark
        if key not in Span(self.keys):
            return False
        vector = kernel([*self.keys, key], [*self.basis, 0])[-1]
        if any(anticommute(part.string(vector), string) for string in self.still):
            return True
        is_central = self.is_still_central and vector in Span(part.radical)
        return bool(part.form(vector)) and not is_central

    def _odd(self, basis: Sequence[int]) -> int:
        """Count the vectors with q = 1 in a space."""
        return ((1 << len(basis)) - gauss_sum(self.part.form, basis, self.part.width)) // 2
