"""The parameter-shift engine: values and derivatives as sums over shifted circuits."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain

import numpy as np

from qiskit_liegen.circuits.observables import pauli_part
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Engine, Evaluations, Outputs, Task
from qiskit_liegen.shifts.circuit import Circuit, Plan, circuits_for, groups_that_share_shots
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.precision import shots_for_precision
from qiskit_liegen.shifts.readout import Readout
from qiskit_liegen.shifts.table import VALUE
from qiskit_liegen.shifts.variances import with_best_split
from qiskit_liegen.support.arguments import Array, generic_row
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, Estimate


class ShiftEngine(Engine):
    """Compiles a task for an executor, and plans, prices and combines its runs.

    Args:
        shots: The shots for one number in the average measurement basis. None leaves it to the
            executor.

    Attributes:
        calibration: The shots for a readout calibration, where a precision needs more than usual.
    """

    method = "parameter-shift"
    calibration: int | None = None

    def __init__(self, task: Task, executor: Executor, shots: int | None = None) -> None:
        super().__init__(task)
        self.executor = executor
        self.shots = executor.shots_for(shots)
        self.shares_shots = self.shots is not None and executor.gives_outcomes

    @cached_property
    def _steps(self) -> list[list[Circuit]]:
        return self._compile()

    def _compile(self) -> list[list[Circuit]]:
        """Return the circuits that run together: all of them, or else each observable's."""
        ir, executor = self.task.ir, self.executor
        observables = [pauli_part(own).traceless() for own in self.task.observables]
        if not self.shares_shots or len(observables) < 2:
            return [circuits_for(ir, {k: own}, executor) for k, own in enumerate(observables)]
        groups = groups_that_share_shots(ir, observables, executor.shared_width)
        parts = [circuits_for(ir, {k: observables[k] for k in own}, executor) for own in groups]
        return [list(chain.from_iterable(parts))]

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Return numbers shaped (rows, outputs, the value and then the partial derivatives)."""
        values = self.constants(len(rows), outputs)
        errors = np.zeros(values.shape)
        shots = circuits = 0
        is_run = np.zeros(values.shape[1:], bool)
        for plans in self.plans(rows, outputs, self.shots):
            for plan, readout in zip(plans, self._read(plans), strict=True):
                plan.add(readout, values, errors)
                is_run[plan.circuit.outputs] |= np.isin(range(values.shape[2]), plan.table.output)
                shots += readout.shots
                circuits += plan.batch.circuits
        is_exact = self.shots is None and self.executor.is_exact
        # A number that needed no circuit is a constant, and exact on any backend.
        kind = np.where(is_exact | ~is_run, EXACT, ESTIMATE)
        return Estimate(values, errors, shots, circuits, kind, self.method)

    def work(self, outputs: Outputs) -> float:
        """Return the estimated cost of simulating one row's shifted circuits."""
        row = generic_row(len(self.task.ir.parameters))
        batches = [plan.batch for own in self.plans(row, outputs, self.shots) for plan in own]
        return sum(
            len(batch) * self.executor.seconds_for_a_run(batch.template) for batch in batches
        )

    def price(self, rows: Array, outputs: Outputs) -> Cost:
        """Return what `evaluate` would cost. It prices the very batches that would be run."""
        return self._price_with(self.shots, rows, outputs)

    def price_of(self, plan: Sequence[Evaluations]) -> Cost:
        """Return what a whole plan would cost."""
        return self._price_of(plan, self.shots)

    def authorise(self, plan: Sequence[Evaluations], steps: int = 1) -> None:
        """Refuse a plan of so many steps if the executor's budget does not cover it."""
        self.executor.authorise(partial(self._price_of, plan), self.shots, steps)

    def with_more_shots(self, factor: int) -> "ShiftEngine":
        """Return the engine with a multiple of its shots, on the same executor."""
        return self if factor == 1 else self._with_shots(_multiplied(self.shots, factor))

    def with_precision(self, precision: float, rows: Array, outputs: Outputs) -> "ShiftEngine":
        """Return the engine with the shots at which no standard error should exceed a precision."""

        def plans_with(shots: int | None, calibration: int | None) -> list[Plan]:
            other = self._with_shots(shots, calibration)
            return list(chain.from_iterable(other.plans(rows, outputs, shots)))

        shape = self.task.shape(len(rows), outputs)
        # A device's errors change from day to day, so a journal keeps what was chosen.
        shots, calibration = self.remembered(
            lambda: [*shots_for_precision(precision, plans_with, self.executor, shape)]
        )
        return self._with_shots(shots, calibration)

    def plans(self, rows: Array, outputs: Outputs, shots: int | None) -> Iterator[list[Plan]]:
        """Yield what to run together."""
        wanted = wanted_numbers(self.task, outputs)
        for circuits in self._steps:
            plans = [
                circuit.plan(rows, wanted, self.executor, shots, self.calibration)
                for circuit in (circuits if len(rows) else [])
            ]
            yield [plan for plan in plans if len(plan.batch)]

    def _read(self, plans: Sequence[Plan]) -> list[Readout]:
        """Run some plans together."""
        batches = [plan.batch for plan in plans]
        return self.executor.run([with_best_split(batch, self.executor) for batch in batches])

    def _with_shots(self, shots: int | None, calibration: int | None = None) -> "ShiftEngine":
        _ = self._steps  # So that the copies share their circuits.
        other = copy.copy(self)
        other.shots, other.calibration = shots, calibration
        return other

    def _price_of(self, plan: Sequence[Evaluations], shots: int | None) -> Cost:
        total = Cost()
        for part in plan:
            own_shots = _multiplied(shots, part.shot_factor)
            total += self._price_with(own_shots, part.rows, part.outputs) * part.times
        return total

    def _price_with(self, shots: int | None, rows: Array, outputs: Outputs) -> Cost:
        steps = ([plan.batch for plan in plans] for plans in self.plans(rows, outputs, shots))
        return sum(map(self.executor.price, steps), Cost())


def _multiplied(shots: int | None, factor: int) -> int | None:
    return None if shots is None else factor * shots


def wanted_numbers(task: Task, outputs: Outputs) -> list[int]:
    """Return the outputs as a list of `VALUE` and of the parameters in `wrt`."""
    wanted = [VALUE] if Outputs.VALUES in outputs else []
    if Outputs.GRADIENTS in outputs:
        wanted += task.wrt
    return wanted
