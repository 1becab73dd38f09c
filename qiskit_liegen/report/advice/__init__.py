"""Changes worth making. Each is tried out, and its figure is measured on the changed problem.

No advice drops an input, breaks a symmetry of the generators, or replaces a Hamiltonian.
"""

from qiskit_liegen.report.advice import generators, training
from qiskit_liegen.report.facts import Advice
from qiskit_liegen.report.problem import Subject

_KINDS = (
    training.other_state,
    training.narrow_start,
    training.local_observable,
    training.fewer_layers,
    generators.richer_encoding,
    training.fewer_weights,
    generators.without_trace,
    generators.one_less,
    generators.one_more,
)
"""What matters most comes first."""


def advice_for(subject: Subject) -> list[Advice]:
    """Return the advice that helps this problem."""
    if not subject.reading.rotations or not subject.weights:
        return []
    return [item for kind in _KINDS if (item := kind(subject)) is not None]
