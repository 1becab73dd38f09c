"""Operators as JSON, or as Python prints them. The syntax is walked, and nothing is run."""

import ast
import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn

from qiskit_liegen.operators.text.expressions import (
    ELIDED,
    ParsedSum,
    added,
    check_term_count,
    parse_sum,
)
from qiskit_liegen.operators.text.tables import has_prose, term, written_number
from qiskit_liegen.support.errors import InputError, LiegenError

_QUOTED = re.compile(r"""('[^'\n]*+'|"[^"\n]*+")(\s*+(?=['"]))?""")
_OPENS_A_LITERAL = re.compile(r"""\{|(?:SparsePauliOp|PauliList)\b|Pauli\(|[\[(][^'"]*+['"]""")
_WRAPPERS = re.compile(r"(np|numpy)\.(complex\d+|float\d+|int\d+|str_|array)|array|Pauli(List)?")
_SUMS = ("SparsePauliOp", "SparsePauliOp.from_list")
_WIDTH_KEY = re.compile(r"(n|num|number_of)?[_ ]?qubits", re.IGNORECASE)
_COMMAS_OF_A_TERM = 5
"""With this, a count of commas bounds the memory of the syntax tree before it is built."""


@dataclass(frozen=True)
class _Mapping:
    """A dictionary that keeps its repeated keys."""

    items: list[tuple[Any, Any]]


@dataclass(frozen=True)
class _Sum:
    """The terms of a printed SparsePauliOp."""

    entries: list[Any]


def is_literal(text: str) -> bool:
    """Return whether a text is JSON or a print of Python's objects."""
    return bool(_OPENS_A_LITERAL.match(text))


def literal_operators(text: str, name: str, line: int) -> tuple[list[ParsedSum], bool]:
    """Return the operators that a literal lists and False, or the terms of its sum and True."""
    check_term_count(text.count(",") // _COMMAS_OF_A_TERM, name)
    try:
        value = _loaded(text, name, line)
        is_list = isinstance(value, list) and all(isinstance(v, str | _Sum) for v in value)
        if is_list and value and not _is_pair_of_texts(value):
            return [_operator(v, f"{name}, item {k}") for k, v in enumerate(value, 1)], False
        return [part for _, part in _terms(value, name)], True
    except (RecursionError, MemoryError, OverflowError):
        raise InputError(f"{name} nests too deeply, or has too large a number.") from None


def _loaded(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_Mapping, parse_int=float)
    except json.JSONDecodeError:
        pass
    # NumPy prints ['XX' 'ZZ'], which Python would join into one label.
    text = _QUOTED.sub(lambda m: m[1] if m[2] is None else f"{m[1]},{m[2]}", text)
    try:
        return _value(ast.parse(text, mode="eval").body, line)
    except LiegenError:
        raise
    except (SyntaxError, ValueError) as error:
        place = line + (getattr(error, "lineno", None) or 1) - 1
        cause = ELIDED if "..." in text else getattr(error, "msg", error)
        raise InputError(f"Line {place} is neither JSON nor a printed operator: {cause}.") from None


def _value(node: ast.expr | None, line: int) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, line) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return _Mapping([(_value(key, line), _value(value, line)) for key, value in pairs])
        case ast.Call(function, [argument], []) if _WRAPPERS.fullmatch(ast.unparse(function)):
            return _value(argument, line)
        case ast.Call(function, [labels, *rest], keywords) if ast.unparse(function) in _SUMS:
            rest += [keyword.value for keyword in keywords if keyword.arg == "coeffs"]
            if len(rest) > 1 or any(keyword.arg != "coeffs" for keyword in keywords):
                _refuse(node, line, "has more than labels and coefficients")
            columns = [_as_list(_value(column, line)) for column in (labels, *rest)]
            if len(columns[0]) != len(columns[-1]):
                _refuse(node, line, "has unequal numbers of labels and coefficients")
            if rest:
                return _Sum([list(pair) for pair in zip(*columns, strict=True)])
            return _Sum([[v, 1] if isinstance(v, str) else v for v in columns[0]])
        case ast.Constant(value) if value is Ellipsis:
            _refuse(node, line, f"is not a whole sum: {ELIDED}")
    try:
        return ast.literal_eval(node or "")
    except (ValueError, TypeError, SyntaxError):
        _refuse(node, line, "has something that is neither a label nor a plain number")


def _refuse(node: ast.expr | None, line: int, problem: str) -> NoReturn:
    raise InputError(f"Line {line + (node.lineno - 1 if node else 0)} {problem}.")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_pair_of_texts(value: list[Any]) -> bool:
    return len(value) == 2 and any(_coefficient(item) is not None for item in value)


def _operator(value: str | _Sum, name: str) -> ParsedSum:
    return parse_sum(value, name) if isinstance(value, str) else added(_terms(value, name))


def _terms(value: Any, name: str) -> list[tuple[str, ParsedSum]]:
    entries = _entries(value, name)
    if not entries:
        raise InputError(f"{name} has no terms.")
    check_term_count(len(entries), name)
    names = [f"{name}, term {k}" for k in range(1, len(entries) + 1)]
    return [(own, _term(entry, own)) for own, entry in zip(names, entries, strict=True)]


def _entries(value: Any, name: str) -> list[Any]:
    """Return one entry for each term."""
    if isinstance(value, _Sum):
        return value.entries
    if not isinstance(value, _Mapping):
        items = _as_list(value)
        is_one_term = any(isinstance(item, str) for item in items) and _is_pair_of_texts(items)
        return [items] if is_one_term else items
    items = [(key, member) for key, member in value.items if not _is_note(key, member)]
    columns = [column for _, column in items]
    if len(columns) == 1 and _is_nested(columns[0]):  # As in {"terms": [...]}.
        return _entries(columns[0], name)
    if len(columns) == 2 and all(isinstance(column, list) for column in columns):
        cells = columns[0] + columns[1]
        has_labels = any(isinstance(cell, str) and _coefficient(cell) is None for cell in cells)
        if has_labels and len(columns[0]) == len(columns[1]):  # Labels, and coefficients.
            return [list(pair) for pair in zip(*columns, strict=True)]
    if any(has_prose(str(key)) and _is_nested(member) for key, member in items):
        keys = ", ".join(repr(key) for key, _ in items)
        raise InputError(
            f"{name} has the keys {keys:.80}, and more than one could be part of the operator; "
            "keep only the one with the terms, and put any constant among them as a multiple of I."
        )
    return [list(pair) for pair in items]


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | _Mapping) and _coefficient(value) is None


def _is_note(key: Any, value: Any) -> bool:
    """Return whether an entry only describes the operator. A number could be its constant term."""
    if not isinstance(key, str) or not has_prose(key) or _coefficient(value) is not None:
        return bool(_WIDTH_KEY.fullmatch(str(key)))
    if isinstance(value, _Mapping):
        return all(_is_note(*item) for item in value.items)
    if isinstance(value, str):
        try:
            parse_sum(value, key, may_be_number=True)
        except LiegenError:
            return True
    return value is None or isinstance(value, bool)


def _term(entry: Any, name: str) -> ParsedSum:
    if isinstance(entry, _Mapping):
        is_record = len(entry.items) != 1  # As in {"label": "ZZ", "coeff": 1}.
        entry = [value for _, value in entry.items] if is_record else list(entry.items[0])
    if isinstance(entry, list) and len(entry) == 2:
        for label, number in (entry, reversed(entry)):
            coefficient = _coefficient(number)
            if isinstance(label, str) and coefficient is not None:
                return term(label, coefficient, name)
    raise InputError(
        f'{name} ({entry!r:.60}) is not a Pauli string with a number, such as ["ZZ", 0.5].'
    )


def _coefficient(value: Any) -> complex | None:
    """Return a number, which may be a text, [re, im], or {"real": re, "imag": im}."""
    if isinstance(value, _Mapping):
        keys = [key for key, _ in value.items]
        for parts in (["real", "imag"], ["re", "im"]):
            if keys in (parts, parts[::-1]):
                return _coefficient([dict(value.items)[part] for part in parts])
    if isinstance(value, str):
        return written_number(value)
    if isinstance(value, list) and len(value) == 2:
        return complex(*value) if all(type(part) in (int, float) for part in value) else None
    return complex(value) if type(value) in (int, float, complex) else None
