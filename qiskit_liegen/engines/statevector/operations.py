"""Gates, and layers of gates, on a whole statevector.

Each class is an `Operation`. The first two are layers, which grow by `add` until they are used.
"""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import xor

import numpy as np

from qiskit_liegen.engines.statevector import kernels
from qiskit_liegen.engines.statevector.diagonals import DiagonalOperator
from qiskit_liegen.engines.statevector.indices import (
    BLOCK_BITS,
    MAX_PARITIES,
    TabulatedFlip,
    linear_table,
    linear_tables,
    parity_tables,
    tabulated_flips,
)
from qiskit_liegen.engines.statevector.readouts import Hermitian, OperatorSum
from qiskit_liegen.engines.statevector.sweep import Sweep, both_states, moved_states, run_kernel
from qiskit_liegen.operators.pauli.strings import bits
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

CONSTANT = -1
"""The column of `Sweep.angles` that is always 1."""

_RUN_BITS = 3
"""A tile has so many qubits that are no targets, so that even its shortest runs fill a vector."""

_FEW_QUBITS = 6
"""On so few, a second pass costs more than short runs do."""

_MOST_LOOKED_UP_STRINGS = 3 * MAX_PARITIES
"""For more Z strings than this, a transform is quicker than tables."""

_UPDATES_FOR_A_VECTORISED_GATE = 0.5
"""Rough, empirical work for each amplitude of a gate on long runs, copying included."""

UPDATES_FOR_A_SINE = 20
_UPDATES_FOR_A_PAIRED_AMPLITUDE = 1.5
_UPDATES_FOR_THE_COSTATE = 1.5
"""Rough, empirical work in plain updates of an amplitude: of a sine with its cosine, and for each
amplitude of turning it with a partner, and of the costate on the way back."""


class OneQubitLayer:
    """A run of one-qubit rotations on each of some qubits. Each run is fused into one gate."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.qubits: dict[int, int] = {}
        self.turns: list[tuple[int, int, tuple[float, ...]]] = []
        """Each rotation's place among `qubits`, its column of the angles, and its axis and rate."""

    def add(self, qubit: int, column: int, x: float, y: float, z: float) -> None:
        """Append exp(−i·angle·(xX + yY + zZ))."""
        rate, place = math.hypot(x, y, z), self.qubits.setdefault(qubit, len(self.qubits))
        self.turns.append((place, column, (x / rate, y / rate, z / rate, rate)))

    @property
    def columns(self) -> list[int]:
        """The angles that it uses."""
        return [column for _, column, _ in self.turns]

    @property
    def updates(self) -> float:
        """The estimated cost of one row."""
        for_a_gate = _UPDATES_FOR_A_VECTORISED_GATE if self.width > _FEW_QUBITS else 1
        for_an_amplitude = 1 + for_a_gate * len(self.qubits)
        return for_an_amplitude * 2.0**self.width + UPDATES_FOR_A_SINE * len(self.turns)

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its derivatives and undo it on state and costate."""
        count = len(sweep.state)
        gates = kernels.multiply_runs(sweep.angles, *self._runs, len(self.qubits))
        overlaps = np.empty((count, len(self.qubits), 3))
        for places, corners, offsets in self._passes:
            units = count * len(corners)
            found = np.empty((units if undo else 0, len(places), 3))
            updates = len(places) * sweep.state.size * (1 + _UPDATES_FOR_THE_COSTATE * undo)
            arguments = gates.take(places, axis=1), corners, offsets, found
            run_kernel(kernels.turn_qubits, units, updates, *both_states(sweep, undo), *arguments)
            if undo:
                overlaps[:, places] = found.reshape(count, -1, len(places), 3).sum(axis=1)
        if undo:
            kernels.derivatives_of_runs(sweep.angles, *self._runs, overlaps, sweep.derivatives)

    @cached_property
    def _runs(self) -> tuple[Array, Array, Array]:
        places, columns, axes = zip(*self.turns, strict=True)
        return np.array(places), np.array(columns), np.array(axes)

    @cached_property
    def _passes(self) -> list[tuple[Array, Array, Array]]:
        """For each pass over the state, its gates and the tables of `kernels.turn_qubits`."""
        ascending = sorted(self.qubits)
        passes = []
        most = min(self.width, BLOCK_BITS) - _RUN_BITS if self.width > _FEW_QUBITS else self.width
        for piece in np.array_split(ascending, math.ceil(len(ascending) / most)):
            targets = piece.tolist()
            others = [1 << qubit for qubit in range(self.width) if qubit not in targets]
            turned = [1 << qubit for qubit in targets]
            # The lowest other qubits fill up a tile, and the rest number the tiles.
            room = BLOCK_BITS - len(targets)
            inside, outside = others[:room], others[room:]
            places = np.array([self.qubits[qubit] for qubit in reversed(targets)])
            corners = linear_table(tuple(outside))
            passes.append((places, corners, linear_table(tuple(inside + turned))))
        return passes


class Permutation:
    """A run of gates, such as CX and SWAP, that map the basis states linearly."""

    columns: Sequence[int] = ()

    def __init__(self, width: int) -> None:
        self.width = width
        self.updates = 2.0**width
        self._gates: list[tuple[tuple[int, ...], Sequence[int]]] = []

    def add(self, qubits: tuple[int, ...], images: Sequence[int]) -> None:
        """Append the gate that takes its own qubits' state b to `images[b]`."""
        self._gates.append((qubits, images))

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or undo it on state and costate."""
        # An amplitude is fetched from where the opposite map points.
        low, high = self._tables[undo]
        sweep.state = _permuted(sweep.state, low, high)
        if undo:
            sweep.costate = _permuted(sweep.costate, low, high)

    @property
    def sources(self) -> Array:
        """The basis state whose amplitude each one gets."""
        low, high = self._tables[0]
        return (high[:, None] ^ low).ravel()

    @cached_property
    def _tables(self) -> list[tuple[Array, Array]]:
        """The tables of the inverse map, and of the map."""
        inverses = [
            (qubits, sorted(range(len(images)), key=images.__getitem__))
            for qubits, images in reversed(self._gates)
        ]
        return [linear_tables(self._images(gates)) for gates in (inverses, self._gates)]

    def _images(self, gates: Sequence[tuple[tuple[int, ...], Sequence[int]]]) -> list[int]:
        """Return where gates take each state with one bit set, by composing from the last."""
        images = [1 << qubit for qubit in range(self.width)]
        for qubits, own in reversed(gates):
            later = [images[qubit] for qubit in qubits]
            for place, qubit in enumerate(qubits):
                images[qubit] = reduce(xor, (later[bit] for bit in bits(own[1 << place])))
        return images


def _permuted(states: Array, low: Array, high: Array) -> Array:
    out = np.empty_like(states)
    run_kernel(kernels.permute, len(states) * len(high), states.size, states, out, low, high)
    return out


class PairRotation:
    """A rotation whose generator links each basis state to one other, as RXX or an excitation."""

    def __init__(self, flip: TabulatedFlip, column: int, width: int) -> None:
        self.flip = flip
        self.width = width
        self.columns = [column]
        turning = _UPDATES_FOR_A_PAIRED_AMPLITUDE * 2.0**width
        self.updates = turning + UPDATES_FOR_A_SINE * len(flip.elements)

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its derivative and undo it on state and costate."""
        (low,), (high,) = self._tables
        angles = sweep.angles[:, self.columns[0]].copy()
        overlaps = np.empty(len(angles) * len(high))
        arguments = angles, -1j * self.flip.elements, self.flip.x, low, high, overlaps
        run_kernel(
            kernels.turn_pairs,
            len(overlaps),
            len(angles) * self.updates * (1 + undo),
            *both_states(sweep, undo),
            *arguments,
        )
        if undo:
            sweep.derivatives[:, self.columns[0]] += 2 * overlaps.reshape(len(angles), -1).sum(
                axis=1
            )

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        return parity_tables([self.flip.masks], self.width)


class DenseGate:
    """A constant matrix on a few qubits."""

    columns: Sequence[int] = ()

    def __init__(self, matrix: Array, qubits: tuple[int, ...], width: int) -> None:
        self.matrix = matrix
        self.qubits = qubits
        self.width = width
        self.updates = (1 + len(matrix) / 2) * 2.0**width

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or undo it on state and costate."""
        matrix = self._matrices[undo]
        offsets, low, high = self._tables
        for states in moved_states(sweep, undo):
            units = len(states) * len(high)
            run_kernel(
                kernels.multiply_matrix,
                units,
                len(states) * self.updates,
                states,
                matrix,
                offsets,
                low,
                high,
            )

    def entries(self) -> tuple[Array, Array, Array]:
        """Return the rows, the columns and the values of its matrix on all the qubits."""
        offsets, low, high = self._tables
        corners = (high[:, None] ^ low).reshape(-1, 1)
        # Neighbouring entries share no row and no column, so that no sum waits for the one before.
        flips, rows = np.indices(self.matrix.shape).reshape(2, -1)
        columns = rows ^ flips
        values = np.tile(self._matrices[0][rows, columns], len(corners))
        return (corners + offsets[rows]).ravel(), (corners + offsets[columns]).ravel(), values

    @cached_property
    def _matrices(self) -> list[Array]:
        return [np.array(m, complex, order="C") for m in (self.matrix, self.matrix.conj().T)]

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array]:
        others = tuple(1 << qubit for qubit in range(self.width) if qubit not in self.qubits)
        # Fewer corners make a unit, since each stands for a whole product with the matrix.
        inner = max(BLOCK_BITS - 2 * len(self.qubits) + 2, 0)
        offsets = linear_table(tuple(1 << qubit for qubit in self.qubits))
        return offsets, linear_table(others[:inner]), linear_table(others[inner:])


def pauli_operator(operator: PauliSum, width: int) -> Hermitian:
    """Return a Pauli sum that acts on a whole statevector without a matrix."""
    diagonal = operator.subset((x, z) for x, z in operator.terms if not x)
    rest = operator.subset((x, z) for x, z in operator.terms if x)
    if operator.terms and len(diagonal.terms) <= _MOST_LOOKED_UP_STRINGS:
        return _FlipOperator(operator, width)
    transformed = DiagonalOperator(diagonal, width)
    return OperatorSum([transformed, _FlipOperator(rest, width)]) if rest.terms else transformed


class _FlipOperator:
    """A Pauli sum whose matrix elements are looked up by a few parities."""

    def __init__(self, operator: PauliSum, width: int) -> None:
        self.parts = tabulated_flips(operator)
        self.width = width
        self.updates = len(self.parts) * 2.0**width

    def times(self, states: Array) -> Array:
        """Return its product with each row."""
        flips, elements, low, high = self._tables
        out = np.empty_like(states)
        units = len(states) * high.shape[1]
        run_kernel(
            kernels.multiply_flips,
            units,
            len(states) * self.updates,
            states,
            out,
            flips,
            elements,
            low,
            high,
        )
        return out

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array, Array]:
        elements = np.zeros((len(self.parts), 1 << MAX_PARITIES), complex)
        for row, part in zip(elements, self.parts, strict=True):
            row[: len(part.elements)] = part.elements.conj()  # ⟨b|O|b ⊕ x⟩, since O is Hermitian.
        low, high = parity_tables([part.masks for part in self.parts], self.width)
        return np.array([part.x for part in self.parts]), elements, low, high
