"""Bounds on the dimension of an algebra whose closure is past the limits."""

import math
from collections.abc import Sequence

from qiskit_liegen.algebra.classification.string_algebras import classify
from qiskit_liegen.algebra.closure.leading_terms import leading_dimension
from qiskit_liegen.algebra.closure.symmetry import twin_classes
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.operators.pauli.strings import String
from qiskit_liegen.operators.pauli.sums import PauliSum, joint_qubits
from qiskit_liegen.support.errors import AtLeastError
from qiskit_liegen.support.formatting import approximately

_SECONDS_FOR_A_LOWER_BOUND = 0.5
_SHARE_OF_THE_CLOSURE = 0.6
"""The time budget of a lower bound: this many seconds, or this share of the closure's if less."""

_BYTES_FOR_A_LOWER_BOUND = 1.5e8
"""A bound is only an aside to a refusal, so it gets little memory."""

_MAX_CLASSIFIED_TERMS = 30_000
"""Classifying takes a bit for each pair of terms."""


def refusal(at_least: int, at_most: int, reason: str) -> AtLeastError:
    """Return the error that names the bounds. A lower bound of 0 is left out."""
    known = f"at most {approximately(at_most)}"
    if at_least:
        known = f"at least {approximately(at_least)} and {known}"
    return AtLeastError(f"The algebra has dimension {known}: {reason}", at_least, at_most, reason)


def limits_for_bounds(limits: Limits) -> Limits:
    """Return a fresh budget, with no clock, so that the bounds are the same on any machine."""
    seconds = min(_SECONDS_FOR_A_LOWER_BOUND, _SHARE_OF_THE_CLOSURE * limits.max_work)
    memory = min(limits.max_memory, _BYTES_FOR_A_LOWER_BOUND)
    return limits.restarted(max_work=seconds, max_memory=memory, max_seconds=math.inf)


def string_dimension(members: Sequence[String], width: int, limits: Limits) -> int:
    """Return the dimension of the algebra that distinct strings generate."""
    return sum(part.dimension for part in classify(members, width, limits))


def lower_bound(generators: Sequence[PauliSum], known: int, limits: Limits) -> int:
    """Return the better of `known` and the count of independent leading terms."""
    if known > limits.max_dimension:  # The count stops there.
        return known
    return max(known, leading_dimension(generators, limits))


def upper_bound(generators: Sequence[PauliSum], limits: Limits) -> int:
    """Return the least dimension among three algebras that hold the traceless generators.

    They are that of the separate Pauli terms, that of the operators which exchanging twin qubits
    leaves unchanged, and that of those which conserve the number of ones, if the generators do.
    """
    qubits = joint_qubits(generators)
    local = [generator.restricted(qubits) for generator in generators]
    width = len(qubits)
    bounds = [_symmetric_operators(local, width) - 1]
    terms = list(dict.fromkeys(string for generator in local for string in generator.terms))
    if len(terms) <= _MAX_CLASSIFIED_TERMS:
        bounds.append(string_dimension(terms, width, limits))
    number = PauliSum({(0, 1 << qubit): 1.0 for qubit in range(width)}, width)
    if all(generator.commutes(number) for generator in local):
        bounds.append(math.comb(2 * width, width) - 1)  # This is Σ_k C(n, k)², less the identity.
    return min(bounds)


def _symmetric_operators(generators: list[PauliSum], width: int) -> int:
    """Count the orbits of strings: on k twins, only the numbers of X, Y and Z matter."""
    sizes = list(map(len, twin_classes(generators, width)))
    on_other_qubits: int = 4 ** (width - sum(sizes))
    return on_other_qubits * math.prod(math.comb(size + 3, 3) for size in sizes)
