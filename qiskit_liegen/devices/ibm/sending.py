"""From compiled circuits to jobs: packed, covered by the budget, recorded, and sent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from qiskit import QuantumCircuit

from qiskit_liegen.devices.ibm.client import instance_of
from qiskit_liegen.devices.ibm.jobs import Jobs, logger
from qiskit_liegen.devices.ibm.journal import CallStep, Job, PubRecord
from qiskit_liegen.devices.ibm.options import Mitigation
from qiskit_liegen.devices.ibm.results import WORST_READOUT
from qiskit_liegen.devices.prices.budget import Budget
from qiskit_liegen.devices.prices.packing import JobPlan, Load, Packer
from qiskit_liegen.devices.pubs import make_pub, precision_for
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.operators.pauli.strings import bits
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Pub:
    """A circuit on the whole device, measured in one basis, for some runs of a step's batch.

    Attributes:
        share: Its part of those runs' shots, which is below 1 if they are spread over several jobs.
    """

    step: CallStep
    batch: int
    basis: int
    circuit: QuantumCircuit
    observable: PauliSum
    angles: Array
    runs: Array
    load: Load
    share: float

    @property
    def scale(self) -> float:
        """The largest coefficient, which is sent as 1, since the client drops small ones."""
        return max(map(abs, self.observable.terms.values()))


@dataclass(frozen=True, eq=False)
class Sender:
    """Sends pubs to one device.

    Attributes:
        mode: Returns the backend, or the batch, that the client's Estimator runs on.
        ended: The tags of the jobs that were seen to end without a result. Other calls may share
            such a job, and nothing is sent in its place until the caller asks again.
    """

    backend: Any
    mitigation: Mitigation
    jobs: Jobs
    budget: Budget
    mode: Callable[[], Any]
    ended: set[str] = field(default_factory=set)

    @property
    def instance(self) -> str:
        """The CRN of the instance that is billed."""
        return instance_of(self.backend)

    def send(self, pubs: Sequence[Pub], slowdown: int = 1) -> list[Job]:
        """Send the pubs in as few jobs as they fit, if the budget and the quota cover them all."""
        if not (plans := Packer(self.mitigation, slowdown).jobs([pub.load for pub in pubs])):
            return []
        total = sum((plan.cost for plan in plans), Cost())
        self.budget.require(total.reserved_seconds)
        self.jobs.service.check_quota(self.instance, total.qpu_seconds)
        return [
            self._send_one(plan, [(pubs[k], rows) for k, rows in plan.pieces], slowdown)
            for plan in plans
        ]

    def _send_one(self, plan: JobPlan, pieces: list[tuple[Pub, slice]], slowdown: int) -> Job:
        from qiskit_ibm_runtime import Estimator

        holds = list(dict.fromkeys(pub.step for pub, _ in pieces))
        job = Job(
            call=holds[0].call,
            step=holds[0].step,
            checksum=holds[0].checksum,
            device=self.backend.name,
            shots=plan.shots,
            estimated=plan.seconds,
            reserved=plan.cost.reserved_seconds,
            pubs=[self._record(pub, rows, slowdown) for pub, rows in pieces],
            instance=self.instance,
        )
        self.budget.require(job.reserved)  # An earlier job may have had a duplicate.
        options = self.mitigation.for_job(job.tag, job.reserved)
        estimator = self.jobs.service.once(
            "submit a job", partial(Estimator, self.mode(), options), math.inf
        )
        check_not_a_session(estimator.mode)
        precision = precision_for(pieces[0][0].load.shots)
        sent = [
            make_pub(pub.circuit, pub.observable * (1 / pub.scale), pub.angles[rows], precision)
            for pub, rows in pieces
        ]
        self.jobs.submit(job, holds, partial(estimator.run, sent), self.budget)
        logger.info("Submitted job %s to %s.", job.job_id, job.device)
        return job

    def _record(self, pub: Pub, rows: slice, slowdown: int) -> PubRecord:
        """Return what reading the pub's result takes, so that any process can do it."""
        run = self.mitigation.executions(pub.load.shots)
        terms = [(list(bits(x | z)), c) for (x, z), c in pub.observable.terms.items()]
        readout = self.backend.target["measure"]

        def calibration_variance(qubit: int) -> float:
            """Return that of ln(1 − 2p) for one shot, over 4."""
            chance = min(getattr(readout.get((qubit,)), "error", 0) or 0, WORST_READOUT)
            return chance * (1 - chance) / (1 - 2 * chance) ** 2

        flips = max(sum(map(calibration_variance, qubits)) for qubits, _ in terms)
        return {
            "call": pub.step.call,
            "batch": pub.batch,
            "basis": pub.basis,
            "runs": pub.runs[rows].tolist(),
            "share": pub.share,
            "terms": terms,
            "scale": pub.scale,
            "shots": run.for_a_row,
            "randomizations": run.randomizations,
            "extrapolation": self.mitigation.extrapolation(),
            # The readout errors are learnt from finite shots, which scales all the values alike.
            "scale_error": 2 * (flips / run.calibration) ** 0.5 if run.calibration else 0.0,
            "slowdown": slowdown,
        }


def check_not_a_session(mode: Any) -> None:
    """Refuse a session, whose bill no limit on its jobs can cap."""
    from qiskit_ibm_runtime import Batch, Session

    if isinstance(mode, Session) and not isinstance(mode, Batch):
        raise InputError(
            "A session is billed by the clock, idle time included, so max_qpu_seconds cannot be "
            "kept in one; use a Batch, or the backend alone. Nothing was submitted."
        )
