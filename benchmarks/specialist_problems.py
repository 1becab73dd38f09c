"""The circuits of `specialists.py`: QAOA for LABS, and UCCSD for chains of hydrogen."""

from collections import Counter
from itertools import combinations, product

import ffsim
import harness  # noqa: F401 (it puts the tests on the path)
import numpy as np
from pyscf import ao2mo, gto, scf
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp

import qiskit_liegen as lg
from tests.workloads import Workload

_BOND = 1.0
"""The distance between two atoms, in ångström."""


def labs_terms(width):
    """Return Σ_k (Σ_i Z_i Z_{i+k})² without its constant, as pairs of a weight and qubits."""
    weights = Counter()
    for lag in range(1, width):
        for i, j in combinations(range(width - lag), 2):
            weights[tuple(sorted({i, i + lag} ^ {j, j + lag}))] += 2.0
    return [(weight, qubits) for qubits, weight in weights.items()]


def graph_terms(graph):
    return [(weight, edge) for edge, weight in graph.edges.items()]


def cost_of(terms, width):
    return SparsePauliOp.from_sparse_list([("Z" * len(q), q, w) for w, q in terms], width)


def excitations(orbitals):
    """Return all singles and doubles at half filling, as the modes created and then those emptied.

    Mode p is orbital p with spin up, and mode n + p is that with spin down.
    """
    filled, empty = range(orbitals // 2), range(orbitals // 2, orbitals)
    up, down = ([(a + spin, i + spin) for i in filled for a in empty] for spin in (0, orbitals))
    same_spin = [
        (a + spin, b + spin, i + spin, j + spin)
        for spin in (0, orbitals)
        for (i, j), (a, b) in product(combinations(filled, 2), combinations(empty, 2))
    ]
    return up + down + same_spin + [(a, b, i, j) for (a, i), (b, j) in product(up, down)]


def generator_of(modes, orbitals):
    """Return i(T − T†), so that its gate is exp(θ(T − T†))."""
    actions = [
        ffsim.FermionAction(place < len(modes) // 2, mode >= orbitals, mode % orbitals)
        for place, mode in enumerate(modes)
    ]
    excitation = ffsim.FermionOperator({tuple(actions): 1j})
    return ffsim.qiskit.jordan_wigner(excitation + excitation.adjoint(), orbitals)


def hydrogen_chain(atoms):
    """Return UCCSD in STO-3G, and the same problem in terms of fermions."""
    positions = [("H", (0, 0, _BOND * k)) for k in range(atoms)]
    calculation = scf.RHF(gto.M(atom=positions, basis="sto-3g", verbose=0)).run()
    molecule, chosen = lg.load_molecule(calculation), excitations(atoms)
    circuit = QuantumCircuit(2 * atoms)
    circuit.x([qubit for qubit, bit in enumerate(reversed(molecule.state)) if bit == "1"])
    for angle, modes in zip(ParameterVector("t", len(chosen)), chosen, strict=True):
        circuit.append(PauliEvolutionGate(generator_of(modes, atoms), angle), circuit.qubits)
    basis = calculation.mo_coeff
    fermions = {
        "one_body": (basis.T @ calculation.get_hcore() @ basis).tolist(),
        "two_body": np.asarray(
            ao2mo.restore(1, ao2mo.full(calculation.mol, basis), atoms)
        ).tolist(),
        "core_energy": calculation.energy_nuc(),
        "excitations": chosen,
    }
    return Workload(circuit, molecule.hamiltonian), fermions
