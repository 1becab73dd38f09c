"""The state that a circuit prepares, as a circuit of standard gates or of a device's own."""

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qiskit_liegen.circuits.parameters import Values, as_weights
from qiskit_liegen.circuits.states import StateLike, read_with_state
from qiskit_liegen.circuits.synthesis.preparation import prepared_state
from qiskit_liegen.devices.compiling.routing import routed, set_layout
from qiskit_liegen.running.backends import BackendLike, device_of


def compile(
    circuit: QuantumCircuit,
    values: Values | None = None,
    *,
    state: StateLike = None,
    backend: BackendLike | Target | None = None,
) -> QuantumCircuit:
    """Return a circuit with few two-qubit gates that prepares the same state from |0…0⟩.

    The state is exact up to a global phase, with no Trotter error. The circuit's unitary is not
    kept: gates are left out where they cannot change this state, so put no gates in front of the
    result. Barriers, delays and final measurements are left out too.

    Args:
        circuit: Any unitary circuit. A `PauliEvolutionGate` means the exact exponential.
        values: One value for each parameter, as an array or a mapping. Without them the result
            has the circuit's own parameters, except any that cannot change the state.
        state: The initial state, as a label such as `"0011"`, a circuit or a vector. The result
            prepares it too.
        backend: A device, as a name such as `"fake_fez"`, a `BackendV2` or a `Target`. Only its
            gates, couplings and errors are read, and nothing is submitted.

    Returns:
        A circuit of CX and one-qubit gates. For a device it is in that device's gates and on all
            its qubits, and `layout.final_index_layout()` says where each qubit ends up.

    Raises:
        InputError: If an argument is malformed.
        LimitError: If a generator is too wide to compile exactly, or the circuit does not fit the
            device.

    Examples:
        An exchange of two qubits takes two CX gates, and on a basis state only one:

        >>> exchange = lg.evolution_circuit(["XY - YX"])
        >>> lg.compile(exchange, state="++").count_ops()["cx"]
        2
        >>> lg.compile(exchange, [0.3], state="01").count_ops()["cx"]
        1
    """
    ir = read_with_state(circuit, state)
    row = None if values is None else as_weights(ir.parameters, values, "values")
    result = prepared_state(ir, row)
    result.name = circuit.name
    if ir.layout is not None:
        set_layout(result, ir.layout)
    if backend is None or isinstance(backend, Target):
        target = backend
    else:
        target = getattr(device_of(backend), "target", None)
    return result if target is None else routed(result, target)
