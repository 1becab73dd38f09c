"""Eigenvalues of wide Pauli sums from their structure, without a matrix."""

import math

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.gf2 import relations
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.levels import RESOLUTION, distinct
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import MAX_LEVELS

_MAX_ENUMERATED_QUBITS = 20
"""Up to this width every diagonal entry is listed, which takes 8 MB."""


def walsh_transform(values: Array) -> Array:
    """Return Σ_z (−1)^(b·z) values[z] for every b."""
    half = 1
    while half < len(values):
        pairs = values.reshape(-1, 2, half)
        values = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1).ravel()
        half *= 2
    return values


def compressed(operator: PauliSum) -> PauliSum:
    """Return a sum with the same eigenvalues on few qubits, diagonal if the terms commute.

    Symplectic elimination picks a basis of the strings' span made of anticommuting pairs and of
    central strings. A pair becomes X and Z on one qubit, and a central string Z on one qubit.
    """
    pending = [(string, strings.IDENTITY, c + 0j) for string, c in operator.terms.items()]
    width = 0
    while pivot := next((rest for rest, _, _ in pending if rest != strings.IDENTITY), None):
        partner = next((rest for rest, _, _ in pending if strings.anticommute(pivot, rest)), None)
        pending = [_factor_out(term, pivot, partner, 1 << width) for term in pending]
        width += 1
    return PauliSum({image: c.real for _, image, c in pending}, max(width, 1))


def _factor_out(
    term: tuple[String, String, complex], pivot: String, partner: String | None, qubit: int
) -> tuple[String, String, complex]:
    """Move the pivot and its partner from the term's remainder to its image, c·rest ⊗ image."""
    rest, image, coefficient = term
    if partner is None:
        # A central pivot is divided out of each term that has its lowest bit.
        side = 0 if pivot[0] else 1
        lowest_bit = pivot[side] & -pivot[side]
        moves = [(pivot, (0, qubit))] if rest[side] & lowest_bit else []
    else:
        pairs = [(pivot, (0, qubit), partner), (partner, (qubit, 0), pivot)]
        moves = [(old, new) for old, new, dual in pairs if strings.anticommute(rest, dual)]
    for old, new in moves:
        rest, before = strings.product(rest, old)
        image, after = strings.product(new, image)
        coefficient *= 1j ** (before + after)
    return rest, image, coefficient


def commuting_eigenvalues(operator: PauliSum) -> Array:
    """Return the distinct eigenvalues of a traceless sum of commuting strings."""
    diagonal = compressed(_in_bandwidth_order(operator))
    if diagonal.num_qubits > _MAX_ENUMERATED_QUBITS:
        return _sweep([(z, c) for (_, z), c in diagonal.terms.items()])
    coefficients = np.zeros(2**diagonal.num_qubits)
    coefficients[[z for _, z in diagonal.terms]] = list(diagonal.terms.values())
    return distinct(walsh_transform(coefficients))


def _in_bandwidth_order(operator: PauliSum) -> PauliSum:
    """Order the terms so that those which share qubits are near each other."""
    terms = list(operator.terms)
    if operator.num_qubits <= _MAX_ENUMERATED_QUBITS:
        return operator
    incidence = csr_array(strings.unpack(list(map(strings.support, terms)), operator.num_qubits))
    order = reverse_cuthill_mckee((incidence.T @ incidence).tocsr(), symmetric_mode=True)
    place = np.argsort(order).tolist()
    terms.sort(key=lambda s: sorted((place[q] for q in strings.bits(s[0] | s[1])), reverse=True))
    return operator.subset(terms)


def _sweep(terms: list[tuple[int, float]]) -> Array:
    """Add the terms' signs one at a time, remembering only the parities that are still needed.

    An eigenvalue is Σ ±c. The signs are free, except that terms whose strings multiply to the
    identity, a check, must have an even number of minus signs. A check holds one bit of `parities`
    from its first term to its last, where the odd partial sums are dropped.
    """
    checks = _parity_checks([z for z, _ in terms])
    last = {check.bit_length() - 1: k for k, check in enumerate(checks)}
    # Each open check doubles the parities, since it began at a term of its own.
    firsts = sorted((check & -check).bit_length() - 1 for check in checks)
    open_checks = np.arange(1, len(checks) + 1) - np.searchsorted(sorted(last), firsts, "right")
    is_hopeless = open_checks.max(initial=0) > math.log2(MAX_LEVELS)
    tolerance = RESOLUTION * max(abs(c) for _, c in terms)
    parities, values = np.zeros(1, np.uint64), np.zeros(1)
    slots: dict[int, int] = {}
    for index, (_, coefficient) in enumerate(terms):
        involved = [k for k, check in enumerate(checks) if check >> index & 1]
        for k in involved:
            slots.setdefault(k, min(set(range(len(slots) + 1)) - set(slots.values())))
        if is_hopeless or len(values) > MAX_LEVELS:
            raise LimitError(
                f"The spectrum of these {len(terms):,} commuting terms needs more than "
                f"{MAX_LEVELS:,} partial sums."
            )
        flips = np.uint64(strings.mask_of(slots[k] for k in involved))
        parities = np.concatenate([parities, parities ^ flips])
        values = np.concatenate([values + coefficient, values - coefficient])
        if index in last:
            finished_check = np.uint64(1 << slots.pop(last[index]))
            even = (parities & finished_check) == 0
            parities, values = parities[even], values[even]
        order = np.lexsort((values, parities))
        parities, values = parities[order], values[order]
        new = np.append(True, (np.diff(values) > tolerance) | (parities[1:] != parities[:-1]))
        parities, values = parities[new], values[new]
    return distinct(values)


def _parity_checks(masks: list[int]) -> list[int]:
    """Return a basis of the sets of masks that XOR to zero, each spanning few positions."""
    by_start: dict[int, int] = {}
    for check in relations(masks):
        while (start := check & -check) in by_start:
            check ^= by_start[start]
        by_start[start] = check
    return list(by_start.values())
