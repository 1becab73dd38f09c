"""Cutting work into jobs that fit IBM's limits, each with its price."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.transpiler import Target

from qiskit_liegen.devices.ibm.options import Mitigation
from qiskit_liegen.devices.prices.budget import MARGIN, SECONDS_FOR_A_JOB, reservation
from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_JOB_BYTES, MAX_JOB_SECONDS, MAX_JOB_SHOTS, MAX_JOBS

# Generous, empirical sizes in a job's request. Those of a circuit include its twirling.
_BYTES_FOR_A_CIRCUIT = 100_000
_BYTES_FOR_A_GATE = 1000
_BYTES_FOR_A_ROW = 400
_BYTES_FOR_AN_ANGLE = 16

_ROUND_OFF_SECONDS = 1e-9
"""Keeps the longest job's time, with its margin, from rounding to above the caller's limit."""


@dataclass(frozen=True)
class Load:
    """Rows of one circuit in one basis, as far as price and job limits care."""

    rows: int
    shots: int
    gates: int
    parameters: int
    duration: float

    @classmethod
    def of(cls, circuit: QuantumCircuit, target: Target, rows: int, shots: int) -> "Load":
        """Measure a compiled circuit."""
        try:
            duration = circuit.estimate_duration(target)
        except QiskitError:  # A target need not state durations.
            duration = 0.0
        return cls(rows, shots, circuit.size(), circuit.num_parameters, duration)


@dataclass
class JobPlan:
    """One job: which rows of which loads it holds, and what it costs.

    Attributes:
        most_seconds: The caller's own limit on a job's time.
    """

    pieces: list[tuple[int, slice]]
    shots: int
    seconds: float
    most_seconds: float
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
        jobs: dict[int, list[JobPlan]] = defaultdict(list)
        for index, load in enumerate(loads):
            own, start = jobs[load.shots], 0
            while start < load.rows:
                if not own or self._room(own[-1], load) < 1:
                    own.append(self._new_job(load))
                job = own[-1]
                for_the_circuit, for_a_row = self._sizes(load)
                rows = min(self._room(job, load), load.rows - start)
                job.pieces.append((index, slice(start, start + rows)))
                job.shots += rows * self.mitigation.executions(load.shots).for_a_row
                job.seconds += rows * self._seconds_for_a_row(load)
                job.size += for_the_circuit + rows * for_a_row
                start += rows
        return [job for group in jobs.values() for job in group]

    @property
    def _most_seconds(self) -> float:
        return self.mitigation.options.max_execution_time or math.inf

    @property
    def _longest(self) -> float:
        return min(MAX_JOB_SECONDS, self._most_seconds / MARGIN - _ROUND_OFF_SECONDS)

    def _new_job(self, load: Load) -> JobPlan:
        calibration = self.mitigation.executions(load.shots).calibration
        seconds = self.slowdown * calibration * self.mitigation.seconds_for_a_shot(0)
        # The overhead may be what was too low, unless the caller's limit leaves no room for more.
        overhead = min(self.slowdown * SECONDS_FOR_A_JOB, max(SECONDS_FOR_A_JOB, self._longest / 2))
        return JobPlan([], calibration, overhead + seconds, self._most_seconds)

    def _room(self, job: JobPlan, load: Load) -> int:
        """Return how many rows of a load still fit a job."""
        for_the_circuit, for_a_row = self._sizes(load)
        return min(
            (MAX_JOB_SHOTS - job.shots) // self.mitigation.executions(load.shots).for_a_row,
            math.floor((self._longest - job.seconds) / self._seconds_for_a_row(load)),
            (MAX_JOB_BYTES - job.size - for_the_circuit) // for_a_row,
        )

    def _seconds_for_a_row(self, load: Load) -> float:
        run = self.mitigation.executions(load.shots)
        each = sum(self.mitigation.seconds_for_a_shot(f * load.duration) for f in run.factors)
        return self.slowdown * run.shots * each

    def _sizes(self, load: Load) -> tuple[int, int]:
        """Return generous bytes for the encoded circuit with its twirling, and for a row."""
        copies = len(self.mitigation.executions(load.shots).factors)
        for_the_circuit = _BYTES_FOR_A_CIRCUIT + _BYTES_FOR_A_GATE * load.gates
        for_a_row = _BYTES_FOR_A_ROW + _BYTES_FOR_AN_ANGLE * load.parameters
        return copies * for_the_circuit, copies * for_a_row


def _share(load: Load, count: int) -> Load:
    return replace(load, shots=math.ceil(load.shots / count))
