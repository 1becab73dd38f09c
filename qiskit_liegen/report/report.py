"""The report, as text, HTML and JSON."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, cast

from qiskit_liegen.report.facts import Advice, Fact, Section
from qiskit_liegen.report.pages import page, printable
from qiskit_liegen.report.records import ReportRecord
from qiskit_liegen.report.tables import as_text
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.saving import write_whole
from qiskit_liegen.support.style import png

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_WIDTH = 100
_DOTS_AN_INCH = 150
_PIXELS_AN_INCH = 68


@dataclass(frozen=True, eq=False)
class Report:
    """Whether a circuit will train, what it can fit, and what it costs.

    Print it for text; a notebook shows it as HTML with plots. Each section is also an attribute
    named by its key: `targets`, `reach`, `trainability`, `expressivity`, `algebra`, `cost`, and
    `generators`, a list.

    Attributes:
        title: The circuit's name, and its numbers of qubits, weights and inputs.
        sections: The parts of the report, in the order in which they are shown.
        advice: Changes that were tried out, the most useful first.

    Examples:
        >>> report = lg.analyze(["X", "Y"], "Z")
        >>> report.title
        'Generators: 1 qubit, 2 weights'
        >>> fact = report.algebra.get("dimension")
        >>> fact.value, fact.mark
        (3, 'exact')
    """

    title: str
    sections: list[Section]
    advice: list[Advice]

    @property
    def verdict(self) -> list[str]:
        """The main answers in sentences, one entry for each section that gives one."""
        return [section.verdict for section in self.sections if section.verdict]

    def __getattr__(self, key: str) -> Any:
        for section in self.__dict__.get("sections", ()):
            if section.key == key:
                return section if section.rows is None else section.rows
        raise AttributeError(f"A report has no attribute or section {key!r}.")

    def to_dict(self) -> ReportRecord:
        """Return the report as strict JSON, which has no NaN or infinity.

        Returns:
            `format_version`, `title`, `verdict`, `advice`, and each section by its key. In a
                section, `marks` says whether each number is exact, a bound or an estimate.
        """
        found: dict[str, object] = {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "verdict": self.verdict,
        }
        for section in self.sections:
            if section.rows is None:
                found[section.key] = section.to_dict()
            else:
                found[section.key] = [row.to_dict() for row in section.rows]
        found["advice"] = [item.to_dict() for item in self.advice]
        return cast(ReportRecord, found)

    def plots(self) -> dict[str, "Figure"]:
        """Draw the report's plots. One with too many marks to read is left out.

        Returns:
            Matplotlib figures by name.
        """
        figures = {}
        for section in self._shown:
            for name, draw in section.plots.items():
                with suppress(LimitError):
                    figures[name] = draw()
        return figures

    def save(self, path: str | Path) -> None:
        """Write the report as one HTML file that needs nothing else.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            OSError: If the file cannot be written.
        """
        write_whole(path, self._html(standalone=True).encode(errors="replace"))

    def _repr_html_(self) -> str:
        return self._html(standalone=False)

    def __repr__(self) -> str:
        lines = [self.title]
        if self._headline:
            lines += ["", *_indented(_aligned(self._headline))]
        for sentence in self.verdict:
            lines += ["", fill(sentence, _WIDTH)]
        if self.advice:
            lines += ["", "Advice"]
        for rank, item in enumerate(self.advice, 1):
            text = f"{rank}. {item.text} {item.drawback}"
            lines.append(fill(text, _WIDTH, initial_indent=" " * 2, subsequent_indent=" " * 5))
            lines.append(" " * 5 + self._effect(item))
        for section in self._shown:
            lines += ["", section.title, *_indented(_lines_of(section))]
        return printable("\n".join(lines))

    @property
    def _shown(self) -> list[Section]:
        return [s for s in self.sections if s.is_shown and (s.details or s.notes or s.table)]

    @property
    def _headline(self) -> list[Fact]:
        return [fact for s in self.sections for key in s.headline if (fact := s.get(key))]

    def _effect(self, item: Advice) -> str:
        """Return what a change does, without the figure before it if the report has that."""
        present = (section.get(item.before.key) for section in self.sections if section.is_shown)
        if any(fact and fact.value == item.before.value for fact in present):
            return f"{item.after.label}, with this change: {item.after.marked_text}"
        return item.figures

    @cached_property
    def _images(self) -> dict[str, tuple[str, int]]:
        """Each plot as a PNG in base64, with a width in pixels that gives all one size of text."""
        images = {}
        for name, figure in self.plots().items():
            encoded = base64.b64encode(png(figure, _DOTS_AN_INCH)).decode()
            images[name] = encoded, round(_PIXELS_AN_INCH * figure.get_figwidth())
        return images

    def _html(self, *, standalone: bool) -> str:
        return page(
            "report",
            self.title,
            standalone=standalone,
            headline=self._headline,
            verdict=self.verdict,
            advice=[(item, self._effect(item)) for item in self.advice],
            sections=self._shown,
            images=self._images,
        )


def reworded(report: Report, words: Mapping[str, str]) -> Report:
    """Return the report with its options under other names, such as those of the command."""
    sections = [
        replace(
            section,
            verdict=section.verdict and with_words(section.verdict, words),
            notes=[with_words(note, words) for note in section.notes],
        )
        for section in report.sections
    ]
    return replace(report, sections=sections)


def with_words(text: str, words: Mapping[str, str]) -> str:
    """Return a text with each of some words replaced."""
    for old, new in words.items():
        text = text.replace(old, new)
    return text


def _lines_of(section: Section) -> list[str]:
    lines = as_text(section.table).splitlines() if section.table else []
    lines += _aligned(section.details)
    for note in section.notes:
        lines += fill(note, _WIDTH - 2).splitlines()
    return lines


def _aligned(facts: list[Fact]) -> list[str]:
    width = max((len(fact.label) for fact in facts), default=0)
    return [f"{fact.label:<{width}}  {fact.marked_text}" for fact in facts]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
