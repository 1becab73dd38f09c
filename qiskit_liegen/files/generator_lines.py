"""The text of an operator file, read as one Pauli sum or as a list of generators."""

from itertools import pairwise
from typing import Any, Literal, TypeAlias

from qiskit_liegen.files.operator_tables import table_terms
from qiskit_liegen.files.printed_operators import printed_operators
from qiskit_liegen.operators.convert import as_generators
from qiskit_liegen.operators.pauli.strings import IDENTITY
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.text.expressions import NamedSums, ParsedSum, added
from qiskit_liegen.operators.text.sums import (
    Statement,
    numbered_lines,
    statements,
    sum_of,
    sum_of_lines,
)
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_GENERATORS

Lines: TypeAlias = Literal["sum", "generators"]

ONE_SUM = "as one sum"
_CHOICE = 'lines="sum" to add up all the lines, or lines="generators" to take each as a generator'


def sum_from_text(text: str) -> ParsedSum:
    """Return the one Pauli sum in a file's text: a table, a printed operator or lines to add up."""
    numbered = numbered_lines(text)
    if terms := table_terms(numbered):
        return added(terms)
    if not (printed := printed_operators(numbered)):
        return sum_of_lines(numbered)
    parts, unit = printed
    if unit == "item" and len(parts) > 1:
        raise InputError(
            f"Line {min(numbered)} lists {len(parts)} operators where one sum is needed; join them "
            "with +, or write one a line."
        )
    return added(parts)


def generators_from_lines(text: str, lines: str | None = None) -> tuple[list[PauliSum], str]:
    """Return the generators in a file's text, and a phrase for the report on how it was read.

    `lines` is as for `load_generators`.
    """
    numbered = numbered_lines(text)
    if not numbered:
        raise InputError("There are no generators; write one Pauli sum a line, such as Z0 Z1 - X2.")
    if terms := table_terms(numbered):
        return _generators(terms, "term", lines)
    if printed := printed_operators(numbered):
        return _generators(*printed, lines)
    found = statements(numbered)
    if lines == "sum":
        return _generators([("The sum", sum_of(found))], "line", lines)
    if lines is None:
        _refuse_a_hamiltonian(found)
        _refuse_a_continued_sum(found)
    return _generators([(own.name, own.operator) for own in found], "line", lines)


def _generators(parts: NamedSums, unit: str, lines: str | None) -> tuple[list[PauliSum], str]:
    """Make generators of terms, lines or items. Only terms add up unless `lines` says otherwise."""
    if lines == "sum" or (lines is None and unit == "term"):
        parts = [("The sum", added(parts))]
    if len(parts) > MAX_GENERATORS:
        raise LimitError(f"There are over {MAX_GENERATORS:,} generators.")
    for name, part in parts:
        if part.is_number:
            raise InputError(f"{name} is not a Pauli sum: it names no Pauli operator.")
    sums: list[Any] = [part for _, part in parts]
    how = ONE_SUM if len(parts) == 1 else f"with each {unit} as a generator"
    return as_generators(sums, names=[name for name, _ in parts]), how


def _refuse_a_hamiltonian(found: list[Statement]) -> None:
    """Refuse lines that are all weighted terms, if one shows that they may be meant as a sum."""
    sums = [statement.operator for statement in found]
    if len(sums) < 2 or not all(part.has_number and len(part.terms) == 1 for part in sums):
        return
    for statement in found:
        if statement.operator.terms[0][0] == IDENTITY:
            sign = "is a multiple of the identity"
        elif statement is not found[0] and statement.opens_with_spaced_sign:
            sign = "begins with a sign"
        else:
            continue
        raise InputError(
            f"{statement.name} {sign}, and every line is one term, so this could be one "
            f"Hamiltonian or {len(found):,} generators. Use {_CHOICE}."
        )


def _refuse_a_continued_sum(found: list[Statement]) -> None:
    for last, statement in pairwise(found):
        is_added = statement.opens_with_spaced_sign and statement.text.startswith("+")
        is_indented = statement.text.startswith(("+", "-")) and statement.indent > last.indent
        if (is_added or is_indented) and not statement.is_named:
            raise InputError(
                f"{statement.name} begins with a sign, so it could be a new generator or more of "
                "the last. To go on with a sum, end the line before it with the sign. Or use "
                f"{_CHOICE}."
            )
