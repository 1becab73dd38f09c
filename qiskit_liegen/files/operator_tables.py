"""A Pauli sum as a table, with a Pauli string and its coefficient in each row."""

import re
from dataclasses import replace

from qiskit_liegen.files.tables import Table, is_header, is_number, read_table
from qiskit_liegen.operators.text.expressions import (
    ELIDED,
    PAULI_STRING,
    NamedSums,
    ParsedSum,
    check_term_count,
    parse_term,
)
from qiskit_liegen.support.errors import InputError

_LABEL = re.compile(PAULI_STRING, re.IGNORECASE)
_PAULI_WORD = re.compile(r"\b(?:(?:pauli)?[ixyz][ixyz0-9_]*+|identity)\b", re.IGNORECASE)


def table_terms(lines: dict[int, str]) -> NamedSums | None:
    """Return a term for each row, or None if the numbered lines are not a table.

    They are one if the first row, below any header, has a Pauli string and a number.
    """
    try:
        table = read_table(lines)
    except InputError:  # A long sum on one line is past the size of a cell.
        return None
    rows = dict(table.rows)
    header = rows.pop(min(rows)) if len(rows) > 1 and _names_columns(rows[min(rows)]) else None
    if table.delimiter == " ":
        rows = {line: _label_and_number(cells) for line, cells in rows.items()}
    table = replace(table, rows=rows)
    if header:
        _, table = table.under(header)
    first = next(iter(table.rows.values()), [])
    has_a_term = any(map(_LABEL.fullmatch, first)) and any(map(is_number, first))
    is_csv = header and table.delimiter in ",;"  # A bad first row then gets a table's message.
    if not (has_a_term or is_csv) or (not header and _is_sums(table)):
        return None
    check_term_count(len(rows), "The table")
    return [(f"Line {line}", _term(table, line)) for line in rows]


def _names_columns(cells: list[str]) -> bool:
    """Return whether a row is a header. One that names a Pauli operator is a term, if mistyped."""
    text = " ".join(cells)
    are_words = all(cell[:1].isidentifier() for cell in cells if cell) and text[-1:] not in ":="
    return len(cells) > 1 and are_words and is_header(cells) and not _PAULI_WORD.search(text)


def _label_and_number(cells: list[str]) -> list[str]:
    """Rejoin a label such as Z0 Z1, which was split at its spaces."""
    if len(cells) < 2:
        return cells
    if is_number(cells[0]):
        return [cells[0], " ".join(cells[1:])]
    return [" ".join(cells[:-1]), cells[-1]]


def _is_sums(table: Table) -> bool:
    """Return whether rows without a header are Pauli sums, which only look like a table."""
    rows = list(table.rows.values())
    if table.delimiter in ",;":
        return False
    if is_number(rows[0][0]):  # "0.5 XX" is a product, and "0,5 XX" is not.
        return table.delimiter == " " or not any("," in cell for row in rows for cell in row)
    # The parser refuses both of these: "Z 0" may mean Z0, and a lone "ZZ -1" a difference.
    has_split_indices = all(len(row[0]) == 1 and row[-1].isdigit() for row in rows if row)
    is_lone_difference = len(rows) == 1 and rows[0][-1].startswith(("+", "-"))
    return table.delimiter == " " and (has_split_indices or is_lone_difference)


def _term(table: Table, line: int) -> ParsedSum:
    cells, name = table.rows[line], f"Line {line}"
    if any("..." in cell or "…" in cell for cell in cells):
        raise InputError(f"{name} is not a term: {ELIDED}.")
    if len(cells) != 2:
        raise InputError(
            f"{name} has {len(cells)} column(s); each row of a table needs just a Pauli string "
            "and its coefficient, with a decimal point unless semicolons separate them."
        )
    label, number = reversed(cells) if is_number(cells[0]) else cells
    if not label:
        raise InputError(f"{name} has no Pauli string; write I for a constant.")
    return parse_term(label, table.number(line, number), name)
