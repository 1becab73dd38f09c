"""Swaps for a sequence of two-qubit blocks, by a beam search that knows what each swap costs.

A swap that follows a block on its own pair adds one CX or none, and any other three. A partial
routing is judged by its CX gates so far, and by how far apart the qubits of the coming blocks are.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse.csgraph import shortest_path

from qiskit_liegen.devices.compiling.couplers import Couplers, Pair, Places, pair_of
from qiskit_liegen.devices.compiling.search import affordable, unrolled
from qiskit_liegen.support.arguments import Array

Event: TypeAlias = tuple[Pair, bool]
"""Two of the circuit's qubits, and whether they swap. Otherwise their next block runs."""

_SEARCH_STEPS = 1_000_000
_BEAMS = 8, 48
"""The beam, times the swaps and the qubits, is held to so many steps within this range."""

_LOOK_AHEAD = 5
_DECAY = 0.45
"""The blocks of each qubit that are looked at, and the weight of each against the one before."""

_CX_FOR_A_COUPLER = 3.0
"""What it is taken to cost that the qubits of a due block are one more coupler apart."""

_DISTANCE_FOR_A_SWAP = 2.0
"""A block that is not yet in sight is taken to need this many couplers for each of its swaps."""

_DIGITS = 6
"""Scores are rounded, so that round-off decides nothing."""


@dataclass
class _Beam:
    """Partial routings, one in each row.

    Attributes:
        qubits: The qubit on each place.
        places: The place of each qubit.
        done: The blocks that each qubit has run.
        merges_with: For each place, that of its last block's partner, if it has not swapped since.
        merged: What that swap would add.
        spent: The CX gates of the swaps so far.
        is_stuck: Whether, since the last block, there was a time when no swap gained anything.
        histories: Linked lists of the events, by their places and the latest first.
    """

    qubits: Array
    places: Array
    done: Array
    merges_with: Array
    merged: Array
    spent: Array
    is_stuck: Array
    histories: Any

    def swapped(self, members: Array, here: Array, there: Array, gates: Array) -> "_Beam":
        """Return some of the routings, each with one more swap."""
        new = _Beam(*(column[members] for column in vars(self).values()))
        rows = np.arange(len(members))
        first, second = new.qubits[rows, here], new.qubits[rows, there]
        new.qubits[rows, here], new.qubits[rows, there] = second, first
        new.places[rows, first], new.places[rows, second] = there, here
        new.merges_with[rows, here] = new.merges_with[rows, there] = -1
        new.spent += gates
        new.record(rows, here, there, is_swap=True)
        return new

    def record(self, members: Array, here: Array, there: Array, *, is_swap: bool) -> None:
        """Add events to the histories."""
        for member, *places in zip(members.tolist(), here.tolist(), there.tolist(), strict=True):
            self.histories[member] = (*places, is_swap), self.histories[member]


class SwapSearch:
    """Routes blocks from a given layout, on the places that it takes and their neighbours.

    Args:
        pairs: The qubits of each block, first to last.
        merged: The CX gates that a swap adds to each.
        starts: The layout.
    """

    def __init__(
        self, pairs: list[Pair], merged: list[int], starts: Places, couplers: Couplers
    ) -> None:
        self.blocks, self.width = len(pairs), max(starts) + 1
        # For each block of a qubit: the partner, the block's turn there, and the price of merging.
        # The last row stands for all spare qubits, and a block past the end has a turn far away.
        end = np.bincount(np.ravel(pairs)).max() + _LOOK_AHEAD
        table = np.full((self.width + 1, end, 3), (self.width, end, 0))
        turns = [0] * self.width
        for (a, b), gates in zip(pairs, merged, strict=True):
            table[a, turns[a]], table[b, turns[b]] = (b, turns[b], gates), (a, turns[a], gates)
            turns[a] += 1
            turns[b] += 1
        self.partners, self.turns, self.merged = table.transpose(2, 0, 1)

        near = sorted(
            {n for place in starts.values() for n in (place, *couplers.neighbours[place])}
        )
        occupants = couplers.occupants(starts)
        self.occupants = [occupants[place] for place in near]
        is_coupled = couplers.distances[np.ix_(near, near)] == 1
        self.distances = np.minimum(shortest_path(is_coupled), len(near))
        self.a, self.b = np.nonzero(np.triu(is_coupled))
        self.everywhere = np.arange(len(near))

    def run(self, expected_swaps: int) -> list[Event] | None:
        """Return what happens in turn, or None if those places do not join a block's qubits."""
        size = affordable(_SEARCH_STEPS, expected_swaps * len(self.occupants), _BEAMS)
        unseen = _DISTANCE_FOR_A_SWAP * expected_swaps / self.blocks
        beam = self._start()
        while (is_due := self._run_blocks(beam)).any(axis=1).all():
            scores, gates = self._scores(beam, is_due, unseen)
            # Equal scores nearly always mean one routing, with its swaps in another order.
            distinct, first = np.unique(scores, return_index=True)
            members, chosen = np.divmod(first[np.isfinite(distinct)][:size], len(self.a))
            if not len(members):
                return None
            beam = beam.swapped(members, self.a[chosen], self.b[chosen], gates[members, chosen])
        winner = np.where(is_due.any(axis=1), np.inf, beam.spent).argmin()
        occupants, events = list(self.occupants), []
        for here, there, is_swap in unrolled(beam.histories[winner]):
            events.append((pair_of((occupants[here], occupants[there])), is_swap))
            if is_swap:
                occupants[here], occupants[there] = occupants[there], occupants[here]
        return events

    def _start(self) -> _Beam:
        qubits = np.array([[qubit if qubit >= 0 else self.width for qubit in self.occupants]])
        places = np.zeros((1, self.width + 1), int)
        places[0, qubits[0]] = self.everywhere
        return _Beam(
            qubits,
            places,
            done=np.zeros_like(places),
            merges_with=np.full_like(qubits, -1),
            merged=np.zeros_like(qubits),
            spent=np.zeros(1),
            is_stuck=np.zeros(1, bool),
            histories=np.array([None]),
        )

    def _run_blocks(self, beam: _Beam) -> Array:
        """Run the blocks that can run, and return on which places one is then due."""
        rows = np.arange(len(beam.qubits))[:, None]
        while True:
            turn = beam.qubits, beam.done[rows, beam.qubits]
            partners = self.partners[turn]
            goals = beam.places[rows, partners]
            is_due: Array = self.turns[turn] == beam.done[rows, partners]
            members, here = np.nonzero(is_due & (self.distances[self.everywhere, goals] == 1))
            if not len(members):
                return is_due
            there = goals[members, here]
            beam.done[members, beam.qubits[members, here]] += 1
            beam.merges_with[members, here] = there
            beam.merged[members, here] = self.merged[turn][members, here]
            beam.is_stuck[members] = False
            once = here < there
            beam.record(members[once], here[once], there[once], is_swap=False)

    def _scores(self, beam: _Beam, is_due: Array, unseen: float) -> tuple[Array, Array]:
        """Return each swap's estimate of the CX gates in the end, up to a constant, and its own.

        A swap must lower the weighted distance. Where none does, the nearest due block is brought
        together whatever that costs, so the search cannot go round in circles.
        """
        a, b, ahead = self.a, self.b, np.arange(_LOOK_AHEAD)
        rows = np.arange(len(beam.qubits))[:, None, None]
        qubits = beam.qubits[..., None]
        coming = qubits, beam.done[rows, qubits] + ahead
        partners = self.partners[coming]
        levels = np.maximum(ahead, self.turns[coming] - beam.done[rows, partners])
        weights = np.append(_DECAY**ahead, 0)[np.minimum(levels, _LOOK_AHEAD)]
        goals = beam.places[rows, partners]
        apart = self.distances[self.everywhere[:, None], goals]
        due_apart = np.where(is_due, apart[..., 0], np.inf)
        is_nearest = due_apart == due_apart.min(axis=1, keepdims=True)

        gains = np.zeros((len(rows), len(a)))
        helps_nearest = np.zeros(gains.shape, bool)
        for here, there in ((a, b[:, None]), (b, a[:, None])):
            own = goals[:, here]
            nearer = (apart[:, here] - self.distances[there, own]) * (own != there)
            gains += np.einsum("mck,mck->mc", nearer, weights[:, here])
            helps_nearest |= is_nearest[:, here] & (nearer[..., 0] > 0)
        can_merge = (beam.merges_with[:, a] == b) & (beam.merges_with[:, b] == a)
        is_useful = (gains.round(_DIGITS) > 0) & (is_due[:, a] | is_due[:, b] | can_merge)
        beam.is_stuck |= ~is_useful.any(axis=1)
        is_allowed = np.where(beam.is_stuck[:, None], helps_nearest, is_useful)

        in_sight = (weights * (apart - 1 - unseen)).sum(axis=(1, 2))
        remaining = (in_sight - unseen * beam.done.sum(axis=1)) / 2  # Each block has two qubits.
        gates = np.where(can_merge, beam.merged[:, a], 3)
        scores = beam.spent[:, None] + gates + _CX_FOR_A_COUPLER * (remaining[:, None] - gains)
        return np.where(is_allowed, scores.round(_DIGITS), np.inf), gates
