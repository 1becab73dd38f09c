"""The forms in which a template can run on a device, each in the device's own gates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit.library import StatePreparation, UnitaryGate
from qiskit.quantum_info import Statevector, random_unitary
from qiskit.transpiler import StagedPassManager, Target, generate_preset_pass_manager

from qiskit_liegen.circuits.synthesis.dense import with_standard_gates
from qiskit_liegen.devices.compiling.routing import Routed
from qiskit_liegen.devices.compiling.target import restricted, two_qubit_depth, two_qubit_gates
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError

_ROUTINGS = 4
"""Routing is random, so the best of a few seeds is kept."""

_STATE_TOLERANCE = 1e-7
_STATE_ATTEMPTS = 8
"""A random change of basis rarely fails, so this only makes sure that the search ends."""


@dataclass(frozen=True, eq=False)
class Laid:
    """A circuit in a device's gates, on which the template's qubit q ends as `ends[q]`."""

    circuit: QuantumCircuit
    ends: list[int]


@dataclass(frozen=True, eq=False)
class Form:
    """One way to run a template, on some `qubits` of the target that it was made for.

    Attributes:
        target: The gates on those qubits.
        example: The circuit with the template's parameters, or that of a typical row.
        for_row: If each row is compiled by itself, the function that does so.
    """

    qubits: list[int]
    target: Target
    example: Laid
    for_row: Callable[[Array], Laid] | None = None

    @property
    def rank(self) -> tuple[int, int, float]:
        """What makes a form better: fewer two-qubit gates, less depth, and then smaller errors."""
        circuit = self.example.circuit
        place = {qubit: k for k, qubit in enumerate(circuit.qubits)}
        used = [(i.name, tuple(place[q] for q in i.qubits)) for i in circuit if len(i.qubits) > 1]
        used += [("measure", (qubit,)) for qubit in self.example.ends if "measure" in self.target]
        errors = (getattr(self.target[name].get(where), "error", None) for name, where in used)
        return two_qubit_gates(circuit), two_qubit_depth(circuit), sum(filter(None, errors))


def routed_forms(
    routed: Routed, template: QuantumCircuit, device: Target, probe: Array | None
) -> Iterator[Form]:
    """Yield a route with its parameters and, given a probe, bound so that its gates can merge."""
    target = restricted(device, routed.qubits)
    translator = generate_preset_pass_manager(
        2,
        target=target,
        initial_layout=list(range(len(routed.qubits))),
        routing_method="none",
        seed_transpiler=0,
        qubits_initially_zero=False,
    )
    columns = columns_of(routed.circuit, template)

    def translated(circuit: QuantumCircuit) -> Laid:
        laid = _laid(translator.run(circuit))
        return Laid(laid.circuit, [laid.ends[wire] for wire in routed.ends])

    def for_row(row: Array) -> Laid:
        return translated(routed.circuit.assign_parameters(row[columns]))

    yield Form(routed.qubits, target, translated(routed.circuit))
    if probe is not None:
        yield Form(routed.qubits, target, for_row(probe), for_row)


def layered_form(template: QuantumCircuit, device: Target) -> Form:
    """Return the template's own gates, routed with next to no optimisation."""
    circuit = with_standard_gates(template)
    qubits, target, compiler = _best_compiler(circuit, device, level=1)
    return Form(qubits, target, _laid(compiler.run(circuit)))


def state_form(template: QuantumCircuit, device: Target, probe: Array) -> Form:
    """Return each row as its state, prepared from the amplitudes in 2ⁿ − n − 1 CX gates."""
    prepared = partial(_as_one_state, template)
    qubits, target, compiler = _best_compiler(prepared(probe), device, level=2)

    def for_row(row: Array) -> Laid:
        return _laid(compiler.run(prepared(row)))

    return Form(qubits, target, for_row(probe), for_row)


def columns_of(circuit: QuantumCircuit, template: QuantumCircuit) -> list[int]:
    """Return which of a template's parameters compiling has kept."""
    place = {parameter: k for k, parameter in enumerate(template.parameters)}
    return [place[parameter] for parameter in circuit.parameters]


def state_distance(first: Array, second: Array) -> float:
    """Return the distance between two states, up to a global phase."""
    overlap = np.vdot(second, first)
    return float(np.linalg.norm(first - np.exp(1j * np.angle(overlap)) * second))


def _as_one_state(template: QuantumCircuit, row: Array) -> QuantumCircuit:
    """Prepare a row's state. Where Qiskit rounds it, it is prepared in a random local basis."""
    state = Statevector(template.assign_parameters(row))
    change = QuantumCircuit(template.num_qubits)
    for attempt in range(_STATE_ATTEMPTS):
        circuit = StatePreparation(state.evolve(change), normalize=True).definition
        circuit = _opener().run(circuit.compose(change.inverse()))
        if state_distance(Statevector(circuit).data, state.data) < _STATE_TOLERANCE:
            return circuit
        for qubit in range(change.num_qubits):
            seed = attempt * change.num_qubits + qubit
            change.append(UnitaryGate(random_unitary(2, seed=seed)), [qubit])
    raise AccuracyError("Qiskit could not prepare this circuit's state accurately.")


@cache
def _opener() -> StagedPassManager:
    return generate_preset_pass_manager(0, basis_gates=["u", "cx"])


def _best_compiler(
    circuit: QuantumCircuit, device: Target, level: int
) -> tuple[list[int], Target, StagedPassManager]:
    """Choose the qubits on the whole device, and then the routing on just those."""

    def compiler(target: Target, seed: int) -> StagedPassManager:
        return generate_preset_pass_manager(
            level, target=target, seed_transpiler=seed, qubits_initially_zero=False
        )

    whole = compiler(device, 0)
    # Level 1 takes the device's first qubits if they fit, however noisy they are.
    whole.layout = generate_preset_pass_manager(2, target=device, seed_transpiler=0).layout
    measured = circuit.copy()  # So that the choice of qubits weighs their readout.
    measured.add_register(ClassicalRegister(circuit.num_qubits))
    measured.measure(measured.qubits, measured.clbits)
    placed = whole.run(measured)
    qubits = sorted({placed.find_bit(q).index for item in placed.data for q in item.qubits})
    target = restricted(device, qubits)
    compilers = [compiler(target, seed) for seed in range(_ROUTINGS)]
    return qubits, target, min(compilers, key=lambda own: two_qubit_gates(own.run(circuit)))


def _laid(circuit: QuantumCircuit) -> Laid:
    layout = circuit.layout
    ends: Sequence[int] = layout.final_index_layout() if layout else range(circuit.num_qubits)
    return Laid(circuit, list(ends))
