"""The choice among the exact engines, by counted work and never by the clock.

Preparing an engine can take longer than running another. So they are prepared in turn, the quickest
to prepare first, and each search is cut off at a share of the best time so far. The constants are
rough and empirical. They decide which exact engine runs, and when a task is refused.
"""

import math
from collections.abc import Callable

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.engines.algebra import algebra_engine
from qiskit_liegen.engines.engine import GRADIENT_COST, Allowance, Engine, Outputs, Task
from qiskit_liegen.operators.pauli.strings import support
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import (
    MAX_ROW_SECONDS,
    MAX_SECTOR_STATES,
    MAX_SIMULATED_QUBITS,
    MAX_SUBSPACE_DIMENSION,
)

EXACT_ENGINES = ("statevector", "contraction", "algebra")

ASSUMED_CORES = 2
"""Running is shared among the cores and preparing is not. A constant keeps the choice portable."""

_WORTH_CONTRACTING = 0.05
"""The seconds of work from which it pays to plan a contraction."""

_WORTH_SEARCHING = 1.0
"""The seconds of work from which it pays to look for a small subspace or for narrower cones."""

_SEARCH_SHARE = 0.1
"""The share of the best time so far that such a search may take."""

_SEARCH_PATIENCES = 3
"""For a subspace, that share is of at most this many times the caller's patience."""

_SECONDS_FOR_A_CONE_STEP = 1e-5
"""The counted work of splitting into light cones, for each term and each step of the circuit."""

_LETTERS_FOR_A_QUBIT = 10
"""The work that each qubit adds to a string that is found, counted in letters."""

_SECONDS_FOR_A_LETTER = 5e-8
"""The counted work of closing a subspace, for each string found and each letter of a generator."""

_STATES_IN_A_SECOND = 20_000
"""The reachable basis states that can be followed through a typical circuit in a second."""

_FEW_STATES = 1 << 12
"""So many reachable basis states are listed in no time, on any width."""


def exact_engine(name: str, task: Task, rows: int, *, patience: float = math.inf) -> Engine:
    """Prepare the engine of this name, or for `"auto"` the one that is quickest for so many rows.

    Args:
        patience: The counted seconds that preparing an engine may take.

    Raises:
        LimitError: Before anything is run, if the task is past the limits.
    """
    # These load numba, which takes a moment.
    from qiskit_liegen.engines.contraction.engine import contraction_engine
    from qiskit_liegen.engines.statevector.engine import statevector_engine

    if name == "auto":
        return _quickest(task, rows, patience)
    if name == "algebra":
        return _within_limit(algebra_engine(task))
    if name == "statevector":
        return _within_limit(statevector_engine(task))
    allowance = Allowance(passes=_passes(task, rows), patience=patience)
    return _within_limit(contraction_engine(task, allowance))


def _quickest(task: Task, rows: int, patience: float) -> Engine:
    """Try the engines, those that are quick to prepare first, for as long as one could win."""
    from qiskit_liegen.engines.contraction.engine import contraction_engine
    from qiskit_liegen.engines.statevector.engine import engine_by_cones, joint_engine

    contest = _Contest(rows)
    is_narrow = task.ir.num_qubits <= MAX_SIMULATED_QUBITS
    most_states = int(min(MAX_SECTOR_STATES, _STATES_IN_A_SECOND * patience))
    # On a wide circuit, a long listing of states is the last resort and not the first try.
    states_at_first = most_states if is_narrow else _FEW_STATES
    contest.enter("statevector", lambda: joint_engine(task, states_at_first))
    if contest.seconds > _WORTH_CONTRACTING:
        allowance = Allowance(contest.seconds, _passes(task, rows), patience)
        contest.enter("contraction", lambda: contraction_engine(task, allowance))
    seconds_to_split = _SEARCH_SHARE * min(contest.seconds, patience)
    if contest.seconds > _WORTH_SEARCHING and _can_split_terms(task, seconds_to_split):
        contest.enter("statevector", lambda: engine_by_cones(task, _FEW_STATES))
    if contest.seconds > _WORTH_SEARCHING:
        seconds_to_close = _SEARCH_SHARE * min(contest.seconds, _SEARCH_PATIENCES * patience)
        most = _affordable_dimension(task.ir, seconds_to_close)
        contest.enter("algebra", lambda: algebra_engine(task, max_dimension=most))
    if contest.best is None and not is_narrow:
        contest.enter("statevector", lambda: joint_engine(task, most_states))
    if contest.best is None:
        reasons = " ".join(f"{name.capitalize()}: {why}" for name, why in contest.refusals.items())
        raise LimitError(
            f"No exact engine fits this circuit. {reasons} Fewer layers would narrow the light "
            "cones."
        )
    return contest.best


class _Contest:
    """The quickest engine so far, and why others were refused."""

    def __init__(self, rows: int) -> None:
        self.rows = max(rows, 1)
        self.best: Engine | None = None
        self.seconds = math.inf
        self.refusals: dict[str, str] = {}

    def enter(self, name: str, prepare: Callable[[], Engine]) -> None:
        try:
            engine = _within_limit(prepare())
        except LimitError as error:
            self.refusals[name] = str(error)
            return
        seconds = self.rows * engine.work(Outputs.BOTH) / ASSUMED_CORES
        if seconds < self.seconds:
            self.best = engine
            self.seconds = seconds


def _passes(task: Task, rows: int) -> float:
    """Return the forward passes that the task comes to, for each core."""
    return max(rows, 1) * (GRADIENT_COST if task.wrt else 1) / ASSUMED_CORES


def _can_split_terms(task: Task, seconds: float) -> bool:
    """Return whether there are terms to split into cones, and few enough to do it in time."""
    terms = sum(len(observable.traceless().terms) for observable in task.observables)
    return terms > 1 and _SECONDS_FOR_A_CONE_STEP * terms * len(task.ir.steps) < seconds


def _affordable_dimension(ir: CircuitIR, seconds: float) -> int:
    """Return how many strings the algebra engine can find in so many counted seconds."""
    generators = {step.generator for step in ir.rotations}
    letters = sum(support(string).bit_count() for g in generators for string in g.terms)
    for_a_string = _SECONDS_FOR_A_LETTER * (letters + _LETTERS_FOR_A_QUBIT * ir.num_qubits)
    return int(min(MAX_SUBSPACE_DIMENSION, seconds / for_a_string))


def _within_limit(engine: Engine) -> Engine:
    seconds = engine.work(Outputs.BOTH)
    if seconds > MAX_ROW_SECONDS:
        raise LimitError(
            f"One row would take about {seconds:.2g} s, and the limit is {MAX_ROW_SECONDS:,.0f}."
        )
    return engine
