"""The simple ideals of one name within an algebra."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.algebra.conversion import Conversion
from qiskit_liegen.algebra.structure.part import Part, as_power
from qiskit_liegen.operators.convert import OperatorLike
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import whole_number
from qiskit_liegen.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Ideal:
    """All the simple ideals of one name within an algebra, as `LieAlgebra.ideals` lists them.

    A simple ideal is a non-abelian summand that commutes with the rest and splits no further.

    Attributes:
        name: The name of one copy, such as "su(4)". sp(k) has the rank k.
        dimension: The dimension of one copy.
        multiplicity: The number of copies.

    Examples:
        >>> (ideal,) = lg.lie_algebra(["X0", "Z0", "X1", "Z1"]).ideals
        >>> ideal.name, ideal.dimension, ideal.multiplicity
        ('su(2)', 3, 2)
        >>> ideal.project("Y0 + Z0 Z1").paulis.to_labels()
        ['IY']
    """

    name: str
    dimension: int
    multiplicity: int
    _members: Sequence[tuple[Part, int]] = field(repr=False)
    _convert: Conversion = field(repr=False)

    def basis(self, copy: int = 0) -> list[SparsePauliOp]:
        """Return an orthonormal basis of one copy.

        Args:
            copy: Which copy, counted from 0.

        Returns:
            `dimension` Hermitian operators, orthonormal under Tr[AB]/N.

        Raises:
            InputError: If there is no such copy.
            LimitError: If listing the result is past the limits.
        """
        part, index, copy = self._locate(copy)
        return self._convert.write(part.ideal_basis(index, copy))

    def project(self, operator: OperatorLike, copy: int | None = None) -> SparsePauliOp:
        """Return an operator's projection onto one copy, or by default onto all of them.

        Args:
            operator: A Hermitian operator on the algebra's qubits, in any form of a generator.
            copy: Which copy, counted from 0, or None for all.

        Returns:
            The orthogonal projection under Tr[AB]/N.

        Raises:
            InputError: If the operator is malformed or has another width, or there is no such copy.
            LimitError: If listing the result is past the limits.
        """
        target = self._convert.read(operator)
        if copy is not None:
            part, index, copy = self._locate(copy)
            return self._convert.write([part.project(target, index, copy)])[0]
        pieces = [part.project(target, index) for part, index in self._members]
        return self._convert.write([PauliSum.total(pieces, target.num_qubits)])[0]

    def _locate(self, copy: int) -> tuple[Part, int, int]:
        """Return the part that holds a copy, and the kind's and the copy's indices within it."""
        left = whole_number("copy", copy, least=0)
        for part, index in self._members:
            if left < part.simple[index].copies:
                return part, index, left
            left -= part.simple[index].copies
        raise InputError(f"copy={copy} is not below the multiplicity {self.multiplicity}.")

    def __repr__(self) -> str:
        return self.name if self.multiplicity == 1 else f"{as_power(self.multiplicity)} {self.name}"
