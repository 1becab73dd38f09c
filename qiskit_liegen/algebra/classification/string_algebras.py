"""The algebra of Pauli strings with a connected anticommutation graph, without enumeration.

After Aguilar, Cichy, Eisert and Bittel (2024, arXiv:2408.00081), it is 2^c copies of so(m) if the
graph is a line graph, and otherwise of su, so or sp, as a quadratic form decides. A string is
handled as the vector x + 2ⁿz. Multiplying by c central strings permutes the algebra's strings, and
their joint eigenspaces are the copies.

The form used here, which allows dependent strings, is tested against enumeration and not proved.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations as pairs_of

import numpy as np

from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.part import CentralString, Part, Simple, classical
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.gf2 import Span, combinations
from qiskit_liegen.operators.pauli.graphs import components, root_graph
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.formatting import approximately

_EXTRA_LETTERS = 300
"""Each element of a basis is an operator of its own, which costs as much as this many letters."""

_BYTES_FOR_A_CONSTANT = 80
"""The memory for listing one structure constant."""


def classify(generators: Sequence[String], width: int, limits: Limits) -> list[Part]:
    """Return a part for each component of the anticommutation graph of distinct strings."""
    adjacency = strings.anticommutation_rows(generators, generators)
    parts: list[Part] = []
    for component in components(adjacency):
        members = [generators[vertex] for vertex in component]
        if len(members) == 1:
            parts.append(CentralString(PauliSum({members[0]: 1.0}, width)))
        elif (edges := root_graph(component, adjacency)) is not None:
            parts.append(FreeFermions(members, edges, width, limits))
        else:
            parts.append(QuadraticForm(members, width, limits))
    return parts


def holds(parts: Sequence[Part], string: String) -> bool:
    """Return whether a string lies in one of the parts that `classify` returned."""
    return any(
        part.holds(string) if isinstance(part, StringAlgebra) else string in part.center()[0].terms
        for part in parts
    )


def generators_of(part: Part) -> Sequence[String]:
    """Return the strings that generate a part made of strings."""
    return part.generators if isinstance(part, StringAlgebra) else list(part.center()[0].terms)


class StringAlgebra(Part):
    """What the two kinds share, given their central strings and one string of each coset."""

    central: list[int]
    kind: Simple

    def __init__(self, generators: Sequence[String], width: int, limits: Limits) -> None:
        self.generators, self.width, self.limits = generators, width, limits

    def vector(self, string: String) -> int:
        """Return a string as a vector."""
        return strings.as_vector(string, self.width)

    def string(self, vector: int) -> String:
        """Return a vector as a string."""
        return strings.from_vector(vector, self.width)

    @abstractmethod
    def holds(self, string: String) -> bool:
        """Return whether the string lies in the algebra."""

    @abstractmethod
    def representatives(self) -> list[int]:
        """Return one vector from each coset of the central strings."""

    @property
    def simple(self) -> list[Simple]:
        return [self.kind]

    def basis(self) -> list[PauliSum]:
        return [PauliSum({string: 1.0}, self.width) for string in self._strings]

    @cached_property
    def _strings(self) -> list[String]:
        self.limits.check_terms("The basis", self.dimension, self.width + _EXTRA_LETTERS)
        shifts = combinations(self.central)
        return [
            self.string(vector ^ shift) for vector in self.representatives() for shift in shifts
        ]

    def brackets(self) -> tuple[Array, Array]:
        limits = self.limits.restarted()
        members = self._strings
        row = strings.anticommutation_rows(members[:1], members)[0]
        count = row.bit_count() * len(members)  # The group takes any string to any other.
        known = f"There are {approximately(count)} structure constants"
        limits.check(
            known, memory=_BYTES_FOR_A_CONSTANT * count, seconds=seconds_per.PYTHON_STEP * count
        )
        place = {string: k for k, string in enumerate(members)}
        entries = np.empty((4, len(members), row.bit_count()), int)
        for a, row in enumerate(strings.anticommutation_rows(members, members)):
            others = np.flatnonzero(strings.unpack([row], len(members))).tolist()
            products = [strings.product(members[a], members[b]) for b in others]
            entries[0, a], entries[1, a] = a, others
            entries[2:, a] = [place[s] for s, _ in products], [power for _, power in products]
        return entries[:3].reshape(3, -1), 2.0 * (2 - entries[3].ravel())

    def ideal_basis(self, index: int, copy: int) -> list[PauliSum]:
        self.limits.check_terms("The basis", self.dimension, self.width + _EXTRA_LETTERS)
        members = (PauliSum({self.string(v): 1.0}, self.width) for v in self.representatives())
        return [self._in_copy(member, copy) * self.kind.copies**0.5 for member in members]

    def project(
        self, operator: PauliSum, index: int | None = None, copy: int | None = None
    ) -> PauliSum:
        inside = operator.subset(filter(self.holds, operator.terms))
        if copy is None:
            return inside
        self.limits.check_terms("The projection", len(inside.terms) * self.kind.copies, self.width)
        return self._in_copy(inside, copy)

    def _in_copy(self, operator: PauliSum, copy: int) -> PauliSum:
        """Multiply by Π (1 ± z_j)/2, with the signs that the bits of `copy` give."""
        for j, vector in enumerate(self.central):
            sign = -1 if copy >> j & 1 else 1
            terms = []
            for string, c in operator.terms.items():
                image, power = strings.product(string, self.string(vector))
                terms += [(string, c / 2), (image, sign * (1 - power) * c / 2)]
            operator = PauliSum.collect(terms, self.width)
        return operator


class FreeFermions(StringAlgebra):
    """2^c so(m): each generator is an edge between two of m Majorana modes."""

    def __init__(
        self,
        generators: Sequence[String],
        edges: Sequence[tuple[int, int]],
        width: int,
        limits: Limits,
    ) -> None:
        super().__init__(generators, width, limits)
        # A mode is the product of the strings on a path to it. Two paths to one mode differ by a
        # cycle, whose product is central. Each edge meets an earlier one.
        paths = {edges[0][0]: 0}
        self.cycles = Span()
        for string, (a, b) in zip(generators, edges, strict=True):
            a, b = (a, b) if a in paths else (b, a)
            reached = paths[a] ^ self.vector(string)
            self.cycles.add(paths.setdefault(b, reached) ^ reached)
        self.modes = {self.cycles.reduce(path) for path in paths.values()}
        self.central = list(self.cycles)
        self.kind = classical("so", len(self.modes), 2 ** len(self.central))
        self.dimension = self.kind.dimension * self.kind.copies

    def holds(self, string: String) -> bool:
        vector = self.cycles.reduce(self.vector(string))
        return bool(vector) and any(mode ^ vector in self.modes for mode in self.modes)

    def representatives(self) -> list[int]:
        return [a ^ b for a, b in pairs_of(sorted(self.modes), 2)]


class QuadraticForm(StringAlgebra):
    """The non-central strings with q = 1, for the quadratic form q that is 1 on the generators.

    q(v) = x·z + ℓ(v) with ℓ linear, so ℓ is carried as one more bit of each vector.
    """

    def __init__(self, generators: Sequence[String], width: int, limits: Limits) -> None:
        super().__init__(generators, width, limits)
        self.span = Span(self.lifted(string) for string in generators)
        self.paired, self.radical = symplectic_basis(list(self.span), width)
        odd = [vector for vector in self.radical if self.form(vector)]
        self.central = [v for v in self.radical if not self.form(v)] + [odd[0] ^ v for v in odd[1:]]
        size = 2 ** (len(self.paired) // 2)
        copies = 2 ** len(self.central)
        if odd:
            self.kind = classical("su", size, copies)
        elif _arf_invariant(self.form, self.paired):
            self.kind = classical("sp", size // 2, copies)
        else:
            self.kind = classical("so", size, copies)
        self.dimension = self.kind.dimension * copies
        self._odd = odd[:1]
        self._commuting = Span(self.radical)

    def lifted(self, string: String) -> int:
        """Return the string's vector with the ℓ that makes q = 1."""
        has_even_ys = ~(string[0] & string[1]).bit_count() & 1
        return self.vector(string) | has_even_ys << 2 * self.width

    def form(self, vector: int) -> int:
        """Return q."""
        x, z = self.string(vector)
        linear_part = vector >> 2 * self.width
        return ((x & z).bit_count() ^ linear_part) & 1

    def holds(self, string: String) -> bool:
        vector = self.lifted(string)
        return vector in self.span and vector not in self._commuting

    def representatives(self) -> list[int]:
        vectors = combinations(self.paired)[1:]
        if self._odd:
            return [v if self.form(v) else v ^ self._odd[0] for v in vectors]
        return list(filter(self.form, vectors))


def gauss_sum(form: Callable[[int], int], basis: Sequence[int], width: int) -> int:
    """Return Σ (−1)^form over a space, which is a quadratic form's zeros less its ones.

    The sum factorises over a symplectic basis. Each pair e, f gives 2·(−1)^(form(e)·form(f)), and
    each vector of the radical gives 2 where the form is 0 on it, and otherwise 0.
    """
    paired, radical = symplectic_basis(list(basis), width)
    if any(map(form, radical)):
        return 0
    size = 1 << (len(radical) + len(paired) // 2)
    return -size if _arf_invariant(form, paired) else size


def _arf_invariant(form: Callable[[int], int], paired: Sequence[int]) -> int:
    """Return Σ form(e)·form(f) modulo 2, over the pairs of a symplectic basis."""
    return sum(form(e) & form(f) for e, f in zip(paired[::2], paired[1::2], strict=True)) & 1


def symplectic_basis(vectors: list[int], width: int) -> tuple[list[int], list[int]]:
    """Return anticommuting pairs e, f, e, f, … and the radical, by symplectic Gram–Schmidt."""
    mask = (1 << width) - 1

    def dual(vector: int) -> int:
        """Swap x and z. What anticommutes with the vector shares an odd number of these bits."""
        return (vector & mask) << width | vector >> width & mask

    paired, radical = [], []
    while vectors:
        e = vectors.pop()
        with_e = dual(e)
        hits = [k for k, v in enumerate(vectors) if (both := v & with_e) and both.bit_count() & 1]
        if not hits:
            radical.append(e)
            continue
        f = vectors[hits[-1]]
        for k in hits:
            vectors[k] ^= f
        del vectors[hits[-1]]
        with_f = dual(f)
        vectors = [v ^ e if (both := v & with_f) and both.bit_count() & 1 else v for v in vectors]
        paired += [e, f]
    return paired, radical
