"""The adjoint method: one sweep forwards and one back give every derivative.

For a gate exp(−iaG), ∂f/∂a = 2 Im⟨λ|G|ψ⟩. Here ψ is the state after the gate, and the costate λ is
the final Oψ carried back to the same place (Jones and Gacon, 2020, arXiv:2009.02823).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import dropwhile
from typing import Any, Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator

from qiskit_liegen.algebra.closure.exponential import apply_exponential, series_length
from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.engines.engine import GRADIENT_COST
from qiskit_liegen.engines.statevector.kernels import inner_products
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.progress import advance
from qiskit_liegen.support.threads import WORTH_A_THREAD, check_interrupt, even_slices, in_parallel

_AMPLITUDES_AT_ONCE = 1 << 15
"""A batch of rows with this many amplitudes stays in a core's own cache."""

_SHARED_AMPLITUDES = 1 << 18
"""From this size on, the cores share one row. Below it each takes rows of its own."""

_SECONDS_AT_ONCE = 0.03
"""The counted work of a kernel between two chances for Ctrl-C."""


_MAX_SERIES_SECONDS = 300.0
"""The counted work of one row's series. It grows with the angle, so a huge one is refused."""


@dataclass
class Sweep:
    """Some rows on their way through a circuit.

    Attributes:
        angles: Shaped (rows, rotations + 1). The last is 1, for gates that are constant rotations.
        costate: Empty on the way forwards.
        derivatives: The derivatives by `angles` so far.
    """

    angles: Array
    state: Array
    costate: Array
    derivatives: Array


class Operation(Protocol):
    """Gates that are applied in one go.

    Attributes:
        columns: The angles that they use.
        updates: The counted work of one row, in updates of an amplitude.
    """

    @property
    def columns(self) -> Sequence[int]: ...
    @property
    def updates(self) -> float: ...

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply them to the state, or add their slopes and undo them on state and costate."""


class Hermitian(Protocol):
    """An observable or a generator, on some basis."""

    updates: float

    def times(self, states: Array) -> Array:
        """Return its product with each row."""


@dataclass(frozen=True, eq=False)
class StateSimulation:
    """Operations on `size` amplitudes, the first of which is 1 at the start."""

    angles: AngleMap
    size: int
    operations: Sequence[Operation]
    observables: Sequence[Hermitian]

    @property
    def work(self) -> float:
        """The counted work of one row's values."""
        parts: list[Operation | Hermitian] = [*self.operations, *self.observables]
        return seconds_per.AMPLITUDE * sum(part.updates for part in parts)

    @property
    def batch(self) -> int:
        """The rows to run at once."""
        return max(1, _AMPLITUDES_AT_ONCE // self.size)

    @property
    def needs_all_cores(self) -> bool:
        """Whether a state is so large that only one is held at a time."""
        return self.size >= _SHARED_AMPLITUDES

    def run(
        self, rows: Array, angles: Array, *, with_derivatives: bool
    ) -> tuple[Array, Array | None]:
        """Return values (rows, observables), and their slopes (rows, observables, angles)."""
        sweep = self.forwards(angles)
        for_an_update = seconds_per.AMPLITUDE * len(rows)
        values = np.empty((len(rows), len(self.observables)))
        derivatives = np.zeros((len(self.observables), *sweep.angles.shape))
        for index, observable in enumerate(self.observables):
            back = Sweep(
                sweep.angles, sweep.state, observable.times(sweep.state), derivatives[index]
            )
            values[:, index] = inner_products(back.state, back.costate).real
            advance(for_an_update * observable.updates)
            if with_derivatives:
                is_last = index + 1 == len(self.observables)
                # Holding no other reference lets an operation free the state that it replaces.
                sweep.state = np.zeros(0) if is_last else sweep.state.copy()
                for operation in self._undone:
                    operation.apply(back, undo=True)
                    advance((GRADIENT_COST - 1) * for_an_update * operation.updates)
            del back
        if not with_derivatives:
            return values, None
        return values, derivatives[..., :-1].swapaxes(0, 1)  # The last angle is the constant.

    def spreads(self, angles: Array) -> Array:
        """Return ⟨O²⟩ − ⟨O⟩², shaped (rows, observables). It needs the whole statevector."""
        state = self.forwards(angles).state
        found = []
        for observable in self.observables:
            image = observable.times(state)
            image -= inner_products(state, image)[:, None] * state
            found.append(inner_products(image, image).real)
        return np.transpose(found)

    def forwards(self, angles: Array) -> Sweep:
        """Return the rows at the end of the circuit."""
        with_constant = np.hstack([angles, np.ones((len(angles), 1))])
        sweep = Sweep(with_constant, *np.zeros((3, 0, 0)))
        # Only the sweep holds the state, so an operation can free the one that it replaces.
        sweep.state = np.zeros((len(angles), self.size), complex)
        sweep.state[:, 0] = 1
        for operation in self.operations:
            operation.apply(sweep, undo=False)
            advance(seconds_per.AMPLITUDE * len(angles) * operation.updates)
        return sweep

    @cached_property
    def _undone(self) -> list[Operation]:
        """The operations from the last back to the first that has a wanted angle."""
        is_wanted = [*self.angles.is_wanted, False]
        needed = dropwhile(lambda op: not any(is_wanted[k] for k in op.columns), self.operations)
        return list(needed)[::-1]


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
        """The counted work of one row, which grows with the angle."""
        return self.generator.updates * series_length(self.typical_angle * self.bound)

    def apply(self, sweep: Sweep, *, undo: bool) -> None:
        """Apply it to the state, or add its slope and undo it on state and costate."""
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
