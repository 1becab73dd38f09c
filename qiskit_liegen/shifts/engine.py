"""The parameter-shift engine: values and derivatives as sums over shifted circuits."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np

from qiskit_liegen.circuits.observables import pauli_part
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.engines.engine import Engine, Evaluations, Outputs, Task
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.directions import Expansions
from qiskit_liegen.shifts.executor import Batch, Executor
from qiskit_liegen.shifts.table import VALUE, ShiftTable, shift_table
from qiskit_liegen.support.arguments import Array, generic_row
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, Estimate


class ShiftEngine(Engine):
    """Compiles a task for an executor, and plans, prices and combines its runs.

    Args:
        shots: The shots for one number in one measurement basis. None leaves it to the executor.
    """

    method = "parameter-shift"

    def __init__(self, task: Task, executor: Executor, shots: int | None = None) -> None:
        super().__init__(task)
        self.executor = executor
        self.shots = executor.shots_for(shots)

    @cached_property
    def _circuits(self) -> list[list["Circuit"]]:
        """For each observable, the circuits that measure its terms."""
        ir, compile = self.task.ir, self.executor.compile
        return [
            [Circuit(*part) for part in compile(ir, pauli_part(observable).traceless())]
            for observable in self.task.observables
        ]

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Return numbers shaped (rows, observables, outputs): the value, and then ∂f by `wrt`."""
        values = self.constants(len(rows), outputs)
        errors = np.zeros(values.shape)
        shots = runs = 0
        is_run = np.zeros(values.shape, bool)
        for index, plans in enumerate(self.plans(rows, outputs, self.shots)):
            readouts = self.executor.run([plan.batch for plan in plans])
            for plan, readout in zip(plans, readouts, strict=True):
                means, own_errors = plan.table.combine(readout, values.shape[2])
                values[:, index] += plan.scale * means
                errors[:, index] = np.hypot(errors[:, index], plan.scale * own_errors)
                is_run[:, index, plan.table.output] = True
                shots += readout.shots
                runs += plan.batch.circuits
        is_exact = self.shots is None and self.executor.is_exact
        # A number that needed no circuit is a constant, and exact on any backend.
        kind = np.where(is_exact | ~is_run, EXACT, ESTIMATE)
        return Estimate(values, errors, shots, runs, kind, self.method)

    def work(self, outputs: Outputs) -> float:
        """Return the estimated cost of simulating one row's shifted circuits."""
        row = generic_row(len(self.task.ir.parameters))
        batches = chain.from_iterable(self.batches(row, outputs, self.shots))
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
        if factor == 1:
            return self
        sharper = copy.copy(self)
        sharper.shots = _multiplied(self.shots, factor)
        return sharper

    def _price_of(self, plan: Sequence[Evaluations], shots: int | None) -> Cost:
        total = Cost()
        for part in plan:
            own_shots = _multiplied(shots, part.shot_factor)
            total += self._price_with(own_shots, part.rows, part.outputs) * part.times
        return total

    def plans(self, rows: Array, outputs: Outputs, shots: int | None) -> Iterator[list["Plan"]]:
        """Yield what to run for each observable."""
        wanted = wanted_numbers(self.task, outputs)
        for circuits in self._circuits:
            plans = [
                circuit.plan(rows, wanted, shots, self.executor.shot_multiple)
                for circuit in (circuits if len(rows) else [])
            ]
            yield [plan for plan in plans if len(plan.batch)]

    def batches(self, rows: Array, outputs: Outputs, shots: int | None) -> Iterator[list[Batch]]:
        """Yield what is run together."""
        for plans in self.plans(rows, outputs, shots):
            yield [plan.batch for plan in plans]

    def _price_with(self, shots: int | None, rows: Array, outputs: Outputs) -> Cost:
        return sum(map(self.executor.price, self.batches(rows, outputs, shots)), Cost())


def _multiplied(shots: int | None, factor: int) -> int | None:
    return None if shots is None else factor * shots


def wanted_numbers(task: Task, outputs: Outputs) -> list[int]:
    """Return the outputs as a list of `VALUE` and of the parameters in `wrt`."""
    wanted = [VALUE] if Outputs.VALUES in outputs else []
    if Outputs.GRADIENTS in outputs:
        wanted += task.wrt
    return wanted


@dataclass(frozen=True, eq=False)
class Plan:
    """A batch to run, and the table that turns its readout, times `scale`, into numbers."""

    batch: Batch
    table: ShiftTable
    scale: float


class Circuit:
    """A compiled circuit with some of an observable's terms."""

    def __init__(self, template: Template, observable: PauliSum) -> None:
        # Qiskit's Estimators have absolute tolerances, so they get coefficients near 1.
        self.scale = max(map(abs, observable.terms.values()))
        self.observable = observable * (1 / self.scale)
        self.template = template
        self.expansions = Expansions(template)

    def plan(self, rows: Array, wanted: list[int], shots: int | None, shot_multiple: int) -> Plan:
        """Return the runs that give the wanted numbers at some rows."""
        table = shift_table(self.template, self.expansions, rows, wanted, shots, shot_multiple)
        base = self.template.angles(rows)
        batch = Batch(
            self.template, self.observable, base, table.shifts, *table.runs(), table.shots
        )
        return Plan(batch, table, self.scale)
