"""Changes worth making. Each is tried out, and its figure is measured on the changed problem.

No advice drops an input, breaks a symmetry of the generators, or replaces a Hamiltonian.
"""

from qiskit_liegen.report.advice import generators, training
from qiskit_liegen.report.facts import Advice
from qiskit_liegen.report.problem import Problem

_KINDS = (
    training.other_state,
    training.narrow_initial_range,
    training.local_observable,
    training.fewer_layers,
    generators.richer_encoding,
    training.fewer_weights,
    generators.without_trace,
    generators.one_less,
    generators.one_more,
)
"""What matters most comes first."""


def advice_for(problem: Problem) -> list[Advice]:
    """Return the advice that helps this problem."""
    if not problem.ir.rotations or not problem.weights:
        return []
    return [item for kind in _KINDS if (item := kind(problem)) is not None]
