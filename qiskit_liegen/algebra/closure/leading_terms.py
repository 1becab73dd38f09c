"""A lower bound on the dimension, from the longest strings of each element on a few qubits.

Call the terms of an operator that act on the most qubits its leading terms. The commutator of
strings on v and w qubits acts on at most v + w − 1, and on so many only if they share just one. So
the leading terms of a commutator, unless they cancel, follow from those of its factors by keeping
only such pairs. In these products a string never leaves a qubit, so the ones that end within a
region never left it, and all other qubits can be ignored without error.

Elements with independent leading terms are independent. Closing the leading terms within a region
therefore counts true dimensions of the algebra, at a cost that does not grow with the width.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from qiskit_liegen.algebra.closure.closing import reached_dimension
from qiskit_liegen.algebra.closure.orbit_space import OrbitSpace
from qiskit_liegen.algebra.closure.symmetry import Symmetry
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.sums import PauliSum, joint_qubits
from qiskit_liegen.support.arguments import Array

_REGION_SIZES = (8, 10, 12, 14, 16, 20, 24)
"""The regions' numbers of qubits. Larger ones bound better, and are tried while the budget
lasts."""

_SMALLEST_SHARE = 1e-3
"""A smaller part of a generator is left out, since rescaling it would magnify the input's noise."""


def leading_dimension(generators: Sequence[PauliSum], limits: Limits) -> int:
    """Return a lower bound on the dimension. It stops at the limits, and refuses nothing."""
    leading = [_leading_terms(generator * (1 / generator.norm)) for generator in generators]
    best = 0
    for region in _regions(leading):
        inside = [g.subset(s for s in g.terms if not strings.support(s) & ~region) for g in leading]
        inside = list(dict.fromkeys(g * (1 / g.norm) for g in inside if g.norm > _SMALLEST_SHARE))
        if not inside:
            continue
        qubits = joint_qubits(inside)
        symmetry = Symmetry([g.restricted(qubits) for g in inside], len(qubits))
        space = _LeadingSpace(inside, qubits, symmetry, limits)
        dimension, can_go_on = reached_dimension(space, inside, limits)
        best = max(best, dimension)
        if not can_go_on:
            break
    return best


def _leading_terms(generator: PauliSum) -> PauliSum:
    lengths = {string: strings.support(string).bit_count() for string in generator.terms}
    longest = max(lengths.values())
    return generator.subset(string for string, length in lengths.items() if length == longest)


def _regions(generators: list[PauliSum]) -> Iterator[int]:
    """Yield growing masks of qubits, breadth first from the qubit with the most terms."""
    supports = list(dict.fromkeys(strings.support(s) for g in generators for s in g.terms))
    counts = Counter(qubit for mask in supports for qubit in strings.bits(mask))
    queue = [max(counts, key=counts.__getitem__)]
    region = 1 << queue[0]
    sizes = list(_REGION_SIZES)
    for qubit in queue:
        for mask in supports:
            if mask >> qubit & 1 and mask & ~region:
                queue += strings.bits(mask & ~region)
                region |= mask
                if region.bit_count() > _REGION_SIZES[-1]:
                    return
                if region.bit_count() >= sizes[0]:
                    yield region
                    sizes = [size for size in sizes if size > region.bit_count()]
                if not sizes:
                    return
    yield region


class _LeadingSpace(OrbitSpace):
    """Strings under only the commutators of greatest length. A sector has strings of one length.

    The length is kept in the bits of a sector's number above those that `OrbitSpace` uses.
    """

    def _brackets(self, rows: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        row_lengths, term_lengths = _lengths(rows), _lengths(self._terms.letters)
        for row, term, letters, values in super()._brackets(rows):
            kept = _lengths(letters) == row_lengths[row] + term_lengths[term] - 1
            yield row[kept], term[kept], letters[kept], values[kept]

    def _sectors_of(self, letters: Array) -> list[int]:
        pairs = zip(super()._sectors_of(letters), _lengths(letters).tolist(), strict=True)
        return [sector | length << 2 * len(self.qubits) for sector, length in pairs]

    def _sector_after(self, sector: int, generator: int) -> int:
        first_term = self._terms.letters[np.searchsorted(self._owner, generator)]
        growth = int(np.count_nonzero(first_term)) - 1
        return super()._sector_after(sector, generator) + (growth << 2 * len(self.qubits))


def _lengths(letters: Array) -> Array:
    lengths: Array = np.count_nonzero(letters, axis=1)
    return lengths
