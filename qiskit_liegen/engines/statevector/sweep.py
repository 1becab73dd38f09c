"""The adjoint method: one sweep forwards and one back give every derivative.

For a gate exp(−iaG), ∂f/∂a = 2 Im⟨λ|G|ψ⟩. Here ψ is the state after the gate, and the costate λ is
the final Oψ carried back to the same place (Jones and Gacon, 2020, arXiv:2009.02823).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator

from qiskit_liegen.algebra.closure.exponential import apply_exponential, series_length
from qiskit_liegen.engines.statevector.kernels import inner_products
from qiskit_liegen.engines.statevector.readouts import Hermitian
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.threads import WORTH_A_THREAD, check_interrupt, even_slices, in_parallel

_SECONDS_AT_ONCE = 0.03
"""The estimated cost of a kernel between two chances for Ctrl-C."""


_MAX_SERIES_SECONDS = 300.0
"""The estimated cost of one row's series. It grows with the angle, so a huge one is refused."""


_EMPTY = np.zeros((0, 0))


@dataclass
class Sweep:
    """Some rows on their way through a circuit.

    Attributes:
        angles: Shaped (rows, rotations + 1). The last is 1, for gates that are constant rotations.
        costate: Empty on the way forwards.
        derivatives: The gradient with respect to `angles` so far.
    """

    angles: Array
    state: Array
    costate: Array
    derivatives: Array

    @classmethod
    def forwards(cls, angles: Array, state: Array) -> "Sweep":
        """Return rows that are about to go through a circuit, at the angles of its rotations."""
        padded = np.empty((len(angles), angles.shape[1] + 1))
        padded[:, :-1], padded[:, -1] = angles, 1
        return cls(padded, state, _EMPTY, _EMPTY)

    @classmethod
    def backwards(cls, done: "Sweep", costate: Array) -> "Sweep":
        """Return rows that have gone through a circuit, and are about to go back."""
        return cls(done.angles, done.state, costate, np.zeros(done.angles.shape))


class Operation(Protocol):
    """Gates that are applied in one go.

    Attributes:
        columns: The angles that they use.
        updates: The estimated cost of one row, in updates of an amplitude.
    """

    @property
    def columns(self) -> Sequence[int]: ...
    @property
    def updates(self) -> float: ...

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply them to the state, or add their derivatives and undo them on state and costate."""


def run_kernel(function: Callable[..., None], units: int, updates: float, *arguments: Any) -> None:
    """Run a kernel over its units of work, on all cores if so many updates are worth that."""
    seconds = seconds_per.AMPLITUDE * updates
    if seconds < 2 * WORTH_A_THREAD:
        check_interrupt()
        function(0, units, *arguments)
        return
    most = max(1, min(units, int(units * _SECONDS_AT_ONCE / seconds)))
    pieces = even_slices(units, most, seconds_each=seconds / units)
    in_parallel([partial(function, piece.start, piece.stop, *arguments) for piece in pieces])


def both_states(sweep: Sweep, undo: bool) -> tuple[Array, Array, bool]:
    """Return the three arguments that kernels begin with. Forwards, they ignore the second."""
    return sweep.state, sweep.costate if undo else sweep.state, undo


def moved_states(sweep: Sweep, undo: bool) -> tuple[Array, ...]:
    """Return what a gate acts on: the state, and on the way back the costate too."""
    return (sweep.state, sweep.costate) if undo else (sweep.state,)


class Series:
    """exp(−i·angle·G) for any generator, by a Chebyshev series that is exact to round-off."""

    def __init__(self, generator: Hermitian, bound: float, column: int) -> None:
        self.generator = generator
        self.bound = bound
        self.columns = [column]
        self.typical_angle = math.pi

    @property
    def updates(self) -> float:
        """The estimated cost of one row, which grows with the angle."""
        return self.generator.updates * series_length(self.typical_angle * self.bound)

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its derivative and undo it on state and costate."""
        angles = sweep.angles[:, self.columns[0]]
        if not undo:
            sweep.state = self._evolved(sweep.state, angles)
            return
        overlaps = inner_products(sweep.costate, self.generator.times(sweep.state))
        sweep.derivatives[:, self.columns[0]] += 2 * overlaps.imag
        sweep.state = self._evolved(sweep.state, -angles)
        sweep.costate = self._evolved(sweep.costate, -angles)

    def _evolved(self, states: Array, angles: Array) -> Array:
        phase = self.bound * np.abs(angles).max()
        term_seconds = seconds_per.ARRAY_OPERATION + seconds_per.AMPLITUDE * self.generator.updates
        if series_length(phase) * term_seconds > _MAX_SERIES_SECONDS:
            raise LimitError(
                f"Turning a generator whose terms do not commute by {phase:.3g} radians needs too "
                "long a series; use a smaller angle."
            )

        def minus_i_times(columns: Array) -> Array:
            return -1j * self.generator.times(np.ascontiguousarray(columns.T)).T

        size = states.shape[1]
        matrix = LinearOperator(
            (size, size),
            matvec=lambda column: minus_i_times(column.reshape(size, 1)),
            matmat=minus_i_times,
            dtype=complex,
        )
        return np.ascontiguousarray(apply_exponential(matrix, self.bound, angles, states.T).T)
