"""The sum over all of a walk's paths, exactly, for a circuit that is narrow or shallow.

The walk is a product of small tables over bits. Summing the bits out one at a time gives E[f²], and
going back through those sums gives every parameter's share. No term is negative, so the smallest
variance keeps all its digits.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from qiskit_liegen.engines.contraction.order import least_fill_order
from qiskit_liegen.operators.pauli.strings import IDENTITY, String, interleaved_bits
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.trainability.pauli_paths.walk import Branch, Mix, Move, Survive, Walk

MAX_BITS = 20_000
MAX_ENTRIES = 20_000_000
"""The variables, and the entries of all the tables together, which then take up to 160 MB."""

_FEW_BITS = 2000
"""The bits that are allowed however short the time is."""

_NEAR_UNDERFLOW = 1e-280
"""Floats end near 1e-308, so some terms of a sum this small may have been lost."""

_SAFE_FACTORS = 400
"""A product of so few chances cannot underflow."""

_Table: TypeAlias = tuple[tuple[int, ...], Array]
"""Some bits, and an array with an axis for each and a last one over the rows of data, or of 1."""

_ZERO, _ONE = -1, -2
"""Bits whose values are known. Variables are numbered from 0."""

_COIN = np.array([[1.0, 0.0], [0.5, 0.5]])[..., None]
"""By (anticommutes, flips): a string that commutes never flips, and another half the time."""

_XOR = np.array([[[1.0, 0.0], [0.0, 1.0]], [[0.0, 1.0], [1.0, 0.0]]])[..., None]

_ONE_LETTER = np.zeros((2, 2, 2, 2, 1))
"""By (before, x, z, after): a letter may come only if none has, and I changes nothing."""
_ONE_LETTER[0, :, :, 1] = 1
_ONE_LETTER[:, 0, 0, :, 0] = np.eye(2)

_SOME_LETTER = np.zeros((2, 2, 2, 2, 1))
"""The same, where any number of letters may come."""
_SOME_LETTER[..., 1, :] = 1
_SOME_LETTER[:, 0, 0, :, 0] = np.eye(2)


def summed_paths(walk: Walk, count: int, seconds: float) -> tuple[float, Array] | None:
    """Return the variances of the loss and its `count` derivatives, or None if that is slow."""
    graphs = []
    bits = entries = 0
    most_bits = _affordable_bits(seconds)
    most_entries = MAX_ENTRIES // walk.data_rows
    for string, weight in walk.terms:
        graph = _Graph(walk, string, most_bits - bits)
        bits += graph.count
        if bits > most_bits:
            return None
        order = graph.order(most_entries - entries)
        if order is None:
            return None
        sequence, size = order
        entries += size
        graphs.append((graph, sequence, weight))
    loss, gradient = 0.0, np.zeros(count)
    for graph, sequence, weight in graphs:
        total, derivatives = _contract(graph.tables, sequence)
        if (
            min(weight, 1) * total < _NEAR_UNDERFLOW
            and len(graph.coins) + walk.num_qubits > _SAFE_FACTORS
        ):
            return None
        loss += weight * total
        for index, move in graph.coins:
            shares = derivatives[index] * graph.tables[index][1]
            anticommuting = shares[1] if shares.ndim == 3 else shares
            gradient[move.column] += (
                weight * move.rate**2 * anticommuting.sum() / anticommuting.shape[-1]
            )
    if ((gradient > 0) & (gradient < _NEAR_UNDERFLOW)).any():  # Then a 0 need not be exact.
        return None
    return loss, gradient


def _affordable_bits(seconds: float) -> float:
    """A bit comes with about two tables, each of which takes its part in finding the order."""
    return min(MAX_BITS, max(seconds / (2 * seconds_per.ELIMINATED_INDEX), _FEW_BITS))


def summed_letters(walk: Walk, seconds: float) -> float | None:
    """Return the sum of E[⟨P⟩²] over all strings of one letter, or None if that is slow."""
    most_bits = _affordable_bits(seconds)
    graph = _Graph(walk, None, most_bits)
    if graph.count > most_bits or (order := graph.order(MAX_ENTRIES // walk.data_rows)) is None:
        return None
    return _contract(graph.tables, order[0])[0]


class _Graph:
    """The tables of one string's walk, or with None of all the strings of one letter together.

    A bit is a variable's number, `_ZERO` or `_ONE`.
    """

    def __init__(self, walk: Walk, string: String | None, most_bits: float) -> None:
        self.tables: list[_Table] = []
        self.coins: list[tuple[int, Branch]] = []
        self.count = 0
        state = [_ZERO] * (2 * walk.num_qubits)
        if string is None:
            self._free(state, dict.fromkeys(range(walk.num_qubits), np.ones(4)), _ONE_LETTER)
        else:
            self._free(state, walk.free_letters, _SOME_LETTER)
        for bit in interleaved_bits(string or IDENTITY):
            state[bit] = _ONE
        for move in _moves_in_reach(walk, state):
            if self.count > most_bits:  # The caller sees that, and gives up.
                break
            if isinstance(move, Mix):
                mixed = [
                    (bit, self._parity([state[source] for source in sources]))
                    for bit, sources in move.sources.items()
                ]
                for bit, value in mixed:
                    state[bit] = value
            elif isinstance(move, Survive):
                own = [state[2 * qubit + side] for qubit in move.qubits for side in (1, 0)]
                self._add(own, move.chances.reshape(*(2,) * len(own), -1))
            elif (odd := self._parity([state[bit] for bit in move.tested])) != _ZERO:
                self.coins.append((len(self.tables), move))
                coin = self._new()
                self._add([odd, coin], _COIN)
                for bit in move.flipped:
                    state[bit] = self._parity([state[bit], coin])

    def _free(self, state: list[int], chances: dict[int, Array], chain: Array) -> None:
        """Give qubits free bits, tied by a chain that records whether a letter has come yet."""
        has_come = _ZERO
        for place, qubit in enumerate(sorted(chances), 1):
            by_x_and_z = chances[qubit].reshape(2, 2).T
            x, z = (
                self._new() if own.any() else _ZERO for own in (by_x_and_z[1], by_x_and_z[:, 1])
            )
            state[2 * qubit : 2 * qubit + 2] = x, z
            after = self._new() if place < len(chances) else _ONE
            self._add([has_come, x, z, after], chain * by_x_and_z[..., None, None])
            has_come = after

    def _new(self) -> int:
        self.count += 1
        return self.count - 1

    def _add(self, bits: Sequence[int], table: Array) -> None:
        table = table[tuple({_ZERO: 0, _ONE: 1}.get(bit, slice(None)) for bit in bits)]
        free = [bit for bit in bits if bit >= 0]
        distinct = tuple(dict.fromkeys(free))
        if len(distinct) < len(free):
            table = np.einsum(
                table, [*map(distinct.index, free), ...], [*range(len(distinct)), ...]
            )
        self.tables.append((distinct, np.asarray(table)))

    def _parity(self, bits: Sequence[int]) -> int:
        total = _ZERO
        for bit in bits:
            if total == bit:
                total = _ZERO
            elif total == _ZERO:
                total = bit
            elif bit != _ZERO:
                result = self._new()
                self._add([total, bit, result], _XOR)
                total = result
        return total

    def order(self, budget: int) -> tuple[list[int], int] | None:
        """Return an order of the bits, fewest new links first, and the size of its tables."""
        order, entries = [], 0
        scopes = [bits for bits, _ in self.tables]
        for bit, linked in least_fill_order(scopes, MAX_ENTRIES.bit_length()):
            entries += 2 ** (linked + 1)
            if entries > budget:
                return None
            order.append(bit)
        return order, entries


def _moves_in_reach(walk: Walk, state: list[int]) -> Iterator[Move]:
    """Yield, in order, the moves on qubits where the caller's `state` has had a letter so far.

    The others do nothing, and on a wide circuit they are nearly all.
    """
    waiting: list[int] = []
    reached: set[int] = set()
    last = -1
    qubits: Iterable[int] = {bit // 2 for bit, value in enumerate(state) if value != _ZERO}
    while True:
        for qubit in qubits:
            if qubit not in reached and state[2 * qubit : 2 * qubit + 2] != [_ZERO, _ZERO]:
                reached.add(qubit)
                for place in walk.places_by_qubit[qubit]:
                    heapq.heappush(waiting, place)
        while waiting and waiting[0] <= last:
            heapq.heappop(waiting)
        if not waiting:
            return
        last = heapq.heappop(waiting)
        yield walk.moves[last]
        qubits = walk.moves[last].qubits


def _contract(given: Sequence[_Table], order: Sequence[int]) -> tuple[float, list[Array]]:
    """Return the sum of the tables' product, averaged over the data, and each row's derivatives."""
    tables = list(given)
    rank = {bit: k for k, bit in enumerate(order)}
    buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]

    def file(index: int) -> None:
        """Put a table with the first of its bits to be summed, or last if it has none."""
        buckets[min((rank[bit] for bit in tables[index][0]), default=-1)].append(index)

    for index in range(len(tables)):
        file(index)
    for bit, bucket in zip(order, buckets, strict=False):
        kept = tuple({other for index in bucket for other in tables[index][0]} - {bit})
        tables.append((kept, _sum_of_products([tables[index] for index in bucket], kept)))
        file(len(tables) - 1)
    numbers = np.array(np.broadcast_arrays(*(tables[index][1] for index in buckets[-1])))
    derivatives = [np.zeros(())] * len(tables)
    for index, number in zip(buckets[-1], numbers, strict=True):
        derivatives[index] = numbers.prod(axis=0) / np.where(number, number, 1)
    for made, bucket in reversed(list(enumerate(buckets[:-1], len(given)))):
        for index in bucket:
            others = [
                (tables[made][0], derivatives[made]),
                *(tables[k] for k in bucket if k != index),
            ]
            derivatives[index] = _sum_of_products(others, tables[index][0])
    return float(numbers.prod(axis=0).mean()), derivatives


def _sum_of_products(tables: Sequence[_Table], kept: tuple[int, ...]) -> Array:
    axes = list(dict.fromkeys([*kept, *(bit for bits, _ in tables for bit in bits)]))
    total = np.ones((2,) * len(axes) + (max(table.shape[-1] for _, table in tables),))
    for bits, table in tables:
        places = list(map(axes.index, bits))
        shape = [2 if axis in places else 1 for axis in range(len(axes))]
        order = sorted(range(len(bits)), key=places.__getitem__)
        total *= table.transpose(*order, len(bits)).reshape(*shape, -1)
    by_kept: Array = total.reshape(2 ** len(kept), -1, total.shape[-1]).sum(axis=1)
    return by_kept.reshape(*(2,) * len(kept), -1)
