"""What the gates can build: their dynamical Lie algebra."""

from qiskit_liegen.algebra.algebra import LieAlgebra
from qiskit_liegen.report.facts import Fact, Section
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.attempts import CUT_SHORT, Attempt, attempt
from qiskit_liegen.support.errors import AccuracyError, AtLeastError
from qiskit_liegen.support.estimate import EXACT, LOWER, UPPER

_MAIN_KEYS = ("dimension", "center_dimension", "name", "class")

_MEANINGS = (
    "The dynamical Lie algebra is the span of the generators and their nested commutators. Its "
    "dimension is that of the group of unitaries that they generate."
)


def section(problem: Problem) -> Section:
    """Return the algebra's dimension, centre, name and class."""
    part = Section("algebra", "Lie algebra", notes=[_MEANINGS], main_keys=_MAIN_KEYS)
    algebra = problem.algebra.value
    if algebra is None:
        if isinstance(error := problem.algebra.error, AtLeastError):
            _add_bounds(part, error)
        part.notes.append(_why_not("Finding the whole algebra", problem.algebra))
    else:
        _add_facts(part, algebra)
    if problem.ensemble.data is not None:
        part.notes.append("Only the weights' gates count here, and not those that encode the data.")
    return part


def _add_bounds(part: Section, error: AtLeastError) -> None:
    if error.dimension:
        part.facts.append(
            Fact("dimension_at_least", "Dimension of the algebra", error.dimension, LOWER)
        )
    if error.at_most is not None:
        part.facts.append(
            Fact("dimension_at_most", "Dimension of the algebra", error.at_most, UPPER)
        )
        part.notes.append(
            "The upper bound comes from a symmetry, or from giving each Pauli term a weight of its "
            "own. The dimension may be far from either bound."
        )


def _add_facts(part: Section, algebra: LieAlgebra) -> None:
    named = attempt(lambda: (algebra.name, algebra.kind, algebra.center_dimension))
    mark = UPPER if algebra.is_upper_bound else EXACT
    part.facts.append(Fact("dimension", "Dimension of the algebra", algebra.dimension, mark))
    if named.value is None:
        part.notes.append(_why_not("Naming the algebra", named))
    elif algebra.is_upper_bound:
        part.facts.insert(0, Fact("name", "Contained in", named.value[0]))
    else:
        name, kind, center = named.value
        part.facts.insert(0, Fact("name", "Algebra", name))
        part.facts.append(Fact("center_dimension", "Dimension of its centre", center, EXACT))
        part.facts.append(Fact("class", "Class", kind))
    if algebra.is_upper_bound:
        part.notes.append("Gates share parameters, so they may generate only a part of it.")


def _why_not(step: str, attempted: Attempt[object]) -> str:
    if attempted.is_cut_short:
        return CUT_SHORT
    if isinstance(attempted.error, AccuracyError):
        return f"{step} needs a decision that round-off does not allow; lg.lie_algebra says which."
    return f"{step} is past this report's limits; lg.lie_algebra has larger ones."
