"""Routing for layers of commuting two-qubit gates, whose order is free.

A swap network is a layout and a sequence of swaps in which every pair with a gate is at some time
side by side. One layer runs through it forwards and the next backwards. A swap on a pair that has
a gate adds one CX, and any other three.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from qiskit_liegen.circuits.synthesis.gate_lists import Listed
from qiskit_liegen.circuits.synthesis.network import X, Y, Z, letter_on
from qiskit_liegen.circuits.synthesis.pieces import Commuting
from qiskit_liegen.devices.compiling.couplers import Couplers, Pair, Places, pair_of
from qiskit_liegen.devices.compiling.schedule import Schedule, qubits_of
from qiskit_liegen.devices.compiling.search import affordable
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.support.arguments import Array

_SEARCHED_PAIRS = 1200
_SEARCHES = 1, 8
"""The search is random, so it is repeated: for this many pairs in all, within this range."""

_TRIES_FOR_A_LAYOUT = 3
_NOISE = 0.15
"""The random part of a swap's score, against the 1/3 of a step that brings one pair nearer."""

_GATE_LETTERS = {
    **dict.fromkeys(("z", "s", "sdg", "t", "tdg", "rz"), (Z,)),
    **dict.fromkeys(("x", "sx", "sxdg", "rx"), (X,)),
    **{"y": (Y,), "ry": (Y,), "cx": (Z, X), "cy": (Z, Y), "cz": (Z, Z)},
}
"""On each qubit of a gate, the letter with which it commutes."""


class SwapNetwork(NamedTuple):
    """Where the qubits start, and the pairs of the device's qubits that swap."""

    starts: Places
    swaps: list[Pair]


def in_layers(pairs: Collection[Pair]) -> list[Pair]:
    """Return the pairs in few layers that share no qubit, by a greedy colouring."""
    taken: dict[int, set[int]] = defaultdict(set)
    layers = {}
    for a, b in pairs:
        layers[a, b] = next(k for k in count() if k not in taken[a] and k not in taken[b])
        taken[a].add(layers[a, b])
        taken[b].add(layers[a, b])
    return sorted(pairs, key=layers.__getitem__)


def by_pairs(piece: Commuting) -> list[Commuting]:
    """Split rotations on at most two qubits each into a piece for each qubit and each pair."""
    parts: dict[tuple[int, ...], Commuting] = defaultdict(lambda: Commuting({}))
    for string, turn in piece.terms.items():
        parts[tuple(strings.bits(strings.support(string)))].terms[string] = turn
    if any(len(qubits) > 2 for qubits in parts):
        return [piece]
    pairs = in_layers([pair_of(qubits) for qubits in parts if len(qubits) == 2])
    return [parts[pair] for pair in pairs] + [parts[own] for own in parts if len(own) == 1]


def swap_schedules(
    items: Sequence[Listed | Commuting], width: int, couplers: Couplers, most_swaps: int
) -> Iterator[Schedule]:
    """Yield gates on one or two qubits as they run through each of a few swap networks."""
    supports = [qubits_of(item) for item in items]
    pairs = sorted({pair_of(qubits) for qubits in supports if len(qubits) == 2})
    letters = [_letters(item, qubits) for item, qubits in zip(items, supports, strict=True)]
    for network in _networks(pairs, couplers):
        schedule = Schedule(width, couplers.occupants(network.starts))
        pending = _Pending(items, letters, schedule)
        events = _events(network, pairs, schedule.occupants, couplers)
        for _ in range(most_swaps // max(len(network.swaps), 1) + 1):
            for pair, is_swap in events:
                pending.release(pair)
                if is_swap:
                    schedule.swap(pair)
            if not pending.remaining:
                yield schedule
                break
            events.reverse()


def _networks(pairs: list[Pair], couplers: Couplers) -> Iterator[SwapNetwork]:
    from qiskit_liegen.devices.compiling.annealing import annealed_layout

    qubits = sorted({qubit for pair in pairs for qubit in pair})
    if len(qubits) > len(couplers.connected):
        return
    rng = np.random.default_rng(0)
    layouts = []
    if (line := couplers.line(len(qubits), len(pairs) / len(qubits))) is not None:
        layouts.append(dict(zip(qubits, line, strict=True)))
        # Both reverse the line, so that all pairs meet. The first takes the fewest layers, and the
        # second has them meet in the order of a Fourier transform or of full entanglement.
        last = len(line) - 1
        bricks = [k for layer in range(last + 1) for k in range(layer % 2, last, 2)]
        triangle = [k for end in range(last, 0, -1) for k in range(end)]
        if len(bricks) <= 3 * len(pairs):  # With fewer gates, most of the swaps are wasted.
            for steps, way in ((bricks, line), (triangle, line), (triangle, line[::-1])):
                yield SwapNetwork(layouts[0], [pair_of(way[k : k + 2]) for k in steps])
    searches = affordable(_SEARCHED_PAIRS, len(pairs), _SEARCHES)
    layouts += [annealed_layout(pairs, couplers, rng) for _ in range(searches)]
    for starts in layouts:
        for _ in range(_TRIES_FOR_A_LAYOUT):
            yield SwapNetwork(starts, list(_greedy_swaps(pairs, starts, couplers, rng)))


def _greedy_swaps(
    pairs: list[Pair], starts: Places, couplers: Couplers, rng: np.random.Generator
) -> Iterator[Pair]:
    """Yield the swaps that, for their CX gates, most shorten the distances of pairs yet to meet."""
    distances = couplers.distances
    a, b = np.array(list(couplers.errors)).T
    # Both are indexed by the places of two qubits, and move with them.
    unmet = np.zeros(distances.shape)
    for first, second in pairs:
        unmet[starts[first], starts[second]] = unmet[starts[second], starts[first]] = 1
    can_merge = unmet.copy()
    nearer = distances[a] - distances[b]  # What a move from a to b gains towards each place.

    def swap(*places: int) -> Pair:
        there, back = list(places), list(places[::-1])
        can_merge[there, back] = 0
        for matrix in (unmet, can_merge):
            matrix[there] = matrix[back]
            matrix[:, there] = matrix[:, back]
        unmet[a, b] = unmet[b, a] = 0
        return pair_of(map(int, places))

    unmet[a, b] = unmet[b, a] = 0
    while unmet.any():
        gains: Array = np.einsum("ep,ep->e", unmet[a] - unmet[b], nearer)
        if gains.max() > 0:
            scores = gains / (3 - 2 * can_merge[a, b]) + _NOISE * rng.random(len(a))
            best = np.argmax(np.where(gains > 0, scores, 0))
            yield swap(a[best], b[best])
            continue
        # Every swap loses as much as it gains, so the nearest pair is brought together.
        here, goal = divmod(int(np.argmin(np.where(unmet, distances, np.inf))), len(distances))
        for step in couplers.approach(here, goal):
            yield swap(*step)


def _events(
    network: SwapNetwork, pairs: list[Pair], occupants: list[int], couplers: Couplers
) -> list[tuple[Pair, bool]]:
    """Return the pairs of the circuit's qubits that swap, and in between those that only meet."""
    occupants, wanted = list(occupants), set(pairs)

    def meeting(places: Collection[Pair]) -> list[Pair]:
        met = [pair_of((occupants[a], occupants[b])) for a, b in places]
        return [pair for pair in met if pair in wanted]

    events = [(pair, False) for pair in in_layers(meeting(couplers.errors))]
    for a, b in network.swaps:
        events.append((pair_of((occupants[a], occupants[b])), True))
        occupants[a], occupants[b] = occupants[b], occupants[a]
        around = [(place, other) for place in (a, b) for other in couplers.neighbours[place]]
        events += [(pair, False) for pair in meeting(around)]
    swapped = {pair for pair, is_swap in events if is_swap}
    return [(pair, is_swap) for pair, is_swap in events if is_swap or pair not in swapped]


def _letters(item: Listed | Commuting, qubits: tuple[int, ...]) -> dict[int, int]:
    """Return the letter with which an item commutes on each of its qubits, or 0."""
    if isinstance(item, Listed):
        return dict(zip(qubits, _GATE_LETTERS.get(item.name, (0,)), strict=True))
    seen = {qubit: {letter_on(string, qubit) for string in item.terms} for qubit in qubits}
    return {qubit: own.pop() if len(own) == 1 else 0 for qubit, own in seen.items()}


class _Pending:
    """The gates that are not yet in a schedule. Those with one letter on a qubit commute there."""

    def __init__(
        self, items: Sequence[Listed | Commuting], letters: list[dict[int, int]], schedule: Schedule
    ) -> None:
        self.items, self.letters, self.schedule = items, letters, schedule
        self.remaining = len(items)
        self.runs: dict[int, deque[set[int]]] = defaultdict(deque)
        self.queues: dict[tuple[int, ...], deque[int]] = defaultdict(deque)
        latest: dict[int, int] = {}
        for index, own in enumerate(letters):
            self.queues[tuple(sorted(own))].append(index)
            for qubit, letter in own.items():
                if not letter or letter != latest.get(qubit):
                    self.runs[qubit].append(set())
                self.runs[qubit][-1].add(index)
                latest[qubit] = letter
        for qubit in self.runs:
            self.release((qubit,))

    def release(self, qubits: tuple[int, ...]) -> None:
        """Schedule the gates on just these qubits, as far as nothing must come before them."""
        queue = self.queues[qubits]
        while queue and all(queue[0] in self.runs[qubit][0] for qubit in qubits):
            index = queue.popleft()
            self.schedule.gate(self.items[index], qubits)
            self.remaining -= 1
            for qubit in qubits:
                self.runs[qubit][0].remove(index)
                if not self.runs[qubit][0]:
                    self.runs[qubit].popleft()
                if len(qubits) == 2:
                    self.release((qubit,))
