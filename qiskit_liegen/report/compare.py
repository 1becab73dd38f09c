"""Several ansätze for one problem, side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit

from qiskit_liegen.circuits.observables import ObservableLike
from qiskit_liegen.operators.convert import Generators
from qiskit_liegen.report.analyze import analyze
from qiskit_liegen.report.facts import Fact
from qiskit_liegen.report.pages import page, printable
from qiskit_liegen.report.records import ReportRecord
from qiskit_liegen.report.report import Report
from qiskit_liegen.report.tables import Table, as_text
from qiskit_liegen.support.errors import InputError, LiegenError
from qiskit_liegen.support.saving import write_whole

_TITLE = "Comparison"
_NOTE = "≤ and ≥ mark bounds, ± a standard error, and – a figure that is missing from the report."

_FIGURES = {
    "targets": ("error_floor", "trained_error"),
    "reach": ("dimension", "lowest", "orbit_dimension", "fisher_rank"),
    "trainability": (
        "observable",
        "outlook",
        "resolved_share",
        "loss_variance",
        "typical_shots",
        "surviving_signal",
        "deep_outlook",
        "deep_variance",
    ),
    "expressivity": ("modes", "coverage_radius"),
    "algebra": ("dimension",),
    "cost": ("circuits", "two_qubit_gates", "qpu_seconds"),
}
"""The keys of the main figures in each section."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """The main figures of several reports. Print it for text; a notebook shows it as HTML.

    Attributes:
        reports: Each circuit's whole report, by name.

    Examples:
        >>> both = lg.compare({"one axis": ["X"], "two axes": ["X", "Y"]}, "Z")
        >>> both.reports["two axes"].title
        'Generators: 1 qubit, 2 weights'
        >>> both.save("comparison.html")
    """

    reports: dict[str, Report]

    def to_dict(self) -> dict[str, ReportRecord]:
        """Return the whole reports as strict JSON.

        Returns:
            Each circuit's `Report.to_dict()`, by name.
        """
        return {name: report.to_dict() for name, report in self.reports.items()}

    def save(self, path: str | Path) -> None:
        """Write the table as one HTML file that needs nothing else.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            OSError: If the file cannot be written.
        """
        write_whole(path, self._html(standalone=True).encode(errors="replace"))

    def _repr_html_(self) -> str:
        return self._html(standalone=False)

    def __repr__(self) -> str:
        return printable(f"{as_text(self._table)}\n\n{_NOTE}")

    def _html(self, *, standalone: bool) -> str:
        return page("comparison", _TITLE, standalone=standalone, table=self._table, note=_NOTE)

    @property
    def _table(self) -> Table:
        sizes = {name: report.title.rpartition(": ")[2] for name, report in self.reports.items()}
        table: Table = [{"": "Size", **sizes}]
        for section, keys in _FIGURES.items():
            for key in keys:
                facts = {name: _fact(r, section, key) for name, r in self.reports.items()}
                labels = [fact.label for fact in facts.values() if fact is not None]
                if labels:
                    texts = {name: fact.text if fact else "–" for name, fact in facts.items()}
                    table.append({"": labels[0], **texts})
        return table


def _fact(report: Report, section: str, key: str) -> Fact | None:
    part = getattr(report, section)
    return (part.get(key) or part.get(f"{key}_at_least")) if part.is_shown else None


def compare(
    circuits: Mapping[str, QuantumCircuit | Generators],
    observable: ObservableLike | None = None,
    **options: Any,
) -> Comparison:
    """Analyse several circuits for one problem, and set their main figures side by side.

    Args:
        circuits: Circuits, or lists of generators, by name.
        observable: What is measured on each.
        **options: As for `analyze`, and the same for all.

    Returns:
        The comparison, which also holds each whole report.

    Raises:
        InputError: If the circuits are not given by name, or `analyze` refuses one. The message
            then starts with its name.

    Examples:
        >>> both = lg.compare({"one axis": ["X"], "two axes": ["X", "Y"]}, "Z")
        >>> {name: report["algebra"]["dimension"] for name, report in both.to_dict().items()}
        {'one axis': 1, 'two axes': 3}
    """
    if not isinstance(circuits, Mapping) or not circuits or not all(map(str, circuits)):
        raise InputError('Give the circuits by name, as in compare({"name": circuit}, observable).')
    reports = {}
    for name, circuit in circuits.items():
        try:
            reports[str(name)] = analyze(circuit, observable, **options)
        except LiegenError as error:
            raise type(error)(f"{name}: {error}") from None
    return Comparison(reports)
