"""A device's gates and errors on a few of its qubits."""

from collections.abc import Sequence

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate, Measure
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import Target, TranspilerError

from qiskit_liegen.support.errors import BackendError

# Fractional gates take only some angles, and IBM's client cannot twirl them.
_FRACTIONAL = {"rx": {"sx"}, "rzz": {"cz", "cx", "ecr"}}


def restricted(target: Target, qubits: Sequence[int]) -> Target:
    """Return the working standard gates and the measurements on these qubits, renumbered from 0."""
    place = {qubit: k for k, qubit in enumerate(qubits)}
    properties = target.qubit_properties and [target.qubit_properties[qubit] for qubit in qubits]
    result = Target(num_qubits=len(qubits), dt=target.dt, qubit_properties=properties)
    names = set(target.operation_names)
    # The transpiler cannot turn gates round where some pairs have CX and others ECR.
    directed = sorted(names & {"cx", "ecr"}, key=lambda name: (len(target[name]), name))
    names -= set(directed[:-1])
    for name in sorted(names & get_standard_gate_name_mapping().keys()):
        operation = target.operation_from_name(name)
        if not isinstance(operation, Gate | Measure) or names & _FRACTIONAL.get(name, set()):
            continue
        # Given several kinds of gate on one pair, the transpiler picks among them at random.
        has_rival = operation.num_qubits == 2 and directed and name != directed[-1]
        if has_rival and target[name].keys() <= target[directed[-1]].keys():
            continue
        if None in target[name]:  # It is offered on any qubits.
            if operation.num_qubits <= 2:
                result.add_instruction(operation)
            continue
        working = {
            tuple(place[qubit] for qubit in where): own
            for where, own in target[name].items()
            if all(qubit in place for qubit in where) and not _is_broken(own, len(where))
        }
        if working:
            result.add_instruction(operation, working)
    return result


def has_no_couplers(target: Target) -> bool:
    """Return whether a target offers its two-qubit gates on any qubits, as a simulator does."""
    return not any(len(where or ()) == 2 for where in target.qargs or ()) and any(
        None in target[name] for name in target.operation_names
    )


def widened(circuit: QuantumCircuit, qubits: Sequence[int], target: Target) -> QuantumCircuit:
    """Return a circuit of the restricted target on the whole device, which must support it."""
    result = QuantumCircuit(target.num_qubits or len(qubits), circuit.num_clbits)
    result.compose(circuit, qubits, result.clbits, inplace=True)
    place = {qubit: k for k, qubit in enumerate(result.qubits)}
    for name, where in {(item.name, tuple(place[q] for q in item.qubits)) for item in result.data}:
        if not target.instruction_supported(name, where):
            raise BackendError(f"The device has no {name} on qubits {where}, so nothing was sent.")
    return result


def two_qubit_gates(circuit: QuantumCircuit) -> int:
    """Return the number of gates on more than one qubit."""
    return int(circuit.num_nonlocal_gates())


def two_qubit_depth(circuit: QuantumCircuit) -> int:
    """Return the length of the longest chain of gates on more than one qubit."""
    return int(circuit.depth(lambda item: len(item.qubits) > 1))


def why_not(circuit: QuantumCircuit, device: Target, error: TranspilerError) -> str:
    """Return why a circuit could not be compiled for a device."""
    couplers = device.build_coupling_map()
    largest = 0 if couplers is None else len(couplers.largest_connected_component())
    if 0 < largest < circuit.num_qubits:
        return (
            f"{circuit.num_qubits} qubits are needed, but dead couplers leave only "
            f"{largest} of the device's {device.num_qubits} connected; use fewer qubits."
        )
    return f"The circuit does not fit the device: {error.message}"


def _is_broken(properties: object, size: int) -> bool:
    return size == 2 and (getattr(properties, "error", None) or 0) >= 1


def translated(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Return the circuit so that the change to the measured basis is in the target's gates too."""
    if circuit.count_ops().keys() <= set(target.operation_names):
        return circuit
    return transpile(
        circuit, target=target, initial_layout=range(circuit.num_qubits), optimization_level=0
    )
