"""The circuit IR: a sequence of rotations and fixed gates."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator

from qiskit_liegen.circuits.amplitudes import Amplitudes
from qiskit_liegen.circuits.angle import Angle, is_power_of_two
from qiskit_liegen.circuits.layout import as_qubits, placed_observable
from qiskit_liegen.operators.convert import OperatorLike
from qiskit_liegen.operators.pauli.strings import mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError
from qiskit_liegen.support.limits import MAX_PHASE


@dataclass(frozen=True, eq=False)
class Rotation:
    """exp(−i·angle·generator), with the generator on the circuit's own qubits."""

    generator: PauliSum
    angle: Angle

    @property
    def qubits(self) -> tuple[int, ...]:
        """The qubits that the generator acts on."""
        return self.generator.qubits

    @cached_property
    def support(self) -> int:
        """The mask of `qubits`."""
        return self.generator.support

    @property
    def is_fixed(self) -> bool:
        """Whether the angle is a constant."""
        return self.angle.is_constant

    @property
    def matrix(self) -> Array:
        """The unitary of the angle's constant part, on `qubits`."""
        values, vectors = np.linalg.eigh(self.generator.restricted().matrix())
        phases = np.exp(-1j * self.angle.offset * values)
        matrix: Array = (vectors * phases) @ vectors.conj().T
        return matrix

    @cached_property
    def period(self) -> float | None:
        """The period up to a phase, if the terms commute and their coefficients have one size."""
        sizes = set(map(abs, self.generator.traceless().terms.values()))
        if len(sizes) != 1 or not self.generator.terms_commute:
            return None
        return math.pi / sizes.pop()

    def without_whole_turns(self, angles: Array) -> Array:
        """Return small angles that act as these do, for angles whose phase is past `MAX_PHASE`.

        Raises:
            AccuracyError: If the phase would be rounded, which at that size changes the gate.
        """
        size = max(map(abs, self.generator.traceless().terms.values()))
        if self.period is None or not (self.angle.is_unrounded and is_power_of_two(size)):
            raise AccuracyError(
                f"An angle of {np.abs(angles).max():.3g} turns {self.generator} by more than "
                f"{MAX_PHASE:.0e} radians, which double precision cannot resolve; use a smaller "
                "one."
            )
        # Sine and cosine reduce their argument by the true π, which a remainder does not.
        return np.arctan2(np.sin(size * angles), np.cos(size * angles)) / size

    def inverse(self) -> "Rotation":
        """Return the inverse step."""
        return Rotation(self.generator * -1.0, self.angle)

    def placed(self, places: dict[int, int], num_qubits: int) -> "Rotation":
        """Return the step with each qubit q moved to `places[q]`."""
        return Rotation(self.generator.placed(places, num_qubits), self.angle)


@dataclass(frozen=True, eq=False)
class FixedGate:
    """A standard gate that takes no angle, or a `UnitaryGate`."""

    gate: Gate
    qubits: tuple[int, ...]
    is_fixed = True

    @classmethod
    def from_matrix(cls, matrix: Array, qubits: Sequence[int]) -> "FixedGate":
        """Return the gate with this unitary."""
        return cls(UnitaryGate(matrix, check_input=False), tuple(qubits))

    @cached_property
    def matrix(self) -> Array:
        """The unitary, on `qubits`."""
        matrix: Array = self.gate.to_matrix()
        return matrix

    @cached_property
    def support(self) -> int:
        """The mask of `qubits`."""
        return mask_of(self.qubits)

    @cached_property
    def kind(self) -> str | None:
        """A key that all gates with this standard unitary share, or None for a dense gate."""
        return None if isinstance(self.gate, UnitaryGate) else self.gate.name

    def inverse(self) -> "FixedGate":
        """Return the inverse step."""
        if self.kind is not None and np.array_equal(self.matrix, self.matrix.conj().T):
            return self  # It stays a standard gate, which light cones can see through.
        return FixedGate.from_matrix(self.matrix.conj().T, self.qubits)

    def placed(self, places: dict[int, int], num_qubits: int) -> "FixedGate":
        """Return the step with each qubit q moved to `places[q]`."""
        return FixedGate(self.gate, tuple(places[qubit] for qubit in self.qubits))


Step: TypeAlias = Rotation | FixedGate


@dataclass(frozen=True)
class Origin:
    """The qubits of a wider circuit that a narrowed one stands for."""

    qubits: tuple[int, ...]
    num_qubits: int
    is_transpiled: bool


@dataclass(frozen=True, eq=False)
class CircuitIR:
    """A circuit as steps, first to last, up to a global phase.

    Attributes:
        gates: The steps that follow `amplitudes`. Without those they are all the steps.
        amplitudes: An initial state that is given by its amplitudes, which only the statevector
            engine loads. To all else it is the first of `steps`.
        layout: For a transpiled circuit, where each of the original qubits ends up.
        origin: For a circuit that is narrowed to the qubits in use, what those were.
        source: The circuit that was read, as long as the steps are still its own.
        reset_qubits: The qubits that the circuit resets before it uses them.
    """

    num_qubits: int
    parameters: tuple[Parameter, ...]
    gates: tuple[Step, ...]
    layout: tuple[int, ...] | None = None
    origin: "Origin | None" = None
    source: QuantumCircuit | None = None
    reset_qubits: frozenset[int] = frozenset()
    amplitudes: Amplitudes | None = None

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """All the steps, from |0…0⟩."""
        if self.amplitudes is None:
            return self.gates
        turns = (Rotation(*turn) for turn in self.amplitudes.turns(self.num_qubits))
        return (*(step for step in turns if step.qubits), *self.gates)

    @cached_property
    def rotations(self) -> list[Rotation]:
        """The rotations that depend on a parameter."""
        steps = self.steps if self.amplitudes and self.amplitudes.entries else self.gates
        return [step for step in steps if isinstance(step, Rotation) and not step.is_fixed]

    def with_steps(self, steps: Sequence[Step]) -> "CircuitIR":
        """Return a circuit on the same qubits and parameters."""
        return replace(self, gates=tuple(steps), source=None, amplitudes=None)

    def digest(self, digits: int = 10) -> str:
        """Return a key that equal circuits share, in any process."""
        items: list[Any] = [self.num_qubits, len(self.parameters)]
        for step in self.steps:
            if isinstance(step, FixedGate):
                items += [step.qubits, step.kind or step.matrix]
                continue
            items += [step.generator, *step.angle.key]
        return digest(items, digits)

    def measured_qubits(self, qubits: ArrayLike | None) -> tuple[int, ...]:
        """Return the qubits that a caller names, or else those that are measured, or all."""
        places = self.layout or range(self.num_qubits)
        if qubits is not None:
            return tuple(places[qubit] for qubit in as_qubits(qubits, len(places)))
        by_bit: dict[int, int] = {}
        if (source := self.source) is not None:
            for item in source.get_instructions("measure"):
                by_bit[source.find_bit(item.clbits[0]).index] = source.find_bit(
                    item.qubits[0]
                ).index
        return tuple(dict.fromkeys(by_bit[bit] for bit in sorted(by_bit))) or tuple(places)

    def observable(self, observable: OperatorLike) -> PauliSum:
        """Return an observable on the circuit's qubits, moved by its layout if need be."""
        return placed_observable(observable, self.num_qubits, self.layout)


def digest(items: Sequence[Any], digits: int = 10) -> str:
    """Return a hash of the items. Pauli sums are rounded, since reading dense gates is inexact."""

    def text(item: Any) -> str:
        if isinstance(item, PauliSum):
            return " ".join(
                f"{x:x},{z:x}:{c:.{digits}g}" for (x, z), c in sorted(item.terms.items())
            )
        if isinstance(item, np.ndarray):
            return f"{item.shape}{hashlib.sha256((item + 0.0).tobytes()).hexdigest()}"
        return repr(item)

    return hashlib.sha256("\n".join(map(text, items)).encode()).hexdigest()


def unitary(steps: Sequence[Step], qubits: Sequence[int]) -> Array:
    """Return the product of the steps' constant parts on these qubits, up to a phase."""
    place = {qubit: k for k, qubit in enumerate(qubits)}
    total = Operator(np.eye(2 ** len(qubits)))
    for step in steps:
        if step.qubits:
            total = total.compose(step.matrix, qargs=[place[qubit] for qubit in step.qubits])
    matrix: Array = total.data
    return matrix


def phase_distance(first: Array, second: Array) -> float:
    """Return the root-mean-square error of one unitary against another, up to a global phase."""
    overlap = np.vdot(second, first)
    phase = overlap / abs(overlap) if overlap else 1.0
    return float(np.linalg.norm(first - phase * second) / np.sqrt(len(first)))
