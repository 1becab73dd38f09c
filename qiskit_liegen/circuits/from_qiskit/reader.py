"""From any `QuantumCircuit` to the circuit IR, which every other module works on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    ControlledGate,
    ControlModifier,
    Delay,
    InverseModifier,
    Measure,
    Operation,
    Parameter,
    ParameterExpression,
    ParameterVector,
    Qubit,
    Reset,
)
from qiskit.circuit.library import HamiltonianGate, Initialize, PauliEvolutionGate, UnitaryGate
from qiskit.exceptions import QiskitError

from qiskit_liegen.circuits.amplitudes import Amplitudes
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.controls import controlled
from qiskit_liegen.circuits.from_qiskit.folding import folded
from qiskit_liegen.circuits.from_qiskit.loading import StateGate, encoded, is_encoding
from qiskit_liegen.circuits.from_qiskit.standard import (
    STANDARD_GATES,
    standard_name,
    standard_rotations,
)
from qiskit_liegen.circuits.from_qiskit.unrolling import unrolled
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.circuits.synthesis.evolution import recognised
from qiskit_liegen.operators.convert import Generators, as_generators, as_operator
from qiskit_liegen.operators.pauli.strings import IDENTITY
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_GATES, MAX_PHASE, MAX_WIDTH

_IGNORED = (Barrier, Delay, Measure)


def read_circuit(circuit: QuantumCircuit, *, phases: bool = False) -> CircuitIR:
    """Read a circuit as rotations exp(−i·angle·G) and fixed gates.

    A `PauliEvolutionGate` is the exact exponential. Barriers, delays and final measurements are
    ignored, as is a reset of a qubit that nothing has acted on. A `box` and a `for_loop` are
    unrolled. Any other reset or control flow is refused, and so is mid-circuit measurement.

    Args:
        circuit: The circuit.
        phases: Whether to keep the global phase, as rotations by the identity.
    """
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"Expected a QuantumCircuit, but got a {type(circuit).__name__}.")
    if not circuit.num_qubits:
        raise InputError("The circuit has no qubits.")
    if circuit.num_qubits > MAX_WIDTH:
        raise LimitError(
            f"The circuit has {circuit.num_qubits:,} qubits; the limit is {MAX_WIDTH:,}."
        )
    circuit = unrolled(circuit)
    reader = _Reader(circuit.num_qubits, _columns(circuit), keeps_amplitudes=True)
    steps = reader.body(circuit, range(circuit.num_qubits), phases=phases)
    return CircuitIR(
        circuit.num_qubits,
        tuple(reader.index),
        tuple(steps),
        _final_layout(circuit),
        source=circuit.copy(),
        reset_qubits=frozenset(reader.reset),
        amplitudes=reader.amplitudes,
    )


def read_instructions(circuit: QuantumCircuit) -> Iterator[tuple[str, tuple[int, ...], list[Step]]]:
    """Yield each instruction's name, its qubits and its steps, for matching it with a device's."""
    reader = _Reader(circuit.num_qubits, _columns(circuit))
    for item in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
        yield item.name, qubits, reader.operation(item.operation, qubits, phases=False)


def read_operation(operation: Operation, columns: Mapping[Parameter, int]) -> list[Step]:
    """Read one operation on its own qubits, given the index of each parameter."""
    reader = _Reader(operation.num_qubits, columns)
    return reader.operation(operation, tuple(range(operation.num_qubits)), phases=False)


def read_generators(generators: Sequence[PauliSum]) -> CircuitIR:
    """Read a list of generators as the product of their rotations, one parameter each."""
    steps = [Rotation(generator, Angle({k: 1.0})) for k, generator in enumerate(generators)]
    return CircuitIR(
        generators[0].num_qubits, tuple(ParameterVector("θ", len(steps))), tuple(steps)
    )


def read(source: QuantumCircuit | Generators, *, num_qubits: int | None = None) -> CircuitIR:
    """Read a circuit or a list of generators."""
    if isinstance(source, QuantumCircuit):
        return read_circuit(source)
    return read_generators(as_generators(source, num_qubits=num_qubits))


def _final_layout(circuit: QuantumCircuit) -> tuple[int, ...] | None:
    if circuit.layout is None:
        return None
    try:
        return tuple(circuit.layout.final_index_layout())
    except AttributeError:  # Qiskit's importer gives physical qubits a layout with no virtual ones.
        return None


def _columns(circuit: QuantumCircuit) -> dict[Parameter, int]:
    return {parameter: k for k, parameter in enumerate(circuit.parameters)}


class _Reader:
    """Decomposes operations. `phases` is set where a global phase matters, as under a control."""

    def __init__(
        self, width: int, index: Mapping[Parameter, int], *, keeps_amplitudes: bool = False
    ) -> None:
        self.width, self.index, self.keeps_amplitudes = width, index, keeps_amplitudes
        self.amplitudes: Amplitudes | None = None
        self.measured: set[int] = set()
        self.touched: set[int] = set()
        self.reset: set[int] = set()
        self.opened = 0
        self.nested = 0  # The controls, powers and inverses around the operation at hand.
        # Layers repeat their generators. Sharing them shares their cached properties.
        self.placed: dict[tuple[PauliSum, tuple[int, ...]], PauliSum] = {}

    def count(self, gates: int) -> None:
        self.opened += gates
        if self.opened > MAX_GATES:
            raise LimitError(f"The circuit opens into more than {MAX_GATES:,} gates.")

    def body(self, circuit: QuantumCircuit, qubits: Sequence[int], *, phases: bool) -> list[Step]:
        circuit = unrolled(circuit)
        # A definition may leave out ancillas that it does not need, as a dirty MCXVChain's does.
        place = dict(zip(circuit.qubits, qubits[: circuit.num_qubits], strict=True))
        steps: list[Step] = []
        self.count(len(circuit.data))
        if phases:
            steps += self.rotation(PauliSum({IDENTITY: -1.0}, 1), circuit.global_phase, ())
        known: dict[tuple[str, tuple[Qubit, ...]], list[Step]] = {}
        for instruction in circuit.data:
            # A standard gate without angles is read once for its qubits, since ladders repeat it.
            is_plain = instruction.is_standard_gate() and not instruction.params
            key = instruction.name, instruction.qubits
            if not is_plain or self.measured or (own := known.get(key)) is None:
                targets = tuple([place[qubit] for qubit in instruction.qubits])
                own = self.operation(instruction.operation, targets, phases=phases)
                if is_plain:
                    known[key] = own
            steps += own
        return steps

    def operation(
        self, operation: Operation, qubits: tuple[int, ...], *, phases: bool
    ) -> list[Step]:
        if isinstance(operation, Measure):
            self.measured.update(qubits)
        if isinstance(operation, _IGNORED):
            return []
        self.check_not_measured(operation, qubits)
        if isinstance(operation, Reset | Initialize) or is_encoding(operation):
            return self.preparation(operation, qubits, phases=phases)
        if isinstance(operation, StateGate) and self.touched.isdisjoint(qubits) and not self.nested:
            return self.loaded(Amplitudes(qubits, operation.vector))
        steps = self.gate(operation, qubits, phases=phases)
        for step in steps:
            self.touched.update(step.qubits)
        return steps

    def preparation(
        self, operation: Operation, qubits: tuple[int, ...], *, phases: bool
    ) -> list[Step]:
        """A qubit that is still |0⟩ needs no reset, so what is left is unitary."""
        if used := self.touched.intersection(qubits):
            raise InputError(
                f"The circuit has a reset ({operation.name}) of qubit {min(used)} after a gate on "
                "it, which is not unitary; a qubit may be reset only before it is used."
            )
        self.reset.update(qubits)
        if isinstance(operation, Reset):
            return []
        if is_encoding(operation):
            return self.loaded(encoded(operation, qubits, self.index))
        steps = self.body(_definition(operation), qubits, phases=phases)
        return steps if phases else folded(steps)

    def loaded(self, amplitudes: Amplitudes) -> list[Step]:
        """Keep the first state that is given by amplitudes, and turn any other into rotations."""
        self.touched.update(amplitudes.qubits)
        if self.keeps_amplitudes and self.amplitudes is None:
            self.amplitudes = amplitudes
            return []
        steps: list[Step] = [Rotation(*turn) for turn in amplitudes.turns(self.width)]
        return steps

    def gate(self, operation: Operation, qubits: tuple[int, ...], *, phases: bool) -> list[Step]:
        if (name := standard_name(operation)) is not None and not operation.params:
            # Any gate can be renamed, so the step holds Qiskit's own one, whose name identifies it.
            return [FixedGate(STANDARD_GATES[name], qubits)]
        if (pairs := standard_rotations(operation)) is not None:
            steps = self.standard(operation, pairs, qubits)
            return steps if phases else _without_phases(folded(steps))
        if isinstance(operation, UnitaryGate):
            return [FixedGate.from_matrix(operation.to_matrix(), qubits)]
        if isinstance(operation, PauliEvolutionGate):
            return self.rotation(_evolved_operator(operation), operation.time, qubits)
        if isinstance(operation, HamiltonianGate):
            return self.rotation(as_operator(operation.params[0]), operation.params[1], qubits)
        if isinstance(operation, AnnotatedOperation):
            return self.annotated(operation, qubits, phases=phases)
        if (evolution := recognised(operation)) is not None:
            return self.rotation(evolution.generator, evolution.time, qubits)
        steps = self.body(_definition(operation), qubits, phases=phases)
        return steps if phases else folded(steps)

    def standard(
        self, gate: Operation, pairs: list[tuple[PauliSum, Any]], qubits: tuple[int, ...]
    ) -> list[Step]:
        """Return a standard gate's rotations, under its controls, which are its first qubits."""
        count = getattr(gate, "num_ctrl_qubits", 0)
        controls, targets = qubits[:count], qubits[count:]
        steps = [step for pair in pairs for step in self.rotation(*pair, targets)]
        return controlled(steps, controls, gate.ctrl_state) if controls else steps

    def rotation(
        self, generator: PauliSum, value: ParameterExpression | float, qubits: Sequence[int]
    ) -> list[Step]:
        try:
            angle = Angle.of(value, self.index)
        except KeyError as error:
            raise InputError(
                f"A gate's definition uses the parameter {error.args[0]}, which the gate does not "
                "list; build the gate with QuantumCircuit.to_gate()."
            ) from None
        if angle.is_constant and not angle.offset:
            return []
        key = generator, tuple(qubits)
        if key not in self.placed:
            self.placed[key] = generator.placed(qubits, self.width)
        step = Rotation(self.placed[key], angle)
        if step.is_fixed and abs(angle.offset) * generator.traceless().one_norm > MAX_PHASE:
            offset = step.without_whole_turns(np.array(angle.offset)).item()
            return [Rotation(step.generator, Angle(offset=offset))]
        return [step]

    def annotated(
        self, operation: AnnotatedOperation, qubits: tuple[int, ...], *, phases: bool
    ) -> list[Step]:
        start = len(qubits) - operation.base_op.num_qubits
        keep_phases = phases or start > 0
        self.nested += 1
        steps = self.operation(operation.base_op, qubits[start:], phases=keep_phases)
        self.nested -= 1
        for modifier in operation.modifiers:
            if isinstance(modifier, ControlModifier):
                start -= modifier.num_ctrl_qubits
                controls = qubits[start : start + modifier.num_ctrl_qubits]
                steps = controlled(steps, controls, modifier.ctrl_state)
                continue
            power = -1 if isinstance(modifier, InverseModifier) else modifier.power
            if power != int(power):
                raise InputError(
                    f"The power {power} of {operation.base_op.name} is ambiguous; scale the "
                    "gate's angle, or use power(annotated=False)."
                )
            if power < 0:
                steps = [step.inverse() for step in reversed(steps)]
            self.count(len(steps) * abs(int(power)))
            steps = steps * abs(int(power)) if steps else []
        return _without_phases(folded(steps)) if keep_phases and not phases else steps

    def check_not_measured(self, operation: Operation, qubits: tuple[int, ...]) -> None:
        if self.measured and (again := self.measured.intersection(qubits)):
            raise InputError(
                f"Mid-circuit measurement is not supported: qubit {min(again)} is measured and "
                f"then used by {operation.name}."
            )


def _evolved_operator(gate: PauliEvolutionGate) -> PauliSum:
    parts = as_generators(gate.operator)
    return parts[0] if len(parts) == 1 else PauliSum.total(parts, gate.num_qubits)


def _without_phases(steps: list[Step]) -> list[Step]:
    return [
        Rotation(step.generator.traceless(), step.angle)
        if isinstance(step, Rotation) and step.generator.identity_part
        else step
        for step in steps
        if step.qubits
    ]


def _definition(operation: Operation) -> QuantumCircuit:
    if isinstance(operation, ControlledGate) and _trotterises(operation.base_gate):
        raise InputError(
            f"Qiskit defines the controlled gate {operation.name} by a Trotter step of the "
            "PauliEvolutionGate inside it; use control(annotated=True) for the exact gate."
        )
    alone = QuantumCircuit(operation.num_qubits)
    try:
        if (definition := getattr(operation, "definition", None)) is not None:
            return definition
        alone.append(operation, alone.qubits)  # Plug-ins define permutations and Cliffords.
        return transpile(
            alone, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
        )
    except (QiskitError, TypeError):
        raise InputError(
            f"The instruction {operation.name} has no definition as unitary gates, at least with "
            "these parameters."
        ) from None


def _trotterises(operation: Operation) -> bool:
    if isinstance(operation, PauliEvolutionGate):
        return not _evolved_operator(operation).terms_commute
    if isinstance(operation, UnitaryGate) or standard_name(operation) is not None:
        return False
    definition = getattr(operation, "definition", None)
    return definition is not None and any(
        _trotterises(item.operation) for item in definition.data if not item.is_standard_gate()
    )
