"""How many random points to evaluate, by estimated cost. The clock can only cut that short."""

import math
from typing import Protocol

import numpy as np

from qiskit_liegen.engines.engine import Engine, Outputs
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import ASSUMED_CORES, TimeBudget
from qiskit_liegen.support.errors import LimitError, OutOfTimeError
from qiskit_liegen.support.estimate import UPPER, Estimate
from qiskit_liegen.support.limits import MAX_SAMPLED_NUMBERS
from qiskit_liegen.support.progress import progress_bar
from qiskit_liegen.trainability.ensemble import GROUP, Ensemble
from qiskit_liegen.trainability.monte_carlo.moments import Ranges, median_squares, point_moments
from qiskit_liegen.trainability.results import Moments

LEAST_POINTS = 100
"""Fewer points than this give errors that cannot be trusted."""

GRADIENT_POINTS = 2000
_LEAST_GRADIENT_POINTS = 24
_MOST_POINTS = 200_000
"""Time sets the numbers of points, between these empirical ends."""


DEADLINE_FACTOR = 6
"""The wall-clock deadline for variances, in units of their time budget."""

OVERRUN = 2
"""Preparing an engine, or the fewest points, may take so many times the budget."""

_GRADIENT_SHARE = 0.5
"""The share of the time budget that the points with gradients may take."""

_GOOD_ENOUGH = 0.03
"""The relative error of the loss variance at which no more points are drawn."""

_NUMBERS_FOR_A_POINT = 100
_NUMBERS_FOR_A_FORMULA = 300
"""The overhead of one point, and the cost of evaluating a nonlinear angle, in array entries."""

_MOST_KEPT_DERIVATIVES = MAX_SAMPLED_NUMBERS / 10
_NUMBERS_AT_ONCE = MAX_SAMPLED_NUMBERS / 50
"""Unless the caller names `samples`, the gradients take 40 MB in all. A step's rows take 8 MB."""

_SECONDS_AT_ONCE = 0.5
"""The estimated cost of the points that are evaluated between two checks of the deadline."""


class PointSource(Protocol):
    """Evaluates the loss and its gradient: an engine, or trajectories on one."""

    method: str

    def seconds(self, outputs: Outputs) -> float:
        """Return the estimated cost of one point."""

    def at(self, rows: Array, outputs: Outputs, rng: np.random.Generator) -> Array:
        """Return numbers shaped (rows, repeats, outputs), as `point_moments` takes them."""


class EngineSource:
    """An engine's exact numbers, as a `PointSource`."""

    def __init__(self, engine: Engine, method: str | None = None) -> None:
        self.engine, self.method = engine, method or engine.method

    def seconds(self, outputs: Outputs) -> float:
        """Return the estimated cost of one point."""
        ir = self.engine.task.ir
        formulas = sum(step.angle.linear is None for step in ir.rotations)
        numbers = _NUMBERS_FOR_A_POINT + len(ir.parameters) + _NUMBERS_FOR_A_FORMULA * formulas
        return self.engine.work(outputs) / ASSUMED_CORES + seconds_per.ARRAY_ENTRY * numbers

    def at(self, rows: Array, outputs: Outputs, rng: np.random.Generator) -> Array:
        """Return numbers shaped (rows, 1, outputs)."""
        return self.engine.evaluate(rows, outputs).value


def sampled_moments(
    source: PointSource,
    ensemble: Ensemble,
    ranges: Ranges,
    rng: np.random.Generator,
    budget: TimeBudget,
    samples: int | None,
) -> Moments:
    """Take gradients at some points, and then values at more until the loss variance is settled.

    With `samples`, exactly so many points are taken, all with gradients and however long it takes.
    """
    sampler = _Sampler(source, ensemble, rng, TimeBudget() if samples else budget)
    if samples is None:
        gradient_points, most = _affordable(source, ensemble, budget)
    else:
        gradient_points = most = int(min(samples, ensemble.size))
        _check_memory(samples, ensemble)
    with_gradients = sampler.take(gradient_points, Outputs.BOTH)
    values = [with_gradients[..., :1]] if len(with_gradients) else []
    while sampler.count < most and not sampler.is_cut_short:
        if sampler.count >= LEAST_POINTS and _is_good_enough(values, ranges, ensemble):
            break
        more = min(max(sampler.count, LEAST_POINTS), most - sampler.count)
        values.append(sampler.take(more, Outputs.VALUES))
    if sampler.is_cut_short and sampler.count < min(LEAST_POINTS, most):
        raise OutOfTimeError(
            f"Only {sampler.count} random points were done in time; raise max_seconds."
        )
    all_values = np.concatenate([own for own in values if len(own)])
    loss = point_moments(all_values, ranges[:1], ensemble.group, sampler.starts(sampler.count))
    derivatives, medians = with_gradients[..., 1:], None
    if len(derivatives):
        starts = sampler.starts(len(derivatives))
        gradient = point_moments(derivatives, ranges[1:], ensemble.group, starts)
        if ensemble.data is None and derivatives.shape[1] == 1:
            medians = median_squares(derivatives[:, 0] ** 2, ranges.limits[1:])
    else:
        gradient = _only_bounded(ranges.limits[1:])
    variances, means, squares = (
        Estimate.joined([getattr(loss, name), getattr(gradient, name)])
        for name in ("variances", "means", "squares")
    )
    return Moments(variances, means, squares, sampler.count, sampler.is_cut_short, medians)


def _affordable(source: PointSource, ensemble: Ensemble, budget: TimeBudget) -> tuple[int, int]:
    """Return the points with gradients, which may be none, and the most points in all."""
    for_a_value, for_a_gradient = source.seconds(Outputs.VALUES), source.seconds(Outputs.BOTH)
    if LEAST_POINTS * for_a_value > OVERRUN * budget.seconds:
        raise LimitError(
            f"No quick method applies, and {LEAST_POINTS} random points would take about "
            f"{LEAST_POINTS * for_a_value:.2g} s; raise max_seconds."
        )
    room = _MOST_KEPT_DERIVATIVES / (1 + len(ensemble.weights))
    every_row = 0 if ensemble.data is None else GROUP * len(ensemble.data)  # A rare one may matter.
    wanted = min(max(GRADIENT_POINTS, every_row), _MOST_POINTS, room)
    gradients = min(_GRADIENT_SHARE * budget.seconds / for_a_gradient, wanted)
    if gradients < _LEAST_GRADIENT_POINTS:
        is_possible = _LEAST_GRADIENT_POINTS * for_a_gradient <= OVERRUN * budget.seconds
        gradients = _LEAST_GRADIENT_POINTS * is_possible
    values = (budget.seconds - gradients * for_a_gradient) / for_a_value
    most = np.clip(gradients + values, LEAST_POINTS, _MOST_POINTS)
    return int(min(gradients, ensemble.size)), int(min(most, ensemble.size))


def _check_memory(samples: int, ensemble: Ensemble) -> None:
    count = len(ensemble.weights + ensemble.inputs)
    if samples * (1 + count) > MAX_SAMPLED_NUMBERS:
        raise LimitError(
            f"samples={samples:,} points of {count:,} parameters are past the limit of "
            f"{MAX_SAMPLED_NUMBERS:,} numbers."
        )


def _is_good_enough(values: list[Array], ranges: Ranges, ensemble: Ensemble) -> bool:
    loss = point_moments(np.concatenate(values), ranges[:1], ensemble.group).variances
    return bool(loss.std_error[0] <= _GOOD_ENOUGH * loss.value[0])


def _only_bounded(limits: Array) -> Moments:
    """Return what is known of derivatives that were too costly to sample."""
    bounds = Estimate(limits**2, limits**2 / 2, kind=UPPER).zeroed(limits == 0)
    return Moments(bounds, Estimate(0 * limits, limits).zeroed(limits == 0), bounds)


class _Sampler:
    """Evaluates fresh points a few at a time, with an eye on the clock."""

    def __init__(
        self, source: PointSource, ensemble: Ensemble, rng: np.random.Generator, budget: TimeBudget
    ) -> None:
        self.source, self.ensemble, self.rng, self.budget = source, ensemble, rng, budget
        self.count, self.is_cut_short = 0, False
        self._starts: list[Array] = []
        self._own_rows = (
            ensemble.draw(int(ensemble.size), rng) if ensemble.size < math.inf else None
        )

    def take(self, count: int, outputs: Outputs) -> Array:
        """Return the numbers at so many more points, rounded up to whole groups."""
        group = self.ensemble.group or 1
        count = group * math.ceil(count / group)
        width = 1 + len(self.ensemble.weights + self.ensemble.inputs)
        at_once = min(_SECONDS_AT_ONCE / self.source.seconds(outputs), _NUMBERS_AT_ONCE / width)
        step = 2 * GROUP * math.ceil(at_once / (2 * GROUP))  # Whole groups, and two at least.
        found = []
        with progress_bar("Sampling", count) as report:
            for done in range(0, count, step):
                if self.count and self.budget.is_overdue():
                    self.is_cut_short = True
                    break
                rows = self._rows(min(step, count - done))
                found.append(self.source.at(rows, outputs, self.rng))
                if self.ensemble.starts is not None:
                    self._starts.append(self.ensemble.start_labels(rows))
                self.count += len(found[-1])
                report(done + step, "")
        return np.concatenate(found) if found else np.zeros((0, 1, 1))

    def starts(self, count: int) -> Array | None:
        """Return which row of the caller's `starts` each of the first points has, if any."""
        return np.concatenate(self._starts)[:count] if self._starts else None

    def _rows(self, count: int) -> Array:
        if self._own_rows is None:
            return self.ensemble.draw(count, self.rng)
        return self._own_rows[self.count : self.count + count]
