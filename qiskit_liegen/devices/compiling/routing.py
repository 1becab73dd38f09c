"""A state's circuit in a device's gates, with the best of several layouts and routings."""

from collections.abc import Sequence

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
    width = device.num_qubits or circuit.num_qubits
    if circuit.num_qubits > width:
        raise LimitError(f"The circuit has {circuit.num_qubits} qubits, but the device {width}.")
    target = restricted(device, range(width))
    coupled = {qubit for item in circuit.data if len(item.qubits) > 1 for qubit in item.qubits}
    core, rest = (
        QuantumCircuit(sorted(coupled, key=circuit.qubits.index)),
        circuit.copy_empty_like(),
    )
    for item in circuit.data:
        (core if item.qubits[0] in coupled else rest).append(item)
    tries = min(max(_ROUTED_GATES // max(two_qubit_gates(core), 1), _ROUTINGS[0]), _ROUTINGS[1])
    try:
        found = []
        for seed in range(tries):
            found.append(_one_routing(circuit, core, rest, target, seed))
            if two_qubit_gates(found[-1]) <= two_qubit_gates(core):
                break
    except TranspilerError as error:
        raise LimitError(why_not(core, target, error)) from None
    return min(found, key=two_qubit_gates)


def _one_routing(
    circuit: QuantumCircuit, core: QuantumCircuit, rest: QuantumCircuit, target: Target, seed: int
) -> QuantumCircuit:
    width = target.num_qubits
    whole, ends = QuantumCircuit(width), {}
    if core.num_qubits:
        router = generate_preset_pass_manager(2, target=target, seed_transpiler=seed)
        router.init = router.translation = router.optimization = router.scheduling = None
        placed = router.run(core)
        places = placed.layout.final_index_layout() if placed.layout else range(core.num_qubits)
        ends = dict(zip(core.qubits, places, strict=True))
        # A swap merges with a CX beside it, and is cheaper where a qubit is still |0⟩.
        whole.compose(prepared_state(read_circuit(placed)), inplace=True)
    free = iter(sorted(set(range(width)) - set(ends.values()), key=lambda q: _misread(target, q)))
    final = [ends[qubit] if qubit in ends else next(free) for qubit in circuit.qubits]
    whole.compose(rest, final, inplace=True)
    result = generate_preset_pass_manager(
        2, target=target, initial_layout=list(range(width)), routing_method="none"
    ).run(whole)
    result.name = circuit.name
    result._layout = _layout_of(circuit, result, [*final, *free])
    return result


def _misread(target: Target, qubit: int) -> float:
    properties = target["measure"].get((qubit,)) if "measure" in target else None
    return getattr(properties, "error", None) or 0.0


def _layout_of(
    circuit: QuantumCircuit, result: QuantumCircuit, places: Sequence[int]
) -> TranspileLayout:
    """Return the layout in which qubit k, and then each ancilla, is at `places[k]`.

    All qubits start as |0⟩, so they may as well be said to start where they end.
    """
    spare = len(places) - circuit.num_qubits
    registers = [QuantumRegister(circuit.num_qubits, "q"), AncillaRegister(spare, "ancilla")]
    qubits = [qubit for register in registers for qubit in register]
    initial = Layout(dict(zip(qubits, places, strict=True)))
    for register in registers[: 1 + bool(spare)]:
        initial.add_register(register)
    order = {qubit: k for k, qubit in enumerate(qubits)}
    return TranspileLayout(initial, order, None, circuit.num_qubits, result.qubits)
