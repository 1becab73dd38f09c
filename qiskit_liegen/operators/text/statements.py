"""A text of operators, cut into statements: lines, with those that continue them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from qiskit_liegen.operators.text.expressions import (
    TYPOGRAPHY,
    ParsedSum,
    added,
    check_term_count,
    parse_sum,
)
from qiskit_liegen.operators.text.literals import is_literal, literal_operators
from qiskit_liegen.support.errors import InputError

_NAME = re.compile(r"\w++[ \t]*+[=:]")
_OLD_PENNYLANE_TERM = re.compile(r"\+ \([^()]*+\) \[")
_NOT_ON_QUBITS = re.compile(r"\s*((?:Fermion|Boson|Quad|Majorana|Fermionic)Op(?:erator)?)\b")
_STRAIGHT_QUOTES = str.maketrans("“”‘’", "\"\"''")
_FACTORS_WITH_COMMAS = re.compile(
    r"(?:[-+ ]*+[.0-9][-+.0-9ej]*+|[-+ ]*+\([-+.0-9ej ]++\))[\s*]++"
    r"[\[(]?[ixyz][0-9]++(?:\s*+,\s*+[ixyz][0-9]++)++[\])]?",
    re.IGNORECASE,
)
"""One term, as in 0.5 X0, Y1. Without the coefficient it could as well be a list."""

_PUNCTUATION = re.compile(r"[()\[\],]")


@dataclass(frozen=True)
class Statement:
    """One operator, or one list of them.

    Attributes:
        line: The number of its first line.
        text: Its lines, without what people bring along from code: `H1 =`, quotes, a final comma.
        is_named: Whether it had such a name.
        indent: The spaces before it.
        operators: What it lists, or the one operator that it is.
        terms: The terms of a sum that is JSON or a printed object, and otherwise None.
    """

    line: int
    text: str
    is_named: bool
    indent: int
    operators: list[ParsedSum]
    terms: list[ParsedSum] | None = None

    @property
    def name(self) -> str:
        """The subject of a message."""
        return f"Line {self.line}"

    @cached_property
    def opens_with_spaced_sign(self) -> bool:
        """Whether it begins as "- 0.5 X0" does, which is how people continue a sum."""
        return bool(re.match(r"[+-]\s", self.text))


def numbered_lines(text: str) -> dict[int, str]:
    """Return the lines that hold more than a comment."""
    lines = {}
    for number, whole in enumerate(re.split(r"\r\n?|\n", text.translate(TYPOGRAPHY)), 1):
        line = whole.partition("#")[0].rstrip().translate(_STRAIGHT_QUOTES)
        if kind := _NOT_ON_QUBITS.match(line):
            raise InputError(
                f"Line {number} begins a {kind[1]}, which is no Pauli sum; map it to qubits "
                "first, as jordan_wigner does."
            )
        if line:
            lines[number] = line
    return lines


def statements(lines: dict[int, str]) -> list[Statement]:
    """Return the statements, parsed."""
    found = []
    count = 0
    for line, text in _joined(lines):
        found.append(_parsed(line, text))
        count += sum(len(operator.terms) for operator in found[-1].operators)
        check_term_count(count, "The text")
    return found


def _joined(lines: dict[int, str]) -> Iterator[tuple[int, str]]:
    """Yield each statement's first line and its text, which keeps its line breaks."""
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


def _parsed(line: int, whole: str) -> Statement:
    text = whole.lstrip()
    indent = len(whole) - len(text)
    own_name = _NAME.match(text)
    if own_name:
        text = text[own_name.end() :]
        line += text[: len(text) - len(text.lstrip())].count("\n")
    text = text.rstrip(",; \t").strip().strip("\"'")
    name = f"Line {line}"
    terms = None
    if _FACTORS_WITH_COMMAS.fullmatch(text):
        text = text.replace(",", " ")
    if is_literal(text):
        operators, is_one_sum = literal_operators(text, name, line)
        if is_one_sum:
            terms = operators
            operators = [added((f"Term {k}", term) for k, term in enumerate(terms, 1))]
    elif items := _listed(text):
        operators = [parse_sum(item, f"{name}, item {k}") for k, item in enumerate(items, 1)]
    else:
        operators = [parse_sum(text, name, line=line, may_be_number=True)]
    return Statement(line, text, bool(own_name), indent, operators, terms)


def _listed(text: str) -> list[str]:
    """Return the items of a list such as [X(0) @ X(1), Z(0)], and none for other text."""
    if "," not in text or text[0] + text[-1] not in ("[]", "()"):
        return []
    items = []
    depth = 0
    start = 1
    for mark in _PUNCTUATION.finditer(text, 1, len(text) - 1):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if depth < 0:
            return []
        if mark[0] == "," and depth == 0:
            items.append(text[start : mark.start()])
            check_term_count(len(items), "The list")
            start = mark.end()
    last = text[start:-1]
    return [*items, last] if items and last.strip() else items
