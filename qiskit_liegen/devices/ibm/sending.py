"""From compiled circuits to jobs: packed, covered by the budget, recorded, and sent."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qiskit_liegen.devices.ibm.client import instance_of
from qiskit_liegen.devices.ibm.jobs import Jobs, logger
from qiskit_liegen.devices.ibm.journal import CallStep, Job, PubRecord
from qiskit_liegen.devices.ibm.options import Mitigation, of_sampler
from qiskit_liegen.devices.ibm.service import RequestError
from qiskit_liegen.devices.prices.budget import Budget
from qiskit_liegen.devices.prices.packing import JobPlan, Load, Packer
from qiskit_liegen.devices.pubs import make_pub, precision_for
from qiskit_liegen.devices.simulators.sampling import with_measurements
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.operators.pauli.strings import bits, moved
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Basis
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

_JOBS_IN_A_BATCH = 20
"""So many take four minutes to submit, and on the Open Plan a batch lives for ten."""


@dataclass(frozen=True, eq=False)
class Pub:
    """A circuit on the whole device, with rows that each measure one run of a batch in one basis.

    Attributes:
        bases: The batch's bases, with the template's qubit q on the device's `ends[q]`.
        angles: The circuit's parameter values for each of `runs`.
        rows: For each row, its basis and its place in `runs`. They ascend.
        share: A row's shots, over those of a run in the average basis.
    """

    step: CallStep
    batch: int
    circuit: QuantumCircuit
    bases: Sequence[Basis]
    ends: list[int]
    runs: Array
    angles: Array
    rows: Array
    load: Load
    share: float

    def for_estimator(self, piece: slice) -> Any:
        """Ask for the string of each row's whole basis. The terms are read from its bits."""
        width, (bases, places) = self.circuit.num_qubits, self.rows[piece].T
        strings = [PauliSum({moved(own.letters, self.ends): 1.0}, width) for own in self.bases]
        observables = [strings[index] for index in bases]
        return make_pub(
            self.circuit, observables, self.angles[places], precision_for(self.load.shots)
        )

    def for_sampler(self, piece: slice) -> Any:
        """Ask for the bitstrings of the only basis."""
        (basis,), angles = self.bases, self.angles[self.rows[piece, 1]]
        circuit, qubits = self.circuit.copy(), [self.ends[qubit] for qubit in basis.qubits]
        if not circuit.num_parameters:  # The client would run just one row. RZ takes no time.
            circuit.rz(Parameter("unused"), qubits[0])
            angles = np.zeros((len(angles), 1))
        return with_measurements(circuit, qubits), angles, self.load.shots

    def records(
        self, piece: slice, place: int, options: Mitigation, slowdown: int
    ) -> Iterator[PubRecord]:
        """Yield what reading the rows takes, so that any process can do it."""
        bases, places = self.rows[piece].T
        for index, start in zip(*np.unique(bases, return_index=True), strict=True):
            own, repeats = np.unique(places[bases == index], return_counts=True)
            parts = {
                output: [
                    ([self.ends[q] for q in bits(x | z)], c) for (x, z), c in part.terms.items()
                ]
                for output, part in self.bases[index].terms.items()
            }
            for output, terms in (parts or {0: []}).items():
                yield {
                    "call": self.step.call,
                    "batch": self.batch,
                    "basis": int(index),
                    "output": output,
                    "pub": place,
                    "start": int(start),
                    "runs": self.runs[own].tolist(),
                    "repeats": repeats.tolist(),
                    "share": self.share,
                    "terms": terms,
                    "shots": options.executions(self.load.shots).for_a_row,
                    "extrapolation": options.extrapolation.weights.tolist(),
                    "slowdown": slowdown,
                }


@dataclass(frozen=True, eq=False)
class Sender:
    """Sends pubs to one device.

    Attributes:
        mode: Gives the backend, or a batch that is open for a while, for the client to run on.
        ended: The tags of the jobs that were seen to end without a result. Other calls may share
            such a job, and nothing is sent in its place until the caller asks again.
    """

    backend: Any
    mitigation: Mitigation
    jobs: Jobs
    budget: Budget
    mode: Callable[[], AbstractContextManager[Any]]
    ended: set[str] = field(default_factory=set)

    @property
    def instance(self) -> str:
        """The CRN of the instance that is billed."""
        return instance_of(self.backend)

    def send(self, pubs: Sequence[Pub], slowdown: int = 1) -> list[Job]:
        """Send the pubs in as few jobs as they fit, if the budget and the quota cover them all."""
        packer = Packer(self.mitigation, slowdown)
        if not (plans := packer.jobs([pub.load for pub in pubs])):
            return []
        total = sum((plan.cost for plan in plans), Cost())
        self.budget.require(total.reserved_seconds)
        self.jobs.service.check_quota(self.instance, total.qpu_seconds)
        jobs: list[Job] = []
        while len(jobs) < len(plans):
            with self.mode() as mode:
                for sent, plan in enumerate(plans[len(jobs) :][:_JOBS_IN_A_BATCH]):
                    try:
                        jobs.append(self._send_one(plan, pubs, packer, mode))
                    except RequestError as error:
                        # A batch that has taken jobs may have expired since, so try a new one.
                        if not sent or error.may_pass:
                            raise
                        break
        return jobs

    def _send_one(self, plan: JobPlan, pubs: Sequence[Pub], packer: Packer, mode: Any) -> Job:
        from qiskit_ibm_runtime import Estimator, Sampler

        pieces = [(pubs[index], rows) for index, rows in plan.pieces]
        load, holds = pieces[0][0].load, list(dict.fromkeys(pub.step for pub, _ in pieces))
        chosen = packer.options_for(load)
        job = Job(
            call=holds[0].call,
            step=holds[0].step,
            checksum=holds[0].checksum,
            device=self.backend.name,
            shots=plan.shots,
            estimated=plan.seconds,
            reserved=plan.cost.reserved_seconds,
            pubs=[
                record
                for place, (pub, rows) in enumerate(pieces)
                for record in pub.records(rows, place, chosen, packer.slowdown)
            ],
            instance=self.instance,
        )
        self.budget.require(job.reserved)  # An earlier job may have had a duplicate.
        options = chosen.for_job(job.tag, job.reserved, load.shots, plan.calibration)
        if load.is_sampled:
            make = partial(Sampler, mode, of_sampler(options))
            sent = [pub.for_sampler(rows) for pub, rows in pieces]
        else:
            make = partial(Estimator, mode, options)
            sent = [pub.for_estimator(rows) for pub, rows in pieces]
        primitive = self.jobs.service.once("submit a job", make, math.inf)
        check_not_a_session(primitive.mode)
        self.jobs.submit(job, holds, partial(primitive.run, sent), self.budget)
        logger.info("Submitted job %s to %s.", job.job_id, job.device)
        return job


def check_not_a_session(mode: Any) -> None:
    """Refuse a session, whose bill no limit on its jobs can cap."""
    from qiskit_ibm_runtime import Batch, Session

    if isinstance(mode, Session) and not isinstance(mode, Batch):
        raise InputError(
            "A session is billed by the clock, idle time included, so max_qpu_seconds cannot be "
            "kept in one; use a Batch, or the backend alone. Nothing was submitted."
        )
