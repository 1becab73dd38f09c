"""A summand of an algebra, and the names of simple Lie algebras."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

_SAME_AS = {("so", 3): ("su", 2), ("sp", 1): ("su", 2), ("sp", 2): ("so", 5), ("so", 6): ("su", 4)}
_LARGEST_WRITTEN_OUT = 2**16


@dataclass(frozen=True)
class Simple:
    """`copies` isomorphic simple ideals, each of this dimension."""

    name: str
    dimension: int
    copies: int = 1


def classical(family: str, size: int, copies: int = 1) -> Simple:
    """Return su(size), so(size) or sp(size), the last of rank `size`, under its preferred name."""
    family, size = _SAME_AS.get((family, size), (family, size))
    dimension = {"su": size**2 - 1, "so": size * (size - 1) // 2, "sp": size * (2 * size + 1)}
    return Simple(f"{family}({as_power(size)})", dimension[family], copies)


def as_power(number: int) -> str:
    """Return a number as text, and a huge power of two as 2^k."""
    is_huge_power = number > _LARGEST_WRITTEN_OUT and number.bit_count() == 1
    return f"2^{number.bit_length() - 1}" if is_huge_power else str(number)


class Part(ABC):
    """A traceless algebra that commutes with, and is orthogonal to, the other parts.

    It is its centre plus its derived algebra [g, g], which is the sum of the simple ideals. All
    bases are orthonormal under Tr[AB]/N.
    """

    dimension: int

    @property
    def center_dimension(self) -> int:
        """The dimension of the centre."""
        return 0

    def center(self) -> list[PauliSum]:
        """Return a basis of the centre."""
        return []

    def center_coordinates(self, operator: PauliSum) -> Array:
        """Return an operator's components along `center()`."""
        return np.array([element.dot(operator) for element in self.center()])

    @property
    @abstractmethod
    def simple(self) -> list[Simple]:
        """The simple ideals."""

    @abstractmethod
    def basis(self) -> list[PauliSum]:
        """Return a basis of the derived algebra."""

    @abstractmethod
    def brackets(self) -> tuple[Array, Array]:
        """Return the places (3 rows) and values of `basis()`'s non-zero structure constants."""

    @abstractmethod
    def ideal_basis(self, index: int, copy: int) -> list[PauliSum]:
        """Return a basis of one copy of `simple[index]`."""

    @abstractmethod
    def project(
        self, operator: PauliSum, index: int | None = None, copy: int | None = None
    ) -> PauliSum:
        """Project onto the derived algebra, onto `simple[index]`, or onto one copy of that."""

    def nearest(self, operator: PauliSum) -> tuple[PauliSum, float]:
        """Return an operator that is as good as the projection onto the part, and its distance."""
        central = zip(self.center(), self.center_coordinates(operator).tolist(), strict=True)
        pieces = [self.project(operator), *(element * c for element, c in central)]
        return PauliSum.total(pieces, operator.num_qubits), 0.0

    def overlap(self, operator: PauliSum) -> float:
        """Return the squared norm of the projection onto the derived algebra."""
        return self.project(operator).norm ** 2


class CentralString(Part):
    """u(1), from a string that commutes with every generator."""

    dimension = 1

    def __init__(self, element: PauliSum) -> None:
        self.element = element

    @property
    def center_dimension(self) -> int:
        return 1

    def center(self) -> list[PauliSum]:
        return [self.element]

    @property
    def simple(self) -> list[Simple]:
        return []

    def basis(self) -> list[PauliSum]:
        return []

    def brackets(self) -> tuple[Array, Array]:
        return np.zeros((3, 0), int), np.zeros(0)

    def ideal_basis(self, index: int, copy: int) -> list[PauliSum]:
        raise IndexError(index)

    def project(
        self, operator: PauliSum, index: int | None = None, copy: int | None = None
    ) -> PauliSum:
        return operator * 0.0
