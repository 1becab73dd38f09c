"""Pauli strings as rows of letters, coded as x + 2z: I, X, Z and Y are 0, 1, 2 and 3."""

from collections.abc import Sequence

import numpy as np

from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.support.arguments import Array

PRODUCT_POWERS = np.array([[0, 0, 0, 0], [0, 0, 3, 1], [0, 1, 0, 3], [0, 3, 1, 0]], np.uint8)
"""The power of i in the product of the row's letter and the column's."""

LETTER_MATRICES = np.array(
    [[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[1, 0], [0, -1]], [[0, -1j], [1j, 0]]]
)

QISKIT_ORDER = [0, 1, 3, 2]
"""The place of each letter in Qiskit's order, which is I, X, Y, Z."""


def to_letters(terms: Sequence[String], width: int) -> Array:
    """Return strings as rows of letters."""
    x, z = (strings.unpack([term[side] for term in terms], width) for side in (0, 1))
    return x.view(np.uint8) + 2 * z.view(np.uint8)


def from_letters(letters: Array) -> list[String]:
    """Return rows of letters as strings."""
    return list(zip(strings.pack(letters & 1), strings.pack(letters >> 1), strict=True))
