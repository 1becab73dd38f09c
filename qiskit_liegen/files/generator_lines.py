"""A text of generators: one Pauli sum a line, a printed list of them, or one Hamiltonian."""

from itertools import pairwise
from typing import Any, Literal, TypeAlias

from qiskit_liegen.operators.convert import as_generators
from qiskit_liegen.operators.pauli.strings import IDENTITY
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.operators.text.expressions import ParsedSum, added
from qiskit_liegen.operators.text.statements import Statement, numbered_lines, statements
from qiskit_liegen.operators.text.sums import sum_of
from qiskit_liegen.operators.text.tables import table_terms
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_GENERATORS

Lines: TypeAlias = Literal["sum", "generators"]

ONE_SUM = "as one sum"
_CHOICE = 'lines="sum" to add up all the lines, or lines="generators" to take each as a generator'


def generators_from_lines(text: str, lines: str | None = None) -> tuple[list[PauliSum], str]:
    """Return the generators, and how the text was read, in words for a report."""
    numbered = numbered_lines(text)
    if not numbered:
        raise InputError("There are no generators; write one Pauli sum a line, such as Z0 Z1 - X2.")
    if rows := table_terms(numbered):
        return _from_terms(rows, lines)
    found = statements(numbered)
    if len(found) == 1 and found[0].terms:
        return _from_terms([(f"Term {k}", t) for k, t in enumerate(found[0].terms, 1)], lines)
    if lines == "sum":
        return _converted([("The sum", sum_of(found))]), ONE_SUM
    if lines is None:
        _refuse_a_hamiltonian(found)
        _refuse_a_continued_sum(found)
    parts = [(statement.name, part) for statement in found for part in statement.operators]
    for name, part in parts:
        if part.is_number:
            raise InputError(f"{name} is not a Pauli sum: it names no Pauli operator.")
    if len(parts) == 1:
        return _converted(parts), ONE_SUM
    unit = "line" if len(parts) == len(found) else "item"
    return _converted(parts), f"with each {unit} as a generator"


def _from_terms(
    terms: list[tuple[str, ParsedSum]], lines: str | None
) -> tuple[list[PauliSum], str]:
    if lines == "generators":
        return _converted(terms), "with each term as a generator"
    return _converted([("The sum", added(terms))]), ONE_SUM


def _converted(parts: list[tuple[str, ParsedSum]]) -> list[PauliSum]:
    if len(parts) > MAX_GENERATORS:
        raise LimitError(f"There are over {MAX_GENERATORS:,} generators.")
    sums: list[Any] = [part for _, part in parts]
    return as_generators(sums, names=[name for name, _ in parts])


def _refuse_a_hamiltonian(found: list[Statement]) -> None:
    """Refuse lines that are all weighted terms, if one shows that they may be meant as a sum."""
    if len(found) < 2 or not all(map(_is_weighted_term, found)):
        return
    for statement in found:
        if statement.operators[0].terms[0][0] == IDENTITY:
            sign = "is a multiple of the identity"
        elif statement is not found[0] and statement.opens_with_spaced_sign:
            sign = "begins with a sign"
        else:
            continue
        raise InputError(
            f"{statement.name} {sign}, and every line is one term, so this could be one "
            f"Hamiltonian or {len(found):,} generators. Use {_CHOICE}."
        )


def _is_weighted_term(statement: Statement) -> bool:
    first, *others = statement.operators
    return not others and first.has_number and len(first.terms) == 1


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
