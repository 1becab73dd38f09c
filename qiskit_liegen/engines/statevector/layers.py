"""A circuit's steps as few passes over a whole statevector.

Each gate joins the earliest layer of its kind that it can reach without passing a gate on its own
qubits.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import TypeVar, cast

import numpy as np

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import FixedGate, Step
from qiskit_liegen.circuits.synthesis.eigenbasis import eigenbasis
from qiskit_liegen.engines.statevector.diagonals import DiagonalLayer
from qiskit_liegen.engines.statevector.indices import TabulatedFlip, linear_table, tabulated
from qiskit_liegen.engines.statevector.operations import (
    CONSTANT,
    DenseGate,
    OneQubitLayer,
    PairRotation,
    Permutation,
    pauli_operator,
)
from qiskit_liegen.engines.statevector.sweep import Operation, Series
from qiskit_liegen.operators.pauli.flips import flips_of
from qiskit_liegen.operators.pauli.strings import bits, mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.commuting import walsh_transform
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.limits import MAX_MATRIX_QUBITS

L = TypeVar("L", OneQubitLayer, Permutation, DiagonalLayer)

_ALWAYS_DENSE_QUBITS = 5
"""On so few qubits, a generator's eigenbasis is quicker than a series."""

_MAX_DIAGONAL_GATE_QUBITS = 4
"""A diagonal gate on k qubits is up to 2^k − 1 Z strings, so a wider one stays a matrix."""

_SERIES_UPDATES_FOR_A_TERM = 30
"""Roughly the length of a series, which updates each amplitude once a term at each step."""


def layered(steps: Sequence[Step], width: int) -> tuple[list[Operation], complex]:
    """Return operations for the steps, and the global phase of fixed gates that they leave out.

    A rotation's angle has its place among the rotations.
    """
    schedule = _Schedule(width)
    column = 0
    for step in steps:
        if isinstance(step, FixedGate):
            schedule.fixed(step)
        else:
            schedule.rotation(step.generator.traceless(), column)
            column += 1
    return schedule.operations, schedule.phase


class _Schedule:
    """The operations so far.

    Attributes:
        last: For each qubit, the place of the latest operation on it.
        places: For each kind of layer, the places of those layers, ascending.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.operations: list[Operation] = []
        self.phase = complex(1)
        self.last = [0] * width
        self.places: dict[type, list[int]] = defaultdict(list)

    def fixed(self, gate: FixedGate) -> None:
        if len(gate.qubits) == 1:
            phase, axis = _phase_and_axis(gate.matrix)
            self.phase *= phase
            self.one_qubit(gate.qubits[0], CONSTANT, *axis)
        elif (images := _linear_images(gate)) is not None:
            self.layer(Permutation, gate.qubits).add(gate.qubits, images)
        elif len(gate.qubits) <= _MAX_DIAGONAL_GATE_QUBITS and _is_diagonal(gate.matrix):
            self.diagonal_gate(gate)
        else:
            self.dense(gate.matrix, gate.qubits)

    def diagonal_gate(self, gate: FixedGate) -> None:
        """Write it as exp(−iΣ c·Z string), whose c are the Walsh transform of its phases."""
        coefficients = walsh_transform(-np.angle(gate.matrix.diagonal())) / len(gate.matrix)
        self.phase *= np.exp(-1j * coefficients[0])
        layer = self.layer(DiagonalLayer, gate.qubits)
        for mask in np.flatnonzero(coefficients).tolist():
            if mask:  # The identity is only a global phase.
                placed = mask_of(gate.qubits[bit] for bit in bits(mask))
                layer.add(placed, CONSTANT, coefficients[mask])

    def rotation(self, generator: PauliSum, column: int) -> None:
        """Apply a whole traceless generator, one block of connected qubits at a time."""
        for block in generator.blocks() if len(generator.terms) != 1 else [generator]:
            if len(block.qubits) == 1:
                self.one_qubit_sum(block, column)
            elif block.terms_commute:
                self.commuting(block, column)
            elif _prefers_eigenbasis(block):
                basis = eigenbasis(block)
                (change,) = basis.changes
                self.dense(change.matrix.conj().T, change.qubits)
                self.diagonal(basis.commuting, column)
                self.dense(change.matrix, change.qubits)
            else:
                series = Series(pauli_operator(block, self.width), block.one_norm, column)
                self.alone(series, block.qubits)

    def one_qubit_sum(self, block: PauliSum, column: int) -> None:
        bit = block.support
        x, y, z = (block.terms.get(string, 0.0) for string in ((bit, 0), (bit, bit), (0, bit)))
        self.one_qubit(block.qubits[0], column, x, y, z)

    def one_qubit(self, qubit: int, column: int, x: float, y: float, z: float) -> None:
        """Add a rotation. One about Z joins the newest diagonal layer if it directly follows it."""
        follows_phases = self.last[qubit] in self.places[DiagonalLayer][-1:]
        if x or y or (z and not follows_phases):
            self.layer(OneQubitLayer, [qubit]).add(qubit, column, x, y, z)
        elif z:
            self.layer(DiagonalLayer, [qubit]).add(1 << qubit, column, z)

    def commuting(self, block: PauliSum, column: int) -> None:
        self.diagonal(block.subset((x, z) for x, z in block.terms if not x), column)
        wider: list[TabulatedFlip] = []
        for flip in flips_of(block.subset((x, z) for x, z in block.terms if x)):
            part = block.subset((flip.x, z) for z in flip.masks)
            if len(part.qubits) == 1:
                self.one_qubit_sum(part, column)
            else:
                wider += tabulated(flip)
        for own in wider:
            self.alone(PairRotation(own, column, self.width), block.qubits)

    def diagonal(self, generator: PauliSum, column: int) -> None:
        if generator.terms:
            layer = self.layer(DiagonalLayer, generator.qubits)
            for (_, mask), coefficient in generator.terms.items():
                layer.add(mask, column, coefficient)

    def dense(self, matrix: Array, qubits: tuple[int, ...]) -> None:
        earlier = self.operations[max(self.last[q] for q in qubits)] if self.operations else None
        if isinstance(earlier, DenseGate) and earlier.qubits == qubits:
            earlier.matrix = matrix @ earlier.matrix
        else:
            self.alone(DenseGate(matrix, qubits, self.width), qubits)

    def layer(self, kind: type[L], qubits: Sequence[int]) -> L:
        """Return the earliest layer of a kind that a gate on these qubits can join."""
        places = self.places[kind]
        index = bisect_left(places, max(self.last[qubit] for qubit in qubits))
        if index == len(places):
            places.append(len(self.operations))
            self.operations.append(kind(self.width))
        for qubit in qubits:
            self.last[qubit] = places[index]
        return cast(L, self.operations[places[index]])

    def alone(self, operation: Operation, qubits: Sequence[int]) -> None:
        for qubit in qubits:
            self.last[qubit] = len(self.operations)
        self.operations.append(operation)


def _prefers_eigenbasis(block: PauliSum) -> bool:
    """A dense change of basis costs 2^k updates an amplitude, and a series some tens a term."""
    width = len(block.qubits)
    if width <= _ALWAYS_DENSE_QUBITS:
        return True
    return width <= MAX_MATRIX_QUBITS and 2**width <= _SERIES_UPDATES_FOR_A_TERM * len(block.terms)


def _phase_and_axis(matrix: Array) -> tuple[complex, tuple[float, float, float]]:
    """Return p and (x, y, z) such that a one-qubit gate is p·exp(−i(xX + yY + zZ))."""
    (top_left, top_right), (bottom_left, bottom_right) = matrix.tolist()
    phase = (top_left * bottom_right - top_right * bottom_left) ** 0.5
    # Without its phase it is cos t − i·sin t·(n·σ), whose first column is (a, b).
    a, b = top_left / phase, bottom_left / phase
    sine = math.hypot(b.imag, b.real, a.imag)
    if not sine:
        return top_left, (0.0, 0.0, 0.0)
    scale = math.atan2(sine, a.real) / sine
    return phase, (-b.imag * scale, b.real * scale, -a.imag * scale)


def _is_diagonal(matrix: Array) -> bool:
    """Return whether a matrix is diagonal and more than a phase."""
    diagonal = matrix.diagonal()
    if np.count_nonzero(matrix) != np.count_nonzero(diagonal):
        return False
    return bool((diagonal != diagonal[0]).any())


def _linear_images(gate: FixedGate) -> list[int] | None:
    """Return where a gate takes each basis state, if it is a linear map of them with no phases."""
    if gate.kind is not None:
        return _standard_images(gate.kind)
    return _images_under(gate.matrix)


@cache
def _standard_images(name: str) -> list[int] | None:
    return _images_under(STANDARD_GATES[name].to_matrix())


def _images_under(matrix: Array) -> list[int] | None:
    images = np.abs(matrix).argmax(axis=0)
    units = tuple(images[1 << bit].item() for bit in range(len(matrix).bit_length() - 1))
    is_permutation = np.array_equal(matrix, np.eye(len(matrix))[:, images])
    return images.tolist() if is_permutation and (images == linear_table(units)).all() else None
