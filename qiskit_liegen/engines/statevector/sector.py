"""A statevector on just the basis states that a circuit can reach, such as a particle sector.

The states are listed in the order in which the gates first reach them. Each gate maps the states
so far into themselves, so the adjoint method needs the costate on no others.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from qiskit_liegen.algebra.closure.exponential import norm_bound
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.circuits.states import ProductState
from qiskit_liegen.engines.statevector import kernels
from qiskit_liegen.engines.statevector.indices import TabulatedFlip, tabulated
from qiskit_liegen.engines.statevector.listed import ListedPairs, SparseGate, SparseOperator
from qiskit_liegen.engines.statevector.operations import CONSTANT
from qiskit_liegen.engines.statevector.readouts import bits_on
from qiskit_liegen.engines.statevector.sweep import Operation, Series
from qiskit_liegen.operators.pauli.flips import Flip, flips_of
from qiskit_liegen.operators.pauli.strings import bits, mask_of
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SECTOR_ENTRIES

MAX_SECTOR_QUBITS = 63
"""Up to here a basis state is one 64-bit integer, and beyond it a far slower Python integer."""

_PAIRS_IN_AN_ENTRY = 3
"""A listed pair takes at most a third of the memory that building a matrix's entry does."""

_LEAST_COMPILED_STATES = 1024
"""Fewer states are not worth compiling a kernel for."""

_MOST_SLOTS_FOR_A_STATE = 512
_MOST_SLOTS = 1 << 26
"""States are looked up by their value, and not by a search, in a table of up to so many slots."""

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
        self.states: Array
        self.entries = 0.0
        self.phase = complex(1)
        self.operations: list[Operation] = []
        self._known: dict[PauliSum, list[ListedPairs]] = {}
        """The rotations that were listed on the states as they are now. Layers repeat them."""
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
        initial, _ = ProductState.split(ir, range(len(ir.parameters)))
        # Each qubit that starts in a superposition doubles the states, which shows a refusal early.
        superposed = sum(any(map(_superposes, steps)) for steps in initial.steps.values())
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
        if generator in self._known:
            self.operations += [known.by_angle(column) for known in self._known[generator]]
            self.entries += (
                sum(len(own.pairs) for own in self._known[generator]) / _PAIRS_IN_AN_ENTRY
            )
            self.check(len(self.states))
            return
        count, done = len(self.states), len(self.operations)
        for block in generator.blocks() if not generator.terms_commute else [generator]:
            flips = flips_of(block)
            if len(flips) > 1 and not block.terms_commute:
                self._close(partial(_linked, flips))
                self.operations += self._exponential(self.matrix(flips), column)
                continue
            for flip in flips:
                self.operations += self._pairs(flip, column)
        self.check(len(self.states))
        if len(self.states) == count and generator.terms_commute:
            self._known[generator] = cast(list[ListedPairs], self.operations[done:])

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
                self.operations.append(_phases(-np.angle(values), CONSTANT))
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
            sources, kinds, elements = self._transitions(flip)
            targets = self.find(self.states[sources] ^ flip.x)
            is_inside = targets >= 0
            rows.append(targets[is_inside])
            columns.append(sources[is_inside])
            values.append(elements[kinds[is_inside]])
            self.entries += len(rows[-1])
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
        return [SparseGate(basis.conj().T.tocsr()), _phases(eigenvalues, column), SparseGate(basis)]

    def _pairs(self, flip: Flip, column: int) -> list[Operation]:
        """Return a rotation that links b to b ⊕ x, and list the partners that are new."""
        first, kinds, elements = self._transitions(flip)
        partners = self.states.take(first) ^ flip.x
        second = self.find(partners)
        (new,) = (second < 0).nonzero()
        if len(new):
            second[new] = len(self.states) + np.arange(len(new))
            self._extend(partners[new])
        (kept,) = (first <= second).nonzero()  # A pair of two known states was found twice.
        self.entries += len(kept) / _PAIRS_IN_AN_ENTRY
        pairs = [own.take(kept) for own in (first, second, kinds)]
        return [ListedPairs.of(column, elements, *pairs)] if len(kept) else []

    def _transitions(self, flip: Flip) -> tuple[Array, Array, Array]:
        """Return the places where ⟨b ⊕ x|F|b⟩ ≠ 0, their kinds, and the kinds' values."""
        if self.states.dtype != np.int64 or len(self.states) < _LEAST_COMPILED_STATES:
            elements = flip.elements(self.states)
        elif len(parts := list(tabulated(flip))) == 1:
            return _tabulated_transitions(parts[0], flip.round_off, self.states)
        else:
            elements = np.zeros(len(self.states), complex)
            for part in parts:  # With a round-off below zero, no state is left out.
                _, kinds, values = _tabulated_transitions(part, -1.0, self.states)
                elements += values.take(kinds)
            elements[np.abs(elements) <= flip.round_off] = 0
        places = np.flatnonzero(elements)
        is_real = not elements.imag.any()  # Real numbers are far quicker to sort.
        distinct, kinds = np.unique(
            elements.real[places] if is_real else elements[places], return_inverse=True
        )
        return places, kinds, distinct.astype(complex)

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
        if self._slots is not None:
            return self._slots.take(states.astype(int, copy=False), mode="clip").astype(int)
        nearest = np.searchsorted(self._sorted, states).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[nearest] == states, self._order[nearest], -1)

    def _extend(self, fresh: Array) -> None:
        if not len(fresh):
            return
        self.check(len(self.states) + len(fresh))
        states = np.concatenate([self.states, fresh])
        if self._slots is None or fresh.max() >= len(self._slots) - 1:
            self._relabel(states)
            return
        self._slots[fresh] = np.arange(len(self.states), len(states))
        self.states = states
        self._known.clear()

    def _relabel(self, states: Array) -> None:
        self.states = states
        self._known.clear()
        self._slots: Array | None = None
        size = 1 << int(states.max(initial=0)).bit_length()
        most_slots = min(_MOST_SLOTS, _MOST_SLOTS_FOR_A_STATE * len(states))
        if states.dtype != object and size <= most_slots:
            self._slots = np.full(size + 1, -1, np.int32)  # The last slot is for all larger states.
            self._slots[states] = np.arange(len(states))
        else:
            self._order = np.argsort(states, kind="stable")
            self._sorted = states[self._order]


def _tabulated_transitions(
    table: TabulatedFlip, round_off: float, states: Array
) -> tuple[Array, Array, Array]:
    distinct: dict[complex, int] = {}
    kind_of = [
        distinct.setdefault(element, len(distinct)) if abs(element) > round_off else -1
        for element in table.elements.tolist()
    ]
    places, kinds = np.empty(len(states), np.int64), np.empty(len(states), np.uint8)
    masks = np.array(table.masks, np.int64)
    count = kernels.linked_places(states, masks, np.array(kind_of), places, kinds)
    return places[:count], kinds[:count], np.array(list(distinct), complex)


def _phases(eigenvalues: Array, column: int) -> ListedPairs:
    """Return a rotation by a diagonal generator with these eigenvalues on the first states."""
    levels, kinds = np.unique(eigenvalues, return_inverse=True)
    places = np.arange(len(eigenvalues))
    return ListedPairs.of(column, levels, places, places, kinds)


def _linked(flips: Sequence[Flip], states: Array) -> Array:
    """Return the states to which an operator takes these."""
    return np.concatenate([states[flip.elements(states) != 0] ^ flip.x for flip in flips])
