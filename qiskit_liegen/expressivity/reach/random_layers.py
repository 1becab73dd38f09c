"""A layer repeated with random weights, within a time budget."""

import math

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.generic import parameter_ranges
from qiskit_liegen.engines.statevector.tangents import TangentSimulator
from qiskit_liegen.operators.pauli.sums import ROUND_OFF
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.limits import MAX_SECTOR_STATES, MAX_TANGENT_AMPLITUDES

# For estimated costs: how often the basis states are listed before the layer adds no new one, and
# the cost of one listing and of one tangent, in passes through the layer.
_LISTINGS = 5
_LISTING_PASSES = 30
_TANGENT_PASSES = 6

_SVD_PRODUCTS = 7
"""An SVD with its vectors costs so many products of matrices."""

_COPIES = 6
"""The copies of some states that are held at once, by a sweep with tangents or by their SVD."""

_PROBES = 8
"""The random vectors that test whether a layer keeps a subspace. Almost any shows a leak."""


class RandomLayers:
    """A layer with random weights, on the basis states that repeating it can reach.

    Attributes:
        initial_state: The prepared state, as one row.
    """

    def __init__(self, preparation: CircuitIR, layer: CircuitIR, seconds: float) -> None:
        self.budget = TimeBudget(seconds)
        self.rng = np.random.default_rng(0)
        self._ranges = parameter_ranges(layer)
        most_states = int(min(MAX_SECTOR_STATES, seconds / (_LISTINGS * seconds_per.LISTED_STATE)))
        prepared = TangentSimulator(preparation, most_states)
        (state,) = prepared.forwards(prepared.zero_state(), np.zeros((1, len(self._ranges))))
        is_present = np.abs(state) > ROUND_OFF
        self.states = np.unique(prepared.states[is_present])
        while True:
            self._simulator = TangentSimulator(layer, most_states, self.states)
            self._spend(_LISTING_PASSES * self._simulator.seconds(1))
            if np.isin(self._simulator.states, self.states).all():
                break
            self.states = np.union1d(self.states, self._simulator.states)
        self._order = np.argsort(self._simulator.states)  # Fixed gates rename the columns.
        self.initial_state = np.zeros((1, len(self.states)), complex)
        self.initial_state[0, self.states.searchsorted(prepared.states[is_present])] = state[
            is_present
        ]

    def sample(self, count: int, depth: int) -> Array:
        """Return states after between `depth`/2 and `depth` layers."""
        mean_depth = (depth / 2 + depth) / 2
        self._spend(mean_depth * self._simulator.seconds(count), rows=_COPIES * count)
        states = self.initial_state.repeat(count, axis=0)
        for done in range(depth):
            going_on = min(count, math.ceil(2 * count * (1 - done / depth)))
            states[:going_on] = self._forwards(states[:going_on], self._weights(going_on))
        return states

    def tangents(self, count: int, depth: int) -> Array:
        """Return vectors g†(∂g)ψ, each along a random direction among the weights of g."""
        self._spend(_TANGENT_PASSES * depth * self._simulator.seconds(count), rows=_COPIES * count)
        states = self.initial_state.repeat(count, axis=0)
        weights = []
        for _ in range(depth):
            weights.append(self._weights(count))
            states = self._forwards(states, weights[-1])
        tangents = np.zeros_like(states)
        renamed = np.argsort(self._order)
        for rows in reversed(weights):
            moves = self.rng.normal(size=rows.shape) / self._simulator.rates(rows)
            own = states.take(renamed, axis=1), tangents.take(renamed, axis=1)
            states, tangents = self._simulator.backwards(*own, rows, moves)
        return tangents

    def leak_from(self, basis: Array) -> float:
        """Return the most that a random layer takes out of the span of some orthonormal rows."""
        combinations = self.rng.normal(size=(_PROBES, len(basis))) / len(basis) ** 0.5
        moved = self._after_one_layer(combinations @ basis)
        return float(np.linalg.norm(moved - (moved @ basis.conj().T) @ basis, axis=1).max())

    def leak_from_real_span(self, basis: Array) -> float:
        """Return how far a random layer takes a real sum of orthonormal rows from a real one.

        A global phase does not count. The initial state is held to the same test.
        """
        combinations = self.rng.normal(size=(_PROBES, len(basis)))
        combinations /= np.linalg.norm(combinations, axis=1, keepdims=True)
        coordinates = self._after_one_layer(combinations @ basis) @ basis.conj().T
        # If the coordinates c share a phase, it is half that of Σc².
        phases = np.exp(0.5j * np.angle((coordinates**2).sum(axis=1, keepdims=True)))
        return float(np.linalg.norm((coordinates / phases).imag, axis=1).max())

    def decomposed(self, matrix: Array) -> tuple[Array, Array]:
        """Return singular values and right singular vectors."""
        self._spend(_SVD_PRODUCTS * seconds_per.MATRIX_PRODUCT * matrix.size * min(matrix.shape))
        return np.linalg.svd(matrix, full_matrices=False)[1:]

    def singular_values(self, matrix: Array) -> Array:
        """Return those of a real matrix."""
        self._spend(seconds_per.MATRIX_PRODUCT * matrix.size * min(matrix.shape))
        return np.linalg.svd(matrix, compute_uv=False)

    def can_afford(self, count: int, passes: int) -> bool:
        """Return whether the time budget still covers so many layers on so many states."""
        return self.budget.covers(passes * self._simulator.seconds(count))

    def _after_one_layer(self, states: Array) -> Array:
        """Return the initial state, and then each of these states after a random layer."""
        return np.vstack([self.initial_state, self._forwards(states, self._weights(len(states)))])

    def _weights(self, count: int) -> Array:
        return self.rng.uniform(0, self._ranges, (count, len(self._ranges)))

    def _forwards(self, states: Array, weights: Array) -> Array:
        return self._simulator.forwards(states, weights).take(self._order, axis=1)

    def _spend(self, seconds: float, rows: int = 1) -> None:
        refusal = f"It spreads over {len(self.states):,} basis states, too many to follow."
        fits = rows * len(self.states) <= MAX_TANGENT_AMPLITUDES
        self.budget.spend(seconds if fits else math.inf, refusal)
