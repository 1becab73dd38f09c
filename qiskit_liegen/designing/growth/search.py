"""The search for a sequence of gates that reaches an energy at the least cost.

ADAPT-VQE (Grimsley et al., 2019, arXiv:1812.11173) appends the steepest generator. Here a gate may
go anywhere, the promising ones are tried and judged by their gain for each two-qubit gate, and
gates whose gain no longer covers their cost are pruned.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from qiskit_liegen.designing.growth.pool import Pool
from qiskit_liegen.engines.statevector.sequences import Energy, descend, insertion_derivatives
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import TimeBudget

_TRIALS = ((48, 4), (12, 12), (2, 60))
"""Successive halving: in each round, the candidates that are kept and their quasi-Newton steps."""

_REMOVALS = ((6, 10), (1, 60))

_STEP_SECONDS = 0.1
"""On a large problem, fewer candidates and places are tried, so that a step takes about this."""

_LEAST_BREADTH = 1 / 12
_LEAST_PLACES = 6

_COST_EXPONENT = 1.25
"""Candidates rank by |derivative|/cost^this. Theory gives ½, but cheap gates mostly correct those
that are there, and gain more than their derivative shows."""

_FIRST_CURVATURE = 10.0
"""The second derivative that is assumed for a new angle, in units of the initial error."""

_CONVERGED = 1e-6
"""Minimising ends when a step promises less than this share of the error."""

_STUCK = 1e-4
"""A gate that removes less than this share of the error is no progress."""

_LEAST_IMPROVEMENT = 1e-3
"""The share by which a pruned ansatz must beat all before it that cost no more. So growing and
pruning cannot go round in circles."""

_MOST_EXTENSIONS = 4


@dataclass(eq=False)
class Ansatz:
    """Gates of a pool with their angles, and what is known of the energy around them.

    Attributes:
        error: The energy above the lowest, as a share of the initial state's.
    """

    gates: Array = field(default_factory=lambda: np.zeros(0, int))
    angles: Array = field(default_factory=lambda: np.zeros(0))
    inverse_hessian: Array = field(default_factory=lambda: np.zeros((0, 0)))
    error: float = 1.0

    def inserting(self, gate: int, place: int, angle: float = 0.0) -> "Ansatz":
        """Return a copy with one more gate."""
        old, new = self.inverse_hessian, np.zeros((len(self.gates) + 1,) * 2)
        before, after, moved = slice(place), slice(place, None), slice(place + 1, None)
        new[before, before], new[before, moved] = old[before, before], old[before, after]
        new[moved, before], new[moved, moved] = old[after, before], old[after, after]
        new[place, place] = 1 / _FIRST_CURVATURE
        gates = np.concatenate([self.gates[before], [gate], self.gates[after]])
        return Ansatz(
            gates, np.concatenate([self.angles[before], [angle], self.angles[after]]), new
        )

    def without(self, place: int) -> "Ansatz":
        """Return a copy without one gate, whose other angles make up for it to second order."""
        kept = np.flatnonzero(np.arange(len(self.gates)) != place)
        coupling = self.inverse_hessian[place, kept]
        response = coupling / self.inverse_hessian[place, place]
        inverse_hessian = self.inverse_hessian[np.ix_(kept, kept)] - np.outer(coupling, response)
        angles = self.angles[kept] - self.angles[place] * response
        return Ansatz(self.gates[kept], angles, inverse_hessian)

    @property
    def saliences(self) -> Array:
        """The error that removing each gate adds, θ²/2B (Hassibi and Stork, 1993)."""
        found: Array = self.angles**2 / (2 * np.abs(np.diag(self.inverse_hessian)))
        return found


class Search:
    """Adds and removes gates, and charges the estimated cost to a time budget.

    Attributes:
        noise: The spread of the random factors on the candidates' scores, which makes tries differ.
        report: Gets each ansatz on the way.
    """

    def __init__(
        self, pool: Pool, energy: Energy, budget: TimeBudget, rng: np.random.Generator
    ) -> None:
        self.pool, self.energy, self.budget, self.rng = pool, energy, budget, rng
        self.noise = 0.0
        self.report: Callable[[Ansatz], None] = lambda ansatz: None
        self._extensions = 0

    def cost(self, ansatz: Ansatz) -> float:
        """Return the sum of the gates' own costs."""
        return float(self.pool.costs[ansatz.gates].sum())

    def grown(self, ansatz: Ansatz, is_enough: Callable[[Ansatz], bool]) -> Ansatz:
        """Add gates until `is_enough` holds, no gate helps, or the budget is spent."""
        seen: list[tuple[float, float]] = []

        def is_new_best(own: Ansatz) -> bool:
            cost, error = self.cost(own), own.error * (1 + _LEAST_IMPROVEMENT)
            is_best = not any(other <= cost and lower <= error for other, lower in seen)
            seen.append((cost, own.error))
            return is_best

        while not is_enough(ansatz) and self.budget.seconds > 0:
            is_new_best(ansatz)
            if (larger := self._with_one_more(ansatz)) is None:
                break
            gain, ansatz = self._rate(ansatz, larger), larger
            while smaller := self.with_one_less(ansatz, gain):
                if self._rate(smaller, ansatz) >= gain or not is_new_best(smaller):
                    break
                ansatz = smaller
            self.report(ansatz)
        return ansatz

    def with_one_less(self, ansatz: Ansatz, most_loss: float = math.inf) -> Ansatz | None:
        """Remove the gate that gains least for its cost, if any may gain less than `most_loss`."""
        losses = ansatz.saliences / self.pool.costs[ansatz.gates]
        schedule = self._within_a_step(_REMOVALS, ansatz)
        places = [k for k in np.argsort(losses)[: schedule[0][0]] if losses[k] <= 2 * most_loss]
        trials = [ansatz.without(place) for place in places]
        return self._best(trials, schedule, lambda own: self._rate(own, ansatz)) if places else None

    def with_one_that_fits(
        self, ansatz: Ansatz, most_cost: float, fits: Callable[[Ansatz], bool]
    ) -> Ansatz | None:
        """Return the ansatz with the gate that gains most, of those that there is room for."""
        if most_cost < self.pool.costs.min():
            return None
        schedule = self._within_a_step(_TRIALS, ansatz)
        trials = self._steepest(ansatz, schedule[0][0], most_cost)
        self._best(trials, schedule[:1], lambda own: own.error)
        fitting = list(islice(filter(fits, trials), schedule[-1][0]))
        best = self._best(fitting, schedule[-1:], lambda own: own.error) if fitting else ansatz
        return best if best.error < (1 - _STUCK) * ansatz.error else None

    def _with_one_more(self, ansatz: Ansatz) -> Ansatz | None:
        """Return the ansatz with the gate that gains most for its cost, or None if it is stuck."""
        schedule = self._within_a_step(_TRIALS, ansatz)
        while True:
            for candidates in self._steepest, self._at_random:
                trials = candidates(ansatz, schedule[0][0])
                best = self._best(trials, schedule, lambda own: -self._rate(ansatz, own))
                if best.error < (1 - _STUCK) * ansatz.error:
                    return best
            self._extensions += 1
            if self._extensions > _MOST_EXTENSIONS or not self.pool.extend(ansatz.gates, self.rng):
                return None

    def _steepest(self, ansatz: Ansatz, count: int, most_cost: float = math.inf) -> list[Ansatz]:
        """Return the most promising gates, each at its best place."""
        table, end = self.pool.table, len(ansatz.gates)
        for_a_place = seconds_per.MATRIX_PRODUCT * 2 * len(table.elements)
        affordable = max(int(_STEP_SECONDS / 2 / for_a_place), _LEAST_PLACES)
        places = np.append(np.sort(self.rng.permutation(end)[:affordable]), end)
        self.budget.seconds -= for_a_place * len(places)
        derivatives = insertion_derivatives(table, self.energy, ansatz.gates, ansatz.angles, places)
        scores = np.abs(derivatives) / self.pool.costs[:, None] ** _COST_EXPONENT
        scores[self.pool.costs > most_cost] = 0
        if self.noise:
            scores *= np.exp(self.noise * self.rng.standard_normal(scores.shape, np.float32))
        chosen = np.argsort(-scores.max(axis=1), kind="stable")[:count]
        return [ansatz.inserting(gate, places[scores[gate].argmax()]) for gate in chosen]

    def _at_random(self, ansatz: Ansatz, count: int) -> list[Ansatz]:
        """Return trials with a random gate at a random angle, which can leave a saddle point."""
        gates = self.rng.integers(len(self.pool.costs), size=count)
        places = self.rng.integers(len(ansatz.gates) + 1, size=count)
        return list(map(ansatz.inserting, gates, places, self.rng.uniform(-np.pi, np.pi, count)))

    def _best(
        self,
        trials: list[Ansatz],
        schedule: Sequence[tuple[int, int]],
        key: Callable[[Ansatz], float],
    ) -> Ansatz:
        """Train some trials by a schedule, sort them in place, and return the first."""
        evaluation = self._evaluation_seconds(trials[0])
        for count, steps in schedule:
            del trials[count:]
            for own in trials:
                circuit = own.gates, own.angles, own.inverse_hessian
                own.error, evaluations = descend(
                    self.pool.table, self.energy, *circuit, steps, _CONVERGED
                )
                self.budget.seconds -= evaluations * evaluation + seconds_per.ARRAY_OPERATION
            trials.sort(key=key)
        return trials[0]

    def _rate(self, smaller: Ansatz, larger: Ansatz) -> float:
        """Return the fall of the error for each unit of added cost."""
        return (smaller.error - larger.error) / (self.cost(larger) - self.cost(smaller))

    def _evaluation_seconds(self, ansatz: Ansatz) -> float:
        starts = self.pool.table.starts
        pairs = (starts[ansatz.gates + 1] - starts[ansatz.gates]) @ self.pool.passes[ansatz.gates]
        updates = 2 * pairs + len(self.energy.entries) / 2
        products = 3 * len(ansatz.gates) ** 2
        return float(seconds_per.AMPLITUDE * updates + seconds_per.MATRIX_PRODUCT * products)

    def _within_a_step(
        self, schedule: Sequence[tuple[int, int]], ansatz: Ansatz
    ) -> list[tuple[int, int]]:
        """Return a schedule with as many of its candidates as a step has time for."""
        seconds = self._evaluation_seconds(ansatz) * sum(count * steps for count, steps in _TRIALS)
        breadth = min(max(_STEP_SECONDS / seconds, _LEAST_BREADTH), 1)
        return [(math.ceil(breadth * count), steps) for count, steps in schedule]
