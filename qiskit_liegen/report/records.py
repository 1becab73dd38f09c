"""The types of a report's JSON, which docs/formats.md describes."""

from typing import Any, TypeAlias, TypedDict

SectionRecord: TypeAlias = dict[str, Any]
"""A section's values by key, and then `marks`, `std_errors` and `notes`. Which values it has
depends on the problem."""


class AdviceRecord(TypedDict):
    """One piece of advice. `figure` is the key of the number that it changes."""

    text: str
    figure: str
    before: float | str | None
    after: float | str | None
    marks: dict[str, str | None]
    std_errors: dict[str, float]


class ReportRecord(TypedDict):
    """A whole report. Each module in `sections/` has one key here."""

    format_version: int
    title: str
    verdict: list[str]
    targets: SectionRecord
    reach: SectionRecord
    trainability: SectionRecord
    expressivity: SectionRecord
    algebra: SectionRecord
    cost: SectionRecord
    generators: list[SectionRecord]
    advice: list[AdviceRecord]
