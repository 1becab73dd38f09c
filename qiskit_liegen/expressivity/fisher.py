"""The quantum Fisher matrix, and its rank at generic weights."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.parameters import Values, as_values
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.generic import parameter_ranges
from qiskit_liegen.circuits.states import StateLike, state_before, with_state
from qiskit_liegen.engines.statevector.tangents import TangentSimulator
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array, check_size
from qiskit_liegen.support.errors import AccuracyError, LimitError
from qiskit_liegen.support.limits import MAX_SECTOR_STATES, MAX_TANGENT_AMPLITUDES
from qiskit_liegen.support.ranks import clear_rank

_NOISE = 1e-11
"""A singular value of the scaled tangents below this is round-off. The margin is empirical."""

_MOST_POINTS = 4
"""The random points that are tried, since one can lie near a place where the rank drops."""

_PREFERENCE = 0.5
"""The last weight's priority relative to the first's, so that later ones are called redundant."""


_LISTING_PASSES = 100
"""The cost of listing the basis states, in passes of one vector through the circuit."""


def fisher_information(
    circuit: QuantumCircuit, values: Values, *, state: StateLike = None
) -> Array:
    """Return F_jk = 4 Re(⟨∂_jψ|∂_kψ⟩ − ⟨∂_jψ|ψ⟩⟨ψ|∂_kψ⟩), exactly.

    Args:
        circuit: The circuit.
        values: Its parameters, as an array whose last axis runs over them, or by name.
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.

    Returns:
        The matrix in the order of `circuit.parameters`, after any leading axes of `values`.

    Raises:
        InputError: If the values do not match the parameters, or the state is malformed.
        LimitError: If the state and its derivatives need more than 1 GiB.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> from qiskit.circuit import Parameter
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(Parameter("a"), 0)
        >>> _ = circuit.rz(Parameter("b"), 0)
        >>> lg.fisher_information(circuit, [np.pi / 6, 0.0]).diagonal().round(6).tolist()
        [1.0, 0.25]
    """
    ir = read_circuit(circuit)
    ir = with_state(ir, state_before(ir, state))
    rows = as_values(ir.parameters, values)
    count = len(ir.parameters)
    check_size("The result", (*rows.shape, count))
    tangents = Tangents(ir, range(count), math.inf)
    found = np.zeros((*rows.shape, count))
    for place in np.ndindex(rows.shape[:-1]):
        vectors = tangents.at(rows[place])
        with np.errstate(over="ignore", invalid="ignore"):
            found[place] = 4 * vectors @ vectors.T
    if not np.isfinite(found).all():
        raise AccuracyError("The Fisher matrix overflows; give the generators in other units.")
    return found


class Tangents:
    """The derivatives of a state with respect to some parameters, without the global phase.

    Attributes:
        seconds: The estimated cost of one point.

    Raises:
        LimitError: If they do not fit in memory, or one point takes more than `most_seconds`.
    """

    def __init__(self, ir: CircuitIR, wrt: Sequence[int], most_seconds: float) -> None:
        self.wrt = list(wrt)
        rows = 1 + len(wrt)
        flips = sum(
            len({x for x, _ in step.generator.terms}) if isinstance(step, Rotation) else 1
            for step in ir.steps
        )
        for_an_amplitude = seconds_per.AMPLITUDE * (rows + _LISTING_PASSES) * (1 + flips)
        most_states = min(MAX_TANGENT_AMPLITUDES // rows, MAX_SECTOR_STATES)
        affordable = int(min(most_states, most_seconds / for_an_amplitude))
        try:
            self.simulator = TangentSimulator(merge_shared(ir), affordable)
        except LimitError as error:
            raise LimitError(f"The Fisher matrix is past the limits. {error}") from None
        products = rows**2 * 2 * len(self.simulator.states)
        self.seconds = self.simulator.seconds(rows) / 2 + seconds_per.MATRIX_PRODUCT * products
        if self.seconds > most_seconds:
            raise LimitError(f"The Fisher matrix would take about {self.seconds:.2g} s.")

    def at(self, row: Array) -> Array:
        """Return one real vector for each parameter. Their Gram matrix is F/4."""
        state, derivatives = self.simulator.derivatives(row, self.wrt)
        derivatives -= np.outer(derivatives @ state.conj(), state)
        return derivatives.view(float)


@dataclass(frozen=True)
class Rank:
    """The rank of the Fisher matrix at generic weights.

    Attributes:
        redundant: Places among the weights, which can all be held fixed without lowering it.
        is_lower_bound: Whether there was no time for rows of data that might raise it.
    """

    rank: int
    redundant: list[int]
    is_lower_bound: bool = False


def fisher_rank(
    ir: CircuitIR,
    weights: Sequence[int],
    inputs: Sequence[int],
    data: Array | None,
    rng: np.random.Generator,
    seconds: float,
) -> Rank:
    """Return the rank of the Fisher matrix, summed over the data or else over generic inputs.

    Raises:
        AccuracyError: If its singular values show no clear gap at any of a few points.
    """
    if not weights:
        return Rank(0, [])
    tangents = Tangents(ir, weights, seconds)
    most_rows = max(int(seconds / tangents.seconds), 1)

    def at_a_random_point() -> Rank:
        row = rng.uniform(0, parameter_ranges(ir))
        generic = _over_generic_inputs(_Sum(tangents, row, inputs), rng, most_rows)
        if data is None:
            return generic
        return _over_data(_Sum(tangents, row, inputs), data, generic, rng, most_rows)

    for _ in range(min(_MOST_POINTS, most_rows) - 1):
        with suppress(AccuracyError):
            return at_a_random_point()
    return at_a_random_point()


class _Sum:
    """The Fisher matrices at one set of weights and several inputs, summed as RᵀR."""

    def __init__(self, tangents: Tangents, row: Array, inputs: Sequence[int]) -> None:
        self.tangents, self.row, self.inputs = tangents, row.copy(), list(inputs)
        self.rates = tangents.simulator.rates(row[None])[tangents.wrt]
        self.factor = np.zeros((0, len(tangents.wrt)))

    def add(self, point: Array) -> int:
        """Add a point, and return the rank so far, with no regard for a gap."""
        self.row[self.inputs] = point
        vectors = self.tangents.at(self.row).T / self.rates
        self.factor = np.asarray(np.linalg.qr(np.vstack([self.factor, vectors]), mode="r"))
        return int(np.count_nonzero(self._values > _NOISE))

    @property
    def _values(self) -> Array:
        # F's eigenvalues are their squares, which would hide a small one in round-off.
        values = np.linalg.svd(self.factor, compute_uv=False)
        return values / max(values[0], 1.0)

    def result(self, *, is_lower_bound: bool = False) -> Rank:
        from scipy.linalg import qr

        rank = clear_rank(self._values, "The Fisher matrix", _NOISE)
        preference = np.linspace(1, _PREFERENCE, self.factor.shape[1])
        order = qr(self.factor * preference, mode="r", pivoting=True)[1]
        return Rank(rank, sorted(order[rank:].tolist()), is_lower_bound)


def _over_generic_inputs(total: _Sum, rng: np.random.Generator, most_rows: int) -> Rank:
    """Add generic inputs until one leaves the rank as it is, since no other then raises it."""
    rank = -1
    for _ in range(most_rows):
        before = rank
        rank = total.add(rng.uniform(0, 2 * np.pi, len(total.inputs)))
        if not total.inputs or rank in (before, len(total.rates)):
            return total.result()
    return total.result(is_lower_bound=True)


def _over_data(
    total: _Sum, data: Array, generic: Rank, rng: np.random.Generator, most_rows: int
) -> Rank:
    """No data gives more than generic inputs do."""
    points = rng.permutation(np.unique(data, axis=0))
    for point in points[:most_rows]:
        if total.add(point) == generic.rank and not generic.is_lower_bound:
            with suppress(AccuracyError):  # More points widen the gap.
                return total.result()
    return total.result(is_lower_bound=len(points) > most_rows)
