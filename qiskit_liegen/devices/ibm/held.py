"""What a step's jobs hold of a batch: the shots that are still missing, and the results."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.devices.ibm.journal import Job, PubRecord, PubValues
from qiskit_liegen.shifts.batch import Batch
from qiskit_liegen.shifts.readout import Readout, SharedError, Tally, least_error
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import BackendError

_SAME_TERMS = 1e-9
"""The journal knows an observable again if its coefficients agree to ten digits."""


@dataclass(frozen=True)
class Held:
    """One of a job's records."""

    job: Job
    place: int

    @property
    def record(self) -> PubRecord:
        """Which runs it holds."""
        return self.job.pubs[self.place]

    @property
    def result(self) -> PubValues:
        """What was measured, once the job is done."""
        return (self.job.result or [])[self.place]

    @property
    def repeats(self) -> Array:
        """The rows of each of its runs."""
        return np.array(self.record.get("repeats", [1] * len(self.record["runs"])))

    @property
    def shares(self) -> Array:
        """The shots of each of its runs, over those of a run in the average basis."""
        return self.repeats * self.record.get("share", 1)

    @property
    def one_norm(self) -> float:
        """Σ|c| of its terms."""
        return sum(abs(coefficient) for _, coefficient in self.record["terms"])


def missing_shots(batch: Batch, held: Sequence[Held]) -> Array:
    """Return the shots that each run still needs in each basis, shaped (bases, runs)."""
    wanted, found = batch.split.shots[:, None], np.zeros((len(batch.split.shots), len(batch)), int)
    if batch.measured.outputs and not all(_is_in_its_basis(batch, own) for own in held):
        _check_is_complete(batch, held)
        return found
    for own in _one_for_each_row(held):
        shots = np.rint(own.shares * batch.shots).astype(int)
        found[own.record["basis"], own.record["runs"]] += shots
    # On another day, a device's errors may have given another split of the same shots.
    is_complete = found.all(axis=0) & (found.sum(axis=0) >= wanted.sum())
    needed: Array = (wanted - found).clip(0) * ~is_complete
    return needed


def _is_in_its_basis(batch: Batch, held: Held) -> bool:
    """Return whether a record is known to have the terms of today's basis with its index."""
    bases, index = batch.measured.bases, held.record["basis"]
    if "output" not in held.record:
        return len(bases) == 1
    terms = bases[index].terms.get(held.record["output"]) if index < len(bases) else None
    return terms is not None and math.isclose(terms.one_norm, held.one_norm, rel_tol=_SAME_TERMS)


def _check_is_complete(batch: Batch, held: Sequence[Held]) -> None:
    """Refuse jobs whose bases were grouped in another way, unless their own terms make up all."""
    covered = np.zeros(len(batch))
    for own in held:
        covered[own.record["runs"]] += own.shares * own.one_norm
    has_equal_shots = all("output" not in own.record for own in held)
    whole = batch.measured.observable.one_norm
    if not (has_equal_shots and np.allclose(covered, whole, rtol=_SAME_TERMS, atol=0)):
        raise BackendError(
            f"Job {held[0].job.job_id} holds a part of this work, which was grouped in other "
            "measurement bases. See its values with `liegen jobs show`, or measure anew under "
            "another run=. Nothing was submitted."
        )


def _one_for_each_row(held: Sequence[Held]) -> Iterable[Held]:
    """Leave out the records of further outputs from the same shots."""
    rows = {
        (own.job.tag, own.record.get("pub", own.place), own.record["basis"]): own for own in held
    }
    return rows.values()


def readout_of(batch: Batch, held: Sequence[Held]) -> Readout:
    """Add up the bases. Within one, a run is the mean of its records, by their shots."""
    totals: dict[int, Array] = defaultdict(lambda: np.zeros(len(batch)))
    readout = Readout.zeros(len(batch.measured.outputs), len(batch))
    for own in _one_for_each_row(held):
        totals[own.record["basis"]][own.record["runs"]] += own.shares
        readout.shots += own.record["shots"] * int(own.repeats.sum())
    for own in held:
        runs, output = np.array(own.record["runs"]), own.record.get("output", 0)
        values, errors = np.array(own.result["values"]), np.array(own.result["errors"])
        if not np.isfinite([values, errors]).all():
            raise BackendError(
                f"Job {own.job.job_id} gave NaN or infinity, as a failed extrapolation does; "
                "`liegen jobs show` has its values, and resilience_level=1 avoids it."
            )
        total = totals[own.record["basis"]][runs]
        weights, least = own.shares / total, least_error(own.one_norm, values, total * batch.shots)
        readout.add(output, runs, weights * values, (weights * errors) ** 2, least)
        for qubit, shifts in own.result.get("calibration", {}).items():
            readout.shared.append(SharedError((own.job.tag, qubit), output, runs, weights * shifts))
    # Up to version 2, a result has its calibration's error as one factor on all the values.
    if factors := [own.record["scale_error"] for own in held if "calibration" not in own.result]:
        shifts_of_all = max(factors) * readout.values[0]
        readout.shared.append(SharedError(None, 0, np.arange(len(batch)), shifts_of_all))
    return readout


def tallies_of(batch: Batch, held: Sequence[Held]) -> list[Tally]:
    """Return the bitstrings of a batch that the Sampler ran."""
    tallies, width = [], len(batch.measured.observable.qubits)
    for own in held:
        counts = [{int(bits, 2): n for bits, n in run.items()} for run in own.result["counts"]]
        tallies.append(Tally.of_counts(np.array(own.record["runs"]), counts, width))
    return tallies
