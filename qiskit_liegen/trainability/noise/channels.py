"""A device's Pauli noise: its gate errors twirled, and its readout errors. Nothing is submitted."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter
from qiskit.quantum_info import PTM
from qiskit.transpiler import Target

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.reader import read_instructions
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.circuits.passes.frame import clifford_images, fixed_pieces
from qiskit_liegen.circuits.synthesis.template import Template, exact_template
from qiskit_liegen.devices.compiling.placement import Compiled, Placement, own_qubits
from qiskit_liegen.devices.simulators.aer import expectations
from qiskit_liegen.devices.simulators.noise import Noise
from qiskit_liegen.operators.pauli.letters import QISKIT_ORDER
from qiskit_liegen.operators.pauli.strings import bits, mask_of, support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Batch
from qiskit_liegen.shifts.executor import Executor, simulation_seconds
from qiskit_liegen.shifts.readout import Readout
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_DENSITY_MATRIX_QUBITS
from qiskit_liegen.trainability.pauli_paths.walk import Channel

_TYPICAL_TERMS = 15
"""The most terms whose median stands for all, since each takes a pass through the circuit."""


_NOISY_COST_FACTOR = 8
"""The rough cost of simulating a gate once it is compiled and noisy, relative to the plain gate."""

ErrorOf: TypeAlias = Callable[[CircuitInstruction, tuple[int, ...]], Any]
"""Gives Aer's error for an instruction on some qubits, or None."""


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
        return shrunk(observable.placed(ends, len(self.placement.qubits)), self.noise.flips)


@dataclass(frozen=True, eq=False)
class NoisyIR:
    """A circuit in a device's gates and the caller's parameters, with channels after some steps.

    Attributes:
        observable: On the device's qubits, and shrunk by their readout errors.
        readout: The mean of that shrinking, over the observable's terms.
        slots: For each rotation with a parameter, the template's slots that it turns by. It
            is None if those are not one for each string of the caller's generators.
        ends: Where each of the caller's qubits is at the end.
    """

    ir: CircuitIR
    observable: PauliSum
    channels: dict[Step, Channel]
    readout: float
    slots: dict[Step, list[int]] | None
    ends: list[int]

    @classmethod
    def of(cls, ir: CircuitIR, observable: PauliSum, target: Target) -> "NoisyIR":
        """Compile a circuit IR for a device."""
        circuit = NoisyCircuit(exact_template(ir), target)
        # A row that holds each slot's own index shows which slots the compiled circuit has kept.
        (compiled,) = circuit.placement.compiled(slot_indices(circuit.template))
        errors = circuit.noise.gates
        noisy = cls.of_compiled(
            ir, circuit.template, compiled, lambda item, qubits: errors.get((item.name, qubits))
        )
        return noisy.measuring(observable, circuit.measured(observable, compiled.ends))

    @classmethod
    def of_compiled(
        cls, ir: CircuitIR, template: Template, compiled: Compiled, error_of: ErrorOf
    ) -> "NoisyIR":
        """Read a circuit whose angles are indices of slots, with nothing measured yet."""
        slots = [
            (own.rotation.angle, rate) for own in template.slots for rate in own.rates.tolist()
        ]
        indices = compiled.angles[0].astype(int).tolist()
        kept, circuit = [slots[index] for index in indices], compiled.circuit
        transfer_matrices: dict[Hashable, Array] = {}
        factors: dict[int, Array] = {}
        steps: list[Step] = []
        channels: dict[Step, Channel] = {}
        turned: dict[Step, list[int]] = {}
        for item, (_, qubits, own) in zip(circuit.data, read_instructions(circuit), strict=True):
            for step in _as_simple_steps(own, circuit.num_qubits):
                steps.append(_in_own_parameters(step, kept, ir.parameters))
                if isinstance(step, Rotation) and not step.is_fixed:
                    turned[steps[-1]] = [indices[column] for column in step.angle.derivatives]
            if (error := error_of(item, qubits)) is None:
                continue
            if not own or steps[-1].support != mask_of(qubits):  # An idle gate has noise too.
                steps.append(
                    Rotation(PauliSum({(0, mask_of(qubits)): 1.0}, circuit.num_qubits), Angle())
                )
            if id(error) not in factors:
                factors[id(error)] = _factors(error, transfer_matrices)
            channels[steps[-1]] = qubits, factors[id(error)]
        on_device = CircuitIR(circuit.num_qubits, ir.parameters, tuple(steps))
        return cls(
            on_device, PauliSum({}, circuit.num_qubits), channels, 1.0, turned, compiled.ends
        )

    def measuring(self, observable: PauliSum, shrunk: PauliSum) -> "NoisyIR":
        """Return the circuit with an observable, given what the readout errors make of it."""
        return replace(self, observable=shrunk, readout=shrunk.norm / observable.norm)

    @property
    def least_factor(self) -> float:
        """The least that all the gates' noise together can multiply a Pauli path by."""
        return math.prod(max(float(factors.min()), 0.0) for _, factors in self.channels.values())

    @property
    def errors_in_a_shot(self) -> float:
        """The expected number of gates that err in one run of the circuit."""
        return sum(1 - float(factors.mean()) for _, factors in self.channels.values())

    @cached_property
    def error_free_share(self) -> float:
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


def slot_indices(template: Template) -> Array:
    """Return one row in which each slot has its own index as its value."""
    return np.arange(template.circuit.num_parameters, dtype=float)[None]


def shrunk(observable: PauliSum, flips: Callable[[int], float]) -> PauliSum:
    """Return the observable with each term times 1 − 2p for the readout error of each qubit."""
    terms = {
        string: coefficient * math.prod(1 - 2 * flips(qubit) for qubit in bits(support(string)))
        for string, coefficient in observable.terms.items()
    }
    return PauliSum(terms, observable.num_qubits)


def _as_simple_steps(steps: Sequence[Step], width: int) -> Iterator[Step]:
    """Make a rotation of each commuting string, and of the constant that was added to a slot."""
    for step in steps:
        if not isinstance(step, Rotation) and clifford_images(step) is None:
            (step,) = cast(list[Rotation], list(fixed_pieces(step, width)))
        if not isinstance(step, Rotation) or not step.generator.terms_commute:
            yield step
            continue
        for string in step.generator.traceless().terms:
            generator = step.generator.subset([string])
            if not step.is_fixed and step.angle.offset:
                yield Rotation(generator, Angle(offset=step.angle.offset))
                yield Rotation(generator, replace(step.angle, offset=0.0))
            else:
                yield Rotation(generator, step.angle)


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
            observable = circuit.measured(batch.measured.observable, compiled.ends)
            values = expectations(simulator, compiled.circuit, observable, compiled.angles)
            readouts.append(Readout.exact([values]))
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
            twirled = Noise(circuit.placement.target, twirled_gates=(1, 2))
            self._circuits[template] = circuit, twirled.simulator("density_matrix")
        return self._circuits[template]
