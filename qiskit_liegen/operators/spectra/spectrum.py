"""The spectrum of a generator, and the paper's trace measure η."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from qiskit_liegen.operators.convert import OperatorLike, as_operator
from qiskit_liegen.operators.fermions.levels import fermion_extremes, fermion_levels
from qiskit_liegen.operators.pauli.strings import anticommutation_rows
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.commuting import commuting_eigenvalues, compressed
from qiskit_liegen.operators.spectra.levels import (
    common_divisor,
    distinct,
    positive_differences,
    sumset,
)
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_DIAGONALISED_QUBITS, MAX_LEVELS
from qiskit_liegen.support.threads import decomposed

_QUICK_MATRIX_QUBITS = 7
"""Up to this many qubits, diagonalising is as quick as looking for free fermions."""

_UNCOMPRESSED_QUBITS = 8
"""A wider block is first moved to fewer qubits, unless it has the terms of a full such matrix."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues of a generator and their differences, the frequencies of its rotation.

    Attributes:
        levels: The distinct eigenvalues of the traceless part, ascending.
        offset: The identity part, kept apart so that it costs the gaps no digits.

    Examples:
        >>> found = lg.spectrum("Z0 + 2 Z1")
        >>> found.eigenvalues.tolist(), found.gaps.tolist()
        ([-3.0, -1.0, 1.0, 3.0], [2.0, 4.0, 6.0])
        >>> found.width, found.scale
        (6.0, 2.0)
    """

    levels: Array = field(repr=False)
    offset: float = 0.0

    @property
    def eigenvalues(self) -> Array:
        """The distinct eigenvalues, ascending."""
        return self.levels + self.offset

    @property
    def width(self) -> float:
        """λmax − λmin."""
        return float(self.levels[-1] - self.levels[0])

    @cached_property
    def gaps(self) -> Array:
        """The distinct positive differences of eigenvalues, ascending."""
        return positive_differences(self.levels)

    @cached_property
    def scale(self) -> float | None:
        """γ, the greatest common divisor of the gaps, or None if they have none."""
        return common_divisor(self.levels[1:] - self.levels[0])

    def __repr__(self) -> str:
        shown = np.array2string(self.eigenvalues, precision=6, threshold=8, separator=", ")
        scale = "None" if self.scale is None else f"{self.scale:.6g}"
        return f"Spectrum(eigenvalues={shown}, width={self.width:.6g}, scale={scale})"


def spectrum(generator: OperatorLike, *, num_qubits: int | None = None) -> Spectrum:
    """Return the eigenvalues λ of a generator and its gaps λ_q − λ_p.

    An expectation value after exp(−iθG) is a sum of terms exp(i(λ_q − λ_p)θ), so the gaps are the
    frequencies that it can have in θ.

    Disjoint blocks, commuting strings, anticommuting strings and free fermions are solved at any
    width. Other blocks are diagonalised, up to 12 qubits. Eigenvalues within 1e-11 of the width
    are one.

    Args:
        generator: A Hermitian operator: a `SparsePauliOp`, `Pauli`, `SparseObservable`, `Operator`,
            matrix, or text such as `"X0 + 0.5 Z0 Z1"`.
        num_qubits: The width, for indexed text. By default it is the least that holds the text.

    Returns:
        The distinct eigenvalues, with their width, gaps and the gaps' common divisor.

    Raises:
        InputError: If the generator is malformed, is not Hermitian or does not fit `num_qubits`.
        LimitError: If a block is too wide to diagonalise, or the eigenvalues are too many to list.

    Examples:
        >>> lg.spectrum("X0 + X1 + X2").gaps.tolist()
        [2.0, 4.0, 6.0]
        >>> lg.spectrum("3 X0 + 4 Z0").eigenvalues.tolist()
        [-5.0, 5.0]
    """
    return spectrum_of(as_operator(generator, num_qubits=num_qubits))


def eta(generator: OperatorLike, *, num_qubits: int | None = None) -> float:
    """Return η = |Tr G| / ‖G‖_F, which lies in [0, √N] for N = 2ⁿ.

    η is the trace measure of "Lie-Algebraic Analysis of Generators: Approximation-Error Bounds and
    Barren-Plateau Heuristics". A fraction η²/N of the squared norm is wasted on the identity, which
    only changes the global phase. So G + cI gives the same outputs as G, but has another η.

    Args:
        generator: A Hermitian operator: a `SparsePauliOp`, `Pauli`, `SparseObservable`, `Operator`,
            matrix, or text such as `"X0 + 0.5 Z0 Z1"`.
        num_qubits: The width, for indexed text. By default it is the least that holds the text.

    Returns:
        η, which is 0 for a traceless generator. Any other value grows with the width.

    Raises:
        InputError: If the generator is zero, malformed, not Hermitian or does not fit `num_qubits`.
        LimitError: If the input is past a limit of size, or η is too large for a float.

    Examples:
        >>> lg.eta("Z0 Z1")
        0.0
        >>> round(lg.eta(np.diag([1, 0, 0, 0])), 6)
        1.0
    """
    return eta_of(as_operator(generator, num_qubits=num_qubits))


def eta_of(generator: PauliSum) -> float:
    """Return η = √N |c_I| / √Σc²."""
    if not generator.terms:
        raise InputError("η is undefined for the zero generator.")
    share = abs(generator.identity_part) / generator.norm
    # √N goes in as an exponent, since it can overflow where η does not.
    half, odd = divmod(generator.num_qubits, 2)
    try:
        return math.ldexp(share * math.sqrt(1 + odd), half)
    except OverflowError:
        raise LimitError(f"η on {generator.num_qubits} qubits is too large for a float.") from None


def spectrum_of(generator: PauliSum, *, limit: int = MAX_LEVELS) -> Spectrum:
    """Return the spectrum, of at most `limit` levels, as the Minkowski sum of its blocks' ones."""
    parts = [_levels(block.restricted(), limit) for block in generator.blocks()]
    return Spectrum(sumset(parts, limit=limit), generator.identity_part)


def extremes(operator: PauliSum) -> tuple[float, float]:
    """Return bounds on λmin and λmax, exact for free fermions and for a spectrum within limits."""
    low = high = operator.identity_part
    for block in operator.blocks():
        values = _block_extremes(block.restricted())
        low, high = low + values[0], high + values[-1]
    return float(low), float(high)


@lru_cache(maxsize=256)
def _block_extremes(block: PauliSum) -> Array:
    if _is_worth_fermions(block) and (values := fermion_extremes(block)) is not None:
        return values
    try:
        return _listed_levels(block)[[0, -1]]
    except LimitError:
        return np.array([-block.one_norm, block.one_norm])


@lru_cache(maxsize=256)
def _levels(block: PauliSum, limit: int) -> Array:
    if _is_worth_fermions(block) and (values := fermion_levels(block, limit)) is not None:
        return values
    return _listed_levels(block)


def _is_worth_fermions(block: PauliSum) -> bool:
    if block.num_qubits <= _QUICK_MATRIX_QUBITS:
        return False
    return not block.terms_commute and not _terms_anticommute(block)


@lru_cache(maxsize=256)
def _listed_levels(block: PauliSum) -> Array:
    if block.terms_commute and len(block.terms) > 1:
        return commuting_eigenvalues(block)
    if _terms_anticommute(block):  # The cross terms of its square cancel, which leaves Σc².
        return np.array([-block.norm, block.norm])
    if block.num_qubits > _UNCOMPRESSED_QUBITS and len(block.terms) < 4**_UNCOMPRESSED_QUBITS:
        block = compressed(block)
    if block.num_qubits > MAX_DIAGONALISED_QUBITS:
        raise LimitError(
            f"The spectrum needs a matrix on {block.num_qubits} qubits, because the terms do not "
            f"commute and are not solved as free fermions; the limit is {MAX_DIAGONALISED_QUBITS}."
        )
    matrix = block.matrix()
    return distinct(decomposed(np.linalg.eigvalsh, matrix if matrix.imag.any() else matrix.real))


def _terms_anticommute(block: PauliSum) -> bool:
    terms = list(block.terms)
    if len(terms) > 2 * block.num_qubits + 1:  # No more strings can anticommute in pairs.
        return False
    return all(row.bit_count() == len(terms) - 1 for row in anticommutation_rows(terms, terms))
