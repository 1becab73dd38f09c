"""A sum as a table, with a Pauli string and its coefficient in each row."""

import csv
import re
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

from qiskit_liegen.operators.text.expressions import (
    DECIMAL,
    ELIDED,
    ParsedSum,
    check_term_count,
    parse_sum,
)
from qiskit_liegen.support.errors import InputError

_STRING = re.compile(r"\[?(?:[ixyz]++|(?:[ixyz]_?[0-9]++[ *@]*+)++)\]?|\[\]", re.I | re.ASCII)
_NUMBER = re.compile(rf"\(?[+-]?{DECIMAL}(?:j|\s*+[+-]\s*+{DECIMAL}j)?\)?", re.I | re.ASCII)
_PAULI_WORD = re.compile(r"(?:pauli)?[ixyz][ixyz0-9_]*+|identity", re.I)
_SPACE_IN_COMPLEX = re.compile(rf"(?<=[0-9.]) ++(?=[+-]{DECIMAL}j\)?$)")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_SEPARATORS = (";", "\t", ",", ":", " ")
_MAX_HEADING_LINES = 5
_MAX_CELL = csv.field_size_limit()

_Cells: TypeAlias = dict[int, list[str]]
"""Each row's cells, by the number of its line."""


def table_terms(lines: dict[int, str]) -> list[tuple[str, ParsedSum]] | None:
    """Return the named terms of a table, or None if the numbered lines are no table."""
    lines = {number: line for number, line in lines.items() if line.strip(" \t,;")}
    for separator in _SEPARATORS:
        start = _first_row(lines, separator)
        if start is None:
            continue
        check_term_count(len(lines) - _MAX_HEADING_LINES, "The table")
        rows = {number: _cells(line, separator) for number, line in lines.items()}
        headings = [rows.pop(number) for number in lines if number < start]
        if not headings and _is_text(rows, separator):
            return None
        if separator == " " and _is_sum_under_a_name(rows):
            return None
        if headings:
            rows = _two_columns(rows, headings[-1])
        return [
            (f"Line {n}", _row_term(cells, separator, f"Line {n}")) for n, cells in rows.items()
        ]
    return None


def term(label: str, coefficient: complex, name: str) -> ParsedSum:
    """Return a label, such as "ZZ" or "Z0 Z1", times a number. An empty one is the identity."""
    parsed = parse_sum(label.strip() or "I", name)
    terms = [(string, coefficient * factor) for string, factor in parsed.terms]
    return replace(parsed, terms=terms, has_number=True)


def written_number(text: str) -> complex | None:
    """Return a real or complex number as Python or NumPy prints it, or None for other text."""
    if not _NUMBER.fullmatch(text.strip()):
        return None
    return complex("".join(text.split()).strip("()"))


def _first_row(lines: dict[int, str], separator: str) -> int | None:
    """Return the first line with a string and a number, if only headings are above it."""
    is_under_header = False
    for number, line in islice(lines.items(), _MAX_HEADING_LINES + 1):
        cells = _cells(line, separator)
        if any(_is_unbalanced(cell) for cell in cells):  # A print, cut inside its brackets.
            return None
        if any(map(_STRING.fullmatch, cells)) and any(map(_is_number, cells)):
            return number
        if not _is_heading(line, cells):
            # A bad first row then gets a table's message.
            return number if is_under_header and separator in line else None
        is_under_header = len(cells) > 1 and separator in ",;"
    return None


def _is_unbalanced(cell: str) -> bool:
    return sum(map(cell.count, "([{")) != sum(map(cell.count, ")]}"))


def _is_heading(line: str, cells: list[str]) -> bool:
    """Return whether a line is a title or a header. A term, even a mistyped one, is neither."""
    words = re.findall(r"[^\W\d]\w*", line)
    opens_as_a_term = re.match(r"\s*[-+(\[{.0-9]", line)
    has_a_pauli = any(map(_PAULI_WORD.fullmatch, words))
    return has_prose(line) and not (opens_as_a_term or has_a_pauli or any(map(_is_number, cells)))


def has_prose(text: str) -> bool:
    """Return whether some word has two letters that are no Paulis. One may be a slip."""
    return any(len(re.findall(r"[^\W\d_ixyz]", word)) > 1 for word in text.lower().split())


def _cells(line: str, separator: str) -> list[str]:
    if len(line) > _MAX_CELL:
        return [line]
    if separator == " ":
        line = _SPACE_IN_COMPLEX.sub("", line.strip())
        is_number_first = _is_number(line.split()[0])
        cells = line.split(None, 1) if is_number_first else line.rsplit(None, 1)
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip().strip("'\"“”‘’") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace(",", ".")))


def _is_text(rows: _Cells, separator: str) -> bool:
    """Return whether rows without a header are Pauli sums, which only look like a table."""
    start, first = next(iter(rows.items()))
    if separator in ",;":
        return False
    if _is_number(first[0]):  # As in "0.5 XX", or in "1: XX", which numbers a line.
        return separator != "\t" or not any("," in cell for row in rows.values() for cell in row)
    if separator != " ":
        return False
    if all(len(row[0]) == 1 and row[-1].isdigit() for row in rows.values() if row):
        return True  # "Z 0" is more likely a mistyped Z0 than nothing.
    pairs = [row for row in rows.values() if len(row) == 2 and _STRING.fullmatch(row[0])]
    numbers = [number for _, number in pairs if _is_number(number)]
    if any(number[0] not in "+-" for number in numbers):
        return False
    if len(rows) == 1:
        label, number = first
        raise InputError(
            f"Line {start} could be a product or a sum; write '{number:.30} * {label:.40}' or "
            f"'{label:.40} {number[0]} {number[1:]:.30}'."
        )
    return len(numbers) < len(rows)


def _is_sum_under_a_name(rows: _Cells) -> bool:
    """Return whether a first row such as "0.5 XX" is followed by others such as "+ 0.3 ZZ"."""
    is_number_first = [_is_number(cells[0]) for cells in rows.values()]
    return is_number_first[0] and not all(is_number_first)


def _two_columns(rows: _Cells, header: list[str]) -> _Cells:
    """Drop the rows' labels and columns of notes, and join a real and an imaginary column."""
    if len(header) > 2 and not header[0]:  # pandas and R write them under an empty name.
        rows = {number: cells[1:] for number, cells in rows.items()}
    filled = {k for cells in rows.values() for k, cell in enumerate(cells) if not _is_note(cell)}
    if len(header) > 2 and len(filled) == 2:
        rows = {n: [c for k, c in enumerate(cells) if k in filled] for n, cells in rows.items()}
    if [name.lower() for name in header[-2:]] in (["re", "im"], ["real", "imag"]):
        rows = {number: _with_one_number(cells) for number, cells in rows.items()}
    return rows


def _is_note(cell: str) -> bool:
    return not cell or (has_prose(cell) and not _is_number(cell))


def _with_one_number(cells: list[str]) -> list[str]:
    if len(cells) != 3:
        return cells
    label, real, imaginary = cells
    return [label, f"{real}+{imaginary}j".replace("+-", "-")]


def _row_term(cells: list[str], separator: str, name: str) -> ParsedSum:
    if any("..." in cell or "…" in cell for cell in cells):
        raise InputError(f"{name} is not a term: {ELIDED}.")
    if len(cells) != 2:
        raise InputError(
            f"{name} has {len(cells)} column(s); each row of a table needs just a Pauli string "
            "and its coefficient, with a decimal point unless semicolons separate them."
        )
    label, number = reversed(cells) if _is_number(cells[0]) else cells
    if separator != ";" and _THOUSANDS.fullmatch(number):
        raise InputError(f"{name} has {number}, whose comma is ambiguous; write a decimal point.")
    if separator != " " and number.startswith("(") and "j" not in number.lower():
        raise InputError(
            f"{name} has {number:.40}, which a spreadsheet writes for a negative number; "
            "write it without brackets, and with its sign."
        )
    coefficient = written_number(number.replace(",", "."))
    if coefficient is None:
        raise InputError(f"{name} has the coefficient {number!r:.40}, which is no number.")
    if not label:
        raise InputError(f"{name} has no Pauli string; write I for a constant.")
    return term(label, coefficient, name)
