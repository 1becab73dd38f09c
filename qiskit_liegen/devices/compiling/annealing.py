"""A layout in which the qubits of each gate are near each other, by simulated annealing."""

import numpy as np

from qiskit_liegen.devices.compiling.couplers import Couplers, Pair, Places
from qiskit_liegen.engines.compiled import compiled
from qiskit_liegen.support.arguments import Array

_MOVES_FOR_A_QUBIT = 100
"""Times the number of qubits again, since a longer chain of them takes longer to untangle."""

_MOST_MOVES = 1_000_000
_NEAR = 10
"""A qubit moves to one of so many places nearest to one of its partners."""

_TEMPERATURES = 2.0, 0.1
"""The first and the last, in couplers of distance for the root of a qubit's partners."""


def annealed_layout(pairs: list[Pair], couplers: Couplers, rng: np.random.Generator) -> Places:
    """Return places on the connected part of a device, with a small sum of the pairs' distances."""
    qubits, ends = np.unique(pairs, return_inverse=True)
    ends = ends.reshape(-1, 2)
    arcs = np.vstack([ends, ends[:, ::-1]])
    arcs = arcs[np.argsort(arcs[:, 0], kind="stable")]
    distances = couplers.distances[np.ix_(couplers.connected, couplers.connected)]
    nearest = np.argsort(distances, axis=1, kind="stable")
    # The spare qubits are numbered after the circuit's, and have no partners.
    first_arcs = np.searchsorted(arcs[:, 0], np.arange(len(distances) + 1))
    places = nearest[rng.integers(len(distances))].copy()
    moves = min(_MOVES_FOR_A_QUBIT * len(qubits) ** 2, _MOST_MOVES)
    temperatures = np.geomspace(*_TEMPERATURES, moves) * np.sqrt(len(arcs) / len(qubits))
    chosen_arcs = rng.integers(len(arcs), size=moves)
    ranks = rng.integers(min(_NEAR, len(distances)), size=moves)
    allowed = temperatures * rng.exponential(size=moves)  # The Metropolis rule.
    occupants = np.argsort(places)
    _anneal(places, occupants, arcs, first_arcs, distances, nearest, chosen_arcs, ranks, allowed)
    return {int(qubit): couplers.connected[places[k]] for k, qubit in enumerate(qubits)}


@compiled
def _anneal(
    places: Array,
    occupants: Array,
    arcs: Array,
    first_arcs: Array,
    distances: Array,
    nearest: Array,
    chosen_arcs: Array,
    ranks: Array,
    allowed: Array,
) -> None:
    """Exchange two qubits at each move, unless that adds more distance than the move allows."""
    for move in range(len(ranks)):
        qubit, partner = arcs[chosen_arcs[move], 0], arcs[chosen_arcs[move], 1]
        here, there = places[qubit], nearest[places[partner], ranks[move]]
        other = occupants[there]
        added = 0.0
        for moving, staying, start, end in (
            (qubit, other, here, there),
            (other, qubit, there, here),
        ):
            for arc in range(first_arcs[moving], first_arcs[moving + 1]):
                if arcs[arc, 1] != staying:
                    place = places[arcs[arc, 1]]
                    added += distances[end, place] - distances[start, place]
        if added <= allowed[move]:
            places[qubit], places[other] = there, here
            occupants[there], occupants[here] = qubit, other
