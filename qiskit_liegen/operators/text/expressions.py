"""Pauli sums from text, as people type them and as PennyLane, Cirq and OpenFermion print them.

The text is parsed by a small grammar and never evaluated:

    sum     = product { ("+" | "-") product }
    product = factor { ["*" | "@" | "/"] factor }
    factor  = ("+" | "-") factor | number | label | letter index | "sqrt" factor | "(" sum ")"
"""

import cmath
import math
import re
from dataclasses import dataclass, replace
from typing import NoReturn, TypeAlias

from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import IDENTITY, String
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_QUBITS, MAX_TERMS

_MAX_NESTING = 50
_MAX_PRODUCTS = 25 * MAX_TERMS
"""The products of two terms in one text. A long sum times many factors would take hours."""

_IMAGINARY_TOLERANCE = 1e-10
_SHOWN_CHARACTERS = 60

Terms: TypeAlias = list[tuple[String, complex]]

TYPOGRAPHY = str.maketrans("−–—‐‑×·⋅∗₀₁₂₃₄₅₆₇₈₉“”‘’", "-----****0123456789\"\"''")
_DECIMAL = r"(?:[0-9]++(?:\.[0-9]*+)?+|\.[0-9]++)(?:e[+-]?[0-9]++)?+"
NUMBER = rf"[+-]?{_DECIMAL}(?:j|\s*+[+-]\s*+{_DECIMAL}j)?"
_FACTORS = r"[ixyz]++|(?:[ixyz]_?[0-9]++[ *@]*+)++"
PAULI_STRING = rf"(?:{_FACTORS}|\[(?:{_FACTORS})?\])"
ELIDED = "it leaves terms out with '...'; save all of them, as json.dump or to_list() does"
_TOKEN = re.compile(
    rf"""(?P<space>(?u:\s)*+)(?:
      (?P<elision>\.\.\.|…|<Hamiltonian)
    | (?P<complex>{_DECIMAL}[ ]*+[+-]{_DECIMAL}j(?=[ \t*]*+[ixyz\[]))
    | (?P<number>{_DECIMAL}j?)
    | (?P<name>sqrt|√|pi|π)
    | (?P<wrapper>(?:np|numpy)\.(?:float|complex|int)[0-9]+(?=\())
    | (?P<identity>(?:qml\.)?(?:identity|i)\((?:wires=)?\[?[0-9,\s]*+\]?\))
    | (?P<indexed>(?:qml\.)?(?:pauli)?[ixyz]
        (?:_?[0-9]++(?!\.)|\[[0-9]+\]|_\{{[0-9]+\}}
          |\(\s*(?:wires=)?(?:[0-9]+|\[[0-9]+\]|q_?[0-9]+|q\([0-9]+\))\s*\)))
    | (?P<grid>[xyz]\(q?\([0-9]+,\s*[0-9]+\)\))
    | (?P<label>[ixyz]++(?:\s*+⊗\s*+[ixyz]++)*(?![a-z0-9]))
    | (?P<symbol>[-+*/@⊗()\[\]])
    | (?P<other>(?u:\w+|\S))
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_WRITTEN_NUMBER = re.compile(rf"{NUMBER}|\({NUMBER}\)", re.IGNORECASE | re.ASCII)
_CLOSERS = {"(": ")", "[": "]"}
_FERMIONIC = re.compile(r"\[[0-9]+\^?[ \]]")
_REFUSED_TOKENS = {
    "elision": ELIDED,
    "grid": "it has grid qubits, which have no numbers; map them to cirq.LineQubit first",
}


@dataclass(frozen=True)
class ParsedSum:
    """A Pauli sum as it was written, before its terms are collected or checked to be Hermitian.

    Attributes:
        terms: Each Pauli string, with its coefficient.
        width: The number of qubits: the labels' length, or one more than the highest index.
        width_is_fixed: True with labels such as `XI`. Indices such as `X1` also fit more qubits.
        is_number: Whether the text names no Pauli operator, not even the identity.
        has_number: Whether the text writes out a number, such as a coefficient.
    """

    terms: Terms
    width: int
    width_is_fixed: bool
    is_number: bool = False
    has_number: bool = True


NamedSums: TypeAlias = list[tuple[str, ParsedSum]]
"""Sums, each after what an error message calls it, such as "Line 3"."""


def parse_sum(text: str, name: str, *, line: int = 1, may_be_number: bool = False) -> ParsedSum:
    """Parse text such as `"0.5*IY + II"`, `"Z0 Z1 - 2 X3"` or `"(0.5+0j) [X0 X1]"`.

    Args:
        text: One sum.
        name: What an error message calls the sum.
        line: The number of the text's first line in its file.
        may_be_number: Whether a plain number is allowed, as it is for a part of a sum.
    """
    if not text.strip():
        raise InputError(f"{name} is empty; write a Pauli sum such as 'XX' or 'Z0 Z1 - 2 X3'.")
    parser = _Parser(text, name, line)
    terms = parser.sum(0)
    if parser.token:
        parser.refuse(f"{parser.token!r} is out of place")
    if not (parser.names_a_pauli or may_be_number):
        parser.refuse("it names no Pauli operator")
    if parser.label_width and parser.index_width > parser.label_width:
        parser.refuse(f"qubit {parser.index_width - 1} is outside its labels")
    return ParsedSum(
        terms,
        max(parser.label_width, parser.index_width, 1),
        width_is_fixed=bool(parser.label_width),
        is_number=not parser.names_a_pauli,
        has_number=parser.has_number,
    )


def parse_term(label: str, coefficient: complex, name: str) -> ParsedSum:
    """Return a Pauli string such as "ZZ" or "Z0 Z1" times a number. "" is the identity."""
    parsed = parse_sum(label.strip() or "I", name)
    if parsed.has_number or len(parsed.terms) > 1:
        raise InputError(f"{name} has {label!r:.40} where one Pauli string is needed.")
    ((string, sign),) = parsed.terms
    return replace(parsed, terms=[(string, sign * coefficient)], has_number=True)


def written_number(text: str) -> complex | None:
    """Return a real or complex number as Python or NumPy prints it, or None for other text."""
    if not _WRITTEN_NUMBER.fullmatch(text.strip()):
        return None
    return complex("".join(text.split()))


def added(parts: NamedSums) -> ParsedSum:
    """Add up sums, and refuse them if their widths disagree."""
    labelled = next(((name, part) for name, part in parts if part.width_is_fixed), None)
    width = labelled[1].width if labelled else max(part.width for _, part in parts)
    for name, part in parts:
        if labelled and part.width != width and (part.width_is_fixed or part.width > width):
            raise InputError(
                f"{name} has width {part.width}, but {labelled[0].lower()} has a label of "
                f"{width} qubits; the terms of a sum must have one width."
            )
    terms = [term for _, part in parts for term in part.terms]
    check_term_count(len(terms), "The sum")
    return ParsedSum(terms, width, width_is_fixed=labelled is not None)


def check_term_count(count: int, name: str) -> None:
    """Raise `LimitError` if the text called `name` has more terms than text may have."""
    if count > MAX_TERMS:
        raise LimitError(f"{name} has over {MAX_TERMS:,} terms; pass a SparsePauliOp instead.")


class _Parser:
    """A recursive-descent parser. `token` comes next, is of this `kind`, and follows `space`."""

    def __init__(self, text: str, name: str, line: int) -> None:
        self.text = text.translate(TYPOGRAPHY).rstrip()
        self.name = name
        self.first_line = line
        self.label_width = self.index_width = self.products = self.position = self.end = 0
        self.names_a_pauli = self.has_number = self.label_is_last = False
        self.kind = self.token = self.space = ""
        self.take()

    def take(self) -> str:
        """Return the next token, and move past it."""
        taken = self.token
        match = _TOKEN.match(self.text, self.end)
        if match is None:
            self.kind = self.token = self.space = ""
            return taken
        self.kind = str(match.lastgroup)
        self.token = match[self.kind]
        self.space = match["space"]
        self.position, self.end = match.span(self.kind)
        if self.kind in _REFUSED_TOKENS:
            self.refuse(_REFUSED_TOKENS[self.kind])
        return taken

    def refuse(self, cause: str) -> NoReturn:
        if _FERMIONIC.search(self.text) and "^" in self.text:
            cause = "it has fermionic operators; map them to qubits first, as jordan_wigner does"
        start = max(self.position - _SHOWN_CHARACTERS // 2, 0)
        if len(self.text) <= _SHOWN_CHARACTERS:
            start = 0
        shown = self.text[start : start + _SHOWN_CHARACTERS].strip()
        is_cut = len(self.text) > _SHOWN_CHARACTERS
        line = self.first_line + self.text.count("\n", 0, self.position)
        place = f", on line {line}" if line != self.first_line else ""
        raise InputError(
            f"{self.name} ({'near ' if is_cut else ''}{shown!r}{place}) is not a Pauli sum: "
            f"{cause}."
        )

    def sum(self, depth: int) -> Terms:
        terms = self.product(depth)
        while self.token in ("+", "-"):  # The sign is read as part of the next factor.
            terms += self.product(depth)
            check_term_count(len(terms), self.name)
        return terms

    def product(self, depth: int) -> Terms:
        terms = self.factor(depth)
        while self.token not in ("+", "-", ")", "]", ""):
            sign = self.take() if self.token in ("*", "@", "⊗", "/") else ""
            if not sign:
                self.check_implied_product()
            right = self.factor(depth)
            if sign == "/":
                divisor = self.scalar(right) or self.refuse("it divides by zero")
                right = [(IDENTITY, 1 / divisor)]
            terms = self.multiply(terms, right)
        return terms

    def check_implied_product(self) -> None:
        if self.kind in ("number", "complex"):
            self.refuse(f"a sign or '*' is missing before {self.token:.40}")
        if "\n" in self.space:
            self.refuse(
                f"a sign or '*' is missing before {self.token:.40} (a new line is no product)"
            )
        if self.label_is_last and self.kind in ("label", "indexed"):
            self.refuse(f"a sign is missing before {self.token:.40} (a label has no spaces)")

    def multiply(self, left: Terms, right: Terms) -> Terms:
        check_term_count(len(left) * len(right), self.name)
        self.products += len(left) * len(right)
        if self.products > _MAX_PRODUCTS:
            raise LimitError(f"{self.name} needs over {_MAX_PRODUCTS:,} products to expand.")
        terms = []
        for a, first in left:
            for b, second in right:
                if shared := strings.support(a) & strings.support(b):
                    self.refuse(f"qubit {next(strings.bits(shared))} appears twice in one term")
                terms.append(((a[0] | b[0], a[1] | b[1]), first * second))
        return terms

    def scalar(self, terms: Terms) -> complex:
        if any(string != IDENTITY for string, _ in terms):
            self.refuse("a number is needed after '/' and 'sqrt'")
        return sum(coefficient for _, coefficient in terms)

    def factor(self, depth: int) -> Terms:
        if depth > _MAX_NESTING:
            self.refuse(f"it nests more than {_MAX_NESTING} deep")
        if not self.token:
            self.refuse("it ends where a term should follow")
        kind = self.kind
        if kind == "other" or self.token in ("*", "/", "@", "⊗", ")", "]"):
            hint = " (write decimals with a point, and one sum at a time)"
            self.refuse(f"{self.token!r:.60} is not expected there{hint * (self.token == ',')}")
        token = self.take()
        self.label_is_last = kind == "label"
        self.names_a_pauli |= kind in ("identity", "indexed", "label")
        self.has_number |= kind in ("number", "complex", "name")
        if token in ("+", "-"):
            return [(s, -c if token == "-" else c) for s, c in self.factor(depth + 1)]
        if token in _CLOSERS:
            return self.group(token, depth)
        if token.lower() in ("sqrt", "√"):
            return [(IDENTITY, cmath.sqrt(self.scalar(self.factor(depth + 1))))]
        if kind == "wrapper":
            return self.factor(depth + 1)
        if kind in ("number", "complex"):
            return [(IDENTITY, self.number(kind, token))]
        if kind in ("name", "identity"):
            return [(IDENTITY, math.pi if kind == "name" else 1)]
        return [(self.label(token) if kind == "label" else self.indexed(token), 1)]

    def number(self, kind: str, token: str) -> complex:
        if self.token == "i" and not self.space:
            self.refuse(f"'{token:.40}i' is ambiguous; write j for √−1 and I for the identity")
        value = complex(token.replace(" ", ""))
        # NumPy prints a coefficient without brackets, and 0.5+0j XX is not 0.5 + (0j XX).
        if kind == "complex" and abs(value.imag) > _IMAGINARY_TOLERANCE * abs(value.real):
            self.refuse(f"the complex coefficient {token:.60} needs brackets")
        return value

    def group(self, opener: str, depth: int) -> Terms:
        # OpenFermion prints the identity as [].
        empty = opener == "[" and self.token == "]"
        self.names_a_pauli |= empty
        terms: Terms = [(IDENTITY, 1)] if empty else self.sum(depth + 1)
        if self.token != _CLOSERS[opener]:
            self.refuse(f"{opener!r} is not closed")
        self.take()
        match terms:
            case [((0, 0), real), ((0, 0), imaginary)] if not imaginary.real:
                return [(IDENTITY, real + imaginary)]  # (0.5+0j) counts as one term.
        return terms

    def label(self, token: str) -> String:
        if token[0] == "i" and token[1:].isupper():
            self.refuse(f"{token!r:.40} is ambiguous; i could be √−1 or the identity")
        label = "".join(token.replace("⊗", "").upper().split())
        if label != "I":  # A lone I is the identity at any width.
            if self.label_width not in (0, len(label)):
                self.refuse(f"it mixes labels of {self.label_width} and {len(label)} qubits")
            self.label_width = self.checked_width(len(label))
        return strings.from_label(label)

    def indexed(self, token: str) -> String:
        digits = re.findall("[0-9]+", token)[0]
        qubit = self.checked_width(int(digits.lstrip("0")[:12] or 0) + 1) - 1
        self.index_width = max(self.index_width, qubit + 1)
        x, z = strings.from_label(token.upper().removeprefix("QML.").removeprefix("PAULI")[0])
        return x << qubit, z << qubit

    def checked_width(self, width: int) -> int:
        if width > MAX_QUBITS:
            raise LimitError(
                f"{self.name} needs {width:,} qubits, and the limit is {MAX_QUBITS:,}."
            )
        return width
