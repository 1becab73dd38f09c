"""Cutting work into jobs that fit IBM's limits, each with its price."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.transpiler import Target

from qiskit_liegen.devices.ibm.client import encoded_bytes
from qiskit_liegen.devices.ibm.options import Executions, Mitigation
from qiskit_liegen.devices.prices.budget import MARGIN, SECONDS_FOR_A_JOB, reservation
from qiskit_liegen.devices.pubs import make_pub
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.batch import Batch
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_JOB_BYTES, MAX_JOB_SECONDS, MAX_JOB_SHOTS, MAX_JOBS

# Upper bounds on the sizes in a job's request. Those of a circuit include its twirling.
_BYTES_FOR_A_CIRCUIT = 100_000
_MOST_BYTES_FOR_A_GATE = 1000
_BYTES_FOR_A_ROW = 600
_BYTES_FOR_AN_ANGLE = 11

_WORTH_ENCODING = MAX_JOB_BYTES // 4
"""Encoding a circuit takes seconds, so a bound below this, which decides little, is kept."""

_MOST_CALIBRATION = 0.2
"""The share of a job that its calibration may take. Work that needs more has many jobs."""

_ROUND_OFF_SECONDS = 1e-9
"""Keeps the longest job's time, with its margin, from rounding to above the caller's limit."""


@dataclass(frozen=True)
class Load:
    """Rows of one circuit, as far as price and job limits care.

    Attributes:
        size: The bytes of the circuit in a request, at all the noise factors.
        calibration: The shots that are wanted for a readout calibration; by default one row's.
        is_sampled: Whether it is for the Sampler, and not the Estimator.
    """

    rows: int
    shots: int
    gates: int
    parameters: int
    duration: float
    size: int
    calibration: int | None = None
    is_sampled: bool = False

    @classmethod
    def of(cls, circuit: QuantumCircuit, target: Target, mitigation: Mitigation) -> "Load":
        """Measure a compiled circuit. The load has no rows yet."""
        try:
            duration = circuit.estimate_duration(target)
        except QiskitError:  # A target need not state durations.
            duration = 0.0
        gates, factors = circuit.size(), mitigation.executions(1).factors
        size = sum(_BYTES_FOR_A_CIRCUIT + _MOST_BYTES_FOR_A_GATE * gates * f for f in factors)
        if size > _WORTH_ENCODING:
            size = len(factors) * _BYTES_FOR_A_CIRCUIT + _encoded_size(circuit, mitigation)
        return cls(0, 0, gates, circuit.num_parameters, duration, int(size))

    def for_batch(self, batch: Batch, rows: int, shots: int) -> "Load":
        """Return the load of some of a batch's rows."""
        wanted, is_sampled = batch.split.calibration, not batch.measured.outputs
        return replace(self, rows=rows, shots=shots, calibration=wanted, is_sampled=is_sampled)


def _encoded_size(circuit: QuantumCircuit, mitigation: Mitigation) -> int:
    options = mitigation.options.model_copy(deep=True)
    # The pulses need a device. They are fewer than the gates, and have no parameters.
    copies, options.dynamical_decoupling.enable = 1 + options.dynamical_decoupling.enable, False
    parity, row = PauliSum({(0, 1): 1.0}, circuit.num_qubits), np.ones((1, circuit.num_parameters))
    return int(copies * encoded_bytes(make_pub(circuit, [parity], row, 1.0), options))


@dataclass
class JobPlan:
    """One job: which rows of which loads it holds, and what it costs.

    Attributes:
        most_seconds: The caller's own limit on a job's time.
        calibration: The shots of its readout calibration, which are among `shots`.
    """

    pieces: list[tuple[int, slice]]
    shots: int
    seconds: float
    most_seconds: float
    calibration: int
    size: int = 0

    @property
    def cost(self) -> Cost:
        """The job's shots and time."""
        limit = int(min(reservation(self.seconds), self.most_seconds))
        return Cost(shots=self.shots, qpu_seconds=self.seconds, jobs=1, reserved_seconds=limit)


@dataclass(frozen=True)
class Packer:
    """Packs loads into jobs.

    Attributes:
        slowdown: How many times longer than the estimate shots are taken to be, after time-outs.
    """

    mitigation: Mitigation
    slowdown: int = 1

    def price(self, loads: Sequence[Load]) -> Cost:
        """Return the price of the jobs for some loads."""
        if sum(load.rows * load.shots for load in loads) > MAX_JOBS * MAX_JOB_SHOTS:
            raise LimitError(f"That many shots need over {MAX_JOBS:,} jobs.")
        parts = [replace(load, shots=shots) for load in loads for shots in self.shot_parts(load)]
        return sum((job.cost for job in self.jobs(parts)), Cost()) + Cost(loads=tuple(loads))

    def shot_parts(self, load: Load) -> list[int]:
        """Cut a row's shots into nearly equal parts, each of which fits a job."""
        count = 1
        part = _share(load, count)
        while self._room(self._new_job(part), part) < 1:
            if part.shots <= self.mitigation.shot_multiple:
                raise LimitError(
                    f"One circuit of {load.gates:,} gates does not fit a job, which holds "
                    f"{MAX_JOB_BYTES // 10**6} MB and {self._longest:,.1f} s (less with "
                    "max_execution_time)."
                )
            count += 1 + count // 8  # Growing by an eighth keeps the search short.
            part = _share(load, count)
        each, left_over = divmod(load.shots, count)
        return [each + 1] * left_over + [each] * (count - left_over)

    def jobs(self, loads: Sequence[Load]) -> list[JobPlan]:
        """Pack loads, whose rows each fit a job, into few. A job's rows share one precision."""
        calibrations = {load.shots: 0 for load in loads}
        for load in loads:
            calibrations[load.shots] = max(calibrations[load.shots], load.calibration or 0)
        jobs: dict[Hashable, list[JobPlan]] = defaultdict(list)
        for index, load in enumerate(loads):
            own, start = jobs[load.shots, load.is_sampled], 0
            while start < load.rows:
                if not own or self._room(own[-1], load) < 1:
                    own.append(self._new_job(replace(load, calibration=calibrations[load.shots])))
                job = own[-1]
                rows = min(self._room(job, load), load.rows - start)
                job.pieces.append((index, slice(start, start + rows)))
                job.shots += rows * self._executions(load).for_a_row
                job.seconds += rows * self._seconds_for_a_row(load)
                job.size += load.size + rows * self._bytes_for_a_row(load)
                start += rows
        return [job for group in jobs.values() for job in group]

    @property
    def _most_seconds(self) -> float:
        return self.mitigation.options.max_execution_time or math.inf

    @property
    def _longest(self) -> float:
        return min(MAX_JOB_SECONDS, self._most_seconds / MARGIN - _ROUND_OFF_SECONDS)

    def _new_job(self, load: Load) -> JobPlan:
        for_a_shot = self.slowdown * self.mitigation.seconds_for_a_shot(0)
        # The overhead may be what was too low, unless the caller's limit leaves no room for more.
        overhead = min(self.slowdown * SECONDS_FOR_A_JOB, max(SECONDS_FOR_A_JOB, self._longest / 2))
        room = _MOST_CALIBRATION * min(MAX_JOB_SHOTS, (self._longest - overhead) / for_a_shot)
        wanted = load.calibration and max(min(load.calibration, int(room)), load.shots)
        shots = self.options_for(load).calibration(load.shots, wanted)
        return JobPlan([], shots, overhead + shots * for_a_shot, self._most_seconds, shots)

    def options_for(self, load: Load) -> Mitigation:
        """Return the options that a load is run with."""
        return self.mitigation.for_bitstrings if load.is_sampled else self.mitigation

    def _executions(self, load: Load) -> Executions:
        return self.options_for(load).executions(load.shots)

    def _room(self, job: JobPlan, load: Load) -> int:
        """Return how many rows of a load still fit a job."""
        return min(
            (MAX_JOB_SHOTS - job.shots) // self._executions(load).for_a_row,
            math.floor((self._longest - job.seconds) / self._seconds_for_a_row(load)),
            (MAX_JOB_BYTES - job.size - load.size) // self._bytes_for_a_row(load),
        )

    def _seconds_for_a_row(self, load: Load) -> float:
        run = self._executions(load)
        each = sum(self.mitigation.seconds_for_a_shot(f * load.duration) for f in run.factors)
        return self.slowdown * run.shots * each

    def _bytes_for_a_row(self, load: Load) -> int:
        copies = len(self._executions(load).factors)
        return copies * (_BYTES_FOR_A_ROW + _BYTES_FOR_AN_ANGLE * load.parameters)


def _share(load: Load, count: int) -> Load:
    return replace(load, shots=math.ceil(load.shots / count))
