"""What an engine is: it prepares a circuit and its observables once, then evaluates rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Flag
from functools import partial
from typing import Protocol

import numpy as np

from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.support.threads import even_slices, in_parallel

GRADIENT_COST = 4.0
"""The work of a reverse pass with its forward pass, in forward passes."""


@dataclass(frozen=True, eq=False)
class Task:
    """A circuit, what is measured on it, and the parameters to derive by."""

    ir: CircuitIR
    observables: Sequence[PauliSum]
    wrt: Sequence[int] = ()


class Outputs(Flag):
    """What to evaluate. On a device each part is paid for, so a caller asks for what it needs."""

    VALUES = 1
    GRADIENTS = 2
    BOTH = 3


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
        shots: The shots that it takes for one number in one measurement basis, if it samples.
    """

    method: str
    shots: int | None = None

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Return numbers shaped (rows, observables, outputs): the value, and then ∂f by `wrt`."""

    @abstractmethod
    def work(self, outputs: Outputs) -> float:
        """Return the counted work of one row, as roughly its seconds on one core."""

    def price(self, rows: Array, outputs: Outputs) -> Cost:
        """Return what `evaluate` would cost."""
        return Cost(circuits=len(rows))

    def price_of(self, plan: Sequence[Evaluations]) -> Cost:
        """Return what a whole plan would cost."""
        return sum((self.price(part.rows, part.outputs) * part.times for part in plan), Cost())

    def authorise(self, plan: Sequence[Evaluations], steps: int = 1) -> None:  # noqa: B027
        """Refuse a plan of so many steps if a budget does not cover it. Only a real device does."""

    def with_more_shots(self, factor: int) -> "Engine":
        """Return the engine with a multiple of its shots, if it samples."""
        return self

    def constants(self, num_rows: int, outputs: Outputs) -> Array:
        """Return what the observables' identity parts add to the result of `evaluate`."""
        count = int(Outputs.VALUES in outputs)
        if Outputs.GRADIENTS in outputs:
            count += len(self.task.wrt)
        constants = np.zeros((num_rows, len(self.task.observables), count))
        if Outputs.VALUES in outputs:
            constants[..., 0] = [observable.identity_part for observable in self.task.observables]
        return constants


class Simulation(Protocol):
    """Some traceless observables under a circuit, prepared by one exact method.

    Attributes:
        angles: The rotations whose angles `run` takes.
        work: The counted work of one row's values, as for `Engine.work`.
        batch: How many rows `run` should get at once, which bounds its memory.
        needs_all_cores: Whether batches must run one at a time, and not one on each core.
    """

    @property
    def angles(self) -> AngleMap: ...
    @property
    def work(self) -> float: ...
    @property
    def batch(self) -> int: ...
    @property
    def needs_all_cores(self) -> bool: ...

    def run(
        self, rows: Array, angles: Array, *, with_derivatives: bool
    ) -> tuple[Array, Array | None]:
        """Return values (rows, observables), and their slopes (rows, observables, angles)."""


class ExactEngine(Engine):
    """Adds up simulations, each of which serves some terms of some of the observables.

    Args:
        parts: The simulations, each with the indices of the observables that it adds to.
    """

    def __init__(
        self, task: Task, method: str, parts: Sequence[tuple[Simulation, Sequence[int]]]
    ) -> None:
        super().__init__(task)
        self.method = method
        self.parts = parts

    def work(self, outputs: Outputs) -> float:
        """Return the counted work of one row. Each observable needs a reverse pass of its own."""
        goes_back = Outputs.GRADIENTS in outputs and len(self.task.wrt) > 0
        reverse = GRADIENT_COST - 1 if goes_back else 0.0
        return sum(part.work * (1 + reverse * len(served)) for part, served in self.parts)

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Return numbers shaped (rows, observables, outputs): the value, and then ∂f by `wrt`."""
        found = self.constants(len(rows), outputs)
        passes = GRADIENT_COST if Outputs.GRADIENTS in outputs else 1
        for part, served in self.parts:
            batches = even_slices(len(rows), part.batch, seconds_each=part.work * passes)
            calls = [partial(_add, part, served, rows[b], outputs, found[b]) for b in batches]
            if part.needs_all_cores:
                for call in calls:
                    in_parallel([call])
            else:
                in_parallel(calls)
        return Estimate.exact(found, self.method, circuits=len(rows))


def _add(
    part: Simulation, served: Sequence[int], rows: Array, outputs: Outputs, found: Array
) -> None:
    """Add one simulation's share of some rows to `found`."""
    with_derivatives = Outputs.GRADIENTS in outputs and any(part.angles.is_wanted)
    values, derivatives = part.run(rows, part.angles.at(rows), with_derivatives=with_derivatives)
    with_values = Outputs.VALUES in outputs
    first_derivative = int(with_values)
    for place, observable in enumerate(served):
        if with_values:
            found[:, observable, 0] += values[:, place]
        if derivatives is not None:
            found[:, observable, first_derivative:] += part.angles.chain(
                derivatives[:, place], rows
            )
