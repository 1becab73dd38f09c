"""A fake device's noise, on the few qubits that a circuit uses."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Chi, SuperOp, pauli_basis
from qiskit.transpiler import Target

from qiskit_liegen.devices.compiling.target import translated
from qiskit_liegen.devices.simulators.sampling import basis_change
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.support.arguments import Array


class Noise:
    """The noise that Aer derives from a target, built for just a placement's qubits.

    Args:
        twirled_gates: The widths of the gates whose errors are twirled into Pauli errors.
        twirls_readout: Whether a qubit is flipped at random before it is read, which makes its two
            errors equal.
    """

    def __init__(
        self, target: Target, twirled_gates: Sequence[int] = (), *, twirls_readout: bool = False
    ) -> None:
        from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

        self.target = target
        errors = basic_device_gate_errors(
            target=target, thermal_relaxation=bool(target.qubit_properties)
        )
        self.gates = {
            (name, tuple(qubits)): _twirled(error) if len(qubits) in twirled_gates else error
            for name, qubits, error in errors
        }
        self.readout: dict[int, Array] = {}
        for (qubit,), error in basic_device_readout_errors(target=target):
            chances = error.probabilities
            self.readout[qubit] = (chances + chances[::-1, ::-1]) / 2 if twirls_readout else chances
        self.effects = cache(self._effects)

    def flips(self, qubit: int) -> float:
        """Return the mean of a qubit's two readout errors."""
        return float(1 - np.trace(self.readout.get(qubit, np.eye(2))) / 2)

    def simulator(self, method: str) -> Any:
        """Return an Aer simulator with this noise."""
        from qiskit_aer import AerSimulator
        from qiskit_aer.noise import NoiseModel

        model = NoiseModel(basis_gates=list(self.target.operation_names))
        for (name, qubits), error in self.gates.items():
            model.add_quantum_error(error, name, qubits)
        for qubit, chances in self.readout.items():
            model.add_readout_error(chances, [qubit])
        return AerSimulator(method=method, noise_model=model)

    def _effects(self, qubit: int, letter: String) -> Array:
        """Return the map from a qubit's flattened density matrix to the chances of 0 and 1.

        That is the change of basis with its gates' errors, and then the readout error.
        """
        x, z = letter
        change = basis_change((x << qubit, z << qubit), self.target.num_qubits)
        channel = SuperOp(np.eye(4))
        for item in translated(change, self.target).data:
            gate = QuantumCircuit(1)
            gate.append(item.operation, [0])
            channel = channel.compose(SuperOp(gate))
            if (error := self.gates.get((item.name, (qubit,)))) is not None:
                channel = channel.compose(error.to_quantumchannel())
        diagonal = channel.data[[0, 3]][:, [0, 2, 1, 3]]  # Qiskit stacks a matrix's columns.
        effects: Array = self.readout.get(qubit, np.eye(2)).T @ diagonal
        return effects


def _twirled(error: Any) -> Any:
    from qiskit_aer.noise import pauli_error

    chances = np.diag(Chi(error.to_quantumchannel()).data).real.clip(0)
    return pauli_error(
        list(zip(pauli_basis(error.num_qubits), chances / chances.sum(), strict=True))
    )
