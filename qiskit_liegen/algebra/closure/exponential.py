"""The exponential of a sparse anti-Hermitian matrix, applied to vectors."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator
from scipy.special import jv

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.threads import check_interrupt


def norm_bound(matrix: csr_array) -> float:
    """Return an upper bound on the norm of an antisymmetric matrix."""
    return float(abs(matrix).sum(axis=1).max(initial=0))


def series_length(phase: float) -> int:
    """Return the terms after which the Bessel functions J_k(phase) are below round-off.

    J_k falls off past k = phase, over a width of about phase^⅓. The two margins are empirical.
    """
    return int(phase + 12 * phase ** (1 / 3) + 8)


def apply_exponential(
    matrix: csr_array | LinearOperator, bound: float, times: Array | float, columns: Array
) -> Array:
    """Return exp(time·matrix)·column, with one time for all columns or one for each.

    This is the Chebyshev series, whose error stays at round-off however long the time. With
    M = matrix/bound and φ = time·bound, the Jacobi–Anger expansion gives
    exp(φM) = J_0(φ) + 2 Σ J_k(φ) C_k, where C_0 = 1, C_1 = M and C_(k+1) = 2M·C_k + C_(k−1).
    No C_k has a norm above 1, as long as `bound` is at least the norm of the matrix.
    """
    phases = np.atleast_1d(times) * bound
    longest = float(np.abs(phases).max())
    if not longest:
        return columns
    distinct, place = np.unique(phases, return_inverse=True)
    length = series_length(longest)
    doubled = matrix * (2 / bound)
    last = columns
    current = doubled @ columns / 2
    total: Array = jv(0, distinct)[place] * last
    for order in range(1, length):
        check_interrupt()
        total += 2 * jv(order, distinct)[place] * current
        last, current = current, doubled @ current + last
    return total
