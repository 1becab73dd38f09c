"""The basis states that a repeated layer links to the initial state, and a floor among them.

Every state that the layer reaches is a superposition of these. So an observable's least eigenvalue
among them is a floor at any depth, also where the reached subspace is too large to follow.
"""

from dataclasses import dataclass, replace

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.observables import Observable, as_few_strings, pauli_part
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.engines.statevector.ground import ground_state, listed_state, sector_matrix
from qiskit_liegen.engines.statevector.sector import MAX_SECTOR_QUBITS, Sector
from qiskit_liegen.expressivity.reach.subspace import projectors_floor
from qiskit_liegen.operators.pauli.flips import flips_of
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.budget import TimeBudget
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SECTOR_STATES

_LANCZOS_PRODUCTS = 100
"""A typical number of products with the matrix, for the estimated cost."""


@dataclass(frozen=True, eq=False)
class LinkedStates:
    """Basis states whose span holds the initial state, and is kept by a layer with any weights."""

    states: Array

    @classmethod
    def of(cls, preparation: CircuitIR, layer: CircuitIR, seconds: float) -> "LinkedStates":
        """Follow the layer until it adds no state.

        Raises:
            LimitError: If the estimated cost passes so many seconds.
        """
        if layer.num_qubits > MAX_SECTOR_QUBITS:
            raise LimitError(f"Basis states are listed on at most {MAX_SECTOR_QUBITS} qubits.")
        most_states = int(min(MAX_SECTOR_STATES, seconds / seconds_per.LISTED_STATE))
        # Listing the preparation first refuses a wide superposition before it is simulated.
        if preparation.amplitudes is None:
            Sector(most_states).follow(preparation)
        states = np.unique(listed_state(replace(preparation, parameters=()))[0])
        layer, budget = merge_shared(layer), TimeBudget(seconds)
        flips = sum(
            len(flips_of(s.generator)) if isinstance(s, Rotation) else 1 for s in layer.steps
        )
        while True:
            for_a_flip = seconds_per.ARRAY_OPERATION + seconds_per.ARRAY_ENTRY * len(states)
            budget.spend(flips * for_a_flip, _too_many(states))
            sector = Sector(most_states, states)
            sector.follow(layer)
            if np.isin(sector.states, states).all():
                return cls(states)
            states = np.union1d(states, sector.states)  # A fixed gate may have renamed them.

    def floor(self, observable: Observable, seconds: float) -> float:
        """Return a value that the observable cannot go below on these states.

        Raises:
            LimitError: If the estimated cost passes so many seconds.
        """
        paulis = attempt(lambda: as_few_strings(observable), LimitError).value
        if paulis is None:
            return self.floor(pauli_part(observable), seconds) + projectors_floor(observable)
        entries = len(flips_of(paulis)) * len(self.states)
        signs = len(paulis.terms) * len(self.states)
        cost = seconds_per.ARRAY_ENTRY * entries
        cost += seconds_per.AMPLITUDE * (signs + _LANCZOS_PRODUCTS * entries)
        TimeBudget(seconds).spend(cost, _too_many(self.states))
        return least_eigenvalue(paulis, self.states)


def _too_many(states: Array) -> str:
    return f"It spreads over {len(states):,} basis states or more, too many to follow."


def least_eigenvalue(operator: PauliSum, states: Array) -> float:
    """Return an operator's least eigenvalue among some basis states."""
    varying = operator.traceless()
    least, _ = ground_state(sector_matrix(Sector(len(states), states), varying))
    return operator.identity_part + (
        least if abs(least) > 2 * ROUND_OFF * varying.one_norm else 0.0
    )
