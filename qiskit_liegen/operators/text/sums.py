"""A text that is one Pauli sum, however many lines it has."""

from itertools import pairwise

from qiskit_liegen.operators.text.expressions import ParsedSum, added, parse_sum
from qiskit_liegen.operators.text.statements import Statement, numbered_lines, statements
from qiskit_liegen.operators.text.tables import table_terms
from qiskit_liegen.support.errors import InputError, LiegenError


def inline_sum(text: str, name: str) -> ParsedSum:
    """Return a sum that is given as a string. Several lines mean what they do in a file."""
    if "\n" not in text.strip():
        return parse_sum(text.strip(), name)
    try:
        return sum_from_text(text)
    except LiegenError as error:
        raise type(error)(f"{name}: {error}") from None


def sum_from_text(text: str) -> ParsedSum:
    """Return the sum of a table's rows, or of a text's statements."""
    lines = numbered_lines(text)
    if not lines:
        raise InputError("There are no terms; write a Pauli sum, such as Z0 Z1 - 2 X3.")
    if rows := table_terms(lines):
        return added(rows)
    found = statements(lines)
    for statement in found:
        if len(statement.operators) > 1:
            raise InputError(
                f"{statement.name} lists {len(statement.operators)} operators where one sum is "
                "needed; join them with +, or write one a line."
            )
    named = [statement for statement in found if statement.is_named]
    if len(named) > 1:
        raise InputError(
            f"{named[1].name} names a second operator where one sum is needed; keep one, or "
            "remove the names to add them up."
        )
    return sum_of(found)


def sum_of(found: list[Statement]) -> ParsedSum:
    """Return the sum of all the operators of some statements."""
    for first, second in pairwise(found):
        for number, neighbour in ((first, second), (second, first)):
            could_be_a_factor = not (
                neighbour.operators[0].has_number
                or second.opens_with_spaced_sign
                or second.text.startswith("+")
            )
            if number.operators[0].is_number and (could_be_a_factor or number.is_named):
                raise InputError(
                    f"{number.name} is a lone number, which may not be a term; put a coefficient "
                    "on its string's line, and write a constant as a multiple of I."
                )
    parts = [(statement.name, part) for statement in found for part in statement.operators]
    if all(part.is_number for _, part in parts):
        raise InputError(f"{found[0].name} is not a Pauli sum: it names no Pauli operator.")
    return added(parts)
