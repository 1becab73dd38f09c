"""What is read from a final state: observables, or the probabilities of some qubits' outcomes.

Either is a list of Hermitian operators O_k. The adjoint method needs O_k·ψ for one of them, or
Σ c_k·O_k·ψ for a vector-Jacobian product.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.engines.statevector.kernels import inner_products
from qiskit_liegen.operators.pauli.strings import mask_of
from qiskit_liegen.support.arguments import Array


class Hermitian(Protocol):
    """An observable or a generator, on some basis."""

    updates: float

    def times(self, states: Array) -> Array:
        """Return its product with each row."""


@dataclass(frozen=True, eq=False)
class Expectations:
    """The expectation values of some observables."""

    observables: Sequence[Hermitian]

    def __len__(self) -> int:
        return len(self.observables)

    @property
    def updates(self) -> float:
        """The estimated cost of one row, in updates of an amplitude."""
        return sum(observable.updates for observable in self.observables)

    def values(self, states: Array) -> Array:
        """Return the outputs, shaped (rows, outputs)."""
        found = [inner_products(states, own.times(states)).real for own in self.observables]
        return np.reshape(found, (len(found), len(states))).T

    def image(self, states: Array, output: int) -> Array:
        """Return O·ψ for one output."""
        return self.observables[output].times(states)

    def weighted_image(self, states: Array, weights: Array) -> Array:
        """Return Σ c_k·O_k·ψ, with a row of weights c for each state."""
        total = np.zeros_like(states)
        for observable, own in zip(self.observables, weights.T, strict=True):
            if own.any():
                image = observable.times(states)
                image *= own[:, None]
                total += image
        return total


@dataclass(frozen=True, eq=False)
class Probabilities:
    """The probabilities of the outcomes on some qubits, of which the first is the lowest bit.

    Attributes:
        size: The number of amplitudes.
        basis: The basis state of each, or None if those are 0, 1, 2, ….
    """

    qubits: tuple[int, ...]
    size: int
    basis: Array | None

    def __len__(self) -> int:
        return 1 << len(self.qubits)

    @property
    def updates(self) -> float:
        """The estimated cost of one row, in updates of an amplitude."""
        return 2.0 * self.size

    def values(self, states: Array) -> Array:
        """Return the outputs, shaped (rows, outcomes)."""
        squares: Array = states.real**2 + states.imag**2
        if self._is_every_state:
            return squares
        return np.array([np.bincount(self._outcomes, row, len(self)) for row in squares])

    def image(self, states: Array, output: int) -> Array:
        """Return the part of each state that gives one outcome."""
        return np.where(self._outcomes == output, states, 0)

    def weighted_image(self, states: Array, weights: Array) -> Array:
        """Return each amplitude times the weight of its outcome."""
        image: Array = states * (weights if self._is_every_state else weights[:, self._outcomes])
        return np.ascontiguousarray(image)

    def draw(self, state: Array, shots: int, rng: np.random.Generator) -> Array:
        """Return the bits of some shots, shaped (shots, qubits), with no list of the outcomes."""
        totals = np.cumsum(state.real**2 + state.imag**2)
        places = totals.searchsorted(rng.uniform(0, totals[-1], shots), side="right")
        drawn = places if self.basis is None else self.basis[places]
        return np.transpose([(drawn >> qubit & 1).astype(bool) for qubit in self.qubits])

    @cached_property
    def _is_every_state(self) -> bool:
        return self.basis is None and self.qubits == tuple(range(self.size.bit_length() - 1))

    @cached_property
    def _outcomes(self) -> Array:
        return bits_on(np.arange(self.size) if self.basis is None else self.basis, self.qubits)


def bits_on(states: Array, qubits: Sequence[int]) -> Array:
    """Return the bits that basis states have on some qubits, as numbers."""
    found = np.zeros(len(states), np.int64)
    # Consecutive qubits are taken in one pass.
    for _, run in groupby(enumerate(qubits), key=lambda pair: pair[1] - pair[0]):
        (place, qubit), *rest = run
        found |= (states >> qubit & (2 << len(rest)) - 1).astype(np.int64) << place
    return found


class ProjectorOperator:
    """c·P·B†B, where B takes each state's overlap with φ, for each value of the other qubits.

    Args:
        size: The number of amplitudes.
        basis: The basis state of each, or None if those are 0, 1, 2, ….
        qubits: Where φ lies.
        state: Gives the basis states that φ has, ascending and on its own qubits, and their
            amplitudes. It is called on first use, since another engine may be chosen.
        string: c·P, which acts on other qubits.
    """

    def __init__(
        self,
        size: int,
        basis: Array | None,
        qubits: Sequence[int],
        state: Callable[[], tuple[Array, Array]],
        string: Hermitian,
    ) -> None:
        self._size, self._basis, self._qubits = size, basis, qubits
        self._state, self._string = state, string
        self.updates = 2.0 * size + string.updates

    def times(self, states: Array) -> Array:
        """Return its product with each row."""
        overlaps, back = self._matrices
        return self._string.times(np.ascontiguousarray((back @ (overlaps @ states.T)).T))

    @cached_property
    def _matrices(self) -> tuple[csr_array, csr_array]:
        """B and its adjoint."""
        basis = np.arange(self._size) if self._basis is None else self._basis
        own_states, amplitudes = self._state()
        own = bits_on(basis, self._qubits)
        nearest = own_states.searchsorted(own).clip(max=len(own_states) - 1)
        places = np.flatnonzero(own_states[nearest] == own)
        groups, group_of = np.unique(basis[places] & ~mask_of(self._qubits), return_inverse=True)
        entries = amplitudes[nearest[places]].conj()
        overlaps = csr_array((entries, (group_of, places)), (len(groups), len(basis)))
        return overlaps, overlaps.conj().T


class OperatorSum:
    """A sum of operators on one basis."""

    def __init__(self, parts: Sequence[Hermitian]) -> None:
        self._parts = parts
        self.updates = sum(part.updates for part in parts)

    def times(self, states: Array) -> Array:
        """Return its product with each row."""
        total = self._parts[0].times(states)
        for part in self._parts[1:]:
            total += part.times(states)
        return total
