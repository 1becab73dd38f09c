"""Parameter shifts for outputs that are functions of a measured bitstring.

Those are probabilities and projectors. A probability is an expectation value, so the same shift
rules hold, and one run of a circuit serves all its outcomes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.from_qiskit.standard import STANDARD_GATES
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate
from qiskit_liegen.circuits.observables import ProjectorTerm, as_strings, measured_by, projectors_of
from qiskit_liegen.circuits.states import followed_by
from qiskit_liegen.circuits.synthesis.gate_lists import into_z
from qiskit_liegen.circuits.synthesis.template import Template
from qiskit_liegen.engines.engine import Engine, Outputs, Task
from qiskit_liegen.engines.marginals import by_pauli_strings
from qiskit_liegen.operators.pauli.strings import bits, mask_of, support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Batch, Measured
from qiskit_liegen.shifts.circuit import Circuit, Plan
from qiskit_liegen.shifts.engine import ShiftEngine
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.readout import Readout, Tally
from qiskit_liegen.support.arguments import Array, check_size
from qiskit_liegen.support.errors import InputError


def shift_engine(task: Task, executor: Executor, shots: int | None) -> Engine:
    """Return the engine that runs a task by parameter shifts on an executor."""
    if executor.gives_outcomes:
        return OutcomeEngine(task, executor, shots)
    return by_pauli_strings(_in_strings(task), partial(ShiftEngine, executor=executor, shots=shots))


def _in_strings(task: Task) -> Task:
    return replace(task, observables=list(map(as_strings, task.observables)))


@dataclass(frozen=True, eq=False)
class _OutcomeCircuit(Circuit):
    """A circuit whose qubits are measured, and the outputs that are read from the outcome.

    Attributes:
        qubits: The measured qubits of the task's circuit, ascending, as an outcome has them.
        terms: For each output, its projectors, made diagonal. Without any, the outputs are the
            probabilities of the outcomes on `order`.
    """

    qubits: list[int]
    terms: list[list[ProjectorTerm]]
    order: tuple[int, ...] = ()

    def bits_of(self, tally: Tally, qubits: Iterable[int]) -> Array:
        """Return the bits that the outcomes have on some of the qubits."""
        return tally.bits[:, [self.qubits.index(qubit) for qubit in qubits]]

    def readout(self, batch: Batch, tallies: Iterable[Tally]) -> Readout:
        """Return each output's mean in each run."""
        count = len(self.terms) or 1 << len(self.order)
        check_size("The shifted circuits' outputs", (len(batch), count))
        sums, squares = np.zeros((2, len(batch), count))
        shots = np.zeros(len(batch))
        for tally in tallies:
            values, runs = self._outputs_at(tally), tally.runs[tally.owners]
            np.add.at(sums, runs, (tally.counts @ values).toarray())
            np.add.at(squares, runs, (tally.counts @ values.power(2)).toarray())
            shots[tally.runs] += tally.shots
        means = sums.T / shots
        if batch.shots is None:
            return Readout(means, np.zeros(means.shape), np.zeros(means.shape))
        variances = (squares.T / shots - means**2).clip(0) / (shots - 1)
        return Readout(means, variances, np.ones(means.shape) / shots, shots=int(shots.sum()))

    def _outputs_at(self, tally: Tally) -> csr_array:
        """Return what each outcome counts for each output, whose range is scaled to 1."""
        count = len(tally.bits)
        if not self.terms:
            places = self.bits_of(tally, self.order) @ (1 << np.arange(len(self.order)))
            shape = count, 1 << len(self.order)
            return csr_array((np.ones(count), (np.arange(count), places)), shape)
        values = np.zeros((count, len(self.terms)))
        for output, terms in enumerate(self.terms):
            for term in terms:
                wanted = [(term.outcome or 0) >> k & 1 for k in range(len(term.qubits))]
                is_hit = (self.bits_of(tally, term.qubits) == wanted).all(axis=1)
                parity = self.bits_of(tally, bits(term.string[1])).sum(axis=1)
                values[:, output] += term.coefficient * is_hit * (-1.0) ** parity
        return csr_array(values / self.scales)


class OutcomeEngine(ShiftEngine):
    """Adds what is read from bitstrings to the Pauli strings' part of a task."""

    def __init__(self, task: Task, executor: Executor, shots: int | None = None) -> None:
        if executor.must_mitigate and task.qubits is not None:
            raise InputError(
                "Error mitigation applies to expectation values, and not to bitstrings or their "
                "probabilities; leave resilience_level out, or set it to 0."
            )
        super().__init__(_in_strings(task) if executor.must_mitigate else task, executor, shots)

    def sample(self, rows: Array, shots: int, rng: np.random.Generator) -> Array:
        """Return the bits of some shots of each row, shaped (rows, shots, qubits)."""
        *_, plans = self.plans(rows, Outputs.VALUES, self.shots)
        drawn: list[list[Array]] = [[] for _ in rows]
        for plan, tallies in zip(plans, self._outcomes(plans), strict=True):
            assert isinstance(plan.circuit, _OutcomeCircuit)
            for tally in tallies:
                own, counts = plan.circuit.bits_of(tally, plan.circuit.order), tally.counts
                for k, run in enumerate(tally.runs[tally.owners].tolist()):
                    entries = slice(*counts.indptr[k : k + 2])
                    drawn[run].append(own[counts.indices[entries].repeat(counts.data[entries])])
        # A backend may have rounded the shots up.
        found = [rng.permutation(np.concatenate(parts))[:shots] for parts in drawn]
        return np.array(found, bool).reshape(len(rows), shots, len(self.task.qubits or ()))

    def _outcomes(self, plans: Sequence[Plan]) -> list[Iterable[Tally]]:
        return self.executor.outcomes([plan.batch for plan in plans])

    def _read(self, plans: Sequence[Plan]) -> list[Readout]:
        circuits = [plan.circuit for plan in plans if isinstance(plan.circuit, _OutcomeCircuit)]
        if not circuits:
            return super()._read(plans)
        found = zip(circuits, plans, self._outcomes(plans), strict=True)
        return [circuit.readout(plan.batch, tallies) for circuit, plan, tallies in found]

    def _compile(self) -> list[list[Circuit]]:
        """Add the measurements of bitstrings, which diagonal projectors share."""
        task = self.task
        if task.qubits is not None:
            qubits = sorted(task.qubits)
            measuring = self._measuring(task.ir, qubits)
            return [[_OutcomeCircuit(*measuring, slice(None), np.ones(1), qubits, [], task.qubits)]]
        diagonal: dict[int, list[ProjectorTerm]] = {}
        others = []
        for output, observable in enumerate(task.observables):
            for term in projectors_of(observable):
                if term.is_diagonal:
                    diagonal.setdefault(output, []).append(term)
                else:
                    others.append((_in_basis_of(term, task.ir), {output: [_made_diagonal(term)]}))
        groups = [(task.ir, diagonal)] * bool(diagonal) + others
        circuits = [self._of_projectors(ir, terms) for ir, terms in groups]
        return super()._compile() + [circuits] * bool(circuits)

    def _of_projectors(self, ir: CircuitIR, terms: dict[int, list[ProjectorTerm]]) -> Circuit:
        qubits = measured_by(chain.from_iterable(terms.values()))
        ranges = [
            sum(abs(term.coefficient) * (1 + bool(term.string[1])) for term in own)
            for own in terms.values()
        ]
        measuring = self._measuring(ir, qubits)
        return _OutcomeCircuit(*measuring, list(terms), np.array(ranges), qubits, [*terms.values()])

    def _measuring(self, ir: CircuitIR, qubits: list[int]) -> tuple[Template, Measured]:
        """Compile the light cone of Z on some qubits."""
        parity = PauliSum({(0, mask_of(qubits)): 1.0}, ir.num_qubits)
        ((template, string),) = self.executor.compile(ir, parity)
        return template, Measured(string, ())


def _in_basis_of(term: ProjectorTerm, ir: CircuitIR) -> CircuitIR:
    """Return the circuit, followed by the gates that take the term to 0…0 and a string of Z."""
    turning = [FixedGate(STANDARD_GATES[name], qubits) for name, qubits, _ in into_z(term.string)]
    return followed_by(ir, [*term.undoing(ir.num_qubits), *turning])


def _made_diagonal(term: ProjectorTerm) -> ProjectorTerm:
    return replace(term, state=term.state.with_steps([]), string=(0, support(term.string)))
