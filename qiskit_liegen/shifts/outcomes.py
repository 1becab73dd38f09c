"""Parameter shifts for outputs that are functions of a measured bitstring.

Those are probabilities and projectors. A probability is an expectation value, so the same shift
rules hold, and one run of a circuit serves all its outcomes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate
from qiskit_liegen.circuits.observables import ProjectorTerm, as_strings, measured_by, projectors_of
from qiskit_liegen.circuits.states import followed_by
from qiskit_liegen.circuits.synthesis.gate_lists import into_z
from qiskit_liegen.engines.engine import Engine, Outputs, Task
from qiskit_liegen.engines.marginals import by_pauli_strings
from qiskit_liegen.operators.pauli.strings import bits, mask_of, support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.engine import Circuit, Plan, ShiftEngine, wanted_numbers
from qiskit_liegen.shifts.executor import Batch, Executor, Readout
from qiskit_liegen.support.arguments import Array, check_size
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, Estimate


def shift_engine(task: Task, executor: Executor, shots: int | None) -> Engine:
    """Return the engine that runs a task by parameter shifts on an executor."""
    if task.is_of_strings:
        return ShiftEngine(task, executor, shots)
    if executor.gives_outcomes:
        return OutcomeEngine(task, executor, shots)
    task = replace(task, observables=list(map(as_strings, task.observables)))
    return by_pauli_strings(task, partial(ShiftEngine, executor=executor, shots=shots))


def in_pauli_strings(task: Task, backend: str) -> Task:
    """Return a task with its projectors expanded, for a backend that gives no bitstrings."""
    if task.qubits is not None:
        raise InputError(f"{backend} gives no bitstrings; use a simulator or a fake device.")
    return replace(task, observables=list(map(as_strings, task.observables)))


@dataclass(frozen=True, eq=False)
class _Measurement:
    """A circuit whose qubits are measured, and the outputs that are read from the outcome.

    Attributes:
        qubits: The measured qubits, ascending. The first is an outcome's lowest bit.
        terms: The projectors that are read, each with its output, and made diagonal. Without any,
            the outputs are the probabilities of the outcomes on `order`.
    """

    circuit: Circuit
    qubits: list[int]
    terms: list[tuple[int, ProjectorTerm]]
    order: tuple[int, ...] = ()

    def bits_of(self, outcomes: Array, qubits: Sequence[int]) -> Array:
        """Return the bits that outcomes have on some of the qubits, shaped (outcomes, qubits)."""
        columns = [(outcomes >> self.qubits.index(qubit) & 1).astype(bool) for qubit in qubits]
        return np.reshape(columns, (len(qubits), len(outcomes))).T

    def outputs_at(self, outcomes: Array, count: int) -> csr_array:
        """Return what each outcome counts for each of so many outputs."""
        if not self.terms:
            places = self.bits_of(outcomes, self.order) @ (1 << np.arange(len(self.order)))
            ones = np.ones(len(outcomes))
            return csr_array((ones, (np.arange(len(outcomes)), places)), (len(outcomes), count))
        values = np.zeros((len(outcomes), count))
        for output, term in self.terms:
            wanted = [(term.outcome or 0) >> k & 1 for k in range(len(term.qubits))]
            is_hit = (self.bits_of(outcomes, term.qubits) == wanted).all(axis=1)
            parity = self.bits_of(outcomes, list(bits(term.string[1]))).sum(axis=1)
            values[:, output] += term.coefficient * is_hit * (-1.0) ** parity
        return csr_array(values)

    def reach(self, count: int) -> Array:
        """Return for each output how far from its mean one outcome could lie."""
        if not self.terms:
            return np.ones(count)
        outputs, terms = zip(*self.terms, strict=True)
        sizes = [abs(term.coefficient) * (1 + bool(term.string[1])) for term in terms]
        return np.bincount(outputs, sizes, count)


class OutcomeEngine(ShiftEngine):
    """Adds what is read from bitstrings to the Pauli strings' part of a task."""

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Return numbers shaped (rows, outputs, the value and then the derivatives)."""
        found = super().evaluate(rows, outputs)
        values, errors, is_run = found.value, found.std_error, np.zeros(found.value.shape, bool)
        shots, circuits = found.shots, found.circuits
        for measurement, plan in self._outcome_plans(rows, outputs, self.shots):
            means, own_errors = self._combined(measurement, plan, values.shape)
            values, errors = values + means, np.hypot(errors, own_errors)
            is_read = measurement.reach(self.task.num_outputs) > 0
            is_run[np.ix_(np.arange(len(rows)), is_read, plan.table.output)] = True
            shots += len(plan.batch) * (plan.batch.shots or 0)
            circuits += len(plan.batch)
        kind = np.where(is_run & (self.shots is not None), ESTIMATE, found.kind)
        return Estimate(values, errors, shots, circuits, kind if len(rows) else EXACT, self.method)

    def sample(self, rows: Array, shots: int, rng: np.random.Generator) -> Array:
        """Return the bits of some shots of each row, shaped (rows, shots, qubits)."""
        (measurement,) = self._measurements
        found = np.empty((len(rows), shots, len(measurement.order)), bool)
        batch = measurement.circuit.plan(
            rows, wanted_numbers(self.task, Outputs.VALUES), None, 1
        ).batch
        for runs, outcomes, counts in self.executor.outcomes(replace(batch, shots=shots)):
            own = measurement.bits_of(outcomes, measurement.order)
            for run, row in zip(runs, counts, strict=True):
                found[run] = own[rng.permutation(np.arange(len(outcomes)).repeat(row))]
        return found

    def batches(self, rows: Array, outputs: Outputs, shots: int | None) -> Iterator[list[Batch]]:
        """Yield what is run together."""
        yield from super().batches(rows, outputs, shots)
        yield [plan.batch for _, plan in self._outcome_plans(rows, outputs, shots)]

    def _outcome_plans(
        self, rows: Array, outputs: Outputs, shots: int | None
    ) -> Iterator[tuple[_Measurement, Plan]]:
        wanted = wanted_numbers(self.task, outputs)
        for measurement in self._measurements if len(rows) else ():
            plan = measurement.circuit.plan(rows, wanted, shots, self.executor.shot_multiple)
            if len(plan.batch):
                yield measurement, plan

    def _combined(
        self, measurement: _Measurement, plan: Plan, shape: tuple[int, ...]
    ) -> tuple[Array, Array]:
        """Run a plan, and return its numbers and their errors."""
        rows, count, numbers = shape
        batch, shots = plan.batch, plan.batch.shots
        check_size("The shifted circuits' outputs", (len(batch), count))
        means, variances = np.zeros((2, count, len(batch)))
        for runs, outcomes, counts in self.executor.outcomes(batch):
            shares, values = counts / (shots or 1), measurement.outputs_at(outcomes, count)
            means[:, runs] = (shares @ values).T
            if shots is not None:
                squares = (shares @ values.power(2)).T
                variances[:, runs] = (squares - means[:, runs] ** 2).clip(0) / (shots - 1)
        # To the table, each output is one more copy of the rows.
        table = plan.table
        table = replace(
            table,
            weights=np.tile(table.weights, (count, 1)),
            repeats=np.tile(table.repeats, (count, 1)),
        )
        reach = measurement.reach(count).repeat(len(batch))
        found = table.combine(Readout(means.ravel(), np.sqrt(variances).ravel(), reach), numbers)
        first, second = (part.reshape(count, rows, numbers).swapaxes(0, 1) for part in found)
        return first, second

    @cached_property
    def _measurements(self) -> list[_Measurement]:
        """Diagonal projectors share one measurement, and any other has its own."""
        task = self.task
        if task.qubits is not None:
            qubits = sorted(task.qubits)
            return [_Measurement(self._measuring(task.ir, qubits), qubits, [], task.qubits)]
        terms = [(k, term) for k, own in enumerate(task.observables) for term in projectors_of(own)]
        groups = [(task.ir, [(k, term) for k, term in terms if term.is_diagonal])]
        for output, term in terms:
            if not term.is_diagonal:
                groups.append((_in_basis_of(term, task.ir), [(output, _made_diagonal(term))]))
        measurements = []
        for ir, own in groups:
            if qubits := measured_by(term for _, term in own):
                measurements.append(_Measurement(self._measuring(ir, qubits), qubits, own))
        return measurements

    def _measuring(self, ir: CircuitIR, qubits: list[int]) -> Circuit:
        """Compile the light cone of Z on some qubits."""
        (part,) = self.executor.compile(ir, PauliSum({(0, mask_of(qubits)): 1.0}, ir.num_qubits))
        return Circuit(*part)


def _in_basis_of(term: ProjectorTerm, ir: CircuitIR) -> CircuitIR:
    """Return the circuit, followed by the gates that take the term to 0…0 and a string of Z."""
    turning = [FixedGate(STANDARD_GATES[name], qubits) for name, qubits, _ in into_z(term.string)]
    return followed_by(ir, [*term.undoing(ir.num_qubits), *turning])


def _made_diagonal(term: ProjectorTerm) -> ProjectorTerm:
    return replace(term, state=term.state.with_steps([]), string=(0, support(term.string)))
