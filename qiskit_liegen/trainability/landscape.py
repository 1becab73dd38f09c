"""The loss as a function of the weights: what is known of it for any initial weights."""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, reduce
from operator import or_

import numpy as np
from qiskit.providers import BackendV2

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import (
    Observable,
    as_few_strings,
    coefficients,
    measured_together,
)
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.cone import narrowed_cone
from qiskit_liegen.circuits.passes.frame import rotations_in_initial_frame
from qiskit_liegen.circuits.passes.generic import parameter_rates
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Engine, Task
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.quick import quick_width
from qiskit_liegen.shifts.allocation import LEAST_SHOTS
from qiskit_liegen.shifts.directions import enough_circuits
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.attempts import Attempt, attempt
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_SCALE
from qiskit_liegen.trainability.ensemble import Ensemble
from qiskit_liegen.trainability.monte_carlo.moments import Ranges
from qiskit_liegen.trainability.monte_carlo.sampler import DEADLINE_FACTOR, GRADIENT_POINTS, OVERRUN
from qiskit_liegen.trainability.noise.channels import NoisyIR
from qiskit_liegen.trainability.noise.models import has_pauli_model, under_model
from qiskit_liegen.trainability.shot_noise import ShotModel

SIDE_SHARE = 0.2
"""The share of the budget for a shot's variance, and for the medians. Both need only be rough."""

_RATE_PROBES = 64
"""The number of points at which a nonlinear angle is differentiated, to find its largest rate."""

_NARROW_ANGLE = 0.6
"""Within ± so many radians of every gate, the loss is near a polynomial of low degree."""


class Landscape:
    """A circuit's light cone with a traceless observable, and the engine that evaluates it.

    Args:
        seconds: The time budget of each computation on it.
        device: If given, the device whose noise is included.

    Attributes:
        dead_by_paths: The dead weights by an exact sum over paths, once that has been tried.
    """

    def __init__(
        self,
        ir: CircuitIR,
        observable: Observable,
        weights: Sequence[int],
        seconds: float,
        device: BackendV2 | None = None,
    ) -> None:
        check_scales(ir, observable)
        self._as_given = ir, observable.traceless()
        self.ir, self.observable = narrowed_cone(ir, observable.traceless())
        self.weights, self.device, self.seconds = list(weights), device, seconds
        self.dead_by_paths: Array | None = None
        self._width_of = cache(quick_width)
        self._engines: dict[str, Attempt[Engine]] = {}

    @property
    def task(self) -> Task:
        """The loss and its gradient with respect to the weights."""
        return Task(self.ir, [self.observable], self.weights)

    def budget(self, share: float = 1.0) -> TimeBudget:
        """Return a fresh time budget for one computation."""
        return TimeBudget.starting_now(share * self.seconds, DEADLINE_FACTOR * share * self.seconds)

    def engine(self, name: str = "auto") -> Engine:
        """Return an exact engine. It is prepared, or refused, only once."""
        if name not in self._engines:
            self._engines[name] = self._prepared(name, self.budget(OVERRUN))
        return self._engines[name].result()

    def quick_engine(self, budget: TimeBudget) -> Engine | None:
        """Return an exact engine if one is at hand, or can be prepared within a smaller budget."""
        found = self._engines.get("auto") or self._prepared("auto", budget)
        if found.value is not None:
            self._engines["auto"] = found
        return found.value

    def _prepared(self, name: str, budget: TimeBudget) -> Attempt[Engine]:
        return attempt(lambda: exact_engine(name, self.task, GRADIENT_POINTS, budget), LimitError)

    def without_noise(self) -> "Landscape":
        """Return the same landscape on a perfect device. The two share their engines."""
        clean = copy.copy(self)
        clean.device = None
        clean.dead_by_paths = None
        return clean

    @cached_property
    def noisy(self) -> NoisyIR:
        """The circuit on the device."""
        if self.device is None:
            raise InputError("Trajectories need a device as backend.")
        if has_pauli_model(self.device):
            ir, observable = self._as_given
            return under_model(ir, as_few_strings(observable), self.device)
        return NoisyIR.of(self.ir, as_few_strings(self.observable), self.device.target)

    @cached_property
    def shot_model(self) -> ShotModel:
        """How the variance of a shot is found, without a device's noise."""
        return ShotModel(self.ir, self.observable, self.budget(SIDE_SHARE))

    def rates(self, ensemble: Ensemble) -> tuple[Array, Array]:
        """Return each weight's largest frequency, and the largest that one Pauli term gives it."""
        probes = ensemble.draw(_RATE_PROBES, np.random.default_rng(0))
        if ensemble.data is not None:  # A rare row can be where an angle such as w·x is steepest.
            ends = np.unique([ensemble.data.argmin(axis=0), ensemble.data.argmax(axis=0)])
            at_ends = np.resize(probes, (len(ends), probes.shape[1]))
            at_ends[:, ensemble.inputs] = ensemble.data[ends]
            probes = np.vstack([probes, at_ends])
        total = parameter_rates(self._merged, self._width_of, probes)
        largest = parameter_rates(self._merged, _largest_frequency, probes, combine=max)
        # Noise can flip a qubit, and then a rotation that only put a phase on it matters.
        is_live = self.is_live[self.weights] | (self.device is not None)
        return total[self.weights] * is_live, largest[self.weights] * is_live

    @cached_property
    def bases(self) -> int:
        """The number of bases in which the observable is measured."""
        return max(len(measured_together(self.observable)), 1)

    @cached_property
    def least_shots(self) -> Array:
        """For each weight, shots that are enough for all of its shifted circuits to be run."""
        generators = defaultdict(list)
        for step in self._without_amplitudes.rotations:
            for column in step.angle.derivatives:
                generators[column].append(step.generator)
        shots: Array = LEAST_SHOTS * np.array(
            [enough_circuits(generators[k]) for k in self.weights], int
        )
        return shots

    def is_narrow(self, ensemble: Ensemble) -> bool:
        """Return whether every angle's range is narrow, so that the loss has no rare spikes."""
        if ensemble.inputs and ensemble.data is None:
            return False
        return bool((ensemble.half_widths * self.rates(ensemble)[1] <= _NARROW_ANGLE).all())

    def ranges(self, ensemble: Ensemble) -> Ranges:
        """Bound |f| by Σ|c|, and each |∂f| by that times its rate (Bernstein's inequality)."""
        rates, single_rates = self.rates(ensemble)
        varying = ensemble.weights + ensemble.inputs * (ensemble.data is None)
        varies = rates.any() or self.is_live[varying].any()
        limits = self.observable.one_norm * np.append(varies, rates)
        # A weight that k terms share makes a spike like cosᵏ θ, whose derivative peaks at about √k.
        steepest = np.append(varies, np.sqrt(rates * single_rates))
        spikes = max(map(abs, coefficients(self.observable)), default=0) * steepest
        if not self.is_narrow(ensemble):
            return Ranges(limits, spikes)
        if ensemble.data is None:
            return Ranges(limits, 0 * spikes)
        # A rare row of data can give one weight the largest derivative that is possible.
        turn = (single_rates * ensemble.half_widths).max(initial=0) / math.sqrt(3)
        return Ranges(limits, spikes, len(ensemble.data), turn)

    @cached_property
    def _without_amplitudes(self) -> CircuitIR:
        """The circuit without loaded amplitudes, which are many gates, unless they hold weights."""
        loaded = self.ir.amplitudes
        if loaded is None or not set(self.weights).isdisjoint(loaded.columns):
            return self.ir
        return self.ir.with_steps(self.ir.gates)

    @cached_property
    def _merged(self) -> CircuitIR:
        return merge_shared(self._without_amplitudes)

    @cached_property
    def is_live(self) -> Array:
        """False for parameters outside the light cone, or that give the initial state a phase."""
        everything, moved = (1 << self.ir.num_qubits) - 1, 0
        acts = Counter(
            k for step in self._without_amplitudes.rotations for k in step.angle.derivatives
        )
        loaded = self.ir.amplitudes
        acts.update(loaded.columns if loaded else ())
        for step in () if loaded else rotations_in_initial_frame(self.ir):
            if moved == everything:
                break
            if step.generator.support & moved or _moves_zeros(step.generator):
                moved |= reduce(or_, (x for x, _ in step.generator.terms), 0)
            else:
                acts.subtract(step.angle.derivatives.keys())
        return np.array([acts[column] > 0 for column in range(len(self.ir.parameters))], bool)


def check_scales(ir: CircuitIR, observable: Observable | None) -> None:
    """Refuse coefficients whose variances, and the errors of those, a float cannot hold."""
    for step in ir.rotations:
        check_scale("A generator", step.generator)
    if observable is not None:
        check_scale("The observable", observable)


def check_scale(name: str, operator: Observable) -> None:
    """Refuse one such operator, by name."""
    size = math.hypot(*coefficients(operator.traceless()))
    if size and not 1 / MAX_SCALE <= size <= MAX_SCALE:
        raise InputError(
            f"{name} has coefficients of size {size:.3g}, and variances need a size between "
            f"{1 / MAX_SCALE:g} and {MAX_SCALE:g}; give it in other units."
        )


def _largest_frequency(generator: PauliSum) -> float:
    """Return the largest frequency that one term gives."""
    return 2 * max(map(abs, generator.terms.values()), default=0)


def _moves_zeros(generator: PauliSum) -> bool:
    """Return whether |0…0⟩ is not an eigenvector. Terms such as XX and YY can cancel on it."""
    flips = []
    for (x, z), coefficient in generator.terms.items():
        if x:
            # The term gives i^power |x⟩. Real and imaginary parts are summed under separate keys.
            power = (x & z).bit_count()
            is_imaginary = power & 1
            sign = 1 - (power & 2)
            flips.append(((x, is_imaginary), coefficient * sign))
    return bool(PauliSum.collect(flips, generator.num_qubits).terms)
