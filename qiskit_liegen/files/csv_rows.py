"""Splitting a text table into cells, whatever the cells then stand for."""

import csv
import re
from dataclasses import dataclass

from qiskit_liegen.support.errors import InputError

_DELIMITERS = ";\t, "
"""In the order in which they are tried, since a table with semicolons may have decimal commas."""

_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A|#)")
"""A spreadsheet's errors, such as #DIV/0!, begin as a comment does."""


@dataclass(frozen=True)
class CsvRows:
    """A text table.

    Attributes:
        rows: Each row's cells, by the number of its line. All rows have the same length.
        comments: The text after the # of each comment, by the number of its line.
        delimiter: What separates the cells.
    """

    rows: dict[int, list[str]]
    comments: dict[int, str]
    delimiter: str


def read_rows(text: str, name: str) -> CsvRows:
    """Return the cells of a table, without its empty lines and its empty last columns."""
    lines = dict(enumerate(text.split("\n"), 1))
    comments = {n: line.split("#", 1)[1] for n, line in lines.items() if _COMMENT.match(line)}
    lines = {n: line for n, line in lines.items() if n not in comments and line.strip(_DELIMITERS)}
    delimiter = _delimiter(lines, name)
    rows = _split(lines, delimiter, name)
    filled = (place for row in rows.values() for place, cell in enumerate(row) if cell)
    width = 1 + max(filled, default=0)
    rows = {number: row[:width] for number, row in rows.items()}
    first = min(rows, default=0)
    for number, row in rows.items():
        if len(row) != len(rows[first]):
            raise InputError(
                f"{name}: line {first} has {len(rows[first])} column(s), and line {number} has "
                f"{len(row)}. The file must be one table, with at most one line of names above it."
            )
    return CsvRows(rows, comments, delimiter)


def _delimiter(lines: dict[int, str], name: str) -> str:
    """Return the first mark that splits both of the last two lines. Names may hold any mark."""
    *before, last = list(lines.items())[-2:] or [(0, "")]
    for sample in (dict([*before, last]), dict([last])):
        for mark in _DELIMITERS:
            if all(len(row) > 1 for row in _split(sample, mark, name).values()):
                return mark
    return ","


def _split(lines: dict[int, str], delimiter: str, name: str) -> dict[int, list[str]]:
    numbers = list(lines)
    texts = (" ".join(line.split()) if delimiter == " " else line for line in lines.values())
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            rows[numbers[reader.line_num - 1]] = [cell.strip() for cell in row]
    except csv.Error as error:
        line = numbers[reader.line_num - 1]
        raise InputError(f"{name}: line {line} is not a row of a table ({error}).") from None
    return rows
