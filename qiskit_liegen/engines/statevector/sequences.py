"""The energy of any sequence of gates from one table, minimised within one compiled call.

A search for an ansatz tries many thousands of circuits that differ by a gate. So each gate
exp(θA), with A = −iG, is tabulated once on a sector, and a circuit is just a list of their numbers.
States are real if the Hamiltonian, the initial state and every A are.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.engines.compiled import compiled, inlined
from qiskit_liegen.support.arguments import Array

_TAYLOR_TERMS = 18
"""With ‖θA‖ ≤ 1, the next term of the exponential is below 1e-17."""

_SUFFICIENT_DECREASE = 1e-4
"""Armijo's constant: a step must gain this share of the decrease that the gradient predicts."""

_MOST_HALVINGS = 12

_LONGEST_STEP = 1.0
"""The radians by which one step of the minimiser may turn a gate."""


class Gate(NamedTuple):
    """A = Σ a·|second⟩⟨first| − h.c., where first and second are places in the sector."""

    first: Array
    second: Array
    elements: Array

    @property
    def norm(self) -> float:
        """An upper bound on ‖A‖: the largest sum of sizes in a row."""
        rows = np.concatenate([self.first, self.second])
        return float(np.bincount(rows, np.tile(np.abs(self.elements), 2)).max())


class GateTable(NamedTuple):
    """Gates one after another: gate k has the entries from `starts[k]` to `starts[k + 1]`.

    Each has been scaled so that ‖A‖ ≤ 1.

    Attributes:
        is_plain: Whether a gate turns disjoint pairs of states, all by its angle. Any other is
            summed as a series.
    """

    starts: Array
    first: Array
    second: Array
    elements: Array
    is_plain: Array

    @classmethod
    def of(cls, gates: Sequence[Gate], dtype: type) -> "GateTable":
        """Return the table of some gates, each divided by its norm."""
        scaled = [gate.elements / gate.norm for gate in gates]
        elements = np.concatenate(scaled)
        return cls(
            np.cumsum([0, *map(len, scaled)]),
            np.concatenate([gate.first for gate in gates]),
            np.concatenate([gate.second for gate in gates]),
            np.ascontiguousarray(elements.real) if dtype is float else elements.astype(complex),
            # A row that has an entry of size 1 has no other.
            np.array([np.abs(own).min() > 1 - 1e-14 for own in scaled]),
        )

    def joined(self, other: "GateTable") -> "GateTable":
        """Return the table with another's gates after its own."""
        starts = np.append(self.starts, self.starts[-1] + other.starts[1:])
        return GateTable(starts, *map(np.concatenate, zip(self[1:], other[1:], strict=True)))


class Energy(NamedTuple):
    """A Hamiltonian's compressed rows, and the initial state."""

    starts: Array
    columns: Array
    entries: Array
    initial: Array

    @classmethod
    def of(cls, matrix: csr_array, initial: Array, dtype: type) -> "Energy":
        """Return the arrays in the types that the kernels take."""
        numbers = (own.real if dtype is float else own for own in (matrix.data, initial))
        indices = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return cls(*indices, *(np.ascontiguousarray(own, dtype) for own in numbers))


@inlined
def _turn(table: GateTable, gate: int, angle: float, state: Array) -> None:
    """Apply exp(angle·A)."""
    start, stop = np.uint64(table.starts[gate]), np.uint64(table.starts[gate + 1])
    if table.is_plain[gate]:
        cos, sin = math.cos(angle), math.sin(angle)
        for entry in range(start, stop):
            i, j, a = table.first[entry], table.second[entry], sin * table.elements[entry]
            u, v = state[i], state[j]
            state[i], state[j] = cos * u - a.conjugate() * v, cos * v + a * u
        return
    pieces = math.ceil(abs(angle))
    for _ in range(pieces):
        term = state.copy()
        for order in range(1, _TAYLOR_TERMS + 1):
            last, term = term, np.zeros_like(state)
            for entry in range(start, stop):
                i, j = table.first[entry], table.second[entry]
                a = table.elements[entry] * (angle / (pieces * order))
                term[i] -= a.conjugate() * last[j]
                term[j] += a * last[i]
            for i in range(len(state)):
                state[i] += term[i]


@inlined
def _turn_back(table: GateTable, gate: int, angle: float, state: Array, costate: Array) -> float:
    """Return 2 Re⟨costate|A|state⟩, and undo the gate on both."""
    cos, sin, overlap = math.cos(angle), math.sin(angle), 0.0
    is_plain = table.is_plain[gate]
    for entry in range(np.uint64(table.starts[gate]), np.uint64(table.starts[gate + 1])):
        i, j, a = table.first[entry], table.second[entry], table.elements[entry]
        u, v, p, q = state[i], state[j], costate[i], costate[j]
        overlap += (a * (q.conjugate() * u - v.conjugate() * p)).real
        if is_plain:
            a *= sin
            state[i], state[j] = cos * u + a.conjugate() * v, cos * v - a * u
            costate[i], costate[j] = cos * p + a.conjugate() * q, cos * q - a * p
    if not is_plain:
        for vector in (state, costate):
            _turn(table, gate, -angle, vector)
    return 2 * overlap


@inlined
def _forwards(
    table: GateTable, energy: Energy, gates: Array, angles: Array, state: Array, costate: Array
) -> float:
    """Fill in the final state and the Hamiltonian's product with it, and return the energy."""
    for i in range(len(state)):
        state[i] = energy.initial[i]
    for place in range(len(gates)):
        _turn(table, gates[place], angles[place], state)
    value = 0.0
    for row in range(len(state)):
        total = 0 * state[row]
        for entry in range(np.uint64(energy.starts[row]), np.uint64(energy.starts[row + 1])):
            total += energy.entries[entry] * state[energy.columns[entry]]
        costate[row] = total
        value += (state[row].conjugate() * total).real
    return value


@compiled
def insertion_derivatives(
    table: GateTable, energy: Energy, gates: Array, angles: Array, places: Array
) -> Array:
    """Return the energy's gradient in the angle of each gate, inserted at some ascending places.

    Before gate k it is 2 Re⟨λ_k|A|ψ_k⟩, so one adjoint sweep serves them all.
    """
    state, costate = np.empty_like(energy.initial), np.empty_like(energy.initial)
    _forwards(table, energy, gates, angles, state, costate)
    states = np.empty((len(state), len(places)), state.dtype)
    costates, undone = np.empty_like(states), len(gates)
    for column in range(len(places) - 1, -1, -1):
        while undone > places[column]:
            undone -= 1
            _turn_back(table, gates[undone], angles[undone], state, costate)
        for i in range(len(state)):
            states[i, column], costates[i, column] = state[i], costate[i].conjugate()
    found = np.zeros((len(table.is_plain), len(places)))
    for gate in range(len(found)):
        row = found[gate]
        for entry in range(table.starts[gate], table.starts[gate + 1]):
            i, j, a = table.first[entry], table.second[entry], 2 * table.elements[entry]
            for column in range(np.uint64(len(places))):
                onwards = a * costates[j, column] * states[i, column]
                back = a.conjugate() * costates[i, column] * states[j, column]
                row[column] += onwards.real - back.real
    return found


@compiled
def descend(
    table: GateTable,
    energy: Energy,
    gates: Array,
    angles: Array,
    inverse_hessian: Array,
    steps: int,
    least_gain: float,
) -> tuple[float, int]:
    """Take BFGS steps, which change the angles and the inverse Hessian in place.

    It ends early once a step is predicted to gain less than the share `least_gain` of the energy.

    Returns:
        The energy, and the number of times that it was evaluated.
    """
    count = len(gates)
    state, costate = np.empty_like(energy.initial), np.empty_like(energy.initial)
    gradient, change, image = np.zeros(count), np.zeros(count), np.zeros(count)
    move, trial = np.zeros(count), angles.copy()
    value, slope, evaluations, halvings, taken = math.inf, 0.0, 0, 0, 0
    while halvings < _MOST_HALVINGS:
        found = _forwards(table, energy, gates, trial, state, costate)
        evaluations += 1
        if found > value + _SUFFICIENT_DECREASE * slope:
            # Go to the minimum of the parabola through what is known, but not too near the start.
            shrink = min(max(-slope / (2 * (found - value - slope)), 0.1), 0.5)
            slope, halvings = slope * shrink, halvings + 1
            for k in range(count):
                move[k] *= shrink
                trial[k] = angles[k] + move[k]
            continue
        value, halvings = found, 0
        for k in range(count - 1, -1, -1):
            derivative = _turn_back(table, gates[k], trial[k], state, costate)
            angles[k], change[k], gradient[k] = trial[k], derivative - gradient[k], derivative
        _update(inverse_hessian, move, change, image)
        _multiply(inverse_hessian, gradient, move)
        longest = _LONGEST_STEP
        for k in range(count):
            longest = max(longest, abs(move[k]))
        promise = _dot(move, gradient)
        if taken == steps or promise <= 2 * least_gain * abs(value):
            break
        slope, taken = -promise * _LONGEST_STEP / longest, taken + 1
        for k in range(count):
            move[k] *= -_LONGEST_STEP / longest
            trial[k] = angles[k] + move[k]
    return value, evaluations


@inlined
def _update(inverse_hessian: Array, move: Array, change: Array, image: Array) -> None:
    """Apply BFGS's formula (Nocedal and Wright, 6.17), unless the curvature is not positive."""
    curvature = _dot(move, change)
    if curvature <= 1e-10 * math.sqrt(_dot(move, move) * _dot(change, change)):
        return
    _multiply(inverse_hessian, change, image)
    half = (1 + _dot(change, image) / curvature) / 2
    for k in range(len(move)):
        image[k] = (half * move[k] - image[k]) / curvature
    for i in range(len(move)):
        own_move, own_image = move[i], image[i]
        for j in range(np.uint64(len(move))):
            inverse_hessian[i, j] += own_move * image[j] + own_image * move[j]


@inlined
def _multiply(matrix: Array, vector: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(np.uint64(len(out))):
            total += matrix[i, j] * vector[j]
        out[i] = total


@inlined
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total
