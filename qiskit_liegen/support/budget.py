"""The time budget of a piece of work.

Methods and sample sizes follow from estimated costs, which are the same on any machine. So one seed
gives one result, on a busy machine too. The clock can only cut work short.
"""

import math
from dataclasses import dataclass
from time import monotonic

from qiskit_liegen.support.errors import LimitError

ASSUMED_CORES = 2
"""The cores that an estimated cost assumes for running; preparing uses one. It is a constant so
that choices are the same on any machine."""


@dataclass
class TimeBudget:
    """The estimated seconds that remain, and a deadline by the clock.

    Attributes:
        seconds: In seconds on one idle core, by the table in `seconds_per.py`.
        deadline: A time of `time.monotonic`.
    """

    seconds: float = math.inf
    deadline: float = math.inf

    @classmethod
    def starting_now(cls, seconds: float, timeout: float) -> "TimeBudget":
        """Return a budget of estimated `seconds`, with a deadline `timeout` seconds from now."""
        return cls(seconds, monotonic() + timeout)

    def share(self, fraction: float) -> "TimeBudget":
        """Return a separate budget for a part of the work, with the same deadline."""
        return TimeBudget(fraction * self.seconds, self.deadline)

    def covers(self, seconds: float) -> bool:
        """Return whether work of this estimated cost fits in what remains."""
        return seconds <= self.seconds

    def spend(self, seconds: float, refusal: str) -> None:
        """Charge the estimated cost of work that is about to be done.

        Raises:
            LimitError: With `refusal` as its message, if the work does not fit.
        """
        if not self.covers(seconds):
            raise LimitError(refusal)
        self.seconds -= seconds

    def is_overdue(self, after: float = 0.0) -> bool:
        """Return whether the deadline has passed, or would have `after` more seconds."""
        return monotonic() + after > self.deadline
