"""What becomes of the loss when a circuit's layer is repeated many times, with new weights.

Data that comes before all the weights is part of the state. Data between them has no one meaning
in a deeper circuit, so then there is no answer.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import or_

import numpy as np

from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.repeated import repeated_layer
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.layers import preparation_and_layer
from qiskit_liegen.circuits.steps import FixedGate, Reading, Rotation
from qiskit_liegen.expressivity.reach.subspace import ReachedSpace
from qiskit_liegen.operators.pauli_sum import PauliSum
from qiskit_liegen.operators.strings import overlapping_groups, support
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError, UnderflowError
from qiskit_liegen.support.estimate import UPPER, Estimate
from qiskit_liegen.trainability.deep import complete_variance, deep_variance_of
from qiskit_liegen.trainability.ensemble import Ensemble

PLATEAU_SHARE = 1e-4
"""A plateau's variance is below this share of Σc², and below 2^(−n/2) of it on n qubits."""

_STRINGS_FOR_ALL_ROWS = 50_000
_FEWEST_ROWS = 8
_MOST_ROWS = 64
"""Each row of data is a state in which the algebra's strings are evaluated, so few are taken."""

_SAME_VARIANCE = 1e-6
"""The relative change, with one more layer, that is still put down to round-off."""


@dataclass(frozen=True, eq=False)
class MadeDeep:
    """The limit of many layers, without noise.

    Attributes:
        variance: The loss variance, averaged over the data.
        headroom: The base-2 logarithm of the variance over a plateau's, for the connected part
            that holds most of the weights. It is negative on a plateau.
    """

    variance: Estimate
    headroom: float

    @property
    def is_plateau(self) -> bool:
        """Whether the variance is exponentially small."""
        return self.headroom < 0


def made_deep(
    reading: Reading,
    observable: PauliSum,
    ensemble: Ensemble,
    limits: Limits,
    space: ReachedSpace | None = None,
) -> MadeDeep:
    """Return the variance for a circuit whose layer is repeated, fixed gates and all.

    Args:
        reading: The circuit.
        observable: What is measured.
        ensemble: Says which parameters are weights, and holds the data.
        limits: The limits on closing the algebra.
        space: What the circuit reaches, if that is known. If it is complete, no algebra is needed.

    Raises:
        InputError: If "deep" has no one meaning for this circuit, or no formula holds.
    """
    weights = set(ensemble.weights)
    preparation, layer = preparation_and_layer(reading, weights)
    if any(step.angle.slopes.keys() - weights for step in layer.rotations):
        raise InputError("The data enters between the weights, so there is no one layer to repeat.")
    variance_of: Callable[[PauliSum], tuple[Estimate, float]]
    if space is not None and space.is_complete:
        variance_of = partial(_if_complete, space)
    else:
        variance_of = _DeepLimit(preparation, layer, ensemble, limits).variance
    observable = observable.traceless()
    variance, power = variance_of(observable)
    qubits = _main_part(layer, observable)
    own = observable.subset(string for string in observable.terms if support(string) & qubits)
    if not own.terms:
        return MadeDeep(variance, -math.inf)
    if own != observable:
        _, power = variance_of(own)
    plateau = min(math.log2(PLATEAU_SHARE), -qubits.bit_count() / 2) + 2 * math.log2(own.norm)
    return MadeDeep(variance, power - plateau)


def _if_complete(space: ReachedSpace, observable: PauliSum) -> tuple[Estimate, float]:
    try:
        variance = complete_variance(space, observable).variance
    except UnderflowError as error:
        return _underflowed(error)
    return Estimate.exact(variance), math.log2(variance) if variance else -math.inf


def _underflowed(error: UnderflowError) -> tuple[Estimate, float]:
    least = np.finfo(float).tiny
    return Estimate(np.array(least), np.array(least / 2), kind=UPPER), error.power


def _main_part(layer: Reading, observable: PauliSum) -> int:
    """Return the mask of the connected qubits that hold most weights, among those measured."""
    masks = [step.support for step in layer.steps if isinstance(step, FixedGate)]
    # A rotation's terms need not connect their qubits, so each counts alone.
    rotations = (step for step in layer.steps if isinstance(step, Rotation))
    masks += [support(string) for step in rotations for string in step.generator.terms]
    parts = [reduce(or_, (masks[k] for k in group)) for group in overlapping_groups(masks)]
    parts = [part for part in parts if part & observable.support]

    def size(part: int) -> tuple[int, int]:
        own = {k for step in layer.rotations if step.support & part for k in step.angle.slopes}
        return len(own), part.bit_count()

    return max(parts, key=size, default=0)


class _DeepLimit:
    """A repeated layer's group, and the states that it acts on."""

    def __init__(
        self, preparation: Reading, layer: Reading, ensemble: Ensemble, limits: Limits
    ) -> None:
        self.layer, self.ensemble = layer, ensemble
        self.repeated = repeated_layer(preparation, layer, limits)

    def variance(self, observable: PauliSum) -> tuple[Estimate, float]:
        """Return the variance and its base-2 logarithm, which stays right where it underflows."""
        pulled, pulled_twice = (pull(observable) for pull in self.repeated.pulls)
        try:
            values = np.array([self._in_state(pulled, state) for state in self._states])
            if pulled_twice != pulled:
                one_more = self._in_state(pulled_twice, self._states[0])
                if not math.isclose(one_more, values[0], rel_tol=_SAME_VARIANCE):
                    raise InputError("Its variance keeps changing with the number of layers.")
        except UnderflowError as error:
            return _underflowed(error)
        mean = float(values.mean())
        power = math.log2(mean) if mean else -math.inf
        data = self.ensemble.data
        if len(values) == 1 or (data is not None and len(data) == len(values)):
            return Estimate.exact(mean), power
        return Estimate(np.array(mean), values.std(ddof=1) / math.sqrt(len(values))), power

    def _in_state(self, observable: PauliSum, state: Reading) -> float:
        return deep_variance_of(self.repeated.algebra, observable, state).variance

    @cached_property
    def _states(self) -> list[Reading]:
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
