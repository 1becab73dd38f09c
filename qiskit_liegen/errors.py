"""The errors that the package raises. A message names the cause and what to do."""

from numbers import Integral


class LiegenError(Exception):
    """The base of every error that the package raises."""


class InputError(LiegenError, ValueError):
    """The input is malformed, or the question has no answer for it."""


class LimitError(LiegenError):
    """The work is past a stated limit."""


class AtLeastError(LimitError):
    """A closure passed a limit, having reached `dimension`."""

    def __init__(self, message: str, dimension: int = 1) -> None:
        super().__init__(message)
        self.dimension = dimension


class AccuracyError(LiegenError):
    """Floating-point arithmetic cannot settle the answer, so none is given."""


class BudgetError(LiegenError):
    """The work would spend more QPU time than the budget allows."""


class BackendError(LiegenError):
    """A backend, a job or the job journal failed."""


def whole_number(name: str, value: object, *, least: int = 1) -> int:
    """Return `value` as an int, or refuse it by name. Whole floats such as 1e4 count."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
