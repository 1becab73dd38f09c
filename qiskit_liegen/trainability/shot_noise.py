"""The variance of one shot, in the states that a derivative's shifted circuits prepare.

It is the observable's variance in the state, summed over its measurement bases. Σc² would overstate
it by any factor where a term is sharp, as Z₁ is in Z₀ + 1000 Z₁ on a qubit that stays |0⟩.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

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
from qiskit_liegen.operators.pauli.sums import PauliSum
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


Spreads: TypeAlias = Callable[[Array], Array]
"""Gives the variance of one shot in each basis, summed, at each of some rows."""


@dataclass(frozen=True)
class ShotModel:
    """How a shot's variance is found for one circuit.

    Attributes:
        seconds: The estimated cost of one row.
        has_correlations: Whether the covariance of terms that share a basis is counted.
        usual_spread: Σc², which is the variance in a typical state.
        rare_spread: The projectors' part of that. It comes from rare states, which samples miss.
    """

    spreads: Spreads
    seconds: float
    has_correlations: bool
    usual_spread: float
    rare_spread: float = 0.0

    @classmethod
    def of(cls, ir: CircuitIR, observable: Observable, budget: TimeBudget) -> "ShotModel":
        """Take a statevector if the time allows, or else the terms one by one, or else Σc²."""
        for make in (_by_statevector, _term_by_term):
            model = attempt(partial(make, ir, observable, budget), LimitError).value
            if model is not None and budget.covers(model.seconds * _LEAST_POOLED_ROWS):
                rare = ProjectorSum(PauliSum({}, ir.num_qubits), projectors_of(observable))
                return replace(model, rare_spread=rare.norm**2)
        return cls(
            lambda rows: np.full(len(rows), observable.norm**2), 0.0, False, observable.norm**2
        )

    def for_weights(
        self,
        ensemble: Ensemble,
        rates: Array,
        is_narrow: bool,
        rng: np.random.Generator,
        seconds: float,
        *,
        on_average: bool,
    ) -> Array:
        """Return the variance of each weight's derivative from one shot, at typical weights.

        A rule for frequencies up to Ω has Σ|c| = Ω, and most of its shots at the shifts ±π/2Ω. Over
        a wide range those shifts change nothing on average, so one figure serves all the weights.
        """
        live = np.flatnonzero(rates)
        if not len(live):
            return np.zeros(len(rates))
        affordable = int(seconds / max(self.seconds, 1e-6))
        is_apart = is_narrow and _ROWS_FOR_A_WEIGHT * len(live) <= affordable
        if is_apart:
            shifted = live.repeat(_ROWS_FOR_A_WEIGHT)
        else:
            shifted = rng.choice(live, int(np.clip(affordable, _LEAST_POOLED_ROWS, _POOLED_ROWS)))
        rows, signs = ensemble.draw(len(shifted), rng), np.resize([1, -1], len(shifted))
        columns = np.array(ensemble.weights)[shifted]
        rows[np.arange(len(rows)), columns] += signs * np.pi / (2 * rates[shifted])
        try:
            found = self.spreads(rows)
        except DomainError:  # A device would shift the gate's angle, which has no such bounds.
            found = np.full(len(rows), self.usual_spread)
        # On a narrow range, or with data, the rows differ by more than their initial weights.
        takes_median = not (on_average or is_narrow or ensemble.data is not None)
        spreads = np.full(len(rates), np.median(found) if takes_median else found.mean())
        if on_average and not is_narrow:
            spreads = np.maximum(spreads, self.rare_spread)
        if is_apart:
            spreads[live] = found.reshape(len(live), -1).mean(axis=1)
        noise: Array = rates**2 * spreads
        return noise


def _by_statevector(ir: CircuitIR, observable: Observable, budget: TimeBudget) -> ShotModel:
    from qiskit_liegen.engines.statevector.engine import whole_statevector

    if ir.num_qubits > _MOST_STATE_QUBITS:
        raise LimitError("The state is too wide.")
    simulation = whole_statevector(ir, measured_together(observable))

    def spreads(rows: Array) -> Array:
        step = simulation.batch
        parts = [simulation.variances(rows[k : k + step]) for k in range(0, len(rows), step)]
        summed: Array = np.concatenate(parts).sum(axis=1)
        return summed

    return ShotModel(spreads, simulation.work, True, observable.norm**2)


def _term_by_term(ir: CircuitIR, observable: Observable, budget: TimeBudget) -> ShotModel:
    """Return Σ c²(⟨T²⟩ − ⟨T⟩²), in which a selection of the smaller terms stands for them all."""
    terms: list[String | ProjectorTerm] = [
        *pauli_part(observable).terms,
        *projectors_of(observable),
    ]
    squares = np.square(coefficients(observable))
    ranked = np.argsort(-squares, kind="stable").tolist()
    chosen, others = ranked[:_LARGEST_TERMS], ranked[_LARGEST_TERMS:]
    shares = squares[chosen].tolist()
    step = max(math.ceil(len(others) / _OTHER_TERMS), 1)
    for start in range(0, len(others), step):
        chosen.append(others[start])
        shares.append(squares[others[start : start + step]].sum())
    pairs = [_with_its_square(terms[index], ir.num_qubits) for index in chosen]
    task = Task(ir, [own for pair in pairs for own in pair])
    engine = exact_engine("auto", task, _POOLED_ROWS, budget)

    def spreads(rows: Array) -> Array:
        means = engine.evaluate(rows, Outputs.VALUES).value[..., 0]
        summed: Array = (means[:, 1::2] - means[:, ::2] ** 2).clip(0) @ shares
        return summed

    return ShotModel(spreads, engine.work(Outputs.VALUES), len(terms) == 1, observable.norm**2)


def _with_its_square(term: String | ProjectorTerm, width: int) -> tuple[Observable, Observable]:
    """Return a term without its coefficient, and the square of that."""
    if not isinstance(term, ProjectorTerm):
        return PauliSum({term: 1.0}, width), PauliSum({IDENTITY: 1.0}, width)
    unit, nothing = replace(term, coefficient=1.0), PauliSum({}, width)
    return ProjectorSum(nothing, (unit,)), ProjectorSum(nothing, (replace(unit, string=IDENTITY),))
