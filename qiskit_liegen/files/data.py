"""Files of numbers that users write: data, or starts, with one row a line."""

import io
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qiskit_liegen.files.csv_rows import CsvRows, read_rows
from qiskit_liegen.files.text import decoded, read_bytes
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?")
_MULTIPLE_OF_PI = re.compile(r"[-+*/.\d ]*+(np\.|math\.)?(pi|π)([*/ ][*/.\d ]*+)?", re.I)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.I)
_MISSING = {"", "nan", "na", "n/a", "null", "none", "inf", "-inf"}


@dataclass(frozen=True, eq=False)
class NamedColumns:
    """Cells under a header. As for a DataFrame, `table[name]` is a column.

    A column becomes numbers only when it is asked for, so the others may hold anything.
    """

    columns: list[str]
    rows: dict[int, list[str]]
    delimiter: str
    path: Path

    def __getitem__(self, name: str) -> Array:
        if self.columns.count(name) > 1:
            raise InputError(f"{self.path} has two columns named {name!r:.40}; rename one.")
        return self._numbers(self.columns.index(name))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array([self._numbers(place) for place in range(len(self.columns))], dtype).T

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """1,234 could be a thousand and more, unless semicolons or other cells show otherwise."""
        cells = (cell for row in self.rows.values() for cell in row if "," in cell)
        return any(
            self.delimiter == ";" or not _THOUSANDS.fullmatch(cell)
            for cell in filter(_is_number, cells)
        )

    def _numbers(self, place: int) -> Array:
        cells = {line: row[place] for line, row in self.rows.items()}
        for line, cell in cells.items():
            if not _is_number(cell):
                is_missing = cell.lower() in _MISSING
                problem = "a missing value" if is_missing else f"{cell!r:.40}, which is no number"
                raise InputError(f"{self.path}: line {line} has {problem}.")
            if ("." if self._has_decimal_commas else ",") in cell:
                raise InputError(
                    f"{self.path}: line {line} has {cell!r:.40}, whose mark could be a decimal one "
                    "or separate thousands; write every number with only a decimal point."
                )
        return np.array([float(cell.replace(",", ".")) for cell in cells.values()])


def load_numbers(path: Path) -> Array | NamedColumns:
    """Return the numbers in a `.npy` file, or in a text table with or without a header."""
    content = read_bytes(path)
    if path.suffix.lower() == ".npy":
        return load_array(content, str(path))
    table = read_rows(decoded(content, str(path)).replace("−", "-"), str(path))
    rows = dict(table.rows)
    header = None
    if rows:
        first = min(rows)
        header = rows.pop(first) if _is_header(rows[first]) else _header_in_comments(table, path)
    if not rows:
        raise InputError(f"{path} holds no numbers.")
    _check_ends(rows, path, has_header=header is not None)
    if header is None:
        return np.asarray(NamedColumns([""] * len(rows[first]), rows, table.delimiter, path))
    if not header[0]:  # pandas and R write the rows' labels under an empty name.
        header, rows = header[1:], {line: row[1:] for line, row in rows.items()}
    return NamedColumns(header, rows, table.delimiter, path)


def load_array(content: bytes, name: str) -> Array:
    """Return the array in a `.npy` file."""
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(f"{name} cannot be read as a NumPy array: {error}.") from None


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace(",", ".")))


def _is_header(cells: list[str]) -> bool:
    """Return whether cells are names. Beside a number, a word is a slip in a row of data."""
    has_a_name = any(cell[:1].isidentifier() and cell.lower() not in _MISSING for cell in cells)
    return has_a_name and not any(_is_number(c) or _MULTIPLE_OF_PI.fullmatch(c) for c in cells)


def _header_in_comments(table: CsvRows, path: Path) -> list[str] | None:
    """Return the comment above the rows that has a name for each column, as `savetxt` writes."""
    first = min(table.rows)
    headers = {}
    for line, comment in table.comments.items():
        text = re.sub(r"^\s*\w+:", "", comment)  # As in "columns: a b".
        cells = re.split("[,;\t]", text.strip()) if re.search("[,;\t]", text) else text.split()
        names = [cell.strip(' "') for cell in cells]
        if line < first and len(names) == len(table.rows[first]) > 1 and _is_header(names):
            headers[line] = names
    if len(headers) > 1:
        raise InputError(
            f"{path}: lines {min(headers)} and {max(headers)} could both name the columns; take "
            "the # off the one that does, or remove both."
        )
    return next(iter(headers.values()), None)


def _check_ends(rows: dict[int, list[str]], path: Path, *, has_header: bool) -> None:
    """Refuse a first or a last row of numbers that may be no data."""
    first, *others = rows.values()
    # A DataFrame without names writes the header 0, 1, 2, …
    is_counting = len(first) > 1 and first == [str(k) for k in range(len(first))]
    if is_counting and not has_header and not any(all(map(str.isdecimal, row)) for row in others):
        raise InputError(
            f"{path}: line {min(rows)} could be a row or the columns' numbers; give the file a "
            "header with names."
        )
    label = rows[max(rows)][0]
    if _SUMMARY.fullmatch(label) and [row[0] for row in rows.values()].count(label) == 1:
        raise InputError(
            f"{path}: line {max(rows)} is labelled {label!r}, so it seems to sum up the others; "
            "remove it, or give it another label."
        )
