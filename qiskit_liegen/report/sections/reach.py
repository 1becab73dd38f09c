"""What an ansatz can reach at any depth, and the rank of its Fisher matrix at its own."""

import numpy as np

from qiskit_liegen.expressivity.fisher import fisher_rank
from qiskit_liegen.expressivity.reach.reachable import Reachable
from qiskit_liegen.report.facts import Fact, Section, rounded_down, shown, under_assumption
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.errors import AccuracyError
from qiskit_liegen.support.estimate import EXACT, LOWER, UPPER
from qiskit_liegen.support.formatting import counted

PLACE = 5

_MAIN_KEYS = ("dimension", "orbit_dimension", "is_complete", "lowest", "fisher_rank")

_MEANINGS = (
    "The sector is the smallest subspace that the state stays in when the circuit is repeated with "
    "new weights. The orbit is the set of states that it then reaches. The rank of the quantum "
    "Fisher matrix is the dimension of the set that it reaches at its own depth."
)


def section(problem: Problem) -> Section:
    """Return the sector, the orbit, the lowest value and the Fisher rank, unless it has inputs."""
    part = Section("reach", "What it can reach", main_keys=_MAIN_KEYS)
    if problem.inputs or not problem.ir.rotations:
        return part
    found = None
    if (reach := problem.reach.value) is not None:
        found = attempt(lambda: Reachable.of(reach, problem.given)).value
    if found is None:
        part.notes.append(_why_not(problem))
        if (given := problem.given) is not None:
            found = attempt(lambda: problem.repeated.floor(given)).value
    if found is not None:
        part.facts += _facts(found, UPPER if reach and reach.is_upper_bound else EXACT)
    sentences = [_unknown(problem) if found is None else _reach_sentence(problem, found)]
    rng = np.random.default_rng(problem.seed)
    rank = None
    if not problem.has_costly_state:
        rank = attempt(
            lambda: fisher_rank(problem.whole, problem.weights, [], None, rng, problem.seconds)
        ).value
    if rank is not None:
        redundant = problem.names([problem.weights[place] for place in rank.redundant])
        part.facts.append(Fact("fisher_rank", "Fisher rank at this depth", rank.rank, EXACT))
        part.facts.append(Fact("redundant", "Redundant weights", redundant))
        sentences.append(_rank_sentence(len(problem.weights), rank.rank, found))
    part.notes.append(_MEANINGS)
    part.verdict = " ".join(sentences)
    return part


def _facts(found: Reachable, mark: str) -> list[Fact]:
    facts = [
        Fact("dimension", "Dimension of the sector", found.dimension, mark),
        Fact("orbit_dimension", "Dimension of the orbit", found.orbit_dimension, mark),
        Fact("is_complete", "Reaches all of the sector", found.is_complete, mark),
        Fact("is_real", "Its states are real", found.is_real, EXACT),
    ]
    if found.dimension is None:
        facts = [Fact("basis_states", "Basis states that it links", found.basis_states, UPPER)]
    if found.assumption is not None:
        facts.append(Fact("assumption", "These hold if", found.assumption))
    if found.lowest is not None:
        mark = EXACT if found.is_attained else LOWER
        facts.append(Fact("lowest", "Lowest value at any depth", found.lowest, mark, digits=8))
    return facts


def _why_not(problem: Problem) -> str:
    if problem.has_costly_state or isinstance(problem.reach.error, AccuracyError):
        return str(problem.reach.error)
    return "Following the state is past this report's limits; lg.reachable has larger ones."


def _unknown(problem: Problem) -> str:
    algebra, width = problem.algebra.value, problem.ir.num_qubits
    if algebra is None or algebra.is_upper_bound:
        return "Which states it can reach is past the limits."
    dimension = sum(part.dimension for part in algebra.parts)  # A global phase does not count.
    return (
        f"Its gates generate a Lie algebra of dimension {shown(dimension)}, out of "
        f"{shown(4**width - 1)} on {counted(width, 'qubit')}."
    )


def _reach_sentence(problem: Problem, found: Reachable) -> str:
    if found.dimension == 1:
        return under_assumption(found.assumption, "it never leaves its initial state.")
    width = problem.ir.num_qubits
    lowest = _lowest_text(found)
    if found.dimension is None:
        text = f"at any depth the observable cannot go below {lowest}"
        if found.basis_states != 2**width:
            text += f", since the state stays within {shown(found.basis_states)} basis states"
        return under_assumption(found.assumption, f"{text}.")
    is_everything = found.dimension == 2**width
    where = f"of a sector of dimension {shown(found.dimension)}"
    if is_everything:
        where = f"of its {counted(width, 'qubit')}"
    if found.is_complete:
        text = f"with enough layers it reaches every {'real ' * bool(found.is_real)}state {where}"
    else:
        text = f"at any depth it reaches only some of the states {where}"
    text = under_assumption(found.assumption, text)
    if found.lowest is None:
        return f"{text}."
    if found.is_attained:
        return f"{text}, and takes the observable down to {lowest}."
    return f"{text}, and the observable cannot go below {lowest}."


def _lowest_text(found: Reachable) -> str:
    lowest = found.lowest or 0
    text = f"{lowest:g}" if found.is_attained else rounded_down(lowest, 6)
    return text.replace("-", "−", 1) if lowest < 0 else text


def _rank_sentence(weights: int, rank: int, found: Reachable | None) -> str:
    text = f"The Fisher matrix of its {counted(weights, 'weight')} has rank {rank:,}"
    if found is None or found.orbit_dimension is None or found.assumption is not None:
        return f"{text}."
    if rank == found.orbit_dimension:
        return f"{text}, and more layers would not raise it."
    return f"{text}, and more layers would raise it to {shown(found.orbit_dimension)}."
