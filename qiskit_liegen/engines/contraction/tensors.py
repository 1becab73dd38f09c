"""The distinct tensors of a circuit's gates, and their entries at any angles.

Every index has two values, and bit k of an entry's place is the value of leg k. An entry of
exp(−iaG) is Σ_λ Π_λ·exp(−iaλ) over the eigenvalues and projectors of G, so all entries together are
one sparse matrix times a column of phases.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from qiskit_liegen.circuits.ir import FixedGate, Rotation, Step
from qiskit_liegen.operators.pauli.letters import LETTER_MATRICES, to_letters
from qiskit_liegen.operators.pauli.strings import String, support
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError

MAX_TENSOR_QUBITS = 6
"""The qubits of a gate that is one dense tensor."""

IN, OUT, THROUGH, SELECTOR = "in", "out", "through", "selector"
"""What a leg is. A gate that is diagonal on a qubit has one leg `THROUGH` it, and adds no index."""

Leg: TypeAlias = tuple[str, int]
"""What a leg is, and on which of the gate's own qubits."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor whose entries begin at `offset` in the table.

    Attributes:
        mirror: An order of the legs that leaves it as it is, from swapping its two qubits.
    """

    offset: int
    legs: tuple[Leg, ...]
    mirror: tuple[int, ...] | None = None


def local_steps(steps: Sequence[Step]) -> list[Step]:
    """Cut each rotation into commuting ones that are each one string or on a few qubits."""
    pieces: list[Step] = []
    for step in steps:
        if isinstance(step, FixedGate):
            pieces.append(step)
        else:
            pieces += [Rotation(part, step.angle) for part in _parts(step.generator.traceless())]
    return pieces


def _parts(generator: PauliSum) -> Iterator[PauliSum]:
    if len(generator.terms) == 1:
        yield generator
        return
    for block in generator.blocks():
        if len(block.qubits) <= 2 or not block.terms_commute:
            yield block
            continue
        together = defaultdict(list)
        for string in block.terms:
            is_short = support(string).bit_count() <= 2
            together[support(string) if is_short else string].append(string)
        yield from map(block.subset, together.values())


class TensorTable:
    """Collects tensors. Equal gates get the same ones, so that equal cones can be recognised.

    Attributes:
        rotations: The distinct rotations, whose angles `entries` takes.
        varying: For each tensor that has an angle, by its offset, that angle's index.
    """

    def __init__(self) -> None:
        self.size = 0
        self.rotations: list[Rotation] = []
        self.varying: dict[int, int] = {}
        self._known: dict[Hashable, list[Tensor]] = {}
        self._terms: list[tuple[int, Array]] = []
        self._phases: list[tuple[int, float]] = []
        self.zero = self._add(((OUT, 0),), np.array([[1, 0]]))
        self.letters = {code: self._of_matrices(LETTER_MATRICES[[code]]) for code in (1, 2, 3)}
        self.projector = self._of_matrices(np.diag([1.0, 0.0])[None])

    def of(self, step: Step) -> list[Tensor]:
        """Return the tensors whose product is a step from `local_steps`."""
        key: Hashable
        if isinstance(step, FixedGate):
            key = step.kind or step.matrix.tobytes()
        else:
            step = Rotation(step.generator.restricted(), step.angle)
            key = (
                step.generator,
                *step.angle.derivatives.items(),
                step.angle.offset,
                step.angle.expression,
            )
        if key not in self._known:
            self._known[key] = self._new(step)
        return self._known[key]

    def entries(self, angles: Array) -> Array:
        """Return all the entries, with a column for each row of angles."""
        entries: Array = self._matrix @ self._phase_factors(angles)
        return entries

    def derivatives(self, angles: Array, by_entry: Array) -> Array:
        """Turn a network's gradient in the ket's entries into its gradient in the angles.

        The bra is the ket's conjugate, so it contributes the conjugate of the same sum.
        """
        columns, rates = self._phase_arrays
        shares = self._phase_factors(angles) * (self._matrix.T @ by_entry)
        by_phase = 2 * rates[:, None] * shares.imag  # 2·Re(−i·rate·share)
        # Constant tensors have the column −1, and so an extra row that is dropped.
        derivatives = np.zeros((len(self.rotations) + 1, len(angles)))
        np.add.at(derivatives, columns, by_phase)
        return derivatives[:-1].T

    def _new(self, step: Step) -> list[Tensor]:
        is_string = isinstance(step, Rotation) and len(step.generator.terms) == 1
        if len(step.qubits) > MAX_TENSOR_QUBITS and not is_string:
            raise LimitError(
                f"A dense gate or a non-commuting generator on {len(step.qubits)} qubits reaches "
                f"the observable, and a tensor spans at most {MAX_TENSOR_QUBITS}."
            )
        if isinstance(step, FixedGate):
            return [self._of_matrices(step.matrix[None])]
        self.rotations.append(step)
        string, scale = next(iter(step.generator.terms.items()))
        if is_string and len(step.qubits) > 2:
            return self._of_long_string(string, scale)
        rates, projectors = _spectral_decomposition(step.generator * (1 / scale))
        return [self._of_matrices(projectors, scale * rates)]

    def _of_long_string(self, string: String, rate: float) -> list[Tensor]:
        """Write cos·I − i·sin·P as a sum over a selector, with a small tensor on each qubit."""
        halves = np.array([[0.5, 0.5], [0.5, -0.5]])
        tensors = [self._add(((SELECTOR, 0),), halves, np.array([rate, -rate]))]
        codes = to_letters([string], support(string).bit_length())[0].tolist()
        for place, code in enumerate(codes):
            if ("selected", code, place) not in self._known:
                legs, values = _as_tensor(LETTER_MATRICES[[code]])
                identity = np.ones(2) if len(legs) == 1 else np.eye(2).ravel()
                legs = (*((role, place) for role, _ in legs), (SELECTOR, 0))
                self._known["selected", code, place] = [
                    self._add(legs, np.append(identity, values)[None])
                ]
            tensors += self._known["selected", code, place]
        return tensors

    def _of_matrices(self, matrices: Array, rates: Array | None = None) -> Tensor:
        legs, values = _as_tensor(matrices)
        tensor = self._add(legs, values, rates)
        if _is_symmetric_on_two_qubits(matrices):
            return replace(tensor, mirror=tuple(legs.index((role, 1 - q)) for role, q in legs))
        return tensor

    def _add(self, legs: tuple[Leg, ...], values: Array, rates: Array | None = None) -> Tensor:
        """Add a tensor with the entries Σ values[k]·exp(−i·rates[k]·a), a the newest angle."""
        tensor = Tensor(self.size, legs)
        column = len(self.rotations) - 1
        self._terms += [(self.size, row) for row in values]
        if rates is None:
            self._phases.append((-1, 0.0))
        else:
            self._phases += [(column, rate) for rate in rates.tolist()]
            self.varying[self.size] = column
        self.size += values.shape[1]
        return tensor

    @cached_property
    def _matrix(self) -> csr_array:
        values = np.concatenate([row for _, row in self._terms]).astype(complex)
        entries = np.concatenate([offset + np.arange(len(row)) for offset, row in self._terms])
        phases = np.repeat(range(len(self._terms)), [len(row) for _, row in self._terms])
        return csr_array((values, (entries, phases)), (self.size, len(self._terms)))

    @cached_property
    def _phase_arrays(self) -> tuple[Array, Array]:
        columns, rates = zip(*self._phases, strict=True)
        return np.array(columns), np.array(rates)

    def _phase_factors(self, angles: Array) -> Array:
        columns, rates = self._phase_arrays
        with_constant = np.vstack([angles.T, np.zeros(len(angles))])
        factors: Array = np.exp(-1j * rates[:, None] * with_constant[columns])
        return factors


def _is_symmetric_on_two_qubits(matrices: Array) -> bool:
    """Return whether the matrices are on two qubits, and swapping those leaves them alone."""
    if len(matrices[0]) != 4:
        return False
    swap = [0, 2, 1, 3]
    return np.allclose(matrices, matrices[:, swap][:, :, swap], rtol=0, atol=ROUND_OFF)


@lru_cache(maxsize=256)
def _spectral_decomposition(generator: PauliSum) -> tuple[Array, Array]:
    """Return the distinct eigenvalues and their projectors."""
    values, vectors = np.linalg.eigh(generator.matrix())
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > ROUND_OFF * np.ptp(values))
    projectors = np.add.reduceat(np.einsum("ik,jk->kij", vectors, vectors.conj()), starts)
    if len(generator.terms) == 1:  # Exactly, so that a large angle is not multiplied by round-off.
        return values[starts].round(), projectors
    return values[starts], projectors


def _as_tensor(matrices: Array) -> tuple[tuple[Leg, ...], Array]:
    """Return the legs that some matrices need, and each matrix's entries in that form."""
    rows, columns = np.nonzero(np.abs(matrices).max(axis=0) > ROUND_OFF)
    flipped = int(np.bitwise_or.reduce(rows ^ columns))
    legs: list[Leg] = []
    for qubit in range(len(matrices[0]).bit_length() - 1):
        is_flipped = (flipped >> qubit) & 1
        legs += [(IN, qubit), (OUT, qubit)] if is_flipped else [(THROUGH, qubit)]
    places = np.arange(2 ** len(legs))
    is_set = (places[:, None] >> np.arange(len(legs))) & 1
    # An OUT leg gives a bit of the matrix's row, an IN leg one of its column, and THROUGH both.
    row = is_set @ [(role != IN) << qubit for role, qubit in legs]
    column = is_set @ [(role != OUT) << qubit for role, qubit in legs]
    return tuple(legs), matrices[:, row, column]
