"""A circuit as a random walk of Pauli strings, which gives its variances at finite depth.

The observable goes backwards through the circuit. A Clifford gate maps a string P to one string. A
rotation exp(−iφG/2) leaves P alone if the two commute, and otherwise gives cos φ·P + sin φ·iGP. So
the loss f is a sum over paths, each with a product of cosines and sines, times ⟨P⟩ for the string
that it has become at the initial state.

Let the angles be independent, and uniform over whole periods. Two paths from one string part at a
rotation where one takes the cosine and the other the sine, so their product has the mean 0. Only
the squares remain, and cos² and sin² both have the mean ½. E[f²] is therefore the mean of ⟨P⟩² over
a walk that, at each anticommuting rotation, multiplies by G with probability ½. A derivative swaps
that rotation's cosine and sine, so E[(∂_k f)²] is (dφ/dθ_k)² times the same mean, with 0 for the
paths that commuted at rotation k. `_independent_terms` deals with paths from different strings.

Angrisani et al. (2024, arXiv:2409.01706) rest on the same orthogonality of Pauli paths, and Heyraud
et al. (2023, arXiv:2302.04649) get such variances from random Clifford circuits.

Signs drop out of a square, so a string is just its bits: 2q for X on qubit q, and 2q + 1 for Z.
This module builds the walk. `exact_sum` sums it exactly, and `random_paths` draws paths from it.
"""

import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TypeAlias

import numpy as np

from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.circuits.observables import (
    Observable,
    ProjectorTerm,
    as_few_strings,
    lone_projector,
)
from qiskit_liegen.circuits.passes.frame import Images, Tableau, cliffords_and_rotations
from qiskit_liegen.circuits.states import ProductState, applied, product_expectations
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.gf2 import Span
from qiskit_liegen.operators.pauli.letters import LETTER_MATRICES, to_letters
from qiskit_liegen.operators.pauli.strings import IDENTITY, String, interleaved_bits
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_SAMPLED_NUMBERS, MAX_SCALE
from qiskit_liegen.trainability.ensemble import Ensemble
from qiskit_liegen.trainability.results import DoesNotApply

_PERIOD_TOLERANCE = 1e-9
"""A range counts as whole periods within this relative error, since π is rounded."""


_MOST_DATA_NUMBERS = MAX_SAMPLED_NUMBERS / 10
"""The rows of data times all the parameters, which are held as one array of up to 40 MB."""


@dataclass(frozen=True)
class Mix:
    """A Clifford gate: each of some bits becomes the XOR of others."""

    sources: dict[int, list[int]]

    @property
    def qubits(self) -> set[int]:
        """The qubits whose bits it reads or changes."""
        return {bit // 2 for bit in chain(self.sources, *self.sources.values())}


@dataclass(frozen=True)
class Branch:
    """A rotation by one parameter: if `tested` have odd parity, `flipped` flip half the time.

    Attributes:
        tested: The generator's bits with X and Z swapped. Odd parity there means anticommuting.
        flipped: The generator's bits, since multiplying strings is the XOR of their bits.
        column: The parameter's index.
        rate: dφ/dθ, for the rotation exp(−iφG/2) and its parameter θ.
    """

    tested: list[int]
    flipped: list[int]
    column: int
    rate: float

    @property
    def qubits(self) -> set[int]:
        """The qubits of the generator."""
        return {bit // 2 for bit in self.flipped}


@dataclass(frozen=True, eq=False)
class Survive:
    """A path goes on with the chance that its letters on these qubits have, coded as x + 2z.

    The chance is the square of a factor on the path: noise's damping, or in the initial state a
    component of the qubit's Bloch vector. The last axis of `chances` runs over the rows of data, or
    has the length 1.
    """

    qubits: tuple[int, ...]
    chances: Array


Move: TypeAlias = Mix | Branch | Survive
Channel: TypeAlias = tuple[tuple[int, ...], Array]
"""Pauli noise: some qubits, and the factor for each string on them, shaped (4, …, 4)."""


@dataclass(frozen=True, eq=False)
class Walk:
    """Strings with their squared coefficients, and the moves from the last gate to the first.

    Attributes:
        free_letters: For a product projector, each qubit's chances of I, X, Z and Y. The one term
            then stands for all the strings but the identity, each with its chance as a factor.
    """

    num_qubits: int
    terms: list[tuple[String, float]]
    moves: list[Move]
    data_rows: int
    free_letters: dict[int, Array] = field(default_factory=dict)

    @cached_property
    def places_by_qubit(self) -> list[list[int]]:
        """For each qubit, the places of the moves that read or change its bits, ascending."""
        places: list[list[int]] = [[] for _ in range(self.num_qubits)]
        for place, move in enumerate(self.moves):
            for qubit in move.qubits:
                places[qubit].append(place)
        return places


def check_angles(ir: CircuitIR, spans: Array, data_columns: Container[int]) -> None:
    """Refuse rotations whose angles, but for data, are not independent and over whole periods."""
    uses = Counter(column for step in ir.rotations for column in step.angle.derivatives)
    for step in ir.rotations:
        if all(column in data_columns for column in step.angle.derivatives):
            continue
        derivatives = step.angle.linear or {}
        terms = step.generator.traceless().terms
        if len(derivatives) != 1 or len(terms) != 1 or uses[next(iter(derivatives))] > 1:
            raise DoesNotApply(
                "each parameter must be the angle of one Pauli string, up to a factor"
            )
        ((column, derivative),) = derivatives.items()
        (coefficient,) = terms.values()
        periods = abs(derivative * coefficient) * spans[column] / math.pi
        if not periods or not math.isclose(periods, round(periods), rel_tol=_PERIOD_TOLERANCE):
            raise DoesNotApply("the angles must cover whole periods of each rotation")


def data_rows(ensemble: Ensemble) -> tuple[set[int], Array]:
    """Return the columns and the rows of data, as `walk_of` takes them."""
    count = len(ensemble.weights + ensemble.inputs)
    if ensemble.data is None:
        return set(), np.zeros((1, count))
    if len(ensemble.data) * count > _MOST_DATA_NUMBERS:
        raise DoesNotApply("there is too much data")
    rows = np.zeros((len(ensemble.data), count))
    rows[:, ensemble.inputs] = ensemble.data
    return set(ensemble.inputs), rows


def walk_of(
    ir: CircuitIR,
    observable: Observable,
    data_columns: Container[int],
    rows: Array,
    noise: dict[Step, Channel],
) -> Walk:
    """Return the walk of a circuit whose angles have been checked.

    Args:
        ir: The circuit.
        observable: What is measured.
        data_columns: The parameters that carry data, which must only prepare a product state.
        rows: Rows of all the parameters, one for each data point, or a single one without data.
        noise: The channels that come after some of the steps.

    Raises:
        DoesNotApply: If data, or a fixed gate that is not Clifford, comes after the product state,
            or the observable has projectors that can be neither taken whole nor written out.
    """
    width = ir.num_qubits
    initial, rest = ProductState.split(ir, data_columns)
    later_rotations = ir.with_steps(rest).rotations
    if any(column in data_columns for step in later_rotations for column in step.angle.derivatives):
        raise DoesNotApply("the data must only prepare a product state")
    bloch = _initial_bloch_vectors(initial, rows, noise)
    moves: list[Move] = [Survive((q,), bloch[:, q].T ** 2) for q in range(width)]
    frame = Tableau()  # The Clifford gates so far.
    axes = []  # Each rotation's string, taken back through them to the initial state.
    for step in rest:
        for piece in cliffords_and_rotations(CircuitIR(width, (), (step,))):
            if not isinstance(piece, Rotation):
                frame.append(piece)
                moves.append(mix_of(piece))
            elif piece.is_fixed:
                raise DoesNotApply(
                    "fixed gates after the initial product state must be Clifford gates"
                )
            else:
                ((axis, coefficient),) = piece.generator.traceless().terms.items()
                ((column, derivative),) = (piece.angle.linear or {}).items()
                axes.append(frame.conjugate_string(axis)[0])
                x, z = axis
                tested = interleaved_bits((z, x))
                rate = 2 * coefficient * derivative
                moves.append(Branch(tested, interleaved_bits(axis), column, rate))
        if step in noise:
            qubits, factors = noise[step]
            moves.append(Survive(qubits, factors[..., None] ** 2))
    if (term := lone_projector(observable)) and _has_independent_strings(term, frame, axes):
        chances = dict(zip(term.qubits, 2 * np.asarray(term.factors) ** 2, strict=True))
        weight = observable.traceless().norm ** 2
        if weight < 1 / MAX_SCALE**4:
            raise DoesNotApply("the projector's variance is too small for a float")
        return Walk(width, [(IDENTITY, weight)], moves[::-1], len(rows), chances)
    if (paulis := attempt(lambda: as_few_strings(observable), LimitError).value) is None:
        raise DoesNotApply("the observable's projectors are too many Pauli strings")
    terms = _independent_terms(paulis.traceless(), frame, axes, bloch, is_noisy=bool(noise))
    return Walk(width, terms, moves[::-1], len(rows))


def _has_independent_strings(term: ProjectorTerm, frame: Tableau, axes: Sequence[String]) -> bool:
    """Return whether the rotations treat no two strings of a product projector alike."""
    if term.factors is None:
        return False
    # A qubit's third letter is the product of the other two.
    letters = [frame.conjugate_string(letter)[0] for own in term.letters for letter in own[:2]]
    return len(Span(strings.anticommutation_rows(letters, axes))) == len(letters)


def _initial_bloch_vectors(initial: ProductState, rows: Array, noise: dict[Step, Channel]) -> Array:
    """Return the Bloch vectors for each row, where a qubit's steps may have noise between them."""
    bloch = initial.bloch(rows)
    redone = initial.steps if noise else {}
    for qubit, steps in redone.items():
        bloch[:, qubit] = [1, 0, 1, 0]  # ⟨I⟩, ⟨X⟩, ⟨Z⟩ and ⟨Y⟩ in |0⟩.
        for step in steps:
            # Row j of each is where the step takes basis state j.
            images = applied(step, rows, np.repeat(np.eye(2)[:, None], len(rows), axis=1))
            before = np.tensordot(bloch[:, qubit], LETTER_MATRICES, 1) / 2
            after = np.einsum("jri,rjk,krl->ril", images, before, images.conj())
            bloch[:, qubit] = np.einsum("pli,ril->rp", LETTER_MATRICES, after).real
            if step in noise:
                bloch[:, qubit] *= noise[step][1]
    return np.where(np.abs(bloch) < ROUND_OFF, 0.0, bloch.clip(-1, 1))


def mix_of(images: Images) -> Mix:
    """Turn where each bit goes into where each comes from, for the bits that change."""
    changed = {
        interleaved_bits(source)[0]: interleaved_bits(image)
        for source, (image, _) in images.items()
    }
    involved = chain(changed, *changed.values())
    # A bit with no image of its own keeps its value, besides what others add to it.
    sources = {bit: [] if bit in changed else [bit] for bit in involved}
    for source, targets in changed.items():
        for bit in targets:
            sources[bit].append(source)
    return Mix({bit: own for bit, own in sources.items() if own != [bit]})


@dataclass
class _Term:
    """A term of the observable, which others may be merged into.

    Attributes:
        string: Its string at the end of the circuit.
        conjugated: That string, taken back through the Clifford gates to the initial state.
        coefficient: The coefficient of `conjugated`.
    """

    string: String
    conjugated: String
    coefficient: float


def _independent_terms(
    observable: PauliSum, frame: Tableau, axes: Sequence[String], bloch: Array, *, is_noisy: bool
) -> list[tuple[String, float]]:
    """Drop the terms that nothing moves, and merge those whose paths always agree.

    Two terms have a cross term only if every rotation treats them alike. In a stabiliser state it
    is then non-zero only if their product is a stabiliser, and they act as one term.
    """
    terms = []
    for string, coefficient in observable.terms.items():
        conjugated, power = frame.conjugate_string(string)
        terms.append(_Term(string, conjugated, coefficient * (1 - power)))  # i^power, for 0 or 2.
    # A term's signature is the mask of the rotations that it anticommutes with.
    signatures = strings.anticommutation_rows([term.conjugated for term in terms], axes)
    # A qubit in a stabiliser state has ⟨I⟩ and one other component.
    is_stabiliser = len(bloch) == 1 and bool(((bloch != 0).sum(axis=2) <= 2).all())
    by_signature: dict[int, list[_Term]] = {}
    for term, signature in zip(terms, signatures, strict=True):
        if not signature:
            continue
        alike = by_signature.setdefault(signature, [])
        for earlier in alike:
            overlap = _overlap(earlier.conjugated, term.conjugated, bloch)
            if not is_stabiliser or (overlap and is_noisy):
                raise DoesNotApply(
                    "terms that move together need an initial stabiliser state and no noise"
                )
            if overlap:
                earlier.coefficient += term.coefficient * round(overlap)
                break
        else:
            alike.append(term)
    cancelled = ROUND_OFF * observable.norm
    kept = chain.from_iterable(by_signature.values())
    return [
        (term.string, term.coefficient**2) for term in kept if abs(term.coefficient) > cancelled
    ]


def _overlap(first: String, second: String, bloch: Array) -> float:
    """Return the real part of ⟨first·second⟩ in the first row's product state."""
    product, power = strings.product(first, second)
    if power & 1:
        return 0.0
    letters = to_letters([product], bloch.shape[1])
    return (1 - power) * float(product_expectations(bloch[:1], letters).item())
