"""The one form of a numerical result: numbers that say how far they can be trusted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.formatting import rounded_outwards, with_error

EXACT = "exact"
UPPER = "upper bound"
LOWER = "lower bound"
ESTIMATE = "estimate"

_SIGNS = {UPPER: "≤", LOWER: "≥"}


@dataclass(frozen=True, eq=False)
class Estimate:
    """Numbers, each of which is exact, a bound, or an estimate with its standard error.

    Indexing it gives the `Estimate` of those numbers.

    Attributes:
        value: The numbers.
        std_error: Their standard errors, which are zero for exact numbers. For an upper bound on
            a variance it is half the bound, so that the interval reaches down to 0.
        shots: The shots that were run for all of them together.
        circuits: The circuits that were run: with shots, one for each row and measurement basis.
        kind: For each number, `"exact"`, `"upper bound"`, `"lower bound"` or `"estimate"`.
        method: What found them, such as `"statevector"` or `"parameter-shift"`.

    Examples:
        >>> found = lg.Estimate(np.array([0.5, 0.25]), np.array([0.012, 0.034]), shots=2000)
        >>> print(found[1])
        0.25 ± 0.034 (estimate)
        >>> print(lg.Estimate.exact(0.5))
        0.5 (exact)
    """

    value: Array
    std_error: Array
    shots: int = 0
    circuits: int = 0
    kind: Array | str = ESTIMATE
    method: str = ""

    def __post_init__(self) -> None:
        value = np.asarray(self.value)
        kind = _spread(self.kind, value.shape)
        vars(self).update(value=value, std_error=np.asarray(self.std_error), kind=kind)

    @classmethod
    def exact(cls, value: ArrayLike, method: str = "", circuits: int = 0) -> "Estimate":
        """Return numbers that have no error but round-off.

        Args:
            value: The numbers.
            method: What found them.
            circuits: The rows of parameter values that were run.

        Returns:
            An `Estimate` of the kind `"exact"`, with no shots and with standard errors of zero.
        """
        array = np.asarray(value)
        return cls(array, np.zeros(array.shape), circuits=circuits, kind=EXACT, method=method)

    @classmethod
    def joined(cls, parts: Sequence["Estimate"]) -> "Estimate":
        """Put single numbers and rows of them into one row. Their shots and circuits add up.

        Args:
            parts: One or more estimates, each of a single number or of a row.

        Returns:
            Their numbers in order, with a `method` that names each of theirs once.
        """
        return cls(
            np.hstack([part.value for part in parts]),
            np.hstack([part.std_error for part in parts]),
            sum(part.shots for part in parts),
            sum(part.circuits for part in parts),
            np.hstack([part.kind for part in parts]),
            " and ".join(dict.fromkeys(part.method for part in parts)),
        )

    @property
    def is_exact(self) -> Array:
        """Where a number is exact."""
        return np.asarray(self.kind == EXACT)

    @property
    def is_upper_bound(self) -> Array:
        """Where a number is an upper bound, as for a variance that is too small to resolve."""
        return np.asarray(self.kind == UPPER)

    def reshaped(self, shape: tuple[int, ...]) -> "Estimate":
        """Return the same numbers in another shape.

        Args:
            shape: The new shape, as NumPy takes it.

        Returns:
            An `Estimate` in which each number keeps its error and kind.

        Raises:
            ValueError: If the shape holds another count of numbers.
        """
        return self._rearranged(lambda array: array.reshape(shape))

    def zeroed(self, where: Array) -> "Estimate":
        """Return the numbers with some replaced by an exact 0.

        Args:
            where: A Boolean array, true for the numbers to replace.

        Returns:
            A new `Estimate` with the same shots, circuits and method.
        """
        return replace(
            self,
            value=np.where(where, 0.0, self.value),
            std_error=np.where(where, 0.0, self.std_error),
            kind=np.where(where, EXACT, self.kind),
        )

    def __getitem__(self, place: Any) -> "Estimate":
        return self._rearranged(lambda array: array[place])

    def _rearranged(self, move: Callable[[Array], Array]) -> "Estimate":
        kind = move(np.asarray(self.kind))
        value, std_error = move(self.value), move(self.std_error)
        return Estimate(value, std_error, self.shots, self.circuits, kind, self.method)

    def __str__(self) -> str:
        if self.value.ndim:
            return repr(self)
        if self.is_exact:
            return f"{self.value:.6g} (exact)"
        if str(self.kind) in _SIGNS:
            bound = rounded_outwards(self.value.item(), 2, is_lower=str(self.kind) == LOWER)
            return f"{_SIGNS[str(self.kind)]} {bound:.2g} ({self.kind})"
        return f"{with_error(self.value.item(), self.std_error.item())} (estimate)"

    def __repr__(self) -> str:
        text = np.array2string(self.value, precision=6, threshold=12, separator=", ")
        if self.is_exact.all():
            notes = [EXACT]
        else:
            errors = np.array2string(self.std_error, precision=4, threshold=12, separator=", ")
            text += f" ± {errors}"
            bounds = {kind: np.count_nonzero(self.kind == kind) for kind in _SIGNS}
            notes = [f"{count} {kind}(s)" for kind, count in bounds.items() if count]
        if self.shots:
            notes.append(f"{self.shots:,} shots")
        if self.method:
            notes.append(f"by {self.method}")
        return f"Estimate({', '.join([text, *notes])})"


def _spread(kind: Array | str, shape: tuple[int, ...]) -> Array:
    """Return a read-only kind for each number. Broadcasting takes as long as a small circuit."""
    if isinstance(kind, str):
        return _one_kind(kind, shape)
    is_ready = isinstance(kind, np.ndarray) and kind.shape == shape and not kind.flags.writeable
    return kind if is_ready else np.broadcast_to(kind, shape)


@lru_cache
def _one_kind(kind: str, shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(kind, shape)
