"""Variances at finite depth, and what follows from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import UPPER, Estimate
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.trainability.ensemble import Range, range_in_words

CONFIDENCE = 0.99
"""The confidence of an upper bound."""

EASY_SHOTS = 10_000
"""A derivative that so many shots resolve is easy to follow."""

MOST_SHOTS = 1_000_000
"""Beyond so many shots for one derivative, training on a device is out of reach."""

ROUND_OFF_SHARE = 1e-12
"""A number below this share of its largest possible size is round-off."""


class DoesNotApply(Exception):
    """A method cannot answer. The message says why."""


def bounded_where(unresolved: Array, found: Estimate, bounds: Array) -> Estimate:
    """Put upper bounds in the place of the variances that are too small to resolve."""
    return replace(
        found,
        value=np.where(unresolved, bounds, found.value),
        std_error=np.where(unresolved, bounds / 2, found.std_error),
        kind=np.where(unresolved, UPPER, found.kind),
    )


@dataclass(frozen=True, eq=False)
class Moments:
    """What one method finds for the loss, which comes first, and for each weight's derivative.

    Attributes:
        squares: The mean squares. With data, they also hold the scatter of the rows' means.
        is_cut_short: Whether the clock ended the sampling before all planned points were drawn.
        medians: The median square of each derivative, if the method met them on its way.
    """

    variances: Estimate
    means: Estimate
    squares: Estimate
    samples: int = 0
    is_cut_short: bool = False
    medians: Estimate | None = None

    @classmethod
    def centred(cls, variances: Estimate) -> "Moments":
        """Return the moments over whole periods, where every derivative has the mean 0."""
        return cls(variances, Estimate.exact(np.zeros(variances.value.shape)), variances)

    def of_weights(self, weights: Sequence[int]) -> "Moments":
        """From the moments for every parameter, keep the loss and these derivatives."""
        kept = [0, *(1 + column for column in weights)]
        return replace(
            self, variances=self.variances[kept], means=self.means[kept], squares=self.squares[kept]
        )


@dataclass(frozen=True, eq=False)
class SampledVariance:
    """The variance of the loss and of each weight's derivative, over random weights.

    With data, each is the mean over its rows.

    Attributes:
        loss: The variance of the loss.
        gradient: The variance of each derivative.
        gradient_mean: The mean of each derivative, which is 0 over a whole period of its angle.
        gradient_square: The mean square of each derivative.
        signal: The square of each derivative that shots must resolve, which is its median over the
            initial weights. With data, the square is first averaged over the rows.
        parameters: The names that go with the entries of `gradient`.
        angles: The range on which the weights are uniform, or None for the caller's own rows.
        method: `"path-sum"`, `"paths"`, `"fourier"`, or the engine that evaluated random points.
        samples: The paths or points that were drawn; 0 for the two exact methods.
        shot_noise: For each weight, the variance of its measured derivative times `shots`.
        least_shots: For each weight, the shots that its shifted circuits need to be run at all.
        is_dead: Where a derivative is proved to be zero, up to round-off, at all weights and on
            all the data.
        bases: The number of measurement bases. As in `gradient`, a derivative gets `shots` times
            that number, and a basis with a larger variance gets more of them.
        is_on_average: Whether `signal` rests on the mean square, because the median is past the
            limits or there is a device's noise. Most initial weights may then need far more shots.
        device: The name of the device whose noise is included, if any.
        has_correlations: Whether `shot_noise` counts the correlations among the observable's
            terms, which needs a statevector.
        is_cut_short: Whether `max_seconds` ended the sampling early, so that the same seed can
            give other figures on another run.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> from qiskit.circuit import Parameter
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(Parameter("w"), 0)
        >>> found = lg.sampled_variance(circuit, "Z", seed=0)
        >>> found.gradient.value.round(3).tolist(), found.dead, found.outlook
        ([0.5], [], 'trains')
    """

    loss: Estimate
    gradient: Estimate
    gradient_mean: Estimate
    gradient_square: Estimate
    signal: Estimate
    parameters: tuple[str, ...]
    angles: Range | None
    method: str
    samples: int
    shot_noise: Array
    least_shots: Array
    is_dead: Array
    bases: int = 1
    is_on_average: bool = False
    device: str | None = None
    has_correlations: bool = True
    is_cut_short: bool = False

    @property
    def dead(self) -> list[str]:
        """The parameters that do not change the loss."""
        return [
            name for name, is_dead in zip(self.parameters, self.is_dead, strict=True) if is_dead
        ]

    @property
    def _known_squares(self) -> Array:
        """The mean squares, with 0 for those of which only an upper bound is known."""
        squares = self.gradient_square
        return np.where(squares.is_upper_bound | self.is_dead, 0.0, squares.value)

    def carriers(self, share: float = 0.9) -> list[str]:
        """Return the fewest parameters with this share of the resolved E‖∇f‖², largest first.

        Args:
            share: The share to reach, from 0 to 1.

        Returns:
            The parameters' names.
        """
        values = self._known_squares
        order = np.argsort(-values, kind="stable")
        before = np.cumsum(values[order]) - values[order]
        kept = (before < share * values.sum()) & (values[order] > 0)
        return [self.parameters[k] for k in order[kept]]

    @property
    def typical(self) -> int | None:
        """The index of the live parameter that needs the median number of shots."""
        ranked = self._hardest_first
        return int(ranked[len(ranked) // 2]) if len(ranked) else None

    @property
    def easiest(self) -> int | None:
        """The index of the live parameter that needs the fewest shots."""
        return int(self._hardest_first[-1]) if len(self._hardest_first) else None

    @property
    def strongest(self) -> int:
        """The index of the parameter with the largest gradient variance, resolved if any is."""
        is_resolved = ~self.gradient.is_upper_bound & ~self.is_dead
        return int(np.lexsort((self.gradient.value, ~self.is_dead, is_resolved))[-1])

    @property
    def _hardest_first(self) -> Array:
        """The live parameters. A bound is no value, so those with only a bound rank as hardest."""
        order = np.lexsort((-self._shots, ~self.signal.is_upper_bound))
        return order[~self.is_dead[order]]

    @property
    def _shots(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            shots = np.nan_to_num(self.shot_noise / self.signal.value, nan=np.inf)
        return np.maximum(shots, self.least_shots)

    def shots_for(self, index: int) -> int:
        """Return the `shots` with which `gradient` resolves a derivative of median size.

        They bring its standard error down to its median size, and are never too few to run its
        shift rule. If its `signal` is an upper bound, more are needed.

        Args:
            index: The parameter's place in `parameters`.

        Returns:
            `shot_noise` over `signal`, rounded up, and at least `least_shots`.

        Raises:
            InputError: If the parameter is dead.
        """
        if not self.signal.value[index] > 0:
            raise InputError(
                f"{self.parameters[index]} is dead, so no shots resolve its derivative."
            )
        # Round-off must not push a whole number of shots up to the next.
        noise = Fraction(self.shot_noise[index] * (1 - ROUND_OFF_SHARE))
        shots = math.ceil(noise / Fraction(self.signal.value[index]))
        return max(shots, int(self.least_shots[index]))

    @property
    def shots_to_resolve(self) -> int | None:
        """`shots_for` the typical parameter, or None if all are dead."""
        return None if self.typical is None else self.shots_for(self.typical)

    def resolved_by(self, shots: float) -> Array:
        """Return where so many shots are known to resolve a derivative.

        Args:
            shots: The shots for each derivative in the average basis, as `gradient` takes them.

        Returns:
            One boolean for each parameter.
        """
        return ~self.signal.is_upper_bound & ~self.is_dead & (self._shots <= shots)

    @property
    def resolved_share(self) -> float:
        """The share of the live parameters whose derivative 10⁴ shots resolve."""
        live = np.count_nonzero(~self.is_dead)
        return np.count_nonzero(self.resolved_by(EASY_SHOTS)) / live if live else 0.0

    @property
    def outlook(self) -> str:
        """How training would go with shots, judged by the live parameters.

        It is `"trains"` if 10⁴ shots resolve at least half of their derivatives, `"partly"` if they
        resolve some, and `"slow"` if only 10⁶ resolve any. It is `"flat"` if all need more than
        that, `"cannot"` if all parameters are dead, and `"unknown"` where upper bounds leave it
        open. A derivative with only an upper bound counts as not resolved, so the truth can be
        better than `"partly"` or `"slow"`.
        """
        if self.is_dead.all():
            return "cannot"
        if self.resolved_share:
            return "trains" if self.resolved_share >= 0.5 else "partly"
        if self.resolved_by(MOST_SHOTS).any():
            return "slow"
        return "flat" if (self._shots[~self.is_dead] > MOST_SHOTS).all() else "unknown"

    def of_parameters(self, columns: list[int]) -> "SampledVariance":
        """Return the result with only these parameters' derivatives.

        Args:
            columns: Places in `parameters`.

        Returns:
            A copy, with the same `loss`.
        """
        return replace(
            self,
            gradient=self.gradient[columns],
            gradient_mean=self.gradient_mean[columns],
            gradient_square=self.gradient_square[columns],
            signal=self.signal[columns],
            parameters=tuple(self.parameters[column] for column in columns),
            shot_noise=self.shot_noise[columns],
            least_shots=self.least_shots[columns],
            is_dead=self.is_dead[columns],
        )

    def __repr__(self) -> str:
        noise = f", with the noise of {self.device}" if self.device else ""
        lines = [
            f"Variances for {range_in_words(self.angles)}, by {self.method}{noise}:",
            f"loss: {self.loss}",
            f"{len(self.parameters)} derivatives, {len(self.dead)} of them dead",
        ]
        if (k := self.typical) is not None:
            least = "at least " if self.signal.is_upper_bound[k] else ""
            lines += [f"typical derivative: {self.gradient[k]}"]
            shots = f"{least}{approximately(self.shots_for(k))}"
            shots += f" per basis, shared among {self.bases:,} bases" * (self.bases > 1)
            lines += [f"shots to resolve it{' on average' * self.is_on_average}: {shots}"]
        if self.is_cut_short:
            lines += ["max_seconds cut the sampling short"]
        return "\n  ".join(lines)
