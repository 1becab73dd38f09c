"""The paper's η as a term of the loss."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.operators.convert import Generators, as_generators
from qiskit_liegen.operators.pauli.strings import IDENTITY
from qiskit_liegen.operators.pauli.sums import PauliSum, to_qiskit_list
from qiskit_liegen.support.arguments import Array, finite_number, real_array
from qiskit_liegen.support.errors import InputError


@dataclass(frozen=True, eq=False)
class EtaPenalty:
    """strength · mean η²/N over the generators, as a function of their coefficients.

    For G = Σ c_P P on a space of dimension N, η = |Tr G|/‖G‖ in the Frobenius norm. Pauli strings
    are orthogonal, so η²/N = c_I²/Σ c_P²: the identity's share of the squared coefficients.

    Attributes:
        terms: Every generator's strings, in order. Build the circuit from these, so that its
            weights are the coefficients.
        initial: The generators' own coefficients.
        strength: The factor on the penalty.

    Examples:
        >>> penalty = lg.eta_penalty(["I + Z"], strength=1.0)
        >>> penalty.eta(penalty.initial).round(3)
        array([1.])
    """

    terms: list[SparsePauliOp]
    initial: Array
    strength: float
    _owner: Array
    _is_identity: Array

    def eta(self, weights: ArrayLike) -> Array:
        """Return each generator's η at these coefficients.

        Args:
            weights: One coefficient for each of `terms`.

        Returns:
            One η for each generator, from 0 to √N.

        Raises:
            InputError: If their number is wrong, or all those of one generator are zero.
        """
        shares, _ = self._shares(weights)
        root_of_dimension: float = 2 ** (self.terms[0].num_qubits / 2)
        etas: Array = np.sqrt(shares) * root_of_dimension
        return etas

    def __call__(self, weights: ArrayLike) -> tuple[float, Array]:
        """Return the penalty and its gradient, as `fit` takes them.

        Args:
            weights: One coefficient for each of `terms`.

        Returns:
            The penalty, and its gradient with respect to the weights.

        Raises:
            InputError: If their number is wrong, or all those of one generator are zero.
        """
        shares, norms = self._shares(weights)
        gradient = (
            2 * np.asarray(weights) * (self._is_identity - shares[self._owner]) / norms[self._owner]
        )
        return self.strength * shares.mean(), self.strength * gradient / len(shares)

    def _shares(self, weights: ArrayLike) -> tuple[Array, Array]:
        """Return each generator's η²/N, and the sum of its squared coefficients."""
        squares = real_array("weights", weights) ** 2
        if squares.shape != self.initial.shape:
            raise InputError(
                f"The penalty needs one weight for each of its {len(self.terms)} terms."
            )
        norms = np.bincount(self._owner, squares)
        if not norms.all():
            raise InputError("η is undefined for a generator whose coefficients are all zero.")
        return np.bincount(self._owner, squares * self._is_identity) / norms, norms


def eta_penalty(
    generators: Generators, strength: float = 0.1, *, num_qubits: int | None = None
) -> EtaPenalty:
    """Return the penalty for generators of commuting terms, with their coefficients trainable.

    With fixed generators η has no gradient. Here each term, the identity included, is a rotation of
    its own: use `model_circuit(penalty.terms)`, and give `fit` the penalty and `penalty.initial`.

    Args:
        generators: Sums of commuting Pauli strings, so that each is a product of its terms'
            rotations.
        strength: The factor on the mean of η²/N.
        num_qubits: The width, for generators given as indexed text.

    Returns:
        A function from the coefficients to the penalty and its gradient, which also holds the
        terms.

    Raises:
        InputError: If a generator is zero or has terms that do not commute, or if `strength` is not
            positive.

    Examples:
        >>> penalty = lg.eta_penalty(["I + Z"], strength=1.0)
        >>> value, gradient = penalty(penalty.initial)
        >>> float(value), sorted(gradient.tolist())
        (0.5, [-0.5, 0.5])
    """
    operators = as_generators(generators, num_qubits=num_qubits)
    for index, operator in enumerate(operators):
        if not operator.terms or not operator.terms_commute:
            raise InputError(f"Generator {index} must be a non-zero sum of commuting terms.")
    owners = [index for index, operator in enumerate(operators) for _ in operator.terms]
    strings = [string for operator in operators for string in operator.terms]
    values = [value for operator in operators for value in operator.terms.values()]
    terms = to_qiskit_list([PauliSum({string: 1.0}, operators[0].num_qubits) for string in strings])
    is_identity = np.array([string == IDENTITY for string in strings])
    return EtaPenalty(
        terms, np.array(values), finite_number("strength", strength), np.array(owners), is_identity
    )
