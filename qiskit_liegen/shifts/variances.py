"""The variance of a shot in each basis, known before the run, and the split of shots that follows.

With a deviation σ_b in basis b, shots in proportion to σ_b give the least error, Σσ_b/√shots. A
split that was learnt from the same shots would bias the mean. So the deviations come from a
simulation, or from the coefficients where that would take too long.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.cone import active_qubits, light_cone
from qiskit_liegen.operators.pauli.strings import mask_of, unpack
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.shifts.allocation import LEAST_SHOTS, repeats_for
from qiskit_liegen.shifts.batch import Basis, Batch, Split
from qiskit_liegen.shifts.executor import Executor, ExpectedNoise
from qiskit_liegen.shifts.readout import (
    Parities,
    Readout,
    SharedError,
    Tally,
    fidelity_errors,
    least_error,
)
from qiskit_liegen.shifts.states import probabilities_in, seconds_for_a_state, slot_ir, states_of
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array

_PLANNING_SECONDS = 3.0
"""The estimated time that simulations or light cones may take for one batch."""

_MOST_SIMULATED_QUBITS = 22
_KEPT_PROBABILITIES = 1 << 24

_RUNS_FOR_A_SPLIT = 8
"""One split serves all the runs, so a few stand for them."""

_UNSEEN_SHARE = 0.01
"""The share of a random state's variance that is assumed for the runs that are not simulated."""


def with_best_split(batch: Batch, executor: Executor) -> Batch:
    """Return the batch with its shots spread over its bases, if the executor can do that."""
    if not can_spread(batch, executor):
        return batch
    variances = ShotVariances(batch, executor.expected_noise(batch))
    return replace(batch, split=variances.best_split(batch.split))


def can_spread(batch: Batch, executor: Executor) -> bool:
    """Return whether a batch has several bases, whose shots the executor lets differ."""
    return executor.gives_outcomes and len(batch.split.repeats) > 1


@dataclass(frozen=True, eq=False)
class ShotVariances:
    """What the shots of a batch are expected to look like.

    Attributes:
        most_runs: The distinct runs that may be simulated. The others get the mean of those.
    """

    batch: Batch
    noise: ExpectedNoise
    most_runs: int = _RUNS_FOR_A_SPLIT

    def best_split(self, split: Split) -> Split:
        """Return the split of the same shots that has the least variance."""
        bases, total = self.batch.measured.bases, int(split.repeats.sum())
        deviations = np.zeros((len(self.batch.measured.outputs), len(bases)))
        for (index, output), variances in self._variances.items():
            # However sharp a basis is, its error is at least the effect of one unseen outcome.
            unseen = 2 * bases[index].terms[output].one_norm / np.sqrt(total * split.unit)
            deviations[output, index] = max(np.sqrt(variances.mean()), unseen)
        # Measured alone, each output would spread the shots of its own bases in this way.
        own_bases = np.count_nonzero(deviations, axis=1, keepdims=True)
        shares = (deviations / deviations.sum(axis=1, keepdims=True) * own_bases).max(axis=0)
        extra = (LEAST_SHOTS - 1) // split.unit
        return replace(split, repeats=extra + repeats_for(shares, total - extra * len(bases)))

    def expected_readout(self, split: Split) -> Readout:
        """Return a readout with the errors that a split should give. Its values are 0."""
        batch, noise = self.batch, self.noise
        readout = Readout.zeros(len(batch.measured.outputs), len(batch))
        runs = np.arange(len(batch))
        calibration = split.calibration or split.unit
        spreads = noise.is_corrected * fidelity_errors(noise.flips, calibration)
        for (index, output), (variances, terms) in self._by_run.items():
            basis, shots = batch.measured.bases[index], split.shots[index]
            least = least_error(basis.terms[output].one_norm, terms.sum(axis=1), shots)
            readout.add(output, runs, 0 * least, noise.amplification**2 * variances / shots, least)
            by_qubit = (terms @ basis.parities[output].acts_on).T
            for qubit, shifts in zip(basis.qubits, by_qubit, strict=True):
                if spreads[qubit]:
                    readout.shared.append(SharedError(qubit, output, runs, spreads[qubit] * shifts))
        return readout

    @cached_property
    def _by_run(self) -> dict[tuple[int, int], tuple[Array, Array]]:
        """By basis and output, each run's variance and its terms' values, or bounds on them."""
        found = {}
        for (index, output), variances in self._variances.items():
            basis = self.batch.measured.bases[index]
            parities = basis.parities[output]
            if self._simulated is None:
                variances = np.maximum(variances, self._variance_bound(basis.terms[output]))
                terms = np.abs(parities.coefficients)[None]
            else:
                terms = parities.means(self._simulated[index]) * parities.coefficients
            found[index, output] = self._for_all_runs(variances), self._for_all_runs(terms)
        return found

    @cached_property
    def _variances(self) -> dict[tuple[int, int], Array]:
        """By basis and output, the variance of a shot in each simulated run, with the noise."""
        found = {}
        for index, basis in enumerate(self.batch.measured.bases):
            for output, parities in basis.parities.items():
                at_random = np.array([basis.terms[output].norm ** 2])
                ideal = at_random
                if self._simulated is not None:
                    _, ideal, _ = self._simulated[index].moments(
                        parities.values(self._simulated[index])
                    )
                if len(self._chosen) < len(self._distinct[0]):
                    ideal = np.maximum(ideal, _UNSEEN_SHARE * at_random)
                found[index, output] = np.maximum(ideal, self._noisy(basis, parities, ideal))
        return found

    def _noisy(self, basis: Basis, parities: Parities, ideal: Array) -> Array:
        """Return the variance if noise flipped the sign of each term independently."""
        fidelities = parities.fidelities(self.noise.flips[list(basis.qubits)])
        squares, kept = parities.coefficients**2, self.noise.survival**2
        if self.noise.is_corrected:
            return kept * ideal + float(squares @ (fidelities**-2 - kept))
        return kept * ideal + float(squares @ (1 - kept * fidelities**2))

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        """The first of each set of equal runs, and for each run the index of its set."""
        batch = self.batch
        _, rows = np.unique(batch.base, axis=0, return_inverse=True)
        cells = rows.ravel()[batch.row] * batch.shifts.shape[0] + batch.shift
        _, firsts, sets = np.unique(cells, return_index=True, return_inverse=True)
        return firsts, sets

    @cached_property
    def _chosen(self) -> Array:
        """The sets of runs that are simulated."""
        template, count = self.batch.template, len(self._distinct[0])
        if (width := template.num_qubits) > _MOST_SIMULATED_QUBITS:
            return np.zeros(0, int)
        affordable = _PLANNING_SECONDS / seconds_for_a_state(template, self.batch.measured.bases)
        fitting = (_KEPT_PROBABILITIES >> width) // len(self.batch.measured.bases)
        most = min(count, self.most_runs, int(affordable), fitting)
        return np.linspace(0, count - 1, most).astype(int)

    @cached_property
    def _simulated(self) -> list[Tally] | None:
        """For each basis, the probabilities in the chosen runs, without noise."""
        if not len(self._chosen):
            return None
        runs, bases = self._distinct[0][self._chosen], self.batch.measured.bases
        states = states_of(self.batch.template, self.batch.angles(runs))
        return [Tally.of_all_outcomes(runs, probabilities_in(basis, states)) for basis in bases]

    def _for_all_runs(self, numbers: Array) -> Array:
        firsts, sets = self._distinct
        filled = np.repeat(numbers.mean(axis=0, keepdims=True), len(firsts), axis=0)
        if len(self._chosen):
            filled[self._chosen] = numbers
        by_run: Array = filled[sets]
        return by_run

    @cached_property
    def _ir(self) -> CircuitIR:
        return slot_ir(self.batch.template, are_tied=False)

    def _variance_bound(self, terms: PauliSum) -> float:
        """Return Σ|c||c′| over the terms whose light cones meet. Other pairs are independent."""
        ir = self._ir
        passes = len(self.batch.measured.observable.terms) * len(ir.steps)
        if seconds_per.GATE * passes > _PLANNING_SECONDS:
            return terms.one_norm**2
        alone = [terms.subset([own]) for own in terms.terms]
        cones = [mask_of(active_qubits(light_cone(ir, term).steps, term)) for term in alone]
        reached, sizes = unpack(cones, ir.num_qubits), np.abs(list(terms.terms.values()))
        return float(sizes @ (reached @ reached.T) @ sizes)
