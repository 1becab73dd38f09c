"""Generators that are as free as their conserved sectors allow: a centre plus su(N_j) on each.

In the eigenbasis of an element A, a second element B couples level i to level j. If no other
coupled pair has the same gap, the algebra holds the su(2) of those two levels, and a connected set
of such pairs gives the whole su(N_j). That takes one diagonalisation and no closure.

The reason is that ad(A)² scales the entries (i, j) and (j, i) of B by their squared gap. Where that
gap is unique, a polynomial in ad(A)² keeps those two entries alone, and one more commutator with A
gives their partner. The su(2)s of (i, j) and (j, k) generate that of (i, k). If B also couples no
two different sectors, nothing else is generated but phases on the sectors, which are the centre.
Altafini (2002, arXiv:quant-ph/0110147) gives conditions of this kind for the whole of su(N).

The thresholds are empirical. A doubtful case is left to the closure.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.linalg import helmert
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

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
"""With fewer terms than this share of its side, a matrix is built as a sparse one."""


def free_sectors(generators: Sequence[PauliSum], tolerance: float) -> list[Array] | None:
    """Return orthonormal columns for each sector, or None if this test cannot settle it."""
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
    # A is first + 2i[first, third]. The commutator lifts degeneracies of a plain combination.
    product = 2j * first @ third
    levels, vectors = decomposed(np.linalg.eigh, first + product + product.conj().T)
    width = np.ptp(levels)
    if not width:
        return None
    spacing = np.diff(levels).min() / width
    if spacing < _MIN_SPACING:
        return None

    # B is `second`, scaled so that a typical row has unit norm.
    in_eigenbasis = vectors.conj().T @ second @ vectors
    coupling = np.abs(in_eigenbasis) / np.linalg.norm(second) * len(levels) ** 0.5
    i, j = np.triu_indices(len(levels), 1)
    gaps = (levels[j] - levels[i]) / width
    sizes = coupling[i, j]
    edges = _sure_pairs(gaps, sizes, spacing, tolerance)
    graph = coo_array((sizes[edges], (i[edges], j[edges])), coupling.shape)
    count, labels = connected_components(graph)

    across = labels[i] != labels[j]
    if (sizes[across] > _allowed_leak(gaps[across], spacing, tolerance)).any():
        return None
    return [vectors[:, labels == label] for label in range(count)]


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


def _allowed_leak(gaps: Array, spacing: float, tolerance: float) -> Array:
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
        self.side = len(sectors[0])
        self.sizes = np.array([sector.shape[1] for sector in sectors])
        traces = np.array([self._traces(g) / g.norm for g in generators])
        _, values, rows = np.linalg.svd(traces, full_matrices=False)
        rank = clear_rank(values, "The centre", max(_CENTER_NOISE, limits.tolerance))
        self._central = rows[:rank]
        self.groups = [
            [sector for sector in sectors if sector.shape[1] == size]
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
        traces = [np.vdot(sector, matrix @ sector).real for sector in self.sectors]
        components: Array = traces / np.sqrt(self.sizes * self.side)
        return components

    def _operator(self, matrix: Array) -> PauliSum:
        operator = PauliSum.from_matrix(matrix, round_off=NEGLIGIBLE).traceless()
        return operator.placed(self.qubits, self.generators[0].num_qubits)

    @property
    def center_dimension(self) -> int:
        return len(self._central)

    def center(self) -> list[PauliSum]:
        vectors = np.hstack(self.sectors)
        values = np.repeat(self._central * np.sqrt(self.side / self.sizes), self.sizes, axis=1)
        return [self._operator((vectors * row) @ vectors.conj().T) for row in values]

    def center_coordinates(self, operator: PauliSum) -> Array:
        coordinates: Array = self._central @ self._traces(operator)
        return coordinates

    @property
    def simple(self) -> list[Simple]:
        return [classical("su", group[0].shape[1], len(group)) for group in self.groups]

    @cached_property
    def _closed(self) -> ClosedAlgebra:
        return ClosedAlgebra(self.generators, self.limits.restarted())

    def basis(self) -> list[PauliSum]:
        return self._closed.basis()

    def brackets(self) -> tuple[Array, Array]:
        return self._closed.brackets()

    def ideal_basis(self, index: int, copy: int) -> list[PauliSum]:
        sector = self.groups[index][copy] * self.side**0.25
        size = sector.shape[1]
        self.limits.check_terms("The basis", size**2 * self.side**2, len(self.qubits))
        matrices = [(sector * row) @ sector.conj().T for row in helmert(size)]
        for a, b in combinations(sector.T, 2):  # Only the Hermitian part of each is kept.
            matrices += [phase * 2**0.5 * np.outer(a, b.conj()) for phase in (1, 1j)]
        return [self._operator(matrix) for matrix in matrices]

    def project(
        self, operator: PauliSum, index: int | None = None, copy: int | None = None
    ) -> PauliSum:
        chosen = self.sectors if index is None else self.groups[index]
        if copy is not None:
            chosen = [chosen[copy]]
        matrix = self.matrix_of(operator)
        total = np.zeros((self.side, self.side), complex)
        for sector in chosen:
            total += sector @ traceless_block(matrix, sector) @ sector.conj().T
        is_zero = np.linalg.norm(total) <= _ZERO_PROJECTION * np.linalg.norm(matrix)
        return operator * 0.0 if is_zero else self._operator(total)


def traceless_block(matrix: Array, sector: Array) -> Array:
    """Return a matrix on one sector, without its trace there."""
    block = sector.conj().T @ matrix @ sector
    traceless: Array = block - np.trace(block) / len(block) * np.eye(len(block))
    return traceless
