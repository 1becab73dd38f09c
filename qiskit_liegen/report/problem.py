"""A problem under analysis, with each shared result worked out once or refused with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_liegen.algebra.algebra import LieAlgebra, algebra_of
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.circuits.observables import Observable, as_few_strings, outline
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.cone import light_cone
from qiskit_liegen.circuits.passes.layers import Split, has_weight, split_layer
from qiskit_liegen.circuits.states import with_state
from qiskit_liegen.expressivity.fourier.frequency_set import FrequencySet, frequency_set_of
from qiskit_liegen.expressivity.reach.reachable import Reach, Repeated
from qiskit_liegen.operators.pauli.strings import x_and_z
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.quick import has_quick_spectrum
from qiskit_liegen.report.symmetry import held_at_zero
from qiskit_liegen.report.targets.assessment import Assessment
from qiskit_liegen.report.targets.given import Targets
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.attempts import Attempt, attempt
from qiskit_liegen.support.errors import AtLeastError, LimitError
from qiskit_liegen.support.limits import MAX_ALGEBRA_BYTES
from qiskit_liegen.trainability.deep.repeated_layer import DeepLimit, deep_limit
from qiskit_liegen.trainability.ensemble import Ensemble
from qiskit_liegen.trainability.independence import ignores_inputs
from qiskit_liegen.trainability.landscape import Landscape
from qiskit_liegen.trainability.methods import variance_of
from qiskit_liegen.trainability.noise.survival import is_lost_in_noise
from qiskit_liegen.trainability.results import SampledVariance

_VARIANCE_BUDGET_FACTOR = 2
"""The time budget of the variances, noisy and noiseless together, in units of `max_seconds`."""

_DEADLINE_FOR_AN_ALGEBRA = 8
"""The wall-clock deadline of a closure, in units of `max_seconds`. The limit on its estimated cost
should end it first."""

_DIMENSION_FOR_A_SECOND = 800
_BYTES_FOR_A_SECOND = 6e7
_COST_FOR_A_SECOND = 0.5
"""The limits on a closure's dimension, memory and estimated cost, per second of time budget."""

_SECONDS_FOR_AN_AMPLITUDE = 30 * seconds_per.GATE
"""A vector takes two rotations for each amplitude, which go through many passes."""

COSTLY_STATE = "Turning the state's vector into gates would take too long; raise max_seconds."

_LONGEST_SHORT_CHAIN = 4
"""On up to so many qubits, the assumed observable is on the first."""


@dataclass(frozen=True, eq=False)
class Problem:
    """What `analyze` was asked about.

    Attributes:
        given: The caller's observable. Without one, a simple one that varies is assumed.
        ensemble: The inputs with their data, and the weights with their initial distribution.
        seconds: The caller's `max_seconds`.
        options: The caller's keywords that still hold when the circuit changes.
        outputs: If the caller gave an observable for each of several targets, those. `given` is
            then the first.
    """

    ir: CircuitIR
    state: CircuitIR
    given: Observable | None
    ensemble: Ensemble
    device: BackendV2 | None
    is_circuit: bool
    has_freed_angles: bool
    smoothness: float
    seconds: float
    seed: int
    options: dict[str, Any]
    targets: Targets | None = None
    outputs: Sequence[Observable] = ()

    @property
    def inputs(self) -> list[int]:
        """The columns of the parameters that carry data."""
        return self.ensemble.inputs

    @property
    def weights(self) -> list[int]:
        """The columns of the other parameters."""
        return self.ensemble.weights

    def names(self, columns: list[int]) -> list[str]:
        """Return the names of some parameters."""
        return [self.ir.parameters[column].name for column in columns]

    @cached_property
    def whole(self) -> CircuitIR:
        """The circuit with the preparation of its state."""
        return with_state(self.ir, self.state)

    @property
    def has_costly_state(self) -> bool:
        """Whether the state is a vector whose gates would take more than the time budget."""
        amplitudes = self.state.amplitudes
        if amplitudes is None:
            return False
        return _SECONDS_FOR_AN_AMPLITUDE * (1 << len(amplitudes.qubits)) > self.seconds

    @cached_property
    def trained(self) -> CircuitIR:
        """The circuit without its encoding, whose algebra and generators are reported."""
        if self.ensemble.data is None:
            return self.ir
        weights = set(self.weights)
        kept = (s for s in self.ir.steps if s.is_fixed or has_weight(s, weights))
        return self.ir.with_steps([_without_inputs(step, weights) for step in kept])

    @cached_property
    def rotations(self) -> list[Rotation]:
        """The rotations of `trained`, joined where they share a parameter."""
        return merge_shared(self.trained).rotations

    def limits(self, share: float = 1.0) -> Limits:
        """Return the limits for one algebra."""
        seconds = share * self.seconds
        return Limits(
            max_dimension=max(int(_DIMENSION_FOR_A_SECOND * seconds), 1),
            max_memory=min(_BYTES_FOR_A_SECOND * seconds, MAX_ALGEBRA_BYTES),
            max_work=_COST_FOR_A_SECOND * seconds,
            max_seconds=_DEADLINE_FOR_AN_ALGEBRA * self.seconds,
            progress=False,
        )

    @cached_property
    def algebra(self) -> Attempt[LieAlgebra]:
        """The algebra of `trained`."""
        return attempt(lambda: algebra_of(self.trained, self.limits()))

    @property
    def observable(self) -> Observable:
        """The caller's observable, or the first simple one whose loss is not constant."""
        return self.given if self.given is not None else self._assumed.observable

    @cached_property
    def _assumed(self) -> "Problem":
        candidates = [replace(self, given=simple) for simple in self._simple_observables()]
        for candidate in candidates:
            found = candidate.variance.value
            if found is None or not found.is_dead.all():
                return candidate
        return candidates[0]

    def _simple_observables(self) -> list[PauliSum]:
        width = self.ir.num_qubits
        ends = self.ir.layout or range(width)
        # The end of a long chain is often a special case, so take its middle.
        qubit = ends[len(ends) // 2] if len(ends) > _LONGEST_SHORT_CHAIN else ends[0]
        one_x, one_z = x_and_z(qubit)
        _, last_z = x_and_z(ends[-1])
        terms = (string for step in self.rotations for string in step.generator.terms)
        own_zz = next(((x, z) for x, z in terms if not x and z.bit_count() == 2), one_z)
        strings = [one_z, own_zz, one_x, last_z]
        return [PauliSum({string: 1.0}, width) for string in dict.fromkeys(strings)]

    @cached_property
    def landscape(self) -> Landscape:
        """The loss as a function of the weights, with the device's noise if there is one."""
        if self.given is None:
            return self._assumed.landscape
        seconds = _VARIANCE_BUDGET_FACTOR * self.seconds / (1 if self.device is None else 2)
        return Landscape(self.whole, self.given, self.weights, seconds, self.device)

    def variance_on(
        self, landscape: Landscape, ensemble: Ensemble, share: float = 1.0
    ) -> Attempt[SampledVariance]:
        """Return the variances over an ensemble, within a share of the time budget."""
        rng = np.random.default_rng(self.seed)
        return attempt(lambda: variance_of(landscape, ensemble, rng, share=share))

    @cached_property
    def variance(self) -> Attempt[SampledVariance]:
        """The variances at the circuit's own depth."""
        if self.given is None:
            return self._assumed.variance
        if self.is_lost_in_noise:
            return Attempt(error=LimitError("No signal is left to simulate."))
        return self.variance_on(self.landscape, self.ensemble)

    @cached_property
    def is_lost_in_noise(self) -> bool:
        """Whether the device's error rates alone show that no signal survives."""
        if self.device is None or not self.landscape.ir.rotations:
            return False
        return bool(attempt(lambda: is_lost_in_noise(self.landscape.noisy, self.ensemble)).value)

    @cached_property
    def ignores_inputs(self) -> bool:
        """Whether the output is shown to be the same for all the data."""
        if not self.inputs:
            return False
        return bool(attempt(lambda: ignores_inputs(self.landscape, self.ensemble)).value)

    @cached_property
    def held_at_zero(self) -> list[int]:
        """The weights of an ansatz that symmetries of the state and the observable hold at zero."""
        if self.inputs or (given := self.given) is None:
            return []
        found = attempt(lambda: held_at_zero(self.whole, as_few_strings(given), self.weights))
        return found.value or []

    @cached_property
    def assessment(self) -> Assessment | None:
        """How well the circuit can fit the targets, if there are any."""
        return None if self.targets is None else Assessment(self, self.targets)

    @cached_property
    def reach(self) -> Attempt[Reach]:
        """The states that the repeated layer reaches. With inputs there is no one such set."""
        if self.inputs:
            return Attempt()
        if self.has_costly_state:
            return Attempt(error=LimitError(COSTLY_STATE))
        return attempt(self.repeated.reach)

    @cached_property
    def repeated(self) -> Repeated:
        """The circuit as a preparation, and a layer that is repeated with new weights."""
        return Repeated(self.ir, self.state, 2 * self.seconds)

    @cached_property
    def split(self) -> Split:
        """The preparation, which includes the data's first encoding, and the layer."""
        split = split_layer(self.ir, set(self.weights), self.state)
        if (reach := self.reach.value) is not None:  # It may have settled the doubt.
            return replace(split, assumption=reach.assumption)
        return split

    @cached_property
    def deep(self) -> Attempt[DeepLimit]:
        """The limit of many layers, without noise."""
        if self.has_costly_state:
            return Attempt(error=LimitError(COSTLY_STATE))
        space = None if self.reach.value is None else self.reach.value.space
        is_complete = space is not None and space.is_complete
        if not is_complete and isinstance(self.algebra.error, AtLeastError) and not self.inputs:
            return Attempt(error=self.algebra.error)  # More layers cannot make it smaller.
        return attempt(
            lambda: deep_limit(self.split, self.observable, self.ensemble, self.limits(), space)
        )

    @cached_property
    def reaching(self) -> CircuitIR:
        """The part of the circuit that can reach the caller's observable."""
        if self.given is None:
            return self.ir
        return light_cone(self.ir, outline([self.given], self.ir.num_qubits))

    @cached_property
    def frequencies(self) -> Attempt[FrequencySet]:
        """The frequencies in the inputs or, if there are none, in all the parameters."""
        columns = self.inputs or self.weights
        if not self.inputs and not all(is_quick(step.generator) for step in self.rotations):
            return Attempt(error=LimitError(SLOW_SPECTRUM))
        is_free = not self.is_circuit and self.given is None
        return attempt(
            lambda: frequency_set_of(self.reaching, columns, self.names(columns), is_free=is_free)
        )


SLOW_SPECTRUM = "The eigenvalues of a generator on many connected qubits are left to lg.spectrum."


def is_quick(generator: PauliSum) -> bool:
    """Return whether a generator's eigenvalues take only a moment."""
    return len(generator.terms) == 1 or all(map(has_quick_spectrum, generator.blocks()))


def _without_inputs(step: Step, weights: set[int]) -> Step:
    """Drop the inputs from an angle such as x + w. One such as x·w stays as it is."""
    if not isinstance(step, Rotation) or not step.angle.linear:
        return step
    derivatives = {k: derivative for k, derivative in step.angle.linear.items() if k in weights}
    return Rotation(step.generator, Angle(derivatives, step.angle.offset))
