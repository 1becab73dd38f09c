"""Sums of Z strings on a whole statevector, at a cost that hardly depends on their number.

The diagonal of Σ c·Z_m is the Walsh–Hadamard transform of the coefficients c. Within one block of
amplitudes, the high bits of each mask m are just a sign. So a block's share of the diagonal is a
short transform that stays in the nearest cache, and no table as long as the state is held.

The kernels follow the conventions of `kernels.py`.
"""

import math
from functools import cached_property

import numpy as np
from numba import uint64

from qiskit_liegen.engines.compiled import bit_count, compiled, inlined
from qiskit_liegen.engines.statevector.indices import BLOCK, BLOCK_BITS
from qiskit_liegen.engines.statevector.sweep import Sweep, both_states, run_kernel
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array

_UPDATES_FOR_A_PHASE = 2.0
_UPDATES_FOR_A_FACTOR = 1.0
"""Rough, empirical work for each amplitude, in plain updates: of a layer, and of an operator."""

_LARGE_PHASE = 1e3
"""A larger phase loses its whole turns first, or it would round off the others in their sum."""

_SERIES = tuple((-1) ** (n // 2) * math.pi**n / math.factorial(n) for n in range(24))
_COSINE, _SINE = _SERIES[::2], _SERIES[1::2]
"""The Taylor coefficients of cos πt and sin πt, which reach round-off for |t| ≤ 1/2."""


class DiagonalLayer:
    """Rotations by Z strings, as one phase for each amplitude. It grows by `add`."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._places: dict[int, int] = {}
        self.terms: list[tuple[int, int, float]] = []
        """Each string's mask, the place of its angle in `columns`, and its coefficient."""

    def add(self, mask: int, column: int, coefficient: float) -> None:
        """Append exp(−i·angle·coefficient·Z_mask)."""
        self.terms.append((mask, self._places.setdefault(column, len(self._places)), coefficient))

    @property
    def columns(self) -> list[int]:
        """The angles that it uses."""
        return list(self._places)

    @property
    def updates(self) -> float:
        """The estimated cost of one row."""
        return _UPDATES_FOR_A_PHASE * 2.0**self.width + _blocks(self.width) * len(self.terms)

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its derivatives and undo it on state and costate."""
        columns, *terms = self._arrays
        count = len(sweep.state)
        units = count * _blocks(self.width)
        overlaps = np.zeros((units if undo else 0, len(columns)))
        arguments = *both_states(sweep, undo), sweep.angles.take(columns, axis=1), *terms, overlaps
        run_kernel(turn_phases, units, count * self.updates * (1 + undo), *arguments)
        if undo:
            sweep.derivatives[:, columns] += 2 * overlaps.reshape(count, -1, len(columns)).sum(1)

    @cached_property
    def _arrays(self) -> list[Array]:
        return [np.array(self.columns), *map(np.array, zip(*self.terms, strict=True))]


class DiagonalOperator:
    """A sum of Z strings."""

    def __init__(self, operator: PauliSum, width: int) -> None:
        self.width = width
        self.masks = np.array([mask for _, mask in operator.terms], int)
        self.coefficients = np.array(list(operator.terms.values()), float)
        self.updates = _UPDATES_FOR_A_FACTOR * 2.0**width + _blocks(width) * len(self.masks)

    def times(self, states: Array) -> Array:
        """Return its product with each row."""
        out, units = np.empty_like(states), len(states) * _blocks(self.width)
        arguments = states, out, self.masks, self.coefficients
        run_kernel(multiply_diagonal, units, len(states) * self.updates, *arguments)
        return out


def _blocks(width: int) -> int:
    return 1 << max(width - BLOCK_BITS, 0)


@compiled
def turn_phases(
    start: int,
    stop: int,
    state: Array,
    costate: Array,
    undo: bool,
    angles: Array,
    masks: Array,
    places: Array,
    coefficients: Array,
    overlaps: Array,
) -> None:
    """Apply exp(−iΣ angle·coefficient·Z_mask), where each term's angle is at its place in a row.

    A string's overlap is Σ ±Im(costate*·state), signed by its parity. One more transform gives
    those of all the strings.
    """
    size = min(state.shape[1], BLOCK)
    blocks = state.shape[1] // size
    turns, (table, spare) = np.empty(len(masks)), _workspace(size)
    for unit in range(start, stop):
        row, block = unit // blocks, unit % blocks
        if block == 0 or unit == start:
            for term in range(len(masks)):
                phase = angles[row, places[term]] * coefficients[term]
                if abs(phase) > _LARGE_PHASE:
                    phase = math.atan2(math.sin(phase), math.cos(phase))
                turns[term] = (phase if undo else -phase) / math.tau
        own, coown = state[row, block * size :], costate[row, block * size :]
        if undo:
            for k in range(size):
                table[k] = (coown[k].conjugate() * own[k]).imag
            for k in range(size, len(table)):
                table[k] = 0
            sums, _ = _transformed(table, spare)
            for term in range(len(masks)):
                signed = _sign(masks[term], block) * sums[masks[term] & (BLOCK - 1)]
                overlaps[unit, places[term]] += coefficients[term] * signed
        cosines, sines = _diagonal(masks, turns, block, table, spare)
        for k in range(size):
            cosines[k], sines[k] = _on_the_circle(cosines[k])
        for k in range(size):
            own[k] *= complex(cosines[k], sines[k])
        if undo:
            for k in range(size):
                coown[k] *= complex(cosines[k], sines[k])


@compiled
def multiply_diagonal(
    start: int, stop: int, state: Array, out: Array, masks: Array, coefficients: Array
) -> None:
    """Write Σ coefficient·Z_mask·state."""
    size = min(state.shape[1], BLOCK)
    blocks = state.shape[1] // size
    table, spare = _workspace(size)
    for unit in range(start, stop):
        row, block = unit // blocks, unit % blocks
        source, target = state[row, block * size :], out[row, block * size :]
        factors, _ = _diagonal(masks, coefficients, block, table, spare)
        for k in range(size):
            target[k] = complex(factors[k] * source[k].real, factors[k] * source[k].imag)


@inlined
def _workspace(size: int) -> tuple[Array, Array]:
    """Return two arrays for a transform, whose length must be a power of 4."""
    length = size << (bit_count(size - 1) & 1)
    return np.empty(length), np.empty(length)


@inlined
def _sign(mask: int, block: int) -> int:
    return 1 - 2 * (bit_count(mask >> BLOCK_BITS & block) & 1)


@inlined
def _diagonal(
    masks: Array, coefficients: Array, block: int, table: Array, spare: Array
) -> tuple[Array, Array]:
    """Write one block of the diagonal into one of two arrays, and return that one first."""
    for k in range(len(table)):
        table[k] = 0
    for term in range(len(masks)):
        table[uint64(masks[term] & (BLOCK - 1))] += _sign(masks[term], block) * coefficients[term]
    return _transformed(table, spare)


@inlined
def _transformed(table: Array, spare: Array) -> tuple[Array, Array]:
    """Write the Walsh–Hadamard transform into one of the two arrays, and return that one first.

    Each stage moves the top two bits to the bottom, as in Pease's FFT, so that every loop is long.
    """
    one, two, three, quarter = uint64(1), uint64(2), uint64(3), uint64(len(table) // 4)
    for _ in range(bit_count(len(table) - 1) // 2):
        for k in range(quarter):
            a, b = table[k], table[k + quarter]
            c, d = table[k + two * quarter], table[k + three * quarter]
            place = k << two
            spare[place], spare[place + one] = (a + b) + (c + d), (a - b) + (c - d)
            spare[place + two], spare[place + three] = (a + b) - (c + d), (a - b) - (c - d)
        table, spare = spare, table
    return table, spare


@inlined
def _on_the_circle(turns: float) -> tuple[float, float]:
    """Return the cosine and sine of 2π·turns. Unlike the library's, these can be vectorised."""
    rest = turns - np.rint(turns)
    square, cosine, sine = rest * rest, 0.0, 0.0
    for order in range(len(_SINE) - 1, -1, -1):
        cosine, sine = cosine * square + _COSINE[order], sine * square + _SINE[order]
    sine *= rest
    return 1 - 2 * sine * sine, 2 * sine * cosine
