"""One call on an IBM device: its steps are replayed from the journal, or else sent as jobs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from qiskit_liegen.devices.compiling.target import widened
from qiskit_liegen.devices.device import DeviceExecutor
from qiskit_liegen.devices.ibm.held import Held, missing_shots, readout_of, tallies_of
from qiskit_liegen.devices.ibm.jobs import KEPT, TIMED_OUT, logger
from qiskit_liegen.devices.ibm.journal import (
    CANCELLED,
    DONE,
    FAILED,
    LOST,
    UNSENT,
    Call,
    CallStep,
    Job,
)
from qiskit_liegen.devices.ibm.sending import Pub, Sender
from qiskit_liegen.devices.prices.packing import Load, Packer
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.shifts.batch import Batch
from qiskit_liegen.shifts.readout import Readout, Tally
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import BackendError, LiegenError

_CHECKSUM_TOLERANCE = 1e-7
"""Checksums of one plan may differ by this share, since machines round differently."""


class Detached(LiegenError):
    """The jobs are submitted, and the caller chose not to wait for them."""


class JobEndedError(BackendError):
    """A job failed, was cancelled or ran out of time."""


class IBMExecutor(DeviceExecutor):
    """Each `run` is one step of the call, so a fit's steps replay in order.

    Args:
        pool: If given, pubs are left here for the caller to send, together with other calls'.
    """

    def __init__(
        self, sender: Sender, call: Call, *, keep_layers: bool, wait: bool, pool: list[Pub] | None
    ) -> None:
        target = sender.jobs.service.ask("load the device", lambda: sender.backend.target)
        super().__init__(target, sender.mitigation, keep_layers=keep_layers)
        self.sender, self.jobs, self.call = sender, sender.jobs, call
        self.wait, self.pool = wait, pool
        self.layouts, self.step = call.layouts, 0
        # A job that ran out of time would do so again, at any later step too. So each slowdown
        # that proved too small doubles the estimate.
        self.outrun_slowdowns: set[int] = set()

    def authorise(self, price_at: Callable[[int], Cost], shots: int | None, steps: int) -> None:
        """Refuse the call before its first job, unless the budget and the quota cover all of it."""
        for job in self.jobs.journal.jobs(call=self.call.id, state=UNSENT):
            if job.unanswered:
                self.jobs.attach(job)
        covered = self.jobs.journal.covered([self.call])
        shots = self.shots_for(shots) or 0
        self.sender.budget.check(price_at, shots, steps=steps, covered=covered)
        if not covered and (cost := price_at(shots)).jobs:
            self.jobs.service.check_quota(self.sender.instance, cost.qpu_seconds)

    def run(self, batches: Sequence[Batch]) -> list[Readout]:
        """Run the batches on the Estimator."""
        jobs = self._finished_jobs(batches)
        return [readout_of(batch, self._held(jobs, k)) for k, batch in enumerate(batches)]

    def outcomes(self, batches: Sequence[Batch]) -> list[Iterable[Tally]]:
        """Run the batches on the Sampler."""
        jobs = self._finished_jobs(batches)
        return [tallies_of(batch, self._held(jobs, k)) for k, batch in enumerate(batches)]

    def _finished_jobs(self, batches: Sequence[Batch]) -> list[Job]:
        """Attach to this step's jobs, send what they do not cover, and wait for all."""
        step = CallStep(self.call.id, self.step, _checksum(batches))
        self.step += 1
        earlier = self.jobs.journal.holding(self.call, step.step)
        self._check_results([job for job, _ in earlier if job.tag in self.sender.ended])
        jobs = self._usable(step, earlier, sum(batch.shots or 0 for batch in batches))
        self.outrun_slowdowns |= _timed_out_slowdowns([job for job, _ in earlier])
        slowdown = 2 ** len(self.outrun_slowdowns)
        if pubs := self._missing(step, batches, jobs, Packer(self.mitigation, slowdown)):
            self.call.device, self.call.instance = self.sender.backend.name, self.sender.instance
            self.jobs.journal.save(self.call)
            if self.pool is not None and slowdown == 1:
                self.pool += pubs
                raise Detached
            jobs += self.sender.send(pubs, slowdown)
        for job in jobs:
            if job.is_open:
                self.jobs.settle(job, wait=self.wait)
        for job, _ in earlier:
            if job.unanswered and job.state == UNSENT:
                self.jobs.update(job)
        jobs = list(map(self._or_its_duplicate, jobs))
        self._check_results(jobs)
        if any(job.is_open for job in jobs):
            raise Detached
        return jobs

    def _check_results(self, jobs: Sequence[Job]) -> None:
        """Raise if a job has ended without a result."""
        if ended := [job for job in jobs if job.state != DONE and not job.is_open]:
            self.sender.ended.update(job.tag for job in ended)
            raise JobEndedError(f"Job {ended[0].job_id} {ended[0].error}. {KEPT}")

    def _or_its_duplicate(self, job: Job) -> Job:
        """Return a finished duplicate in the place of a job that gave no result."""
        if job.state not in (FAILED, CANCELLED, LOST):
            return job
        return next(iter(self.jobs.journal.jobs(duplicate_of=job.tag, state=DONE)), job)

    def _usable(
        self, step: CallStep, earlier: Sequence[tuple[Job, float]], shots: int
    ) -> list[Job]:
        """Return the earlier jobs that have given, or may still give, a result for this step."""
        usable = []
        for job, checksum in earlier:
            if job.is_open and job.job_id is None:
                self.jobs.settle(job, wait=False)
            elif job.state == UNSENT and job.unanswered:
                self.jobs.attach(job)
            job = self._or_its_duplicate(job)
            if job.state != DONE and not job.is_open:
                continue
            check_same_plan(checksum - shots, step.checksum - shots, [job])
            self.announce(job, step.step)
            usable.append(job)
        return usable

    def announce(self, job: Job, step: int) -> None:
        """Say that an earlier job is used: always if it is open, and else once for the call."""
        if job.is_open or step == 0:
            verb = "Attaching to" if job.is_open else "Replaying from"
            logger.warning("%s job %s on %s, of %s.", verb, job.job_id, job.device, job.created)

    def _held(self, jobs: Sequence[Job], batch: int) -> list[Held]:
        """Return this call's records for a batch."""
        return [
            Held(job, place)
            for job in jobs
            for place, pub in enumerate(job.pubs)
            if pub["batch"] == batch and pub.get("call", job.call) == self.call.id
        ]

    def _missing(
        self, step: CallStep, batches: Sequence[Batch], jobs: Sequence[Job], packer: Packer
    ) -> list[Pub]:
        """Compile the runs, or the part of their shots, that no job holds."""
        pubs = []
        for index, batch in enumerate(batches):
            needed = missing_shots(batch, self._held(jobs, index))
            if not len(runs := np.flatnonzero(needed.any(axis=0))):
                continue
            placement = self.placement(batch)
            for compiled in placement.compiled(batch.angles(runs)):
                circuit = widened(compiled.circuit, placement.qubits, self.target)
                ends, own_runs = [placement.qubits[q] for q in compiled.ends], runs[compiled.runs]
                pub = partial(Pub, step, index, circuit, batch.measured.bases, ends, own_runs)
                measured = Load.of(compiled.circuit, placement.target, self.mitigation)
                for rows, shots in _rows(needed[:, own_runs], batch.split.unit):
                    load = measured.for_batch(batch, len(rows), shots)
                    for part in packer.shot_parts(load):
                        share = part / (batch.shots or 1)
                        pubs.append(pub(compiled.angles, rows, replace(load, shots=part), share))
        return pubs


def _timed_out_slowdowns(jobs: Sequence[Job]) -> set[int]:
    timed_out = (job for job in jobs if (job.error or "").startswith(TIMED_OUT))
    return {pub.get("slowdown", 1) for job in timed_out for pub in job.pubs}


def _rows(needed: Array, unit: int) -> Iterator[tuple[Array, int]]:
    """Yield rows of a basis and a run, and their shots, that add up to what each pair needs."""
    repeats, rests = np.divmod(needed, unit)
    if repeats.any():
        yield np.argwhere(repeats).repeat(repeats[repeats > 0], axis=0), unit
    for rest in np.unique(rests[rests > 0]).tolist():
        yield np.argwhere(rests == rest), rest


def check_same_plan(stored: float, wanted: float, jobs: Sequence[Job]) -> None:
    """Refuse to take the result of some jobs for other work than they did.

    The wanted shots are to be taken off both checksums, since many would widen the tolerance.
    """
    if not np.isclose(stored, wanted, rtol=_CHECKSUM_TOLERANCE):
        name = "".join(f" {job.job_id}" for job in jobs[:1])
        raise BackendError(
            f"The journal's job{name} was planned differently, by another version or by an "
            "optimiser whose own randomness has no seed. See it with `liegen jobs show`, or "
            "measure anew under another run=."
        )


def rows_checksum(rows: Array) -> float:
    """Return a number that changes with rows of values and their order, but not with round-off."""
    return _in_order(rows @ _column_weights(rows.shape[1]))


def _column_weights(count: int) -> Array:
    return np.sqrt(np.arange(2, 2 + count))


def _in_order(sums: Array) -> float:
    return float(np.sqrt(np.arange(1, 1 + len(sums))) @ (2 + np.sin(sums)))


def _checksum(batches: Sequence[Batch]) -> float:
    """Return such a number for a step's runs and their shots."""
    total = 0.0
    for batch in batches:
        weights = _column_weights(batch.base.shape[1])
        rows = (batch.base @ weights)[batch.row] + (batch.shifts @ weights)[batch.shift]
        total += (batch.shots or 0) + _in_order(rows)
    return float(total)
