"""Readout correction and zero-noise extrapolation, the same for IBM's bits and a rehearsal's.

Twirled readout shrinks a string by 1 − 2p for each of its qubits (van den Berg et al., 2022,
arXiv:2012.09738). IBM's client divides by e^(−2p) instead, which leaves a bias.
"""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qiskit_liegen.devices.ibm.client import internals
from qiskit_liegen.shifts.readout import Parities, Tally, fidelity_errors
from qiskit_liegen.support.arguments import Array

WORST_READOUT = 0.499
"""A qubit that reads at random cannot be corrected. Its values then get errors 500 times larger."""

_FIT_EXCESS = 1.25
"""The larger of two errors is reported, and an exponential magnifies more than a line does."""

_RESOLVED_ERRORS = 5
"""An exponential through values that lie within so many errors of 0 only magnifies their noise, so
the next of the named fits is taken for those."""


class Calibration(NamedTuple):
    """The share of a calibration's shots in which each measured qubit was flipped."""

    flips: Array
    shots: int


class Mitigated(NamedTuple):
    """Each run's value with its variance.

    Attributes:
        by_calibration: Shaped (runs, qubits): how the error of each qubit's calibration moves it.
    """

    values: Array
    variances: Array
    by_calibration: Array


@dataclass(frozen=True)
class Extrapolation:
    """The noise factors at which a circuit is run, and the client's names of the fits to try."""

    factors: Sequence[float] = (1,)
    fits: Sequence[str] = ()

    @property
    def weights(self) -> Array:
        """The weight of each noise factor in the value at zero noise, to first order."""
        degrees = map(int, re.findall(r"degree_(\d)", str(self.fits)))
        terms = min(len(self.factors), 1 + max(degrees, default=1))
        # The first row of the pseudo-inverse gives the constant term of a least-squares polynomial.
        weights: Array = np.linalg.pinv(np.vander(self.factors, terms, increasing=True))[0]
        return weights

    @property
    def amplification(self) -> float:
        """The factor by which the standard error is expected to exceed that of one noise factor."""
        return _FIT_EXCESS * float(np.linalg.norm(self.weights)) if len(self.factors) > 1 else 1.0

    def at_zero(self, means: Array, shots: Array) -> tuple[Array, Array]:
        """Fit mean signs shaped (factors, runs, terms). Return the values and the fits' errors."""
        errors = np.sqrt((1 - means**2).clip(0) / shots[:, None])
        is_resolved = (np.abs(means) > _RESOLVED_ERRORS * errors).all(axis=0)
        polynomials = [name for name in self.fits if "exponential" not in name] or self.fits
        found = np.empty((2, *means.shape[1:]))
        fit = internals()._process_extrapolated_expectation_values
        with warnings.catch_warnings(action="ignore"):  # It warns of each string that never flips.
            for run, term in np.ndindex(means.shape[1:]):
                points = means[:, run, term], errors[:, run, term]
                fits = self.fits if is_resolved[run, term] else polynomials
                fitted = fit(*points, "Z", self.factors, fits)
                found[:, run, term] = fitted[:2]
        return found[0], np.nan_to_num(found[1], posinf=0)


def mitigated(
    parities: Parities,
    tallies: Sequence[Tally],
    calibration: Calibration | None,
    extrapolation: Extrapolation,
) -> Mitigated:
    """Return a sum's values from the same runs' tallies at each noise factor."""
    spreads = np.zeros(0)
    if calibration is not None:
        flips = calibration.flips.clip(max=WORST_READOUT)
        fidelities = parities.fidelities(flips)
        parities = replace(parities, coefficients=parities.coefficients / fidelities)
        spreads = fidelity_errors(flips, calibration.shots)
    by_factor = [tally.estimate(parities.values(tally))[1] for tally in tallies]
    variances = extrapolation.weights**2 @ by_factor
    means = np.array([parities.means(tally) for tally in tallies])
    signs = means[0]
    if len(tallies) > 1:
        # A fit's own error comes from the residuals of a few points, and can be near 0.
        signs, errors = extrapolation.at_zero(means, tallies[0].shots)
        variances = np.maximum(variances, errors**2 @ parities.coefficients**2)
    terms = signs * parities.coefficients
    by_qubit = terms @ parities.acts_on[:, : len(spreads)]
    return Mitigated(terms.sum(axis=1), variances, by_qubit * spreads)
