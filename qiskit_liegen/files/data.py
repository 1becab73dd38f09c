"""Files of numbers that users write: data or initial parameters, with one row a line."""

import io
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qiskit_liegen.files.tables import Table, is_header, read_table
from qiskit_liegen.files.text import decoded, naming, read_bytes
from qiskit_liegen.support.arguments import Array
from qiskit_liegen.support.errors import InputError

_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A|#)")
"""A spreadsheet's errors, such as #DIV/0!, begin as a comment does."""

_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.I)


@dataclass(frozen=True, eq=False)
class NamedColumns:
    """Cells under a header. As for a DataFrame, `table[name]` is a column.

    A column becomes numbers only when it is asked for, so the others may hold anything.
    """

    columns: list[str]
    table: Table
    path: Path

    def __getitem__(self, name: str) -> Array:
        if self.columns.count(name) > 1:
            raise InputError(f"{self.path} has two columns named {name!r:.40}; rename one.")
        return self._numbers(self.columns.index(name))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array([self._numbers(place) for place in range(len(self.columns))], dtype).T

    def _numbers(self, place: int) -> Array:
        numbers = []
        with naming(self.path):
            for line, row in self.table.rows.items():
                number = self.table.number(line, row[place])
                if number.imag:
                    raise InputError(f"Line {line} has {row[place]!r:.40}, which is not real.")
                numbers.append(number.real)
        return np.array(numbers)


def load_numbers(path: Path) -> Array | NamedColumns:
    """Return the numbers in a `.npy` file or a text table: an array, or columns under a header."""
    content = read_bytes(path)
    if path.suffix.lower() == ".npy":
        return load_array(content, str(path))
    lines = dict(enumerate(decoded(content, str(path)).replace("−", "-").split("\n"), 1))
    comments = {n: line.split("#", 1)[1] for n, line in lines.items() if _COMMENT.match(line)}
    with naming(path):
        table = read_table({n: line for n, line in lines.items() if n not in comments})
        _check_widths(table)
        rows = dict(table.rows)
        first = min(rows, default=0)
        has_header = bool(rows) and is_header(rows[first])
        header = rows.pop(first) if has_header else None
        if not rows:
            raise InputError("It holds no numbers.")
        header = header or _header_in_comments(comments, first, len(rows[first]))
        _check_ends(rows, has_header=header is not None)
    if header is None:
        return np.asarray(NamedColumns([""] * len(rows[first]), table, path))
    return NamedColumns(*replace(table, rows=rows).under(header), path)


def load_array(content: bytes, name: str) -> Array:
    """Return the array in the content of a `.npy` file. Pickled objects are refused."""
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(f"{name} cannot be read as a NumPy array: {error}.") from None


def _check_widths(table: Table) -> None:
    first = min(table.rows, default=0)
    for line, row in table.rows.items():
        if len(row) != len(table.rows[first]):
            raise InputError(
                f"Line {first} has {len(table.rows[first])} column(s), and line {line} has "
                f"{len(row)}. The file must be one table, with at most one line of names above it."
            )


def _header_in_comments(comments: dict[int, str], first: int, width: int) -> list[str] | None:
    """Return the comment above line `first` that names `width` columns, as `savetxt` writes."""
    headers = {}
    for line, comment in comments.items():
        text = re.sub(r"^\s*\w+:", "", comment)  # As in "columns: a b".
        cells = re.split("[,;\t]", text.strip()) if re.search("[,;\t]", text) else text.split()
        names = [cell.strip(' "') for cell in cells]
        if line < first and len(names) == width > 1 and is_header(names):
            headers[line] = names
    if len(headers) > 1:
        raise InputError(
            f"Lines {min(headers)} and {max(headers)} could both name the columns; take "
            "the # off the one that does, or remove both."
        )
    return next(iter(headers.values()), None)


def _check_ends(rows: dict[int, list[str]], *, has_header: bool) -> None:
    """Refuse a first or a last row of numbers that may be no data."""
    first, *others = rows.values()
    # A DataFrame without names writes the header 0, 1, 2, …
    is_counting = len(first) > 1 and first == [str(k) for k in range(len(first))]
    if is_counting and not has_header and not any(all(map(str.isdecimal, row)) for row in others):
        raise InputError(
            f"Line {min(rows)} could be a row or the columns' numbers; give the file a "
            "header with names."
        )
    label = rows[max(rows)][0]
    if _SUMMARY.fullmatch(label) and [row[0] for row in rows.values()].count(label) == 1:
        raise InputError(
            f"Line {max(rows)} is labelled {label!r}, so it seems to sum up the others; "
            "remove it, or give it another label."
        )
