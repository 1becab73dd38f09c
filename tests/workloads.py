"""Circuits that researchers really run.

`WORKLOADS[name]()` builds one, for `lg.analyze(w.circuit, w.observable, **w.options)`.

reference/molecules.json holds STO-3G Hamiltonians and UCCSD excitations under Jordan-Wigner,
computed with PySCF and Qiskit Nature. Its energies are electronic, in hartree.
"""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library
from qiskit.quantum_info import SparsePauliOp

MOLECULES = json.loads((Path(__file__).parent / "reference" / "molecules.json").read_text())


@dataclass(frozen=True)
class Workload:
    circuit: QuantumCircuit
    observable: SparsePauliOp
    options: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Graph:
    size: int
    edges: dict  # (a, b) -> weight

    @classmethod
    def of(cls, size, pairs):
        return cls(size, dict.fromkeys(sorted({(int(min(p)), int(max(p))) for p in pairs}), 1.0))

    def weighted(self, seed=1):
        weights = np.random.default_rng(seed).uniform(0.1, 1, len(self.edges))
        return Graph(self.size, dict(zip(self.edges, weights.tolist(), strict=False)))

    def layers(self):
        """The edges in groups that share no vertex, smallest group first."""
        graph = rx.PyGraph()
        graph.extend_from_edge_list(list(self.edges))
        colour = (
            rx.graph_bipartite_edge_color
            if rx.is_bipartite(graph)
            else rx.graph_misra_gries_edge_color
        )
        colours, edges = colour(graph), list(self.edges)
        return sorted(
            ([edges[k] for k in sorted(colours) if colours[k] == c] for c in set(colours.values())),
            key=len,
        )

    def bonds(self, *letters):
        return SparsePauliOp.from_sparse_list(
            [(p, e, w) for e, w in self.edges.items() for p in letters], self.size
        )

    def sites(self, letter):
        return SparsePauliOp.from_sparse_list(
            [(letter, [q], 1) for q in range(self.size)], self.size
        )


def chain(n):
    return Graph.of(n, pairwise(range(n)))


def ring(n):
    return Graph.of(n, pairwise([*range(n), 0]))


def complete(n):
    return Graph.of(n, combinations(range(n), 2))


def grid(rows, columns):
    return Graph.of(rows * columns, rx.generators.grid_graph(rows, columns).edge_list())


def heavy_hex(n):
    from qiskit_ibm_runtime.fake_provider import FakeFez, FakeSherbrooke

    return Graph.of(n, {127: FakeSherbrooke, 156: FakeFez}[n]().coupling_map.get_edges())


def regular(n, degree=3, seed=1):
    rng = np.random.default_rng(seed)
    while True:
        graph = Graph.of(n, rng.permutation(np.repeat(range(n), degree)).reshape(-1, 2))
        if sum(a != b for a, b in graph.edges) == n * degree // 2:
            return graph


def erdos_renyi(n, probability, seed=1):
    rng = np.random.default_rng(seed)
    return Graph.of(n, [pair for pair in combinations(range(n), 2) if rng.random() < probability])


def z(n, qubit):
    return SparsePauliOp.from_sparse_list([("Z", [qubit], 1)], n)


def hartree_fock(molecule):
    hamiltonian = SparsePauliOp.from_list(molecule["hamiltonian"])
    circuit = QuantumCircuit(hamiltonian.num_qubits)
    circuit.x(molecule["occupied"])
    return circuit, hamiltonian


def uccsd(molecule):
    circuit, hamiltonian = hartree_fock(molecule)
    for angle, terms in zip(
        ParameterVector("t", len(molecule["excitations"])), molecule["excitations"], strict=False
    ):
        circuit.append(
            library.PauliEvolutionGate(SparsePauliOp.from_list(terms), angle), circuit.qubits
        )
    return Workload(circuit, hamiltonian)


def spin_adapted_uccsd(molecule):
    """Each excitation and its image under the exchange of spins are one generator."""
    circuit, hamiltonian = hartree_fock(molecule)
    width, partners = circuit.num_qubits, {}
    for excitation in map(SparsePauliOp.from_list, molecule["excitations"]):
        flips = excitation.paulis.x[0]
        key = min(tuple(flips), tuple(np.roll(flips, width // 2)))
        partners.setdefault(key, []).append(excitation)
    for angle, parts in zip(ParameterVector("t", len(partners)), partners.values(), strict=True):
        circuit.append(library.PauliEvolutionGate(SparsePauliOp.sum(parts), angle), circuit.qubits)
    return Workload(circuit, hamiltonian)


def excitation_preserving(molecule, reps):
    circuit, hamiltonian = hartree_fock(molecule)
    ansatz = library.excitation_preserving(
        circuit.num_qubits, mode="fsim", entanglement="linear", reps=reps
    )
    return Workload(circuit.compose(ansatz), hamiltonian)


def qaoa(graph, depth):
    return Workload(library.qaoa_ansatz(graph.bonds("ZZ"), reps=depth), graph.bonds("ZZ"))


def multi_angle_qaoa(graph, depth):
    circuit = QuantumCircuit(graph.size)
    angles = iter(ParameterVector("t", depth * (graph.size + len(graph.edges))))
    circuit.h(circuit.qubits)
    for _ in range(depth):
        for edge, weight in graph.edges.items():
            circuit.rzz(2 * weight * next(angles), *edge)
        for qubit in range(graph.size):
            circuit.rx(2 * next(angles), qubit)
    return Workload(circuit, graph.bonds("ZZ"))


def xy_qaoa(graph, depth):
    start = QuantumCircuit(graph.size)
    start.x(range(0, graph.size, 2))
    mixer = ring(graph.size).bonds("XX", "YY")
    return Workload(library.qaoa_ansatz(graph.bonds("ZZ"), depth, start, mixer), graph.bonds("ZZ"))


def ising(graph, depth):
    circuit, angles = QuantumCircuit(graph.size), iter(ParameterVector("t", 2 * depth))
    circuit.h(circuit.qubits)
    for _ in range(depth):
        coupling = next(angles)
        for edge in graph.edges:
            circuit.rzz(coupling, *edge)
        circuit.rx(next(angles), circuit.qubits)
    return Workload(circuit, -graph.bonds("ZZ") - graph.sites("X"))


def xxz(graph, depth):
    layers = graph.layers()
    circuit, angles = (
        QuantumCircuit(graph.size),
        iter(ParameterVector("t", 2 * depth * len(layers))),
    )
    for a, b in layers[-1]:  # Singlets.
        circuit.x([a, b])
        circuit.h(a)
        circuit.cx(a, b)
    for layer in layers * depth:
        along, across = next(angles), next(angles)
        for edge in layer:
            circuit.rzz(along, *edge)
            circuit.rxx(across, *edge)
            circuit.ryy(across, *edge)
    return Workload(circuit, graph.bonds("XX", "YY") + 0.5 * graph.bonds("ZZ"))


def hubbard(sites, depth):
    circuit, angles = QuantumCircuit(2 * sites), iter(ParameterVector("t", 3 * depth))
    hops = [(spin + q, spin + q + 1) for spin in (0, sites) for q in range(sites - 1)]
    onsite = Graph.of(2 * sites, [(q, sites + q) for q in range(sites)])
    circuit.x([*range(0, sites, 2), *range(sites + 1, 2 * sites, 2)])
    for _ in range(depth):
        for parity in (0, 1):
            hopping = next(angles)
            for hop in (hop for hop in hops if hop[0] % sites % 2 == parity):
                circuit.append(library.XXPlusYYGate(hopping), hop)
        repulsion = next(angles)
        for pair in onsite.edges:
            circuit.cp(repulsion, *pair)
    return Workload(
        circuit,
        onsite.bonds("ZZ") - onsite.sites("Z") - 0.5 * Graph.of(2 * sites, hops).bonds("XX", "YY"),
    )


def hardware_efficient(n, reps):
    return Workload(
        library.efficient_su2(n, reps=reps), -chain(n).bonds("ZZ") - chain(n).sites("X")
    )


def near_zero(workload, radius):
    return replace(workload, options={**workload.options, "angles": (-radius, radius)})


def with_data(circuit, qubit, points=100):
    """Features scaled into [-1, 1], each narrower than the last, as principal components are."""
    count = sum(parameter.name.startswith("x[") for parameter in circuit.parameters)
    data = np.random.default_rng(1).uniform(-1, 1, (points, count)) / np.sqrt(
        np.arange(1, count + 1)
    )
    return Workload(circuit, z(circuit.num_qubits, qubit), {"inputs": "x", "data": data})


def encoded(n):
    circuit = QuantumCircuit(n)
    for qubit, feature in enumerate(ParameterVector("x", n)):
        circuit.ry(feature, qubit)
    return circuit


def reuploading(n, depth, features=4, points=100):
    circuit, x = QuantumCircuit(n), ParameterVector("x", features)
    weights = iter(ParameterVector("w", 2 * n * depth))
    for layer in range(depth):
        for pair in ring(n).edges if layer else ():
            circuit.cx(*pair)
        for qubit in range(n):
            circuit.rx(x[qubit % features], qubit)
            circuit.ry(next(weights), qubit)
            circuit.rz(next(weights), qubit)
    return with_data(circuit, 0, points)


def zz_classifier(n):
    return with_data(
        library.zz_feature_map(n, entanglement="linear").compose(library.real_amplitudes(n)), 0
    )


def tree(n):
    circuit, weights, live = encoded(n), iter(ParameterVector("w", 2 * n - 1)), list(range(n))
    while len(live) > 1:
        for a, b in zip(live[::2], live[1::2], strict=False):
            circuit.ry(next(weights), a)
            circuit.ry(next(weights), b)
            circuit.cx(a, b)
        live = live[1::2]
    circuit.ry(next(weights), n - 1)
    return with_data(circuit, n - 1)


def equivariant(n, depth):
    circuit, weights = encoded(n), iter(ParameterVector("w", 3 * depth))
    for _ in range(depth):
        circuit.rx(next(weights), circuit.qubits)
        circuit.ry(next(weights), circuit.qubits)
        coupling = next(weights)
        for edge in complete(n).edges:
            circuit.rzz(coupling, *edge)
    return with_data(circuit, 0)


def matchgates(n, depth):
    circuit, weights = encoded(n), iter(ParameterVector("w", depth * (2 * n - 1)))
    for _ in range(depth):
        for q in [*range(0, n - 1, 2), *range(1, n - 1, 2)]:
            circuit.rxx(next(weights), q, q + 1)
        for q in range(n):
            circuit.rz(next(weights), q)
    return with_data(circuit, n // 2)


WORKLOADS = {
    **{f"UCCSD {name}": partial(uccsd, molecule) for name, molecule in MOLECULES.items()},
    "UCCSD LiH, near zero": lambda: near_zero(uccsd(MOLECULES["LiH"]), 0.05),
    "excitation-preserving H4": partial(excitation_preserving, MOLECULES["H4"], 2),
    "QAOA 3-regular 8, p 5": lambda: qaoa(regular(8), 5),
    "QAOA 3-regular 12, p 3": lambda: qaoa(regular(12), 3),
    "QAOA weighted dense 12, p 2": lambda: qaoa(erdos_renyi(12, 0.5).weighted(), 2),
    "QAOA 3-regular 20, p 2": lambda: qaoa(regular(20), 2),
    "QAOA dense 20, p 1": lambda: qaoa(erdos_renyi(20, 0.5), 1),
    "QAOA complete 40, p 1": lambda: qaoa(complete(40), 1),
    "QAOA weighted 3-regular 50, p 1": lambda: qaoa(regular(50).weighted(), 1),
    "QAOA sparse 50, p 1": lambda: qaoa(erdos_renyi(50, 0.08), 1),
    "QAOA 3-regular 100, p 2": lambda: qaoa(regular(100), 2),
    "QAOA 3-regular 100, p 3": lambda: qaoa(regular(100), 3),
    "QAOA 3-regular 100, p 5": lambda: qaoa(regular(100), 5),
    "QAOA ring 100, p 5": lambda: qaoa(ring(100), 5),
    "multi-angle QAOA 3-regular 100, p 3": lambda: multi_angle_qaoa(regular(100), 3),
    "multi-angle QAOA weighted 50, p 2": lambda: multi_angle_qaoa(regular(50).weighted(), 2),
    "XY QAOA 12, p 2": lambda: xy_qaoa(regular(12), 2),
    "Ising chain 100, p 4": lambda: ising(chain(100), 4),
    "Ising grid 4x4, p 2": lambda: ising(grid(4, 4), 2),
    "Ising heavy-hex 127, p 1": lambda: ising(heavy_hex(127), 1),
    "Ising heavy-hex 156, p 3": lambda: ising(heavy_hex(156), 3),
    "Ising heavy-hex 156, p 5": lambda: ising(heavy_hex(156), 5),
    "XXZ chain 12, p 3": lambda: xxz(chain(12), 3),
    "XXZ chain 100, p 2": lambda: xxz(chain(100), 2),
    "XXZ heavy-hex 156, p 1": lambda: xxz(heavy_hex(156), 1),
    "Hubbard 6, p 2": partial(hubbard, 6, 2),
    "Hubbard 50, p 2": partial(hubbard, 50, 2),
    "efficient_su2 100": partial(hardware_efficient, 100, 3),
    "efficient_su2 30, near zero": lambda: near_zero(hardware_efficient(30, 3), 0.1),
    "efficient_su2 12, deep, near zero": lambda: near_zero(hardware_efficient(12, 12), 0.3),
    "re-uploading 8": partial(reuploading, 8, 4),
    "re-uploading 12": partial(reuploading, 12, 6),
    "ZZ map 8": partial(zz_classifier, 8),
    "tree 8": partial(tree, 8),
    "tree 64": partial(tree, 64),
    "equivariant 8": partial(equivariant, 8, 4),
    "matchgates 20": partial(matchgates, 20, 10),
}
