"""Variances from the loss and its gradient at random points, with errors that allow for spikes.

A sample's own spread says nothing of a spike that it missed. So an error is never below what one
more point would change, if that point were as far out as is plausible. A variance whose error is
then over half of it is replaced by a bound that needs only the range of the function: the empirical
Bernstein bound (Maurer and Pontil, 2009, arXiv:0907.3740).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.estimate import Estimate
from qiskit_liegen.trainability.results import CONFIDENCE, ROUND_OFF_SHARE, Moments, bounded_where

_BEYOND_THE_FARTHEST = 1.5
"""A missed point may lie this many times as far out as the farthest that was drawn."""

_LEAST_EFFECTIVE_POINTS = 8
"""If fewer points than this make up a variance, its own spread cannot be judged from them."""

_MISSED_SPIKES = -math.log(1 - CONFIDENCE)
"""The upper confidence bound on the expected number of spikes, in a sample that met none."""

_QUADRATIC_KURTOSIS = 15
"""The kurtosis of a squared Gaussian. Near a stationary point, the loss is such a square."""


@dataclass(frozen=True)
class Ranges:
    """What is known beforehand of the loss and then of each derivative.

    Attributes:
        limits: Bounds on their sizes.
        spikes: The height of a spike that one of the observable's terms can have on its own.
        data_rows: If given, spikes come only from rare ones among so many rows of data.
        turn: The share of such a spike by which it changes with the initial weights.
    """

    limits: Array
    spikes: Array
    data_rows: int | None = None
    turn: float = 1.0

    def __getitem__(self, place: slice) -> "Ranges":
        return replace(self, limits=self.limits[place], spikes=self.spikes[place])

    def missed_by(self, points: int, group: int) -> Array:
        """Return the height of a spike that so many points can have missed."""
        if self.data_rows is None:
            return self.spikes
        chance_unseen = math.exp(-points / group / self.data_rows)
        return self.spikes * math.sqrt(group * chance_unseen)  # One row makes a whole group.


def point_moments(
    samples: Array, ranges: Ranges, group: int | None, starts: Array | None = None
) -> Moments:
    """Return the moments of each output.

    Args:
        samples: Shaped (points, repeats, outputs). With noise there are two independent repeats,
            whose product is unbiased for the square of their mean. Otherwise there is one.
        group: If given, the variance is the mean of those within groups of so many points.
        starts: If the weights are the caller's own rows, which of those each point has.
    """
    count, repeats, _ = samples.shape
    size = group or count
    grouped = samples.reshape(-1, size, *samples.shape[1:])
    deviations = (grouped - grouped.mean(axis=1, keepdims=True)).reshape(samples.shape)
    means = samples.mean(axis=(0, 1))
    missed = ranges.missed_by(count, size)
    drawn = _BEYOND_THE_FARTHEST * np.abs(deviations).max(axis=(0, 1))

    def one_more(height: Array) -> Array:
        farthest = np.minimum(np.maximum(height, drawn), ranges.limits + np.abs(means))
        change: Array = farthest**2 / count
        return change

    def independent(products: Array) -> Array:
        by_group: Array = products.reshape(-1, group or 1, products.shape[1]).mean(axis=1)
        return by_group

    products = deviations[:, 0] * deviations[:, -1] * size / (size - 1)
    shares = independent(products)
    found = _mean_of(shares, one_more(ranges.turn * missed))
    variances = _resolved(shares, found, ranges.limits)
    own_squares = samples[:, 0] * samples[:, -1]
    squares = _mean_of(independent(own_squares), one_more(missed))
    round_off = (ROUND_OFF_SHARE * ranges.limits) ** 2
    if starts is not None:
        # Without spikes, a few rows give a rough estimate, which says more than the bound does.
        has_no_spikes = (found.value > round_off) & (ranges.turn * missed <= drawn)
        variances = bounded_where(variances.is_upper_bound & ~has_no_spikes, found, variances.value)
        # A point's deviation from its group's mean holds only a part of its own weights'.
        variances = _for_few_starts(variances, products * size / (size - 1), starts)
        squares = _for_few_starts(squares, own_squares, starts)
    is_lost = squares.value <= round_off
    if repeats > 1:  # The repeats' own scatter can drown a small mean.
        is_lost |= squares.value < 2 * squares.std_error
    bounds = squares.value.clip(0) + _MISSED_SPIKES * squares.std_error
    squares = bounded_where(is_lost, squares, np.clip(bounds, round_off, ranges.limits**2))
    independent_points = count / (group or 1)
    if starts is not None:
        independent_points = min(independent_points, len(np.unique(starts)))
    spread = np.maximum(variances.value, samples.var(axis=(0, 1)))
    return Moments(variances, Estimate(means, np.sqrt(spread / independent_points)), squares, count)


def median_squares(squares: Array, limits: Array) -> Estimate:
    """Return the median of each column, with a bound in the place of one that is round-off.

    The number of points below the true median is binomial. So the order statistics one standard
    deviation to either side of the middle give the error, whatever the distribution.
    """
    spread = min(0.5 / math.sqrt(len(squares)), 0.5)
    low, middle, high = np.quantile(squares, [0.5 - spread, 0.5, 0.5 + spread], axis=0)
    round_off = (ROUND_OFF_SHARE * limits) ** 2
    return bounded_where(middle <= round_off, Estimate(middle, (high - low) / 2), round_off)


def _for_few_starts(found: Estimate, shares: Array, starts: Array) -> Estimate:
    """Widen the errors, since the caller's `starts` are only a sample of their distribution.

    Near a stationary point the shares have a long tail. A sample that lacks it has both a low mean
    and a low spread, so its error is that of a mean which is larger by one such error.
    """
    _, places, counts = np.unique(starts, return_inverse=True, return_counts=True)
    if len(counts) == 1:  # Nothing varies.
        return found
    by_start = np.zeros((len(counts), shares.shape[1]))
    np.add.at(by_start, places, shares / counts[places, None])
    count = len(counts)
    spread = by_start.std(axis=0, ddof=1) / math.sqrt(count)
    one_more = _BEYOND_THE_FARTHEST**2 * by_start.max(axis=0) / count
    tail = (_QUADRATIC_KURTOSIS - 1) / count  # The squared relative error for such a tail.
    errors = np.max([found.std_error, spread, one_more, tail * found.value], axis=0)
    errors = np.where(found.is_upper_bound, found.std_error, (1 + math.sqrt(tail)) * errors)
    return replace(found, std_error=errors)


def _mean_of(shares: Array, least_error: Array) -> Estimate:
    count = len(shares)
    values = shares.mean(axis=0)
    # The second term is what remains for two-valued samples, whose squares hardly vary.
    errors = np.sqrt(shares.var(axis=0, ddof=1) / count + 2 * (values / count) ** 2)
    return Estimate(values, np.maximum(errors, least_error))


def _resolved(shares: Array, found: Estimate, limits: Array) -> Estimate:
    """Return the variances, with bounds in the place of those that the points do not settle."""
    count = len(shares)
    log = math.log(2 / (1 - CONFIDENCE))
    scatter = np.sqrt(2 * shares.var(axis=0, ddof=1) * log / count)
    for_the_range = 7 * limits**2 * log / (3 * (count - 1))
    bounds = np.minimum(found.value.clip(0) + scatter + for_the_range, limits**2)
    with np.errstate(invalid="ignore", divide="ignore"):
        scaled = shares / np.abs(shares).max(axis=0)
        effective = scaled.sum(axis=0) ** 2 / (scaled**2).sum(axis=0)
    is_settled = effective >= min(_LEAST_EFFECTIVE_POINTS, count / 4)
    is_settled &= found.value > 2 * found.std_error
    is_settled &= found.value > (ROUND_OFF_SHARE * limits) ** 2
    return bounded_where(~is_settled, found, bounds)
