"""The one form of a generator or observable: a real sum of Pauli strings."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, combinations, pairwise, starmap
from operator import or_

import numpy as np
from qiskit.quantum_info import Operator, PauliList, SparsePauliOp
from qiskit.quantum_info.operators.symplectic.base_pauli import BasePauli

from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import IDENTITY, String
from qiskit_liegen.support.arguments import Array

ROUND_OFF = 1e-14
"""A coefficient below this fraction of the numbers that it came from is zero."""

_FEW_TERMS = 12
"""Up to this many terms, testing commutation pair by pair is quicker than by bit matrices."""

_FEW_TERMS_OF_ONE = 4
"""The same for two sums, of which one has at most this many terms."""

_COMMUTATOR_ROUND_OFF = 100 * ROUND_OFF
"""A commutator adds up many products, so it is zero below this times its factors' norms."""


@dataclass(frozen=True)
class PauliSum:
    """Σ c_P P with real, non-zero c_P. The terms are never changed in place."""

    terms: dict[String, float]
    num_qubits: int

    @classmethod
    def collect(cls, terms: Iterable[tuple[String, float]], num_qubits: int) -> "PauliSum":
        """Add up repeated strings, and drop those that cancel to round-off."""
        total: dict[String, float] = {}
        size: dict[String, float] = {}
        for string, coefficient in terms:
            total[string] = total.get(string, 0.0) + coefficient
            size[string] = size.get(string, 0.0) + abs(coefficient)
        return cls({s: c for s, c in total.items() if abs(c) > ROUND_OFF * size[s]}, num_qubits)

    @classmethod
    def total(cls, parts: Iterable["PauliSum"], num_qubits: int) -> "PauliSum":
        """Return the sum of the parts."""
        return cls.collect((term for part in parts for term in part.terms.items()), num_qubits)

    @classmethod
    def from_matrix(cls, matrix: Array, *, round_off: float = ROUND_OFF) -> "PauliSum":
        """Return the Hermitian part of a matrix, without the terms that are round-off."""
        num_qubits = len(matrix).bit_length() - 1
        scale = float(np.abs(matrix).max())
        if scale == 0:
            return cls({}, num_qubits)
        scale = 2.0 ** math.floor(math.log2(scale))  # Dividing by a power of two is exact.
        # Qiskit's tolerances are absolute, so they are switched off.
        paulis = SparsePauliOp.from_operator(Operator(matrix / scale), atol=0, rtol=0)
        coefficients = paulis.coeffs.real
        kept = np.abs(coefficients) > round_off * np.linalg.norm(coefficients)
        x, z = strings.pack(paulis.paulis.x[kept]), strings.pack(paulis.paulis.z[kept])
        values = (coefficients[kept] * scale).tolist()
        return cls(dict(zip(zip(x, z, strict=True), values, strict=True)), num_qubits)

    def to_qiskit(self) -> SparsePauliOp:
        """Return the sum as a new `SparsePauliOp`."""
        return to_qiskit_list([self])[0]

    def matrix(self) -> Array:
        """Return the dense matrix."""
        matrix: Array = self.to_qiskit().to_matrix(force_serial=True)
        return matrix

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __mul__(self, factor: float) -> "PauliSum":
        terms = {string: c * factor for string, c in self.terms.items()} if factor else {}
        return PauliSum(terms, self.num_qubits)

    def __str__(self) -> str:
        def term(string: String, c: float) -> str:
            qubits = strings.bits(strings.support(string))
            name = " ".join(f"{strings.letter(string, q)}{q}" for q in qubits) or "I"
            return ("- " if c < 0 else "+ ") + (name if abs(c) == 1 else f"{abs(c):.4g} {name}")

        shown = [term(*item) for item, _ in zip(self.terms.items(), range(4), strict=False)]
        more = f" + … ({len(self.terms):,} terms)" if len(self.terms) > len(shown) else ""
        return " ".join(shown).removeprefix("+ ") + more or "0"

    @property
    def identity_part(self) -> float:
        """The coefficient of the identity, Tr[G]/N."""
        return self.terms.get(IDENTITY, 0.0)

    @cached_property
    def norm(self) -> float:
        """√Σc², which is √(Tr[G²]/N)."""
        return math.hypot(*self.terms.values())

    @property
    def one_norm(self) -> float:
        """Σ|c|, an upper bound on the operator norm."""
        return sum(map(abs, self.terms.values()))

    @cached_property
    def support(self) -> int:
        """The mask of the qubits that some term acts on."""
        mask = 0
        for x, z in self.terms:
            mask |= x | z
        return mask

    @cached_property
    def qubits(self) -> tuple[int, ...]:
        """The qubits that some term acts on, ascending."""
        return tuple(strings.bits(self.support))

    @cached_property
    def only_letters(self) -> dict[int, str | None]:
        """For each of `qubits`, the letter that the terms have there, or None if they differ."""
        x = y = z = 0
        for own_x, own_z in self.terms:
            x, y, z = x | own_x & ~own_z, y | own_x & own_z, z | own_z & ~own_x
        mixed = x & y | y & z | z & x
        return {
            qubit: None if mixed >> qubit & 1 else strings.letter((x | y, y | z), qubit)
            for qubit in self.qubits
        }

    @cached_property
    def terms_commute(self) -> bool:
        """Whether all the terms commute with each other."""
        if len(self.terms) <= _FEW_TERMS:
            return not any(starmap(strings.anticommute, combinations(self.terms, 2)))
        if len(self.terms) > 1 << len(self.qubits):  # More than a commuting group holds.
            return False
        return not any(x for x, _ in self.terms) or self.commutes_termwise(self)

    def commutes_termwise(self, other: "PauliSum") -> bool:
        """Return whether every term commutes with every term of `other`."""
        if not self.support & other.support:
            return True
        if min(len(self.terms), len(other.terms)) <= _FEW_TERMS_OF_ONE:
            return not any(strings.anticommute(a, b) for a in self.terms for b in other.terms)
        return not any(strings.anticommutation_rows(list(self.terms), list(other.terms)))

    def bracket(self, other: "PauliSum") -> "PauliSum":
        """Return −i[self, other], which is Hermitian."""
        terms = []
        for a, first in self.terms.items():
            for b, second in other.terms.items():
                if strings.anticommute(a, b):
                    string, power = strings.product(a, b)
                    # ab = i^power·string with a power of 1 or 3, so −i[a, b] = ±2·string.
                    terms.append((string, 2 * (2 - power) * first * second))
        return PauliSum.collect(terms, self.num_qubits)

    def commutes(self, other: "PauliSum") -> bool:
        """Return whether the sums commute, up to round-off."""
        if self.commutes_termwise(other):
            return True
        qubits = joint_qubits([self, other])
        # Multiply strings if their pairs are fewer than the entries of a matrix.
        if len(self.terms) * len(other.terms) < 4 ** min(len(qubits), 16):
            size = self.bracket(other).norm
        else:
            product = self.restricted(qubits).matrix() @ other.restricted(qubits).matrix()
            size = np.linalg.norm(product - product.conj().T) / np.sqrt(len(product))
        return size <= _COMMUTATOR_ROUND_OFF * self.traceless().norm * other.traceless().norm

    def dot(self, other: "PauliSum") -> float:
        """Return Tr[AB]/N."""
        small, large = sorted((self.terms, other.terms), key=len)
        return sum(c * large.get(string, 0.0) for string, c in small.items())

    def subset(self, kept: Iterable[String]) -> "PauliSum":
        """Return the sum of just these terms."""
        return PauliSum({string: self.terms[string] for string in kept}, self.num_qubits)

    def middle_term(self) -> "PauliSum":
        """Return one term, if there is any. On a lattice the middle one is typical of the bulk."""
        middle = len(self.terms) // 2
        return self.subset(list(self.terms)[middle : middle + 1])

    def traceless(self) -> "PauliSum":
        """Return the sum without its identity part."""
        if IDENTITY not in self.terms:
            return self
        return self.subset(string for string in self.terms if string != IDENTITY)

    def shifted(self, constant: float) -> "PauliSum":
        """Return the sum plus a multiple of the identity."""
        return PauliSum.collect([*self.terms.items(), (IDENTITY, constant)], self.num_qubits)

    def placed(self, places: Sequence[int] | dict[int, int], num_qubits: int) -> "PauliSum":
        """Return the sum with each qubit q moved to `places[q]`, among `num_qubits`."""
        if all(places[qubit] == qubit for qubit in self.qubits):
            return self if num_qubits == self.num_qubits else PauliSum(self.terms, num_qubits)
        return PauliSum({strings.moved(s, places): c for s, c in self.terms.items()}, num_qubits)

    def restricted(self, qubits: Sequence[int] | None = None) -> "PauliSum":
        """Return the sum on just these qubits (by default its own), renumbered from 0."""
        qubits = self.qubits if qubits is None else qubits
        return self.placed({qubit: k for k, qubit in enumerate(qubits)}, max(len(qubits), 1))

    def blocks(self) -> list["PauliSum"]:
        """Split the traceless part into sums on disjoint qubits."""
        terms = list(self.traceless().terms)
        groups = strings.overlapping_groups([strings.support(string) for string in terms])
        return [self.subset(terms[index] for index in group) for group in groups]


def joint_qubits(operators: Iterable[PauliSum]) -> list[int]:
    """Return the qubits that any of the operators acts on, ascending."""
    return list(strings.bits(reduce(or_, (operator.support for operator in operators), 0)))


def every_string(operators: Iterable[PauliSum], num_qubits: int) -> PauliSum:
    """Return the sum of all the operators' strings with the coefficient 1, so that none cancels."""
    return PauliSum({string: 1.0 for own in operators for string in own.terms}, num_qubits)


def to_qiskit_list(operators: Sequence[PauliSum]) -> list[SparsePauliOp]:
    """Return sums of one width as new `SparsePauliOp`s, unpacking all their strings at once."""
    sums = [operator.terms or {IDENTITY: 0.0} for operator in operators]
    width = operators[0].num_qubits if operators else 0
    x, z = (strings.unpack([s[side] for terms in sums for s in terms], width) for side in (0, 1))
    coefficients = np.array([c for terms in sums for c in terms.values()], complex)
    phases = (x & z).sum(axis=1) & 3
    return [
        SparsePauliOp(
            PauliList(BasePauli(z[start:end], x[start:end], phases[start:end])),
            coefficients[start:end],
            ignore_pauli_phase=True,
            copy=False,
        )
        for start, end in pairwise(accumulate(map(len, sums), initial=0))
    ]
