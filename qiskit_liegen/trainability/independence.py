"""Proofs that the loss does not depend on a weight, or on the data.

The loss is tested at generic angles, where an analytic function vanishes only if it does
everywhere. Rows of data are not generic, so a claim that rests on them is tested on every one.
What is past the limits is not claimed.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from qiskit_liegen.circuits.observables import projectors_of
from qiskit_liegen.circuits.passes.generic import generic_rows, parameter_rates, with_linear_angles
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Engine, Outputs, Task
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.trainability.ensemble import Ensemble
from qiskit_liegen.trainability.landscape import Landscape
from qiskit_liegen.trainability.monte_carlo.sampler import OVERRUN
from qiskit_liegen.trainability.results import ROUND_OFF_SHARE

_MOST_PROBED_QUBITS = 24
"""On more, a derivative that is exponentially small can be mistaken for round-off."""

_GENERIC_POINTS = 8
_WEIGHTS_FOR_A_ROW = 3
"""The generic points in all the parameters, and the sets of weights for each row of data."""

_ROWS_AT_ONCE = 256


def can_be_probed(landscape: Landscape) -> bool:
    """Return whether a derivative that is not zero would stand out from round-off.

    A projector's value is the square of an amplitude, so its qubits count twice.
    """
    projected = max((len(term.qubits) for term in projectors_of(landscape.observable)), default=0)
    return landscape.ir.num_qubits + projected <= _MOST_PROBED_QUBITS


def dead_weights(landscape: Landscape, ensemble: Ensemble, candidates: Array) -> Array:
    """Return those of the candidates whose derivative is zero at all weights, on all the data."""
    is_dead = np.zeros(len(candidates), bool)
    if not candidates.any() or not can_be_probed(landscape):
        return is_dead
    probes = _Probes(landscape, ensemble)
    try:
        is_dead = candidates & probes.are_flat(probes.generic(Outputs.GRADIENTS))
        if ensemble.data is None:
            return is_dead
        undecided = candidates & ~is_dead
        for rows in probes.over_data(Outputs.GRADIENTS) if undecided.any() else ():
            undecided &= probes.are_flat(rows.reshape(-1, rows.shape[-1]))
            if not undecided.any():
                break
    except LimitError:
        return is_dead
    proved: Array = is_dead | undecided
    return proved


def ignores_inputs(landscape: Landscape, ensemble: Ensemble) -> bool:
    """Return whether the loss is proved to be the same for all the data, at any weights."""
    if not landscape.is_live[ensemble.inputs].any():
        return True
    is_one_point = ensemble.data is not None and not np.ptp(ensemble.data, axis=0).any()
    if is_one_point or not can_be_probed(landscape):
        return False
    probes = _Probes(landscape, ensemble)
    try:
        if probes.are_equal(iter([probes.over_generic_inputs()])):
            return True
        return ensemble.data is not None and probes.are_equal(probes.over_data(Outputs.VALUES))
    except LimitError:
        return False


class _Probes:
    """The circuit with a parameter of its own for each nonlinear angle, and rows to test it at.

    Its methods raise a `LimitError` if their estimated cost is past the time budget.
    """

    def __init__(self, landscape: Landscape, ensemble: Ensemble) -> None:
        self.landscape, self.ensemble = landscape, ensemble
        everything = range(len(landscape.ir.parameters))
        loaded = landscape.ir.amplitudes
        gates = landscape.ir.with_steps(landscape.ir.gates)
        ir, self.nonlinear = with_linear_angles(gates, everything)
        self.ir = replace(ir, amplitudes=loaded)
        self.wrt = [*ensemble.weights, *self._angles_of(ensemble.weights)]
        self.rng = np.random.default_rng(0)
        self.budget = landscape.budget(OVERRUN)

    def generic(self, outputs: Outputs) -> Array:
        """Return rows that are generic in all the parameters."""
        self._check_cost(_GENERIC_POINTS, outputs)
        return generic_rows(self.ir, _GENERIC_POINTS, self.rng)

    def over_generic_inputs(self) -> Array:
        """Return rows shaped (inputs, sets of weights, parameters)."""
        self._check_cost(_GENERIC_POINTS * _WEIGHTS_FOR_A_ROW, Outputs.VALUES)
        return self._with_weights(generic_rows(self.ir, _GENERIC_POINTS, self.rng))

    def over_data(self, outputs: Outputs) -> Iterator[Array]:
        """Yield every distinct row of data, in pieces shaped as for `over_generic_inputs`."""
        assert self.ensemble.data is not None
        points = self.rng.permutation(np.unique(self.ensemble.data, axis=0))
        self._check_cost(len(points) * _WEIGHTS_FOR_A_ROW, outputs)
        ends = [_GENERIC_POINTS, *range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE)]
        for piece in filter(len, np.split(points, ends)):
            rows = generic_rows(self.ir, len(piece), self.rng)
            rows[:, self.ensemble.inputs] = piece
            for column, angle in self.nonlinear.items():
                if column not in self.wrt:
                    rows[:, column] = angle.at(rows)
            yield self._with_weights(rows)

    def are_flat(self, rows: Array) -> Array:
        """Return for each weight whether the loss is flat in it and in its nonlinear angles."""
        derivatives = self._engine.evaluate(rows, Outputs.GRADIENTS).value[:, 0]
        is_zero = np.abs(derivatives).max(axis=0) <= self._round_off * self._rates[self.wrt]
        is_flat = dict(zip(self.wrt, is_zero.tolist(), strict=True))
        for column, angle in self.nonlinear.items():
            if not is_flat.get(column, True):
                is_flat.update(dict.fromkeys(angle.derivatives, False))
        return np.array([is_flat[column] for column in self.ensemble.weights], bool)

    def are_equal(self, pieces: Iterator[Array]) -> bool:
        """Return whether each set of weights gives one value for all these inputs."""
        first = None
        for rows in pieces:
            found = self._engine.evaluate(rows.reshape(-1, rows.shape[-1]), Outputs.VALUES)
            values = found.value.reshape(rows.shape[:2])
            first = values[0] if first is None else first
            if np.abs(values - first).max() > self._round_off:
                return False
        return True

    def _angles_of(self, columns: list[int]) -> list[int]:
        """Return the new parameters for the nonlinear angles that depend on some of these."""
        return [k for k, angle in self.nonlinear.items() if angle.derivatives.keys() & set(columns)]

    def _with_weights(self, rows: Array) -> Array:
        """Repeat each row with the same few sets of weights."""
        of_inputs = set(self._angles_of(self.ensemble.inputs))
        columns = [column for column in self.wrt if column not in of_inputs]
        repeated = rows[:, None].repeat(_WEIGHTS_FOR_A_ROW, axis=1)
        repeated[..., columns] = self._weights[:, columns]
        return repeated

    @cached_property
    def _weights(self) -> Array:
        return generic_rows(self.ir, _WEIGHTS_FOR_A_ROW, self.rng)

    @cached_property
    def _engine(self) -> Engine:
        if not self.nonlinear:
            return self.landscape.engine()
        task = Task(self.ir, [self.landscape.observable], self.wrt)
        return exact_engine("auto", task, _GENERIC_POINTS, self.budget)

    @property
    def _round_off(self) -> float:
        return ROUND_OFF_SHARE * self.landscape.observable.one_norm

    @cached_property
    def _rates(self) -> Array:
        """For each parameter, a bound on the frequencies of the loss."""
        gates = self.ir.with_steps(self.ir.gates)
        return parameter_rates(gates, lambda generator: 2 * generator.one_norm)

    def _check_cost(self, rows: int, outputs: Outputs) -> None:
        if not self.budget.covers(rows * self._engine.work(outputs)):
            raise LimitError("Testing every row would take too long.")
