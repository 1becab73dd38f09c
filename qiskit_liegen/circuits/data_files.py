"""Files of numbers that users write: data, or starts, with one row a line."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.user_files import decoded, read_bytes

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A|#)")
"""A spreadsheet's errors, such as #DIV/0!, begin as a comment does."""

_MISSING = {"", "nan", "na", "n/a", "null", "none", "inf", "-inf"}


@dataclass(frozen=True, eq=False)
class NamedColumns:
    """Numbers under a header. Like a DataFrame, it has `columns` and converts to an array."""

    columns: list[str]
    values: Array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)


def load_numbers(path: Path) -> Array | NamedColumns:
    """Return the numbers in a `.npy` file, or in a text table with or without a header."""
    content = read_bytes(path)
    if path.suffix.lower() == ".npy":
        return load_array(content, str(path))
    lines = _cells_by_line(decoded(content, str(path)))
    if not lines:
        raise InputError(f"{path} holds no numbers.")
    first_line, first = next(iter(lines.items()))
    if any(len(cells) != len(first) for cells in lines.values()):
        line, cells = next(item for item in lines.items() if len(item[1]) != len(first))
        raise InputError(
            f"{path}: line {first_line} has {len(first)} column(s), and line {line} has "
            f"{len(cells)}. The file must be one table, with at most one line of names above it."
        )
    has_header = any(map(_is_name, first))
    if has_header:
        del lines[first_line]
    elif _may_be_numbered_columns(list(lines.values())):
        raise InputError(
            f"{path}: line {first_line} could be a row or the columns' numbers; give the file a "
            "header with names."
        )
    rows = [[_number(cell, path, line) for cell in cells] for line, cells in lines.items()]
    values = np.array(rows).reshape(-1, len(first))
    if not has_header:
        return values
    if not first[0]:  # pandas and R write the rows' labels under an empty name.
        return NamedColumns(first[1:], values[:, 1:])
    return NamedColumns(first, values)


def load_array(content: bytes, name: str) -> Array:
    """Return the array in a `.npy` file."""
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(f"{name} cannot be read as a NumPy array: {error}.") from None


def _cells_by_line(text: str) -> dict[int, list[str]]:
    """Split a table at its separator, without comments, empty lines and empty last columns."""
    lines = {
        number: line
        for number, line in enumerate(text.replace("−", "-").split("\n"), 1)
        if line.strip(" \t,;") and not _COMMENT.match(line)
    }
    # A header's names may hold any mark, so the last line decides.
    last = next(reversed(lines.values()), "").strip()
    separator = next((mark for mark in ";\t," if mark in last), None)
    if separator is None and len(last.split()) == 1:
        return {number: [line.strip().strip('"')] for number, line in lines.items()}
    if separator is None:
        return {number: line.split() for number, line in lines.items()}
    _, *below_the_first = lines.values()
    has_decimal_commas = separator == ";" and not any("." in line for line in below_the_first)
    if has_decimal_commas:
        lines = {number: line.replace(",", ".") for number, line in lines.items()}
    rows = {number: _cells(line, separator) for number, line in lines.items()}
    filled = (place for row in rows.values() for place, cell in enumerate(row) if cell)
    width = 1 + max(filled, default=0)
    return {number: row[:width] for number, row in rows.items()}


def _cells(line: str, separator: str) -> list[str]:
    (row,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in row]


def _is_name(cell: str) -> bool:
    return cell[:1].isidentifier() and cell.lower() not in _MISSING


def _may_be_numbered_columns(rows: list[list[str]]) -> bool:
    """A DataFrame without names writes the header 0, 1, 2, …, which looks like a row."""
    is_counting = len(rows[0]) > 1 and rows[0] == [str(k) for k in range(len(rows[0]))]
    return is_counting and not any(all(map(str.isdecimal, row)) for row in rows[1:])


def _number(cell: str, path: Path, line: int) -> float:
    if _NUMBER.fullmatch(cell):
        return float(cell)
    problem = "a missing value" if cell.lower() in _MISSING else f"{cell!r:.40}, which is no number"
    raise InputError(f"{path}: line {line} has {problem}.")
