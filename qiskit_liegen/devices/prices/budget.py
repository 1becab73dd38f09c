"""What work costs, and whether a budget covers it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from qiskit_liegen.engines.cost import Cost
from qiskit_liegen.support.errors import BudgetError, InputError

SECONDS_FOR_A_JOB = 2.0
"""IBM's overhead for each sub-job. The estimate takes a job to be one."""

SECONDS_FOR_A_SHOT = 0.35e-3
"""IBM's rule of thumb for one shot, with the pause after it."""

MARGIN = 1.3
"""A job's time limit over its estimate. It is a choice: a job that runs out is billed for nothing
of use, while a wide margin makes a budget refuse work that would fit."""

_ROUND_SHOTS = 64
"""Advice on shots is rounded down to a multiple of this."""

_LEAST_KEPT = 0.1
_MOST_KEPT = 0.9
"""The share of shots that one try of the search keeps, so that it ends and does not overshoot."""


def reservation(seconds: float) -> int:
    """Return the time limit for a job of this estimated length, with room for a second sub-job."""
    return math.ceil(MARGIN * seconds + SECONDS_FOR_A_JOB)


@dataclass(frozen=True)
class Budget:
    """The QPU seconds that IBM may bill for a call, or for a whole experiment, over all its tries.

    Attributes:
        spent: Returns the most that the jobs so far can come to. With True, it first asks IBM for
            what is not yet known.
        unasked: If set, the caller has given no budget for a paid instance, which this describes.
    """

    seconds: float
    spent: Callable[[bool], float]
    unasked: str | None = None

    def covers(self, seconds: float) -> bool:
        """Return whether further jobs with these time limits keep the bill within the budget."""
        if seconds <= 0:
            return True
        if self.unasked is not None:
            raise BudgetError(
                f"This would be billed to {self.unasked}, which is not free; give max_qpu_seconds, "
                f"for which {seconds:,.0f} would do. Nothing was submitted."
            )
        return any(self.spent(asks) + seconds <= self.seconds for asks in (False, True))

    def require(self, seconds: float) -> None:
        """Refuse further jobs with these time limits, unless they are covered."""
        if not self.covers(seconds):
            spent = self.spent(False)
            raise BudgetError(
                f"The jobs so far come to at most {spent:,g} QPU seconds, failed ones included, "
                f"and the next reserve {seconds:,g}: past max_qpu_seconds={self.seconds:g}. "
                f"Raise it to {math.ceil(spent + seconds):,} or more to go on from here."
            )

    def check(
        self, price_at: Callable[[int], Cost], shots: int, *, steps: int = 1, covered: int = 0
    ) -> None:
        """Refuse some work unless it fits, naming the shots or steps that would.

        Args:
            price_at: The price of all the work, for a number of shots.
            shots: The shots that were asked for.
            steps: The number of equal steps that the work is made of.
            covered: The part of its reservation for which an earlier try has sent jobs.
        """
        cost = price_at(shots)
        if self.spent(False):  # Fewer shots or steps would be a new request, paid for again.
            self.require(cost.reserved_seconds - covered)
        elif not self.covers(cost.reserved_seconds - covered):
            ways = {
                "shots": _affordable_shots(price_at, shots, self.seconds),
                "steps": int(steps * self.seconds // cost.reserved_seconds),
            }
            advice = " or ".join(f"{name}={count}" for name, count in ways.items() if count)
            raise BudgetError(
                f"This needs about {cost.qpu_seconds:,.1f} QPU seconds and reserves "
                f"{cost.reserved_seconds:,}, above max_qpu_seconds={self.seconds:g}; "
                f"{advice or 'no number of shots'} would fit. Nothing was submitted."
            )


def _affordable_shots(price_at: Callable[[int], Cost], shots: int, left: float) -> int:
    """Return shots whose reservation is at most `left` seconds, or 0 if none are found."""
    try:
        while (cost := price_at(shots)).reserved_seconds > left:
            for_shots = MARGIN * (cost.qpu_seconds - SECONDS_FOR_A_JOB * cost.jobs)
            share = 1 - (cost.reserved_seconds - left) / for_shots
            shots = int(shots * min(_MOST_KEPT, max(share, _LEAST_KEPT)))
            if shots > _ROUND_SHOTS:
                shots -= shots % _ROUND_SHOTS
    except InputError:  # Too few for the shift rule.
        return 0
    return shots
