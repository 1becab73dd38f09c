"""The subspace that a repeated layer keeps a state in, and what an observable is there."""

from abc import ABC, abstractmethod
from fractions import Fraction

from qiskit_liegen.circuits.observables import Observable, projectors_of
from qiskit_liegen.operators.pauli.strings import IDENTITY


class ReachedSpace(ABC):
    """The smallest subspace that holds the state, and that the layer maps into itself.

    Attributes:
        orbit_dimension: The real dimension of the set of states that are reached, up to phase.
        is_real: Whether all of those are real in some one basis, up to phase. Only an observable's
            real part in that basis then matters.
    """

    dimension: int
    orbit_dimension: int
    is_real: bool

    @property
    def is_complete(self) -> bool:
        """Whether it reaches every state in the subspace, or every real one if `is_real`."""
        return self.orbit_dimension == (self.dimension - 1) * (1 if self.is_real else 2)

    @abstractmethod
    def moments(self, observable: Observable) -> tuple[float, float]:
        """Return the mean and the variance of the observable's eigenvalues on the subspace."""

    @abstractmethod
    def lowest(self, observable: Observable) -> tuple[float, bool]:
        """Return its least eigenvalue there and True, or a lower bound on that and False."""

    def deep_moments(self, observable: Observable) -> tuple[float, Fraction]:
        """Return the mean and variance of the loss for a complete ansatz, in the deep limit.

        The state is then uniform on a sphere. If the eigenvalues have the variance s in d
        dimensions, the loss has s/(d + 1), or on the real sphere 2s/(d + 2).
        """
        mean, spread = self.moments(observable)
        share = Fraction(2, self.dimension + 2) if self.is_real else Fraction(1, self.dimension + 1)
        return mean, Fraction(spread) * share


def projectors_floor(observable: Observable) -> float:
    """Return a value that the sum of an observable's wide projectors cannot go below."""
    return sum(
        min(term.coefficient, 0) if term.string == IDENTITY else -abs(term.coefficient)
        for term in projectors_of(observable)
    )
