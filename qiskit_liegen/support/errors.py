"""The errors that the package raises. A message names the cause and what to do."""


class LiegenError(Exception):
    """The base of every error that the package raises.

    Examples:
        >>> try:
        ...     lg.eta("0 X0")
        ... except lg.LiegenError as error:
        ...     print(error)
        η is undefined for the zero generator.
    """


class InputError(LiegenError, ValueError):
    """The input is malformed, or the question has no answer for it.

    It is also a `ValueError`.
    """


class LimitError(LiegenError):
    """The work is past a stated limit.

    The message names the limit. Some, such as `max_dimension`, are arguments that can be raised.
    """


class OutOfTimeError(LimitError):
    """The wall-clock deadline passed before the time budget ran out. A rerun may get further."""


class UnderflowError(LimitError):
    """A result is about 2^`power`, which is too small for a float."""

    def __init__(self, message: str, power: int = 0) -> None:
        super().__init__(message)
        self.power = power


class AtLeastError(LimitError):
    """A closure passed a limit, so its dimension is only bounded.

    Attributes:
        dimension: A lower bound, or 0 if there is none.
        at_most: An upper bound, if there is one.
        reason: The limit that was passed.
    """

    def __init__(
        self, message: str, dimension: int = 1, at_most: int | None = None, reason: str = ""
    ) -> None:
        super().__init__(message)
        self.dimension = dimension
        self.at_most = at_most
        self.reason = reason


class AccuracyError(LiegenError):
    """Floating-point arithmetic cannot settle the answer, so none is given.

    For example, a commutator may be too large for round-off and too small to trust.
    """


class BudgetError(LiegenError):
    """The work would spend more QPU time than the budget allows."""


class BackendError(LiegenError):
    """A backend, a job or the job journal failed."""
