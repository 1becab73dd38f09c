"""A fake device's noise, on the few qubits that a circuit uses."""

from collections.abc import Callable, Sequence
from typing import Any

from qiskit.transpiler import Target

from qiskit_liegen.support.arguments import Array


class Noise:
    """The noise that Aer derives from a target, built for just a placement's qubits."""

    def __init__(self, target: Target) -> None:
        from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

        self.target = target
        self.gates = basic_device_gate_errors(
            target=target, thermal_relaxation=bool(target.qubit_properties)
        )
        self.readout = {
            qubits[0]: error for qubits, error in basic_device_readout_errors(target=target)
        }

    def simulator(self, method: str, change: Callable[[Any], Any] = lambda error: error) -> Any:
        """Return an Aer simulator with this noise, or with a changed form of each gate's error."""
        from qiskit_aer import AerSimulator
        from qiskit_aer.noise import NoiseModel

        model = NoiseModel(basis_gates=list(self.target.operation_names))
        for name, qubits, error in self.gates:
            model.add_quantum_error(change(error), name, qubits)
        for qubit, error in self.readout.items():
            model.add_readout_error(error, [qubit])
        return AerSimulator(method=method, noise_model=model)

    def read_out(self, chances: Array, qubits: Sequence[int]) -> Array:
        """Return rows of probabilities on these qubits as their readout errors change them."""
        count = len(chances)
        for bit, qubit in enumerate(qubits):
            if qubit in self.readout:
                chances = self.readout[qubit].probabilities.T @ chances.reshape(-1, 2, 2**bit)
        return chances.reshape(count, -1)
