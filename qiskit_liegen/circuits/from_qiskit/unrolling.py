"""Control flow that is known in advance, `box` and `for_loop`, written out as plain gates."""

from collections.abc import Iterator

from qiskit import QuantumCircuit
from qiskit.circuit import BoxOp, CircuitInstruction, ForLoopOp, Parameter
from qiskit.circuit.library import GlobalPhaseGate

from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_GATES


def unrolled(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit without boxes and loops. A loop's index is then no parameter."""
    if not circuit.has_control_flow_op():
        return circuit
    if _unrolled_size(circuit) > MAX_GATES:
        raise LimitError(f"The circuit's loops unroll into more than {MAX_GATES:,} gates.")
    flat = circuit.copy_empty_like()
    for instruction in _instructions(circuit):
        flat.append(instruction)
    for parameter in set(circuit.parameters).difference(flat.parameters):
        # A loop of no iterations keeps its parameters, so that values still bind by position.
        flat.append(GlobalPhaseGate(parameter))
        flat.append(GlobalPhaseGate(-parameter))
    return flat


def _instructions(circuit: QuantumCircuit) -> Iterator[CircuitInstruction]:
    for item in circuit.data:
        if not isinstance(item.operation, BoxOp | ForLoopOp):
            yield item
            continue
        (block,) = item.operation.blocks
        qubits = dict(zip(block.qubits, item.qubits, strict=True))
        clbits = dict(zip(block.clbits, item.clbits, strict=True))
        for body in _iterations(item.operation):
            if body.global_phase != 0:
                yield CircuitInstruction(GlobalPhaseGate(body.global_phase))
            for inner in _instructions(body):
                yield inner.replace(
                    qubits=[qubits[qubit] for qubit in inner.qubits],
                    clbits=[clbits[clbit] for clbit in inner.clbits],
                )


def _iterations(operation: BoxOp | ForLoopOp) -> Iterator[QuantumCircuit]:
    if isinstance(operation, BoxOp):
        yield operation.body
        return
    values, index, body = operation.params
    uses_index = isinstance(index, Parameter) and index in body.parameters
    for value in values:
        yield body.assign_parameters({index: value}) if uses_index else body


def _unrolled_size(circuit: QuantumCircuit) -> int:
    """Count the instructions and the iterations, and refuse any other control flow."""
    size = len(circuit.data)
    for item in circuit.data:
        if item.name in ("break_loop", "continue_loop") or (
            item.is_control_flow() and not isinstance(item.operation, BoxOp | ForLoopOp)
        ):
            raise InputError(
                f"Control flow ({item.name}) is not supported, other than box and a for_loop that "
                "always runs to its end; write out the gates that are to run."
            )
        if item.is_control_flow():
            is_loop = isinstance(item.operation, ForLoopOp)
            iterations = len(item.params[0][: MAX_GATES + 1]) if is_loop else 1
            size += iterations * (1 + _unrolled_size(item.operation.blocks[0]))
    return size
