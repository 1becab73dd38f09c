"""The sections of a report. Each module here has `section(problem)`, which returns one."""

from qiskit_liegen.report.sections import (
    algebra,
    cost,
    fitting,
    generators,
    reach,
    targets,
    training,
)

SECTIONS = (targets, reach, training, fitting, algebra, cost, generators)
"""In the order in which they are read."""
