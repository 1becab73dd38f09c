"""The sections of a report. Each module here is one, so adding a section is adding a file.

A module has `section(problem)`, which returns its `Section`, and `PLACE`, by which they are sorted.
Its key also gets a line in `ReportRecord`, for type checkers.
"""

from importlib import import_module
from pkgutil import iter_modules

from qiskit_liegen.report.facts import Section
from qiskit_liegen.report.problem import Problem


def sections_of(problem: Problem) -> list[Section]:
    """Return every section, in the order in which they are read."""
    modules = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
    return [module.section(problem) for module in sorted(modules, key=lambda m: m.PLACE)]
