"""A statevector on just the basis states that a circuit can reach, such as a particle sector.

The states are listed in the order in which the gates first reach them. Each gate maps the states
so far into themselves, so the adjoint method needs the costate on no others.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from qiskit_liegen.algebra.closure.exponential import norm_bound
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.circuits.states import ProductState
from qiskit_liegen.engines.statevector import kernels
from qiskit_liegen.engines.statevector.indices import BLOCK
from qiskit_liegen.engines.statevector.operations import CONSTANT, UPDATES_FOR_A_SINE
from qiskit_liegen.engines.statevector.readouts import bits_on
from qiskit_liegen.engines.statevector.sweep import (
    Operation,
    Series,
    Sweep,
    both_states,
    moved_states,
    run_kernel,
)
from qiskit_liegen.operators.pauli.flips import Flip, flips_of
from qiskit_liegen.operators.pauli.strings import bits, mask_of
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SECTOR_ENTRIES
from qiskit_liegen.support.threads import check_interrupt

MAX_SECTOR_QUBITS = 63
"""Up to here a basis state is one 64-bit integer, and beyond it a far slower Python integer."""

_UPDATES_FOR_A_LISTED_ENTRY = 3.0
"""Going through a list of places takes roughly so many plain updates of an amplitude."""

_MOST_DIAGONALISED = 32
"""A generator that links at most so many states, as a sum of two excitations, is diagonalised."""

_MOST_EIGENVECTOR_ENTRIES = MAX_SECTOR_ENTRIES // 10
"""Eigenvectors are only a speed-up, so they leave most of the tables' room to what is needed."""


def basis_states(states: ArrayLike, width: int) -> Array:
    """Return basis states as an array that can hold any on so many qubits."""
    return np.array(states, np.int64 if width <= MAX_SECTOR_QUBITS else object)


def _superposes(step: Step) -> bool:
    """Return whether a one-qubit step takes a basis state to more than one."""
    if isinstance(step, Rotation) and not step.is_fixed:
        return any(x for x, _ in step.generator.terms)
    return bool(np.count_nonzero(np.abs(step.matrix) > ROUND_OFF) > 2)


class Sector:
    """The basis states so far, and the operations among them.

    Attributes:
        phase: The global phase of fixed gates, which the operations leave out.
    """

    def __init__(self, most_states: int, first: Array | None = None) -> None:
        self.most_states = most_states
        self.entries = 0
        self.phase = complex(1)
        self.operations: list[Operation] = []
        self._relabel(np.zeros(1, np.int64) if first is None else first)

    def check(self, states: int) -> None:
        """Refuse so many states, or tables that have grown too large."""
        if states > self.most_states or self.entries > MAX_SECTOR_ENTRIES:
            raise LimitError(
                f"The circuit reaches over {min(states - 1, self.most_states):,} basis states, "
                "which is too many to list for all its gates."
            )

    def follow(self, ir: CircuitIR) -> None:
        """Add all a circuit's steps.

        Raises:
            LimitError: As soon as there are more than `most_states`, or the tables grow too large.
        """
        start, _ = ProductState.split(ir, range(len(ir.parameters)))
        # Each qubit that starts in a superposition doubles the states, which shows a refusal early.
        superposed = sum(any(map(_superposes, steps)) for steps in start.steps.values())
        self.check(max(2**superposed, len(self.states)))
        column = 0
        for step in ir.steps:
            if isinstance(step, FixedGate):
                self.fixed(step)
            else:
                self.rotation(step.generator.traceless(), column)
                column += 1

    def rotation(self, generator: PauliSum, column: int) -> None:
        """Add a rotation, whose angle has this place among the rotations."""
        for block in generator.blocks() if not generator.terms_commute else [generator]:
            flips = flips_of(block)
            if len(flips) > 1 and not block.terms_commute:
                self._close(partial(_linked, flips))
                self.operations += self._exponential(self.matrix(flips), column)
                continue
            for flip in flips:
                if flip.x:
                    self._pairs(flip, column)
                else:
                    self.entries += len(self.states)
                    self.operations.append(Phases(flip.elements(self.states).real, column))
        self.check(len(self.states))

    def fixed(self, gate: FixedGate) -> None:
        """Add a constant gate."""
        matrix = np.where(np.abs(gate.matrix) > ROUND_OFF, gate.matrix, 0)
        # Each basis state of the gate's own qubits, as bits of the whole circuit.
        masks = [mask_of(gate.qubits[k] for k in bits(b)) for b in range(len(matrix))]
        spread = np.array(masks, self.states.dtype)

        def images(states: Array) -> tuple[Array, Array, Array]:
            """Return the source, the resulting state and the value of each matrix element."""
            own = bits_on(states, gate.qubits)
            self.entries += len(states) * len(matrix) // 2
            self.check(len(self.states))
            source, image = np.nonzero(matrix.T[own])
            values = matrix[image, own[source]]
            other_qubits = states[source] & ~spread[-1]
            return source, other_qubits | spread[image], values

        if np.count_nonzero(matrix) == len(matrix):  # It renames the states, with phases.
            _, renamed, values = images(self.states)
            self._relabel(renamed)
            if (values != values[0]).any():
                self.operations.append(Phases(-np.angle(values), CONSTANT))
            else:
                self.phase *= values[0]
            return
        self._close(lambda states: images(states)[1])
        source, reached, values = images(self.states)
        shape = (len(self.states),) * 2
        self.operations.append(SparseGate(csr_array((values, (self.find(reached), source)), shape)))

    def matrix(self, flips: Sequence[Flip]) -> csr_array:
        """Return an operator's matrix among the states so far."""
        rows, columns, values = [], [], []
        for flip in flips:
            targets = self.find(self.states ^ flip.x)
            sources = np.flatnonzero(targets >= 0)
            if not len(sources):
                continue
            elements = flip.elements(self.states[sources])
            sources, elements = sources[elements != 0], elements[elements != 0]
            rows.append(targets[sources])
            columns.append(sources)
            values.append(elements)
            self.entries += len(sources)
            self.check(len(self.states))
        shape = (len(self.states),) * 2
        if not values:
            return csr_array(shape, dtype=complex)
        return csr_array(
            (np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))), shape
        )

    def _exponential(self, matrix: csr_array, column: int) -> list[Operation]:
        """Return a rotation in its eigenbasis if it links only few states, and else as a series."""
        if not matrix.nnz:
            return []
        _, blocks = connected_components(abs(matrix), directed=False)
        sizes = np.bincount(blocks)[blocks]
        entries = self.entries + 2 * int(sizes.sum())
        if sizes.max() > _MOST_DIAGONALISED or entries > _MOST_EIGENVECTOR_ENTRIES:
            return [Series(SparseOperator(matrix), norm_bound(matrix), column)]
        self.entries = entries
        in_order = np.argsort(blocks, kind="stable")
        eigenvalues, basis = np.zeros(len(blocks)), csr_array(matrix.shape, dtype=complex)
        for size in np.unique(sizes):  # Blocks of one size are diagonalised together.
            members = in_order[sizes[in_order] == size].reshape(-1, size)
            places = members.repeat(size), members.repeat(size, axis=0).ravel()
            eigenvalues[members], vectors = np.linalg.eigh(matrix[places].reshape(-1, size, size))
            basis += csr_array((vectors.ravel(), places), matrix.shape)
        return [SparseGate(basis.conj().T.tocsr()), Phases(eigenvalues, column), SparseGate(basis)]

    def _pairs(self, flip: Flip, column: int) -> None:
        """Add a rotation that links b to b ⊕ x, and list the partners that are new."""
        elements = flip.elements(self.states)
        first = np.flatnonzero(elements)
        partners = self.states[first] ^ flip.x
        second = self.find(partners)
        is_new = second < 0
        second[is_new] = len(self.states) + np.arange(np.count_nonzero(is_new))
        self._extend(partners[is_new])
        in_order = first < second  # A pair of two known states was found from both ends.
        first, second = first[in_order], second[in_order]
        if len(first):
            distinct, kinds = np.unique(elements[first], return_inverse=True)
            pairs = np.column_stack([first, second, kinds]).astype(np.uint32)
            self.entries += len(pairs)
            self.operations.append(ListedPairs(pairs, distinct, column))

    def _close(self, neighbours: Callable[[Array], Array]) -> None:
        """Add every state that repeated steps to a neighbour lead to."""
        fresh = self.states
        while len(fresh):
            fresh = self.include(neighbours(fresh))

    def include(self, states: Array) -> Array:
        """Add those of some states that are new, and return them."""
        # Asking for counts makes NumPy sort, which is far quicker here than its hashing.
        reached, _ = np.unique(states, return_counts=True)
        fresh: Array = reached[self.find(reached) < 0]
        self._extend(fresh)
        return fresh

    def find(self, states: Array) -> Array:
        """Return the place of each state in the list, or −1."""
        nearest = np.searchsorted(self._sorted, states).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[nearest] == states, self._order[nearest], -1)

    def _extend(self, fresh: Array) -> None:
        if len(fresh):
            self.check(len(self.states) + len(fresh))
            self._relabel(np.concatenate([self.states, fresh]))

    def _relabel(self, states: Array) -> None:
        self.states = states
        self._order = np.argsort(states, kind="stable")
        self._sorted = states[self._order]


def _linked(flips: Sequence[Flip], states: Array) -> Array:
    """Return the states to which an operator takes these."""
    return np.concatenate([states[flip.elements(states) != 0] ^ flip.x for flip in flips])


class ListedPairs:
    """A rotation within pairs of states, given as rows (first, second, index into `elements`)."""

    def __init__(self, pairs: Array, elements: Array, column: int) -> None:
        self.pairs = pairs
        self.elements = elements
        self.columns = [column]
        self.updates = _UPDATES_FOR_A_LISTED_ENTRY * len(pairs) + UPDATES_FOR_A_SINE * len(elements)

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its derivative and undo it on state and costate."""
        angles = sweep.angles[:, self.columns[0]].copy()
        overlaps = np.empty(len(angles) * math.ceil(len(self.pairs) / BLOCK))
        arguments = angles, self.elements, self.pairs, overlaps
        run_kernel(
            kernels.turn_listed_pairs,
            len(overlaps),
            len(angles) * self.updates * (1 + undo),
            *both_states(sweep, undo),
            *arguments,
        )
        if undo:
            sweep.derivatives[:, self.columns[0]] += 2 * overlaps.reshape(len(angles), -1).sum(
                axis=1
            )


class Phases:
    """A rotation by a diagonal generator, which has these eigenvalues on the first states."""

    def __init__(self, eigenvalues: Array, column: int) -> None:
        self.levels, self.level_of = np.unique(eigenvalues, return_inverse=True)
        self.columns = [column]
        sines = UPDATES_FOR_A_SINE * len(self.levels)
        self.updates = _UPDATES_FOR_A_LISTED_ENTRY * len(eigenvalues) + sines

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its derivative and undo it on state and costate."""
        check_interrupt()
        size = len(self.level_of)
        phases = np.outer(sweep.angles[:, self.columns[0]], self.levels)
        factors = np.exp(1j * phases if undo else -1j * phases).take(self.level_of, axis=1)
        state = sweep.state[:, :size]
        if undo:
            costate = sweep.costate[:, :size]
            overlaps = (costate.conj() * state * self.levels[self.level_of]).sum(axis=1)
            sweep.derivatives[:, self.columns[0]] += 2 * overlaps.imag
            costate *= factors
        state *= factors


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
