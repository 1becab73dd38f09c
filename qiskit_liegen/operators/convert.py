"""Every accepted form of a generator or observable, turned into a `PauliSum`."""

import cmath
import math
from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp

from qiskit_liegen.operators.fermions.foreign import how_to_map
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.operators.spectra.levels import RESOLUTION, snapped
from qiskit_liegen.operators.text.expressions import ParsedSum, Terms
from qiskit_liegen.operators.text.loaded import LoadedObservable
from qiskit_liegen.operators.text.sums import inline_sum
from qiskit_liegen.support.arguments import Array, check_ordered, whole_number
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import (
    MAX_COEFFICIENT,
    MAX_MATRIX_QUBITS,
    MAX_TERMS,
    MAX_WIDTH,
    MIN_COEFFICIENT,
)


@runtime_checkable
class Expandable(Protocol):
    """An operator that is kept in a shorter form than Pauli strings, as a projector is."""

    def expanded(self) -> PauliSum:
        """Return the strings."""


OperatorLike: TypeAlias = (
    SparsePauliOp | Pauli | SparseObservable | Operator | Array | str | Expandable
)
Generators: TypeAlias = OperatorLike | Iterable[OperatorLike]

_HERMITIAN_TOLERANCE = 1e-10
"""An anti-Hermitian part below this fraction of an operator is taken for round-off, and dropped."""

_SKEW_ROUNDINGS = 50
_NOISE_ROUNDINGS = 4
"""The error of a matrix's worst entry, and of its norm, in units of its precision (empirical)."""

_HARMLESS_NOISE = RESOLUTION / 100
"""Noise this far below the resolution of a spectrum cannot split a level."""

_SAFE_EXPONENT = 200
"""Past 2 to this power, or its inverse, the squares in a norm come near a float's limits."""


def as_operator(
    operator: OperatorLike, *, num_qubits: int | None = None, name: str = "The generator"
) -> PauliSum:
    """Return one Hermitian operator. Indexed text takes `num_qubits`, or its own least width."""
    return _fitted(*with_own_width(operator, name), num_qubits, name)


def as_generators(
    generators: Generators, *, num_qubits: int | None = None, names: list[str] | None = None
) -> list[PauliSum]:
    """Return generators of one width. A lone operator or string is one generator."""
    check_ordered("The generators", generators)
    items = operator_list(generators)
    if not items:
        raise InputError("The list of generators is empty; give at least one.")
    if names is None:
        names = [f"Generator {k}" if len(items) > 1 else "The generator" for k in range(len(items))]
    converted = [with_own_width(item, name) for item, name in zip(items, names, strict=True)]
    if num_qubits is None:
        fixed = [operator.num_qubits for operator, is_fixed in converted if is_fixed]
        num_qubits = fixed[0] if fixed else max(operator.num_qubits for operator, _ in converted)
    return [_fitted(*pair, num_qubits, name) for pair, name in zip(converted, names, strict=True)]


def operator_list(operators: Any) -> list[Any]:
    """Return a lone operator, or a collection of them, as a list."""
    return [operators] if is_one_operator(operators) else list(operators)


def is_one_operator(value: object) -> bool:
    """Return whether a value is a lone operator, and not a collection of them."""
    if isinstance(value, np.ndarray):
        return value.ndim != 3 and value.dtype.kind not in "UO"
    if isinstance(value, list | tuple):
        row = value[0] if value else None
        return isinstance(row, list | tuple) and bool(row) and isinstance(row[0], Number)
    lone = str | SparsePauliOp | Pauli | SparseObservable | Operator | Mapping | QuantumCircuit
    if isinstance(value, lone) or how_to_map(value):
        return True
    return not (isinstance(value, Iterable) or hasattr(value, "__getitem__"))


def _fitted(operator: PauliSum, is_fixed: bool, num_qubits: int | None, name: str) -> PauliSum:
    if num_qubits is None or num_qubits == operator.num_qubits:
        return operator
    num_qubits = whole_number("num_qubits", num_qubits, most=MAX_WIDTH)
    if is_fixed or operator.num_qubits > num_qubits:
        raise InputError(
            f"{name} has width {operator.num_qubits} where width {num_qubits} is expected; "
            "all operators and the circuit must have the same number of qubits."
        )
    return PauliSum(operator.terms, num_qubits)


def with_own_width(operator: object, name: str) -> tuple[PauliSum, bool]:
    """Return the operator, and whether its form fixes its width."""
    if isinstance(operator, str):
        operator = inline_sum(operator, name)
    if isinstance(operator, ParsedSum):
        return _hermitian(operator.terms, operator.width, name), operator.width_is_fixed
    # Testing for a protocol is slow, and a circuit may hold thousands of operators.
    if not isinstance(operator, SparsePauliOp) and isinstance(operator, Expandable):
        return operator.expanded(), True
    if isinstance(operator, SparseObservable):
        if sum(2 ** sum(b not in "XYZ" for b in t.bit_labels()) for t in operator) > MAX_TERMS:
            raise LimitError(f"{name} has projectors that expand to over {MAX_TERMS:,} terms.")
        operator = SparsePauliOp.from_sparse_observable(operator)
    if isinstance(operator, Pauli):
        operator = SparsePauliOp(operator)
    if isinstance(operator, SparsePauliOp):
        is_fixed = not isinstance(operator, LoadedObservable) or operator.width_is_fixed
        return _hermitian(_terms(operator, name), operator.num_qubits, name), is_fixed
    if isinstance(operator, Operator | np.ndarray | list | tuple):
        data = operator.data if isinstance(operator, Operator) else operator
        return _from_matrix(data, name), True
    if call := how_to_map(operator):
        raise InputError(
            f"{name} is a {type(operator).__name__}, which acts on fermions. Map it to qubits "
            f"first, by {call}."
        )
    raise InputError(
        f"{name} is a {type(operator).__name__}; give a SparsePauliOp, Pauli, SparseObservable, "
        "Operator, Hermitian array or text such as 'Z0 Z1'."
    )


def _terms(operator: SparsePauliOp, name: str) -> Terms:
    try:
        coefficients = [complex(coefficient) for coefficient in operator.coeffs.tolist()]
    except TypeError:
        raise InputError(f"{name} has unbound parameters as coefficients; bind them.") from None
    pairs = zip(strings.pack(operator.paulis.x), strings.pack(operator.paulis.z), strict=True)
    return list(zip(pairs, coefficients, strict=True))


def _hermitian(terms: Terms, num_qubits: int, name: str) -> PauliSum:
    if not num_qubits:
        raise InputError(f"{name} acts on no qubits.")
    if not all(cmath.isfinite(coefficient) for _, coefficient in terms):
        raise InputError(f"{name} has a coefficient that is NaN or infinite.")
    _check_scale(max((max(abs(c.real), abs(c.imag)) for _, c in terms), default=0), name)
    real = PauliSum.collect(((string, c.real) for string, c in terms), num_qubits)
    # The identity sets no scale, since adding it changes no physics.
    scale = real.traceless().norm
    _check_scale(min(scale, 1), name)
    if any(coefficient.imag for _, coefficient in terms):
        imaginary = PauliSum.collect(((string, c.imag) for string, c in terms), num_qubits)
        if imaginary.norm > _HERMITIAN_TOLERANCE * scale + ROUND_OFF * abs(real.identity_part):
            raise InputError(f"{name} is not Hermitian: its imaginary part is {imaginary}.")
    if len(real.terms) < 2:
        return real
    return real.subset(s for s, c in real.terms.items() if abs(c) > ROUND_OFF * scale)


def _check_scale(size: float, name: str) -> None:
    if size and not MIN_COEFFICIENT <= size <= MAX_COEFFICIENT:
        raise InputError(
            f"{name} has size {size:.3g}, and double precision needs one between "
            f"{MIN_COEFFICIENT:g} and {MAX_COEFFICIENT:g}; give it in other units."
        )


def _from_matrix(data: object, name: str) -> PauliSum:
    try:
        matrix = np.asarray(data)
        precision = np.finfo(matrix.dtype if matrix.dtype.kind in "fc" else float).eps
        matrix = matrix.astype(complex)
    except (TypeError, ValueError):
        raise InputError(f"{name} is not one operator or a matrix of numbers.") from None
    size = len(matrix) if matrix.ndim else 0
    if matrix.shape != (size, size) or size < 2 or size.bit_count() != 1:
        raise InputError(f"{name} has shape {matrix.shape}; a matrix must be 2^n by 2^n, n ≥ 1.")
    if size > 2**MAX_MATRIX_QUBITS:
        raise LimitError(
            f"{name} is a matrix on more than {MAX_MATRIX_QUBITS} qubits; give it as a Pauli sum."
        )
    if not np.isfinite(matrix).all():
        raise InputError(f"{name} has an entry that is NaN or infinite.")
    _check_scale(max(np.abs(matrix.real).max(), np.abs(matrix.imag).max()), name)
    skew, scale = np.abs(matrix - matrix.conj().T).max(), np.abs(matrix).max()
    if skew > max(_HERMITIAN_TOLERANCE, _SKEW_ROUNDINGS * precision) * scale:
        raise InputError(
            f"{name} is not Hermitian: it differs from its adjoint by {skew / scale:.2g} of its "
            "largest entry."
        )
    return _without_noise(matrix, float(precision))


def _without_noise(matrix: Array, precision: float) -> PauliSum:
    """Return a matrix as a sum, without the terms and gaps that its own round-off makes."""
    exponent = math.frexp(np.abs(matrix).max())[1]
    if abs(exponent) > _SAFE_EXPONENT:  # Scaling by a power of two is exact.
        scaled = np.ldexp(matrix.real, -exponent) + 1j * np.ldexp(matrix.imag, -exponent)
        unit = _without_noise(scaled, precision)
        return PauliSum(
            {s: math.ldexp(c, exponent) for s, c in unit.terms.items()}, unit.num_qubits
        )
    offset = float(np.trace(matrix).real) / len(matrix)
    rest = matrix - offset * np.eye(len(matrix))
    size = np.linalg.norm(rest)
    if not size:
        return PauliSum({}, len(matrix).bit_length() - 1).shifted(offset)
    noise = _NOISE_ROUNDINGS * precision * float(np.linalg.norm(matrix)) / size
    operator = PauliSum.from_matrix(rest, round_off=max(ROUND_OFF, noise)).traceless()
    if noise > _HARMLESS_NOISE and operator.terms:  # Single precision, or a large offset.
        values, vectors = np.linalg.eigh(operator.matrix())
        levels = snapped(values, 2 * noise * np.abs(values).max())
        if np.abs(levels - values).max() > _HARMLESS_NOISE * np.ptp(values):
            operator = PauliSum.from_matrix((vectors * levels) @ vectors.conj().T).traceless()
    is_traceless = abs(offset) <= max(ROUND_OFF, precision) * operator.norm
    return operator if is_traceless else operator.shifted(offset)
