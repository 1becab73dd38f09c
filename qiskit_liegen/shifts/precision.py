"""The shots at which no standard error should exceed a wanted precision."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from qiskit_liegen.shifts.allocation import LEAST_SHOTS
from qiskit_liegen.shifts.circuit import Plan
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.readout import Readout
from qiskit_liegen.shifts.variances import ShotVariances, can_spread
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SHOTS

_TRIAL_SHOTS = 1 << 24
"""So many shots that rounding and unseen outcomes do not matter, and errors fall as 1/√shots."""

_MOST_SIMULATED_RUNS = 4096

_LEAST_GROWTH = 1.02

_FEWEST_TRUSTED = 32
"""With fewer shots for a circuit, the measured error is too uncertain to meet a precision."""


def shots_for_precision(
    precision: float,
    plans_with: Callable[[int | None, int | None], Sequence[Plan]],
    executor: Executor,
    shape: tuple[int, int, int],
) -> tuple[int, int | None]:
    """Return the shots for a number in the average basis, and those for a readout calibration.

    If N shots leave the variance a/N and a calibration of M shots b/M, then the fewest in all that
    reach ε² are N = √a(√a + √b)/ε² and M = √b(√a + √b)/ε².

    Args:
        plans_with: Gives the plans for some shots and a calibration.
        shape: That of the numbers which the plans add up to.
    """
    exact = plans_with(None, None)
    if not exact:
        return LEAST_SHOTS, None
    least = _FEWEST_TRUSTED * max(int(np.bincount(plan.table.output).max()) for plan in exact)
    forecast, trial = _Forecast(executor, shape, precision), max(_TRIAL_SHOTS, least)
    plans = plans_with(trial, trial)
    own, whole = forecast.variances(plans)
    total = sum(plan.batch.total_shots for plan in plans)
    root_a, root_b = math.sqrt(own * total), math.sqrt(max(whole - own, 0) * trial)
    shots = max(root_a * (root_a + root_b) * trial / total, least)
    calibration = root_b * (root_a + root_b)
    while True:
        if not shots <= MAX_SHOTS:
            raise LimitError(
                f"precision={precision:g} needs over {MAX_SHOTS:.0e} shots in a basis."
            )
        found = _rounded_up(shots, executor.shot_multiple), math.ceil(calibration) or None
        if (variance := forecast.variances(plans_with(*found))[1]) <= 1:
            return found
        # The error of an unseen outcome falls as 1/shots, so a larger step could overshoot.
        growth = max(math.sqrt(variance), _LEAST_GROWTH)
        shots, calibration = found[0] * growth, calibration * growth


def _rounded_up(shots: float, multiple: int) -> int:
    return multiple * math.ceil(shots / multiple)


class _Forecast:
    """The errors that plans should give. Simulations are kept while only the shots change."""

    def __init__(self, executor: Executor, shape: tuple[int, int, int], precision: float) -> None:
        self.executor, self.shape, self.precision = executor, shape, precision
        self._known: dict[Hashable, tuple[ShotVariances, ShotVariances]] = {}

    def variances(self, plans: Sequence[Plan]) -> tuple[float, float]:
        """Return the largest variance over the precision's, without and with shared errors."""
        unused, own, whole = np.zeros((3, *self.shape))
        for plan in plans:
            readout = self._readout(plan)
            plan.add(replace(readout, shared=[]), unused, own)
            plan.add(readout, unused, whole)
        return float((own.max() / self.precision) ** 2), float((whole.max() / self.precision) ** 2)

    def _readout(self, plan: Plan) -> Readout:
        batch, split = plan.batch, plan.batch.split
        if not batch.measured.outputs:  # A function whose range is 1 has a variance of at most ¼.
            for_one_shot = np.ones((len(plan.circuit.scales), len(batch))) / split.unit
            return Readout(0 * for_one_shot, for_one_shot / 4, for_one_shot)
        key = (
            batch.measured,
            *(own.tobytes() for own in (batch.row, batch.shift, batch.shifts.data)),
        )
        if key not in self._known:
            for_the_split = ShotVariances(batch, self.executor.expected_noise(batch))
            self._known[key] = for_the_split, replace(for_the_split, most_runs=_MOST_SIMULATED_RUNS)
        for_the_split, for_each_run = self._known[key]
        if can_spread(batch, self.executor):
            split = for_the_split.best_split(split)
        return for_each_run.expected_readout(split)
