"""The loops over amplitudes. `state` and `costate` have a row for each row of parameters.

A kernel does the units of work from `start` to `stop`, where unit u is block `u % blocks` of row
`u // blocks`. Units touch disjoint memory, so threads can share them out.

With `undo`, a kernel first records Im⟨costate|G|state⟩ for its generators G, and then applies its
gate's inverse to both. Otherwise it applies the gate to `state` alone.

The tables `low` and `high` are those of `indices.py`. Indices are cast to `uint64` in inner loops,
since numba checks a signed one for wrapping, and that stops the loop from being vectorised.
"""

import math

import numpy as np
from numba import uint64

from qiskit_liegen.engines.compiled import compiled, inlined
from qiskit_liegen.engines.statevector.indices import BLOCK, BLOCK_BITS
from qiskit_liegen.support.arguments import Array


@compiled
def multiply_runs(angles: Array, places: Array, columns: Array, axes: Array, gates: Array) -> None:
    """Multiply each qubit's rotations exp(−i·angle·axis·σ) into `gates`, shaped (rows, qubits, 2).

    A gate (a, b) is the matrix [[a, −b*], [b, a*]]. A row of `axes` is a unit vector (x, y, z) and
    a rate. With t = rate·angle, its rotation has a = cos t − iz·sin t and b = (y − ix)·sin t.
    """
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


@compiled
def derivatives_of_runs(
    angles: Array, places: Array, columns: Array, axes: Array, torques: Array, derivatives: Array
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
            u, v, w = torques[row, place, 0], torques[row, place, 1], torques[row, place, 2]
            along = x * u + y * v + z * w
            derivatives[row, columns[turn]] += 2 * rate * along
            kept = along * (1 - cosine)
            torques[row, place, 0] = u * cosine + (y * w - z * v) * sine + x * kept
            torques[row, place, 1] = v * cosine + (z * u - x * w) * sine + y * kept
            torques[row, place, 2] = w * cosine + (x * v - y * u) * sine + z * kept


@compiled
def turn_qubits(
    start: int,
    stop: int,
    state: Array,
    costate: Array,
    undo: bool,
    gates: Array,
    corners: Array,
    before: Array,
    after: Array,
    torques: Array,
) -> None:
    """Apply a one-qubit gate to each of several qubits, a tile of amplitudes at a time.

    A tile is copied out, at `corner + before`, with the first target as its top bit. Each gate
    then moves the top bit to the bottom, as in Pease's FFT, so that every loop is long and
    contiguous. The tile goes back at `corner + after`.
    """
    size = len(before)
    tile, spare = np.empty(2 * size), np.empty(2 * size)
    cotile, cospare = np.empty(2 * size), np.empty(2 * size)
    for unit in range(start, stop):
        row, corner = unit // len(corners), corners[unit % len(corners)]
        _copy_out(state[row], corner, before, tile)
        if undo:
            _copy_out(costate[row], corner, before, cotile)
        for target in range(gates.shape[1]):
            a, b = gates[row, target, 0], gates[row, target, 1]
            if undo:
                _torque(tile, cotile, torques[unit, target])
                a, b = a.conjugate(), -b
                _turn_top_bit(cotile, cospare, a, b)
                cotile, cospare = cospare, cotile
            _turn_top_bit(tile, spare, a, b)
            tile, spare = spare, tile
        _copy_back(tile, state[row], corner, after)
        if undo:
            _copy_back(cotile, costate[row], corner, after)


@inlined
def _copy_out(amplitudes: Array, corner: int, offsets: Array, tile: Array) -> None:
    """Fill a tile with all the real parts and then all the imaginary ones."""
    size = uint64(len(offsets))
    for k in range(size):
        amplitude = amplitudes[corner + offsets[k]]
        tile[k], tile[size + k] = amplitude.real, amplitude.imag


@inlined
def _copy_back(tile: Array, amplitudes: Array, corner: int, offsets: Array) -> None:
    size = uint64(len(offsets))
    for k in range(size):
        amplitudes[corner + offsets[k]] = complex(tile[k], tile[size + k])


@inlined
def _turn_top_bit(tile: Array, out: Array, a: complex, b: complex) -> None:
    """Apply the gate (a, b) to amplitudes k and half + k, and write them at 2k and 2k + 1."""
    one, half = uint64(1), uint64(len(tile) // 4)
    size = half + half
    for k in range(half):
        up = complex(tile[k], tile[size + k])
        down = complex(tile[half + k], tile[size + half + k])
        new_up, new_down = a * up - b.conjugate() * down, b * up + a.conjugate() * down
        out[k + k], out[k + k + one] = new_up.real, new_down.real
        out[size + k + k], out[size + k + k + one] = new_up.imag, new_down.imag


@inlined
def _torque(tile: Array, cotile: Array, out: Array) -> None:
    """Write Im⟨cotile|σ|tile⟩ on the top bit, for σ = X, Y and Z."""
    half = uint64(len(tile) // 4)
    size = half + half
    x = y = z = 0.0
    for k in range(half):
        up = complex(tile[k], tile[size + k])
        down = complex(tile[half + k], tile[size + half + k])
        co_up = complex(cotile[k], -cotile[size + k])
        co_down = complex(cotile[half + k], -cotile[size + half + k])
        x += (co_up * down + co_down * up).imag
        y += (co_down * up - co_up * down).real
        z += (co_up * up - co_down * down).imag
    out[0], out[1], out[2] = x, y, z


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
def turn_phases(
    start: int,
    stop: int,
    state: Array,
    costate: Array,
    undo: bool,
    phases: Array,
    low: Array,
    high: Array,
    overlaps: Array,
) -> None:
    """Apply exp(−iΣ phase·Z string), for `phases` shaped (rows, groups, strings of a group).

    A group's factor depends only on its strings' parities, so it is looked up. A string's overlap
    is Σ ±Im(costate*·state), signed by its parity. Summing first by pattern of parities, into
    `histogram`, serves all the strings of a group in one pass over the amplitudes.
    """
    groups, count = phases.shape[1], phases.shape[2]
    size, blocks = low.shape[1], high.shape[1]
    tables = np.empty((groups, 1 << count), np.complex128)
    factors, weights = np.empty(size, np.complex128), np.empty(size)
    histogram = np.empty(1 << count)
    for unit in range(start, stop):
        row, block = unit // blocks, unit % blocks
        if block == 0 or unit == start:
            _phase_tables(phases[row], undo, tables)
        own, coown = state[row, block * size :], costate[row, block * size :]
        for k in range(size):
            factors[k] = 1
            weights[k] = (coown[k].conjugate() * own[k]).imag
        for group in range(groups):
            table, parities, offset = tables[group], low[group], high[group, block]
            for k in range(size):
                factors[k] *= table[parities[k] ^ offset]
            if undo:
                for k in range(len(histogram)):
                    histogram[k] = 0
                for k in range(size):
                    histogram[parities[k] ^ offset] += weights[k]
                _signed_sums(histogram, overlaps[unit, group])
        for k in range(size):
            own[k] *= factors[k]
        if undo:
            for k in range(size):
                coown[k] *= factors[k]


@inlined
def _phase_tables(phases: Array, undo: bool, tables: Array) -> None:
    """Tabulate each group's phase factor for every pattern of its strings' parities.

    Each string doubles the table: even parity gets exp(−i·phase), and odd parity its conjugate.
    """
    for group in range(len(phases)):
        table = tables[group]
        table[0] = 1
        for bit in range(phases.shape[1]):
            phase = phases[group, bit] if undo else -phases[group, bit]
            even = complex(math.cos(phase), math.sin(phase))
            for k in range(1 << bit):
                table[k + (1 << bit)] = table[k] * even.conjugate()
                table[k] *= even


@inlined
def _signed_sums(histogram: Array, out: Array) -> None:
    """Write, for each bit of the index, the sum where it is 0 less the sum where it is 1.

    The top bit comes first. Folding the upper half onto the lower then removes that bit, which
    overwrites `histogram`.
    """
    for bit in range(len(out) - 1, -1, -1):
        total, upper = 0.0, histogram[1 << bit :]
        for k in range(1 << bit):
            total += histogram[k] - upper[k]
            histogram[k] += upper[k]
        out[bit] = total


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
    """Apply exp(−i·angle·G) for a G that links each b to b ⊕ x, by `elements` at b's parities.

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
    elements: Array,
    pairs: Array,
    overlaps: Array,
) -> None:
    """Do as `turn_pairs` for rows (first, second, kind) of `pairs`."""
    blocks = -(-len(pairs) // BLOCK)  # Rounded up.
    tables = np.empty((len(elements), 2), np.complex128)
    for unit in range(start, stop):
        row, block = unit // blocks, unit % blocks
        if block == 0 or unit == start:
            _pair_tables(-angles[row] if undo else angles[row], elements, tables)
        own, coown, overlap = state[row], costate[row], 0.0
        for pair in range(block * BLOCK, min((block + 1) * BLOCK, len(pairs))):
            first, second, kind = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
            cosine, across = tables[kind, 0].real, tables[kind, 1]
            if undo:
                overlap += _pair_overlap(
                    own[first], own[second], coown[first], coown[second], elements[kind]
                )
                coown[first], coown[second] = _turned(coown[first], coown[second], cosine, across)
            own[first], own[second] = _turned(own[first], own[second], cosine, across)
        overlaps[unit] = overlap


@inlined
def _pair_tables(angle: float, elements: Array, tables: Array) -> None:
    """Tabulate the two entries of exp(−i·angle·[[0, h*], [h, 0]]) for each element h.

    That matrix squares to |h|², so they are cos(angle·|h|) and −i·h·sin(angle·|h|)/|h|.
    """
    for kind in range(len(elements)):
        rate = abs(elements[kind])
        tables[kind, 0] = math.cos(angle * rate)
        tables[kind, 1] = -1j * elements[kind] * (math.sin(angle * rate) / rate if rate else 0.0)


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
    """Return a pair's share of Im⟨costate|G|state⟩. Both terms have h, as Im z* = −Im z."""
    return (element * (co_second.conjugate() * first - co_first * second.conjugate())).imag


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
