"""A noisy circuit's exact probabilities in any basis, from one density matrix for each row.

Qubits that no gate joins are simulated apart, so only the entangled groups need be narrow.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qiskit_liegen.devices.simulators.aer import density_matrices
from qiskit_liegen.devices.simulators.noise import Noise
from qiskit_liegen.operators.pauli.strings import linked_groups
from qiskit_liegen.shifts.batch import Basis
from qiskit_liegen.support.arguments import Array


def entangled_groups(circuit: QuantumCircuit) -> list[list[int]]:
    """Return the sets of qubits that the circuit's gates join."""
    place = {qubit: k for k, qubit in enumerate(circuit.qubits)}
    links = {tuple(place[q] for q in item.qubits) for item in circuit.data if len(item.qubits) > 1}
    return linked_groups(circuit.num_qubits, links)


class DensityMatrices:
    """The final states of some rows, on the measured qubits of each entangled group.

    Args:
        ends: By each measured qubit of the template, where it is in the compiled circuit.
    """

    def __init__(
        self,
        noise: Noise,
        simulator: Any,
        circuit: QuantumCircuit,
        ends: dict[int, int],
        rows: Array,
    ) -> None:
        self.noise, self.ends, self.count = noise, ends, len(rows)
        self.groups: list[tuple[list[int], Array]] = []
        column = {parameter: k for k, parameter in enumerate(circuit.parameters)}
        for group in entangled_groups(circuit):
            if qubits := [qubit for qubit, end in ends.items() if end in group]:
                part = _on_qubits(circuit, group)
                own_rows = rows[:, [column[parameter] for parameter in part.parameters]]
                found = density_matrices(simulator, part, [ends[q] for q in qubits], own_rows)
                self.groups.append((qubits, _by_qubit(found, len(qubits))))

    def __call__(self, basis: Basis) -> Array:
        """Return each row's distribution of the outcomes that are read, shaped (rows, outcomes)."""
        joint, order = np.ones((self.count, 1)), []
        for qubits, states in self.groups:
            if read := [qubit for qubit in qubits if qubit in basis.qubits]:
                own = self._read(basis, qubits, states)
                joint = (own[:, :, None] * joint[:, None]).reshape(self.count, -1)
                order += read
        # The last axis is the lowest bit.
        axes = [len(order) - order.index(qubit) for qubit in reversed(basis.qubits)]
        return joint.reshape(-1, *[2] * len(order)).transpose(0, *axes).reshape(self.count, -1)

    def _read(self, basis: Basis, qubits: Sequence[int], states: Array) -> Array:
        x, z = basis.letters
        for lower, qubit in reversed(list(enumerate(qubits))):
            effects = np.eye(2).reshape(1, 4)  # The trace.
            if qubit in basis.qubits:
                effects = self.noise.effects(self.ends[qubit], (x >> qubit & 1, z >> qubit & 1))
            states = effects @ states.reshape(-1, 4, 4**lower)
        return states.real.reshape(self.count, -1)


def _on_qubits(circuit: QuantumCircuit, qubits: Sequence[int]) -> QuantumCircuit:
    """Return just these qubits' gates. Aer leaves out the qubits that are then idle."""
    kept, part = {circuit.qubits[qubit] for qubit in qubits}, QuantumCircuit(circuit.qubits)
    for item in circuit.data:
        if item.qubits[0] in kept:
            part._append(item)
    return part


def _by_qubit(matrices: Array, width: int) -> Array:
    """Put each qubit's row and column indices side by side."""
    axes = [1 + axis for qubit in range(width) for axis in (qubit, width + qubit)]
    return np.ascontiguousarray(matrices.reshape(-1, *[2] * 2 * width).transpose(0, *axes))
