"""Work that may be refused, so that one part of a result can be missing and the rest still come."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from qiskit_liegen.support.errors import LiegenError, OutOfTimeError

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Attempt(Generic[T]):
    """A result, or the error that refused it."""

    value: T | None = None
    error: LiegenError | None = None

    def result(self) -> T:
        """Return the result, or raise the error."""
        if self.error is not None:
            raise self.error
        return cast(T, self.value)

    @property
    def is_cut_short(self) -> bool:
        """Whether the clock refused it, so that a quieter machine might not."""
        errors = (self.error, self.error and self.error.__cause__)
        return any(isinstance(error, OutOfTimeError) for error in errors)


CUT_SHORT = "The clock cut this short, so another run may differ; raise max_seconds."


def attempt(work: Callable[[], T], refusal: type[LiegenError] = LiegenError) -> Attempt[T]:
    """Do some work that may be refused, by an error of this kind."""
    try:
        return Attempt(work())
    except refusal as error:
        return Attempt(error=error.with_traceback(None))  # The frames hold large arrays.
