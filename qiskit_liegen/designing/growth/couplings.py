"""What a generator costs on a device, where its qubits may be far apart."""

from collections.abc import Callable
from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target
from scipy.sparse.csgraph import minimum_spanning_tree

from qiskit_liegen.circuits.synthesis.counting import cx_count
from qiskit_liegen.devices.compiling.target import restricted
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.running.compile import compile

_CX_IN_A_SWAP = 3


def bonds_circuit(hamiltonian: PauliSum) -> QuantumCircuit | None:
    """Return a circuit that couples what a lattice's terms do, or None if it is no lattice."""
    terms = sorted(hamiltonian.terms, key=lambda string: -abs(hamiltonian.terms[string]))
    supports = dict.fromkeys(hamiltonian.subset([string]).qubits for string in terms)
    if any(len(qubits) > 2 for qubits in supports):
        return None
    circuit = QuantumCircuit(hamiltonian.num_qubits)
    for qubits in supports:
        if len(qubits) == 2:
            circuit.cx(*qubits)
    return circuit


def cost_on(device: Target, example: QuantumCircuit) -> Callable[[PauliSum], float]:
    """Return the two-qubit gates of a generator, with the qubits placed as suits a circuit.

    Each step of a shortest tree through its qubits that is no coupling counts as a swap.
    """
    couplings = restricted(device, range(device.num_qubits)).build_coupling_map()
    # The state |+i…+i⟩ lets no gate of the example be left out.
    layout = compile(example, state="r" * example.num_qubits, backend=device).layout
    if couplings is None or layout is None:
        return cx_count
    places = layout.initial_index_layout(filter_ancillas=True)
    distances = np.minimum(couplings.distance_matrix[np.ix_(places, places)], device.num_qubits)

    @cache
    def swaps(qubits: tuple[int, ...]) -> float:
        tree = minimum_spanning_tree(distances[np.ix_(qubits, qubits)])
        return float(tree.sum()) - (len(qubits) - 1)

    return lambda generator: cx_count(generator) + _CX_IN_A_SWAP * swaps(generator.qubits)
