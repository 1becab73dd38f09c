"""A circuit on a statevector: its final state, its outputs, and their derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from qiskit_liegen.circuits.amplitudes import Amplitudes
from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.engines.engine import GRADIENT_COST, in_batches
from qiskit_liegen.engines.statevector.kernels import inner_products
from qiskit_liegen.engines.statevector.readouts import Expectations, Probabilities
from qiskit_liegen.engines.statevector.sweep import Operation, Sweep
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.progress import advance

_AMPLITUDES_AT_ONCE = 1 << 15
"""A batch of rows with this many amplitudes stays in a core's own cache."""

_KEPT_AMPLITUDES = 1 << 21
"""`vjp` mostly follows `values` on the same rows, so 32 MiB of final states are kept for it."""

_NO_STATE = np.zeros(0)

_SHARED_AMPLITUDES = 1 << 18
"""From this size on, the cores share one row. Below it each takes rows of its own."""


@dataclass(frozen=True, eq=False)
class Loading:
    """An initial state that is given by amplitudes.

    Attributes:
        chosen: The amplitudes that can be other than zero.
        places: Where those go in the simulated state.
    """

    amplitudes: Amplitudes
    chosen: Array
    places: Array


@dataclass(frozen=True, eq=False)
class Evolution:
    """Operations on `size` amplitudes.

    Attributes:
        basis: The basis state of each amplitude at the end, or None if those are 0, 1, 2, ….
        phase: What the operations leave out of the fixed gates' global phase.
        loading: The initial state, unless that is the first basis state.
        dtype: The type of the amplitudes, which is `float` if every gate is real.
    """

    size: int
    operations: Sequence[Operation]
    basis: Array | None
    phase: complex
    loading: Loading | None
    dtype: type = complex


@dataclass(frozen=True, eq=False)
class StateSimulation:
    """A `Simulation` that holds the state itself."""

    angles: AngleMap
    evolution: Evolution
    readout: Expectations | Probabilities
    _recent: dict[bytes, Sweep] = field(default_factory=dict)

    @cached_property
    def work(self) -> float:
        """The estimated seconds for one row's values."""
        updates = sum(operation.updates for operation in self.evolution.operations)
        return seconds_per.AMPLITUDE * (updates + self.readout.updates)

    @cached_property
    def batch(self) -> int:
        """The rows to run at once."""
        return max(1, _AMPLITUDES_AT_ONCE // self.evolution.size)

    @property
    def needs_all_cores(self) -> bool:
        """Whether a state is so large that only one is held at a time."""
        return self.evolution.size >= _SHARED_AMPLITUDES

    def values(self, rows: Array) -> Array:
        """Return the outputs, shaped (rows, outputs)."""
        sweep = self._forwards(rows)
        values = self.readout.values(sweep.state)
        if len(self.angles.wrt) and not self.needs_all_cores:
            if (
                len(self._recent) * max(self.evolution.size, _AMPLITUDES_AT_ONCE)
                >= _KEPT_AMPLITUDES
            ):
                self._recent.clear()
            self._recent[rows.tobytes()] = sweep
        advance(seconds_per.AMPLITUDE * len(rows) * self.readout.updates)
        return values

    def jacobian(self, rows: Array) -> tuple[Array, Array]:
        """Return the outputs, and their derivatives shaped (rows, outputs, wrt)."""
        sweep, count = self._forwards(rows), len(self.readout)
        values = np.empty((len(rows), count))
        derivatives = np.empty((len(rows), count, len(self.angles.wrt)))
        for output in range(count):
            back = Sweep.backwards(sweep, self.readout.image(sweep.state, output))
            values[:, output] = inner_products(back.state, back.costate).real
            # Holding no other reference lets an operation free the state that it replaces.
            sweep.state = _NO_STATE if output + 1 == count else sweep.state.copy()
            derivatives[:, output] = self._backwards(back, rows)
            del back
        return values, derivatives

    def vjp(self, rows: Array, weights: Array) -> Array:
        """Return Σ c_k·∂f_k, shaped (rows, wrt), from one sweep back."""
        sweep = self._recent.pop(rows.tobytes(), None) or self._forwards(rows)
        back = Sweep.backwards(sweep, self.readout.weighted_image(sweep.state, weights))
        del sweep
        return self._backwards(back, rows)

    def states(self, rows: Array) -> Array:
        """Return the final states on `evolution.basis`, global phase included."""
        found = np.empty((len(rows), self.evolution.size), complex)
        identity_parts = np.array([step.generator.identity_part for step in self.angles.rotations])

        def fill(batch: slice) -> None:
            sweep = self._forwards(rows[batch])
            phases = self.evolution.phase * np.exp(-1j * (sweep.angles[:, :-1] @ identity_parts))
            np.multiply(sweep.state, phases[:, None], out=found[batch])

        in_batches(self, len(rows), fill)
        return found

    def sample(self, rows: Array, shots: int, rng: np.random.Generator) -> Array:
        """Return the bits of some shots of each row, shaped (rows, shots, qubits)."""
        assert isinstance(self.readout, Probabilities)
        draw = partial(self.readout.draw, shots=shots, rng=rng)
        batches = (rows[start : start + self.batch] for start in range(0, len(rows), self.batch))
        found = [draw(state) for batch in batches for state in self._forwards(batch).state]
        return np.reshape(found, (len(rows), shots, len(self.readout.qubits)))

    def variances(self, rows: Array) -> Array:
        """Return ⟨O²⟩ − ⟨O⟩², shaped (rows, outputs). It needs every basis state."""
        found = np.empty((len(rows), len(self.readout)))

        def fill(batch: slice) -> None:
            state = self._forwards(rows[batch]).state
            for output in range(len(self.readout)):
                image = self.readout.image(state, output)
                image -= inner_products(state, image)[:, None] * state
                found[batch, output] = inner_products(image, image).real

        in_batches(self, len(rows), fill)
        return found

    def _forwards(self, rows: Array) -> Sweep:
        """Return the rows at the end of the circuit."""
        # Only the sweep holds the state, so an operation can free the one that it replaces.
        sweep = Sweep.forwards(
            self.angles.at(rows), np.zeros((len(rows), self.evolution.size), self.evolution.dtype)
        )
        if (loading := self.evolution.loading) is None:
            sweep.state[:, 0] = 1
        else:
            sweep.state[:, loading.places] = loading.amplitudes.at(rows)[:, loading.chosen]
        for operation in self.evolution.operations:
            operation.apply(sweep, undo=False)
            advance(seconds_per.AMPLITUDE * len(rows) * operation.updates)
        return sweep

    def _backwards(self, sweep: Sweep, rows: Array) -> Array:
        """Undo the circuit on the state and the costate, and return the gradient in `wrt`."""
        for_an_update = (GRADIENT_COST - 1) * seconds_per.AMPLITUDE * len(rows)
        for operation in self._undone:
            operation.apply(sweep, undo=True)
            advance(for_an_update * operation.updates)
        found = self.angles.chain(sweep.derivatives[:, :-1], rows)  # The last is the constant.
        if (loading := self._wanted_loading) is not None:
            # At the start, f changes by 2·Re⟨λ|δψ⟩, and encoded amplitudes are real.
            by_amplitude = 2 * sweep.costate[:, loading.places].real
            found += loading.amplitudes.chain(by_amplitude, rows, self.angles.wrt)
        return found

    @cached_property
    def _wanted_loading(self) -> Loading | None:
        """The initial state, if the gradient in one of its parameters is wanted."""
        loading = self.evolution.loading
        is_wanted = loading and not set(self.angles.wrt).isdisjoint(loading.amplitudes.columns)
        return loading if is_wanted else None

    @cached_property
    def _undone(self) -> list[Operation]:
        """The operations from the last back to the first that a wanted derivative needs."""
        operations = self.evolution.operations
        first = first_wanted(operations, self.angles) if self._wanted_loading is None else 0
        return list(operations[first:])[::-1]


def first_wanted(operations: Sequence[Operation], angles: AngleMap) -> int:
    """Return the number of operations before the first whose derivative is wanted."""
    is_wanted = [*angles.is_wanted, False]  # The last column is the constant.
    wanted = (k for k, own in enumerate(operations) if any(is_wanted[c] for c in own.columns))
    return next(wanted, len(operations))
