"""The kernel of `joined.py`, in which each amplitude is a vector over `LANES` rows.

Its helpers index whole arrays and take no views, since counting a view's references costs as much
as a small gate does.
"""

import numpy as np
from numba import uint64

from qiskit_liegen.engines.compiled import compiled, inlined
from qiskit_liegen.engines.statevector import kernels
from qiskit_liegen.engines.statevector.small.lanes import LANES, load, spread, store
from qiskit_liegen.support.arguments import Array

ROWS_IN_A_UNIT = 8 * LANES
FORWARDS, BACKWARDS, THERE_AND_BACK = range(3)

_multiply_runs = inlined(kernels.multiply_runs.py_func)  # type: ignore[attr-defined]
_derivatives_of_runs = inlined(kernels.derivatives_of_runs.py_func)  # type: ignore[attr-defined]


@compiled
def run_steps(
    start: int,
    stop: int,
    state: Array,
    costate: Array,
    way: int,
    angles: Array,
    turns: Array,
    axes: Array,
    steps: Array,
    pairs: Array,
    values: Array,
    places: Array,
    kept: int,
    derivatives: Array,
) -> None:
    """Take rows through some steps, `LANES` at a time, as a `OneQubitLayer` applies its gates.

    A step is a gate's number, the start and the end of its `pairs`, and the start of its `values`.
    Without a gate it is a constant matrix, whose entries have those places and values. `places`
    says where the amplitudes are held before the steps, and where after them.

    The way there and back takes no states. It starts from |0…0⟩, its last step is the observable,
    and the value goes into the last column of `derivatives`. The first `kept` steps are not undone.
    """
    size, is_whole = places.shape[1], way == THERE_AND_BACK
    # The state's amplitudes, the costate's and as many spare ones; and a few on their way to lanes.
    tile, few = np.zeros((3 * size, 2 * LANES)), np.zeros((3, 2 * LANES))
    for unit in range(start, stop):
        rows = slice(unit * ROWS_IN_A_UNIT, (unit + 1) * ROWS_IN_A_UNIT)
        gates = _multiply_runs(angles[rows], turns[0], turns[1], axes, len(steps))
        overlaps, found = np.zeros((len(gates), len(steps), 3)), np.zeros(len(gates))
        states = state[rows], costate[rows]
        for first in range(0, len(gates), LANES):
            lanes = min(LANES, len(gates) - first)  # Any others hold numbers of no use.
            for back in range(way == BACKWARDS, 1 + (way != FORWARDS)):
                for side in range(0 if is_whole else 1 + back):
                    _copy_in(states[side][first : first + lanes], tile[side * size :], places[back])
                for k in range(size if is_whole and not back else 0):
                    store(tile, k, spread(0j if k else 1 + 0j))
                count = len(steps) - (kept + is_whole) * back
                for done in range(count):
                    step = kept + count - 1 - done if back else done
                    gate, begin, end = steps[step, 0], steps[step, 1], steps[step, 2]
                    is_observable = is_whole and step == len(steps) - 1
                    if gate >= 0 and back:
                        _pauli_overlaps(tile, size, pairs, begin, end, few)
                        for lane in range(lanes):
                            for axis in range(3):
                                overlaps[first + lane, gate, axis] = few[axis, lane]
                    if gate >= 0:
                        for lane in range(lanes):
                            _put(few, 0, lane, gates[first + lane, gate, 0])
                            _put(few, 1, lane, gates[first + lane, gate, 1])
                        _turn(tile, size, pairs, begin, end, load(few, 0), load(few, 1), back)
                        continue
                    for side in range(1 + back):
                        ends = side * size, (side + is_observable) * size
                        _multiply(tile, ends, pairs, begin, end, values, steps[step, 3], back)
                    if is_observable:
                        store(few, 0, _overlap(tile, size))
                        for lane in range(lanes):
                            found[first + lane] = few[0, lane]
                for side in range(0 if is_whole else 1 + back):
                    own = states[side][first : first + lanes]
                    _copy_out(tile[side * size :], own, places[1 - back])
        if way != FORWARDS:
            _derivatives_of_runs(
                angles[rows], turns[0], turns[1], axes, overlaps, derivatives[rows]
            )
            for row in range(len(found)):
                derivatives[rows.start + row, -1] = found[row]


@inlined
def _put(tile: Array, place: int, lane: int, number: complex) -> None:
    tile[place, lane], tile[place, LANES + lane] = number.real, number.imag


@inlined
def _copy_in(states: Array, tile: Array, places: Array) -> None:
    for lane in range(len(states)):
        for k in range(len(places)):
            _put(tile, places[k], lane, states[lane, k])


@inlined
def _copy_out(tile: Array, states: Array, places: Array) -> None:
    for lane in range(len(states)):
        for k in range(len(places)):
            states[lane, k] = complex(tile[places[k], lane], tile[places[k], LANES + lane])


@inlined
def _turn(
    tile: Array, size: int, pairs: Array, begin: int, end: int, a: complex, b: complex, back: int
) -> None:
    """Apply the gate (a, b) to some pairs of the state, or undo it on state and costate."""
    if back:
        a, b = a.conjugate(), spread(0j) - b
    for side in range(1 + back):
        for pair in range(uint64(begin), uint64(end)):
            j, k = side * size + pairs[pair, 0], side * size + pairs[pair, 1]
            up, down = load(tile, j), load(tile, k)
            store(tile, j, a * up - b.conjugate() * down)
            store(tile, k, b * up + a.conjugate() * down)


@inlined
def _pauli_overlaps(tile: Array, size: int, pairs: Array, begin: int, end: int, out: Array) -> None:
    """Write Im⟨costate|σ|state⟩ on some pairs, for σ = X, Y and Z."""
    x = y = z = spread(0j)
    for pair in range(uint64(begin), uint64(end)):
        j, k = pairs[pair, 0], pairs[pair, 1]
        co_up, co_down = load(tile, size + j), load(tile, size + k)
        own_x, own_y, own_z = kernels.pair_pauli_overlaps(
            load(tile, j), load(tile, k), co_up, co_down
        )
        x, y, z = x + own_x, y + own_y, z + own_z
    store(out, 0, x)
    store(out, 1, y)
    store(out, 2, z)


@inlined
def _multiply(
    tile: Array,
    ends: tuple[int, int],
    pairs: Array,
    begin: int,
    end: int,
    values: Array,
    first_value: int,
    back: int,
) -> None:
    """Apply a matrix, or on the way back its adjoint, from one place in the tile to another."""
    (source, target), size = ends, len(tile) // 3
    for k in range(size):
        store(tile, 2 * size + k, load(tile, source + k))
        store(tile, target + k, spread(0j))
    for entry in range(uint64(end - begin)):
        pair, value = uint64(begin) + entry, values[uint64(first_value) + entry]
        written, read = target + pairs[pair, back], 2 * size + pairs[pair, 1 - back]
        product = spread(value.conjugate() if back else value) * load(tile, read)
        store(tile, written, load(tile, written) + product)


@inlined
def _overlap(tile: Array, size: int) -> complex:
    """Return ⟨costate|state⟩."""
    total = spread(0j)
    for k in range(size):
        total = total + load(tile, size + k).conjugate() * load(tile, k)
    return total
