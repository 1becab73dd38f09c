"""From a data set to the classical model of its spectrum, and on to the trained circuit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.designing.spectrum.amplitudes import fitted_amplitudes
from qiskit_liegen.designing.spectrum.encoding import encode, most_lines
from qiskit_liegen.designing.spectrum.lines import Lines, modes
from qiskit_liegen.designing.spectrum.sample import Sample, observations, standardisation
from qiskit_liegen.designing.spectrum.search import sharp_lines
from qiskit_liegen.designing.spectrum.smooth import smooth_lines
from qiskit_liegen.learning.fit import fit
from qiskit_liegen.learning.losses import CrossEntropy, SquaredError
from qiskit_liegen.learning.trained import Fit
from qiskit_liegen.support.arguments import Array

DEFAULT_QUBITS = 8

_POLISHING_STEPS = 10
_POLISHING_WORK = 200_000
"""Exact training takes at most so many steps, and so many rows × lines × steps."""


class _AnyRange(SquaredError):
    """The squared error for a model that is known to suit its targets, however far they scatter."""

    def check_range(self, *_: Any) -> None:
        """Accept all targets."""


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The outputs biases + Re Σ_l amplitudes_l·exp(i·frequencies_l·(x − center)·factor).

    Attributes:
        multiples: How the lines are related, as in `Lines`.
        strengths: The standard deviation of each line's term over the data, for each output.
        alpha: The penalty on the amplitudes.
    """

    center: Array
    factor: Array
    frequencies: Array
    multiples: Array
    amplitudes: Array
    biases: Array
    strengths: Array
    alpha: float
    is_labels: bool
    max_qubits: int

    @classmethod
    def of(
        cls,
        x: Array,
        y: Array,
        counts: Array,
        *,
        is_labels: bool,
        precision: float,
        max_qubits: int,
        alpha: float | None,
        rng: np.random.Generator,
    ) -> "Surrogate":
        """Return the model of distinct examples, whose features have this relative precision."""
        x, y, counts = observations(x, y, counts)
        center, factor = standardisation(x, counts, precision)
        points, shares = ((x - center) * factor)[:, factor > 0], counts / counts.sum()
        if is_labels:
            count = len(np.unique(y))
            targets = CrossEntropy().targets(y, 1 if count == 2 else count, "y")
            offsets, units = np.zeros(targets.shape[1]), np.ones(targets.shape[1])
        else:
            targets = y.reshape(len(y), -1)
            offsets, factors = standardisation(targets, counts)
            targets, units = (targets - offsets) * factors, 1 / np.where(factors, factors, np.inf)
        lines, sizes = _spectrum(Sample.of(points, targets, counts), max_qubits, rng)
        waves = modes(points, lines.frequencies)
        coefficients, biases, alpha = fitted_amplitudes(
            waves * np.tile(sizes, 2), targets, shares, is_labels, alpha, rng
        )
        c, s = np.split(coefficients * np.tile(sizes, 2)[:, None], 2)
        cosines, sines = np.hsplit(waves - shares @ waves, 2)
        cc, cs, ss = ((shares @ own)[:, None] for own in (cosines**2, cosines * sines, sines**2))
        strengths = np.sqrt(np.abs(cc * c**2 + 2 * cs * c * s + ss * s**2))
        order = np.argsort(-(strengths**2).sum(axis=1), kind="stable")
        frequencies = np.zeros((len(lines), len(factor)))
        frequencies[:, factor > 0] = lines.frequencies
        # A line and its mirror image are the same, so the first feature gets a positive frequency.
        signs = np.sign(frequencies[np.arange(len(lines)), (frequencies != 0).argmax(axis=1)])[
            :, None
        ]
        return cls(
            center=center,
            factor=factor,
            frequencies=(signs * frequencies)[order] + 0.0,
            multiples=(signs * lines.multiples)[order],
            amplitudes=((c - 1j * signs * s) * units)[order],
            biases=offsets + biases * units,
            strengths=(strengths * units)[order],
            alpha=alpha,
            is_labels=is_labels,
            max_qubits=max_qubits,
        )

    def polishing_steps(self, rows: int) -> int:
        """Return the most steps that exact training from this model should take."""
        affordable = _POLISHING_WORK // (rows * max(len(self.frequencies), 1))
        return min(_POLISHING_STEPS, max(affordable, 1)) if len(self.frequencies) else 0

    def trained(
        self, x: Array, y: Array, counts: Array, **training: Any
    ) -> tuple[Fit, SparsePauliOp | list[SparsePauliOp]]:
        """Train the circuit from this model, with `fit`'s options, and return what it measures too."""
        circuit, observables, weights = encode(
            self.frequencies, self.multiples, self.amplitudes, self.biases, self.max_qubits
        )
        observable = observables[0] if y.ndim == 1 and len(observables) == 1 else observables
        found = fit(
            circuit,
            observable,
            (x - self.center) * self.factor,
            y,
            inputs="x",
            loss=CrossEntropy.name if self.is_labels else _AnyRange(),
            sample_weight=counts,
            initial=weights,
            progress=False,
            **training,
        )
        return replace(found, _center=self.center, _factor=self.factor), observable


def _spectrum(sample: Sample, max_qubits: int, rng: np.random.Generator) -> tuple[Lines, Array]:
    """Return the lines that should predict best, and their amplitudes."""
    if not (sample.points.size and sample.targets.size):
        return Lines.independent(np.zeros((0, sample.points.shape[1]))), np.zeros(0)
    sharp = sharp_lines(sample, max_qubits, rng)
    best = smooth_lines(sharp, max_qubits, rng) or sharp
    return best.as_lines_only(most_lines(max_qubits))
