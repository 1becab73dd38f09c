"""A state's circuit in a device's gates, with the best of several layouts and routings."""

from qiskit import QuantumCircuit
from qiskit.transpiler import Target, generate_preset_pass_manager

from qiskit_liegen.devices.compiling.target import restricted, two_qubit_gates

_ROUTINGS = 8


def routed(circuit: QuantumCircuit, device: Target) -> QuantumCircuit:
    """Return a circuit on all the device's qubits, with its layout."""
    target = restricted(device, range(device.num_qubits or circuit.num_qubits))
    compilers = (
        generate_preset_pass_manager(2, target=target, seed_transpiler=seed)
        for seed in range(_ROUTINGS)
    )
    return min((compiler.run(circuit) for compiler in compilers), key=two_qubit_gates)
