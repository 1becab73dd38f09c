"""The ways to find variances at finite depth, and when each applies."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qiskit_liegen.circuits.observables import coefficients
from qiskit_liegen.devices.simulators.aer import AerExecutor
from qiskit_liegen.engines.choice import EXACT_ENGINES
from qiskit_liegen.shifts.executor import Executor
from qiskit_liegen.shifts.outcomes import shift_engine
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import UPPER, Estimate
from qiskit_liegen.trainability.ensemble import WHOLE_TURN, Ensemble
from qiskit_liegen.trainability.fourier import fourier_moments
from qiskit_liegen.trainability.independence import can_be_probed, dead_weights
from qiskit_liegen.trainability.landscape import SIDE_SHARE, Landscape
from qiskit_liegen.trainability.monte_carlo.medians import sampled_medians
from qiskit_liegen.trainability.monte_carlo.moments import Ranges
from qiskit_liegen.trainability.monte_carlo.sampler import (
    OVERRUN,
    EngineSource,
    PointSource,
    sampled_moments,
)
from qiskit_liegen.trainability.noise.channels import TwirledNoiseExecutor
from qiskit_liegen.trainability.noise.models import has_pauli_model
from qiskit_liegen.trainability.noise.trajectories import Trajectories
from qiskit_liegen.trainability.pauli_paths.exact_sum import summed_paths
from qiskit_liegen.trainability.pauli_paths.random_paths import sampled_paths, seconds_for_a_path
from qiskit_liegen.trainability.pauli_paths.walk import Walk, check_angles, data_rows, walk_of
from qiskit_liegen.trainability.results import (
    ROUND_OFF_SHARE,
    DoesNotApply,
    Moments,
    SampledVariance,
    bounded_where,
)

IN_TURN = ("path-sum", "paths", "fourier", "auto")
"""Without a named method, the first of these that applies is used."""

METHODS = ("path-sum", "paths", "fourier", *EXACT_ENGINES, "trajectories", "estimator")

PATHS = 1 << 20
_LEAST_PATHS = 1 << 14
"""The default number of paths, which resolves shares down to about 2e-5, and the number that is
drawn however small the time budget."""


_PATHS_FOR_A_PLATEAU = 1 << 24
"""So many paths without a hit show that a million shots would not resolve a derivative."""


_ESTIMATOR_CONE_WIDTH = 10
"""The width past which parameter shifts run on light cones. With many points, splitting pays at a
smaller width than for one evaluation."""

_SPLIT_FACTOR = 8
"""Each shifted circuit needs two shots in every basis, and a rule may repeat its circuits. With so
many times the least shots, most are free to go to the bases that need them."""

_MOST_LOADED_QUBITS = 8
"""Paths and series take a vector as the gates that prepare it, of which there is one an entry."""


def variance_of(
    landscape: Landscape,
    ensemble: Ensemble,
    rng: np.random.Generator,
    *,
    samples: int | None = None,
    method: str | None = None,
    share: float = 1.0,
) -> SampledVariance:
    """Return the variances over an ensemble, by one method or by the first that applies.

    Args:
        share: The share of the landscape's time budget that it may take.
    """
    estimator = _Estimator(landscape, ensemble, rng, landscape.budget(share), samples)
    return estimator.result(*estimator.first_answer(method))


def loss_variance_of(
    landscape: Landscape, ensemble: Ensemble, rng: np.random.Generator
) -> Estimate:
    """Return the variance of the loss alone, without the work on dead weights and shot noise."""
    _, moments = _Estimator(landscape, ensemble, rng, landscape.budget(), None).first_answer(None)
    return moments.variances[0]


@dataclass
class _Estimator:
    landscape: Landscape
    ensemble: Ensemble
    rng: np.random.Generator
    budget: TimeBudget
    samples: int | None

    def first_answer(self, method: str | None) -> tuple[str, Moments]:
        """Return the answer of the named method, or of the first that applies."""
        for name in [method] if method else IN_TURN:
            try:
                return self.answer(name)
            except DoesNotApply as error:
                reason = str(error)
        raise InputError(f"The method {method!r} does not apply here: {reason}.")

    def answer(self, method: str) -> tuple[str, Moments]:
        """Return the name of what answered, and its moments."""
        in_closed_form = {
            "path-sum": self._path_sum,
            "paths": self._paths,
            "fourier": self._fourier,
        }
        if method in in_closed_form:
            return method, in_closed_form[method]().of_weights(self.ensemble.weights)
        source = self._source(method)
        moments = sampled_moments(
            source, self.ensemble, self._ranges, self.rng, self.budget, self.samples
        )
        return source.method, moments

    def result(self, method: str, moments: Moments) -> SampledVariance:
        """Add what does not depend on the method: the dead weights and the shot noise."""
        landscape, ensemble = self.landscape, self.ensemble
        variances, means, squares = (
            replace(part, method=method).zeroed(self._ranges.limits == 0)
            for part in (moments.variances, moments.means, moments.squares)
        )
        is_dead = self._dead(method, squares[1:])
        only_weights_vary = ensemble.data is not None or not ensemble.inputs
        if only_weights_vary and (ensemble.low == ensemble.high).all():
            variances = variances.zeroed(np.ones(len(variances.value), bool))
        is_round_off = np.append(is_dead.all() and only_weights_vary, is_dead)
        variances, squares = (
            bounded_where(
                is_round_off & ~(part.is_exact & (part.value == 0)), part, self._round_off
            )
            for part in (variances, squares)
        )
        signal, is_on_average = self._signal(moments.medians, squares[1:], is_dead)
        noise = self._shot_noise(signal.value, is_dead, on_average=is_on_average)
        return SampledVariance(
            loss=variances[0],
            gradient=variances[1:],
            gradient_mean=means[1:],
            gradient_square=squares[1:],
            signal=signal,
            parameters=tuple(landscape.ir.parameters[k].name for k in ensemble.weights),
            angles=ensemble.angles,
            method=method,
            samples=moments.samples,
            shot_noise=noise,
            least_shots=landscape.least_shots,
            is_dead=is_dead,
            bases=landscape.bases,
            is_on_average=is_on_average,
            device=landscape.device and landscape.device.name,
            has_correlations=bool(is_dead.all()) or landscape.shot_model.method.has_correlations,
            is_cut_short=moments.is_cut_short,
        )

    def _dead(self, method: str, squares: Estimate) -> Array:
        """Return where a derivative is proved to be zero everywhere, not just on this ensemble."""
        landscape = self.landscape
        if method == "path-sum":
            is_zero: Array = squares.value == 0
            landscape.dead_by_paths = is_zero
            return is_zero
        is_dead: Array = self._ranges.limits[1:] == 0
        candidates = ~is_dead & (squares.is_upper_bound | (squares.value <= self._round_off[1:]))
        if can_be_probed(landscape):
            is_dead |= dead_weights(landscape, self.ensemble, candidates)
            return is_dead
        if candidates.any() and landscape.dead_by_paths is None:
            landscape.dead_by_paths = self._dead_by_paths()
        if landscape.dead_by_paths is not None:
            is_dead |= landscape.dead_by_paths
        return is_dead

    def _signal(
        self, medians: Estimate | None, squares: Estimate, is_dead: Array
    ) -> tuple[Estimate, bool]:
        """Return what shots must resolve, and whether any of that is a mean and not a median."""
        if is_dead.all():
            return squares, False
        if medians is None:
            medians = self._medians()
        if medians is None:
            return squares, True
        has_noise = self.landscape.device is not None
        if has_noise:  # Noise only takes from the median, which is known just without it.
            takes_mean = squares.value < medians.value
        else:  # The data that was drawn can lack the rare rows that a derivative comes from.
            is_missed = medians.is_upper_bound & ~squares.is_upper_bound
            takes_mean = is_missed & (self.ensemble.data is not None)
        chosen = (
            np.where(takes_mean | is_dead, getattr(squares, name), getattr(medians, name))
            for name in ("value", "std_error", "kind")
        )
        value, std_error, kind = chosen
        if has_noise:
            kind = np.where(squares.is_upper_bound, UPPER, kind)
        signal = Estimate(value, std_error, kind=kind, method=squares.method)
        return signal, has_noise or bool((takes_mean & ~is_dead).any())

    def _medians(self) -> Estimate | None:
        budget = self.budget.share(SIDE_SHARE)
        if (engine := self.landscape.quick_engine(budget)) is None:
            return None
        limits = self._ranges.limits[1:]
        return sampled_medians(
            EngineSource(engine), self.ensemble, limits, self.rng, budget.seconds
        )

    def _dead_by_paths(self) -> Array:
        """Return where the exact sum over paths, for whole turns, shows a derivative to be 0."""
        everywhere = replace(self, ensemble=self.ensemble.between(*WHOLE_TURN))
        try:
            _, moments = everywhere.answer("path-sum")
        except DoesNotApply:
            return np.zeros(len(self.ensemble.weights), bool)
        is_dead: Array = moments.squares.value[1:] == 0
        return is_dead

    def _shot_noise(self, signal: Array, is_dead: Array, *, on_average: bool) -> Array:
        """Return each derivative's variance times `shots`, near the shots that resolve it."""
        landscape = self.landscape
        rates = landscape.rates(self.ensemble)[0]
        if is_dead.all():
            return (rates * landscape.observable.norm) ** 2
        best, equal = landscape.shot_model.for_weights(
            self.ensemble,
            rates,
            self.rng,
            SIDE_SHARE * self.budget.seconds,
            is_narrow=landscape.is_narrow(self.ensemble),
            on_average=on_average,
            error_free=1.0 if landscape.device is None else landscape.noisy.error_free_share**2,
        )
        # Either there are enough shots to split, or so few must do in equal shares.
        enough_to_split = _SPLIT_FACTOR * landscape.least_shots
        noise = np.maximum(best, np.minimum(equal, enough_to_split * signal))
        # Where derivative and noise are both round-off, no number of shots resolves anything.
        smallest = min(map(abs, coefficients(landscape.observable)))
        floored: Array = np.maximum(noise, ROUND_OFF_SHARE * (rates * smallest) ** 2)
        return floored

    @cached_property
    def _ranges(self) -> Ranges:
        return self.landscape.ranges(self.ensemble)

    @property
    def _round_off(self) -> Array:
        """For the loss and each derivative, the square below which it is only round-off."""
        return (ROUND_OFF_SHARE * self._ranges.limits) ** 2

    @property
    def _count(self) -> int:
        return len(self.landscape.ir.parameters)

    @cached_property
    def _walk(self) -> Walk:
        landscape, ensemble = self.landscape, self.ensemble
        self._check_uniform()
        self._check_few_amplitudes()
        low, high = ensemble.ends
        data_columns, rows = data_rows(ensemble)
        check_angles(landscape.ir, high - low, data_columns)
        if landscape.device is None or not landscape.ir.rotations:
            return walk_of(landscape.ir, landscape.observable, data_columns, rows, {})
        noisy = landscape.noisy
        check_angles(noisy.ir, high - low, data_columns)
        return walk_of(noisy.ir, noisy.observable, data_columns, rows, noisy.channels)

    def _path_sum(self) -> Moments:
        if not self._ranges.limits.any():
            return Moments.centred(Estimate.exact(np.zeros(1 + self._count)))
        if (found := summed_paths(self._walk, self._count, self.budget.seconds)) is None:
            raise DoesNotApply("the circuit is too wide and deep to sum its paths")
        return Moments.centred(Estimate.exact(np.append(*found)))

    def _paths(self) -> Moments:
        if self.samples is not None:
            return sampled_paths(self._walk, self._count, self.samples, self.rng)
        affordable = max(int(self.budget.seconds / seconds_for_a_path(self._walk)), _LEAST_PATHS)
        found = sampled_paths(self._walk, self._count, min(PATHS, affordable), self.rng)
        is_unresolved = found.variances.is_upper_bound | (found.variances.value == 0)
        if affordable > 2 * PATHS and is_unresolved[1:].all() and self._walk.terms:
            return sampled_paths(
                self._walk, self._count, min(_PATHS_FOR_A_PLATEAU, affordable), self.rng
            )
        return found

    def _fourier(self) -> Moments:
        self._check_noiseless()
        self._check_uniform()
        if self.ensemble.data is not None:
            raise DoesNotApply("it cannot average over data")
        self._check_few_amplitudes()
        found = fourier_moments(self.landscape.ir, self.landscape.observable, *self.ensemble.ends)
        if found is None:
            raise DoesNotApply("the output has too many frequencies in its parameters")
        return found

    def _source(self, method: str) -> PointSource:
        landscape, device = self.landscape, self.landscape.device
        if method == "estimator":
            executor: Executor = AerExecutor(self.rng, _ESTIMATOR_CONE_WIDTH)
            if has_pauli_model(device):
                raise DoesNotApply("it takes a device's noise, and not a noise model")
            if device is not None:
                executor = TwirledNoiseExecutor(device.target)
            return EngineSource(shift_engine(landscape.task, executor, None), method)
        if method == "trajectories" or (method == "auto" and device is not None):
            return Trajectories(
                landscape.ir, landscape.noisy, landscape.weights, self.budget.share(OVERRUN)
            )
        self._check_noiseless()
        return EngineSource(landscape.engine(method))

    def _check_noiseless(self) -> None:
        if self.landscape.device is not None:
            raise DoesNotApply("it cannot include a device's noise")

    def _check_few_amplitudes(self) -> None:
        loaded = self.landscape.ir.amplitudes
        if loaded and len(loaded.qubits) > _MOST_LOADED_QUBITS:
            raise DoesNotApply("it needs the initial state as gates, and not as a long vector")

    def _check_uniform(self) -> None:
        if self.ensemble.starts is not None:
            raise DoesNotApply("it needs a range for the weights, and not rows of them")
