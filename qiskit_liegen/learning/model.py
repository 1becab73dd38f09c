"""A circuit as a function of inputs and weights, and the scale and bias on its outputs."""

import math
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import Observable
from qiskit_liegen.expressivity.fourier.envelope import NonlinearError, frequency_axes
from qiskit_liegen.expressivity.fourier.nodes import Interpolation, largest_phase
from qiskit_liegen.expressivity.fourier.series import visible_blocks
from qiskit_liegen.running.backends import Backend, ExactBackend
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_NODES, MAX_SIMULATED_QUBITS

_FARTHEST_PHASE = 1e5
"""Points with a larger phase ω·x, in radians, are run one by one.

Interpolation errs by the phase times the relative error of ω. That is round-off, or up to 1e-11
where two frequencies are so close that they count as one.
"""

_SPREADS_IN_A_NORM = 2.0
"""Before training, an observable's norm is scaled to this many standard deviations of targets."""


class Model:
    """f(x; w) for some observables on a backend, with the parameters split into x and w."""

    _max_nodes: float = MAX_NODES

    def __init__(
        self,
        ir: CircuitIR,
        observables: Sequence[Observable],
        inputs: Sequence[int],
        backend: Backend,
    ) -> None:
        self.ir, self.observables, self.inputs = ir, list(observables), list(inputs)
        self.weights = sorted(set(range(len(ir.parameters))) - set(inputs))
        self.frequencies: list[Array] | None = None
        with suppress(NonlinearError, LimitError):
            blocks = visible_blocks(ir, observables, self.inputs, backend)
            self.frequencies = frequency_axes(blocks, len(self.inputs), limit=MAX_NODES // 2)

    @property
    def input_names(self) -> list[str]:
        """The inputs' names, in the order of the data's columns."""
        return [self.ir.parameters[column].name for column in self.inputs]

    def rows(self, points: Array, weights: Array) -> Array:
        """Return the circuit's parameter values for each point."""
        rows = np.empty((len(points), len(self.ir.parameters)))
        rows[:, : len(self.inputs)], rows[:, len(self.inputs) :] = points, weights
        return rows.take(self._order, axis=1)

    @cached_property
    def _order(self) -> Array:
        """Where each parameter stands among the inputs and then the weights."""
        return np.argsort([*self.inputs, *self.weights])

    def for_passes(self, passes: float, backend: Backend, shots: int | None) -> "Model":
        """Return a copy that interpolates only if that beats `passes` exact runs of each point.

        An interpolation costs about nodes² products for each point. A run costs at most what a
        whole statevector does.
        """
        if not isinstance(backend, ExactBackend) or shots is not None:
            return self
        updates = len(self.ir.gates) * 2 ** min(self.ir.num_qubits, MAX_SIMULATED_QUBITS)
        seconds = passes * (seconds_per.PYTHON_STEP + seconds_per.AMPLITUDE * updates)
        limited = copy(self)
        limited._max_nodes = min(math.sqrt(seconds / seconds_per.MATRIX_PRODUCT), MAX_NODES)
        return limited

    def interpolation(self, points: Array) -> Interpolation | None:
        """Return an interpolation if it is accurate and has fewer nodes than there are points."""
        if self.frequencies is None or largest_phase(self.frequencies, points) > _FARTHEST_PHASE:
            return None
        if any(2 * len(axis) - 1 > self._max_nodes for axis in self.frequencies):
            return None  # Choosing nodes among the Fourier modes costs modes² for each point.
        found = Interpolation.of(self.frequencies, points)
        return found if found.size < min(len(points), self._max_nodes) else None


@dataclass(frozen=True, eq=False)
class Scaling:
    """The outputs scale·⟨O⟩ + bias, from trained values of size 1: the scales', then the biases'.

    Attributes:
        factors: The scale for the value 1.
        centres: The output for the value 0, where the observable has its mean eigenvalue.
        spreads: The bias for the value 1.
        constants: The observables' identity parts.
    """

    factors: Array
    centres: Array
    spreads: Array
    constants: Array

    @classmethod
    def of(cls, observables: Sequence[Observable], centres: Array, spreads: Array) -> "Scaling":
        """Return the scaling that starts the outputs at about this centre and spread."""
        norms = np.array([observable.traceless().norm or 1.0 for observable in observables])
        constants = np.array([observable.identity_part for observable in observables])
        return cls(_SPREADS_IN_A_NORM * spreads / norms, centres, spreads, constants)

    @property
    def initial(self) -> Array:
        """The initial values of what is trained."""
        return np.repeat([1.0, 0.0], len(self.factors))

    def values_for(self, scale: Array, bias: Array) -> Array:
        """Return the trained values that give these scales and biases."""
        wanted = np.append(scale, bias - self.centres + scale * self.constants)
        units = np.append(self.factors, self.spreads)  # They are 0 for a constant target.
        values: Array = np.divide(wanted, units, out=self.initial, where=units != 0)
        return values

    def at(self, values: Array) -> tuple[Array, Array]:
        """Return the scales and the biases."""
        for_scale, for_bias = values.reshape(2, -1)
        scale = self.factors * for_scale
        return scale, self.centres + self.spreads * for_bias - scale * self.constants

    def chain(self, by_scale: Array, by_bias: Array) -> Array:
        """Turn a gradient in the scales and biases, on a last axis, into one in the values."""
        parts = self.factors * (by_scale - self.constants * by_bias), self.spreads * by_bias
        return np.concatenate(parts, axis=-1)
