"""`grow` on molecules, against fixed ansätze on lattices, and beside two adaptive peers.

Name some of the parts, `molecules`, `device`, `lattices` and `peers`, to run only those. Every
circuit's gates are counted after `lg.compile`, and its energy is simulated again by Qiskit. Times
are CPU times.
"""

import json
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from harness import alone, clear_caches, compare
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, efficient_su2
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.sparse.linalg import eigsh

import qiskit_liegen as lg
from qiskit_liegen.report.tables import as_text
from tests import workloads

STRETCHED = json.loads((Path(workloads.__file__).parent / "reference/stretched.json").read_text())
TOLERANCE = 1.6e-3
PEER_SECONDS = 120
RESTARTS = 20


def gates_and_energy(circuit, weights, hamiltonian):
    compiled = lg.compile(circuit, weights)
    assert all(len(gate.qubits) == 1 or gate.name == "cx" for gate in compiled.data)
    energy = Statevector(compiled).expectation_value(hamiltonian).real
    return compiled.count_ops().get("cx", 0), energy


def grown(hamiltonian, state, tolerance):
    """Return the CX gates, the energy and the seconds of `grow`, with its defaults."""
    clear_caches()
    start = time.process_time()
    found = lg.grow(hamiltonian, state=state, tolerance=tolerance, progress=False)
    seconds = time.process_time() - start
    gates, energy = gates_and_energy(found.circuit, found.weights, hamiltonian)
    assert gates == found.two_qubit_gates and energy - found.lowest <= tolerance
    return gates, energy, seconds


def molecules():
    for name, published, goal in [("LiH", 107, 25), ("BeH2", 288, 144), ("H6", 879, 500)]:
        molecule = STRETCHED[name]
        hamiltonian = SparsePauliOp.from_list(molecule["hamiltonian"])
        gates, energy, seconds = grown(hamiltonian, molecule["state"], TOLERANCE)
        error = energy - molecule["fci_energy"]
        assert 0 <= error <= TOLERANCE
        verdict = "met" if gates <= goal else "MISSED"
        print(f"{name}: {1e3 * error:.2f} mHa in {gates} CX; published {published}; ", end="")
        print(f"goal {goal} {verdict}")
        alone(f"growing {name}", seconds, 60)


def device():
    molecule = STRETCHED["LiH"]
    hamiltonian, state = SparsePauliOp.from_list(molecule["hamiltonian"]), molecule["state"]
    found = lg.grow(
        hamiltonian, state=state, tolerance=TOLERANCE, backend="fake_fez", progress=False
    )
    gates = lg.compile(found.circuit, found.weights, backend="fake_fez").count_ops()["cz"]
    print(f"LiH on fake_fez: {gates} CZ; goal 45 {'met' if gates <= 45 else 'MISSED'}")
    rehearsal = {"backend": "fake_fez", "shots": 200, "seed": 0}
    print(f"exact {molecule['fci_energy']:.5f}")
    print(f"Hartree–Fock {Statevector.from_label(state).expectation_value(hamiltonian).real:.5f}")
    print(f"grown {gates_and_energy(found.circuit, found.weights, hamiltonian)[1]:.5f}")
    print(f"rehearsed {lg.expectation(found.circuit, hamiltonian, found.weights, **rehearsal)}")


def pauli_sum(terms):
    return SparsePauliOp.from_sparse_list(terms, 12)


def exchange(bond):
    return pauli_sum([(letters, bond, 1) for letters in ("XX", "YY", "ZZ")])


def hop(a, b):
    """The hopping of a fermion from mode a to a later mode b, and back."""
    return pauli_sum([(p + "Z" * (b - a - 1) + p, range(a, b + 1), 0.5) for p in "XY"])


def evolved(preparation, groups, angles):
    """Return a circuit in which each generator of a group takes the group's angle."""
    circuit = preparation.copy()
    for group, angle in zip(groups, angles, strict=True):
        for generator in group:
            circuit.append(PauliEvolutionGate(generator, angle), circuit.qubits)
    return circuit


def hamiltonian_ansatz(hamiltonian, preparation, groups, rng):
    """Train with one angle for each group of terms, and then with one for each term."""
    shared = evolved(preparation, groups, ParameterVector("t", len(groups)))
    singly = [[generator] for group in groups for generator in group]
    free = evolved(preparation, singly, ParameterVector("t", len(singly)))
    points = [rng.normal(0, size, len(groups)) for size in np.geomspace(0.1, 1, RESTARTS)]
    tied = [lg.minimize(shared, hamiltonian, initial=point, progress=False) for point in points]
    runs = []
    for run in sorted(tied, key=lambda run: run.value.value)[:3]:
        initial = np.repeat(run.weights, list(map(len, groups))) + rng.normal(0, 0.05, len(singly))
        runs.append(lg.minimize(free, hamiltonian, initial=initial, progress=False))
    return free, min(runs, key=lambda run: run.value.value).weights


def hardware_efficient(hamiltonian, reps, rng):
    """Train from small and from large angles, with the CX gates in a line or a brick wall."""
    runs = []
    for entanglement in ("reverse_linear", "pairwise"):
        circuit = efficient_su2(12, reps=reps, entanglement=entanglement)
        for size in (0.1, 2):
            initial = rng.normal(0, size, circuit.num_parameters)
            found = lg.minimize(circuit, hamiltonian, initial=initial, progress=False)
            runs.append((found.value.value, circuit, found.weights))
    return min(runs, key=lambda run: run[0])[1:]


def spins(graph, diagonals=()):
    """Return H, a Néel state, singlets, and a layer of the nearest neighbours' exchanges."""
    hamiltonian = sum(map(exchange, graph.edges)) + sum(0.5 * exchange(own) for own in diagonals)
    layers, singlets = graph.layers(), QuantumCircuit(12)
    covering = [(q, q + 1) for q in range(0, 12, 2)]
    for a, b in covering:
        singlets.x([a, b])
        singlets.h(a)
        singlets.cx(a, b)
    # An exchange does nothing to its own singlet, so those come last in a layer.
    layers = [[bond for bond in layer if bond not in covering] for layer in layers]
    groups = [list(map(exchange, layer)) for layer in [*layers, covering] if layer]
    return hamiltonian, "101001011010" if diagonals else "01" * 6, singlets, groups


def hubbard():
    """The same for U = 4t at half filling, with the ground state of U = 0 for the singlets.

    The sites are numbered along a snake through three rows of two, with spin up first.
    """
    bonds = [[(0, 1), (2, 3), (4, 5)], [(1, 2), (0, 3)], [(3, 4), (2, 5)]]
    hops = [[hop(a + spin, b + spin) for a, b in own for spin in (0, 6)] for own in bonds]
    repulsions = [pauli_sum([("ZZ", [site, site + 6], 1)]) for site in range(6)]
    kinetic = -sum(map(sum, hops))
    filled = QuantumCircuit(12)
    filled.x([0, 1, 2, 6, 7, 8])
    firsts = [q + spin for spin in (0, 6) for q in (2, 1, 3, 0, 2, 4, 1, 3, 2)]
    givens = [[pauli_sum([("XY", [q, q + 1], 1), ("YX", [q, q + 1], -1)])] for q in firsts]
    slater = evolved(filled, givens, ParameterVector("g", len(givens)))
    found = lg.minimize(slater, kinetic, seed=0, progress=False)
    np.testing.assert_allclose(found.value.value, -2 - 4 * 2**0.5)
    free = slater.assign_parameters(found.weights)
    return kinetic + sum(repulsions), "101010010101", free, [repulsions, *hops]


def lattices():
    corners = [4 * row + column for row in range(2) for column in range(3)]
    diagonals = [bond for q in corners for bond in [(q, q + 5), (q + 1, q + 4)]]
    models = {
        "Heisenberg ring of 12": spins(workloads.ring(12)),
        "3 × 4 J1–J2": spins(workloads.grid(3, 4), diagonals),
        "2 × 3 Hubbard": hubbard(),
    }
    for name, (hamiltonian, state, preparation, layer) in models.items():
        rng, table = np.random.default_rng(0), []
        lowest = eigsh(hamiltonian.to_matrix(sparse=True), 1, which="SA")[0][0]
        rivals = {
            f"Hamiltonian ansatz, depth {depth}": hamiltonian_ansatz(
                hamiltonian, preparation, layer * depth, rng
            )
            for depth in (1, 2, 4)
        } | {f"efficient_su2, depth {n}": hardware_efficient(hamiltonian, n, rng) for n in (2, 6)}
        for rival, trained in rivals.items():
            theirs, energy = gates_and_energy(*trained, hamiltonian)
            ours, _, seconds = grown(hamiltonian, state, energy - lowest)
            table.append(
                {"ansatz": rival, "error": energy - lowest, "its CX": theirs, "grow's CX": ours}
                | {"seconds": round(seconds, 1), "goal": "met" if ours < theirs else "MISSED"}
            )
        print(f"{name}, whose lowest value is {lowest:.4f}\n{as_text(table)}\n")


class Finished(BaseException):
    """Ends a peer's run from within. No library's `except Exception` catches it."""


def adapt_vqe(molecule, hamiltonian, note):
    """Run qiskit-algorithms with the UCCSD excitations as its pool. Aer's estimator is slower."""
    from qiskit_algorithms import VQE, AdaptVQE
    from qiskit_algorithms.optimizers import SLSQP

    class Watched(VQE):
        def compute_minimum_eigenvalue(self, operator):
            found = super().compute_minimum_eigenvalue(operator)
            trained = found.optimal_circuit.assign_parameters(found.optimal_point)
            note(found.eigenvalue, lambda: trained)
            return found

    preparation, _ = workloads.hartree_fock(molecule)
    solver = Watched(StatevectorEstimator(), preparation, SLSQP())
    pool = list(map(SparsePauliOp.from_list, molecule["excitations"]))
    adaptive = AdaptVQE(solver, operators=pool, initial_state=preparation, flatten=True)
    adaptive.compute_minimum_eigenvalue(hamiltonian)


def adaptive_optimizer(molecule, hamiltonian, note):
    """Run PennyLane on Lightning, with its own excitation gates and a sparse Hamiltonian."""
    import pennylane as qml

    width = hamiltonian.num_qubits
    occupied = [width - 1 - qubit for qubit in molecule["occupied"]]  # Its wire 0 is our last.
    pool = []
    for terms in molecule["excitations"]:
        wires = [q for q, letter in enumerate(terms[0][0]) if letter in "XY"]
        wires.sort(key=lambda wire: wire not in occupied)
        pool.append((qml.SingleExcitation if len(wires) == 2 else qml.DoubleExcitation)(0.0, wires))
    matrix = qml.SparseHamiltonian(hamiltonian.to_matrix(sparse=True), range(width))

    @qml.qnode(qml.device("lightning.qubit", wires=width), diff_method="adjoint")
    def energy():
        qml.BasisState(np.isin(range(width), occupied).astype(int), range(width))
        return qml.expval(matrix)

    def in_qiskit(node):
        circuit, _ = workloads.hartree_fock(molecule)
        for gate in qml.workflow.construct_tape(node)().operations[1:]:
            generator = qml.matrix(gate.generator(), wire_order=gate.wires[::-1])
            evolution = PauliEvolutionGate(
                SparsePauliOp.from_operator(generator), -float(gate.data[0])
            )
            circuit.append(evolution, [width - 1 - wire for wire in gate.wires])
        return circuit

    optimizer = qml.AdaptiveOptimizer(stepsize=1.0)  # Quicker than its default of 0.5.
    while True:
        energy, _, _ = optimizer.step_and_cost(energy, pool)
        note(float(energy()), lambda node=energy: in_qiskit(node))


def peer_run(peer, molecule, hamiltonian):
    """Return the CX gates, the error and the seconds at the tolerance, or else at the limit."""
    best = [np.inf, lambda: workloads.hartree_fock(molecule)[0]]

    def finish(*_):
        raise Finished

    def note(energy, circuit):
        if energy < best[0]:
            best[:] = energy, circuit
        if energy - molecule["fci_energy"] <= TOLERANCE:
            finish()

    signal.signal(signal.SIGPROF, finish)
    start = time.process_time()
    with suppress(Finished):
        signal.setitimer(signal.ITIMER_PROF, PEER_SECONDS)
        peer(molecule, hamiltonian, note)
    signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    gates, energy = gates_and_energy(best[1](), [], hamiltonian)
    assert best[0] == np.inf or abs(energy - best[0]) < 1e-8
    return gates, energy - molecule["fci_energy"], seconds


def peers():
    import pennylane  # noqa: F401 (importing is not timed)
    import qiskit_algorithms  # noqa: F401

    # The stretched LiH has the same orbitals and electrons, and so the same excitations.
    lithium_hydride = workloads.MOLECULES["LiH"] | STRETCHED["LiH"]
    for name, molecule in {"H4": workloads.MOLECULES["H4"], "LiH": lithium_hydride}.items():
        preparation, hamiltonian = workloads.hartree_fock(molecule)
        gates, _, ours = grown(hamiltonian, preparation, TOLERANCE)
        for title, peer in {"AdaptiveOptimizer": adaptive_optimizer, "AdaptVQE": adapt_vqe}.items():
            their_gates, error, theirs = peer_run(peer, molecule, hamiltonian)
            short = "" if error <= TOLERANCE else ", short of the tolerance after"
            reached = f"{title}, {1e3 * error:.2f} mHa in {their_gates} CX{short}"
            compare(f"{name} in {gates} CX", ours, reached, theirs, 100)


PARTS = {part.__name__: part for part in (molecules, device, lattices, peers)}
if __name__ == "__main__":
    for field in ("X0", "Y0"):  # Has numba compile the kernels for real and for complex states.
        lg.grow(f"X0 X1 + Z0 Z1 + Z1 + {field}", state="00")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
