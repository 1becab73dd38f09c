"""A device as a graph with errors, and the qubits of it that suit a circuit best."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeAlias

import numpy as np
import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.converters import circuit_to_dag
from qiskit.transpiler import CouplingMap, Target
from qiskit.transpiler.passes import VF2Layout

from qiskit_liegen.devices.compiling.target import has_no_couplers
from qiskit_liegen.support.arguments import Array

Pair: TypeAlias = tuple[int, int]
"""Two qubits, the lower first."""

Places: TypeAlias = dict[int, int]
"""For each of some qubits of a circuit, a qubit of the device."""

_LINES_KEPT = 300
"""The lines that grow on at each step. So many reach three quarters of a heavy-hex lattice."""

_VF2_CALLS = 1_000_000, 20_000
"""The steps in which Qiskit seeks a first embedding, and then better ones."""


def pair_of(qubits: Iterable[int]) -> Pair:
    """Return two qubits in order."""
    first, second = sorted(qubits)
    return first, second


class Couplers:
    """The working couplers of a target that `restricted` gave, taken in both directions.

    Attributes:
        errors: The error of each coupler.
        is_complete: Whether the target offers its gates on any qubits, as a simulator does.
    """

    def __init__(self, target: Target) -> None:
        self.target, self.size = target, target.num_qubits
        self.is_complete = has_no_couplers(target)
        self.errors: dict[Pair, float] = {}
        self.readout = [0.0] * self.size
        for name in sorted(target.operation_names):
            for where, properties in target[name].items():
                error = getattr(properties, "error", None) or 0.0
                if where and len(where) == 2:
                    self.errors[pair_of(where)] = error
                elif where and name == "measure":
                    self.readout[where[0]] = error
        self.errors = dict(sorted(self.errors.items()))
        self.graph = _graph(self.errors, self.size)
        self.neighbours = [sorted(self.graph.neighbors(qubit)) for qubit in range(self.size)]
        parts = [sorted(part) for part in rx.connected_components(self.graph)]
        self.connected = max(parts, key=len)

    @cached_property
    def coupling_map(self) -> CouplingMap:
        """The couplers, as Qiskit's router takes them."""
        coupling = CouplingMap()
        for qubit in range(self.size):
            coupling.add_physical_qubit(qubit)
        for pair in self.errors:
            coupling.add_edge(*pair)
        coupling.make_symmetric()
        return coupling

    @cached_property
    def distances(self) -> Array:
        """The couplers between any two qubits, or the device's size if no path joins them."""
        distances: Array = rx.distance_matrix(self.graph, null_value=float(self.size))
        return distances

    def occupants(self, places: Places) -> list[int]:
        """Return which of a circuit's qubits is on each place. Spare ones get negative numbers."""
        occupants = [-1 - place for place in range(self.size)]
        for qubit, place in places.items():
            occupants[place] = qubit
        return occupants

    def approach(self, here: int, goal: int) -> Iterator[tuple[int, int]]:
        """Yield the steps of a shortest path that ends beside a goal."""
        while self.distances[here, goal] > 1:
            step = min(self.neighbours[here], key=self.distances[goal].__getitem__)
            yield here, step
            here = step

    def joins(self, count: int) -> bool:
        """Return whether so many qubits are connected."""
        return self.is_complete or count <= len(self.connected)

    def line(self, length: int, gates: float) -> list[int] | None:
        """Return a path of qubits with little error, for so many gates on each of its couplers."""
        lines = [(self.readout[qubit], [qubit], 1 << qubit) for qubit in range(self.size)]
        for _ in range(length - 1):
            longer = {}
            for error, line, taken in lines:
                for qubit in self.neighbours[line[-1]]:
                    if not taken >> qubit & 1:
                        added = (
                            gates * self.errors[pair_of((line[-1], qubit))] + self.readout[qubit]
                        )
                        longer[qubit, taken] = error + added, [*line, qubit], taken | 1 << qubit
            lines = _varied(sorted(longer.values()))
        return min(lines)[1] if lines else None

    def embedding(self, gates: Mapping[Pair, int]) -> Places | None:
        """Return the best places found at which every pair is coupled, given each pair's gates."""
        qubits = sorted({qubit for pair in gates for qubit in pair})
        unmoved = dict(zip(qubits, qubits, strict=True))
        if self.is_complete or not gates:
            return unmoved
        found = [unmoved] if gates.keys() <= self.errors.keys() else []
        graph = _graph(gates, qubits[-1] + 1)
        degrees = {qubit: graph.degree(qubit) for qubit in qubits}
        if max(degrees.values()) > max(map(len, self.neighbours)):
            return None
        if rx.is_bipartite(self.graph) and not rx.is_bipartite(graph):
            return None
        # A search for any graph rarely finds a long line, and never the best one.
        steps = rx.dfs_edges(graph, min(qubits, key=degrees.__getitem__))
        if max(degrees.values()) <= 2 and len(steps) == len(gates) == len(qubits) - 1:
            line = self.line(len(qubits), sum(gates.values()) / len(gates))
            order = [steps[0][0], *(qubit for _, qubit in steps)]
            if line is not None:
                found += [dict(zip(order, way, strict=True)) for way in (line, line[::-1])]
        found += self._isomorphic(gates, qubits)
        return min(found, key=lambda places: self.error(gates, places), default=None)

    def error(self, gates: Mapping[Pair, int], places: Places) -> float:
        """Return the summed errors of the two-qubit gates, and of reading out their qubits."""
        return sum(self.readout[place] for place in places.values()) + sum(
            count * self.errors.get(pair_of((places[a], places[b])), 0.0)
            for (a, b), count in gates.items()
        )

    def _isomorphic(self, gates: Mapping[Pair, int], qubits: list[int]) -> list[Places]:
        circuit = QuantumCircuit(len(qubits), 1)
        index = {qubit: k for k, qubit in enumerate(qubits)}
        for a, b in Counter(gates).elements():
            circuit.cz(index[a], index[b])
        circuit.measure(circuit.qubits, [0] * len(qubits))
        search = VF2Layout(target=self.target, seed=-1, call_limit=_VF2_CALLS, max_trials=0)
        search.run(circuit_to_dag(circuit))
        if (layout := search.property_set["layout"]) is None:
            return []
        return [{qubit: layout[circuit.qubits[k]] for qubit, k in index.items()}]


def _varied(lines: list[tuple[float, list[int], int]]) -> list[tuple[float, list[int], int]]:
    """Keep the best few lines that end on each qubit, so that not all run into one dead end."""
    seen: Counter[int] = Counter()
    ranks = []
    for _, line, _ in lines:
        ranks.append(seen[line[-1]])
        seen[line[-1]] += 1
    return [lines[k] for k in np.argsort(ranks, kind="stable")[:_LINES_KEPT]]


def _graph(pairs: Iterable[Pair], size: int) -> rx.PyGraph:
    graph = rx.PyGraph()
    graph.add_nodes_from(range(size))
    graph.add_edges_from_no_data(list(pairs))
    return graph
