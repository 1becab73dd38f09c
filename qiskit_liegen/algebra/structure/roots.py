"""The simple ideals of a semisimple algebra, from the roots of a generic element.

This is the root-space decomposition of a compact Lie algebra, done numerically. Altafini (2002,
arXiv:quant-ph/0110147) works it out for su(N).

1. For a generic A, the kernel of the antisymmetric map ad(A) is a Cartan subalgebra. The rest
   falls into planes, one for each pair of roots ±α, and ad(A) turns each at the rate α(A).
2. Ideals commute, so a second element B never couples planes of different ideals. A generic B
   connects all those of one ideal. The ideals are thus the components of a graph of planes.
3. ad(B) takes the plane of α partly into the Cartan subalgebra, along α. Those parts span the
   ideal's own Cartan subalgebra, which gives its rank.
4. Rank and dimension name the ideal, except that so(2r + 1) and sp(r) share both, as e6 does with
   them at rank 6. A root's length settles it: under the Killing form a long root has the squared
   length 1/h, with h the dual Coxeter number.

A random element may fail to be generic. So a split counts only if each ideal has a name, a third
element maps it into itself, and the dimensions add up. The thresholds are empirical. One that
misjudges a case should fail these checks, which leads to another attempt and then to a refusal.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import expm, hessenberg
from scipy.sparse.csgraph import connected_components

from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.part import Simple, classical
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import AccuracyError
from qiskit_liegen.support.threads import decomposed

Element: TypeAlias = tuple[Array, Array]
"""An element's coordinates, and the matrix of its adjoint map."""

_ATTEMPTS = 4

_FIRST_TURN = 10
_TURN_GROWTH = 3
"""The time of the first attempt's random rotation, and its factor from one attempt to the next."""

_SMALLEST_ROOT = 1e-11
"""An eigenvalue of i·ad(A) below this share of the largest is round-off, and part of the kernel."""

_COUPLED = 1e-4
"""B links two planes if their coupling is above this share of its larger effect on either."""

_SMALLEST_CARTAN_PART = 1e-6
"""A singular value below this share of the largest adds nothing to an ideal's rank."""

_MAX_LEAK = 1e-7
"""The share of an ideal's image, under the third element, that may lie outside the ideal."""

_COXETER_TOLERANCE = 1e-4
"""The relative error allowed in h. The candidates of one rank differ by far more."""

_PRODUCTS_FOR_AN_ATTEMPT = 4
"""An attempt's estimated cost, in products of dense matrices."""

_BYTES_FOR_AN_ENTRY = 150
"""An attempt's memory, for each of the size² entries of a dense matrix."""


def simple_ideals(
    random_combination: Callable[[np.random.Generator], Element], size: int, limits: Limits
) -> list[tuple[Simple, Array]]:
    """Return each simple ideal with orthonormal rows that span it.

    Args:
        random_combination: Returns a random linear combination of the generators.
        size: The dimension of the algebra.
        limits: The caller's limits.

    Raises:
        AccuracyError: If no attempt passes the checks.
        LimitError: If an attempt would be past the limits.
    """
    rng = np.random.default_rng(0)
    known = f"The semisimple part has dimension {size:,}; its ideals are not known"
    for attempt in range(_ATTEMPTS):
        limits.check(
            known,
            memory=_BYTES_FOR_AN_ENTRY * size**2,
            seconds=_PRODUCTS_FOR_AN_ATTEMPT * seconds_per.MATRIX_PRODUCT * size**3,
        )
        first = random_combination(rng)
        second = random_combination(rng)
        # Combinations of the generators alone are seldom generic, so mix in rotated ones.
        for _ in range(attempt + 1):
            _, axis = _normalised(random_combination(rng))
            turn = expm(_FIRST_TURN * _TURN_GROWTH**attempt * axis)
            first = _mixed(first, turn, random_combination(rng))
            second = _mixed(second, turn, random_combination(rng))
        _, check = random_combination(rng)
        found = _split(first, second, check)
        if found is not None:
            return found
    raise AccuracyError(f"{known}, because its roots have no clear numerical gap.")


def _normalised(element: Element) -> Element:
    scale = np.linalg.norm(element[1], axis=1).max()
    return element[0] / scale, element[1] / scale


def _mixed(element: Element, turn: Array, other: Element) -> Element:
    """Return `element` under the group's rotation `turn`, plus `other`, both normalised."""
    vector, matrix = _normalised(element)
    other = _normalised(other)
    return turn @ vector + other[0], turn @ matrix @ turn.T + other[1]


def _split(first: Element, second: Element, check: Array) -> list[tuple[Simple, Array]] | None:
    """Return the ideals that A = `first` and B = `second` show, or None if a check fails."""
    a_vector, a_map = first
    b_vector, b_map = second
    roots, planes, cartan = decomposed(_root_planes, a_map)
    if not cartan.size:
        return None

    moved = b_map @ np.hstack([planes.real, planes.imag])
    # With u + iv for a plane, B's entries between two planes are those of four real products.
    (uu, uv), (vu, vv) = (np.hsplit(part.T @ moved, 2) for part in (planes.real, planes.imag))
    coupling = np.hypot(uu + vv, uv - vu) + np.hypot(uu - vv, uv + vu)
    moved = moved[:, : len(roots)] + 1j * moved[:, len(roots) :]
    to_cartan = cartan.T @ moved
    effect = np.linalg.norm(moved, axis=0)
    is_coupled = coupling > _COUPLED * np.maximum.outer(effect, effect)
    count, labels = connected_components(is_coupled)

    found = []
    for label in range(count):
        members = np.flatnonzero(labels == label)
        block = to_cartan[:, members]
        directions, sizes = _real_span(block)
        own_cartan = cartan @ directions[:, sizes > _SMALLEST_CARTAN_PART * sizes[0]]
        own_planes = planes[:, members]
        rows = np.hstack([own_cartan, 2**0.5 * own_planes.real, 2**0.5 * own_planes.imag]).T
        # The Killing form is Tr[ad(A)²]/‖A‖² times the inner product, and B's part in a plane
        # turns the Cartan subalgebra by that root's length.
        killing = 2 * np.sum(roots[members] ** 2) / np.sum((rows @ a_vector) ** 2)
        parts = np.abs(b_vector @ own_planes)
        length = np.linalg.norm(block[:, parts.argmax()]) / parts.max()
        kind = _identify(own_cartan.shape[1], len(rows), killing / length**2)
        images = rows @ check
        leak = np.linalg.norm(images - images @ rows.T @ rows)
        if kind is None or leak > _MAX_LEAK * np.linalg.norm(images):
            return None
        found.append((kind, rows))
    return found if sum(len(rows) for _, rows in found) == len(a_map) else None


def _root_planes(a_map: Array) -> tuple[Array, Array, Array]:
    """Return the positive eigenvalues of i·ad(A), their eigenvectors, and the kernel's real basis.

    An antisymmetric matrix's Hessenberg form is tridiagonal, and couples only even places to odd
    ones. So the SVD of that coupling, which is real and half as large, gives the eigenvectors.
    """
    tridiagonal, turn = hessenberg(a_map, calc_q=True)
    left, values, right = np.linalg.svd(np.triu(np.tril(tridiagonal[::2, 1::2]), -1))
    even, odd = turn[:, ::2] @ left, turn[:, 1::2] @ right.T
    count = int((values > _SMALLEST_ROOT * values[0]).sum())
    planes = (even[:, :count] - 1j * odd[:, :count]) / 2**0.5
    return values[:count], planes, np.hstack([even[:, count:], odd[:, count:]])


def _real_span(columns: Array) -> tuple[Array, Array]:
    """Return orthonormal columns for the real and imaginary parts, and their singular values."""
    parts = np.hstack([columns.real, columns.imag])
    directions, sizes, _ = np.linalg.svd(parts, full_matrices=False)
    return directions, sizes


def _identify(rank: int, dimension: int, ratio: float) -> Simple | None:
    """Return the algebra whose dual Coxeter number h is `ratio`, or 2h or 3h for a short root."""
    r = rank
    candidates = [
        (r >= 1, classical("su", r + 1), [r + 1]),
        (r >= 2, classical("so", 2 * r + 1), [2 * r - 1, 4 * r - 2]),
        (r >= 3, classical("sp", r), [r + 1, 2 * r + 2]),
        (r >= 4, classical("so", 2 * r), [2 * r - 2]),
        (r == 2, Simple("g2", 14), [4, 12]),
        (r == 4, Simple("f4", 52), [9, 18]),
        (r == 6, Simple("e6", 78), [12]),
        (r == 7, Simple("e7", 133), [18]),
        (r == 8, Simple("e8", 248), [30]),
    ]
    for applies, kind, ratios in candidates:
        ratio_fits = np.isclose(ratio, ratios, rtol=_COXETER_TOLERANCE).any()
        if applies and kind.dimension == dimension and ratio_fits:
            return kind
    return None
