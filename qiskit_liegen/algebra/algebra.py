"""The dynamical Lie algebra of generators or of a circuit."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from html import escape

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import coo_array

from qiskit_liegen.algebra.closure.bounds import refusal
from qiskit_liegen.algebra.conversion import Conversion
from qiskit_liegen.algebra.decomposition import decompose
from qiskit_liegen.algebra.from_circuit import CircuitGenerators, circuit_generators
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.ideal import Ideal
from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.frame import Tableau
from qiskit_liegen.operators.convert import Generators, OperatorLike, as_generators
from qiskit_liegen.operators.pauli.strings import IDENTITY
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.arguments import Array, positive_number, whole_number
from qiskit_liegen.support.errors import AccuracyError, AtLeastError, InputError, LimitError
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.support.limits import MAX_COEFFICIENT

MEMBERSHIP_TOLERANCE = 1e-9
"""An operator is in the algebra if at most this share of its norm lies outside."""

SYNTHESIS_NOISE = 1e-9
"""The noise assumed after non-Clifford gates, whose angles may be rounded. It is empirical."""

_LEAST_TOLERANCE = 1e-15
_MOST_TOLERANCE = 1e-5
"""A caller's noise is at least a float's own, and must leave room for a gap above it."""

_CLEARLY_OUTSIDE = 1e-8
"""A share of the squared norm that is missing beyond any round-off in a sum of squares."""

_ZERO_SHARE = 1e-20
"""A centre share is a square, so one below this comes from a component below 1e-10."""

_ZERO_COMPONENT = 1e-12
"""A central component of a unit generator below this is round-off."""

_ROUND_OFF_MISFIT = 1e-11
_REAL_MISFIT = 1e-7
"""The residuals of fitting the generators' identity parts linearly to their central parts. Below
the first the fit holds, above the second it fails, and between them the answer is refused."""


class LieAlgebra:
    """The real span of i·(nested commutators of the generators): a centre plus simple ideals.

    `lie_algebra` returns one. Elements are given as Hermitian operators, and bases are orthonormal
    under Tr[AB]/N, with N = 2ⁿ. Only the dimension is computed at once. The rest is worked out when
    first asked for, so it may still raise a `LimitError` or an `AccuracyError`.

    Attributes:
        num_qubits: The width of its operators.
        is_upper_bound: Whether the circuit shares parameters among rotations that cannot be
            joined, so that it may generate only a subalgebra of this one.

    Examples:
        >>> algebra = lg.lie_algebra(["X0", "Z0", "Z1"])
        >>> algebra.name, algebra.dimension, algebra.kind
        ('u(1) ⊕ su(2)', 4, 'reductive')
        >>> "Y0" in algebra, "X1" in algebra
        (True, False)
        >>> algebra.center()[0].paulis.to_labels()
        ['ZI']
    """

    def __init__(self, source: CircuitGenerators, num_qubits: int, limits: Limits) -> None:
        self.source, self.num_qubits = source, num_qubits
        self._convert = Conversion(num_qubits, source.leading, limits)
        self.is_upper_bound = source.is_upper_bound
        self._traceless = [generator.traceless() for generator in source.generators]
        try:
            self.parts = decompose(self._traceless, num_qubits, limits, source.as_written)
        except AtLeastError as error:
            raise _for_source(error, source) from error.__cause__
        self._identity_weights = self._place_identity()

    @property
    def generators(self) -> list[SparsePauliOp]:
        """The generators; for a circuit, joined and conjugated by the fixed gates before them."""
        return self._convert.write(self.source.generators)

    @property
    def dimension(self) -> int:
        """The dimension, as an integer of any size."""
        return sum(part.dimension for part in self.parts) + (self._identity_weights is None)

    @property
    def center_dimension(self) -> int:
        """The dimension of the centre."""
        return sum(part.center_dimension for part in self.parts) + (self._identity_weights is None)

    @cached_property
    def ideals(self) -> tuple[Ideal, ...]:
        """The simple ideals, grouped by name, largest first."""
        groups = defaultdict(list)
        for part in self.parts:
            for index, kind in enumerate(part.simple):
                groups[kind.dimension, kind.name].append((part, index))
        ideals = []
        for size, name in sorted(groups, reverse=True):
            members = groups[size, name]
            copies = sum(part.simple[index].copies for part, index in members)
            ideals.append(Ideal(name, size, copies, members, self._convert))
        return tuple(ideals)

    @property
    def name(self) -> str:
        """A name such as "2 u(1) ⊕ 29 su(2)"."""
        summands = []
        if self.center_dimension == 1:
            summands.append("u(1)")
        elif self.center_dimension > 1:
            summands.append(f"{self.center_dimension} u(1)")
        summands += map(repr, self.ideals)
        return " ⊕ ".join(summands) or "0"

    @property
    def kind(self) -> str:
        """The class in the paper's Table 1: "simple", "semisimple", "reductive" or "abelian"."""
        if self.center_dimension == self.dimension:
            return "abelian"
        if self.center_dimension:
            return "reductive"
        return "simple" if sum(ideal.multiplicity for ideal in self.ideals) == 1 else "semisimple"

    @cached_property
    def center_shares(self) -> tuple[float | None, ...]:
        """ζ = ‖P_centre G₀‖²/‖G₀‖² for each generator, or None for a multiple of the identity."""
        return tuple(map(self._center_share, self._traceless))

    def _center_share(self, traceless: PauliSum) -> float | None:
        if not traceless.terms:
            return None
        share = float(np.sum(self.center_coordinates(traceless * (1 / traceless.norm)) ** 2))
        return 0.0 if share < _ZERO_SHARE else min(share, 1.0)

    def basis(self) -> list[SparsePauliOp]:
        """Return an orthonormal basis, which begins with `center()`.

        Returns:
            `dimension` Hermitian operators.

        Raises:
            LimitError: If listing the result is past the limits.
            AccuracyError: If the centre has no clear numerical gap.
        """
        return self._convert.write(self._center + [b for part in self.parts for b in part.basis()])

    def center(self) -> list[SparsePauliOp]:
        """Return an orthonormal basis of the centre.

        Returns:
            `center_dimension` Hermitian operators, which commute with the whole algebra.

        Raises:
            LimitError: If listing the result is past the limits.
            AccuracyError: If the centre has no clear numerical gap.
        """
        return self._convert.write(self._center)

    def structure_constants(self) -> coo_array:
        """Return f with `[B_a, B_b] = iΣ f[a, b, c] B_c`, for the elements B of `basis()`.

        Returns:
            A real, sparse array with three axes of length `dimension`, antisymmetric in all three.

        Raises:
            LimitError: If listing the result is past the limits.
            AccuracyError: If the centre has no clear numerical gap.
        """
        places, values, start = [np.zeros((3, 0), int)], [np.zeros(0)], self.center_dimension
        for part in self.parts:
            own, constants = part.brackets()
            places.append(own + start)
            values.append(constants)
            start += part.dimension - part.center_dimension
        return coo_array((np.concatenate(values), tuple(np.hstack(places))), shape=(start,) * 3)

    def project(self, operator: OperatorLike) -> SparsePauliOp:
        """Return an operator's orthogonal projection onto the algebra.

        Args:
            operator: A Hermitian operator on the algebra's qubits, in any form of a generator.

        Returns:
            Σ B·Tr[BO]/N over the elements B of `basis()`.

        Raises:
            InputError: If the operator is malformed, is not Hermitian or has another width.
            LimitError: If listing the result is past the limits.
            AccuracyError: If the centre has no clear numerical gap.
        """
        return self._convert.write([self._projection(self._convert.read(operator))])[0]

    def project_center(self, operator: OperatorLike) -> SparsePauliOp:
        """Return an operator's orthogonal projection onto the centre.

        Args:
            operator: A Hermitian operator on the algebra's qubits, in any form of a generator.

        Returns:
            Σ B·Tr[BO]/N over the elements B of `center()`.

        Raises:
            InputError: If the operator is malformed, is not Hermitian or has another width.
            LimitError: If listing the result is past the limits.
            AccuracyError: If the centre has no clear numerical gap.
        """
        return self._convert.write([self._central_part(self._convert.read(operator))])[0]

    def contains(self, operator: OperatorLike) -> bool:
        """Return whether an operator lies in the algebra. `operator in algebra` works too.

        Args:
            operator: A Hermitian operator on the algebra's qubits, in any form of a generator.

        Returns:
            Whether it does, identity part included, to 1e-9 of its traceless part's norm.

        Raises:
            InputError: If the operator is malformed, is not Hermitian or has another width.
            LimitError: If the work is past the limits.
            AccuracyError: If the centre has no clear numerical gap.
        """
        target = self._convert.read(operator)
        traceless = target.traceless()
        if not self.holds_traceless(traceless):
            return False
        weights = self._identity_weights
        if weights is None:
            return True
        forced = weights @ self.center_coordinates(traceless) if weights.any() else 0.0
        scale = traceless.norm * (1 + math.hypot(*weights))
        return bool(abs(target.identity_part - forced) <= MEMBERSHIP_TOLERANCE * scale)

    __contains__ = contains

    def holds_traceless(self, operator: PauliSum) -> bool:
        """Return whether a traceless operator lies in the algebra of the traceless generators.

        Args:
            operator: A sum in the package's own form, seen from after a circuit's leading gates.

        Returns:
            Whether it does. For any other form of an operator, use `contains`.

        Raises:
            LimitError: If the work is past the limits.
            AccuracyError: If the centre has no clear numerical gap.
        """
        operator *= 1 / (operator.norm or 1)  # Its own squares might not fit a float.
        central = self.center_coordinates(operator)
        inside = central @ central + sum(part.overlap(operator) for part in self.parts)
        if inside < (1 - _CLEARLY_OUTSIDE) * operator.norm**2:
            return False  # Settled without listing the projection.
        nearest = [part.nearest(operator) for part in self.parts]
        rest = PauliSum.total([operator * -1.0, *(piece for piece, _ in nearest)], self.num_qubits)
        return rest.norm + sum(miss for _, miss in nearest) <= MEMBERSHIP_TOLERANCE * operator.norm

    def center_coordinates(self, operator: PauliSum) -> Array:
        """Return the components along the centre of the traceless generators' algebra.

        Args:
            operator: A sum in the package's own form, seen from after a circuit's leading gates.

        Returns:
            One number for each basis element. For any other form of an operator, use
            `project_center`.

        Raises:
            LimitError: If the work is past the limits.
            AccuracyError: If the centre has no clear numerical gap.
        """
        central = (part for part in self.parts if part.center_dimension)
        return np.concatenate(
            [np.zeros(0), *(part.center_coordinates(operator) for part in central)]
        )

    def _central_part(self, operator: PauliSum) -> PauliSum:
        return PauliSum.total([z * z.dot(operator) for z in self._center], self.num_qubits)

    def _projection(self, operator: PauliSum) -> PauliSum:
        pieces = [self._central_part(operator), *(part.project(operator) for part in self.parts)]
        return PauliSum.total(pieces, self.num_qubits)

    def _place_identity(self) -> Array | None:
        """Return w if each central z comes with (w·z) I, or None if I adds a dimension.

        Commutators have no trace, so an element's identity part can depend only on its central
        part. If one linear map w fits all the generators, the identity adds no dimension.
        """
        generators = self.source.generators
        if not any(generator.identity_part for generator in generators):
            return np.zeros(0)
        if any(g.terms and not g0.terms for g, g0 in zip(generators, self._traceless, strict=True)):
            return None
        pairs = [(g, g0) for g, g0 in zip(generators, self._traceless, strict=True) if g0.terms]
        central = np.array([self.center_coordinates(g0) / g0.norm for _, g0 in pairs])
        central[np.abs(central) < _ZERO_COMPONENT] = 0
        traces = np.array([g.identity_part / g0.norm for g, g0 in pairs])
        if not np.abs(traces).max() < MAX_COEFFICIENT:
            raise AccuracyError("A generator's identity part dwarfs the rest of it; leave it out.")
        weights = np.linalg.lstsq(central, traces)[0]
        sizes = np.abs(traces) + np.linalg.norm(central, axis=1) * math.hypot(*weights)
        misfit = np.max(np.abs(traces - central @ weights) / sizes.clip(np.finfo(float).tiny))
        if _ROUND_OFF_MISFIT < misfit < _REAL_MISFIT:
            raise AccuracyError(
                "The generators' identity parts have no clear numerical gap: they agree with the "
                f"centre to {misfit:.1e}, which is neither real nor round-off."
            )
        return weights if misfit <= _ROUND_OFF_MISFIT else None

    @cached_property
    def _center(self) -> list[PauliSum]:
        elements = [element for part in self.parts for element in part.center()]
        elements.append(PauliSum({IDENTITY: 1.0}, self.num_qubits))
        weights = self._identity_weights
        if weights is None:
            return elements
        if not weights.any():
            return elements[:-1]
        # The centre is the complement of (w, −1) among these elements.
        rows = np.linalg.svd(np.append(weights, -1)[None])[2][1:].tolist()
        return [
            PauliSum.total(map(PauliSum.__mul__, elements, row), self.num_qubits) for row in rows
        ]

    def __repr__(self) -> str:
        size = f"dimension {approximately(self.dimension)}"
        try:
            text = f"{self.name}, {size}, {self.kind}"
        except (LimitError, AccuracyError):
            text = f"{size}, with ideals that are past the limits"
        return f"LieAlgebra({text}{', an upper bound' if self.is_upper_bound else ''})"

    def _repr_html_(self) -> str:
        text = escape(repr(self).removeprefix("LieAlgebra(")[:-1])
        return "<b>Lie algebra:</b> " + re.sub(r"\^(\d+)", r"<sup>\1</sup>", text)


def _for_source(error: AtLeastError, source: CircuitGenerators) -> AtLeastError:
    """Turn bounds for the traceless generators, each with a free angle, into the caller's."""
    if error.at_most is None:
        return error
    may_hold_identity = any(generator.identity_part for generator in source.generators)
    # Rotations with tied angles may generate far less than they would apart.
    at_least = 0 if source.is_upper_bound else error.dimension
    return refusal(at_least, error.at_most + may_hold_identity, error.reason)


def lie_algebra(
    generators: Generators | QuantumCircuit,
    *,
    num_qubits: int | None = None,
    max_dimension: int = Limits.max_dimension,
    max_memory: float = Limits.max_memory,
    max_seconds: float = Limits.max_seconds,
    tolerance: float | None = None,
    progress: bool = True,
) -> LieAlgebra:
    """Return g = span ⟨iH_1, …, iH_m⟩_Lie for generators or a circuit.

    Pauli strings are classified at any width, and so are sums that their frequencies split into
    strings, as for QAOA on most graphs. Other sums and matrices are closed numerically, and a rank
    decision without a clear gap is refused. Operators count as written, identity part included.

    The classification follows Aguilar et al. (2024, arXiv:2408.00081), and the splitting follows
    Mao et al. (2025, arXiv:2512.24577).

    Args:
        generators: Generators, or a circuit. Each of a circuit's generators is conjugated by the
            fixed gates before it.
        num_qubits: The width, for generators given as indexed text.
        max_dimension: The largest algebra to close numerically; by default 5,000.
        max_memory: The bytes that one piece of work may need; by default 2 GB.
        max_seconds: The time that one piece of work may take; by default 30.
        tolerance: The relative noise in the input. The default is 1e-13, and 1e-9 for a circuit
            with non-Clifford fixed gates, whose synthesis rounds. It must lie in [1e-15, 1e-5].
        progress: Whether to show a bar when the closure is slow.

    Returns:
        The algebra. If a circuit's shared parameters cannot be joined, it is one that contains the
        circuit's own, and `is_upper_bound` says so.

    Raises:
        InputError: If a generator is malformed or not Hermitian, the widths differ, the circuit
            cannot be read, or a limit or the tolerance is out of range.
        LimitError: If the work is past the limits. For a closure, the message bounds the dimension.
        AccuracyError: If a commutator is neither clearly independent nor clearly round-off.

    Examples:
        An Ising chain with an angle for each term has the algebra of free fermions:

        >>> lg.lie_algebra(["X0", "X1", "X2", "X3", "Z0 Z1", "Z1 Z2", "Z2 Z3"])
        LieAlgebra(so(8), dimension 28, simple)

        A circuit's fixed gates count, at any width:

        >>> from qiskit.circuit.library import efficient_su2
        >>> lg.lie_algebra(efficient_su2(20)).name
        'su(2^20)'
    """
    limits = Limits(
        whole_number("max_dimension", max_dimension),
        positive_number("max_memory", max_memory),
        positive_number("max_seconds", max_seconds),
        Limits.tolerance if tolerance is None else positive_number("tolerance", tolerance),
        progress,
    )
    if not _LEAST_TOLERANCE <= limits.tolerance <= _MOST_TOLERANCE:
        raise InputError(f"tolerance must lie between 1e-15 and 1e-5, not {tolerance}.")
    if isinstance(generators, QuantumCircuit):
        return algebra_of(read_circuit(generators), limits, keep_tolerance=tolerance is not None)
    return algebra_from(as_generators(generators, num_qubits=num_qubits), limits)


def algebra_from(generators: list[PauliSum], limits: Limits) -> LieAlgebra:
    """Return the algebra of a list of generators."""
    source = CircuitGenerators(generators, False, False, Tableau().conjugate)
    return LieAlgebra(source, generators[0].num_qubits, limits)


def algebra_of(ir: CircuitIR, limits: Limits, *, keep_tolerance: bool = False) -> LieAlgebra:
    """Return the algebra of a circuit IR."""
    source = circuit_generators(ir, limits)
    if source.is_rounded and not keep_tolerance:
        limits = replace(limits, tolerance=SYNTHESIS_NOISE)
    return LieAlgebra(source, ir.num_qubits, limits)
