"""The algebra of Pauli sums or dense matrices, as a subspace found by closure."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from qiskit_liegen.algebra.closure.closing import invariant_subspace
from qiskit_liegen.algebra.closure.orbit_space import OrbitSpace
from qiskit_liegen.algebra.closure.space import NEGLIGIBLE, MatrixSpace, Space, Vectors
from qiskit_liegen.algebra.closure.symmetry import Symmetry
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.part import Part, Simple
from qiskit_liegen.algebra.structure.roots import Element, simple_ideals
from qiskit_liegen.operators.pauli.sums import PauliSum, joint_qubits
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.limits import MAX_MATRIX_QUBITS
from qiskit_liegen.support.ranks import clear_rank
from qiskit_liegen.support.threads import decomposed

_FEW_TERMS = 16
"""Strings are quicker up to this many terms, or twice a matrix's side. Both are empirical."""

_SURELY_MOVED = 1e-4
"""A unit element is not central if the squared norm of its commutators is above this."""

_CENTER_ERROR_MARGIN = 100
_MEMBER_ERROR_MARGIN = 10
"""The closure's error is only an estimate, so these multiples of it count as noise."""

_BYTES_FOR_A_CONSTANT = 64
"""A structure constant's three indices and value, and one copy of them."""


def is_dense(generators: Sequence[PauliSum]) -> bool:
    """Return whether matrices are quicker than strings for these generators."""
    width = len(joint_qubits(generators))
    terms = max(len(generator.terms) for generator in generators)
    return width <= MAX_MATRIX_QUBITS and terms > max(_FEW_TERMS, 2 ** (width + 1))


class Rows:
    """Orthonormal rows in each sector of a space, numbered consecutively."""

    def __init__(self, space: Space, rows: Vectors, limits: Limits) -> None:
        self.space, self.limits = space, limits
        self.rows = {sector: block for sector, block in rows.items() if len(block)}
        ends = np.cumsum([0, *map(len, self.rows.values())]).tolist()
        self.places = {s: slice(ends[k], ends[k + 1]) for k, s in enumerate(self.rows)}
        self.count: int = ends[-1]

    def coordinates(self, vectors: Vectors) -> Array:
        """Return the components of an encoded operator."""
        found = np.zeros(self.count)
        for sector in vectors.keys() & self.rows.keys():
            found[self.places[sector]] = self.rows[sector] @ self.space.padded(
                sector, vectors[sector]
            )
        return found

    def operators(self, coordinates: Array) -> list[PauliSum]:
        """Return the operator for each row of coordinates."""
        vectors = {s: coordinates[:, self.places[s]] @ block for s, block in self.rows.items()}
        for vector in vectors.values():
            floor = NEGLIGIBLE * np.linalg.norm(coordinates, axis=1)
            vector[np.linalg.norm(vector, axis=1) < floor] = 0
        self._check(vectors)
        parts = [[self.space.decode(s, row) for row in block] for s, block in vectors.items()]
        return [PauliSum.total(pieces, pieces[0].num_qubits) for pieces in zip(*parts, strict=True)]

    def listed(self) -> list[PauliSum]:
        """Return the rows as operators."""
        self._check(self.rows)
        return [self.space.decode(s, row) for s, block in self.rows.items() for row in block]

    def _check(self, vectors: Vectors) -> None:
        terms = sum(self.space.count_terms(sector, block) for sector, block in vectors.items())
        self.limits.check_terms("The result", terms, self.space.width)


class ClosedAlgebra(Part):
    """The closure of traceless generators. All else is worked out when first asked for."""

    def __init__(self, generators: Sequence[PauliSum], limits: Limits) -> None:
        self.generators = [generator * (1 / generator.norm) for generator in generators]
        self.limits = limits
        qubits = joint_qubits(generators)
        self.space: Space
        if is_dense(generators):
            self.space = MatrixSpace(self.generators, qubits)
        else:
            symmetry = Symmetry(
                [generator.restricted(qubits) for generator in generators], len(qubits)
            )
            self.space = OrbitSpace(self.generators, qubits, symmetry, limits)
        self.closure = invariant_subspace(self.space, self.generators, limits, "The algebra")
        self.dimension = self.closure.dimension

    @cached_property
    def _encoded(self) -> list[Vectors]:
        return [self.space.encode(generator) for generator in self.generators]

    @cached_property
    def center_and_derived(self) -> tuple[Rows, Rows]:
        """The kernel of all the generators' maps, and its complement.

        What commutes with the generators commutes with the whole algebra, so the kernel is the
        centre. Its orthogonal complement is the derived algebra [g, g].
        """
        central = {}
        derived = dict(self.closure.rows)
        # Commutators have no central part, so only the generators' own sectors can have one.
        for sector in {sector: None for vectors in self._encoded for sector in vectors}:
            rows = derived[sector]
            blocks = [block for _, _, block in self.space.act(sector, rows)]
            # The zeros give every row a singular value, even if no generator moves any.
            images = np.hstack([np.zeros((len(rows),) * 2), *blocks])
            # Squaring is quick but loses half the digits, so an SVD judges the small values.
            squares, turn = decomposed(np.linalg.eigh, images @ images.T)
            small = int((squares < _SURELY_MOVED).sum())
            fine, sizes, _ = np.linalg.svd(turn[:, :small].T @ images, full_matrices=False)
            noise = max(_CENTER_ERROR_MARGIN * self.closure.error, self.limits.tolerance)
            count = small - clear_rank(sizes, "The centre", noise)
            if count:
                turn[:, :small] = turn[:, :small] @ fine[:, ::-1]
                central[sector], derived[sector] = np.split(turn.T @ rows, [count])
        return Rows(self.space, central, self.limits), Rows(self.space, derived, self.limits)

    @property
    def _central(self) -> Rows:
        return self.center_and_derived[0]

    @property
    def _derived(self) -> Rows:
        return self.center_and_derived[1]

    @property
    def center_dimension(self) -> int:
        return self._central.count

    def center(self) -> list[PauliSum]:
        return self._central.listed()

    def center_coordinates(self, operator: PauliSum) -> Array:
        return self._central.coordinates(self.space.encode(operator))

    def basis(self) -> list[PauliSum]:
        return self._derived.listed()

    def brackets(self) -> tuple[Array, Array]:
        derived = self._derived
        limits = self.limits.restarted()
        places, values = [np.zeros((3, 0), int)], [np.zeros(0)]
        count = 0
        for a, matrix in enumerate(self.space.adjoints(derived.rows) if derived.count else []):
            b, c = np.nonzero(np.abs(matrix) > NEGLIGIBLE * np.abs(matrix).max())
            places.append(np.stack([np.full(len(b), a), b, c]))
            values.append(matrix[b, c])
            count += len(b)
            expected = count * derived.count // (a + 1)
            known = f"There are about {expected:,} structure constants"
            limits.check(known, memory=_BYTES_FOR_A_CONSTANT * expected)
        return np.hstack(places), np.concatenate(values)

    @cached_property
    def ideals(self) -> list[tuple[Simple, list[Array]]]:
        """Each kind of ideal, with the coordinates of each copy's basis."""
        derived = self._derived
        if not derived.count:
            return []
        vectors = (
            np.array([derived.coordinates(v) for v in self._encoded]) / self.space.scales[:, None]
        )
        # Each generator's adjoint map is held as blocks, from one sector to another.
        blocks = []
        for sector, place in derived.places.items():
            for k, target, images in self.space.act(sector, derived.rows[sector]):
                if target in derived.rows:
                    block = derived.rows[target] @ self.space.padded(target, images).T
                    blocks.append((k, derived.places[target], place, block))

        def random_combination(rng: np.random.Generator) -> Element:
            weights = rng.uniform(0.5, 1.5, len(vectors)) * rng.choice([-1, 1], len(vectors))
            matrix = np.zeros((derived.count, derived.count))
            for k, rows, columns, block in blocks:
                matrix[rows, columns] += weights[k] * block
            return weights @ vectors, matrix

        copies = defaultdict(list)
        for kind, rows in simple_ideals(random_combination, derived.count, self.limits.restarted()):
            copies[kind].append(rows)
        return [(replace(kind, copies=len(found)), found) for kind, found in copies.items()]

    @property
    def simple(self) -> list[Simple]:
        return [kind for kind, _ in self.ideals]

    def ideal_basis(self, index: int, copy: int) -> list[PauliSum]:
        return self._derived.operators(self.ideals[index][1][copy])

    def project(
        self, operator: PauliSum, index: int | None = None, copy: int | None = None
    ) -> PauliSum:
        derived, size = self._derived, operator.norm or 1.0  # Its squares might not fit a float.
        coordinates = derived.coordinates(self.space.encode(operator * (1 / size)))
        if index is not None:
            copies = self.ideals[index][1]
            rows = np.vstack(copies) if copy is None else copies[copy]
            coordinates = rows @ coordinates @ rows
        if np.linalg.norm(coordinates) <= NEGLIGIBLE:
            return operator * 0.0
        return derived.operators(coordinates[None])[0] * size

    def nearest(self, operator: PauliSum) -> tuple[PauliSum, float]:
        """Stay on the operator's own strings, since the centre can have far too many to list."""
        pieces, misses = [], []
        for sector, vector in self.space.encode(operator).items():
            rows = self.closure.rows.get(sector, np.zeros((0, len(vector))))
            pieces.append(self.space.decode(sector, vector))
            misses.append(np.linalg.norm(vector - rows @ vector @ rows))
        excess = math.hypot(*misses) - _MEMBER_ERROR_MARGIN * self.closure.error * operator.norm
        return PauliSum.total(pieces, operator.num_qubits), max(excess, 0.0)

    def overlap(self, operator: PauliSum) -> float:
        return float(np.sum(self._derived.coordinates(self.space.encode(operator)) ** 2))
