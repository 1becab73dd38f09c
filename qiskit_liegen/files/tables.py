"""The one reader of text tables, for data and for operators: their cells, header and numbers."""

import csv
import re
from dataclasses import dataclass, replace
from functools import cached_property

from qiskit_liegen.operators.text.expressions import written_number
from qiskit_liegen.support.errors import InputError

_DELIMITERS = ";\t, "
"""In the order in which they are tried, since a table with semicolons may have decimal commas."""

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MULTIPLE_OF_PI = re.compile(r"[-+*/.\d ]*+(np\.|math\.)?(pi|π)([*/ ][*/.\d ]*+)?", re.I)
_MISSING = {"", "nan", "na", "n/a", "null", "none", "inf", "-inf"}


@dataclass(frozen=True)
class Table:
    """The cells of a text table.

    Attributes:
        rows: Each row's cells, by the number of its line.
        delimiter: What separates the cells.
    """

    rows: dict[int, list[str]]
    delimiter: str

    def under(self, header: list[str]) -> tuple[list[str], "Table"]:
        """Return the names and the rows, without the index column that pandas and R add."""
        if header[0]:
            return header, self
        return header[1:], replace(self, rows={n: row[1:] for n, row in self.rows.items()})

    def number(self, line: int, cell: str) -> complex:
        """Return the number in a cell of this line, and refuse one that is missing or ambiguous."""
        value = written_number(cell.replace(",", "."))
        if value is None:
            is_missing = cell.lower() in _MISSING
            problem = "a missing value" if is_missing else f"{cell!r:.40}, which is no number"
            raise InputError(f"Line {line} has {problem}.")
        if ("." if self._has_decimal_commas else ",") in cell:
            raise InputError(
                f"Line {line} has {cell!r:.40}, whose mark could be a decimal one or separate "
                "thousands; write every number with only a decimal point."
            )
        if cell.startswith("(") and "j" not in cell.lower():
            raise InputError(
                f"Line {line} has {cell:.40}, which a spreadsheet writes for a negative number; "
                "write it without brackets, and with its sign."
            )
        return value

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """1,234 could be a thousand and more, unless semicolons or other cells show otherwise."""
        cells = (cell for row in self.rows.values() for cell in row if "," in cell)
        return any(
            self.delimiter == ";" or not _THOUSANDS.fullmatch(cell)
            for cell in filter(is_number, cells)
        )


def read_table(lines: dict[int, str]) -> Table:
    """Split numbered lines into cells, leaving out empty rows and empty last columns."""
    lines = {number: line for number, line in lines.items() if line.strip(_DELIMITERS)}
    delimiter = _delimiter(lines)
    rows = _split(lines, delimiter)
    filled = (place for row in rows.values() for place, cell in enumerate(row) if cell)
    width = 1 + max(filled, default=0)
    return Table({number: row[:width] for number, row in rows.items()}, delimiter)


def is_number(cell: str) -> bool:
    """Return whether a cell is a real or complex number, with a decimal point or comma."""
    return written_number(cell.replace(",", ".")) is not None


def is_header(cells: list[str]) -> bool:
    """Return whether cells are column names. Beside a number, a word is a typo in a row of data."""
    has_a_name = any(cell[:1].isidentifier() and cell.lower() not in _MISSING for cell in cells)
    return has_a_name and not any(is_number(c) or _MULTIPLE_OF_PI.fullmatch(c) for c in cells)


def _delimiter(lines: dict[int, str]) -> str:
    """Return the first mark that splits both of the last two lines. Names may hold any mark."""
    *before, last = list(lines.items())[-2:] or [(0, "")]
    for sample in (dict([*before, last]), dict([last])):
        for mark in _DELIMITERS:
            if all(len(row) > 1 for row in _split(sample, mark).values()):
                return mark
    return ","


def _split(lines: dict[int, str], delimiter: str) -> dict[int, list[str]]:
    numbers = list(lines)
    texts = (" ".join(line.split()) if delimiter == " " else line for line in lines.values())
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            rows[numbers[reader.line_num - 1]] = [cell.strip() for cell in row]
    except csv.Error as error:
        line = numbers[reader.line_num - 1]
        raise InputError(f"Line {line} is not a row of a table ({error}).") from None
    return rows
