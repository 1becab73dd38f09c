"""Matching the names of a table's columns to parameters, for every function that takes numbers."""

import re
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from qiskit_liegen.support.arguments import Array, real_array
from qiskit_liegen.support.errors import InputError

_BY_POSITION = "Rename the columns, or give the numbers without names to go by position."


def in_order(
    table: Any,
    names: Sequence[str],
    name: str,
    *,
    is_data: bool = False,
    trained_on: Sequence[str] | None = None,
) -> Array:
    """Return numbers with any named columns in the order of `names`, along the last axis.

    Args:
        table: A DataFrame, a structured array or a mapping of columns; one row of such a table, or
            a list of rows; or numbers without names, which keep their order.
        names: The parameters that the columns are for.
        name: What to call the table in a message.
        is_data: As for `matched_columns`.
        trained_on: As for `matched_columns`.
    """
    how: dict[str, Any] = {"is_data": is_data, "trained_on": trained_on}
    keys = _keys(table, [*names, *(trained_on or [])], len(names))
    if keys is None:
        if isinstance(table, list | tuple) and table and _keys(table[0], names, len(names)):
            table = [in_order(row, names, name, **how) for row in table]
        return real_array(name, table)
    labels = list(map(str, keys))
    places = matched_columns(labels, names, name, **how)
    if len(set(labels)) < len(labels) and hasattr(table, "iloc"):
        table, keys = table.set_axis(range(len(keys)), axis=table.ndim - 1), list(range(len(keys)))
    columns = [
        real_array(f"{name}, in column {labels[k]},", table[k if _is_record(table) else keys[k]])
        for k in places
    ]
    if len({column.shape for column in columns}) > 1:
        raise InputError(f"{name} has columns of different lengths.")
    return np.stack(columns, axis=-1) if columns else np.zeros(0)


def column_names(table: Any) -> list[str] | None:
    """Return the names of a table's columns, or None if it has none."""
    keys = _column_keys(table)
    return None if keys is None else list(map(str, keys))


def matched_columns(
    labels: Sequence[str],
    names: Sequence[str],
    name: str,
    *,
    is_data: bool = False,
    trained_on: Sequence[str] | None = None,
) -> list[int]:
    """Return the place among a table's labels of each of `names`, or refuse a doubtful table.

    A name matches as it is, or else without case, spaces, underscores and brackets. Other columns
    are ignored. If no label has to do with the names, the columns keep their order, provided that
    the caller knows which order that is: for one vector, or for data.

    Args:
        labels: The names of the table's columns.
        names: The parameters that the columns are for.
        name: What to call the table in a message.
        is_data: Whether the names are inputs, whose order the caller has chosen. Other parameters
            are in Qiskit's alphabetical order.
        trained_on: The label that each input had in a model's training. These are tried first,
            and the table must have either them or the names.
    """
    in_place = list(range(len(labels)))
    if trained_on is not None and list(labels) == list(trained_on):
        return in_place
    listed = f"{', '.join(labels):.200}"
    for spelling in (str, _plain):
        own = list(map(spelling, labels))
        place_of = {label: k for k, label in enumerate(own)}
        for choice in filter(None, (trained_on, names)):
            wanted = list(map(spelling, choice))
            if len(place_of.keys() & wanted) == len(wanted):
                if sum(map(set(wanted).__contains__, own)) > len(wanted):
                    raise InputError(f"{name} has two columns of one name, among {listed}.")
                return [place_of[label] for label in wanted]
    if trained_on is not None:
        raise InputError(
            f"{name} has the columns {listed}, but the model was trained on "
            f"{', '.join(trained_on):.200}. {_BY_POSITION}"
        )
    vectors = {re.sub(r"\d+", "", parameter) for parameter in names}
    is_order_known = is_data or len(vectors) < 2 or list(labels) == list(map(str, in_place))
    if names and (not is_order_known or _hints_at_another_order(labels, names)):
        missing = next((parameter for parameter in names if parameter not in labels), names[0])
        raise InputError(
            f"{name} has no column {missing}; its columns are {listed}. {_BY_POSITION}"
        )
    return in_place


def _plain(label: str) -> str:
    """Return a spelling in which X0, x_0, x[0] and OpenQASM's _x_0_ agree."""
    return re.sub(r"[\s_\[\]]", "", label).casefold()


def _hints_at_another_order(labels: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether only some names are labels, or one is a word of another column's label."""
    place_of = {parameter.casefold(): k for k, parameter in enumerate(names)}
    return not set(labels).isdisjoint(names) or any(
        place_of.get(word, k) != k
        for k, label in enumerate(labels)
        for word in [*re.findall(r"[^\W_]+", label.casefold()), *label.casefold().split()]
    )


def _column_keys(table: Any) -> list[Any] | None:
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, np.ndarray | np.void):
        return list(table.dtype.names) if table.dtype.names else None
    if _is_record(table):
        return list(table._fields)
    if hasattr(table, "to_frame") or not hasattr(table, "columns"):
        return None
    return list(table.columns)


def _keys(table: Any, names: Sequence[str], count: int) -> list[Any] | None:
    """Return the keys of a table's columns, or those of a Series that is one row of a table."""
    if not (hasattr(table, "to_frame") and hasattr(table, "index")):
        return _column_keys(table)
    if count == 1:  # It may as well be one column, whose rows have names.
        is_row = table.index.inferred_type == "string" and any(own in table.index for own in names)
    else:
        is_row = not all(isinstance(key, Number) for key in table.index)
    return list(table.index) if is_row else None


def _is_record(table: Any) -> bool:
    return isinstance(table, tuple) and hasattr(table, "_fields")
