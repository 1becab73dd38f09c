"""A state's circuit in a device's gates, with the best of several layouts and routings."""

from collections.abc import Sequence
from functools import partial

from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import AncillaRegister
from qiskit.transpiler import (
    Layout,
    Target,
    TranspileLayout,
    TranspilerError,
    generate_preset_pass_manager,
)

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.synthesis.preparation import prepared_state
from qiskit_liegen.devices.compiling.target import restricted, two_qubit_gates, why_not
from qiskit_liegen.support.errors import LimitError

_ROUTED_GATES = 3000
_ROUTINGS = (2, 16)
"""Routing is random, so it is repeated: for this many two-qubit gates in all, within this range."""


def routed(circuit: QuantumCircuit, device: Target) -> QuantumCircuit:
    """Return a circuit on all the device's qubits that prepares the same state, with its layout.

    Only the qubits with two-qubit gates are laid out. The others take the free qubits with the
    best readout afterwards, so they are never in the way of a swap.
    """
    if circuit.num_qubits > (device.num_qubits or circuit.num_qubits):
        raise LimitError(
            f"The circuit has {circuit.num_qubits} qubits, but the device has {device.num_qubits}."
        )
    is_simulator = not any(device.qargs or ())  # It offers its gates on any qubits.
    width = circuit.num_qubits if is_simulator else device.num_qubits
    target = restricted(device, range(width))
    coupled = {qubit for item in circuit.data if len(item.qubits) > 1 for qubit in item.qubits}
    core = QuantumCircuit([qubit for qubit in circuit.qubits if qubit in coupled])
    rest, whole = circuit.copy_empty_like(), QuantumCircuit(width)
    for item in circuit.data:
        (core if item.qubits[0] in coupled else rest).append(item)
    try:
        placed, places = _best_routing(core, target) if coupled else (core, [])
        free = iter(sorted(set(range(width)) - set(places), key=partial(_readout_error, target)))
        laid_out = dict(zip(core.qubits, places, strict=True))
        ends = [laid_out[qubit] if qubit in coupled else next(free) for qubit in circuit.qubits]
        translator = generate_preset_pass_manager(
            2, target=target, initial_layout=list(range(width)), routing_method="none"
        )
        result = translator.run(whole.compose(placed).compose(rest, ends))
    except TranspilerError as error:
        raise LimitError(why_not(core, target, error)) from None
    earlier = circuit.layout.final_index_layout() if circuit.layout else range(len(ends))
    set_layout(result, [ends[qubit] for qubit in earlier])
    result.name = circuit.name
    return result


def _best_routing(circuit: QuantumCircuit, target: Target) -> tuple[QuantumCircuit, list[int]]:
    """Return CX gates on the device's couplers, and where each qubit ends up."""
    unrouted, found = two_qubit_gates(circuit), []
    for seed in range(min(max(_ROUTED_GATES // unrouted, _ROUTINGS[0]), _ROUTINGS[1])):
        router = generate_preset_pass_manager(2, target=target, seed_transpiler=seed)
        router.init = router.translation = router.optimization = router.scheduling = None
        placed = read_circuit(router.run(circuit))
        # A swap merges with a CX beside it, and is cheaper where a qubit is still |0⟩.
        found.append((prepared_state(placed), list(placed.layout or range(circuit.num_qubits))))
        if two_qubit_gates(found[-1][0]) <= unrouted:
            break
    return min(found, key=lambda pair: two_qubit_gates(pair[0]))


def _readout_error(target: Target, qubit: int) -> float:
    properties = target["measure"].get((qubit,)) if "measure" in target else None
    return getattr(properties, "error", None) or 0.0


def set_layout(circuit: QuantumCircuit, ends: Sequence[int]) -> None:
    """Record that qubit k of the original is at `ends[k]`, and that the others are ancillas.

    All qubits start as |0⟩, so they may as well be said to start where they end.
    """
    spare = sorted(set(range(circuit.num_qubits)) - set(ends))
    registers = [QuantumRegister(len(ends), "q"), AncillaRegister(len(spare), "ancilla")]
    qubits = [qubit for register in registers for qubit in register]
    initial = Layout(dict(zip(qubits, [*ends, *spare], strict=True)))
    for register in filter(len, registers):
        initial.add_register(register)
    order = {qubit: k for k, qubit in enumerate(qubits)}
    circuit._layout = TranspileLayout(initial, order, None, len(ends), circuit.qubits)
