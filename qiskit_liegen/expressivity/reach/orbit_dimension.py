"""The dimension of the orbit of |0…0⟩ under an algebra of Pauli strings.

A string (x, z) takes that state to i^|x∧z| |x⟩. So the orbit's tangent space has one basis vector
for each pair of an x ≠ 0 and a parity of |x∧z| that occurs in the algebra.
"""

from collections.abc import Iterable, Sequence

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
        tangents = _Cosets(largest) if isinstance(largest, QuadraticForm) else _Copies(largest)
        total += tangents.count() + sum(not tangents.has(key) for key in _listed(smaller))
    return total


def _key(string: String) -> int:
    """Return a string's tangent vector as x, with the parity of |x∧z| as one more, lowest bit."""
    x, z = string
    return x << 1 | (x & z).bit_count() & 1


def _listed(parts: Sequence[Part]) -> set[int]:
    _check_listed(sum(part.dimension for part in parts))
    return {key for part in parts for key in _Copies(part).listed()}


def _check_listed(count: int) -> None:
    if count > _MOST_LISTED_STRINGS:
        raise LimitError("Its algebra has too many strings to find the orbit's dimension.")


class _Copies:
    """Counts the tangent vectors of all copies of an ideal, and lists the strings of only one.

    The other strings are those times central ones. The key of a product of commuting strings is
    the sum of their keys, so the tangent vectors are whole cosets of the central strings' keys.
    """

    def __init__(self, part: Part) -> None:
        members: Iterable[String] = generators_of(part)
        central: list[String] = []
        if isinstance(part, StringAlgebra):
            _check_listed(part.dimension >> len(part.central))
            members = map(part.string, part.representatives())
            central = [part.string(vector) for vector in part.central]
        self.shifts = Span(map(_key, central))
        self.cosets = {self.shifts.reduce(_key(string)) for string in members}

    def count(self) -> int:
        """Return the number of tangent vectors. The key 0, of x = 0, is only a phase."""
        return (len(self.cosets) << len(self.shifts)) - self.has(0)

    def has(self, key: int) -> bool:
        """Return whether a tangent vector is among them."""
        return self.shifts.reduce(key) in self.cosets

    def listed(self) -> set[int]:
        """Return them all."""
        shifts = combinations(list(self.shifts))
        return {coset ^ shift for coset in self.cosets for shift in shifts} - {0}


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

    def has(self, key: int) -> bool:
        """Return whether a tangent vector is among them."""
        part = self.part
        key ^= 1  # Its lowest bit is now the ℓ that makes q = 1.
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
