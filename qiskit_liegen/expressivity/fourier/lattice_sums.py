"""Σ (1 + |s|²)^(−r) over the lattice points outside a product set, in any dimension.

Writing each term as ∫ t^(r−1) exp(−t(1 + |s|²)) dt / Γ(r) makes the sum over a product a product
of sums. The integrand is smooth in log t, so the trapezoid rule is exact to round-off.
"""

import math

import numpy as np
from scipy.special import logsumexp

from qiskit_liegen.expressivity.fourier.frequency_set import Lattice, first_missing
from qiskit_liegen.support.arguments import Array

_NEGLIGIBLE = 45.0
"""A term that is smaller by e⁻⁴⁵, about 3e-20, is lost in round-off."""

_SAFE_TO_SUBTRACT = 6.0
"""While the first missing term is above e⁻⁶, the total less the set loses few digits."""


_STEP_FOR_A_WIDTH = 0.3
"""The trapezoid rule's step in log t, in widths of the integrand's peak, which are about 1/√r."""


def log_missing_sum(lattice: Lattice, smoothness: float) -> float:
    """Return the logarithm of the sum, which converges for r > d/2."""
    dimension = len(lattice.spacings)
    step = _STEP_FOR_A_WIDTH / math.sqrt(max(smoothness, 1))
    top = math.log((2 * smoothness + _NEGLIGIBLE) / (1 + lattice.missing_squared))
    logs = np.arange(top, -math.log(1 + lattice.radius_squared) - _NEGLIGIBLE, -step)
    times = np.exp(logs)
    shares: dict[bytes, Array] = {}
    log_present = np.zeros(len(times))
    for factor in lattice.factors:
        if (key := factor.vectors.tobytes()) not in shares:
            shares[key] = _missing_share(factor.vectors, times)
        log_present += np.log1p(-shares[key].clip(max=1 - 1e-16))
    with np.errstate(divide="ignore"):
        terms = (
            smoothness * logs
            - times
            + dimension * np.log(_theta(times))
            + np.log(-np.expm1(log_present))
        )
    # Below the grid nearly every point is missing, and the terms fall geometrically.
    terms[-1] -= math.log(-math.expm1(-step * (smoothness - dimension / 2)))
    return float(logsumexp(terms)) + math.log(step) - math.lgamma(smoothness)


def _theta(times: Array) -> Array:
    """Return Σ exp(−t s²) over the integers, by Poisson summation where t is small."""
    rates = np.where(times < np.pi, np.pi**2 / times, times)
    series = 1 + 2 * np.exp(-np.outer(rates, np.arange(1, 6) ** 2)).sum(axis=1)
    sums: Array = np.where(times < np.pi, np.sqrt(np.pi / times), 1) * series
    return sums


def _missing_share(points: Array, times: Array) -> Array:
    """Return the share of Σ exp(−t|s|²) that lies outside these points."""
    dimension, least = points.shape[1], first_missing(points)
    norms, counts = np.unique((points.astype(float) ** 2).sum(axis=1), return_counts=True)
    reach = int(least * (1 + _NEGLIGIBLE / _SAFE_TO_SUBTRACT))
    every, missing = _lattice_norms(dimension, reach)
    missing[np.searchsorted(every, norms[norms <= reach])] -= counts[norms <= reach]
    totals = _theta(times) ** dimension
    return np.array(
        [
            1 - counts @ np.exp(-t * norms) / total
            if t * least < _SAFE_TO_SUBTRACT
            else missing @ np.exp(-t * every) / total
            for t, total in zip(times, totals, strict=True)
        ]
    )


def _lattice_norms(dimension: int, reach: int) -> tuple[Array, Array]:
    """Return the squared norms up to `reach`, and how many integer points have each."""
    squares = np.arange(math.isqrt(reach) + 1) ** 2
    ways = np.where(squares > 0, 2.0, 1.0)
    norms, counts = squares, ways
    for _ in range(dimension - 1):
        sums = np.add.outer(norms, squares).ravel()
        totals = np.bincount(sums, np.outer(counts, ways).ravel())[: reach + 1]
        norms, counts = np.flatnonzero(totals), totals[totals > 0]
    return norms, counts
