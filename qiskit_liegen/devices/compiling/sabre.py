"""Routing by Qiskit's SABRE, which suits any circuit."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from qiskit import QuantumCircuit
from qiskit.converters import circuit_to_dag
from qiskit.transpiler.passes import SabreLayout

from qiskit_liegen.circuits.synthesis.network import Gate
from qiskit_liegen.devices.compiling.couplers import Couplers, Pair, pair_of
from qiskit_liegen.devices.compiling.schedule import Schedule, qubits_of

_ROUTED_BLOCKS = 6000
_SEEDS = 2, 16
"""Routing is random, so it is repeated: for this many blocks in all, within this range of seeds."""

_TRIALS = {"max_iterations": 4, "layout_trials": 12, "swap_trials": 8}
"""For each seed. Qiskit's default is the number of cores, which would tie a result to a machine."""


def sabre_schedules(gates: Sequence[Gate], width: int, couplers: Couplers) -> Iterator[Schedule]:
    """Yield the gates with the swaps of each of a few seeds.

    SABRE sees only one CZ for each block of consecutive gates on a pair.

    Raises:
        TranspilerError: If the gates do not fit the connected parts of the device.
    """
    pairs: list[Pair] = []
    blocks: list[list[Gate]] = []
    last: dict[int, int] = {}
    waiting: dict[int, list[Gate]] = defaultdict(list)
    for gate in gates:
        qubits = qubits_of(gate)
        if len(qubits) == 1:
            waiting[qubits[0]].append(gate)
            continue
        a, b = qubits
        if a not in last or last[a] != last.get(b):
            last[a] = last[b] = len(blocks)
            pairs.append(pair_of(qubits))
            blocks.append([])
        blocks[last[a]] += [*waiting.pop(a, ()), *waiting.pop(b, ()), gate]
    index = {qubit: k for k, qubit in enumerate(sorted(last))}
    outline = QuantumCircuit(len(index))
    for a, b in pairs:
        outline.cz(index[a], index[b])

    for seed in range(min(max(_ROUTED_BLOCKS // len(blocks), _SEEDS[0]), _SEEDS[1])):
        router = SabreLayout(couplers.coupling_map, seed=seed, **_TRIALS)
        routed = router.run(circuit_to_dag(outline))
        layout = router.property_set["layout"]
        starts = {qubit: layout[outline.qubits[k]] for qubit, k in index.items()}
        schedule = Schedule(width, couplers.size, starts)
        occupants = dict(zip(routed.qubits, schedule.occupants, strict=True))
        due: dict[Pair, deque[list[Gate]]] = defaultdict(deque)
        for pair, block in zip(pairs, blocks, strict=True):
            due[pair].append(block)
        for node in routed.topological_op_nodes():
            here, there = node.qargs
            pair = pair_of((occupants[here], occupants[there]))
            if node.name == "swap":
                schedule.swap(pair)
                occupants[here], occupants[there] = occupants[there], occupants[here]
            else:
                for gate in due[pair].popleft():
                    schedule.gate(gate, qubits_of(gate))
        for qubit, own in waiting.items():
            for gate in own:
                schedule.gate(gate, (qubit,))
        yield schedule
