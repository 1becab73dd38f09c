"""A call's evaluations on an IBM device, each stored as it returns and replayed from there.

A replay needs neither shift rules nor a compiler, so no later change to them can alter it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qiskit_liegen.devices.ibm.executor import IBMExecutor, check_same_plan, rows_checksum
from qiskit_liegen.devices.ibm.journal import DONE, Result
from qiskit_liegen.engines.engine import Evaluations, Outputs, Task
from qiskit_liegen.shifts.outcomes import OutcomeEngine
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, Estimate

_CHOICE = -1
"""The number under which a call's initial parameters or shots are stored, before its results."""

_FIRST_WITH_SHARED_SHOTS = 3


@dataclass
class _Progress:
    """How far a call has come. The engine's copies with more shots share it.

    Attributes:
        unauthorised: The call's plan and its steps, until the budget has been asked about them.
    """

    evaluations: int = 0
    unauthorised: tuple["JournalledEngine", Sequence[Evaluations], int] | None = None


class JournalledEngine(OutcomeEngine):
    """Parameter shifts on a device, for the evaluations that the journal does not hold yet."""

    executor: IBMExecutor

    def __init__(self, task: Task, executor: IBMExecutor, shots: int | None) -> None:
        super().__init__(task, executor, shots)
        self._journal, self._call = executor.jobs.journal, executor.call
        self._progress = _Progress()
        # The steps of an earlier version's call are numbered with one for each observable.
        self.shares_shots = self._call.version >= _FIRST_WITH_SHARED_SHOTS

    def authorise(self, plan: Sequence[Evaluations], steps: int = 1) -> None:
        """Note the plan. The budget is asked before anything is sent, so a replay costs nothing."""
        self._progress.unauthorised = self, plan, steps

    def evaluate(self, rows: Array, outputs: Outputs) -> Estimate:
        """Return the stored result of the call's next evaluation, or else measure and store it."""
        progress, executor = self._progress, self.executor
        number = progress.evaluations
        progress.evaluations += 1
        checksum = (self.shots or 0) + outputs.value + rows_checksum(rows)
        for stored in self._journal.results(call=self._call.id, number=number):
            return self._replayed(stored, checksum, self.task.shape(len(rows), outputs))
        self._ask_the_budget()
        found = super().evaluate(rows, outputs)
        numbers = [part.ravel().tolist() for part in (found.value, found.std_error, found.is_exact)]
        totals = found.shots, found.circuits
        self._journal.save(Result(self._call.id, number, checksum, executor.step, numbers, *totals))
        return found

    def sample(self, rows: Array, shots: int, rng: np.random.Generator) -> Array:
        """Return bitstrings. They are stored with their jobs, and replay from those."""
        self._ask_the_budget()
        return super().sample(rows, shots, rng)

    def _ask_the_budget(self) -> None:
        if self._progress.unauthorised is not None:
            OutcomeEngine.authorise(*self._progress.unauthorised)
            self._progress.unauthorised = None

    def remembered(self, choose: Callable[[], list[Any]]) -> list[Any]:
        """Return the stored choice, since choosing again could end elsewhere."""
        for stored in self._journal.results(call=self._call.id, number=_CHOICE):
            return stored.numbers
        chosen = choose()
        self._journal.save(Result(self._call.id, _CHOICE, 0.0, 0, chosen, 0, 0))
        return chosen

    def _replayed(self, stored: Result, checksum: float, shape: tuple[int, ...]) -> Estimate:
        executor = self.executor
        jobs = [job for job, _ in self._journal.holding(self._call, executor.step)]
        for job in (job for job in jobs if job.state == DONE):
            executor.announce(job, executor.step)
        shots = self.shots or 0
        check_same_plan(stored.checksum - shots, checksum - shots, jobs)
        executor.step = stored.next_step
        value, std_error, is_exact = (np.reshape(part, shape) for part in stored.numbers)
        kind = np.where(is_exact, EXACT, ESTIMATE)
        return Estimate(value, std_error, stored.shots, stored.circuits, kind, self.method)
