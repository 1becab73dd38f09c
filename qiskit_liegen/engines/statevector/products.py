"""An operator on a sector that is nearly a product of two, as a molecule's is of its two spins.

The state is then a matrix, with a row for each state of one half of the qubits and a column for
each of the other's. Terms whose strings act alike on the columns are gathered, so the operator is a
short sum Σ L ⊗ R, in which each L only moves columns and signs them. Its size is that of matrices
on the halves, and not on the sector. This is the string-driven product of full configuration
interaction, found from the Pauli strings alone.
"""

from functools import partial

import numpy as np
from numba import uint64
from scipy.sparse import csr_array

from qiskit_liegen.engines.compiled import compiled
from qiskit_liegen.engines.statevector.readouts import Hermitian, OperatorSum
from qiskit_liegen.engines.statevector.sweep import run_kernel
from qiskit_liegen.operators.pauli.strings import mask_of
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SECTOR_ENTRIES
from qiskit_liegen.support.threads import WORTH_A_THREAD

_MOST_PADDING = 10
"""The product may have so many times the sector's states. A point group leaves about an eighth."""

_MOST_LANES = 64
"""The columns that are multiplied together, so that they stay in the processor's cache."""

_MOST_SHARES = 8
"""The work on a row is cut into shares for the threads, each with a product of its own."""

_UPDATES_FOR_A_PRODUCT = 0.1
"""The estimated cost of one multiplication in a vectorised loop, in updates of an amplitude."""


def product_operator(operator: PauliSum, states: Array, dtype: type) -> Hermitian | None:
    """Return an operator among some basis states, or None if those are far from a product.

    The halves are the lower and the upper qubits, or the even and the odd ones, which are the two
    orders of spin orbitals in use. With the type `float`, it is the operator's real part.

    Raises:
        LimitError: If even the halves' tables are too large.
    """
    width = operator.num_qubits
    halves = (mask_of(range(width // 2)), mask_of(range(0, width, 2)))
    splits = ((_Half(states, mask), _Half(states, ~mask)) for mask in halves)
    most = _MOST_PADDING * len(states)
    split = next((own for own in splits if len(own[0].states) * len(own[1].states) <= most), None)
    if split is None:
        return None
    first, second = split
    x, z = np.array(list(operator.terms)).T
    phases = np.array([1, 1j, -1, -1j])[np.bitwise_count(x & z) % 4]
    # ⟨b|P|b ⊕ x⟩ is the conjugate of ⟨b ⊕ x|P|b⟩, since P is Hermitian.
    values = np.array(list(operator.terms.values())) * phases.conj()
    values = values.real if dtype is float else values
    # Terms on the first half alone would each be an L, so for them the halves change places.
    is_within_first = (x | z) & second.mask == 0
    parts = [
        _Products(x[chosen], z[chosen], values[chosen], columns, rows)
        for own, columns, rows in ((~is_within_first, *split), (is_within_first, second, first))
        if (chosen := own & (values != 0)).any()
    ]
    return OperatorSum(parts) if parts else None


class _Half:
    """What some basis states have on the qubits of a mask.

    Attributes:
        states: The distinct parts, ascending.
        places: The place of each basis state's part among those.
    """

    def __init__(self, states: Array, mask: int) -> None:
        self.mask = mask
        self.states, self.places = np.unique(states & mask, return_inverse=True)

    def partners(self, x: Array) -> Array:
        """Return the place of b ⊕ x, or −1, with a row for each x and a column for each state b."""
        distinct, place = np.unique(x & self.mask, return_inverse=True)
        flipped = distinct[:, None] ^ self.states
        nearest = self.states.searchsorted(flipped).clip(max=len(self.states) - 1)
        found: Array = np.where(self.states[nearest] == flipped, nearest, -1).astype(np.int32)
        return found.take(place, axis=0)

    def signs(self, z: Array) -> Array:
        """Return (−1)^|b ∧ z|, with a row for each z and a column for each state b."""
        is_odd: Array = np.bitwise_count(z[:, None] & self.states) & 1
        return 1 - 2 * is_odd.astype(np.int8)


class _Products:
    """The operator with ⟨b|O|b ⊕ x⟩ = Σ values·(−1)^|b ∧ z|, as a sum Σ L ⊗ R."""

    def __init__(self, x: Array, z: Array, values: Array, columns: _Half, rows: _Half) -> None:
        self.shape = len(rows.states), len(columns.states)
        self.places = rows.places * len(columns.states) + columns.places
        moves, groups, signs = _column_moves(x, z, columns)
        matrix = _row_matrices(x, z, values * signs, groups, rows)
        entries = np.diff(matrix.indptr[:: len(rows.states)])
        ends = np.cumsum([own.shape[1] for own in moves]).tolist()
        tasks = [
            (group, start, min(start + _MOST_LANES, end))
            for group, (own, end) in enumerate(zip(moves, ends, strict=True))
            for start in range(end - own.shape[1], end, _MOST_LANES)
            if entries[group]
        ]
        self.tables = (
            np.array(tasks, int).reshape(-1, 3),
            *np.hstack(moves).astype(np.int32),
            *(own.astype(np.uint32) for own in (matrix.indptr, matrix.indices)),
            matrix.data,
        )
        for_a_lane = _UPDATES_FOR_A_PRODUCT * entries + len(rows.states)
        self.updates = float(sum(for_a_lane[group] * (end - start) for group, start, end in tasks))
        worthwhile = int(seconds_per.AMPLITUDE * self.updates / (2 * WORTH_A_THREAD))
        self.shares = min(1 << max(worthwhile.bit_length() - 1, 0), _MOST_SHARES)

    def times(self, states: Array) -> Array:
        """Return its product with each row."""
        count = len(states)
        grids = np.zeros((count, *self.shape), states.dtype)
        grids.reshape(count, -1)[:, self.places] = states
        out = np.zeros((count, self.shares, *self.shape), states.dtype)
        run = partial(run_kernel, multiply_products, count * self.shares, count * self.updates)
        run(grids, out, *self.tables)
        product: Array = out.sum(axis=1).reshape(count, -1).take(self.places, axis=1)
        return product


def _column_moves(x: Array, z: Array, columns: _Half) -> tuple[list[Array], Array, Array]:
    """Gather the terms whose strings act alike on the columns, up to a sign.

    Returns:
        Each group's L as three rows: the columns that it writes, those it reads, and its signs.
        Then each term's group, and each term's sign against that group's L.
    """
    strings = list(zip((x & columns.mask).tolist(), (z & columns.mask).tolist(), strict=True))
    numbers = {string: k for k, string in enumerate(dict.fromkeys(strings))}
    own_x, own_z = np.array(list(numbers)).T
    _check_size(len(numbers) * len(columns.states))
    partners = columns.partners(own_x)
    signs = columns.signs(own_z) * (partners >= 0)
    first_signs = signs[np.arange(len(signs)), np.abs(signs).argmax(axis=1)]
    signs *= first_signs[:, None]
    moves: list[Array] = []
    known: dict[tuple[int, bytes], int] = {}
    groups = []
    for flipped, read, own in zip(own_x.tolist(), partners, signs, strict=True):
        groups.append(known.setdefault((flipped, own.tobytes()), len(known)))
        if len(known) > len(moves):
            (written,) = own.nonzero()
            moves.append(np.array([written, read[written], own[written]]))
    places = np.array([numbers[string] for string in strings])
    return moves, np.array(groups)[places], first_signs[places]


def _row_matrices(x: Array, z: Array, values: Array, groups: Array, rows: _Half) -> csr_array:
    """Return the R of each group, one below another."""
    size = len(rows.states)
    flipped, flip_of = np.unique(x & rows.mask, return_inverse=True)
    masks, mask_of_term = np.unique(z & rows.mask, return_inverse=True)
    # A part is the terms of one group that flip the same bits.
    parts, part_of = np.unique(groups * len(flipped) + flip_of, return_inverse=True)
    _check_size((len(parts) + len(masks)) * size)
    elements = csr_array((values, (part_of, mask_of_term))) @ rows.signs(masks)
    round_off = np.zeros(len(parts))
    np.maximum.at(round_off, part_of, ROUND_OFF * np.abs(values))
    partners = rows.partners(flipped[parts % len(flipped)])
    is_entry = (partners >= 0) & (np.abs(elements) > round_off[:, None])
    places = (parts // len(flipped) * size)[:, None] + np.arange(size)
    shape = (groups.max() + 1) * size, size
    return csr_array((elements[is_entry], (places[is_entry], partners[is_entry])), shape)


def _check_size(entries: int) -> None:
    if entries > MAX_SECTOR_ENTRIES:
        raise LimitError("The observable has too many matrix elements among the reachable states.")


@compiled
def multiply_products(
    start: int,
    stop: int,
    grids: Array,
    out: Array,
    tasks: Array,
    written: Array,
    read: Array,
    signs: Array,
    starts: Array,
    partners: Array,
    elements: Array,
) -> None:
    """Add Σ (L ⊗ R)·grid to `out`, where unit u is share `u % shares` of row `u // shares`.

    A task is a group and a range of its L's entries. Those columns are copied side by side, so
    that each entry of R multiplies a whole vector.
    """
    shares, size = out.shape[1], grids.shape[1]
    moved, total = np.empty((size, _MOST_LANES), out.dtype), np.empty(_MOST_LANES, out.dtype)
    for unit in range(start, stop):
        grid, own = grids[unit // shares], out[unit // shares, unit % shares]
        for task in range(unit % shares, len(tasks), shares):
            first, lanes = uint64(tasks[task, 1]), uint64(tasks[task, 2] - tasks[task, 1])
            for row in range(size):
                for k in range(lanes):
                    moved[row, k] = signs[first + k] * grid[row, uint64(read[first + k])]
            for row in range(size):
                place = tasks[task, 0] * size + row
                for k in range(lanes):
                    total[k] = 0
                for entry in range(starts[place], starts[place + 1]):
                    element, partner = elements[entry], partners[entry]
                    for k in range(lanes):
                        total[k] += element * moved[partner, k]
                for k in range(lanes):
                    own[row, uint64(written[first + k])] += total[k]
