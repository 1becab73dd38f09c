"""From measured bits to values with true standard errors.

Aer's Estimator only adds Gaussian noise, and Qiskit's and IBM's take the terms of one basis for
independent. Here each shot gets the value of the whole sum, so the terms' covariance is included.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from qiskit_liegen.operators.pauli.strings import unpack
from qiskit_liegen.support.arguments import Array

_MANY_SHOTS = 100
"""From here on, counting one outcome twice changes an ordinary error by only a few per cent."""

_ENOUGH_TWIRLS = 16
"""From so many twirled circuits on, their scatter is trusted as an error. A rule of thumb."""

_SIGNS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Tally:
    """How often some outcomes came up in some runs.

    Attributes:
        runs: The runs' indices in their batch.
        bits: The outcomes, shaped (outcomes, measured qubits). An outcome may be listed twice.
        counts: Shaped (circuits, outcomes). Without shots it holds probabilities.
        owners: For each circuit, its place in `runs`. A twirled or repeated run has several.
    """

    runs: Array
    bits: Array
    counts: csr_array
    owners: Array

    @classmethod
    def of_all_outcomes(cls, runs: Array, counts: Array) -> "Tally":
        """Return the tally of counts shaped (runs, 2^qubits), with qubit 0 as the lowest bit."""
        seen = np.flatnonzero(counts.any(axis=0))
        bits = bits_of(seen, counts.shape[1].bit_length() - 1)
        return cls(runs, bits, csr_array(counts[:, seen]), np.arange(len(runs)))

    @classmethod
    def of_shots(cls, runs: Array, bits: Array, owners: Array) -> "Tally":
        """Return the tally of bits shaped (circuits, shots, qubits), with each shot an outcome."""
        circuits, shots, width = bits.shape
        places = np.arange(circuits * shots + 1, dtype=np.int32)
        counts = csr_array((np.ones(circuits * shots, np.int8), places[:-1], places[::shots]))
        return cls(runs, bits.reshape(-1, width), counts, owners)

    @classmethod
    def of_counts(cls, runs: Array, counts: Sequence[Mapping[int, int]], width: int) -> "Tally":
        """Return the tally of each run's counts, whose outcomes are integers of so many bits."""
        bits = unpack([outcome for own in counts for outcome in own], width)
        numbers = np.array([count for own in counts for count in own.values()])
        ends = np.cumsum([0, *map(len, counts)])
        table = csr_array((numbers, np.arange(len(bits)), ends), (len(runs), len(bits)))
        return cls(runs, bits, table, np.arange(len(runs)))

    @cached_property
    def shots(self) -> Array:
        """The shots of each run."""
        return np.bincount(self.owners, self._shots_by_circuit)

    def means(self, values: Array, outcomes: slice = slice(None)) -> Array:
        """Return each run's means of functions whose values are shaped (outcomes, functions)."""
        counts = self.counts if len(values) == len(self.bits) else self._by_outcome[:, outcomes]
        totals = np.zeros((len(self.runs), values.shape[1]))
        np.add.at(totals, self.owners, counts @ values)
        means: Array = totals / self.shots[:, None]
        return means

    def moments(self, values: Array) -> tuple[Array, Array, Array]:
        """Return each run's mean of a function, its variance, and its largest squared deviation."""
        means = self.means(values[:, None])[:, 0]
        owners = self.owners.repeat(np.diff(self.counts.indptr))
        squares = (values[self.counts.indices] - means[owners]) ** 2
        largest = np.zeros(len(means))
        np.maximum.at(largest, owners, squares)
        return means, np.bincount(owners, self.counts.data * squares) / self.shots, largest

    def estimate(self, values: Array) -> tuple[Array, Array]:
        """Return each run's mean of a function of the outcome, and the variance of that mean."""
        means, variances, largest = self.moments(values)
        # An outcome that came up once or twice may be commoner than that. Counting the farthest
        # one once more is the Poisson variance k + 1 for a count of k.
        variances += (self.shots >= _MANY_SHOTS) * largest / self.shots
        variances /= (self.shots - 1).clip(1)
        if (twirls := np.bincount(self.owners)).max() >= _ENOUGH_TWIRLS:
            deviations = self.counts @ values / self._shots_by_circuit - means[self.owners]
            scatter = np.bincount(self.owners, deviations**2) / (twirls * (twirls - 1)).clip(1)
            variances = np.maximum(variances, (twirls >= _ENOUGH_TWIRLS) * scatter)
        return means, variances

    @cached_property
    def _by_outcome(self) -> csc_array:
        return self.counts.tocsc()

    @cached_property
    def _shots_by_circuit(self) -> Array:
        shots: Array = self.counts @ np.ones(len(self.bits))
        return shots


@dataclass(frozen=True, eq=False)
class Parities:
    """Pauli strings in their own basis, where each is the sign of a parity of measured bits.

    Attributes:
        acts_on: Booleans shaped (terms, measured qubits).
    """

    acts_on: Array
    coefficients: Array

    def values(self, tally: Tally) -> Array:
        """Return the sum's value at each of a tally's outcomes."""
        return np.concatenate([signs @ self.coefficients for _, signs in self._signs(tally)])

    def means(self, tally: Tally) -> Array:
        """Return each string's mean sign, shaped (runs, terms)."""
        means: Array = np.sum(
            [tally.means(signs, own) for own, signs in self._signs(tally)], axis=0
        )
        return means

    def fidelities(self, flips: Array) -> Array:
        """Return what readout errors p multiply each string by: 1 − 2p for each of its qubits."""
        factors: Array = np.exp(self.acts_on @ np.log1p(-2 * flips))
        return factors

    def _signs(self, tally: Tally) -> Iterator[tuple[slice, Array]]:
        acts_on = self.acts_on.T.astype(np.float32)  # So that BLAS counts the bits.
        step = max(1, _SIGNS_AT_ONCE // max(acts_on.shape))
        for start in range(0, len(tally.bits), step):
            outcomes = slice(start, start + step)
            ones = (tally.bits[outcomes] @ acts_on).astype(np.int32)
            yield outcomes, 1.0 - 2 * (ones & 1)


class SharedError(NamedTuple):
    """How one standard deviation of a source of error moves an output in some runs."""

    source: Hashable
    output: int
    runs: Array
    shifts: Array


@dataclass(eq=False)
class Readout:
    """The values of a batch, shaped (outputs, runs). Independent parts are added to it.

    Attributes:
        least_errors: The change that one outcome at the end of a basis's range would make. The
            outcomes that were drawn say nothing of those that were not, so no error is less.
        shared: The errors that runs have in common, which come from a readout calibration.
        shots: The shots that were taken in all.
    """

    values: Array
    variances: Array
    least_errors: Array
    shared: list[SharedError] = field(default_factory=list)
    shots: int = 0

    @classmethod
    def zeros(cls, outputs: int, runs: int) -> "Readout":
        """Return a readout to which nothing has been added."""
        values, variances, least_errors = np.zeros((3, outputs, runs))
        return cls(values, variances, least_errors)

    @classmethod
    def exact(cls, parts: Sequence[Array]) -> "Readout":
        """Return the readout of one output that was not sampled, from consecutive runs' values."""
        values = np.concatenate(parts)[None]
        return cls(values, np.zeros(values.shape), np.zeros(values.shape))

    def add(
        self, output: int, runs: Array | slice, values: Array, variances: Array, least_errors: Array
    ) -> None:
        """Add an independent part of an output, in some distinct runs."""
        self.values[output, runs] += values
        self.variances[output, runs] += variances
        self.least_errors[output, runs] = np.maximum(self.least_errors[output, runs], least_errors)


def bits_of(outcomes: Array, width: int) -> Array:
    """Return whole numbers below 2³² as Booleans along a new last axis, the lowest bit first."""
    octets = outcomes.astype("<u4")[..., None].view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=width, bitorder="little").view(bool)


def least_error(one_norm: float, means: Array, shots: Array | float) -> Array:
    """Return how far one shot at the end of a basis's range would move its mean."""
    change: Array = (one_norm + np.abs(means)) / shots
    return change


def fidelity_errors(flips: Array, shots: int) -> Array:
    """Return the relative error of 1 − 2p, where each flip probability p is learnt from shots."""
    unseen = 1 / shots  # As for any rare outcome, one more flip is counted.
    errors: Array = 2 * np.sqrt((flips + unseen) * (1 - flips) / shots) / (1 - 2 * flips)
    return errors
