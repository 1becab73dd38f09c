"""The methods that `generator-growth` sets against `grow`, each within a number of gates."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, count, product

import numpy as np
from qiskit import QuantumCircuit

from qiskit_liegen.designing.growth.pool import Pool
from qiskit_liegen.designing.growth.problem import GroundStateProblem
from qiskit_liegen.designing.growth.search import Ansatz
from qiskit_liegen.devices.compiling.target import two_qubit_gates
from qiskit_liegen.engines.statevector.sequences import descend, insertion_derivatives
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.running.compile import compile
from qiskit_liegen.support.arguments import Array

_STEPS = 2_000
_CONVERGED = 1e-9
"""Training ends when a step promises less than this share of the error."""

_FLAT = 1e-7
"""ADAPT ends when no derivative is above this share of the initial error."""

_MOST_GENERATORS_A_GATE = 3
"""Bounds a sequence whose generators need no two-qubit gates."""


class Trainer:
    """Builds and trains sequences of a pool's generators, with the optimiser that `grow` uses."""

    def __init__(self, problem: GroundStateProblem, pool: Pool) -> None:
        self.problem, self.pool, self.energy = problem, pool, problem.energy(pool.dtype)

    def circuit(self, ansatz: Ansatz) -> tuple[QuantumCircuit, Array]:
        """Return the whole circuit and its weights."""
        generators = [self.pool.generators[gate] for gate in ansatz.gates]
        return self.problem.ends.around(generators), ansatz.angles / self.pool.norms[ansatz.gates]

    def adapt(self, max_gates: int) -> Ansatz:
        """Append the steepest generator and retrain all, as in arXiv:1812.11173, while it fits."""
        ansatz = Ansatz()
        for end in range(self._most_generators(max_gates)):
            sequence = ansatz.gates, ansatz.angles, np.array([end])
            derivatives = np.abs(insertion_derivatives(self.pool.table, self.energy, *sequence))
            if derivatives.max() < _FLAT:
                break
            # Among equally steep generators, the cheapest.
            steepest = np.lexsort((self.pool.costs, -derivatives[:, 0].round(9)))[0]
            larger = self._trained(ansatz.inserting(steepest, end))
            if self._gates(larger) > max_gates:
                break
            ansatz = larger
        return ansatz

    def layered(
        self, layers: Iterable[Array], max_gates: int, restarts: int, rng: np.random.Generator
    ) -> Ansatz:
        """Repeat each layer as far as it fits, and return the best of all trainings."""
        runs = [Ansatz()]
        for layer in layers:
            gates = self._as_far_as_fits(layer, max_gates, rng)
            runs += [
                self._trained(Ansatz(gates, rng.normal(0, size, len(gates)), np.eye(len(gates))))
                for size in np.geomspace(0.03, 1.5, restarts)
            ]
        return min(runs, key=lambda run: run.error)

    def steepest_first(self) -> Array:
        """Return the pool in the order of its derivatives at the initial state."""
        empty = Ansatz()
        sequence = empty.gates, empty.angles, np.array([0])
        derivatives = insertion_derivatives(self.pool.table, self.energy, *sequence)
        return np.argsort(-np.abs(derivatives[:, 0]).round(9), kind="stable")

    def _as_far_as_fits(self, layer: Array, max_gates: int, rng: np.random.Generator) -> Array:
        gates = np.resize(layer, self._most_generators(max_gates))
        angles = rng.uniform(0.1, 1, len(gates))
        lengths = range(1, len(gates) + 1)
        fitting = bisect_right(
            lengths, max_gates, key=lambda n: self._gates(Ansatz(gates[:n], angles[:n]))
        )
        return gates[:fitting]

    def _most_generators(self, max_gates: int) -> int:
        return _MOST_GENERATORS_A_GATE * (max_gates + self.problem.hamiltonian.num_qubits)

    def _gates(self, ansatz: Ansatz) -> int:
        return two_qubit_gates(compile(*self.circuit(ansatz)))

    def _trained(self, ansatz: Ansatz) -> Ansatz:
        sequence = ansatz.gates, ansatz.angles, ansatz.inverse_hessian
        ansatz.error, _ = descend(self.pool.table, self.energy, *sequence, _STEPS, _CONVERGED)
        return ansatz


def noncommuting(generators: Sequence[PauliSum], order: Iterable[int]) -> Array:
    """Apply the paper's rule: take generators in turn, unless one commutes with a kept one.

    `select_generators` settles the order by closing each candidate's algebra, which takes too long
    on pools of hundreds.
    """
    kept: list[int] = []
    for index in order:
        if not any(generators[index].commutes(generators[other]) for other in kept):
            kept.append(index)
    return np.array(kept)


def excitations(problem: GroundStateProblem) -> Iterator[PauliSum]:
    """Yield the single and double excitations of the initial state's likeliest basis state.

    They are those of UCCSD without the Jordan–Wigner strings, which would only add gates.
    """
    width = problem.hamiltonian.num_qubits
    state = int(problem.sector.states[np.abs(problem.initial).argmax()])
    empty, filled = ([q for q in range(width) if state >> q & 1 == bit] for bit in (0, 1))
    for rank in (1, 2):
        pattern = (1 << rank) - 1
        matrix = np.zeros((4**rank, 4**rank), complex)
        matrix[~pattern, pattern], matrix[pattern, ~pattern] = 1j, -1j
        excitation = PauliSum.from_matrix(matrix)
        for sources, targets in product(combinations(filled, rank), combinations(empty, rank)):
            yield excitation.placed(sources + targets, width)


def hamiltonian_layer(hamiltonian: PauliSum) -> list[PauliSum]:
    """Return the terms as a brick wall. Those that flip the same qubits are one generator.

    A Z on each qubit follows, which costs no two-qubit gate. Without it a symmetry of the terms,
    such as flipping all spins, would keep a Néel state from ever reaching the ground state.
    """
    groups = defaultdict(list)
    for x, z in hamiltonian.terms:
        groups[x, 0 if x else z].append((x, z))
    generators = [hamiltonian.subset(strings) for strings in groups.values()]
    rows: dict[int, int] = {}
    taken: defaultdict[int, int] = defaultdict(int)
    for support in sorted({own.support for own in generators}, key=lambda s: (-s.bit_count(), s)):
        rows[support] = next(row for row in count() if not taken[row] & support)
        taken[rows[support]] |= support
    generators.sort(key=lambda own: (rows[own.support], own.support))
    width = hamiltonian.num_qubits
    return generators + [PauliSum({(0, 1 << qubit): 1.0}, width) for qubit in hamiltonian.qubits]
