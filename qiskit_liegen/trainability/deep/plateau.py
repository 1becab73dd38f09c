"""Whether a deep circuit has a barren plateau: a variance that decays exponentially with its width.

One circuit has one width, so the decay is read from the family that it belongs to (Ragone et al.,
2023, arXiv:2309.09342). The variance is about 1/d or 1/d² for a group that acts on d dimensions.
For free fermions d is at most 2n + 2 on n qubits, and for su(2ⁿ) or half filling it is near 2ⁿ.
Where the circuit fits neither family, there is no verdict.
"""

import math

from qiskit_liegen.circuits.observables import Observable, pauli_part, projectors_of
from qiskit_liegen.operators.pauli.strings import support
from qiskit_liegen.operators.pauli.sums import PauliSum

LEAST_QUBITS = 6
"""On fewer qubits the families overlap: so(6) is su(4), and 2n is near 2ⁿ."""

_MOST_EXCESS = 8
"""A group on d dimensions gives a variance of at most a few times Σc²/d. A larger one comes from
a smaller ideal beside it."""


def has_plateau(
    log_variance: float, observable: PauliSum, dimension: int, connected: int, width: int
) -> bool | None:
    """Return whether the variance decays exponentially in the circuit's family, if that is known.

    Args:
        log_variance: The base-2 logarithm of the deep variance.
        observable: What is measured, without its identity part.
        dimension: That of the space on which the group that carries the variance acts.
        connected: The qubits that this group connects.
        width: The qubits that the layer acts on.
    """
    if width < LEAST_QUBITS or log_variance == -math.inf:
        return None
    log_share = log_variance - 2 * math.log2(observable.norm)
    is_small = log_share <= math.log2(_MOST_EXCESS) - math.log2(dimension)
    if _is_exponential(dimension, connected) and is_small:
        return True
    # Each qubit that a global observable measures takes a constant factor off its variance.
    weights = [support(string).bit_count() for string in observable.terms]
    if min(weights) >= max(LEAST_QUBITS, width / 2):
        return True if log_share <= -min(weights) / 2 else None
    is_polynomial = dimension <= 2 * width + 2 and log_share >= -2 * math.log2(2 * width)
    return False if is_polynomial and max(weights) < width / 2 else None


def has_projector_plateau(variance: float, observable: Observable) -> bool:
    """Return whether a sum of wide projectors has lost a constant factor of variance to each qubit.

    That happens at any depth (Cerezo et al., 2021, arXiv:2001.00550).
    """
    terms = projectors_of(observable)
    if not terms or pauli_part(observable).traceless().terms:
        return False
    qubits = min(len(term.qubits) for term in terms)
    largest = max(abs(term.coefficient) for term in terms)
    return qubits >= LEAST_QUBITS and 0 < variance <= largest**2 * 2 ** (-qubits / 2)


def _is_exponential(dimension: int, qubits: int) -> bool:
    """Return whether a dimension is 2^(αn) with α ≥ ½, or near that of half filling."""
    two_particles = math.comb(qubits, 2)
    if qubits < LEAST_QUBITS or dimension <= max(2 * qubits + 2, two_particles):
        return False
    is_power_of_two = dimension.bit_count() == 1
    return dimension * qubits >= 2**qubits or (is_power_of_two and dimension**2 >= 2**qubits)
