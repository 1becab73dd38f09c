"""Spreading shots over shifts and bases when every row of a job gets the same number.

A shift with a large coefficient gets more shots by repeating its row. If a shift of weight c is run
r times, with n shots each, the sum's variance is at most ‖O‖²·Σ c²/(r·n). By Cauchy–Schwarz that
is least for r in proportion to |c|. More rows let whole numbers come closer to that proportion, but
each row is one more circuit, so the fewest rows that come close enough are taken.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

LEAST_SHOTS = 2  # An error estimate needs two.

_ACCEPTED_EXCESS = 1.04
"""The factor on the variance that is accepted for fewer rows. It is 2% on the standard error."""

_NEAR_TIE = 1.01
"""Within this factor on the variance, the set of weights with fewer circuits is preferred."""

_MAX_ROWS = 2048
_MAX_ROWS_FOR_A_SHIFT = 8
"""The search for a number of rows ends at whichever of these two allows more."""

_FEW_ROWS = 64
_GEOMETRIC_TRIES = 40
"""Up to `_FEW_ROWS` every second count is tried, as shifts come in pairs. These span the rest."""

ROWS_FOR_A_BASIS = 8
"""The average basis is cut into up to so many rows. The least important takes one of them, so at
most an eighth of the shots are spent in the wrong place."""

_ACCEPTED_ROUNDING = 1.03
"""How many more shots a backend's rounding up may run, so that the rows add up to the total."""


def unit_of_shots(shots: int, shot_multiple: int) -> int:
    """Return the shots of one row, for bases that have `shots` on average and can be repeated."""
    cuts = range(min(ROWS_FOR_A_BASIS, shots // max(shot_multiple, LEAST_SHOTS)), 0, -1)

    def executed(cut: int) -> int:
        return cut * shot_multiple * math.ceil(shots / cut / shot_multiple)

    for cut in cuts:
        is_fine_enough = 2 * cut >= cuts[0]
        if is_fine_enough and not shots % cut and executed(cut) <= _ACCEPTED_ROUNDING * executed(1):
            return shots // cut
    return shots // cuts[0] // shot_multiple * shot_multiple if cuts else shots


def repeats_for(weights: Array, rows: int) -> Array:
    """Return how often to run each shift so that Σ weight²/repeats is least, in `rows` rows."""
    if not weights.any():
        return np.zeros(len(weights), int)
    return _repeats(_pattern(weights), rows)


def choose_rows(
    choices: Sequence[Sequence[Array]], shots: int, shot_multiple: int
) -> tuple[int, int, list[int]]:
    """Return the rows for each number, their shots, and which of its sets of weights to use.

    These are the fewest rows at which every number's variance is within 4% of its best, or else
    the rows at which the worst of them is closest.

    Args:
        choices: For each number, the sets of weights that could give it, fewest circuits first.
        shots: The shots for one number.
        shot_multiple: The backend rounds a row's shots up to a multiple of this.
    """
    needed = max((min(map(len, options)) for options in choices), default=1)
    if shots < needed * LEAST_SHOTS:
        raise InputError(
            f"shots={shots} is too few: this needs {needed} circuit(s) of at least {LEAST_SHOTS} "
            f"shots for one number, so give at least {needed * LEAST_SHOTS}."
        )
    counts = _counts_to_try(needed, shots // max(shot_multiple, LEAST_SHOTS))
    per_row = shots // np.array(counts)
    if needed > 1:  # Rounding up, by the backend, would add to every one of the rows.
        per_row = np.where(per_row > shot_multiple, per_row - per_row % shot_multiple, per_row)
    # For each number, its variances, shaped (sets of weights, counts).
    tables = [_variances(options, counts) / per_row for options in choices]
    worst_excess = np.max([table.min(axis=0) / table.min() for table in tables], axis=0)
    best = _first(worst_excess <= max(_ACCEPTED_EXCESS, worst_excess.min()))
    picks = [_first(table[:, best] <= _NEAR_TIE * table[:, best].min()) for table in tables]
    return counts[best], int(per_row[best]), picks


def _counts_to_try(needed: int, affordable: int) -> tuple[int, ...]:
    """Return some ascending numbers of rows, of which the first is `needed`."""
    worthwhile = max(_MAX_ROWS, _MAX_ROWS_FOR_A_SHIFT * needed)
    most = max(needed, min(affordable, worthwhile))
    small = range(needed, _FEW_ROWS + 1, 2)
    spread = np.geomspace(needed, most, _GEOMETRIC_TRIES).round().astype(int).tolist()
    return tuple(sorted(count for count in {*small, *spread} if needed <= count <= most))


def _first(is_good: Array) -> int:
    return int(np.argmax(is_good))


def _variances(options: Sequence[Array], counts: tuple[int, ...]) -> Array:
    """Return Σ weight²/repeats in a common unit for each number of rows, or ∞ if too few."""
    scales = np.array([[np.abs(weights).max()] for weights in options])
    unscaled = [_unit_variances(_pattern(weights), counts) for weights in options]
    variances: Array = (scales / scales.max()) ** 2 * unscaled
    return variances


@lru_cache(maxsize=1024)
def _unit_variances(pattern: bytes, counts: tuple[int, ...]) -> Array:
    sizes = np.frombuffer(pattern)
    variances = np.full(len(counts), np.inf)
    for place, rows in enumerate(counts):
        if rows >= len(sizes):
            variances[place] = (sizes**2 / _repeats(pattern, rows).clip(1)).sum()
    return variances


def _pattern(weights: Array) -> bytes:
    """Return a key that weights share when they differ only in sign, scale and round-off."""
    sizes = np.abs(weights)
    rounded: Array = (sizes / sizes.max()).astype(np.float32)
    return rounded.astype(float).tobytes()


@lru_cache(maxsize=4096)
def _repeats(pattern: bytes, rows: int) -> Array:
    """Start from shares that are rounded down, and add each row left where it helps most."""
    sizes = np.frombuffer(pattern)
    used = sizes > 0
    # A row for each shift is held back, so that raising a share to 1 cannot overspend.
    shares = (sizes / sizes.sum() * (rows - used.sum())).astype(int)
    repeats: Array = np.maximum(used, shares)
    for _ in range(rows - repeats.sum()):
        gains = sizes**2 / (repeats * (repeats + 1)).clip(1)  # c²/r − c²/(r + 1)
        repeats[np.argmax(gains)] += 1
    return repeats
