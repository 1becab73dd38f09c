"""Limits on the dimension, memory and time for one algebra."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import LimitError, OutOfTimeError
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.support.limits import (
    MAX_ALGEBRA_BYTES,
    MAX_ALGEBRA_SECONDS,
    MAX_CLOSED_DIMENSION,
)
from qiskit_liegen.support.ranks import GAP

_MAX_DOUBTFUL = 1e-3
"""The relative size above which a singular value is always kept, however large the tolerance."""

_BYTES_FOR_A_TERM = 300
_BYTES_FOR_A_LETTER = 3
"""The memory of a listed Pauli string: its Python objects, and its rows in Qiskit's arrays."""


@dataclass(frozen=True)
class Limits:
    """The caller's limits. They hold for one piece of work at a time.

    Attributes:
        max_dimension: The largest subspace that is closed numerically.
        max_memory: The bytes that one piece of work may need.
        max_seconds: The time by the clock that one piece of work may take.
        progress: Whether to show a bar for a slow closure.
        tolerance: The relative size below which a difference in the input counts as noise.
        max_work: The time budget of one piece of work, in estimated seconds.
        budget: What is left of `max_seconds` and `max_work`, which all its steps share.
    """

    max_dimension: int = MAX_CLOSED_DIMENSION
    max_memory: float = MAX_ALGEBRA_BYTES
    max_seconds: float = MAX_ALGEBRA_SECONDS
    tolerance: float = 1e-13
    progress: bool = True
    max_work: float = math.inf
    budget: TimeBudget = field(default=None, compare=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.budget is None:
            budget = TimeBudget.starting_now(self.max_work, self.max_seconds)
            object.__setattr__(self, "budget", budget)

    @property
    def gap(self) -> float:
        """The gap that a rank decision needs. A caller who allows much noise must accept less."""
        return min(GAP, _MAX_DOUBTFUL / self.tolerance)

    def restarted(self, **changes: Any) -> "Limits":
        """Return the limits, with any changes, for work that begins now."""
        return replace(self, budget=None, **changes)  # type: ignore[arg-type]

    def spend(self, known: str, cost: float) -> None:
        """Charge an estimated cost to the time budget, or refuse with what is `known` so far."""
        self.budget.spend(cost, f"{known}, and going on would pass the time budget.")

    def check(self, known: str, *, memory: float = 0, seconds: float = 0) -> None:
        """Refuse work that needs too many bytes, or would end too late."""
        if memory > self.max_memory:
            raise LimitError(
                f"{known}, and going on needs more than max_memory={self.max_memory:.3g} bytes."
            )
        if self.budget.is_overdue(seconds):
            raise OutOfTimeError(
                f"{known}, and going on needs more than max_seconds={self.max_seconds:g}."
            )

    def check_terms(self, what: str, terms: int, width: int) -> None:
        """Refuse to list more Pauli strings than fit in memory."""
        # The cap is past any machine, and keeps the count within a float.
        memory = min(terms, 10**30) * (_BYTES_FOR_A_TERM + _BYTES_FOR_A_LETTER * width)
        self.restarted().check(f"{what} has {approximately(terms)} Pauli terms", memory=memory)
