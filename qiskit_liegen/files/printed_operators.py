"""Operators as JSON, or as Python prints them. The text is parsed, and nothing is run."""

import ast
import json
import re
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from qiskit_liegen.operators.text.expressions import (
    ELIDED,
    NamedSums,
    ParsedSum,
    added,
    check_term_count,
    parse_sum,
    parse_term,
    written_number,
)
from qiskit_liegen.operators.text.sums import joined_lines, unwrapped
from qiskit_liegen.support.errors import InputError, LiegenError

_QUOTED = re.compile(r"""('[^'\n]*+'|"[^"\n]*+")(\s*+(?=['"]))?""")
_OPENS_A_LITERAL = re.compile(r"""\{|(?:SparsePauliOp|PauliList)\b|Pauli\(|[\[(][^'"]*+['"]""")
_WRAPPERS = re.compile(r"(np|numpy)\.(complex\d+|float\d+|int\d+|str_|array)|array|Pauli(List)?")
_WIDTH_KEY = re.compile(r"(n|num|number_of)?[_ ]?qubits", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[()\[\],]")
_COMMAS_OF_A_TERM = 5
"""With this, a count of commas bounds the memory of the syntax tree before it is built."""


@dataclass(frozen=True)
class _Mapping:
    """A dictionary that keeps its repeated keys."""

    items: list[tuple[Any, Any]]


class _Sum(_Mapping):
    """A printed SparsePauliOp, from its labels to their coefficients."""


def printed_operators(lines: dict[int, str]) -> tuple[NamedSums, Literal["term", "item"]] | None:
    """Parse numbered lines that are one JSON value, printed Qiskit object or list in brackets.

    Returns:
        The terms of one sum and "term", or the operators of a list and "item". None for other text.
    """
    texts = list(joined_lines(lines))
    if len(texts) != 1:
        return None
    line, text = unwrapped(*texts[0])
    name = f"Line {line}"
    is_literal = _OPENS_A_LITERAL.match(text)
    if not (is_literal or _list_items(text)):
        return None
    check_term_count(text.count(",") // _COMMAS_OF_A_TERM, name)
    try:
        value = _loaded(text, line) if is_literal else _list_items(text)
        if isinstance(value, list) and value and all(isinstance(v, str | _Sum) for v in value):
            items = _numbered(value, f"{name}, item")
            return [(own, _operator(item, own)) for own, item in items], "item"
        return _terms(value, name), "term"
    except (RecursionError, MemoryError, OverflowError):
        raise InputError(f"{name} nests too deeply, or has too large a number.") from None


def _list_items(text: str) -> list[str]:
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
            start = mark.end()
    last = text[start:-1]
    return [*items, last] if items and last.strip() else items


def _loaded(text: str, line: int) -> Any:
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
        case ast.Call(ast.Name("SparsePauliOp"), [labels], [ast.keyword("coeffs", numbers)]):
            columns = [_as_list(_value(column, line)) for column in (labels, numbers)]
            if len(columns[0]) != len(columns[1]):
                _refuse(node, line, "has unequal numbers of labels and coefficients")
            return _Sum(list(zip(*columns, strict=True)))
        case ast.Call(ast.Name("SparsePauliOp") | ast.Attribute(ast.Name("SparsePauliOp"))):
            _refuse(node, line, "is code; save what print(operator) or its to_list() gives")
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


def _numbered(values: list[Any], name: str) -> list[tuple[str, Any]]:
    check_term_count(len(values), "The list")
    return [(f"{name} {k}", value) for k, value in enumerate(values, 1)]


def _operator(value: str | _Sum, name: str) -> ParsedSum:
    return parse_sum(value, name) if isinstance(value, str) else added(_terms(value, name))


def _terms(value: Any, name: str) -> NamedSums:
    entries = _entries(value, name)
    if not entries:
        raise InputError(f"{name} has no terms.")
    return [(own, _term(entry, own)) for own, entry in _numbered(entries, f"{name}, term")]


def _entries(value: Any, name: str) -> list[Any]:
    """Return one entry for each term."""
    if not isinstance(value, _Mapping):
        return _as_list(value)
    if not any(_is_nested(member) for _, member in value.items):  # As in {"ZZ": 1}.
        return [list(pair) for pair in value.items]
    items = [item for item in value.items if not _is_note(*item)]
    if len(items) == 1 and _is_nested(items[0][1]):  # As in {"terms": [...]}.
        return _entries(items[0][1], name)
    keys = ", ".join(repr(key) for key, _ in items or value.items)
    raise InputError(
        f"{name} has the keys {keys:.80}, where one must hold all the terms, as in "
        '{"terms": [["ZZ", 0.5]]}; put any constant among them as a multiple of I.'
    )


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | _Mapping) and _coefficient(value) is None


def _is_note(key: Any, value: Any) -> bool:
    """Return whether an entry only describes the operator. A number could be its constant term."""
    if _WIDTH_KEY.fullmatch(str(key)):
        return True
    if _parses(str(key) or "I"):
        return False
    if isinstance(value, _Mapping):
        return all(_is_note(*item) for item in value.items)
    if isinstance(value, str):
        return not _parses(value) and written_number(value) is None
    return value is None or isinstance(value, bool)


def _parses(text: str) -> bool:
    try:
        parse_sum(text, "The text", may_be_number=True)
    except LiegenError:
        return False
    return True


def _term(entry: Any, name: str) -> ParsedSum:
    if isinstance(entry, _Mapping):  # As in {"label": "ZZ", "coeff": 1}.
        entry = [value for _, value in entry.items]
    if isinstance(entry, list) and len(entry) == 2:
        for label, number in (entry, reversed(entry)):
            coefficient = _coefficient(number)
            if isinstance(label, str) and coefficient is not None:
                return parse_term(label, coefficient, name)
    raise InputError(
        f'{name} ({entry!r:.60}) is not a Pauli string with a number, such as ["ZZ", 0.5].'
    )


def _coefficient(value: Any) -> complex | None:
    """Return a number, which may be written as a string or as [re, im], or None for the rest."""
    if isinstance(value, str):
        return written_number(value)
    if isinstance(value, list) and len(value) == 2:
        return complex(*value) if all(type(part) in (int, float) for part in value) else None
    return complex(value) if type(value) in (int, float, complex) else None
