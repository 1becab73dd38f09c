"""What an ansatz can reach at any depth, and the rank of its Fisher matrix at its own."""

import numpy as np

from qiskit_liegen.expressivity.fisher import fisher_rank
from qiskit_liegen.expressivity.reach.reachable import Reachable
from qiskit_liegen.report.facts import Fact, Section, under_assumption
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.errors import AccuracyError
from qiskit_liegen.support.estimate import EXACT, LOWER, UPPER
from qiskit_liegen.support.formatting import counted

_MAIN_KEYS = ("dimension", "orbit_dimension", "is_complete", "lowest", "fisher_rank")

_SUBSPACE = (
    "The orbit is the set of states that the circuit reaches when it is repeated with new weights, "
    "and the invariant subspace is their span."
)

_RANK = (
    "The rank of the quantum Fisher matrix is the dimension of the set of states that the circuit "
    "reaches at its own depth."
)


def section(problem: Problem) -> Section:
    """Return the subspace, the orbit, the lowest value and the Fisher rank of an ansatz."""
    part = Section("reach", "What it can reach", main_keys=_MAIN_KEYS, headline=("lowest",))
    part.hidden = {"is_complete", "assumption"}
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
        if found.dimension is not None:
            part.notes.append(_SUBSPACE)
        elif found.basis_states == 2**problem.ir.num_qubits:
            part.hidden.add("basis_states")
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
        sentences.append(_depth_sentence(rank.rank, found))
        part.notes.append(_RANK)
    part.verdict = " ".join(filter(None, sentences))
    return part


def _facts(found: Reachable, mark: str) -> list[Fact]:
    facts = [
        Fact("dimension", "Dimension of the invariant subspace", found.dimension, mark),
        Fact("orbit_dimension", "Dimension of the orbit", found.orbit_dimension, mark),
        Fact("is_complete", "Reaches all of that subspace", found.is_complete, mark),
        Fact("is_real", "Its states are real", found.is_real, EXACT),
    ]
    if found.dimension is None:
        facts = [Fact("basis_states", "Basis states that it can reach", found.basis_states, UPPER)]
    if found.assumption is not None:
        facts.append(Fact("assumption", "These hold if", found.assumption))
    if found.lowest is not None:
        mark = EXACT if found.is_attained else LOWER
        facts.append(
            Fact("lowest", "Lowest expectation value at any depth", found.lowest, mark, digits=8)
        )
    return facts


def _why_not(problem: Problem) -> str:
    if problem.has_costly_state or isinstance(problem.reach.error, AccuracyError):
        return str(problem.reach.error)
    return (
        "Finding the invariant subspace is past this report's limits; lg.reachable has larger ones."
    )


def _unknown(problem: Problem) -> str:
    algebra, width = problem.algebra.value, problem.ir.num_qubits
    if algebra is None or algebra.is_upper_bound:
        return "Which states it can reach is not known, since finding them is past the limits."
    dimension = sum(part.dimension for part in algebra.parts)  # A global phase does not count.
    share = "all" if dimension == 4**width - 1 else "only a part"
    return f"Its gates generate {share} of the Lie algebra of its {counted(width, 'qubit')}."


def _reach_sentence(problem: Problem, found: Reachable) -> str:
    if found.dimension == 1:
        return under_assumption(found.assumption, "it never leaves its initial state.")
    width = problem.ir.num_qubits
    if found.dimension is None:
        claim = "at any depth, the observable cannot go below the lowest value shown."
        return f"{under_assumption(found.assumption, claim)} Training may end above it."
    where = "its invariant subspace"
    if found.dimension == 2**width:
        where = f"its {counted(width, 'qubit')}"
    if found.is_complete:
        states = "real state" if found.is_real else "state"
        claim = f"repeated often enough, the circuit reaches every {states} of {where}"
    else:
        claim = f"at any depth, the circuit reaches only some of the states of {where}"
    if found.is_attained:
        claim += ", and so attains the lowest value"
    elif found.lowest is not None:
        claim += ", and the observable cannot go below the lowest value shown"
    return under_assumption(found.assumption, f"{claim}.")


def _depth_sentence(rank: int, found: Reachable | None) -> str:
    if found is None or not found.orbit_dimension or found.assumption is not None:
        return ""
    if rank == found.orbit_dimension:
        return "It is overparameterised: more layers would not raise its Fisher rank."
    return "At its own depth it reaches only a part of those states."
