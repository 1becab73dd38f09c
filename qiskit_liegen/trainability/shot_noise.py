"""The shot noise of a partial derivative, from the states that its shifted circuits prepare.

It follows from the observable's variance in each measurement basis. Σc² would overstate that by any
factor where a term is sharp, as Z₁ is in Z₀ + 1000 Z₁ on a qubit that stays |0⟩.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from qiskit_liegen.circuits.angle import DomainError
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import (
    Observable,
    ProjectorSum,
    ProjectorTerm,
    coefficients,
    measured_together,
    pauli_part,
    projectors_of,
)
from qiskit_liegen.engines.choice import exact_engine
from qiskit_liegen.engines.engine import Outputs, Task
from qiskit_liegen.operators.pauli.strings import IDENTITY, String
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.shifts.allocation import ROWS_FOR_A_BASIS, repeats_for
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.trainability.ensemble import Ensemble

_POOLED_ROWS = 128
_LEAST_POOLED_ROWS = 16
"""The most and the fewest points for a shot variance that is shared by all weights."""

_ROWS_FOR_A_WEIGHT = 4
"""The points for each weight when the initial range is narrow: two for each sign of the shift."""

_LARGEST_TERMS = 8
_OTHER_TERMS = 16
"""Without a statevector, the largest terms are evaluated, and so many stand for the rest."""

_MOST_STATE_QUBITS = 22
"""One such statevector takes 64 MiB."""


class _Method(NamedTuple):
    """A way to find the variance of one shot.

    Attributes:
        variances: From rows of parameters to variances shaped (rows, bases).
        seconds: The estimated cost of one row.
        has_correlations: Whether the covariance of terms that share a basis is counted.
    """

    variances: Callable[[Array], Array]
    seconds: float
    has_correlations: bool


class ShotModel:
    """The variance of a shot, by statevector if time allows, or term by term, or else as Σc²."""

    def __init__(self, ir: CircuitIR, observable: Observable, budget: TimeBudget) -> None:
        bases = measured_together(observable)
        self._in_random_state = np.array([basis.norm**2 for basis in bases])
        self._is_pauli = np.array([not projectors_of(basis) for basis in bases], bool)
        self.method = _Method(self._from_coefficients, 0.0, has_correlations=False)
        for make in (_by_statevector, _term_by_term):
            method = attempt(partial(make, ir, bases, budget), LimitError).value
            if method is not None and budget.covers(method.seconds * _LEAST_POOLED_ROWS):
                self.method = method
                break

    def for_weights(
        self,
        ensemble: Ensemble,
        rates: Array,
        rng: np.random.Generator,
        seconds: float,
        *,
        is_narrow: bool,
        on_average: bool,
        error_free: float,
    ) -> tuple[Array, Array]:
        """Return each derivative's variance times `shots`, with the best split and an equal one.

        A rule for frequencies up to Ω has Σ|c| = Ω, and most of its shots at the shifts ±π/2Ω. Over
        a wide range those shifts change nothing on average, so one figure serves all the weights.

        Args:
            rates: Each weight's Ω, of which some must be above 0.
            error_free: The share of a state's own variance that a device's noise leaves. The rest
                is that of terms with random signs.
        """
        live = np.flatnonzero(rates)
        affordable = int(seconds / max(self.method.seconds, 1e-6))
        is_apart = is_narrow and _ROWS_FOR_A_WEIGHT * len(live) <= affordable
        if is_apart:
            shifted = live.repeat(_ROWS_FOR_A_WEIGHT)
        else:
            shifted = rng.choice(live, int(np.clip(affordable, _LEAST_POOLED_ROWS, _POOLED_ROWS)))
        rows, signs = ensemble.draw(len(shifted), rng), np.resize([1, -1], len(shifted))
        columns = np.array(ensemble.weights)[shifted]
        rows[np.arange(len(rows)), columns] += signs * np.pi / (2 * rates[shifted])
        try:
            by_basis = self.method.variances(rows)
        except DomainError:  # A device would shift the gate's angle, which has no such bounds.
            by_basis = self._from_coefficients(rows)
        by_basis = error_free * by_basis + (1 - error_free) * self._in_random_state
        # On a narrow range, or with data, the rows differ by more than their initial weights.
        takes_median = not (on_average or is_narrow or ensemble.data is not None)

        def with_shares(shares: Array) -> Array:
            by_row = (by_basis / shares).sum(axis=1)
            variances = np.full(len(rates), np.median(by_row) if takes_median else by_row.mean())
            if on_average and not is_narrow:  # Samples miss the rare states that a projector sees.
                variances = np.maximum(variances, self._in_random_state[~self._is_pauli].sum())
            if is_apart:
                variances[live] = by_row.reshape(len(live), -1).mean(axis=1)
            noise: Array = rates**2 * variances
            return noise

        return with_shares(self._best_shares(by_basis)), with_shares(np.ones(len(self._is_pauli)))

    def _best_shares(self, by_basis: Array) -> Array:
        """Return each basis's shots as a multiple of `shots`, split as a run would split them."""
        # A run that cannot simulate the circuit goes by the coefficients too.
        variances = by_basis.mean(axis=0) if self.method.has_correlations else self._in_random_state
        deviations = np.sqrt(variances + ROUND_OFF * self._in_random_state)[self._is_pauli]
        shares = np.ones(len(variances))
        repeats = repeats_for(deviations, ROWS_FOR_A_BASIS * len(deviations))
        shares[self._is_pauli] = repeats / ROWS_FOR_A_BASIS
        return shares

    def _from_coefficients(self, rows: Array) -> Array:
        return np.tile(self._in_random_state, (len(rows), 1))


def _by_statevector(ir: CircuitIR, bases: list[Observable], budget: TimeBudget) -> _Method:
    from qiskit_liegen.engines.statevector.engine import whole_statevector

    if ir.num_qubits > _MOST_STATE_QUBITS:
        raise LimitError("The state is too wide.")
    simulation = whole_statevector(ir, bases)
    return _Method(simulation.variances, simulation.work, has_correlations=True)


def _term_by_term(ir: CircuitIR, bases: list[Observable], budget: TimeBudget) -> _Method:
    """Find Σ c²(⟨T²⟩ − ⟨T⟩²), in which a selection of the smaller terms stands for them all."""
    terms: list[String | ProjectorTerm] = []
    basis_of: list[int] = []
    for index, basis in enumerate(bases):
        terms += [*pauli_part(basis).terms, *projectors_of(basis)]
        basis_of += [index] * (len(terms) - len(basis_of))
    squares = np.concatenate([np.square(coefficients(basis)) for basis in bases])
    ranked = np.argsort(-squares, kind="stable").tolist()
    largest, others = ranked[:_LARGEST_TERMS], ranked[_LARGEST_TERMS:]
    step = max(math.ceil(len(others) / _OTHER_TERMS), 1)
    groups = [[index] for index in largest]
    groups += [others[start : start + step] for start in range(0, len(others), step)]
    by_basis = [np.bincount(np.take(basis_of, own), squares[own], len(bases)) for own in groups]
    pairs = [_with_its_square(terms[own[0]], ir.num_qubits) for own in groups]
    task = Task(ir, [own for pair in pairs for own in pair])
    engine = exact_engine("auto", task, _POOLED_ROWS, budget)

    def variances(rows: Array) -> Array:
        means = engine.evaluate(rows, Outputs.VALUES).value[..., 0]
        found: Array = (means[:, 1::2] - means[:, ::2] ** 2).clip(0) @ by_basis
        return found

    return _Method(variances, engine.work(Outputs.VALUES), has_correlations=len(terms) == 1)


def _with_its_square(term: String | ProjectorTerm, width: int) -> tuple[Observable, Observable]:
    """Return a term without its coefficient, and the square of that."""
    if not isinstance(term, ProjectorTerm):
        return PauliSum({term: 1.0}, width), PauliSum({IDENTITY: 1.0}, width)
    unit, nothing = replace(term, coefficient=1.0), PauliSum({}, width)
    return ProjectorSum(nothing, (unit,)), ProjectorSum(nothing, (replace(unit, string=IDENTITY),))
