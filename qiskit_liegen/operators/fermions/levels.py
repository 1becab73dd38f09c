"""The eigenvalues of a free-fermion sum, Σ ±ε_k, from its single-particle energies ε_k.

Not every choice of signs need occur. On a ring, the sector fixes whether the number of fermions is
even or odd. Such a rule is a relation among Pauli strings: some of the symmetries, and of the
parities Π_k iγ_2k γ_2k+1 of the parts, multiply to ±1. The signs are therefore chosen one at a
time, and the partial sums are kept apart by the relations that they leave violated.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from qiskit_liegen.operators.fermions.majorana import Fermions, Signed, as_line_graphs, normal_modes
from qiskit_liegen.operators.pauli import gf2, strings
from qiskit_liegen.operators.pauli.strings import IDENTITY, bits, mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.levels import distinct
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import LimitError

_MAX_RELATIONS = 8
"""Each relation doubles the sets of partial sums."""

_Sums: TypeAlias = dict[int, Array]
"""Partial sums, under the mask of the relations in which an odd number of strings is −1."""

_Thin: TypeAlias = Callable[[Array], Array]


def fermion_extremes(operator: PauliSum) -> Array | None:
    """Return λmin and λmax of a traceless sum, or None unless it is one of free fermions."""
    return _signed_sums(operator, lambda values: np.array([values.min(), values.max()]))


def fermion_levels(operator: PauliSum, limit: int) -> Array | None:
    """Return a traceless sum's distinct eigenvalues, or None unless it is one of free fermions.

    Raises:
        LimitError: If there are more than `limit`.
    """

    def thin(values: Array) -> Array:
        # The norm is at most the width, and unlike it is known from the start.
        values = distinct(values, operator.norm)
        if len(values) > limit:
            raise LimitError(
                f"The spectrum has more than {limit:,} distinct values, too many to list."
            )
        return values

    levels = _signed_sums(operator, thin)
    return None if levels is None else distinct(levels)


def _signed_sums(operator: PauliSum, thin: _Thin) -> Array | None:
    """Return the eigenvalues that `thin` keeps. It is applied to every set of partial sums."""
    if (found := as_line_graphs(operator)) is None:
        return None
    parts, lone = found
    commuting: list[Signed] = [(string, 1) for string in lone.terms]
    for part in parts:
        commuting += [(string, 1) for string in part.symmetries]
        commuting += [part.bilinear(a - 1, a) for a in range(1, len(part.majoranas), 2)]
    relations = gf2.relations([strings.as_vector(s, operator.num_qubits) for s, _ in commuting])
    if len(relations) > _MAX_RELATIONS:
        return None
    # For each of `commuting` in turn, the relations that it is in.
    memberships = (
        mask_of(k for k, relation in enumerate(relations) if relation >> index & 1)
        for index in range(len(commuting))
    )
    sums: _Sums = {0: np.zeros(1)}
    for coefficient in lone.terms.values():
        sums = _with_either_sign(sums, coefficient, next(memberships), thin)
    for part in parts:
        of_symmetries = [next(memberships) for _ in part.symmetries]
        of_modes = [next(memberships) for _ in range(len(part.majoranas) // 2)]
        sums = _with_part(sums, part, of_symmetries, of_modes, thin)
    negative = (k for k, relation in enumerate(relations) if _sign(relation, commuting) < 0)
    return sums[mask_of(negative)]


def _with_part(
    sums: _Sums, part: Fermions, of_symmetries: list[int], of_modes: list[int], thin: _Thin
) -> _Sums:
    by_sector = []
    for matrix, flipped in zip(part.matrices, gf2.combinations(of_symmetries), strict=True):
        energies, modes = normal_modes(matrix)
        # Only a rotation of the γ keeps the parity, so a reflection costs one mode its sign.
        energies[-1] *= np.linalg.slogdet(modes).sign
        own = {key ^ flipped: values for key, values in sums.items()}
        for energy, membership in zip(energies.tolist(), of_modes, strict=True):
            own = _with_either_sign(own, energy, membership, thin)
        by_sector.append(own)
    return _united(by_sector, thin)


def _with_either_sign(sums: _Sums, energy: float, membership: int, thin: _Thin) -> _Sums:
    plus = {key: values + energy for key, values in sums.items()}
    minus = {key ^ membership: values - energy for key, values in sums.items()}
    return _united([plus, minus], thin)


def _united(choices: Sequence[_Sums], thin: _Thin) -> _Sums:
    keys = {key for sums in choices for key in sums}
    return {
        key: thin(np.concatenate([sums[key] for sums in choices if key in sums])) for key in keys
    }


def _sign(relation: int, commuting: Sequence[Signed]) -> int:
    """Return the product, ±1, of the strings in a relation."""
    product, sign = IDENTITY, 1
    for index in bits(relation):
        string, own_sign = commuting[index]
        product, power = strings.product(product, string)
        sign *= own_sign * (1 - power)
    return sign
