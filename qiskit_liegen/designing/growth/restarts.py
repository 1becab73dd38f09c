"""Growing several times over, and refining the best ansatz, while that is cheap."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from qiskit_liegen.designing.growth.search import Ansatz, Search

_EFFORT = 5.0
_LEAST_SECONDS, _MOST_SECONDS = 0.2, 15.0
"""Improving on the first ansatz gets this many times its estimated cost, within these bounds."""

_MOST_TRIES = 60
_NOISE = 0.3

_MOST_PRUNED, _OVERGROWN = 0.25, 0.05
"""A round of refinement prunes up to this share of the cost, and regrows to that share above it."""

_EARLY_GATES = 12

_ERROR_DIGITS = 4
"""Errors that agree to about this many digits are the same, and the fewer gates win."""


@dataclass(frozen=True)
class Goal:
    """What is wanted of an ansatz.

    Attributes:
        error: The largest error that is good enough.
        count: Gives an ansatz's two-qubit gates, which may be slow.
    """

    error: float
    max_gates: float
    count: Callable[[Ansatz], float]

    def is_too_large(self, ansatz: Ansatz) -> bool:
        """Return whether it has more gates than are allowed."""
        return self.max_gates < math.inf and self.count(ansatz) > self.max_gates

    def shortfall(self, ansatz: Ansatz) -> float:
        """Return 0 if the error is small enough, and else a number that rises with it."""
        if ansatz.error <= self.error:
            return 0.0
        return 1 + round(math.log(ansatz.error / self.error), _ERROR_DIGITS)

    def rank(self, ansatz: Ansatz) -> tuple[float, float, float]:
        """Return a key that is least for the best ansatz."""
        return self.shortfall(ansatz), self.count(ansatz), ansatz.error


@dataclass(frozen=True, eq=False)
class Found:
    """An ansatz, and the ones through which it grew.

    Attributes:
        stop: The name of what ended its growth, as `Growth.stop` has it.
    """

    ansatz: Ansatz
    path: list[Ansatz]
    stop: str


def best_found(search: Search, goal: Goal, report: Callable[[Ansatz], None]) -> list[Found]:
    """Return the results of all tries, the best first."""
    budget = search.budget

    def one_try(start: Ansatz, path: list[Ansatz], least_cost: float = 0.0) -> Found:
        def note(ansatz: Ansatz) -> None:
            path.append(Ansatz(ansatz.gates, ansatz.angles, error=ansatz.error))
            report(ansatz)

        def is_enough(own: Ansatz) -> bool:
            is_reached = own.error <= goal.error and search.cost(own) >= least_cost
            return is_reached or goal.is_too_large(own)

        search.report = note
        grown = search.grown(start, is_enough)
        stop = "stuck" if budget.seconds > 0 else "max_seconds"
        stop = "max_gates" if goal.is_too_large(grown) else stop
        ansatz = trimmed(search, goal, grown)
        ansatz = _filled(search, goal, ansatz) if stop == "max_gates" else ansatz
        return Found(ansatz, path, "tolerance" if ansatz.error <= goal.error else stop)

    def add(new: Found) -> None:
        found.append((goal.rank(new.ansatz), new))
        found.sort(key=lambda pair: pair[0])

    found: list[tuple[tuple[float, float, float], Found]] = []
    search.noise, before = 0.0, budget.seconds
    add(one_try(Ansatz(), []))
    first = before - budget.seconds
    extra = min(max(_EFFORT * first, _LEAST_SECONDS), _MOST_SECONDS, budget.seconds)
    end, search.noise = budget.seconds - extra, _NOISE
    while budget.seconds - first > end + extra / 3 and len(found) < _MOST_TRIES / 2:
        add(one_try(Ansatz(), []))
    while budget.seconds > end and len(found) < _MOST_TRIES:
        best = found[0][1]
        pruned, cost = best.ansatz, search.cost(best.ansatz)
        kept = cost * (1 - _MOST_PRUNED * search.rng.random())
        while search.cost(pruned) > kept and budget.seconds > end:
            pruned = search.with_one_less(pruned) or pruned
        add(one_try(pruned, list(best.path), cost * (1 + _OVERGROWN)))
    return [own for _, own in found]


def _filled(search: Search, goal: Goal, ansatz: Ansatz) -> Ansatz:
    """Spend the gates that are left under the limit."""
    while goal.shortfall(ansatz) and search.budget.seconds > 0:
        room = goal.max_gates - goal.count(ansatz)
        # Early in a circuit the state is still nearly known, and gates take a third of their cost.
        room *= 3 if len(ansatz.gates) < _EARLY_GATES else 1
        larger = search.with_one_that_fits(ansatz, room, lambda own: not goal.is_too_large(own))
        if larger is None:
            break
        ansatz = larger
    return ansatz


def trimmed(search: Search, goal: Goal, ansatz: Ansatz) -> Ansatz:
    """Remove gates until there are few enough, and then all that the goal can spare."""
    while smaller := search.with_one_less(ansatz):
        if goal.shortfall(smaller) > goal.shortfall(ansatz) and not goal.is_too_large(ansatz):
            break
        ansatz = smaller
    return ansatz
