"""What the options of a caller's own Aer simulator mean for the numbers that it gives."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from qiskit import QuantumCircuit

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.synthesis.as_written import GateSet
from qiskit_liegen.devices.simulators.interrupts import used_width
from qiskit_liegen.support.errors import AccuracyError, InputError
from qiskit_liegen.support.formatting import approximately

_ROUND_OFF_WEIGHT = 1e-16
"""Aer's default for the weight that a matrix product state may drop at one gate."""

_RANK_TWO_GATES = {"cx", "cy", "cz", "ch", "cs", "csdg", "csx", "ecr", "rxx", "ryy", "rzz", "rzx"}
"""Two-qubit gates that can only double a bond dimension. Any other can multiply it by four."""


def aer_options(simulator: Any, run_options: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the options that a run would have."""
    return {**simulator.options, **(run_options or {})}


def is_noisy(options: Mapping[str, Any]) -> bool:
    """Return whether the options hold a noise model that does anything."""
    model = options.get("noise_model")
    return model is not None and not model.is_ideal()


def gate_set(simulator: Any, options: Mapping[str, Any]) -> GateSet:
    """Return which gates a noisy simulator runs, and which carry noise."""
    from qiskit_aer import AerSimulator

    # Left to choose, Aer may take a density matrix, which has the fewest gates.
    method = "density_matrix" if options["method"] == "automatic" else options["method"]
    native = set(AerSimulator(method=method).configuration().basis_gates)
    model, configuration = options["noise_model"], simulator.configuration()
    if configuration.coupling_map:  # It models a device.
        own = native = native & set(configuration.basis_gates)
    else:
        own = {*STANDARD_GATES, *AerSimulator(method="statevector").configuration().basis_gates}
    basis = native & set(model.basis_gates) & STANDARD_GATES.keys()
    noisy = frozenset(model.noise_instructions)
    return GateSet(frozenset(native), tuple(sorted(basis)), noisy, frozenset(own))


def check_coupling(simulator: Any, circuit: QuantumCircuit) -> None:
    """Refuse a gate between qubits that a simulated device does not couple."""
    configuration = simulator.configuration()
    edges = set(map(tuple, configuration.coupling_map or ()))
    if edges and circuit.num_qubits > configuration.num_qubits:
        raise InputError(
            f"The circuit has {circuit.num_qubits} qubits, and the simulator's device only "
            f"{configuration.num_qubits}."
        )
    for item in circuit.data if edges else ():
        qubits = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
        if len(qubits) > 1 and qubits not in edges:
            raise InputError(
                f"The simulator's device does not couple qubits {qubits}, so its noise would "
                "miss that gate; transpile the circuit, or pass the device itself as backend."
            )


def check_not_truncated(options: Mapping[str, Any], circuit: QuantumCircuit) -> None:
    """Refuse a method that may approximate this circuit, since Aer would report no error for it."""
    method = options.get("method")
    if method == "extended_stabilizer":
        raise AccuracyError(
            "Aer's extended_stabilizer method is approximate and reports no error; choose another."
        )
    if method != "matrix_product_state":
        return
    if options["matrix_product_state_truncation_threshold"] > _ROUND_OFF_WEIGHT:
        raise AccuracyError(
            "This matrix product state is truncated, and Aer reports no error for that; leave "
            "matrix_product_state_truncation_threshold at its default."
        )
    cap = options["matrix_product_state_max_bond_dimension"]
    needed = _bond_dimension(circuit)
    if cap is not None and cap < needed:
        raise AccuracyError(
            f"This circuit can need a bond dimension of {approximately(needed)}, and Aer reports "
            f"no error for truncating it to {cap}; raise matrix_product_state_max_bond_dimension, "
            "or use backend='auto'."
        )


def _bond_dimension(circuit: QuantumCircuit) -> int:
    """Return an upper bound on the Schmidt rank across any cut."""
    any_state: int = 2 ** (used_width(circuit) // 2)
    doublings: Counter[int] = Counter()
    for item in circuit.data:
        qubits = sorted(circuit.find_bit(qubit).index for qubit in item.qubits)
        if len(qubits) == 2 and qubits[1] == qubits[0] + 1:
            doublings[qubits[0]] += 1 if item.name in _RANK_TWO_GATES else 2
        elif len(qubits) > 1:  # Aer swaps qubits together, which moves the cuts.
            return any_state
    by_gates: int = 2 ** max(doublings.values(), default=0)
    return min(any_state, by_gates)
