"""Gates and operators among the basis states that a `Sector` lists."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.engines.statevector import kernels
from qiskit_liegen.engines.statevector.operations import UPDATES_FOR_A_SINE
from qiskit_liegen.engines.statevector.sweep import (
    Operation,
    Sweep,
    both_states,
    moved_states,
    run_kernel,
)
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.threads import check_interrupt

_UPDATES_FOR_A_LISTED_ENTRY = 3.0
"""Going through a list of places takes roughly so many plain updates of an amplitude."""

_COMPLEX_BYTES = 16

_PAIRS_IN_A_BLOCK = 4096
_MOST_FUSED_PAIRS = 1 << 14
_MOST_FUSED = 256
"""Rotations of so few pairs are not worth a thread. So many of them end soon enough for Ctrl-C."""


@dataclass(frozen=True, eq=False)
class ListedPairs:
    """Rotations exp(angle·A) within pairs of states, in the arrays of `kernels.turn_listed_pairs`.

    Attributes:
        elements: The distinct ⟨second|A|first⟩ of each rotation, where A = −iG.
    """

    rotations: Array
    elements: Array
    pairs: Array

    @classmethod
    def of(cls, column: int, elements: Array, *pairs: Array) -> "ListedPairs":
        """Return one rotation, from G's elements and each pair's first, second and kind."""
        table = np.empty((len(pairs[0]), 3), np.uint32)
        table[:, 0], table[:, 1], table[:, 2] = pairs
        return cls(
            np.array([[column, 0, 0], [0, len(elements), len(table)]]), -1j * elements, table
        )

    @classmethod
    def joined(cls, parts: Sequence["ListedPairs"]) -> "ListedPairs":
        """Return some single rotations as one operation."""
        if len(parts) == 1:
            return parts[0]
        rotations = np.cumsum([[0, 0, 0], *(part.rotations[1] for part in parts)], axis=0)
        rotations[:-1, 0] = [part.rotations[0, 0] for part in parts]
        elements = np.concatenate([part.elements for part in parts])
        return cls(rotations, elements, np.concatenate([part.pairs for part in parts]))

    @property
    def columns(self) -> list[int]:
        """The angles that it uses."""
        return list(self.rotations[:-1, 0].tolist())

    @property
    def updates(self) -> float:
        """The estimated cost of one row."""
        for_a_pair = _UPDATES_FOR_A_LISTED_ENTRY * self.elements.itemsize / _COMPLEX_BYTES
        return for_a_pair * len(self.pairs) + UPDATES_FOR_A_SINE * len(self.elements)

    def by_angle(self, column: int) -> "ListedPairs":
        """Return a single rotation with another angle."""
        return replace(self, rotations=np.array([[column, 0, 0], self.rotations[1]]))

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its derivatives and undo it on state and costate."""
        count = len(sweep.state)
        blocks = math.ceil(len(self.pairs) / _PAIRS_IN_A_BLOCK) if len(self.rotations) == 2 else 1
        found = sweep.derivatives if blocks == 1 else np.zeros((count * blocks, 1))
        arguments = sweep.angles, self.rotations, self.elements, self.pairs, blocks, found
        updates = count * self.updates * (1 + undo)
        run_kernel(
            kernels.turn_listed_pairs,
            count * blocks,
            updates,
            *both_states(sweep, undo),
            *arguments,
        )
        if undo and blocks > 1:
            sweep.derivatives[:, self.rotations[0, 0]] += found.reshape(count, blocks).sum(axis=1)


def fused(operations: Sequence[Operation]) -> list[Operation]:
    """Join runs of small rotations, so that each run is one compiled call."""

    def is_small(operation: Operation) -> bool:
        return isinstance(operation, ListedPairs) and len(operation.pairs) <= _MOST_FUSED_PAIRS

    found: list[Operation] = []
    for are_small, group in groupby(operations, is_small):
        run = cast(list[ListedPairs], list(group))
        pieces = (run[start : start + _MOST_FUSED] for start in range(0, len(run), _MOST_FUSED))
        found += map(ListedPairs.joined, pieces) if are_small else run
    return found


def as_real(operations: Sequence[Operation]) -> list[Operation] | None:
    """Return the operations for real amplitudes, or None unless each is exactly a real rotation."""
    real: list[Operation] = []
    for operation in operations:
        if not isinstance(operation, ListedPairs) or operation.elements.imag.any():
            return None
        real.append(replace(operation, elements=operation.elements.real.copy()))
    return real


class SparseGate:
    """A constant unitary on the first states."""

    columns: Sequence[int] = ()

    def __init__(self, matrix: csr_array) -> None:
        self.matrix = matrix
        self.updates = _UPDATES_FOR_A_LISTED_ENTRY * matrix.nnz

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or undo it on state and costate."""
        check_interrupt()
        matrix = self._inverse if undo else self.matrix
        size = self.matrix.shape[0]
        for states in moved_states(sweep, undo):
            states[:, :size] = (matrix @ states[:, :size].T).T

    @cached_property
    def _inverse(self) -> csr_array:
        return self.matrix.conj().T.tocsr()


class SparseOperator:
    """A Hermitian matrix on the first states, which is zero on any later ones."""

    def __init__(self, matrix: csr_array) -> None:
        self.matrix = matrix
        self.updates = matrix.nnz + _UPDATES_FOR_A_LISTED_ENTRY * matrix.shape[0]

    def times(self, states: Array) -> Array:
        """Return its product with each row."""
        size = self.matrix.shape[0]
        out = np.zeros_like(states)
        out[:, :size] = (self.matrix @ states[:, :size].T).T
        return out
