"""Bound circuits that differ only in their one-qubit gates, as one circuit with rows of angles.

A job of one such pub is a hundredth the size of a job with a pub for each circuit.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterVector

from qiskit_liegen.support.arguments import Array

_SPECIAL_TILT = 1e-10
"""A tilt this near to 0 or π/2 is taken to be that. The error is far below any gate's."""


@dataclass(frozen=True, eq=False)
class Layered:
    """A circuit's two-qubit gates, the one-qubit unitaries before each, and those at the end."""

    width: int
    gates: list[tuple[CircuitInstruction, tuple[int, ...]]]
    unitaries: Array

    @classmethod
    def of(cls, circuit: QuantumCircuit) -> "Layered":
        """Multiply each run of one-qubit gates together."""
        place = {qubit: k for k, qubit in enumerate(circuit.qubits)}
        identity = np.eye(2, dtype=complex)
        waiting = [identity] * len(place)
        gates, unitaries = [], []
        for item in circuit.data:
            qubits = tuple([place[qubit] for qubit in item.qubits])
            if len(qubits) == 1:
                waiting[qubits[0]] = item.matrix @ waiting[qubits[0]]
                continue
            gates.append((item, qubits))
            for qubit in qubits:
                unitaries.append(waiting[qubit])
                waiting[qubit] = identity
        return cls(len(place), gates, np.array(unitaries + waiting))

    @property
    def skeleton(self) -> Hashable:
        """A key that circuits with the same two-qubit gates share."""
        return tuple((item.name, tuple(item.params), qubits) for item, qubits in self.gates)


def lifted(members: Sequence[Layered]) -> tuple[QuantumCircuit, Array]:
    """Return a circuit of RZ, √X and the shared skeleton, and each member's angles.

    Up to a phase, a one-qubit unitary is RZ(last)·RY(tilt)·RZ(first). With determinant 1, its lower
    row is exp(i(last − first)/2)·sin(tilt/2) and exp(i(last + first)/2)·cos(tilt/2), which gives
    the angles. It takes two √X, or one if every member's tilt is π/2, or none if that is 0.
    """
    matrices = np.stack([member.unitaries for member in members], axis=1)
    matrices = matrices / np.sqrt(np.linalg.det(matrices))[..., None, None]
    lower, corner = matrices[..., 1, 0], matrices[..., 1, 1]
    tilts = 2 * np.arctan2(np.abs(lower), np.abs(corner))
    lasts = np.angle(corner) + np.angle(lower)
    firsts = np.angle(corner) - np.angle(lower)
    runs = []
    for first, tilt, last in zip(firsts, tilts, lasts, strict=True):
        if np.allclose(tilt, 0, rtol=0, atol=_SPECIAL_TILT):
            runs.append([first + last])
        elif np.allclose(tilt, np.pi / 2, rtol=0, atol=_SPECIAL_TILT):
            runs.append([first - np.pi / 2, last + np.pi / 2])
        else:
            runs.append([first, tilt + np.pi, last + np.pi])
    angles = np.array([column for run in runs for column in run]).T
    circuit = QuantumCircuit(members[0].width)
    names = iter(ParameterVector("angle", angles.shape[1]))
    lengths = map(len, runs)
    for item, qubits in [*members[0].gates, (None, range(circuit.num_qubits))]:
        for qubit in qubits:
            circuit.rz(next(names), qubit)
            for _ in range(next(lengths) - 1):
                circuit.sx(qubit)
                circuit.rz(next(names), qubit)
        if item is not None:
            circuit.append(item.operation, qubits)
    return circuit, angles
