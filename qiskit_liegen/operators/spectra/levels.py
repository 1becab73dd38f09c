"""Sets of real numbers up to round-off: clusters, sums, differences and a common divisor."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_LEVELS

RESOLUTION = 1e-11
"""Values closer than this fraction of their set's width are one value."""

MAX_DENOMINATOR = 10_000
"""The smallest value is at most this many times the common divisor."""

_MAX_CHANCE = 1e-3
"""A lattice is believed only if arbitrary values would fit it less often than about this."""

_CHUNK = 4_000_000
"""The sums that are held at once."""

_FEW_PAIRS = 100_000
"""Up to this many sums are listed without looking for a lattice first."""

_MAX_PAIRS = 100_000_000
"""The sums that are listed for two sets with no common lattice."""


def distinct(values: Array, width: float | None = None) -> Array:
    """Return the distinct values, ascending. Each cluster is replaced by its median."""
    values = np.sort(values, axis=None)
    if len(values) < 2:
        return values
    tolerance = RESOLUTION * (values[-1] - values[0] if width is None else width)
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > tolerance)
    ends = np.append(starts[1:], len(values)) - 1
    medians: Array = (values[(starts + ends) // 2] + values[(starts + ends + 1) // 2]) / 2
    return medians


def snapped(values: Array, noise: float) -> Array:
    """Return ascending values with the ties and the common divisor that this noise hides."""
    labels = np.cumsum(np.diff(values, prepend=values[0]) > noise)
    levels = np.bincount(labels, values) / np.bincount(labels)
    if len(levels) > 2:
        width = np.ptp(levels)
        places = (levels - levels[0]) / width
        steps = np.arange(1, min(MAX_DENOMINATOR, (_MAX_CHANCE * width / noise) ** 0.5))[:, None]
        fitted = np.rint(places * steps) / steps
        fitting = fitted[np.abs(fitted - places).max(axis=1) * width <= noise]
        if len(fitting):
            levels = levels[0] + width * fitting[0]  # The coarsest lattice.
    return levels[labels]


def row_labels(rows: Array) -> Array:
    """Return integers in the place of each column's values, equal where `distinct` joins them."""
    labels = np.empty(rows.shape, int)
    for column, values in zip(labels.T, rows.T if len(rows) else [], strict=False):
        order = np.argsort(values)
        column[order] = np.cumsum(
            np.diff(values[order], prepend=-np.inf) > RESOLUTION * np.ptp(values)
        )
    return labels


def distinct_rows(rows: Array) -> Array:
    """Return the distinct rows, in lexicographic order."""
    return rows[np.unique(row_labels(rows), axis=0, return_index=True)[1]]


def sumset(sets: Iterable[Array], *, limit: int = MAX_LEVELS) -> Array:
    """Return the Minkowski sum {a + b + …} of ascending sets."""
    total = np.zeros(1)
    for values in sets:
        total = _add(total, values, limit)
    return total


def positive_differences(values: Array, *, limit: int = MAX_LEVELS) -> Array:
    """Return the distinct positive differences of an ascending set."""
    if len(values) < 2:
        return np.zeros(0)
    differences = _add(values, -values[::-1], 2 * limit + 1)
    positive: Array = differences[differences > RESOLUTION * (values[-1] - values[0])]
    return positive


def symmetric(positive: Array) -> Array:
    """Return {−v} ∪ {0} ∪ {v}, ascending."""
    return np.concatenate([-positive[::-1], [0.0], positive])


def common_divisor(positive: Array) -> float | None:
    """Return the largest γ with every value in γℤ, or None if there is none within the limits.

    It starts from the smallest value. The first value that is no multiple of γ is near a fraction
    of it, and γ is divided by that fraction's denominator, until all the values fit.
    """
    if not len(positive):
        return None
    values = np.sort(positive)
    tolerance = RESOLUTION * values[-1]
    divisor = float(values[0])
    denominator = 1
    refitted_at = 0
    while True:
        multiples = np.rint(values / divisor)
        off = np.flatnonzero(np.abs(values - multiples * divisor) > tolerance)
        if not len(off):
            break
        # Larger values pin the divisor down better, so refit it before judging the misfit.
        # Only a larger one is tried, or two fits could take turns for ever.
        if off[0] > refitted_at:
            refitted_at = off[0]
            divisor = float(values[off[0] - 1] / multiples[off[0] - 1])
            continue
        step = Fraction(values[off[0]] / divisor).limit_denominator(MAX_DENOMINATOR).denominator
        denominator *= step
        if step == 1 or denominator > MAX_DENOMINATOR:
            return None
        divisor /= step
    # On a lattice this fine, irrational ratios would pass by chance.
    if multiples[-1] * denominator * RESOLUTION > _MAX_CHANCE:
        return None
    return float(values[-1] / multiples[-1])


def _add(first: Array, second: Array, limit: int) -> Array:
    if len(first) < len(second):
        first, second = second, first
    pairs = len(first) * len(second)
    if pairs > _FEW_PAIRS and (total := _add_on_lattice(first, second)) is not None:
        return _within(total, limit)
    if pairs > _MAX_PAIRS:
        raise LimitError(f"Listing the set takes {pairs:,} sums; the limit is {_MAX_PAIRS:,}.")
    width = first[-1] - first[0] + second[-1] - second[0]
    total = np.zeros(0)
    rows = max(1, min(_CHUNK, 4 * limit) // len(first))
    for start in range(0, len(second), rows):
        sums = np.add.outer(second[start : start + rows], first).ravel()
        total = _within(distinct(np.concatenate([total, sums]), width), limit)
    return total


def _add_on_lattice(first: Array, second: Array) -> Array | None:
    """Add commensurate sets by convolution, which does not list the pairs."""
    offsets = [first - first[0], second - second[0]]
    step = common_divisor(np.concatenate([offsets[0][1:], offsets[1][1:]]))
    if step is None:
        return None
    places = [np.rint(offset / step).astype(int) for offset in offsets]
    size = int(places[0][-1] + places[1][-1]) + 1
    if size > min(4 * _CHUNK, len(first) * len(second)):
        return None
    length = 1 << size.bit_length()
    left, right = (np.fft.rfft(np.bincount(place), length) for place in places)
    reached = np.flatnonzero(np.fft.irfft(left * right, length) > 0.5)
    sums: Array = first[0] + second[0] + step * reached
    return sums


def _within(values: Array, limit: int) -> Array:
    if len(values) > limit:
        raise LimitError(f"The set has more than {limit:,} distinct values, too many to list.")
    return values
