"""What a report is made of: numbers that say how far they can be trusted."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qiskit_liegen.circuits.observables import ProjectorSum
from qiskit_liegen.report.records import AdviceRecord, SectionRecord
from qiskit_liegen.report.tables import Table
from qiskit_liegen.support.estimate import ESTIMATE, LOWER, UPPER, Estimate
from qiskit_liegen.support.formatting import approximately, rounded_outwards, with_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qiskit_liegen.learning.trained import Fit

_LONGEST_LIST = 7
"""A longer list is shown by its ends, so that it fits on a line."""

_MOST_PRINTED_BITS = 14_000
"""Python refuses to print a longer integer."""


@dataclass(frozen=True)
class Fact:
    """A named value. A number has a `mark`, which is one of the kinds of `Estimate`.

    Attributes:
        is_share: Whether people see it as a percentage.
        digits: The significant digits that people see.
    """

    key: str
    label: str
    value: Any
    mark: str | None = None
    std_error: float | None = None
    is_share: bool = False
    digits: int = 4

    @classmethod
    def of(cls, key: str, label: str, found: Estimate) -> "Fact":
        """Return one number, marked as its kind."""
        mark = str(found.kind)
        std_error = float(found.std_error) if mark == ESTIMATE else None
        return cls(key, label, float(found.value), mark, std_error)

    @property
    def text(self) -> str:
        """The value for people, with its sign as a bound or its error."""
        sign = {UPPER: "≤ ", LOWER: "≥ "}.get(self.mark or "", "")
        if self.is_share:
            error = f" ± {percent(self.std_error)}" if self.std_error else ""
            return sign + percent(self.value) + error
        if self.std_error:
            return with_error(self.value, self.std_error)
        if not isinstance(self.value, float):
            return sign + shown(self.value)
        return sign + shown(_rounded(self.value, self.digits, self.mark), self.digits)

    @property
    def marked_text(self) -> str:
        """The value for people, followed by its mark."""
        return f"{self.text} ({self.mark})" if self.mark else self.text


@dataclass
class Section:
    """One part of a report.

    Attributes:
        key: Its key in `Report.to_dict()`.
        notes: What was assumed, what the symbols mean, and why anything is missing.
        verdict: Its sentences for the top of the report, if it has any.
        main_keys: The keys that JSON has even if their facts are missing.
        headline: The keys of the facts that open the report.
        hidden: The keys of the facts that only JSON has, since the page states them elsewhere or
            they add nothing for this problem.
        rows: For a section that JSON holds as a list, its entries. People see `table`.
        plots: What draws each of its plots, by name.
        is_shown: False if it does not matter for this problem, and is only in JSON.
    """

    key: str
    title: str
    facts: list[Fact] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    verdict: str | None = None
    main_keys: tuple[str, ...] = ()
    headline: tuple[str, ...] = ()
    hidden: set[str] = field(default_factory=set)
    rows: "list[Section] | None" = None
    table: Table = field(default_factory=list)
    plots: dict[str, Callable[[], "Figure"]] = field(default_factory=dict)
    is_shown: bool = True

    @property
    def details(self) -> list[Fact]:
        """The facts that people see under its title."""
        return [fact for fact in self.facts if fact.key not in {*self.headline, *self.hidden}]

    def get(self, key: str) -> Fact | None:
        """Return a fact, if it is there."""
        return next((fact for fact in self.facts if fact.key == key), None)

    def to_dict(self) -> SectionRecord:
        """Return the values by key, with their marks and errors."""
        return dict.fromkeys(self.main_keys) | {
            **{fact.key: strict(fact.value) for fact in self.facts},
            "marks": {fact.key: fact.mark for fact in self.facts if fact.mark},
            "std_errors": {fact.key: fact.std_error for fact in self.facts if fact.std_error},
            "notes": list(self.notes),
        }


@dataclass(frozen=True, eq=False)
class Advice:
    """A change that was tried out, with a figure before and after it.

    `analyze(item.circuit, item.observable, **item.options)` reports on the changed problem.

    Attributes:
        text: What to change.
        drawback: What the change costs.
        observable: What to measure; for a model of several targets, a list.
        fit: The trained model, if the change is to a designed circuit.
    """

    text: str
    drawback: str
    before: Fact
    after: Fact
    circuit: QuantumCircuit = field(repr=False)
    observable: SparsePauliOp | ProjectorSum | list[SparsePauliOp] = field(repr=False)
    options: dict[str, Any] = field(repr=False)
    fit: "Fit | None" = field(default=None, repr=False)

    @property
    def figures(self) -> str:
        """The figure before and after, with their marks."""
        marks = " and ".join(dict.fromkeys(fact.mark or "" for fact in (self.before, self.after)))
        return f"{self.before.label}: {self.before.text} → {self.after.text} ({marks})"

    def to_dict(self) -> AdviceRecord:
        """Return the advice as JSON values."""
        ends = {"before": self.before, "after": self.after}
        return {
            "text": f"{self.text} {self.drawback}",
            "figure": self.before.key,
            "before": strict(self.before.value),
            "after": strict(self.after.value),
            "marks": {name: fact.mark for name, fact in ends.items()},
            "std_errors": {name: fact.std_error for name, fact in ends.items() if fact.std_error},
        }


def shown(value: Any, digits: int = 4) -> str:
    """Return a value as short text."""
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        if len(value) <= _LONGEST_LIST:
            return ", ".join(map(shown, value)) or "none"
        return f"{shown(value[:3])}, …, {shown(value[-1])} ({len(value):,} in all)"
    if isinstance(value, float):
        is_whole = 10 ** (digits - 1) <= abs(value) < 1e9
        return f"{value:,.0f}" if is_whole else f"{value:.{digits}g}"
    return approximately(value) if isinstance(value, int) else str(value)


def _rounded(value: float, digits: int, mark: str | None) -> float:
    """Round a bound away from the true value, so that it stays a bound."""
    if mark not in (LOWER, UPPER):
        return value
    return rounded_outwards(value, digits, is_lower=mark == LOWER)


def under_assumption(assumption: str | None, claim: str) -> str:
    """Return a claim as a sentence, which opens with what it assumes."""
    return claim[0].upper() + claim[1:] if assumption is None else f"If {assumption}, {claim}"


def percent(share: float) -> str:
    """Return a share as a percentage, which is 0% or 100% only if it is just that."""
    if 0 < share < 0.1:
        return f"{100 * share:.2g}%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def strict(value: Any) -> Any:
    """Return a value that strict JSON can hold."""
    if isinstance(value, list):
        return list(map(strict, value))
    if isinstance(value, int) and value.bit_length() > _MOST_PRINTED_BITS:
        return approximately(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
