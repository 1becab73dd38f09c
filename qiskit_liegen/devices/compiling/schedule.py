"""Gates and swaps in the order that a router gives them, written with the fewest CX gates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import TypeAlias, TypeVar, cast

from qiskit_liegen.circuits.synthesis import pieces
from qiskit_liegen.circuits.synthesis.gate_lists import Listed
from qiskit_liegen.circuits.synthesis.network import Gate, Link, Network, Opaque, Turn, X, Y, Z
from qiskit_liegen.circuits.synthesis.pieces import Commuting
from qiskit_liegen.circuits.synthesis.preparation import NetworkBuilder
from qiskit_liegen.devices.compiling.couplers import Pair, Places, pair_of
from qiskit_liegen.operators.pauli import strings

Item: TypeAlias = Gate | Listed | Commuting
AnyItem = TypeVar("AnyItem", bound=Item)


def qubits_of(item: Item) -> tuple[int, ...]:
    """Return the qubits that an item acts on."""
    if isinstance(item, Link):
        return item.first[0], item.second[0]
    if isinstance(item, Turn):
        return item.axis[:1]
    if isinstance(item, Opaque):
        return (item.qubit,)
    return pieces.qubits_of(item)


def moved(item: AnyItem, places: Places | Sequence[int]) -> AnyItem:
    """Return an item with each qubit q at `places[q]`."""
    return cast(AnyItem, _moved(item, places))


def _moved(item: Item, places: Places | Sequence[int]) -> Item:
    if isinstance(item, Link):
        return Link(*((places[qubit], letter) for qubit, letter in item))
    if isinstance(item, Turn):
        return Turn((places[item.axis[0]], item.axis[1]), item.rate, item.angle)
    if isinstance(item, Opaque):
        return Opaque(places[item.qubit], item.gate)
    if isinstance(item, Listed):
        return item._replace(qubits=tuple([places[qubit] for qubit in item.qubits]))
    return Commuting({strings.moved(string, places): turn for string, turn in item.terms.items()})


@dataclass(frozen=True, eq=False)
class Route:
    """A circuit from |0…0⟩ whose links are all on couplers.

    Attributes:
        ends: The wire on which each of the original qubits ends. A qubit q with no link is still
            without a place: its wire is q plus the size of the device.
    """

    network: Network
    ends: list[int]


@dataclass(eq=False)
class _Block:
    """Consecutive gates on two qubits, which may then change places."""

    pair: Pair
    items: list[Item] = field(default_factory=list)
    swaps: bool = False

    @property
    def is_full(self) -> bool:
        """Whether it has three links, as many as any gates on two qubits need once bound."""
        return len(self.items) > 2 and sum(isinstance(item, Link) for item in self.items) > 2


class Schedule:
    """Takes a circuit's gates and a router's swaps in turn, both named by the circuit's qubits.

    Args:
        width: The circuit's qubits.
        occupants: Which qubit is at first on each of the device's, as from `Couplers.occupants`.
    """

    def __init__(self, width: int, occupants: list[int]) -> None:
        self.width, self.occupants = width, occupants
        self._blocks: list[_Block] = []
        self._wires: dict[int, list[_Block]] = defaultdict(list)
        # One-qubit gates wait, since they would keep a swap from merging with the gate before it.
        self._waiting: dict[int, list[Item]] = defaultdict(list)

    def gate(self, item: Item, qubits: tuple[int, ...]) -> None:
        """Append a gate on one qubit, or on two that are now neighbours."""
        if len(qubits) == 1:
            self._waiting[qubits[0]].append(item)
        else:
            self.extend(pair_of(qubits), [item])

    def extend(self, pair: Pair, items: Sequence[Item]) -> None:
        """Append gates on two qubits that are now neighbours."""
        block = self._open(pair)
        for qubit in pair:
            block.items += self._waiting.pop(qubit, ())
        block.items += items

    def swap(self, pair: Pair) -> None:
        """Let two neighbours change places. This undoes a swap with no other pair's gate since."""
        block = self._open(pair)
        block.swaps = not block.swaps
        if not block.swaps and not block.items:
            for qubit in pair:
                self._wires[qubit].pop()

    def _open(self, pair: Pair) -> _Block:
        first, second = (self._wires[qubit] for qubit in pair)
        if not first or not second or first[-1] is not second[-1]:
            self._blocks.append(_Block(pair))
            first.append(self._blocks[-1])
            second.append(self._blocks[-1])
        return first[-1]

    def _priced(self) -> Iterator[tuple[_Block, int]]:
        """Yield the blocks that matter, each with the CX gates that its swap adds."""
        needed: list[_Block] = []
        used_later: set[int] = set()
        for block in reversed(self._blocks):
            swaps = block.swaps and not used_later.isdisjoint(block.pair)
            if swaps or block.items:
                needed.append(_Block(block.pair, block.items, swaps))
                used_later.update(block.pair)
        started: set[int] = set()  # The other qubits are |0⟩, which is cheaper to move.
        for block in reversed(needed):
            count = len(started.intersection(block.pair))
            if block.items:
                started.update(block.pair)
            yield block, block.swaps * (min(count, 1) if block.items else (0, 2, 3)[count])

    @cached_property
    def added_gates(self) -> int:
        """About how many CX gates the swaps add, once the schedule is complete."""
        return sum(gates for block, gates in self._priced() if not block.is_full)

    @cached_property
    def depth(self) -> int:
        """The longest chain of blocks, once the schedule is complete."""
        depths: dict[int, int] = defaultdict(int)
        for block, _ in self._priced():
            a, b = block.pair
            depths[a] = depths[b] = max(depths[a], depths[b]) + 1
        return max(depths.values(), default=0)

    def route(self) -> Route:
        """Return the circuit on the device's qubits."""
        places = {qubit: len(self.occupants) + qubit for qubit in range(self.width)}
        places |= {qubit: place for place, qubit in enumerate(self.occupants)}
        builder = NetworkBuilder(from_zero=True)
        started: set[int] = set()
        for block, gates in self._priced():
            first, second = sorted(block.pair, key=lambda qubit: qubit not in started)
            a, b = places[first], places[second]
            if block.swaps and not gates:
                places[first], places[second] = b, a
            builder.extend(moved(item, places) for item in block.items)
            if block.items:
                started.update(block.pair)
            if gates:
                moving = [Link((a, Z), (b, X)), Link((b, Z), (a, X))]
                builder.extend(moving if gates == 2 else _swap(builder.network, a, b, block))
                places[first], places[second] = b, a
        for items in self._waiting.values():
            builder.extend(moved(item, places) for item in items)
        return Route(builder.network, [places[qubit] for qubit in range(self.width)])


def _swap(network: Network, a: int, b: int, block: _Block) -> list[Link]:
    """Return C(P, Q)·C(Q, P)·C(P, Q), with the letters that best cancel the gate before."""
    choices = [Link((a, p), (b, q)) for p, q in permutations((Z, X, Y), 2)]
    outer = max(choices, key=lambda link: network.saving([link])) if block.items else choices[0]
    return [outer, Link((a, outer.second[1]), (b, outer.first[1])), outer]
