"""The algebra engine: an observable evolved among the Pauli strings that it can reach.

This is the Heisenberg picture, so the width does not matter, only the number of strings. They
span a space that the commutator with each generator maps into itself. That map is a real
antisymmetric matrix A, and a rotation by the angle a turns the observable's coefficients by
exp(∓aA), as it is carried back or forth. At the start of the circuit, f is their dot product with
the strings' expectation values.

This is the Lie-algebraic simulation of Goh et al. (2023, arXiv:2308.01432), on the observable's own
invariant subspace, so the observable need not lie in the algebra.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.algebra.closure.exponential import apply_exponential, norm_bound
from qiskit_liegen.algebra.closure.orbit_space import OrbitSpace
from qiskit_liegen.algebra.closure.symmetry import Symmetry
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.angle_map import AngleMap
from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.observables import as_strings
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.cone import light_cone, narrowed
from qiskit_liegen.circuits.passes.frame import initial_frame
from qiskit_liegen.circuits.states import ProductState, product_derivatives, product_expectations
from qiskit_liegen.engines.engine import GRADIENT_COST, ExactEngine, Task
from qiskit_liegen.operators.pauli.letters import to_letters
from qiskit_liegen.operators.pauli.sums import PauliSum, every_string
from qiskit_liegen.support import progress, seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SUBSPACE_DIMENSION
from qiskit_liegen.support.threads import check_interrupt, decomposed

_ALWAYS_DIAGONALISED = 500
"""A generator that moves at most this many strings is diagonalised, whatever the angle."""

_MOST_DIAGONALISED = 2500
"""Up to here it is diagonalised where that is quicker than a long series."""

_MAX_SERIES_PRODUCTS = 2e10
"""The multiplications of one row's series. They grow with the angle, so a huge one is refused."""

_TRIAL_STEPS = 1500
"""A circuit with several times as many steps is first tried on so many."""

_LEAST_RATE = 1e-13
"""An eigenvalue below this share of the map's norm is round-off on a true 0."""

_ENTRIES_AT_ONCE = 1 << 21
"""The entries of a batch's coefficients, which then take 16 MiB."""

_LEAST_ENTRIES_FOR_A_ROW = 256
"""This bounds the rows of a batch when the strings are very few."""

# The estimated cost, which is rough and empirical. Its unit is the update of one entry.
_ENTRIES_FOR_A_CALL = 50
_DENSE_PRODUCTS_IN_AN_ENTRY = 50
_SPARSE_PRODUCTS_IN_AN_ENTRY = 10
_LETTERS_IN_AN_ENTRY = 10
_EXTRA_SERIES_TERMS = 20


class SubspaceError(LimitError):
    """The observable spreads over more strings than `max_dimension`."""


def algebra_engine(task: Task, *, max_dimension: int = MAX_SUBSPACE_DIMENSION) -> ExactEngine:
    """Prepare a task whose observables each stay among at most `max_dimension` strings."""
    expanded = list(map(as_strings, task.observables))
    observables = [observable.traceless() for observable in expanded]
    if len(task.ir.steps) > 3 * _TRIAL_STEPS:
        _check_last_steps(task.ir, observables, max_dimension)
    parts = [
        (AlgebraSimulation(task.ir, observable, task.wrt, max_dimension), [index])
        for index, observable in enumerate(observables)
        if observable.terms
    ]
    # The engine adds the identity parts, which now hold the projectors' traces too.
    return ExactEngine(replace(task, observables=expanded), "algebra", parts)


def _check_last_steps(ir: CircuitIR, observables: list[PauliSum], max_dimension: int) -> None:
    """Refuse a long circuit quickly if its last steps already spread a typical term too far.

    Sums and shared parameters are left out, since a part of the circuit may lack their symmetry.
    """
    term = every_string(observables, ir.num_qubits).middle_term()
    uses = Counter(column for step in ir.rotations for column in step.angle.derivatives)
    last = [
        step
        for step in light_cone(ir, term).steps[-_TRIAL_STEPS:]
        if not isinstance(step, Rotation)
        or (len(step.generator.terms) == 1 and all(uses[k] == 1 for k in step.angle.derivatives))
    ]
    if last:
        AlgebraSimulation(ir.with_steps(last), term, (), max_dimension)


class AlgebraSimulation:
    """f = ⟨U†OU⟩ for a circuit whose initial state is a product state.

    Clifford gates move to the end, so a stabiliser state becomes |0…0⟩. Qubit permutations that
    keep the generators and the initial state shrink the strings to orbits.

    Attributes:
        letters: One string of each orbit.
        roots: The square root of each orbit's size. A basis vector is an orbit's sum over this.
        vector: The observable in that basis, at the end of the circuit.
        flows: For each rotation, a factor on its angle and the flow of its generator. Generators
            that differ only by a factor share a flow.
    """

    needs_all_cores = False

    def __init__(
        self, ir: CircuitIR, observable: PauliSum, wrt: Sequence[int], max_dimension: int
    ) -> None:
        ir, observable = narrowed(light_cone(ir, observable), observable)
        self.initial, rest = ProductState.split(merge_shared(ir), range(len(ir.parameters)))
        frame = initial_frame(ir.with_steps(rest))
        steps = merge_shared(ir.with_steps(frame.rotations)).steps
        rotations = [s for s in steps if isinstance(s, Rotation) and s.generator.traceless().terms]
        self.angles = AngleMap([*rotations, *self.initial.rotations], len(ir.parameters), wrt)
        self.flows: list[tuple[float, _Flow]] = []
        observable = frame.clifford.conjugate(observable)
        if rotations:
            self._close(rotations, observable, max_dimension)
        else:
            self.letters = to_letters(list(observable.terms), ir.num_qubits)
            self.vector = np.array(list(observable.terms.values()))
            self.roots = np.ones(len(self.letters))
        entries = self.letters.size / _LETTERS_IN_AN_ENTRY + sum(
            flow.work for _, flow in self.flows
        )
        self.work = seconds_per.ARRAY_ENTRY * entries
        entries_for_a_row = max(self.letters.size // 4, len(self.vector), _LEAST_ENTRIES_FOR_A_ROW)
        self.batch = max(1, _ENTRIES_AT_ONCE // entries_for_a_row)

    def _close(self, rotations: list[Rotation], observable: PauliSum, max_dimension: int) -> None:
        """Find the strings that the observable can reach, and each generator's map on them."""
        width = observable.num_qubits
        generators = [step.generator.traceless() for step in rotations]
        scales = [next(iter(generator.terms.values())) for generator in generators]
        units = [g * (1 / scale) for g, scale in zip(generators, scales, strict=True)]
        distinct = list(dict.fromkeys(units))
        symmetry = Symmetry(distinct, width, [self.initial.mark(qubit) for qubit in range(width)])
        space = OrbitSpace(distinct, range(width), symmetry, Limits(), max_dimension)
        try:
            self.vector = space.joined([observable])[0]
        except LimitError as error:
            raise SubspaceError(
                f"The observable's invariant subspace is too large, since {error}"
            ) from None
        self.letters = space.letters
        self.roots = np.sqrt(space.sizes)
        flows = {
            unit: _Flow(matrix * scale, unit)
            for unit, matrix, scale in zip(distinct, space.maps, space.scales, strict=True)
        }
        self.flows = [(scale, flows[unit]) for scale, unit in zip(scales, units, strict=True)]

    def values(self, rows: Array) -> Array:
        """Return the value, shaped (rows, 1)."""
        operator = self._heisenberg_operator(self.angles.at(rows))
        values: Array = np.einsum("ij,ij->j", operator, self._state(rows))[:, None]
        return values

    def vjp(self, rows: Array, weights: Array) -> Array:
        """Return the derivatives, each row times its one weight."""
        products: Array = weights * self.jacobian(rows)[1][:, 0]
        return products

    def jacobian(self, rows: Array) -> tuple[Array, Array]:
        """Carry the observable back through the circuit, and then it and the state forth.

        The flows are orthogonal, so f = state·operator at any place in the circuit. The derivative
        with respect to the angle of the rotation at that place is −state·A·operator.
        """
        angles = self.angles.at(rows)
        operator, state = self._heisenberg_operator(angles), self._state(rows)
        values = np.einsum("ij,ij->j", operator, state)[:, None]
        derivatives = np.zeros(angles.shape)
        if any(self.angles.is_wanted[len(self.flows) :]):
            coefficients = self.roots[:, None] * operator
            by_bloch = product_derivatives(self.initial.bloch(rows), self.letters, coefficients)
            derivatives[:, len(self.flows) :] = self.initial.derivatives(rows, by_bloch)
        for index, (scale, flow) in enumerate(self.flows):
            if self.angles.is_wanted[index]:
                derivatives[:, index] = -scale * flow.overlap(state, operator)
            flow.advance(scale * angles[:, index], operator)
            flow.advance(scale * angles[:, index], state)
            progress.advance((GRADIENT_COST - 1) * len(rows) * self.work / len(self.flows))
        return values, self.angles.chain(derivatives, rows)[:, None]

    def _heisenberg_operator(self, angles: Array) -> Array:
        """Return the observable carried back through the circuit, with a column for each row."""
        operator = np.repeat(self.vector[:, None], len(angles), axis=1)
        for index, (scale, flow) in reversed(list(enumerate(self.flows))):
            flow.advance(-scale * angles[:, index], operator)
            progress.advance(len(angles) * self.work / len(self.flows))
        return operator

    def _state(self, rows: Array) -> Array:
        """Return each orbit's expectation in the initial state, which rows often share."""
        _, first, place = np.unique(
            rows[:, self.initial.columns], axis=0, return_index=True, return_inverse=True
        )
        states = product_expectations(self.initial.bloch(rows[first]), self.letters)
        return (self.roots[:, None] * states)[:, place.ravel()]


class _Flow:
    """exp(t·A) for one generator's antisymmetric map A, with a time for each column."""

    def __init__(self, matrix: csr_array, generator: PauliSum) -> None:
        self.moved = np.flatnonzero(np.diff(matrix.indptr))
        self.matrix = matrix[self.moved][:, self.moved]
        self.bound = norm_bound(matrix)
        self.is_string = len(generator.terms) == 1
        self.period = Rotation(generator, Angle()).period

    @property
    def work(self) -> float:
        """The entries that one application updates, for a time of about 1."""
        size = len(self.moved)
        if self.is_string:
            return size + _ENTRIES_FOR_A_CALL
        if size <= _ALWAYS_DIAGONALISED:
            return size * (2 + size / _DENSE_PRODUCTS_IN_AN_ENTRY) + _ENTRIES_FOR_A_CALL
        products: float = self.matrix.nnz * (self.bound + _EXTRA_SERIES_TERMS)
        return products / _SPARSE_PRODUCTS_IN_AN_ENTRY

    def overlap(self, left: Array, right: Array) -> Array:
        """Return left·A·right for each column."""
        overlaps: Array = np.einsum("ij,ij->j", left[self.moved], self.matrix @ right[self.moved])
        return overlaps

    def advance(self, times: Array, columns: Array) -> None:
        """Apply it in place."""
        check_interrupt()
        if not self.bound:
            return
        if self.period is not None:  # Whole turns would only lengthen a series.
            times = times - self.period * np.rint(times / self.period)
        own = columns[self.moved]
        if self.is_string:  # A pairs the strings up, so A² = −bound² on those that it moves.
            phases = self.bound * times
            own = np.cos(phases) * own + np.sin(phases) / self.bound * (self.matrix @ own)
        elif self._prefers_diagonalising(times):
            rates, first, second = self._planes
            phases = np.outer(rates, times)
            along_first, along_second = first.T @ own, second.T @ own
            # Only the change is added, so the part that lies in no plane stays as it is.
            cosine_less_one, sine = np.cos(phases) - 1, np.sin(phases)
            own += first @ (cosine_less_one * along_first - sine * along_second)
            own += second @ (cosine_less_one * along_second + sine * along_first)
        else:
            own = apply_exponential(self.matrix, self.bound, times, own)
        columns[self.moved] = own

    def _prefers_diagonalising(self, times: Array) -> bool:
        """Choose between a series, whose length grows with the time, and a dense eigenbasis."""
        size = len(self.moved)
        phase = self.bound * np.abs(times).max()
        series_products = phase * self.matrix.nnz
        is_quicker = size <= _MOST_DIAGONALISED and series_products * len(times) > size**3
        if size <= _ALWAYS_DIAGONALISED or is_quicker:
            return True
        if series_products > _MAX_SERIES_PRODUCTS:
            raise LimitError(
                f"Turning {size:,} Pauli strings by {phase:.3g} radians needs too long a series; "
                "use a smaller angle."
            )
        return False

    @cached_property
    def _planes(self) -> tuple[Array, Array, Array]:
        """The rate at which A turns each of some orthogonal planes, and the planes' two axes."""
        rates, vectors = decomposed(np.linalg.eigh, 1j * self.matrix.toarray())
        # Eigenvalues come as ±rate, and one eigenvector holds both axes of their plane.
        kept = rates > _LEAST_RATE * self.bound
        return rates[kept], 2**0.5 * vectors[:, kept].real, 2**0.5 * vectors[:, kept].imag
