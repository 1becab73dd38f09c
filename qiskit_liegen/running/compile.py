"""The state that a circuit prepares, as a circuit of standard gates or of a device's own."""

import math
from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import AncillaRegister
from qiskit.transpiler import Layout, Target, TranspileLayout

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.parameters import Values, as_weights
from qiskit_liegen.circuits.passes.cone import narrowed
from qiskit_liegen.circuits.passes.frame import fixed_pieces
from qiskit_liegen.circuits.states import StateLike, read_with_state
from qiskit_liegen.circuits.synthesis.preparation import own_angles, prepared_state
from qiskit_liegen.devices.compiling.placement import Placement, own_qubits, state_template
from qiskit_liegen.operators.pauli.strings import mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.running.backends import BackendLike, device_of
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError, LimitError

_LEAST_RATE = 1e-14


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
            gates, couplings and errors are read, and nothing is submitted. The result is then the
            circuit that `expectation` runs and `cost` prices, if all of it reaches the observable.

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
        >>> lg.compile(exchange, state="rr").count_ops()["cx"]
        2
        >>> lg.compile(exchange, [0.3], state="01").count_ops()["cx"]
        1
    """
    ir = read_with_state(circuit, state)
    row = None if values is None else as_weights(ir.parameters, values, "values")
    if row is None:
        _check_rates(ir)
    if backend is None or isinstance(backend, Target):
        target = backend
    else:
        target = getattr(device_of(backend), "target", None)
    if target is not None:
        result = _on_device(ir, row, target)
    else:
        result = prepared_state(ir, row)
        if ir.layout is not None:
            _set_layout(result, ir.layout)
    result.name = circuit.name
    return result


def _check_rates(ir: CircuitIR) -> None:
    """Refuse a rotation whose parameter Qiskit's expressions would drop in silence."""
    for step in ir.rotations:
        size = max(map(abs, step.generator.traceless().terms.values()), default=1.0)
        if any(abs(size * rate) < _LEAST_RATE for rate in (step.angle.linear or {}).values()):
            raise AccuracyError(
                f"A gate turns by less than {_LEAST_RATE:g} times its parameter, which Qiskit's "
                "expressions cannot hold; give values, or the generator in other units."
            )


def _on_device(ir: CircuitIR, row: Array | None, device: Target) -> QuantumCircuit:
    """Place the circuit as a run does, and write it on all the device's qubits."""
    kept = ir.layout or range(ir.num_qubits)
    narrow, _ = narrowed(ir, PauliSum({(0, mask_of(kept)): 1.0}, ir.num_qubits))
    assert narrow.origin is not None
    if narrow.num_qubits > (device.num_qubits or math.inf):
        raise LimitError(
            f"The circuit has {narrow.num_qubits} qubits, but the device has {device.num_qubits}."
        )
    template = state_template(narrow if row is None else _with_cliffords_fixed(narrow, row))
    is_bound = row is not None or not template.slots
    placement = Placement(
        template.circuit,
        device,
        keep_layers=False,
        qubits=own_qubits(template, device),
        pieces=template.pieces,
        binds=is_bound,
    )
    if is_bound:
        laid = placement.bound(np.zeros(0) if row is None else template.angles(row[None])[0])
        circuit, ends = laid.circuit, laid.ends
    else:
        angles = [
            rate * slots.rotation.angle.in_terms_of(ir.parameters)
            for slots in template.slots
            for rate in slots.rates.tolist()
        ]
        values = dict(zip(template.circuit.parameters, angles, strict=True))
        circuit, ends = placement.example.assign_parameters(values, strict=False), placement.ends
    is_simulator = not any(device.qargs or ())  # It offers its gates on any qubits.
    places = range(circuit.num_qubits) if is_simulator else placement.qubits
    result = QuantumCircuit(len(places) if is_simulator else device.num_qubits)
    result.compose(circuit, places, inplace=True)
    _set_layout(result, [places[ends[narrow.origin.qubits.index(qubit)]] for qubit in kept])
    return result


def _with_cliffords_fixed(ir: CircuitIR, row: Array) -> CircuitIR:
    """Fix the angles that turn each string by whole quarters, or by none, which saves gates."""
    angles, steps = iter(own_angles(ir, row)), []
    for step in ir.steps:
        if isinstance(step, Rotation):
            fixed = Rotation(step.generator, Angle(offset=next(angles)))
            if not fixed.angle.offset:
                continue
            if step.generator.terms_commute:
                turns = fixed_pieces(fixed, ir.num_qubits)
                step = step if any(isinstance(turn, Rotation) for turn in turns) else fixed
        steps.append(step)
    return ir.with_steps(steps)


def _set_layout(circuit: QuantumCircuit, ends: Sequence[int]) -> None:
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
