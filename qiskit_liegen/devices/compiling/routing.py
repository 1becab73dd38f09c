"""The routes by which a circuit can reach a device's couplers, and the best few of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qiskit_liegen.circuits.ir import FixedGate
from qiskit_liegen.circuits.synthesis.gate_lists import Listed
from qiskit_liegen.circuits.synthesis.network import (
    Gate,
    Link,
    Network,
    Turn,
    X,
    Z,
    letter_on,
    write_network,
)
from qiskit_liegen.circuits.synthesis.pieces import Commuting, Piece
from qiskit_liegen.circuits.synthesis.preparation import NetworkBuilder, opened
from qiskit_liegen.devices.compiling.couplers import Couplers, Pair, pair_of
from qiskit_liegen.devices.compiling.pauli_network import Rotations, pauli_network
from qiskit_liegen.devices.compiling.sabre import Sabre
from qiskit_liegen.devices.compiling.schedule import Route, Schedule, moved, qubits_of
from qiskit_liegen.devices.compiling.search import affordable
from qiskit_liegen.devices.compiling.swap_networks import by_pairs, swap_schedules
from qiskit_liegen.operators.pauli.strings import bits, support

_CLOSE = 1.25
"""A route with up to this many times the fewest gates may win once its gates are merged, and its
router may win with another seed."""

_MOST_LADDER_RATIO = 2
"""Ladders are routed too, if they have at most this many times the multiplexed rotations' gates."""

_NEGLIGIBLE_ANGLE = 2e-6
"""Qiskit's translation drops a smaller rotation, with an infidelity of 1e-12, so none is routed."""

_NEAR_TIE = 1.15
"""So many times the gates do less harm than twice the time in which all the qubits decay."""

_WRITTEN_GATES = 2000
_MOST_WRITTEN = 4
"""Of one router's schedules the best few are written out, for about this many gates in all."""

_MOST_NETWORK_QUBITS_FOR_PAIRS = 12
"""A Pauli network runs its gates nearly one by one. Wider layers of two-qubit rotations are left
to the swap networks, which run many at once."""

_SEARCH_STEPS = 2_700_000
_BEAMS = 2, 32
_OVERHEAD_IN_QUBITS = 20
"""A Pauli network's search has a step for each link, each qubit and each member of its beam. The
beam is held to so many steps, and there is no search if even the least is too large."""

_MOST_NETWORK_ROTATIONS = 8000
"""Each link of a Pauli network transforms all the strings, so the time is quadratic in them."""

_HORIZONS = 16, 128
"""The range in which a Pauli network's horizon is a fifth of its rotations."""


@dataclass(frozen=True, eq=False)
class Routed:
    """CX gates on a device's couplers and one-qubit gates, on the device's `qubits`.

    Attributes:
        ends: For each of the original qubits, the place in `qubits` at which it ends.
    """

    circuit: QuantumCircuit
    qubits: list[int]
    ends: list[int]


class Router:
    """Finds circuits on a device's couplers that prepare the state of some pieces from |0…0⟩.

    Args:
        target: The working gates, from `restricted`.

    Attributes:
        unrouted: The circuit as multiplexed rotations, before any qubit has a place.
    """

    def __init__(self, pieces: Sequence[Piece], width: int, target: Target) -> None:
        self.width, self.couplers = width, Couplers(target)
        self.items, self.order = _without_swaps(pieces, width)
        self.unrouted = NetworkBuilder(from_zero=True).extend(self.items).network

    def best(self) -> list[Routed]:
        """Return the routes with the fewest two-qubit gates, or nearly so, on the best qubits.

        Raises:
            TranspilerError: If the circuit does not fit the connected parts of the device.
        """
        gates = self.unrouted.gates()
        is_by_pairs = all(len(qubits_of(item)) <= 2 for item in self.items)
        routes: list[Route] = []
        further_seeds = []
        for own in [gates] if is_by_pairs else [gates, *self._ladders()]:
            if (places := self.couplers.embedding(_gates_on_pairs(own))) is not None:
                ends = [places.get(q, self.couplers.size + q) for q in range(self.width)]
                routes.append(_route_of(own, ends))
                break
            schedules = Sabre(own, self.width, self.couplers).schedules()
            routes.append(next(schedules).route())
            further_seeds.append((routes[-1], schedules))
        if further_seeds and is_by_pairs:
            networks = swap_schedules(self.items, self.width, self.couplers, _fewest(routes))
            routes += self._written(self._shallow(list(networks)))
        if further_seeds or not is_by_pairs:
            routes += self._pauli_networks(gates, _fewest(routes))
        for first, schedules in further_seeds:
            if first.network.links <= _CLOSE * _fewest(routes):
                routes += self._written(schedules)
        routes.sort(key=lambda route: route.network.links)
        close = [route for route in routes if route.network.links <= _CLOSE * _fewest(routes)]
        return [self._placed(route) for route in close[: self._affordable(_fewest(routes)) + 1]]

    def _ladders(self) -> Iterator[list[Gate]]:
        """Yield the circuit as ladders, which couple only successive qubits, unless hopeless."""
        if self.couplers.joins(self.width):  # They pass through classical qubits too.
            ladders = NetworkBuilder(from_zero=True).extend(_as_ladders(self.items)).network
            if ladders.links <= _MOST_LADDER_RATIO * self.unrouted.links:
                yield ladders.gates()

    def _affordable(self, links: int) -> int:
        return affordable(_WRITTEN_GATES, links, (1, _MOST_WRITTEN))

    def _shallow(self, schedules: list[Schedule]) -> Iterator[Schedule]:
        """Leave out a swap network that saves few gates at the price of twice the depth."""
        for own in schedules:
            most = _NEAR_TIE * (self.unrouted.links + own.added_gates) - self.unrouted.links
            if not any(2 * s.depth < own.depth and s.added_gates <= most for s in schedules):
                yield own

    def _written(self, schedules: Iterable[Schedule]) -> list[Route]:
        ranked = sorted(schedules, key=lambda schedule: schedule.added_gates)
        return [schedule.route() for schedule in ranked[: self._affordable(self.unrouted.links)]]

    def _is_mostly_pair_rotations(self) -> bool:
        """Return whether the rotations on two qubits are most of the gates on more than one."""
        sizes = Counter((isinstance(i, Commuting), len(qubits_of(i))) for i in self.items)
        return max(size for _, size in sizes) == 2 and sizes[True, 2] > sizes[False, 2]

    def _pauli_networks(self, gates: list[Gate], most_links: int) -> Iterator[Route]:
        qubits = sorted({qubit for pair in _gates_on_pairs(gates) for qubit in pair})
        steps = most_links * (len(qubits) + _OVERHEAD_IN_QUBITS)
        if len(qubits) <= 2 or steps * _BEAMS[0] > _SEARCH_STEPS:
            return
        if len(gates) - self.unrouted.links > _MOST_NETWORK_ROTATIONS:
            return
        if len(qubits) > _MOST_NETWORK_QUBITS_FOR_PAIRS and self._is_mostly_pair_rotations():
            return
        index = {qubit: k for k, qubit in enumerate(qubits)}
        core = [moved(gate, index) for gate in gates if qubits_of(gate)[0] in index]
        rest = [gate for gate in gates if qubits_of(gate)[0] not in index]
        rotations = Rotations.of(core, len(qubits))
        beam = affordable(_SEARCH_STEPS, steps, _BEAMS)
        horizon = affordable(len(rotations.turns), 5, _HORIZONS)
        for tree in _trees(len(qubits)):
            if (places := self.couplers.embedding(dict.fromkeys(tree, 1))) is None:
                continue
            found = pauli_network(
                rotations, tree, beam=beam, horizon=horizon, most_links=most_links
            )
            if found is None:  # Another tree would not do much better.
                return
            ends = [
                places[index[qubit]] if qubit in index else self.couplers.size + qubit
                for qubit in range(self.width)
            ]
            yield _route_of([*(moved(gate, qubits) for gate in found), *rest], ends)

    def _placed(self, route: Route) -> Routed:
        """Move a route to where the errors are least, and give the qubits with no link a place.

        Those take the free qubits with the best readout last of all, so they are in no swap's way.
        """
        couplers, gates = self.couplers, route.network.gates()
        places = couplers.embedding(_gates_on_pairs(gates))
        assert places is not None  # The route's own places will do.
        taken = {places[wire] for wire in route.ends if wire in places}
        # A qubit that a swap has passed through ends as |0⟩, and is taken only if no other is free.
        passed = set(places.values())
        free = sorted(
            set(range(couplers.size)) - taken, key=lambda q: (q in passed, couplers.readout[q], q)
        )
        alone = [wire for wire in route.ends if wire not in places]
        core = [gate for gate in gates if qubits_of(gate)[0] in places]
        rest = [gate for gate in gates if qubits_of(gate)[0] in alone]
        places |= dict(zip(alone, free, strict=False))
        qubits = sorted(set(places.values()))
        index = {wire: qubits.index(place) for wire, place in places.items()}
        circuit = QuantumCircuit(len(qubits))
        write_network(circuit, (moved(gate, index) for gate in core + rest))
        return Routed(circuit, qubits, [index[route.ends[wire]] for wire in self.order])


def _without_swaps(
    pieces: Sequence[Piece], width: int
) -> tuple[list[Listed | Commuting], list[int]]:
    """Return small gates, with each swap as a renaming, and the wire on which each qubit ends."""
    items: list[Listed | Commuting] = []
    wires = list(range(width))
    for piece in pieces:
        if isinstance(piece, FixedGate) and piece.kind == "swap":
            a, b = piece.qubits
            wires[a], wires[b] = wires[b], wires[a]
        elif isinstance(piece, FixedGate):
            items += [moved(gate, wires) for gate in opened(piece)]
        elif isinstance(piece, Commuting):
            terms = {s: turn for s, turn in piece.terms.items() if not _is_negligible(*turn)}
            items += by_pairs(moved(Commuting(terms), wires))
        else:
            items.append(moved(piece, wires))
    return items, wires


def _is_negligible(rate: float, angle: Any) -> bool:
    return isinstance(angle, float) and abs(rate * angle) < _NEGLIGIBLE_ANGLE


def _as_ladders(items: Iterable[Listed | Commuting]) -> Iterator[Piece | Gate]:
    """Write each wide string by itself, with a chain of links from its first qubit to its last."""
    for item in items:
        if isinstance(item, Listed) or len(qubits_of(item)) <= 2:
            yield item
            continue
        for string, (rate, angle) in item.terms.items():
            axes = [(qubit, letter_on(string, qubit)) for qubit in bits(support(string))]
            # A link clears its first letter if its second does not commute with the string's there.
            chain = [Link(a, (q, X if p == Z else Z)) for a, (q, p) in pairwise(axes)]
            yield from chain
            yield Turn(axes[-1], rate, angle)
            yield from reversed(chain)


def _trees(size: int) -> Iterator[list[Pair]]:
    """Yield a line, and a line whose last half branches off it in the middle."""
    line = list(pairwise(range(size)))
    yield line
    middle = size // 2
    if size > 3:
        yield [(middle - 1, b) if a == middle else (a, b) for a, b in line]


def _route_of(gates: Iterable[Gate], ends: list[int]) -> Route:
    network = Network(from_zero=True)
    for gate in gates:
        network.append(moved(gate, ends))
    return Route(network, ends)


def _fewest(routes: Iterable[Route]) -> int:
    return min(route.network.links for route in routes)


def _gates_on_pairs(gates: Iterable[Gate]) -> Counter[Pair]:
    return Counter(pair_of(qubits_of(gate)) for gate in gates if isinstance(gate, Link))
