"""Routing by Qiskit's SABRE, which suits any circuit, and by a search from SABRE's layouts."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from qiskit import QuantumCircuit
from qiskit.converters import circuit_to_dag
from qiskit.transpiler.passes import SabreLayout

from qiskit_liegen.circuits.synthesis.network import Gate, Link
from qiskit_liegen.devices.compiling.couplers import Couplers, Pair, Places, pair_of
from qiskit_liegen.devices.compiling.schedule import Schedule, qubits_of
from qiskit_liegen.devices.compiling.search import affordable
from qiskit_liegen.devices.compiling.swap_search import Event, SwapSearch

_ROUTED_BLOCKS = 2000
_SEEDS = 2, 20
"""Routing is random, so it is repeated: for this many blocks in all, within this range of seeds."""

_TRIALS = {"max_iterations": 4, "layout_trials": 12, "swap_trials": 8}
"""For each seed. Qiskit's default is the number of cores, which would tie a result to a machine."""


class Sabre:
    """Routes the blocks of a circuit, which are its runs of consecutive gates on one pair."""

    def __init__(self, gates: Sequence[Gate], width: int, couplers: Couplers) -> None:
        self.width, self.couplers = width, couplers
        self.pairs: list[Pair] = []
        self.blocks: list[list[Gate]] = []
        self.trailing: dict[int, list[Gate]] = defaultdict(list)
        last: dict[int, int] = {}
        for gate in gates:
            qubits = qubits_of(gate)
            if len(qubits) == 1:
                self.trailing[qubits[0]].append(gate)
                continue
            a, b = qubits
            if a not in last or last[a] != last.get(b):
                last[a] = last[b] = len(self.blocks)
                self.pairs.append(pair_of(qubits))
                self.blocks.append([])
            self.blocks[last[a]] += [*self.trailing.pop(a, ()), *self.trailing.pop(b, ()), gate]
        self.qubits = sorted(last)

    def schedules(self) -> Iterator[Schedule]:
        """Yield for each of a few seeds Qiskit's routing, and then the search's from its layout.

        Raises:
            TranspilerError: If the gates do not fit the connected parts of the device.
        """
        # Any gates on two qubits, with a swap or without, take at most three CX once bound.
        links = [sum(isinstance(gate, Link) for gate in block) for block in self.blocks]
        merged = [int(count < 3) for count in links]
        for seed in range(affordable(_ROUTED_BLOCKS, len(self.blocks), _SEEDS)):
            starts, events = self._by_qiskit(seed)
            yield self._schedule(starts, events)
            search = SwapSearch(self.pairs, merged, starts, self.couplers)
            if (found := search.run(len(events) - len(self.blocks))) is not None:
                yield self._schedule(starts, found)

    def _by_qiskit(self, seed: int) -> tuple[Places, list[Event]]:
        index = {qubit: k for k, qubit in enumerate(self.qubits)}
        outline = QuantumCircuit(len(index))
        for a, b in self.pairs:
            outline.cz(index[a], index[b])
        router = SabreLayout(self.couplers.coupling_map, seed=seed, **_TRIALS)
        routed = router.run(circuit_to_dag(outline))
        layout = router.property_set["layout"]
        starts = {qubit: layout[outline.qubits[k]] for qubit, k in index.items()}
        occupants = dict(zip(routed.qubits, self.couplers.occupants(starts), strict=True))
        events = []
        for node in routed.topological_op_nodes():
            here, there = node.qargs
            events.append((pair_of((occupants[here], occupants[there])), node.name == "swap"))
            if node.name == "swap":
                occupants[here], occupants[there] = occupants[there], occupants[here]
        return starts, events

    def _schedule(self, starts: Places, events: Iterable[Event]) -> Schedule:
        schedule = Schedule(self.width, self.couplers.occupants(starts))
        due: dict[Pair, deque[list[Gate]]] = defaultdict(deque)
        for pair, block in zip(self.pairs, self.blocks, strict=True):
            due[pair].append(block)
        for pair, is_swap in events:
            if is_swap:
                schedule.swap(pair)
            else:
                schedule.extend(pair, due[pair].popleft())
        for qubit, gates in self.trailing.items():
            for gate in gates:
                schedule.gate(gate, (qubit,))
        return schedule
