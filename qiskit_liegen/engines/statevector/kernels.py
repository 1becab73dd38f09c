"""The loops over amplitudes. `state` and `costate` have a row for each row of parameters.

A kernel does the units of work from `start` to `stop`, where unit u is block `u % blocks` of row
`u // blocks`. Units touch disjoint memory, so threads can share them out.

With `undo`, a kernel first records Im⟨costate|G|state⟩ for its generators G, and then applies its
gate's inverse to both. Otherwise it applies the gate to `state` alone.

The tables `low` and `high` are those of `indices.py`. Indices are cast to `uint64` in inner loops,
since numba checks a signed one for wrapping, and that stops the loop from being vectorised.
"""

import math
from typing import TypeAlias

import numpy as np
from numba import uint64

from qiskit_liegen.engines.compiled import bit_count, compiled, inlined
from qiskit_liegen.engines.statevector.indices import BLOCK, BLOCK_BITS
from qiskit_liegen.support.arguments import Array

_Tile: TypeAlias = tuple[Array, Array]
"""The real and the imaginary parts of some amplitudes."""


@compiled
def multiply_runs(angles: Array, places: Array, columns: Array, axes: Array, count: int) -> Array:
    """Multiply each qubit's rotations exp(−i·angle·axis·σ) into a gate, shaped (rows, count, 2).

    A gate (a, b) is the matrix [[a, −b*], [b, a*]]. A row of `axes` is a unit vector (x, y, z) and
    a rate. With t = rate·angle, its rotation has a = cos t − iz·sin t and b = (y − ix)·sin t.
    """
    gates = np.empty((len(angles), count, 2), np.complex128)
    for row in range(len(angles)):
        for place in range(count):
            gates[row, place, 0], gates[row, place, 1] = 1, 0
    for turn in range(len(places)):
        x, y, z, rate = axes[turn, 0], axes[turn, 1], axes[turn, 2], axes[turn, 3]
        last, a, b = 0.0, 1 + 0j, 0j
        for row in range(len(angles)):
            if angles[row, columns[turn]] != last:  # The rows of a fit share their weights.
                last = angles[row, columns[turn]]
                sine = math.sin(rate * last)
                a, b = complex(math.cos(rate * last), -sine * z), complex(sine * y, -sine * x)
            first, second = gates[row, places[turn], 0], gates[row, places[turn], 1]
            gates[row, places[turn], 0] = a * first - b.conjugate() * second
            gates[row, places[turn], 1] = b * first + a.conjugate() * second
    return gates


@compiled
def derivatives_of_runs(
    angles: Array, places: Array, columns: Array, axes: Array, overlaps: Array, derivatives: Array
) -> None:
    """Add each rotation's derivative, from the vector Im⟨costate|σ|state⟩ after its qubit's run.

    That is twice the vector's part along the axis. Undoing the rotation turns the vector
    back about the axis, by Rodrigues' formula.
    """
    for turn in range(len(places) - 1, -1, -1):
        x, y, z, rate = axes[turn, 0], axes[turn, 1], axes[turn, 2], axes[turn, 3]
        place, last, cosine, sine = places[turn], 0.0, 1.0, 0.0
        for row in range(len(angles)):
            if angles[row, columns[turn]] != last:
                last = angles[row, columns[turn]]
                cosine, sine = math.cos(2 * rate * last), -math.sin(2 * rate * last)
            u, v, w = overlaps[row, place, 0], overlaps[row, place, 1], overlaps[row, place, 2]
            along = x * u + y * v + z * w
            derivatives[row, columns[turn]] += 2 * rate * along
            kept = along * (1 - cosine)
            overlaps[row, place, 0] = u * cosine + (y * w - z * v) * sine + x * kept
            overlaps[row, place, 1] = v * cosine + (z * u - x * w) * sine + y * kept
            overlaps[row, place, 2] = w * cosine + (x * v - y * u) * sine + z * kept


@compiled
def turn_qubits(
    start: int,
    stop: int,
    state: Array,
    costate: Array,
    undo: bool,
    gates: Array,
    corners: Array,
    offsets: Array,
    overlaps: Array,
) -> None:
    """Apply a one-qubit gate to each of several qubits, a tile of amplitudes at a time.

    A tile is copied out, at `corner + offsets`, with the targets as its top bits and the real and
    imaginary parts apart. A gate then pairs up long runs of numbers, which can be vectorised.
    """
    size, states = len(offsets), (state, costate)
    tiles = (np.empty(size), np.empty(size)), (np.empty(size), np.empty(size))
    for unit in range(start, stop):
        row, corner = unit // len(corners), corners[unit % len(corners)]
        for side in range(1 + undo):
            _copy_out(states[side][row], corner, offsets, tiles[side])
        for target in range(gates.shape[1]):
            a, b, run = gates[row, target, 0], gates[row, target, 1], uint64(size >> target + 1)
            if undo:
                _pauli_overlaps(tiles[0], tiles[1], run, overlaps[unit, target])
                a, b = a.conjugate(), -b
            for side in range(1 + undo):
                _turn_runs(tiles[side], run, a, b)
        for side in range(1 + undo):
            _copy_back(tiles[side], states[side][row], corner, offsets)


@inlined
def _copy_out(amplitudes: Array, corner: int, offsets: Array, tile: _Tile) -> None:
    real, imag = tile
    for k in range(uint64(len(offsets))):
        amplitude = amplitudes[corner + offsets[k]]
        real[k], imag[k] = amplitude.real, amplitude.imag


@inlined
def _copy_back(tile: _Tile, amplitudes: Array, corner: int, offsets: Array) -> None:
    real, imag = tile
    for k in range(uint64(len(offsets))):
        amplitudes[corner + offsets[k]] = complex(real[k], imag[k])


@inlined
def _turn_runs(tile: _Tile, run: np.uint64, a: complex, b: complex) -> None:
    """Apply the gate (a, b) to each run of so many amplitudes and the run after it."""
    real, imag = tile
    if not a.imag and not b.real:  # A rotation about X takes half the products.
        for first in range(uint64(0), uint64(len(real)), run + run):
            for place in range(run):
                j, k = uint64(first) + place, uint64(first) + place + run
                p, q, r, s = real[j], imag[j], real[k], imag[k]
                real[j], imag[j] = a.real * p - b.imag * s, a.real * q + b.imag * r
                real[k], imag[k] = a.real * r - b.imag * q, a.real * s + b.imag * p
        return
    for first in range(uint64(0), uint64(len(real)), run + run):
        for place in range(run):
            j, k = uint64(first) + place, uint64(first) + place + run
            up, down = complex(real[j], imag[j]), complex(real[k], imag[k])
            up, down = a * up - b.conjugate() * down, b * up + a.conjugate() * down
            real[j], imag[j], real[k], imag[k] = up.real, up.imag, down.real, down.imag


@inlined
def _pauli_overlaps(tile: _Tile, cotile: _Tile, run: np.uint64, out: Array) -> None:
    """Write Im⟨cotile|σ|tile⟩ on the bit that tells one run from the next, for σ = X, Y and Z."""
    (real, imag), (co_real, co_imag) = tile, cotile
    x = y = z = 0.0
    for first in range(uint64(0), uint64(len(real)), run + run):
        for place in range(run):
            j, k = uint64(first) + place, uint64(first) + place + run
            up, down = complex(real[j], imag[j]), complex(real[k], imag[k])
            co_up, co_down = complex(co_real[j], co_imag[j]), complex(co_real[k], co_imag[k])
            own_x, own_y, own_z = pair_pauli_overlaps(up, down, co_up, co_down)
            x, y, z = x + own_x, y + own_y, z + own_z
    out[0], out[1], out[2] = x, y, z


@inlined
def pair_pauli_overlaps(
    up: complex, down: complex, co_up: complex, co_down: complex
) -> tuple[float, float, float]:
    """Return a pair's share of Im⟨costate|σ|state⟩, for σ = X, Y and Z."""
    bra_up, bra_down = co_up.conjugate(), co_down.conjugate()
    return (
        (bra_up * down + bra_down * up).imag,
        (bra_down * up - bra_up * down).real,
        (bra_up * up - bra_down * down).imag,
    )


@compiled
def permute(start: int, stop: int, state: Array, out: Array, low: Array, high: Array) -> None:
    """Write the amplitude at the image of each index."""
    size = len(low)
    for unit in range(start, stop):
        row, block = unit // len(high), unit % len(high)
        source, target, offset = state[row], out[row, block * size :], high[block]
        for k in range(size):
            target[k] = source[low[k] ^ offset]


@compiled
def turn_pairs(
    start: int,
    stop: int,
    state: Array,
    costate: Array,
    undo: bool,
    angles: Array,
    elements: Array,
    x: int,
    low: Array,
    high: Array,
    overlaps: Array,
) -> None:
    """Apply exp(−i·angle·G) for a G that links each b to b ⊕ x.

    `elements` has ⟨b ⊕ x|−iG|b⟩ at b's parities.

    Of each pair, `first` is the one with a 0 at the lowest bit of x. The mask `below` has the bits
    under that one, so moving the other bits of a pair's number up by one inserts that 0.
    """
    size, blocks, below = max(len(low) // 2, 1), len(high), (x & -x) - 1
    tables = np.empty((len(elements), 2), np.complex128)
    for unit in range(start, stop):
        row, block = unit // blocks, unit % blocks
        if block == 0 or unit == start:
            _pair_tables(-angles[row] if undo else angles[row], elements, tables)
        own, coown, overlap = state[row], costate[row], 0.0
        for pair in range(block * size, (block + 1) * size):
            first = uint64((pair & ~below) << 1 | pair & below)  # The lowest flipped bit is 0.
            second = first ^ uint64(x)
            kind = low[first & uint64(BLOCK - 1)] ^ high[first >> uint64(BLOCK_BITS)]
            cosine, across = tables[kind, 0].real, tables[kind, 1]
            if undo:
                overlap += _pair_overlap(
                    own[first], own[second], coown[first], coown[second], elements[kind]
                )
                coown[first], coown[second] = _turned(coown[first], coown[second], cosine, across)
            own[first], own[second] = _turned(own[first], own[second], cosine, across)
        overlaps[unit] = overlap


@compiled
def turn_listed_pairs(
    start: int,
    stop: int,
    state: Array,
    costate: Array,
    undo: bool,
    angles: Array,
    rotations: Array,
    elements: Array,
    pairs: Array,
    blocks: int,
    derivatives: Array,
) -> None:
    """Do as `turn_pairs` for several rotations, on rows (first, second, kind) of `pairs`.

    A row of `rotations` has a column of `angles`, and where its elements and its pairs begin. A
    last row ends them. Only a single rotation can be cut into several blocks. The state and the
    elements may both be real. A state that is paired with itself gets the phase exp(angle·element).
    """
    count = len(rotations) - 1
    tables = np.empty((len(elements), 2), elements.dtype)
    for unit in range(start, stop):
        row, block = unit // blocks, unit % blocks
        own, coown = state[row], costate[row]
        for step in range(count):
            turn = count - 1 - step if undo else step
            column, kinds = (
                rotations[turn, 0],
                elements[rotations[turn, 1] : rotations[turn + 1, 1]],
            )
            if block == 0 or unit == start:
                _pair_tables(-angles[row, column] if undo else angles[row, column], kinds, tables)
            begin, size = rotations[turn, 2], rotations[turn + 1, 2] - rotations[turn, 2]
            begin, end = begin + size * block // blocks, begin + size * (block + 1) // blocks
            overlap = 0.0
            for pair in range(uint64(begin), uint64(end)):
                first, second, kind = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
                cosine, across = tables[kind, 0].real, tables[kind, 1]
                up, down = own[first], own[second]
                if undo:
                    co_up, co_down = coown[first], coown[second]
                    overlap += _pair_overlap(up, down, co_up, co_down, kinds[kind])
                    coown[first], coown[second] = _turned(co_up, co_down, cosine, across)
                own[first], own[second] = _turned(up, down, cosine, across)
            if undo:
                is_diagonal = pairs[begin, 0] == pairs[begin, 1]  # It has counted each state twice.
                derivatives[unit, column if blocks == 1 else 0] += (2 - is_diagonal) * overlap


@compiled
def linked_places(states: Array, masks: Array, kind_of: Array, places: Array, kinds: Array) -> int:
    """List the places of the states that have a kind, and those kinds, and return their number.

    A state's kind is in `kind_of` at its parities under the masks, where −1 stands for none.
    """
    count, patterns = uint64(0), np.empty(BLOCK, np.uint64)
    for begin in range(0, len(states), BLOCK):
        own = states[begin : begin + BLOCK]
        for k in range(len(own)):
            patterns[k] = 0
        for bit in range(len(masks)):
            mask = masks[bit]
            for k in range(len(own)):
                patterns[k] |= uint64((bit_count(own[k] & mask) & 1) << bit)
        for k in range(len(own)):  # Writing in any case spares a branch that is hard to predict.
            kind = kind_of[patterns[k]]
            places[count], kinds[count] = begin + k, kind
            count += uint64(kind >= 0)
    return int(count)


@inlined
def _pair_tables(angle: float, elements: Array, tables: Array) -> None:
    """Tabulate the two entries of exp(angle·[[0, −a*], [a, 0]]) for each element a.

    That matrix squares to −|a|², so they are cos(angle·|a|) and a·sin(angle·|a|)/|a|.
    """
    for kind in range(len(elements)):
        rate = abs(elements[kind])
        tables[kind, 0] = math.cos(angle * rate)
        tables[kind, 1] = elements[kind] * (math.sin(angle * rate) / rate if rate else 0.0)


@inlined
def _turned(
    first: complex, second: complex, cosine: float, across: complex
) -> tuple[complex, complex]:
    """Apply [[cosine, −across*], [across, cosine]] to a pair of amplitudes."""
    return cosine * first - across.conjugate() * second, cosine * second + across * first


@inlined
def _pair_overlap(
    first: complex, second: complex, co_first: complex, co_second: complex, element: complex
) -> float:
    """Return a pair's share of Im⟨costate|G|state⟩. Both terms have a, as Re z* = Re z."""
    return (element * (co_second.conjugate() * first - co_first * second.conjugate())).real


@compiled
def multiply_matrix(
    start: int, stop: int, state: Array, matrix: Array, offsets: Array, low: Array, high: Array
) -> None:
    """Apply a dense matrix to the amplitudes at `offsets` from each image of the other bits."""
    given = np.empty(len(offsets), np.complex128)
    for unit in range(start, stop):
        own = state[unit // len(high)]
        for place in range(len(low)):
            corner = low[place] ^ high[unit % len(high)]
            for k in range(len(offsets)):
                given[k] = own[corner + offsets[k]]
            for j in range(len(offsets)):
                total = 0j
                for k in range(len(offsets)):
                    total += matrix[j, k] * given[k]
                own[corner + offsets[j]] = total


@compiled
def multiply_flips(
    start: int,
    stop: int,
    state: Array,
    out: Array,
    flips: Array,
    elements: Array,
    low: Array,
    high: Array,
) -> None:
    """Write O·state, where part p of O has ⟨b|O|b ⊕ flips[p]⟩ in `elements[p]` at b's parities."""
    size, blocks = low.shape[1], high.shape[1]
    for unit in range(start, stop):
        row, block = unit // blocks, unit % blocks
        source, target = state[row], out[row, block * size :]
        for k in range(size):
            target[k] = 0
        for part in range(len(flips)):
            table, parities, offset = elements[part], low[part], high[part, block]
            partner = block * size ^ flips[part]
            for k in range(size):
                target[k] += table[parities[k] ^ offset] * source[uint64(partner ^ k)]


@compiled
def inner_products(left: Array, right: Array) -> Array:
    """Return ⟨left|right⟩ for each row. BLAS would leave threads spinning on the cores we need."""
    totals = np.zeros(len(left), np.complex128)
    for row in range(len(left)):
        for start in range(0, left.shape[1], BLOCK):  # Block by block, round-off stays small.
            bra, ket, total = (
                left[row, start : start + BLOCK],
                right[row, start : start + BLOCK],
                0j,
            )
            for k in range(len(bra)):
                total += bra[k].conjugate() * ket[k]
            totals[row] += total
    return totals
