"""A compiled circuit with what is measured on it, and the plan of its runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.cone import active_qubits, light_cone
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.operators.pauli.strings import String, mask_of, moved
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.allocation import unit_of_shots
from qiskit_liegen.shifts.batch import Batch, Measured, Split
from qiskit_liegen.shifts.directions import Expansions
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.readout import Readout
from qiskit_liegen.shifts.table import ShiftTable, shift_table
from qiskit_liegen.support.arguments import Array


@dataclass(frozen=True, eq=False)
class Circuit:
    """A template, and what is measured on it for some of a task's outputs.

    Attributes:
        scales: What each of those outputs was divided by.
    """

    template: Template
    measured: Measured
    outputs: list[int] | slice
    scales: Array

    def plan(
        self,
        rows: Array,
        wanted: list[int],
        executor: Executor,
        shots: int | None,
        calibration: int | None = None,
    ) -> "Plan":
        """Return the runs that give the wanted numbers at some rows, with equal shots in all bases.

        A price needs no more, since spreading the shots changes neither their total nor their unit.
        """
        template = self.template
        table = shift_table(template, self._expansions, rows, wanted, shots, executor.shot_multiple)
        split = Split(0, np.zeros(0, int))
        if table.shots is not None:
            split = self._even_split(table.shots, executor, calibration)
        runs = template.angles(rows), table.shifts, *table.runs()
        return Plan(Batch(template, self.measured, *runs, table.shots, split), table, self)

    @cached_property
    def _expansions(self) -> Expansions:
        return Expansions(self.template)

    def _even_split(self, shots: int, executor: Executor, calibration: int | None) -> Split:
        count = len(self.measured.bases)
        if count == 1 or not executor.gives_outcomes:
            return Split(shots, np.ones(count, int), calibration)
        unit = unit_of_shots(shots, executor.shot_multiple) if executor.has_one_precision else 1
        each, rest = divmod(shots * count // unit, count)
        return Split(unit, each + (np.arange(count) < rest), max(calibration or 0, shots))


@dataclass(frozen=True, eq=False)
class Plan:
    """A batch to run, and the table that turns its readout into parts of some outputs."""

    batch: Batch
    table: ShiftTable
    circuit: Circuit

    def add(self, readout: Readout, values: Array, errors: Array) -> None:
        """Add the readout's numbers to those of an evaluation."""
        outputs, scales = self.circuit.outputs, self.circuit.scales[:, None]
        means, own_errors = self.table.combine(readout, values.shape[2])
        values[:, outputs] += scales * means
        errors[:, outputs] = np.hypot(errors[:, outputs], scales * own_errors)


def circuits_for(
    ir: CircuitIR, observables: dict[int, PauliSum], executor: Executor
) -> list[Circuit]:
    """Return the circuits that measure some traceless observables together, given by output."""
    if len(observables) == 1:
        ((output, observable),) = observables.items()
        parts = executor.compile(ir, observable)
        return [_circuit(template, {output: part}) for template, part in parts]
    circuits = []
    for template, part in executor.compile(ir, _all_strings(list(observables.values()))):
        places = template.origin.qubits if template.origin else range(ir.num_qubits)
        narrow = {moved(string, places): string for string in part.terms}
        parts_by_output = {
            output: PauliSum(terms, part.num_qubits)
            for output, observable in observables.items()
            if (terms := {narrow[s]: c for s, c in observable.terms.items() if s in narrow})
        }
        circuits.append(_circuit(template, parts_by_output))
    return circuits


def _circuit(template: Template, parts: dict[int, PauliSum]) -> Circuit:
    # Qiskit's Estimators have absolute tolerances, so they get coefficients near 1.
    scales = {output: _largest(part) for output, part in parts.items()}
    outputs = [part * (1 / scales[output]) for output, part in parts.items()]
    together = outputs[0] if len(outputs) == 1 else _all_strings(outputs)
    return Circuit(template, Measured(together, outputs), list(parts), np.array([*scales.values()]))


def _largest(observable: PauliSum) -> float:
    return max(map(abs, observable.terms.values()), default=0.0)


def _all_strings(observables: Sequence[PauliSum]) -> PauliSum:
    """Return every string, with the largest size that it has relative to its own observable."""
    sizes: dict[String, float] = {}
    for observable in observables:
        largest = _largest(observable)
        for string, coefficient in observable.terms.items():
            sizes[string] = max(sizes.get(string, 0.0), abs(coefficient) / largest)
    return PauliSum(sizes, observables[0].num_qubits)


def groups_that_share_shots(
    ir: CircuitIR, observables: Sequence[PauliSum], most_qubits: float
) -> list[list[int]]:
    """Group observables, as long as a group's light cone is narrow or no wider than a member's."""
    if ir.num_qubits <= most_qubits:
        return [list(range(len(observables)))]
    groups: list[tuple[int, list[int]]] = []
    for output, observable in enumerate(observables):
        cone = mask_of(active_qubits(light_cone(ir, observable).steps, observable))
        for place, (qubits, members) in enumerate(groups):
            if (qubits | cone).bit_count() <= max(
                most_qubits, qubits.bit_count(), cone.bit_count()
            ):
                groups[place] = qubits | cone, [*members, output]
                break
        else:
            groups.append((cone, [output]))
    return [members for _, members in groups]
