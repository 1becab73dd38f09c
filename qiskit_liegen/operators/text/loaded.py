"""Operators that remember what their file said about them."""

import re
from collections.abc import Iterable

from qiskit.quantum_info import SparsePauliOp

_NUMBERING = re.compile(r"((?:\s|#.*\n)*+)(virtual|physical)\s*:", re.IGNORECASE)


class LoadedGenerators(list[SparsePauliOp]):
    """Generators whose `name` gives their file and how it was read, for a report's first line."""

    def __init__(self, generators: Iterable[SparsePauliOp], name: str) -> None:
        super().__init__(generators)
        self.name = name


class LoadedObservable(SparsePauliOp):
    """An observable that fits a circuit as its text would. Arithmetic gives a plain operator.

    Attributes:
        width_is_fixed: False for indexed text, which fits any circuit that is wide enough.
        numbering: "virtual" or "physical", if the file says which qubits it means.
    """

    width_is_fixed: bool = True
    numbering: str | None = None

    def __eq__(self, other: object) -> bool:
        # Qiskit's own comparison demands the very same class.
        return isinstance(other, SparsePauliOp) and SparsePauliOp(self) == SparsePauliOp(other)

    def equiv(self, other: object, atol: float | None = None) -> bool:
        """Return whether two operators are equal once their terms are collected."""
        return bool(SparsePauliOp(self).equiv(other, atol))

    __hash__ = None  # type: ignore[assignment]


def split_numbering(text: str) -> tuple[str | None, str]:
    """Split "virtual:" or "physical:" off the front of an observable's text.

    The word says which qubits of a transpiled circuit the text means. It is None if absent.
    """
    match = _NUMBERING.match(text)
    if match is None:
        return None, text
    return match[2].lower(), match[1] + text[match.end() :]
