"""Eigenvalues where they are cheap to find, and bounds on them elsewhere."""

import numpy as np

from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.spectra.spectrum import extremes

_QUICK_QUBITS = 8
"""A block of at most this many qubits, or terms, fits a matrix of side 256."""

_QUICK_COMMUTING_QUBITS = 20
"""Commuting terms on at most this many qubits take one Walsh transform."""

_CHAIN_TERMS_FOR_A_QUBIT = 1.2
"""Equal terms up to this density are taken for a chain, which has few levels. It is empirical."""


def quick_width(generator: PauliSum) -> float:
    """Return λmax − λmin where that is quick to find, and elsewhere the upper bound 2Σ|c|."""
    if len(generator.terms) == 1:
        return 2 * generator.traceless().one_norm
    low, high = quick_extremes(generator.traceless())
    return high - low


def is_small(operator: PauliSum) -> bool:
    """Return whether a traceless sum has so few terms or qubits that it fits a small matrix."""
    return min(len(operator.qubits), len(operator.terms)) <= _QUICK_QUBITS


def has_quick_spectrum(block: PauliSum) -> bool:
    """Return whether the eigenvalues of a sum on connected qubits take only a moment."""
    width = len(block.qubits)
    if is_small(block):
        return True
    if not block.terms_commute:
        return False
    is_like_a_chain = len(block.terms) <= _CHAIN_TERMS_FOR_A_QUBIT * width
    is_even_chain = is_like_a_chain and len(set(map(abs, block.terms.values()))) == 1
    return width <= _QUICK_COMMUTING_QUBITS or is_even_chain


def quick_extremes(operator: PauliSum) -> tuple[float, float]:
    """Return λmin and λmax where they are quick to find, and elsewhere bounds from Σ|c|."""
    ends = [
        extremes(block) if has_quick_spectrum(block) else (-block.one_norm, block.one_norm)
        for block in operator.blocks()
    ]
    low, high = operator.identity_part + np.sum([(0, 0), *ends], axis=0)
    return float(low), float(high)
