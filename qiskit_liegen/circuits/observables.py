"""Observables that hold projectors, which are never written out as Pauli strings to be run.

A projector on k qubits is 2^k strings or more. Here it is the circuit that prepares its state: its
expectation is the probability of measuring 0…0 after the inverse of that circuit.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from numbers import Real
from operator import or_
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparseObservable, SparsePauliOp

from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Step, unitary
from qiskit_liegen.circuits.states import ProductState, read_state
from qiskit_liegen.operators.convert import Generators, OperatorLike, as_operator, operator_list
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.bases import measurement_bases
from qiskit_liegen.operators.pauli.letters import to_letters
from qiskit_liegen.operators.pauli.strings import IDENTITY, String, bits, mask_of, support
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array, check_ordered
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_FITTED_OUTCOME_QUBITS, MAX_TERMS

_FEW_STRINGS = 16
"""A product projector of at most this many strings is expanded, so that every method applies."""

_MAX_ANALYSED_STRINGS = 4096
"""An analysis that needs Pauli strings expands the projectors up to this many."""

_PROJECTOR_LETTERS = "01+-rl"


@dataclass(frozen=True, eq=False)
class ProjectorTerm:
    """coefficient·|φ⟩⟨φ| on some qubits, times a Pauli string on others.

    Attributes:
        state: Prepares φ on qubits of its own, of which the k-th stands for `qubits[k]`.
    """

    coefficient: float
    qubits: tuple[int, ...]
    state: CircuitIR
    string: String = IDENTITY

    @cached_property
    def outcome(self) -> int | None:
        """If φ is a basis state, its bits, with that of `qubits[0]` as the lowest."""
        gates = self.state.gates
        if self.state.amplitudes or not all(
            isinstance(gate, FixedGate) and gate.kind == "x" for gate in gates
        ):
            return None
        return reduce(lambda total, gate: total ^ gate.support, gates, 0)

    @property
    def is_diagonal(self) -> bool:
        """Whether it is a function of the outcome in the computational basis."""
        return self.outcome is not None and not self.string[0]

    @cached_property
    def factors(self) -> Array | None:
        """If φ is a product state, each qubit's projector as coefficients of I, X, Z and Y."""
        if self.state.amplitudes:
            return None
        product, rest = ProductState.split(self.state)
        return None if rest else product.bloch(np.zeros((1, 0)))[0] / 2

    @property
    def letters(self) -> list[list[String]]:
        """For each of `qubits`, the strings of one letter that the projector can have there."""
        factors = np.ones((len(self.qubits), 4)) if self.factors is None else self.factors
        return [
            [((code & 1) << qubit, (code >> 1) << qubit) for code in (1, 2, 3) if factor[code]]
            for qubit, factor in zip(self.qubits, factors, strict=True)
        ]

    @property
    def num_strings(self) -> int:
        """The most Pauli strings that it is a sum of."""
        if self.factors is None:
            return 1 << 2 * len(self.qubits)
        return math.prod(np.count_nonzero(self.factors, axis=1).tolist())

    def expanded(self, width: int) -> PauliSum:
        """Return the term as Pauli strings."""
        if self.factors is None:
            vector = unitary(self.state.steps, range(len(self.qubits)))[:, 0]
            terms = PauliSum.from_matrix(np.outer(vector, vector.conj())).terms
        else:
            terms = {IDENTITY: 1.0}
            for place, factor in enumerate(self.factors.tolist()):
                terms = {
                    (x | (code & 1) << place, z | (code >> 1) << place): c * factor[code]
                    for (x, z), c in terms.items()
                    for code in range(4)
                    if factor[code]
                }
        placed = PauliSum(terms, len(self.qubits)).placed(self.qubits, width)
        x, z = self.string
        scaled = (placed * self.coefficient).terms
        return PauliSum({(x | own[0], z | own[1]): c for own, c in scaled.items()}, width)

    def undoing(self, width: int) -> list[Step]:
        """Return the steps, on the term's qubits among `width`, that take φ to |0…0⟩."""
        places = dict(enumerate(self.qubits))
        return [step.inverse().placed(places, width) for step in reversed(self.state.steps)]

    def placed(self, places: Sequence[int] | dict[int, int]) -> "ProjectorTerm":
        """Return the term with each qubit q moved to `places[q]`."""
        qubits = tuple(places[qubit] for qubit in self.qubits)
        return replace(self, qubits=qubits, string=strings.moved(self.string, places))

    def __str__(self) -> str:
        name = "φ" if self.outcome is None else format(self.outcome, f"0{len(self.qubits)}b")
        name = name if len(name) <= 24 else f"{name[:8]}…{name[-8:]}"
        factor = "" if self.coefficient == 1 else f"{self.coefficient:.4g} "
        string = PauliSum({self.string: 1.0}, support(self.string).bit_length())
        return f"{factor}|{name}⟩⟨{name}|" + f" {string}" * (self.string != IDENTITY)


@dataclass(frozen=True, eq=False)
class ProjectorSum:
    """An observable that holds projectors beside Pauli strings, as `projector` returns it.

    It can be multiplied by a real number, and another observable can be added to it. Its other
    members are those of a `PauliSum` that do not need the strings.

    Examples:
        >>> print(3 * lg.projector("10") + "ZZ")
        3 |10⟩⟨10| + Z0 Z1
    """

    paulis: PauliSum
    projectors: tuple[ProjectorTerm, ...]

    __array_ufunc__ = None  # NumPy's numbers then leave a product to `__rmul__`.

    def __mul__(self, factor: float) -> "ProjectorSum":
        if not isinstance(factor, Real) or not math.isfinite(factor):
            raise InputError(f"A projector's factor must be a real number, not {factor!r}.")
        terms = (replace(own, coefficient=own.coefficient * factor) for own in self.projectors)
        return ProjectorSum(self.paulis * float(factor), tuple(terms) if factor else ())

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "ProjectorSum":
        return self * (1 / divisor)

    def __neg__(self) -> "ProjectorSum":
        return self * -1.0

    def __add__(self, other: "OperatorLike | ProjectorSum | float") -> "ProjectorSum":
        added = self._on_own_qubits(other)
        paulis = PauliSum.total([self.paulis, added.paulis], self.num_qubits)
        return ProjectorSum(paulis, self.projectors + added.projectors)

    __radd__ = __add__

    def __sub__(self, other: "OperatorLike | ProjectorSum | float") -> "ProjectorSum":
        return self + -self._on_own_qubits(other)

    def __rsub__(self, other: "OperatorLike | float") -> "ProjectorSum":
        return -self + other

    def _on_own_qubits(self, other: Any) -> "ProjectorSum":
        if isinstance(other, Real):
            return ProjectorSum(PauliSum({}, self.num_qubits).shifted(float(other)), ())
        found = read_observable(CircuitIR(self.num_qubits, (), ()), other)
        return found if isinstance(found, ProjectorSum) else ProjectorSum(found, ())

    def __str__(self) -> str:
        parts = [str(term) for term in self.projectors[:2]] + ["…"] * (len(self.projectors) > 2)
        return " + ".join(parts + [str(self.paulis)] * bool(self.paulis.terms)) or "0"

    __repr__ = __str__

    @property
    def num_qubits(self) -> int:
        """The width."""
        return self.paulis.num_qubits

    @property
    def identity_part(self) -> float:
        """The constant beside the projectors. Their own trace stays with them."""
        return self.paulis.identity_part

    def traceless(self) -> "ProjectorSum":
        """Return the sum without `identity_part`, so that a tiny probability keeps its digits."""
        return replace(self, paulis=self.paulis.traceless())

    @property
    def norm(self) -> float:
        """√(Tr[O²]/N), as it would be if the terms were orthogonal."""
        sizes = (term.coefficient * 0.5 ** (len(term.qubits) / 2) for term in self.projectors)
        return math.hypot(self.paulis.norm, *sizes)

    @property
    def one_norm(self) -> float:
        """Σ|c|, an upper bound on the operator norm."""
        return sum(map(abs, coefficients(self)))

    @cached_property
    def qubits(self) -> tuple[int, ...]:
        """The qubits that some term acts on, ascending."""
        return outline([self], self.num_qubits).qubits

    @property
    def support(self) -> int:
        """The mask of `qubits`."""
        return mask_of(self.qubits)

    @property
    def num_strings(self) -> int:
        """The most Pauli strings that it is a sum of."""
        return len(self.paulis.terms) + sum(term.num_strings for term in self.projectors)

    def placed(self, places: Sequence[int] | dict[int, int], num_qubits: int) -> "ProjectorSum":
        """Return the sum with each qubit q moved to `places[q]`, among `num_qubits`."""
        terms = tuple(term.placed(places) for term in self.projectors)
        return ProjectorSum(self.paulis.placed(places, num_qubits), terms)

    def expanded(self, most: int = MAX_TERMS) -> PauliSum:
        """Return the sum as Pauli strings, for a method that needs them."""
        if sum(term.num_strings for term in self.projectors) > most:
            raise LimitError(
                f"This needs Pauli strings, and the projectors expand to over {most:,}."
            )
        parts = [term.expanded(self.num_qubits) for term in self.projectors]
        return PauliSum.total([self.paulis, *parts], self.num_qubits)

    def eigenvalue_moments(self) -> tuple[float, float] | None:
        """Return the eigenvalues' mean and variance, or None if the terms' overlaps are unknown."""
        width, terms = self.num_qubits, self.projectors
        traces = [t.coefficient * 0.5 ** len(t.qubits) * (t.string == IDENTITY) for t in terms]
        if len(terms) == 1 and not self.paulis.traceless().terms:
            square = self.traceless().norm ** 2
        elif all(term.factors is not None for term in terms):
            # Tr[AB]/N of two products is the product, qubit by qubit, of the factors' overlaps.
            tables = np.array([_letter_table(term, width) for term in terms])
            sizes = np.array([term.coefficient for term in terms])
            square = sizes @ np.einsum("aqp,bqp->abq", tables, tables).prod(axis=2) @ sizes
            paulis = self.paulis.traceless()
            letters = to_letters(list(paulis.terms), width)
            overlaps = tables[:, np.arange(width), letters].prod(axis=2)
            square += 2 * sizes @ overlaps @ list(paulis.terms.values()) + paulis.norm**2
        else:
            return None
        return self.identity_part + sum(traces), max(float(square) - sum(traces) ** 2, 0.0)


def _letter_table(term: ProjectorTerm, width: int) -> Array:
    """Return each qubit's factor of a product term, as coefficients of I, X, Z and Y."""
    table: Array = np.eye(4)[to_letters([term.string], width)[0]]
    table[list(term.qubits)] = term.factors
    return table


Observable: TypeAlias = PauliSum | ProjectorSum
ObservableLike: TypeAlias = OperatorLike | ProjectorSum


def projector(state: str | QuantumCircuit | ArrayLike) -> ProjectorSum:
    """Return |φ⟩⟨φ| as an observable, whose expectation is the fidelity with φ.

    It is never written out as Pauli strings to be run, so it may be as wide as the circuit. It can
    be scaled, and other observables can be added to it. Write it first in a sum, as in
    `10 * projector(ground) + hamiltonian`, since Qiskit's operators do not know it.

    Args:
        state: A bitstring or a label such as `"++0"`, with qubit 0 last; a normalised vector; or a
            circuit without parameters.

    Returns:
        The observable, on as many qubits as the state has.

    Raises:
        InputError: If the state is malformed.

    Examples:
        >>> circuit = lg.evolution_circuit(["Y0 / 2", "Y1 / 2"])
        >>> print(lg.expectation(circuit, lg.projector("01"), [np.pi / 2, np.pi / 3]))
        0.375 (exact)
    """
    prepared = read_state(state, None)
    term = ProjectorTerm(1.0, tuple(range(prepared.num_qubits)), prepared)
    return ProjectorSum(PauliSum({}, prepared.num_qubits), (term,))


def outcome_projectors(qubits: Sequence[int], width: int) -> list[ProjectorSum]:
    """Return the observables whose values are the probabilities of the outcomes on some qubits."""
    if len(qubits) > MAX_FITTED_OUTCOME_QUBITS:
        raise LimitError(
            f"A model gives the probabilities on at most {MAX_FITTED_OUTCOME_QUBITS} qubits; "
            "choose some with qubits=."
        )
    labels = (format(outcome, f"0{len(qubits)}b") for outcome in range(2 ** len(qubits)))
    return [projector(label).placed(qubits, width) for label in labels]


def read_observables(ir: CircuitIR, observables: Generators) -> list[Observable]:
    """Return one observable, or a list of them, as a list on the circuit's qubits."""
    check_ordered("The observables", observables)
    given = operator_list(observables)
    if not given:
        raise InputError("The list of observables is empty.")
    return [read_observable(ir, observable) for observable in given]


def read_observable(ir: CircuitIR, observable: OperatorLike | ProjectorSum) -> Observable:
    """Return an observable on the circuit's qubits, with its wide projectors kept as they are."""
    if isinstance(observable, SparseObservable):
        observable = _with_projectors(observable)
    if not isinstance(observable, ProjectorSum):
        return ir.observable(observable)
    width = ir.num_qubits
    if ir.layout is not None and observable.num_qubits == len(ir.layout) != width:
        observable = observable.placed(ir.layout, width)
    if observable.num_qubits != width:
        raise InputError(
            f"The observable has width {observable.num_qubits}, but {width} is expected."
        )
    wide = tuple(term for term in observable.projectors if not _is_narrow(term))
    narrow = [term.expanded(width) for term in observable.projectors if _is_narrow(term)]
    paulis = PauliSum.total([observable.paulis, *narrow], width)
    return ProjectorSum(paulis, wide) if wide else paulis


def _is_narrow(term: ProjectorTerm) -> bool:
    return term.num_strings <= _FEW_STRINGS


def _with_projectors(observable: SparseObservable) -> SparseObservable | ProjectorSum:
    """Take the terms with many projector letters out of Qiskit's form."""
    rest, projectors = [], []
    for letters, qubits, coefficient in observable.simplify(0).to_sparse_list():
        own = {q: x for x, q in zip(letters, qubits, strict=True) if x in _PROJECTOR_LETTERS}
        if 2 ** len(own) <= _FEW_STRINGS:
            rest.append((letters, qubits, coefficient))
            continue
        others = [(x, q) for x, q in zip(letters, qubits, strict=True) if q not in own]
        label, places = "".join(x for x, _ in others), [q for _, q in others]
        # The rest of the term gets the checks that any coefficient and string do.
        alone = SparseObservable.from_sparse_list(
            [(label, places, coefficient)], observable.num_qubits
        )
        for string, size in as_operator(alone, name="The observable").terms.items():
            state = read_state("".join(reversed(own.values())), len(own))
            projectors.append(ProjectorTerm(size, tuple(own), state, string))
    if not projectors:
        return observable
    others = SparseObservable.from_sparse_list(rest or [("", [], 0)], observable.num_qubits)
    return ProjectorSum(as_operator(others, name="The observable"), tuple(projectors))


def pauli_part(observable: Observable) -> PauliSum:
    """Return an observable without its projectors."""
    return observable.paulis if isinstance(observable, ProjectorSum) else observable


def projectors_of(observable: Observable) -> tuple[ProjectorTerm, ...]:
    """Return an observable's projectors."""
    return observable.projectors if isinstance(observable, ProjectorSum) else ()


def as_strings(observable: Observable) -> PauliSum:
    """Return an observable as Pauli strings, or refuse one that has too many."""
    return observable.expanded() if isinstance(observable, ProjectorSum) else observable


def as_few_strings(observable: Observable) -> PauliSum:
    """Return an observable as Pauli strings, for an analysis that treats each separately."""
    if isinstance(observable, ProjectorSum):
        return observable.expanded(_MAX_ANALYSED_STRINGS)
    return observable


def lone_projector(observable: Observable) -> ProjectorTerm | None:
    """Return the projector, if the observable is a multiple of one plus a constant."""
    terms = projectors_of(observable)
    if len(terms) != 1 or terms[0].string != IDENTITY or pauli_part(observable).traceless().terms:
        return None
    return terms[0]


def for_caller(observable: Observable) -> SparsePauliOp | ProjectorSum:
    """Return an observable in a form that public functions take."""
    return observable if isinstance(observable, ProjectorSum) else observable.to_qiskit()


def coefficients(observable: Observable) -> list[float]:
    """Return the coefficient of each term."""
    own = (term.coefficient for term in projectors_of(observable))
    return [*pauli_part(observable).terms.values(), *own]


def is_constant(observable: Observable) -> bool:
    """Return whether an observable is a multiple of the identity."""
    return not coefficients(observable.traceless())


def outline(observables: Iterable[Observable], width: int) -> PauliSum:
    """Return strings that have, on each qubit, every letter of the observables' own strings.

    A gate that commutes with those letters cannot change the observables, so their light cone is
    that of the outline.
    """
    terms: dict[String, float] = {}
    for observable in observables:
        terms |= dict.fromkeys(pauli_part(observable).terms, 1.0)
        for term in projectors_of(observable):
            (x, z), mask = term.string, mask_of(term.qubits)
            terms[x, z | mask] = 1.0
            if term.outcome is None:
                terms[x | mask, z] = 1.0
    return PauliSum(terms, width)


def measured_together(observable: Observable) -> list[Observable]:
    """Split an observable, but for its constant, into parts that each take one measurement."""
    nothing = PauliSum({}, observable.num_qubits)
    diagonal = tuple(term for term in projectors_of(observable) if term.is_diagonal)
    groups = [diagonal] * bool(diagonal)
    groups += [(term,) for term in projectors_of(observable) if not term.is_diagonal]
    bases = measurement_bases(pauli_part(observable).traceless())
    return [*bases, *(ProjectorSum(nothing, group) for group in groups)]


def measured_by(terms: Iterable[ProjectorTerm]) -> list[int]:
    """Return the qubits that some terms act on, ascending."""
    masks = (mask_of(term.qubits) | support(term.string) for term in terms)
    return list(bits(reduce(or_, masks, 0)))
