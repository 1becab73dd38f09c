"""Changes worth making. Each is tried out, and its figure is measured on the changed problem.

No advice breaks a symmetry of the generators or replaces a Hamiltonian, and only a matched encoding
may leave an input unused.
"""

from qiskit_liegen.report.advice import encoding, generators, symmetry, training
from qiskit_liegen.report.facts import Advice
from qiskit_liegen.report.problem import Problem

_KINDS = (
    training.other_state,
    training.narrow_initial_range,
    training.local_observable,
    training.fewer_layers,
    generators.richer_encoding,
    symmetry.without_held_weights,
    training.fewer_weights,
    generators.without_trace,
    generators.one_less,
    generators.one_more,
)
"""What matters most comes first."""


def advice_for(problem: Problem) -> list[Advice]:
    """Return the advice that helps this problem."""
    # The other kinds look at one observable, and could harm further ones.
    can_change = problem.ir.rotations and problem.weights and not problem.outputs
    kinds = (encoding.matched_encoding, *(_KINDS if can_change else ()))
    return [item for kind in kinds if (item := kind(problem)) is not None]
