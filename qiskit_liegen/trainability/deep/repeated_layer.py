"""What becomes of the loss when a circuit's layer is repeated many times, with new weights.

Data that comes before all the weights is part of the state. Data between them has no one meaning
in a deeper circuit, so then there is no answer.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.repeated import repeated_layer
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation
from qiskit_liegen.circuits.observables import Observable, ProjectorSum, as_few_strings
from qiskit_liegen.circuits.passes.layers import Split
from qiskit_liegen.expressivity.reach.subspace import ReachedSpace
from qiskit_liegen.operators.pauli.strings import overlapping_groups, support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError, UnderflowError
from qiskit_liegen.support.estimate import UPPER, Estimate
from qiskit_liegen.trainability.deep.plateau import has_plateau, has_projector_plateau
from qiskit_liegen.trainability.deep.variance import (
    DeepVariance,
    complete_variance,
    deep_variance_of,
)
from qiskit_liegen.trainability.ensemble import Ensemble

_STRINGS_FOR_ALL_ROWS = 50_000
_FEWEST_ROWS = 8
_MOST_ROWS = 64
"""Each row of data is a state in which the algebra's strings are evaluated, so few are taken."""

_SAME_VARIANCE = 1e-6
"""The relative change, with one more layer, that is still put down to round-off."""


@dataclass(frozen=True, eq=False)
class DeepLimit:
    """The limit of many layers, without noise.

    Attributes:
        variance: The loss variance, averaged over the data.
        is_plateau: Whether it decays exponentially with the width, for the connected part that
            holds most of the weights. It is None where the circuit's family is not known.
    """

    variance: Estimate
    is_plateau: bool | None


class _Variance(NamedTuple):
    """A variance, with a base-2 logarithm that stays right where it underflows.

    Attributes:
        dimension: That of the space on which the group that carries it acts.
    """

    estimate: Estimate
    logarithm: float
    dimension: int

    @classmethod
    def of(cls, estimate: Estimate, dimension: int) -> "_Variance":
        value = float(estimate.value)
        return cls(estimate, math.log2(value) if value else -math.inf, dimension)

    @classmethod
    def underflowed(cls, error: UnderflowError, dimension: int) -> "_Variance":
        least = np.finfo(float).tiny
        bound = Estimate(np.array(least), np.array(least / 2), kind=UPPER)
        return cls(bound, error.power, dimension)


def deep_limit(
    split: Split,
    observable: Observable,
    ensemble: Ensemble,
    limits: Limits,
    space: ReachedSpace | None = None,
) -> DeepLimit:
    """Return the variance for a circuit whose layer is repeated, fixed gates and all.

    Args:
        split: The circuit.
        observable: What is measured.
        ensemble: Says which parameters are weights, and holds the data.
        limits: The limits on closing the algebra.
        space: What the circuit reaches, if that is known. If it is complete, no algebra is needed.

    Raises:
        InputError: If "deep" has no one meaning for this circuit, or no formula holds.
    """
    layer, weights = split.layer, set(ensemble.weights)
    if any(step.angle.derivatives.keys() - weights for step in layer.rotations):
        raise InputError("The data enters between the weights, so there is no one layer to repeat.")
    variance_of: Callable[[Observable], _Variance]
    if space is not None and space.is_complete:
        variance_of = partial(_in_complete_space, space)
    else:
        variance_of = _LayerGroup(split.preparation, layer, ensemble, limits).variance
    observable = observable.traceless()
    whole = variance_of(observable)
    if isinstance(observable, ProjectorSum):
        is_plateau = has_projector_plateau(float(whole.estimate.value), observable)
        return DeepLimit(whole.estimate, is_plateau or None)
    qubits = _main_part(layer, observable)
    own = observable.subset(string for string in observable.terms if support(string) & qubits)
    if not own.terms:
        return DeepLimit(whole.estimate, None)
    main = whole if own == observable else variance_of(own)
    width = reduce(or_, (step.support for step in layer.steps)).bit_count()
    verdict = has_plateau(main.logarithm, own, main.dimension, qubits.bit_count(), width)
    return DeepLimit(whole.estimate, verdict)


def _in_complete_space(space: ReachedSpace, observable: Observable) -> _Variance:
    """Return the variance for a layer that reaches every state of a subspace, or every real one."""
    try:
        variance = complete_variance(space, observable).variance
    except UnderflowError as error:
        return _Variance.underflowed(error, space.dimension)
    return _Variance.of(Estimate.exact(variance), space.dimension)


def _main_part(layer: CircuitIR, observable: PauliSum) -> int:
    """Return the mask of the connected qubits that hold most weights, among those measured."""
    masks = [step.support for step in layer.steps if isinstance(step, FixedGate)]
    # A rotation's terms need not connect their qubits, so each counts alone.
    rotations = (step for step in layer.steps if isinstance(step, Rotation))
    masks += [support(string) for step in rotations for string in step.generator.terms]
    parts = [reduce(or_, (masks[k] for k in group)) for group in overlapping_groups(masks)]
    parts = [part for part in parts if part & observable.support]

    def size(part: int) -> tuple[int, int]:
        own = {k for step in layer.rotations if step.support & part for k in step.angle.derivatives}
        return len(own), part.bit_count()

    return max(parts, key=size, default=0)


class _LayerGroup:
    """A repeated layer's group, and the states that it acts on."""

    def __init__(
        self, preparation: CircuitIR, layer: CircuitIR, ensemble: Ensemble, limits: Limits
    ) -> None:
        self.layer, self.ensemble = layer, ensemble
        self.repeated = repeated_layer(preparation, layer, limits)

    def variance(self, observable: Observable) -> _Variance:
        conjugated, conjugated_twice = (
            conjugate(as_few_strings(observable)) for conjugate in self.repeated.conjugations
        )
        try:
            found = [self._in_state(conjugated, state) for state in self._states]
            if conjugated_twice != conjugated:
                one_more = self._in_state(conjugated_twice, self._states[0]).variance
                if not math.isclose(one_more, found[0].variance, rel_tol=_SAME_VARIANCE):
                    raise InputError("Its variance keeps changing with the number of layers.")
        except UnderflowError as error:
            return _Variance.underflowed(error, self._carrying_dimension({}))
        values = np.array([own.variance for own in found])
        estimate = Estimate.exact(values.mean())
        data = self.ensemble.data
        if len(values) > 1 and (data is None or len(data) > len(values)):
            estimate = Estimate(estimate.value, values.std(ddof=1) / math.sqrt(len(values)))
        return _Variance.of(estimate, self._carrying_dimension(found[values.argmax()].shares))

    def _carrying_dimension(self, shares: dict[str, float]) -> int:
        """Return m for the ideal su(m), so(m) or sp(m/2) that has the largest share of a variance.

        Without shares it is the largest ideal. An abelian algebra has only circles, of m = 2.
        """
        ideals = self.repeated.algebra.ideals
        if not ideals:
            return 2
        ideal = max(ideals, key=lambda own: (shares.get(own.name, 0.0), own.dimension))
        if ideal.name.startswith("su"):  # Their dimensions are m² − 1, and m(m ∓ 1)/2.
            return math.isqrt(ideal.dimension + 1)
        return math.isqrt(2 * ideal.dimension) + ideal.name.startswith("so")

    def _in_state(self, observable: PauliSum, state: CircuitIR) -> DeepVariance:
        return deep_variance_of(self.repeated.algebra, observable, state)

    @cached_property
    def _states(self) -> list[CircuitIR]:
        """The state for each of some rows of data, or just one if the data does not matter."""
        steps = self.repeated.unabsorbed
        if all(step.is_fixed for step in steps):
            return [self.layer.with_steps(steps)]
        angles = np.transpose([step.angle.at(self._rows) for step in steps]).tolist()
        return [
            self.layer.with_steps(
                [Rotation(s.generator, Angle(offset=a)) for s, a in zip(steps, row, strict=True)]
            )
            for row in angles
        ]

    @cached_property
    def _rows(self) -> Array:
        ensemble = self.ensemble
        rng = np.random.default_rng(0)
        affordable = _STRINGS_FOR_ALL_ROWS // max(self.repeated.algebra.dimension, 1)
        count = min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)
        rows = rng.uniform(*ensemble.ends, (count, len(self.layer.parameters)))
        if ensemble.data is not None:
            rows = rows[: len(ensemble.data)]
            rows[:, ensemble.inputs] = rng.choice(ensemble.data, len(rows), replace=False)
        return rows
