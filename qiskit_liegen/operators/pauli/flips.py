"""Pauli sums as they act on basis states: P|b⟩ = i^|x∧z| (−1)^|b∧z| |b ⊕ x⟩.

Terms with the same x flip the same bits, so together they link each basis state to just one other.
"""

from dataclasses import dataclass

import numpy as np

from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum
from qiskit_liegen.support.arguments import Array

_SIGNS_AT_ONCE = 1 << 20
"""The pairs of a state and a term that are held at once, which take 8 MB as floats."""


@dataclass(frozen=True, eq=False)
class Flip:
    """The operator with ⟨b ⊕ x|F|b⟩ = Σ coefficients·(−1)^|b ∧ masks|."""

    x: int
    masks: list[int]
    coefficients: list[complex]

    @property
    def round_off(self) -> float:
        """An element of at most this size is what is left of terms that cancel."""
        return ROUND_OFF * max(map(abs, self.coefficients))

    def elements(self, states: Array) -> Array:
        """Return ⟨b ⊕ x|F|b⟩ for basis states b, exactly 0 where terms cancel."""
        masks, coefficients = np.array(self.masks, states.dtype), np.array(self.coefficients)
        step = max(1, _SIGNS_AT_ONCE // len(states))
        elements = np.zeros(len(states), complex)
        for start in range(0, len(masks), step):
            is_odd = np.bitwise_count(states[:, None] & masks[start : start + step]) & 1
            signs, own = (
                1.0 - 2.0 * is_odd.astype(np.uint8, copy=False),
                coefficients[start : start + step],
            )
            elements += signs @ own.real + 1j * (signs @ own.imag)
        elements[np.abs(elements) <= self.round_off] = 0
        return elements


def flips_of(operator: PauliSum) -> list[Flip]:
    """Group a sum's terms by the bits that they flip."""
    flips: dict[int, Flip] = {}
    for (x, z), coefficient in operator.terms.items():
        if x not in flips:
            flips[x] = Flip(x, [], [])
        flips[x].masks.append(z)
        flips[x].coefficients.append(coefficient * 1j ** ((x & z).bit_count() % 4))
    return list(flips.values())
