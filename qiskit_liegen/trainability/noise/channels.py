"""A device's Pauli noise: its gate errors twirled, and its readout errors. Nothing is submitted."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import PTM, Chi, pauli_basis
from qiskit.transpiler import Target

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.reader import read_instructions
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.circuits.synthesis.template import Template, exact_template
from qiskit_liegen.devices.compiling.placement import Placement, own_qubits
from qiskit_liegen.devices.simulators.aer import expectations
from qiskit_liegen.devices.simulators.noise import Noise
from qiskit_liegen.operators.pauli.letters import QISKIT_ORDER
from qiskit_liegen.operators.pauli.strings import bits, support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.executor import Batch, Executor, Readout, simulation_seconds
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_DENSITY_MATRIX_QUBITS
from qiskit_liegen.trainability.pauli_paths.walk import Channel

_TYPICAL_TERMS = 15
"""The most terms whose median stands for all, since each takes a pass through the circuit."""


_NOISY_COST_FACTOR = 8
"""The rough cost of simulating a gate once it is compiled and noisy, relative to the plain gate."""


class NoisyCircuit:
    """A template compiled layer by layer for a device, with the noise of each gate."""

    def __init__(self, template: Template, target: Target) -> None:
        self.template = template
        self.placement = Placement(
            template.circuit, target, keep_layers=True, qubits=own_qubits(template, target)
        )
        self.noise = Noise(self.placement.target)

    def measured(self, observable: PauliSum, ends: Sequence[int]) -> PauliSum:
        """Return the observable on the device's qubits, each term shrunk by its readout errors."""
        placed = observable.placed(ends, len(self.placement.qubits))
        kept = {
            qubit: np.trace(error.probabilities) - 1 for qubit, error in self.noise.readout.items()
        }
        terms = {}
        for string, coefficient in placed.terms.items():
            shrinking = math.prod(kept.get(qubit, 1.0) for qubit in bits(support(string)))
            terms[string] = coefficient * shrinking
        return PauliSum(terms, placed.num_qubits)


@dataclass(frozen=True, eq=False)
class NoisyIR:
    """A circuit in a device's gates and the caller's parameters, with channels after some steps.

    Attributes:
        observable: On the device's qubits, and shrunk by their readout errors.
        readout: The mean of that shrinking, over the observable's terms.
        slots: For each rotation with a parameter, the template's slots that it turns by.
        ends: Where each of the caller's qubits is at the end.
    """

    ir: CircuitIR
    observable: PauliSum
    channels: dict[Step, Channel]
    readout: float
    slots: dict[Step, list[int]]
    ends: list[int]

    @classmethod
    def of(cls, ir: CircuitIR, observable: PauliSum, target: Target) -> "NoisyIR":
        """Compile a circuit IR for a device."""
        circuit = NoisyCircuit(exact_template(ir), target)
        slots = [
            (own.rotation.angle, rate)
            for own in circuit.template.slots
            for rate in own.rates.tolist()
        ]
        # A row that holds each slot's own index shows which slots the compiled circuit has kept.
        (compiled,) = circuit.placement.compiled(np.arange(len(slots), dtype=float)[None])
        indices = compiled.angles[0].astype(int).tolist()
        kept = [slots[index] for index in indices]
        errors = {(name, tuple(qubits)): error for name, qubits, error in circuit.noise.gates}
        transfer_matrices: dict[Hashable, Array] = {}
        factors = cache(lambda key: _factors(errors[key], transfer_matrices))
        steps: list[Step] = []
        channels: dict[Step, Channel] = {}
        turned: dict[Step, list[int]] = {}
        for name, qubits, own in read_instructions(compiled.circuit):
            for step in _with_offsets_apart(own):
                steps.append(_in_own_parameters(step, kept, ir.parameters))
                if isinstance(step, Rotation) and not step.is_fixed:
                    turned[steps[-1]] = [indices[column] for column in step.angle.derivatives]
            if own and (name, qubits) in errors:
                channels[steps[-1]] = qubits, factors((name, qubits))
        measured = circuit.measured(observable, compiled.ends)
        on_device = CircuitIR(compiled.circuit.num_qubits, ir.parameters, tuple(steps))
        readout = measured.norm / observable.norm
        return cls(on_device, measured, channels, readout, turned, compiled.ends)

    @property
    def least_factor(self) -> float:
        """The least that all the gates' noise together can multiply a Pauli path by."""
        return math.prod(max(float(factors.min()), 0.0) for _, factors in self.channels.values())

    @property
    def errors_in_a_shot(self) -> float:
        """The expected number of gates that err in one run of the circuit."""
        return sum(1 - float(factors.mean()) for _, factors in self.channels.values())

    @cached_property
    def untouched_share(self) -> float:
        """The chance that no gate wired to a typical term errs, times its readout's shrinking."""
        terms = list(self.observable.terms)
        shares = []
        for string in terms[:: math.ceil(len(terms) / _TYPICAL_TERMS)]:
            reached = support(string)
            share = self.readout
            for step in reversed(self.ir.steps):
                if step.support & reached:
                    reached |= step.support
                    if step in self.channels:  # The mean of a channel's factors is that chance.
                        share *= float(self.channels[step][1].mean())
            shares.append(share)
        return float(np.median(shares))


def _with_offsets_apart(steps: Sequence[Step]) -> Iterator[Step]:
    """Make a gate of its own of the constant that compiling has added to a slot."""
    for step in steps:
        if isinstance(step, Rotation) and not step.is_fixed and step.angle.offset:
            yield Rotation(step.generator, Angle(offset=step.angle.offset))
            yield Rotation(step.generator, replace(step.angle, offset=0.0))
        else:
            yield step


def _in_own_parameters(
    step: Step, slots: Sequence[tuple[Angle, float]], parameters: Sequence[Parameter]
) -> Step:
    """Put the caller's angles, each times its rate, in the place of a compiled step's slots."""
    if not isinstance(step, Rotation) or step.is_fixed:
        return step
    total = step.angle.offset + sum(
        derivative * slots[slot][1] * slots[slot][0].in_terms_of(parameters)
        for slot, derivative in (step.angle.linear or {}).items()
    )
    columns = {
        parameters[k]: k for slot in step.angle.derivatives for k in _columns(slots[slot][0])
    }
    return Rotation(step.generator, Angle.of(total, columns))


def _columns(angle: Angle) -> set[int]:
    return {*angle.derivatives, *angle.columns.values()}


def _factors(error: Any, known: dict[Hashable, Array]) -> Array:
    """Return what the twirled error multiplies each string by, with an axis for each qubit."""
    # Aer's own to_quantumchannel converts each gate of each outcome anew, which takes far longer.
    width = error.num_qubits
    total = np.zeros(4**width)
    for circuit, chance in zip(error.circuits, error.probabilities, strict=True):
        transfer = np.eye(4**width)
        for item in circuit.data:
            qubits = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
            key = item.name, qubits, width, *(np.asarray(p).tobytes() for p in item.params)
            if key not in known:
                alone = QuantumCircuit(width)
                alone.append(item.operation, qubits)
                known[key] = PTM(alone).data.real
            transfer = known[key] @ transfer
        total += chance * transfer.diagonal()
    return total.reshape((4,) * width).T[np.ix_(*[QISKIT_ORDER] * width)]


def _twirled(error: Any) -> Any:
    from qiskit_aer.noise import pauli_error

    chances = np.diag(Chi(error.to_quantumchannel()).data).real.clip(0)
    return pauli_error(
        list(zip(pauli_basis(error.num_qubits), chances / chances.sum(), strict=True))
    )


class TwirledNoiseExecutor(Executor):
    """Exact expectation values under a device's Pauli noise."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._circuits: dict[Template, tuple[NoisyCircuit, Any]] = {}

    def seconds_for_a_run(self, template: Template) -> float:
        """Return the estimated cost of one density matrix, with a channel after each gate."""
        return _NOISY_COST_FACTOR * simulation_seconds(
            2 * template.circuit.num_qubits, template.circuit.size()
        )

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Run the batches."""
        readouts = []
        for batch in batches:
            circuit, simulator = self._prepared(batch.template)
            (compiled,) = circuit.placement.compiled(batch.angles())
            observable = circuit.measured(batch.observable, compiled.ends)
            values = expectations(simulator, compiled.circuit, observable, compiled.angles)
            readouts.append(Readout.exact(values))
        return readouts

    def _prepared(self, template: Template) -> tuple[NoisyCircuit, Any]:
        if template not in self._circuits:
            circuit = NoisyCircuit(template, self.target)
            width = len(circuit.placement.qubits)
            if width > MAX_DENSITY_MATRIX_QUBITS:
                raise LimitError(
                    f"Pauli paths do not apply to this circuit, and noise on its {width} qubits is "
                    f"past the limit of {MAX_DENSITY_MATRIX_QUBITS} for a density matrix."
                )
            self._circuits[template] = circuit, circuit.noise.simulator("density_matrix", _twirled)
        return self._circuits[template]
