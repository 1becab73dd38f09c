"""Pauli sums on several lines: where each ends, and how they add up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from qiskit_liegen.operators.text.expressions import (
    NUMBER,
    PAULI_STRING,
    TYPOGRAPHY,
    ParsedSum,
    added,
    check_term_count,
    parse_sum,
)
from qiskit_liegen.support.errors import InputError, LiegenError

_NAME = re.compile(r"\w++[ \t]*+[=:]")
_OLD_PENNYLANE_TERM = re.compile(r"\+ \([^()]*+\) \[")
_NOT_ON_QUBITS = re.compile(r"\s*((?:Fermion|Boson|Quad|Majorana|Fermionic)Op(?:erator)?)\b")
_ROW_OR_SUM = re.compile(rf"({PAULI_STRING})\s*+(?<=\s)(?=[+-])({NUMBER})", re.IGNORECASE)
_FACTORS_WITH_COMMAS = re.compile(
    r"(?:[-+ ]*+[.0-9][-+.0-9ej]*+|[-+ ]*+\([-+.0-9ej ]++\))[\s*]++"
    r"[\[(]?[ixyz][0-9]++(?:\s*+,\s*+[ixyz][0-9]++)++[\])]?",
    re.IGNORECASE,
)
"""One term, as in 0.5 X0, Y1. Without the coefficient it could as well be a list."""


@dataclass(frozen=True)
class Statement:
    """A line of text, with the lines that continue it.

    Attributes:
        name: What an error message calls it, such as "Line 3".
        text: Its lines, without any name or quotes.
        is_named: Whether it had a name such as `H1 =`.
        indent: The number of spaces before it.
        operator: The Pauli sum, or the plain number, that it is.
    """

    name: str
    text: str
    is_named: bool
    indent: int
    operator: ParsedSum

    @property
    def opens_with_spaced_sign(self) -> bool:
        """Whether it begins as "- 0.5 X0" does, which is how people continue a sum."""
        return bool(re.match(r"[+-]\s", self.text))


def inline_sum(text: str, name: str) -> ParsedSum:
    """Parse a Pauli sum that is passed as a string. Several lines add up, as they do in a file.

    `name` is what an error message calls the sum, such as "The observable".
    """
    if "\n" not in text.strip():
        return parse_sum(text.strip(), name)
    try:
        return sum_of_lines(numbered_lines(text))
    except LiegenError as error:
        raise type(error)(f"{name}: {error}") from None


def numbered_lines(text: str) -> dict[int, str]:
    """Return the lines by their numbers, from 1, without comments and blank lines."""
    lines = {}
    for number, whole in enumerate(re.split(r"\r\n?|\n", text.translate(TYPOGRAPHY)), 1):
        line = whole.partition("#")[0].rstrip()
        if kind := _NOT_ON_QUBITS.match(line):
            raise InputError(
                f"Line {number} begins a {kind[1]}, which is no Pauli sum; map it to qubits "
                "first, as jordan_wigner does."
            )
        if line:
            lines[number] = line
    return lines


def statements(lines: dict[int, str]) -> list[Statement]:
    """Parse numbered lines. A statement goes on after a sign, and inside brackets."""
    found = []
    count = 0
    for start, whole in joined_lines(lines):
        line, text = unwrapped(start, whole)
        is_named = bool(_NAME.match(whole.lstrip()))
        indent = len(whole) - len(whole.lstrip())
        found.append(Statement(f"Line {line}", text, is_named, indent, _parsed(line, text)))
        count += len(found[-1].operator.terms)
        check_term_count(count, "The text")
    return found


def unwrapped(line: int, text: str) -> tuple[int, str]:
    """Strip what people bring along from code: `H1 =`, quotes and a final comma.

    Takes and returns the number of the text's first line, which a name alone on it moves.
    """
    text = text.lstrip()
    if own_name := _NAME.match(text):
        text = text[own_name.end() :]
        line += text[: len(text) - len(text.lstrip())].count("\n")
    return line, text.rstrip(",; \t").strip().strip("\"'")


def sum_of_lines(lines: dict[int, str]) -> ParsedSum:
    """Add up numbered lines that must be one operator, so that at most one has a name."""
    found = statements(lines)
    if not found:
        raise InputError("There are no terms; write a Pauli sum, such as Z0 Z1 - 2 X3.")
    named = [statement for statement in found if statement.is_named]
    if len(named) > 1:
        raise InputError(
            f"{named[1].name} names a second operator where one sum is needed; keep one, or "
            "remove the names to add them up."
        )
    return sum_of(found)


def sum_of(found: list[Statement]) -> ParsedSum:
    """Add up statements. A lone number is refused if it could be its neighbour's coefficient."""
    for first, second in pairwise(found):
        is_added = second.opens_with_spaced_sign or second.text.startswith("+")
        for number, neighbour in ((first, second), (second, first)):
            could_be_a_factor = not (is_added or neighbour.operator.has_number)
            if number.operator.is_number and (could_be_a_factor or number.is_named):
                raise InputError(
                    f"{number.name} is a lone number, which may not be a term; put a coefficient "
                    "on its string's line, and write a constant as a multiple of I."
                )
    if all(statement.operator.is_number for statement in found):
        raise InputError(f"{found[0].name} is not a Pauli sum: it names no Pauli operator.")
    return added([(statement.name, statement.operator) for statement in found])


def joined_lines(lines: dict[int, str]) -> Iterator[tuple[int, str]]:
    """Yield each statement's line number and its unparsed text, which keeps its line breaks."""
    parts: list[str] = []
    start = previous = depth = 0
    for number, line in lines.items():
        if parts and (depth > 0 or _goes_on(parts[-1], line.lstrip())):
            parts.append("\n" * (number - previous) + line)
        else:
            if parts:
                yield start, "".join(parts)
            parts = [line]
            start = number
            depth = 0
        previous = number
        depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
    if parts:
        yield start, "".join(parts)


def _goes_on(last: str, line: str) -> bool:
    return (
        last.endswith(tuple("+-*/@⊗=:"))
        or line.startswith(tuple("*/@⊗"))
        or bool(_OLD_PENNYLANE_TERM.match(line))
    )


def _parsed(line: int, text: str) -> ParsedSum:
    if row := _ROW_OR_SUM.fullmatch(text):  # In a table, "ZZ -1" is −ZZ.
        label, number = row[1].strip(), row[2]
        raise InputError(
            f"Line {line} could be a product or a sum; write '{number:.30} * {label:.40}' or "
            f"'{label:.40} {number[0]} {number[1:]:.30}'."
        )
    if _FACTORS_WITH_COMMAS.fullmatch(text):
        text = text.replace(",", " ")
    return parse_sum(text, f"Line {line}", line=line, may_be_number=True)
