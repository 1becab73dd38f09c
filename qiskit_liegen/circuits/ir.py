"""What a circuit is read as: a sequence of rotations and fixed gates."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator

from qiskit_liegen.circuits.angle import Angle, is_power_of_two
from qiskit_liegen.circuits.layout import placed_observable
from qiskit_liegen.operators.convert import Generators, OperatorLike, is_one_operator
from qiskit_liegen.operators.pauli.strings import mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array, check_ordered
from qiskit_liegen.support.errors import AccuracyError, InputError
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
        """The angle of a whole turn, if the generator is commuting strings of one size."""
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
        """Return the step that undoes this one."""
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
        """Return the step that undoes this one."""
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
        layout: For a transpiled circuit, where each of the original qubits ends up.
        origin: For a reading narrowed to the qubits in use, what those were.
        source: The circuit that was read, as long as the steps are still its own.
        reset_qubits: The qubits that the circuit resets before it uses them.
    """

    num_qubits: int
    parameters: tuple[Parameter, ...]
    steps: tuple[Step, ...]
    layout: tuple[int, ...] | None = None
    origin: "Origin | None" = None
    source: QuantumCircuit | None = None
    reset_qubits: frozenset[int] = frozenset()

    @cached_property
    def rotations(self) -> list[Rotation]:
        """The rotations that depend on a parameter."""
        return [step for step in self.steps if isinstance(step, Rotation) and not step.is_fixed]

    def with_steps(self, steps: Sequence[Step]) -> "CircuitIR":
        """Return a reading of the same qubits and parameters."""
        return replace(self, steps=tuple(steps), source=None)

    def digest(self, digits: int = 10) -> str:
        """Return a key that equal circuits share, in any process."""
        items: list[Any] = [self.num_qubits, len(self.parameters)]
        for step in self.steps:
            if isinstance(step, FixedGate):
                items += [step.qubits, step.kind or step.matrix]
                continue
            angle = step.angle
            names = sorted((parameter.name, column) for parameter, column in angle.columns.items())
            items += [
                step.generator,
                dict(angle.derivatives),
                angle.offset,
                str(angle.expression),
                names,
            ]
        return digest(items, digits)

    def observables(self, observables: Generators) -> list[PauliSum]:
        """Return one observable, or a list of them, as a list on the circuit's qubits."""
        check_ordered("The observables", observables)
        given = [observables] if is_one_operator(observables) else list(observables)
        if not given:
            raise InputError("The list of observables is empty.")
        return [self.observable(observable) for observable in given]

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
