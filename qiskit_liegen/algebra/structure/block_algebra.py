"""Generators that are as free as their conserved sectors allow: a centre plus su(N_j) on each.

In the eigenbasis of an element A, a second element B couples level i to level j. If no other
coupled pair has the same gap, the algebra holds the su(2) of those two levels, and a connected set
of such pairs gives the whole su(N_j). That takes one diagonalisation and no closure.

The reason is that ad(A)² scales the entries (i, j) and (j, i) of B by their squared gap. Where that
gap is unique, a polynomial in ad(A)² keeps those two entries alone, and one more commutator with A
gives their partner. The su(2)s of (i, j) and (j, k) generate that of (i, k). If B also couples no
two different sectors, nothing else is generated but phases on the sectors, which are the centre.
Altafini (2002, arXiv:quant-ph/0110147) gives conditions of this kind for the whole of su(N).

A symmetry can make several sectors copies of one another, as a flip of all spins does for opposite
magnetisations. Each level of A then comes once in each copy. If the copies have bases in which all
the generators act alike on them, the argument holds for one copy, and they share one su(N_j). So a
sector is held as an array (copies, side, N_j), with orthonormal columns for each copy.

The thresholds are empirical. A doubtful case is left to the closure.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.linalg import helmert, polar
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree

from qiskit_liegen.algebra.closure.space import NEGLIGIBLE, within
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.closed_algebra import ClosedAlgebra
from qiskit_liegen.algebra.structure.part import Part, Simple, classical
from qiskit_liegen.operators.pauli.sums import PauliSum, joint_qubits
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.ranks import clear_rank
from qiskit_liegen.support.threads import decomposed

_MIN_SPACING = 1e-8
"""Levels nearer than this share of the spectrum's width have no reliable eigenvectors."""

_MIN_GAP_DISTANCE = 1e-9
_GAP_NOISE_MARGIN = 1e3
"""A gap is unique if it is this far from all others, and this many times the tolerance."""

_MIN_COUPLING = 1e-4
_COUPLING_NOISE_MARGIN = 100
"""A coupling is real above this size, and this many times what noise in the eigenvectors gives."""

_ROUND_OFF = 1e-13
"""Only round-off excuses a coupling between sectors, however much noise the caller allows."""

_LEAK_OF_ANY_PAIR = 10
_LEAK_OVER_OWN_GAP = 0.1
_LEAK_OVER_SPACING = 0.01
"""The coupling that round-off may cause between sectors, in its units: see `_allowed_leak`."""

_CENTER_NOISE = 1e-10
"""The least noise that is assumed in the traces of a generator of unit norm."""

_ZERO_PROJECTION = 1e-12
"""A projection below this share of the operator is round-off."""

_SPARSE_SHARE = 1 / 16
"""A matrix is held as a sparse one if fewer of its entries than this share may be non-zero."""


def free_sectors(generators: Sequence[PauliSum], tolerance: float) -> list[Array] | None:
    """Return the sectors, or None if this test cannot settle it."""
    qubits = joint_qubits(generators)
    rng = np.random.default_rng(0)

    def combination() -> Array:
        parts = [generator * (rng.uniform(0.5, 1.5) / generator.norm) for generator in generators]
        matrix = PauliSum.total(parts, generators[0].num_qubits).restricted(qubits).matrix()
        normalised: Array = matrix / np.linalg.norm(matrix, 1)
        return normalised

    first = combination()
    second = combination()
    third = combination()
    levels, vectors = _eigensystem(first, third)
    width = np.ptp(levels)
    is_new_level = np.diff(levels, prepend=-np.inf) > min(tolerance, _ROUND_OFF) * width
    starts = np.flatnonzero(is_new_level)
    if len(starts) < 2:
        return None
    levels = levels[starts] / width
    spacing = np.diff(levels).min()
    if spacing < _MIN_SPACING:
        return None

    # B is `second`. Two levels are coupled by the norm of its block between their eigenspaces.
    in_eigenbasis = _in_basis(second, vectors)
    squares = np.add.reduceat(np.add.reduceat(np.abs(in_eigenbasis) ** 2, starts), starts, axis=1)
    i, j = np.triu_indices(len(levels), 1)
    gaps = levels[j] - levels[i]
    sizes = np.sqrt(squares[i, j])
    edges = _sure_pairs(gaps, sizes, spacing, tolerance)
    graph = coo_array((sizes[edges], (i[edges], j[edges])), squares.shape).tocsr()
    count, labels = connected_components(graph)

    across = labels[i] != labels[j]
    if (sizes[across] > _allowed_leak(gaps[across], spacing, tolerance)).any():
        return None

    columns = np.split(np.arange(len(vectors)), starts[1:])
    # The copies are aligned by B, so only another combination can test them.
    check, allowed = combination(), _allowed_leak(spacing, spacing, tolerance)
    sectors = []
    for label in range(count):
        members = np.flatnonzero(labels == label)
        if len({len(columns[level]) for level in members}) > 1:
            return None
        own = np.array([columns[level] for level in members])
        sector = _aligned(vectors, own, in_eigenbasis, graph[members][:, members])
        if len(sector) > 1 and _difference_of_copies(check, sector) > allowed:
            return None
        sectors.append(sector)
    return sectors


def _eigensystem(first: Array, other: Array) -> tuple[Array, Array]:
    """Return that of A = first + 2i[first, other]. The commutator lifts accidental degeneracies."""
    levels, vectors = np.zeros(len(first)), np.zeros(first.shape, complex)
    for states in _linked_states(first, other):
        block = np.ix_(states, states)
        product = 2j * first[block] @ other[block]
        matrix = first[block] + product + product.conj().T
        levels[states], vectors[block] = decomposed(np.linalg.eigh, matrix)
    order = np.argsort(levels)
    return levels[order], vectors[:, order]


def _linked_states(*matrices: Array) -> list[Array]:
    """Return the groups of basis states between which the matrices have no entry."""
    count, labels = connected_components(csr_array(np.any(matrices, axis=0)))
    return [np.flatnonzero(labels == label) for label in range(count)]


def _in_basis(matrix: Array, columns: Array) -> Array:
    """Return a matrix among orthonormal columns, scaled so that a typical row has unit norm."""
    scale = len(matrix) ** 0.5 / np.linalg.norm(matrix)
    block: Array = scale * columns.conj().T @ (_sparse_if_quicker(matrix) @ columns)
    return block


def _sparse_if_quicker(matrix: Array) -> Array | csr_array:
    return csr_array(matrix) if np.count_nonzero(matrix) < _SPARSE_SHARE * matrix.size else matrix


def _aligned(vectors: Array, columns: Array, coupling: Array, graph: csr_array) -> Array:
    """Return a sector in which `coupling` acts alike on all copies, between the levels of a tree.

    Args:
        vectors: All the eigenvectors.
        columns: For each of the sector's levels, the indices of its eigenvectors.
        coupling: B, among all the eigenvectors.
        graph: The sizes of the sure couplings among those levels. The tree takes the largest.
    """
    order, parents = breadth_first_order(minimum_spanning_tree(-graph), 0, directed=False)
    turns = {0: np.eye(columns.shape[1])}
    for level in order[1:]:
        block = coupling[np.ix_(columns[level], columns[parents[level]])]
        turns[level] = polar(block)[0] @ turns[parents[level]]
    return np.stack([(vectors[:, own] @ turns[k]).T for k, own in enumerate(columns)], axis=-1)


def _difference_of_copies(matrix: Array, sector: Array) -> float:
    """Return the largest entry by which a matrix couples the copies, or differs between them."""
    copies, _, size = sector.shape
    block = _in_basis(matrix, np.hstack(list(sector)))
    return float(np.abs(block - np.kron(np.eye(copies), block[:size, :size])).max())


def _sure_pairs(gaps: Array, sizes: Array, spacing: float, tolerance: float) -> Array:
    """Return the indices of the clearly coupled pairs whose gap no other coupled pair has."""
    coupled = np.flatnonzero(sizes > tolerance)
    by_gap = coupled[np.argsort(gaps[coupled])]
    steps = np.diff(gaps[by_gap], prepend=0, append=np.inf)
    to_nearest_gap = np.minimum(steps[:-1], steps[1:])
    unique = by_gap[to_nearest_gap > max(_MIN_GAP_DISTANCE, _GAP_NOISE_MARGIN * tolerance)]
    least_coupling = max(_MIN_COUPLING, _COUPLING_NOISE_MARGIN * tolerance / spacing)
    sure: Array = unique[sizes[unique] > least_coupling]
    return sure


def _allowed_leak(gaps: Array | float, spacing: float, tolerance: float) -> Array:
    """Return the coupling that round-off can explain, for pairs of levels in different sectors.

    To first order, an error ε in A mixes two eigenvectors by ε over the distance of their levels.
    A pair then seems coupled because its two levels mix, over their own gap, or because one mixes
    with a third level, which is at least `spacing` away.
    """
    round_off = min(tolerance, _ROUND_OFF)
    magnification = _LEAK_OVER_OWN_GAP / gaps + _LEAK_OVER_SPACING / spacing
    allowed: Array = round_off * np.maximum(_LEAK_OF_ANY_PAIR, magnification)
    return allowed


class BlockAlgebra(Part):
    """⊕ su(N_j) on the sectors, plus the span of the generators' traces on them."""

    def __init__(
        self, generators: Sequence[PauliSum], sectors: list[Array], limits: Limits
    ) -> None:
        self.generators, self.sectors, self.limits = generators, sectors, limits
        self.qubits = joint_qubits(generators)
        self.side = 1 << len(self.qubits)
        self.sizes = np.array([sector.shape[-1] for sector in sectors])
        self._spans = [np.hstack(list(sector)) for sector in sectors]
        self._ranks = np.array([span.shape[1] for span in self._spans])
        traces = np.array([self._traces(g) / g.norm for g in generators])
        _, values, rows = np.linalg.svd(traces, full_matrices=False)
        rank = clear_rank(values, "The centre", max(_CENTER_NOISE, limits.tolerance))
        self._central = rows[:rank]
        self.groups = [
            [sector for sector in sectors if sector.shape[-1] == size]
            for size in np.unique(self.sizes[self.sizes > 1])
        ]
        self.dimension = len(self._central) + int(np.sum(self.sizes**2 - 1))

    def matrix_of(self, operator: PauliSum) -> Array:
        """Return the matrix of the terms on the algebra's own qubits."""
        return within(operator, self.qubits).matrix()

    def _traces(self, operator: PauliSum) -> Array:
        """Return the components along the sectors' projectors, scaled to unit norm."""
        own = within(operator, self.qubits)
        matrix = own.to_qiskit().to_matrix(
            sparse=len(own.terms) < _SPARSE_SHARE * self.side, force_serial=True
        )
        traces = [np.vdot(span, matrix @ span).real for span in self._spans]
        components: Array = traces / np.sqrt(self._ranks * self.side)
        return components

    def _operator(self, matrix: Array) -> PauliSum:
        operator = PauliSum.from_matrix(matrix, round_off=NEGLIGIBLE).traceless()
        return operator.placed(self.qubits, self.generators[0].num_qubits)

    @property
    def center_dimension(self) -> int:
        return len(self._central)

    def center(self) -> list[PauliSum]:
        vectors = np.hstack(self._spans)
        values = np.repeat(self._central * np.sqrt(self.side / self._ranks), self._ranks, axis=1)
        return [self._operator((vectors * row) @ vectors.conj().T) for row in values]

    def center_coordinates(self, operator: PauliSum) -> Array:
        coordinates: Array = self._central @ self._traces(operator)
        return coordinates

    @property
    def simple(self) -> list[Simple]:
        return [classical("su", group[0].shape[-1], len(group)) for group in self.groups]

    @cached_property
    def _closed(self) -> ClosedAlgebra:
        return ClosedAlgebra(self.generators, self.limits.restarted())

    def basis(self) -> list[PauliSum]:
        return self._closed.basis()

    def brackets(self) -> tuple[Array, Array]:
        return self._closed.brackets()

    def ideal_basis(self, index: int, copy: int) -> list[PauliSum]:
        sector = self.groups[index][copy]
        size = sector.shape[-1]
        self.limits.check_terms("The basis", size**2 * self.side**2, len(self.qubits))
        blocks = [np.diag(row) for row in helmert(size)]
        for a, b in combinations(np.eye(size), 2):  # Only the Hermitian part of each is kept.
            blocks += [phase * 2**0.5 * np.outer(a, b) for phase in (1, 1j)]
        return [self._operator(_embedded(block * self.side**0.5, sector)) for block in blocks]

    def project(
        self, operator: PauliSum, index: int | None = None, copy: int | None = None
    ) -> PauliSum:
        chosen = self.sectors if index is None else self.groups[index]
        if copy is not None:
            chosen = [chosen[copy]]
        matrix = self.matrix_of(operator)
        total = np.zeros((self.side, self.side), complex)
        for sector in chosen:
            total += _embedded(traceless_block(matrix, sector), sector)
        is_zero = np.abs(total).max() <= _ZERO_PROJECTION * np.abs(matrix).max()
        return operator * 0.0 if is_zero else self._operator(total)


def traceless_block(matrix: Array, sector: Array) -> Array:
    """Return the part of a matrix in a sector's su(N), as an N × N matrix of the same norm."""
    block = sum(own.conj().T @ matrix @ own for own in sector) / len(sector) ** 0.5
    traceless: Array = block - np.trace(block) / len(block) * np.eye(len(block))
    return traceless


def _embedded(block: Array, sector: Array) -> Array:
    """Return the matrix of the same norm that acts as a multiple of `block` on each copy."""
    matrix: Array = sum(own @ block @ own.conj().T for own in sector) / len(sector) ** 0.5
    return matrix
