"""What an engine is: it prepares a circuit and its observables once, then evaluates rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Flag
from functools import cached_property, partial
from typing import Any, Protocol, TypeAlias

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import Observable
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.threads import WORTH_A_THREAD, check_interrupt, even_slices, in_parallel

GRADIENT_COST = 4.0
"""The work of a reverse pass with its forward pass, in forward passes."""


@dataclass(frozen=True, eq=False)
class Task:
    """A circuit, what is measured on it, and the parameters to differentiate with respect to.

    Attributes:
        qubits: If given, the outputs are the probabilities of their outcomes, with the first qubit
            as the lowest bit, and there are no observables.
    """

    ir: CircuitIR
    observables: Sequence[Observable]
    wrt: Sequence[int] = ()
    qubits: tuple[int, ...] | None = None

    @cached_property
    def num_outputs(self) -> int:
        """The number of observables, or of the outcomes on `qubits`."""
        return len(self.observables) if self.qubits is None else 1 << len(self.qubits)

    @cached_property
    def identity_parts(self) -> Array:
        """The constant of each observable."""
        return np.array([observable.identity_part for observable in self.observables])

    @property
    def is_of_strings(self) -> bool:
        """Whether every output is a sum of Pauli strings."""
        return self.qubits is None and all(isinstance(own, PauliSum) for own in self.observables)

    def shape(self, rows: int, outputs: "Outputs") -> tuple[int, int, int]:
        """Return the shape of an evaluation, whose last axis has the value and the derivatives."""
        count = outputs.has_values + outputs.has_gradients * len(self.wrt)
        return rows, self.num_outputs, count


@dataclass(frozen=True, eq=False)
class Request:
    """A call as the user made it, by which a journal can know it again.

    Attributes:
        arguments: All else that decides what is run, by name.
    """

    name: str
    task: Task
    shots: int | None
    arguments: Mapping[str, Any]


class Outputs(Flag):
    """What to evaluate. On a device each part is paid for, so a caller asks for what it needs."""

    VALUES = 1
    GRADIENTS = 2
    BOTH = 3

    def __init__(self, value: int) -> None:
        self.has_values, self.has_gradients = bool(value & 1), bool(value & 2)


@dataclass(frozen=True, eq=False)
class Evaluations:
    """A part of a plan: the same rows so many times, with a multiple of the engine's shots."""

    rows: Array
    outputs: Outputs
    times: int = 1
    shot_factor: int = 1


class Engine(ABC):
    """Evaluates f(θ) = ⟨0|U(θ)† O U(θ)|0⟩ and its derivatives, for one task.

    Attributes:
        method: The name that its results carry.
        shots: The shots that it takes for one number in the average basis, if it samples.
    """

    method: str
    shots: int | None = None

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Return numbers shaped (rows, outputs, the value and then the partial derivatives)."""

    @abstractmethod
    def work(self, outputs: Outputs) -> float:
        """Return the estimated seconds for one row, on one core."""

    def vjp(self, rows: Array, weights: Array) -> Array:
        """Return Σ c_k·∇f_k for each row, where `weights` has a row of c for each."""
        jacobian = self.evaluate(rows, Outputs.GRADIENTS).value
        products: Array = np.einsum("rk,rkp->rp", weights, jacobian)
        return products

    def sample(self, rows: Array, shots: int, rng: np.random.Generator) -> Array:
        """Return the bits of some shots on the task's qubits, shaped (rows, shots, qubits)."""
        found = self.evaluate(rows, Outputs.VALUES)
        if not found.is_exact.all():
            raise InputError("This backend gives estimates of expectations, and no bitstrings.")
        drawn = [rng.choice(len(own), shots, p=own / own.sum()) for own in found.value[..., 0]]
        places = np.arange(len(self.task.qubits or ()))
        bits: Array = np.reshape(drawn, (len(rows), shots, 1)).astype(int) >> places & 1
        return bits.astype(bool)

    def price(self, rows: Array, outputs: Outputs) -> Cost:
        """Return what `evaluate` would cost."""
        return Cost(circuits=len(rows))

    def price_of(self, plan: Sequence[Evaluations]) -> Cost:
        """Return what a whole plan would cost."""
        return sum((self.price(part.rows, part.outputs) * part.times for part in plan), Cost())

    def authorise(self, plan: Sequence[Evaluations], steps: int = 1) -> None:  # noqa: B027
        """Refuse a plan of so many steps if a budget does not cover it. Only a real device does."""

    def remembered(self, choose: Callable[[], list[Any]]) -> list[Any]:
        """Return what a call chooses before it runs, as JSON holds it. A journal keeps that."""
        return choose()

    def with_more_shots(self, factor: int) -> "Engine":
        """Return the engine with a multiple of its shots, if it samples."""
        return self

    def with_precision(self, precision: float, rows: Array, outputs: Outputs) -> "Engine":
        """Return the engine with the shots for a standard error, if it samples."""
        return self

    def constants(self, num_rows: int, outputs: Outputs) -> Array:
        """Return what the observables' identity parts add to the result of `evaluate`."""
        constants = np.zeros(self.task.shape(num_rows, outputs))
        if outputs.has_values and self.task.qubits is None:
            constants[..., 0] = self.task.identity_parts
        return constants


class Simulation(Protocol):
    """Some outputs of a circuit, without their constants, prepared by one exact method.

    Attributes:
        work: The estimated seconds for one row's values, as for `Engine.work`.
        batch: How many rows it should get at once, which bounds its memory.
        needs_all_cores: Whether batches must run one at a time, and not one on each core.
    """

    @property
    def work(self) -> float: ...
    @property
    def batch(self) -> int: ...
    @property
    def needs_all_cores(self) -> bool: ...

    def values(self, rows: Array) -> Array:
        """Return the outputs, shaped (rows, outputs)."""

    def jacobian(self, rows: Array) -> tuple[Array, Array]:
        """Return the outputs, and their derivatives shaped (rows, outputs, wrt)."""

    def vjp(self, rows: Array, weights: Array) -> Array:
        """Return Σ c_k·∂f_k, shaped (rows, wrt), for weights c shaped (rows, outputs)."""


Part: TypeAlias = tuple[Simulation, Sequence[int]]
"""A simulation, and the task's outputs that it adds to."""


class ExactEngine(Engine):
    """Adds up simulations, each of which serves some terms of some of the outputs."""

    def __init__(self, task: Task, method: str, parts: Sequence[Part]) -> None:
        super().__init__(task)
        self.method = method
        self.parts = parts
        self._work = sum(part.work for part, _ in parts)

    def work(self, outputs: Outputs) -> float:
        """Return the estimated seconds for one row, with one reverse pass for its derivatives."""
        goes_back = outputs.has_gradients and len(self.task.wrt) > 0
        return (GRADIENT_COST if goes_back else 1) * self._work

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Return numbers shaped (rows, outputs, the value and then the partial derivatives)."""
        return Estimate.exact(self.numbers(rows, outputs), self.method, circuits=len(rows))

    def numbers(self, rows: Array, outputs: Outputs) -> Array:
        """Return the bare numbers of `evaluate`."""
        with_values = outputs.has_values
        with_derivatives = outputs.has_gradients and len(self.task.wrt) > 0
        only = self._only_part
        if with_derivatives and only and _is_one_short_batch(only, len(rows), GRADIENT_COST):
            # For a small circuit, adding up batches would take as long as running it.
            values, derivatives = only.jacobian(rows)
            if with_values:
                values = values + self.task.identity_parts
                derivatives = np.concatenate([values[..., None], derivatives], axis=-1)
            return derivatives + 0.0  # It turns −0 into 0, as the sums below do.
        found = self.constants(len(rows), outputs)

        def add(part: Simulation, served: Sequence[int] | slice, batch: slice) -> None:
            if with_derivatives:
                values, derivatives = part.jacobian(rows[batch])
                found[batch, served, int(with_values) :] += derivatives
            elif with_values:
                values = part.values(rows[batch])
            if with_values:
                found[batch, served, 0] += values

        passes = GRADIENT_COST if with_derivatives else 1
        for part, served in self._placed_parts:
            in_batches(part, len(rows), partial(add, part, served), passes)
        return found

    def vjp(self, rows: Array, weights: Array) -> Array:
        """Return Σ c_k·∇f_k for each row, from one reverse pass of each simulation."""
        found = np.zeros((len(rows), len(self.task.wrt)))

        def add(part: Simulation, served: Sequence[int] | slice, batch: slice) -> None:
            found[batch] += part.vjp(rows[batch], weights[batch, served])

        for part, served in self._placed_parts if self.task.wrt else ():
            in_batches(part, len(rows), partial(add, part, served), GRADIENT_COST)
        return found

    @cached_property
    def _only_part(self) -> Simulation | None:
        """The one simulation that serves all the observables, if there is such a one."""
        if len(self.parts) != 1 or self.task.qubits is not None:
            return None
        ((part, served),) = self.parts
        return part if len(served) == self.task.num_outputs else None

    @cached_property
    def _placed_parts(self) -> list[tuple[Simulation, Sequence[int] | slice]]:
        """Each part with an index for its outputs. A slice is far quicker than a long list."""
        count = self.task.num_outputs
        return [(part, slice(None) if len(own) == count else own) for part, own in self.parts]


def _is_one_short_batch(part: Simulation, count: int, passes: float) -> bool:
    return 0 < count <= part.batch and count * part.work * passes < WORTH_A_THREAD


def in_batches(
    part: Simulation, count: int, run: Callable[[slice], None], passes: float = 1.0
) -> None:
    """Cut so many rows into batches for a simulation, and run those on all the cores."""
    if _is_one_short_batch(part, count, passes):
        check_interrupt()
        run(slice(count))
        return
    batches = even_slices(count, part.batch, seconds_each=part.work * passes)
    calls = [partial(run, batch) for batch in batches]
    for together in [[call] for call in calls] if part.needs_all_cores else [calls]:
        in_parallel(together)
