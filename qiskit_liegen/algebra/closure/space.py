"""Hermitian operators as real vectors, on which the generators act by commutators.

A space is cut into sectors, such that each generator takes a sector into one other. Vectors are
rows, each within one sector, and their dot product is Tr[AB]/N.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.threads import decomposed

Vectors: TypeAlias = dict[int, Array]
"""Rows, or a single vector, for each sector."""

NEGLIGIBLE = 1e-13
"""An entry of a unit vector below this is not listed as a term."""

MIXING_TIME = 150.0
"""The evolution time of one random rotation, for a generator whose map has unit norm."""


class Space(ABC):
    """The maps B → −i[G_k, B]/scales[k], whose norms are near 1, on the operators in reach."""

    scales: Array
    width: int
    qubits: list[int]

    @abstractmethod
    def size(self, sector: int) -> int:
        """Return the present length of a sector's vectors. It can grow."""

    @abstractmethod
    def encode(self, operator: PauliSum, *, grow: bool = False) -> Vectors:
        """Return an operator's part in the space, or with `grow` make room for all of it."""

    @abstractmethod
    def decode(self, sector: int, vector: Array) -> PauliSum:
        """Return a vector as an operator."""

    @abstractmethod
    def count_terms(self, sector: int, rows: Array) -> int:
        """Return how many terms decoding these rows would list."""

    @abstractmethod
    def act(self, sector: int, rows: Array) -> Iterator[tuple[int, int, Array]]:
        """Yield each generator's index, the sector that it leads to, and the images of the rows."""

    @abstractmethod
    def adjoints(self, basis: Vectors) -> Iterator[Array]:
        """Yield f[a] for each element a of an algebra's basis, as a matrix over (b, c)."""

    @abstractmethod
    def joined(self, operators: Sequence[PauliSum]) -> Array:
        """Grow to full size, and return operators as rows over all the sectors."""

    @abstractmethod
    def split(self, rows: Array) -> Vectors:
        """Cut rows over all the sectors into the sectors."""

    @abstractmethod
    def shuffled(self, rows: Array, rng: np.random.Generator) -> Array:
        """Conjugate rows over all the sectors by one random element of the generators' group."""

    @abstractmethod
    def acting_cost(self, entries: int) -> float:
        """Return the estimated seconds for one generator to act on `entries` numbers."""

    @abstractmethod
    def shuffling_cost(self, rows: int) -> float:
        """Return the estimated seconds of `shuffled`."""

    def prepare(self, vectors: Vectors) -> None:  # noqa: B027 (a fixed space has nothing to do)
        """Grow, so that `act` is right for these rows."""

    def padded(self, sector: int, rows: Array) -> Array:
        """Return rows at the sector's present length."""
        if rows.shape[-1] == self.size(sector):
            return rows
        longer = np.zeros((*rows.shape[:-1], self.size(sector)))
        longer[..., : rows.shape[-1]] = rows
        return longer


class MatrixSpace(Space):
    """For dense generators on few qubits: the vector of H is (Re H + Im H)/√N, in one sector."""

    def __init__(self, generators: Sequence[PauliSum], qubits: Sequence[int]) -> None:
        self.qubits = list(qubits)
        self.width = generators[0].num_qubits
        self.side: int = 2 ** len(qubits)
        self.matrices = [generator.restricted(qubits).matrix() for generator in generators]
        self.scales = np.array([np.ptp(np.linalg.eigvalsh(matrix)) for matrix in self.matrices])

    def size(self, sector: int) -> int:
        return self.side**2

    def encode(self, operator: PauliSum, *, grow: bool = False) -> Vectors:
        return {0: self._vectors(within(operator, self.qubits).matrix())}

    def decode(self, sector: int, vector: Array) -> PauliSum:
        operator = PauliSum.from_matrix(self._matrices(vector), round_off=NEGLIGIBLE)
        return operator.placed(self.qubits, self.width)

    def count_terms(self, sector: int, rows: Array) -> int:
        return rows.size

    def act(self, sector: int, rows: Array) -> Iterator[tuple[int, int, Array]]:
        operators = self._matrices(rows)
        for k, matrix in enumerate(self.matrices):
            yield k, 0, self._brackets(matrix / self.scales[k], operators)

    def adjoints(self, basis: Vectors) -> Iterator[Array]:
        operators = self._matrices(basis[0])
        return (self._brackets(matrix, operators) @ basis[0].T for matrix in operators)

    def joined(self, operators: Sequence[PauliSum]) -> Array:
        return np.array([self.encode(operator)[0] for operator in operators])

    def split(self, rows: Array) -> Vectors:
        return {0: rows}

    def shuffled(self, rows: Array, rng: np.random.Generator) -> Array:
        times = rng.normal(size=len(self.scales)) * MIXING_TIME / self.scales
        values, vectors = decomposed(np.linalg.eigh, np.tensordot(times, self.matrices, 1))
        unitary = (vectors * np.exp(-1j * values)) @ vectors.conj().T
        return self._vectors(unitary @ self._matrices(rows) @ unitary.conj().T)

    def acting_cost(self, entries: int) -> float:
        return entries * (seconds_per.ARRAY_ENTRY + seconds_per.MATRIX_PRODUCT * self.side)

    def shuffling_cost(self, rows: int) -> float:
        return self.acting_cost(rows * self.side**2)

    def _brackets(self, matrix: Array, operators: Array) -> Array:
        half = 1j * (operators.reshape(-1, self.side) @ matrix).reshape(operators.shape)
        return self._vectors(half + half.conj().swapaxes(-1, -2))

    def _vectors(self, matrices: Array) -> Array:
        # Re H is symmetric and Im H antisymmetric, so their sum loses nothing.
        square = matrices.real + matrices.imag
        vectors: Array = square.reshape(*matrices.shape[:-2], -1) / self.side**0.5
        return vectors

    def _matrices(self, vectors: Array) -> Array:
        square = vectors.reshape(*vectors.shape[:-1], self.side, self.side) * self.side**0.5 / 2
        matrices: Array = square * (1 + 1j) + square.swapaxes(-1, -2) * (1 - 1j)
        return matrices


def within(operator: PauliSum, qubits: Sequence[int]) -> PauliSum:
    """Return the terms that act on these qubits only, renumbered."""
    outside = ~sum(1 << qubit for qubit in qubits)
    inside = [(x, z) for x, z in operator.terms if not (x | z) & outside]
    return operator.subset(inside).restricted(qubits)
