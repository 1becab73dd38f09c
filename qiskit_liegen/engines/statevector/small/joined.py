"""Many layers on a small state in one compiled call, with the rows of parameters as vector lanes.

On a few qubits a layer takes less time than Python needs to call it, and a row's amplitudes are too
few to fill the processor's vectors. But every rotation is a one-qubit gate on some pairs of
amplitudes, and a permutation only renames them. So one short kernel runs them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from typing import Any, cast

import numpy as np

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import Rotation
from qiskit_liegen.engines.engine import GRADIENT_COST
from qiskit_liegen.engines.statevector.diagonals import DiagonalLayer
from qiskit_liegen.engines.statevector.indices import parity_tables
from qiskit_liegen.engines.statevector.operations import (
    DenseGate,
    OneQubitLayer,
    PairRotation,
    Permutation,
)
from qiskit_liegen.engines.statevector.simulation import Evolution, StateSimulation
from qiskit_liegen.engines.statevector.small.kernel import (
    BACKWARDS,
    FORWARDS,
    ROWS_IN_A_UNIT,
    THERE_AND_BACK,
    run_steps,
)
from qiskit_liegen.engines.statevector.sweep import Operation, Sweep, both_states, run_kernel
from qiskit_liegen.operators.pauli.flips import flips_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.progress import advance

_MOST_QUBITS = 8
"""On more, a layer's own kernel is as quick."""

_MOST_PASSES_FOR_A_QUBIT = 2
_FEW_UPDATES = 512
"""Each string of a diagonal layer takes a pass. So there must be few, or the state must be tiny."""

_MOST_JOINED = 256
"""So many layers end soon enough for Ctrl-C."""

_UPDATES_FOR_A_PASS = 0.2
_UPDATES_FOR_A_TURN = 5
"""The estimated cost of one gate for each amplitude, and of one rotation for each row."""

_NO_STATES = np.zeros((0, 0), complex)
_NO_VALUES = np.zeros(0, complex)


def with_small_joined(operations: Sequence[Operation], width: int) -> list[Operation]:
    """Return the operations, with each run of them that is small joined into one."""

    def is_small(operation: Operation) -> bool:
        if isinstance(operation, DiagonalLayer):
            return len(operation.terms) <= max(
                _MOST_PASSES_FOR_A_QUBIT * width, _FEW_UPDATES >> width
            )
        if isinstance(operation, DenseGate):
            return len(operation.matrix) ** 2 <= _FEW_UPDATES
        return isinstance(operation, OneQubitLayer | PairRotation | Permutation)

    if width > _MOST_QUBITS:
        return list(operations)
    found: list[Operation] = []
    for are_small, group in groupby(operations, is_small):
        run = list(group)
        pieces = (run[start : start + _MOST_JOINED] for start in range(0, len(run), _MOST_JOINED))
        found += (JoinedLayers(piece, width) for piece in pieces) if are_small else run
    return found


class JoinedLayers:
    """An `Operation` that stands for several."""

    def __init__(self, layers: Sequence[Operation], width: int) -> None:
        self.layers, self.width = layers, width
        self.columns = [column for layer in layers for column in layer.columns]
        passes = 1 + _UPDATES_FOR_A_PASS * sum(map(_passes, layers))
        self.updates = passes * 2.0**width + _UPDATES_FOR_A_TURN * len(self.columns)

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its derivatives and undo it on state and costate."""
        count, (state, costate, _) = len(sweep.state), both_states(sweep, undo)
        way = BACKWARDS if undo else FORWARDS
        arguments = state, costate, way, sweep.angles, *self._tables, sweep.derivatives
        run_kernel(run_steps, _units(count), count * self.updates * (1 + undo), *arguments)

    @cached_property
    def _tables(self) -> tuple[Any, ...]:
        program = _Program(self.width)
        for layer in self.layers:
            program.add(layer)
        return program.tables()


@dataclass(frozen=True, eq=False, kw_only=True)
class SmallSimulation(StateSimulation):
    """Joined layers from |0…0⟩ and one Pauli sum, whose gradient is a single compiled call."""

    observable: PauliSum

    @staticmethod
    def can_run(evolution: Evolution, observable: PauliSum) -> bool:
        """Return whether the circuit and the observable are small enough."""
        joined = [own for own in evolution.operations if isinstance(own, JoinedLayers)]
        is_joined = len(joined) == len(evolution.operations) <= 2
        is_short = 0 < len(observable.terms) <= _MOST_JOINED
        return (
            is_joined
            and is_short
            and evolution.loading is None
            and evolution.size <= 2**_MOST_QUBITS
        )

    def jacobian(self, rows: Array) -> tuple[Array, Array]:
        """Return the outputs, and their derivatives shaped (rows, 1, wrt)."""
        angle_map, tables, updates = self._whole
        angles, count = angle_map.at(rows), len(rows)
        found = np.zeros(angles.shape)
        arguments = _NO_STATES, _NO_STATES, THERE_AND_BACK, angles, *tables, found
        run_kernel(run_steps, _units(count), count * updates, *arguments)
        advance(seconds_per.AMPLITUDE * count * updates)
        return found[:, -1:], angle_map.chain(found, rows)[:, None]

    @cached_property
    def _whole(self) -> tuple[AngleMap, tuple[Any, ...], float]:
        """The angles with a constant 1 after them, the tables, and a row's estimated updates."""
        width, rotations = self.observable.num_qubits, self.angles.rotations
        program, undone = _Program(width), self._undone
        for operation in cast(list[JoinedLayers], self.evolution.operations):
            for layer in operation.layers:
                program.add(layer)
            if operation not in undone:
                program.keep()
        program.measure(self.observable)
        one = Rotation(PauliSum({}, width), Angle(offset=1.0))
        angle_map = AngleMap([*rotations, one], self.angles.num_parameters, self.angles.wrt)
        return angle_map, program.tables(), GRADIENT_COST * self.work / seconds_per.AMPLITUDE


def _units(rows: int) -> int:
    return -(-rows // ROWS_IN_A_UNIT)  # Rounded up.


def _passes(layer: Operation) -> float:
    """Return a layer's work, in passes of one gate over the state."""
    if isinstance(layer, OneQubitLayer):
        return len(layer.qubits)
    if isinstance(layer, DiagonalLayer):
        return len(layer.terms)
    if isinstance(layer, DenseGate):
        return len(layer.matrix)
    return isinstance(layer, PairRotation)


class _Program:
    """The steps of `run_steps` so far.

    Attributes:
        places: Where the amplitude of each basis state is held by now.
        turns: Each rotation's gate, its column of the angles, and its row of `multiply_runs`' axes.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.places = np.arange(1 << width)
        self.num_gates = 0
        self.turns: list[tuple[int, int, tuple[float, ...]]] = []
        self._kept = 0
        self._steps: list[tuple[int, Array, Array]] = []

    def add(self, layer: Operation) -> None:
        if isinstance(layer, OneQubitLayer):
            self.turns += [(self.num_gates + k, column, axis) for k, column, axis in layer.turns]
            for qubit in layer.qubits:
                self._gate(_pairs_by_parity(1 << qubit, self.width))
        elif isinstance(layer, DiagonalLayer):
            columns = layer.columns
            for mask, place, coefficient in layer.terms:
                self.turns.append((self.num_gates, columns[place], (0, 0, 1, coefficient)))
                self._gate(_pairs_by_parity(mask, self.width))
        elif isinstance(layer, PairRotation):
            self._pair_rotation(layer)
        elif isinstance(layer, Permutation):
            self.places = self.places[layer.sources]
        else:
            assert isinstance(layer, DenseGate)
            self._matrix(*layer.entries())

    def keep(self) -> None:
        """Leave the steps so far out of the way back."""
        self._kept = len(self._steps)

    def measure(self, observable: PauliSum) -> None:
        """Add the last step of a way there and back."""
        flips, states = flips_of(observable), np.arange(len(self.places))
        written = np.concatenate([states ^ flip.x for flip in flips])
        values = np.concatenate([flip.elements(states) for flip in flips])
        self._matrix(written, np.tile(states, len(flips)), values)

    def _matrix(self, written: Array, read: Array, values: Array) -> None:
        self._steps.append((-1, self.places[np.column_stack([written, read])], values))

    def _pair_rotation(self, layer: PairRotation) -> None:
        """On the pairs that have the element h, the generator is X·Re h + Y·Im h."""
        flip = layer.flip
        first = _pairs_by_parity(flip.x & -flip.x, self.width)[:, 0]
        (parities,), _ = parity_tables([flip.masks], self.width)
        elements = flip.elements[parities[first]]
        for element in dict.fromkeys(elements[elements != 0].tolist()):
            rate, own = abs(element), first[elements == element]
            axis = element.real / rate, element.imag / rate, 0, rate
            self.turns.append((self.num_gates, layer.columns[0], axis))
            self._gate(np.column_stack([own, own ^ flip.x]))

    def _gate(self, pairs: Array) -> None:
        self._steps.append((self.num_gates, self.places[pairs], _NO_VALUES))
        self.num_gates += 1

    def tables(self) -> tuple[Any, ...]:
        """Return the arguments of `run_steps` from `turns` to `kept`."""
        gates, columns, axes = ([turn[k] for turn in self.turns] for k in range(3))
        rows, pairs, values = [], 0, 0
        for gate, own_pairs, own_values in self._steps:
            rows.append((gate, pairs, pairs + len(own_pairs), values))
            pairs, values = pairs + len(own_pairs), values + len(own_values)
        return (
            np.array([gates, columns], int),
            np.array(axes, float).reshape(-1, 4),
            np.array(rows, int).reshape(-1, 4),
            np.vstack([np.zeros((0, 2)), *(step[1] for step in self._steps)]).astype(np.uint32),
            np.concatenate([_NO_VALUES, *(step[2] for step in self._steps)]),
            np.array([np.arange(len(self.places)), self.places]),
            self._kept,
        )


@cache
def _pairs_by_parity(mask: int, width: int) -> Array:
    """Pair each state of even parity under a mask with an odd one, so that Z_mask is their Z."""
    states = np.arange(1 << width)
    even = states[np.bitwise_count(states & mask) % 2 == 0]
    return np.column_stack([even, even ^ (mask & -mask)])
