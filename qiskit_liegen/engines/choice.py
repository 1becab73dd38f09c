"""The choice among the exact engines, by their estimated costs and never by the clock.

Preparing an engine can take longer than running another. So they are prepared in turn, the quickest
to prepare first, and each search gets a share of the best time so far.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.observables import pauli_part, projectors_of
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.ladders import without_ladders
from qiskit_liegen.engines.algebra import algebra_engine
from qiskit_liegen.engines.engine import GRADIENT_COST, Engine, Outputs, Task
from qiskit_liegen.engines.marginals import by_pauli_strings
from qiskit_liegen.operators.pauli.strings import support
from qiskit_liegen.support import seconds_per
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.budget import ASSUMED_CORES, TimeBudget
from qiskit_liegen.support.errors import LimitError
from qiskit_liegen.support.limits import (
    MAX_ROW_SECONDS,
    MAX_SECTOR_STATES,
    MAX_SIMULATED_QUBITS,
    MAX_SUBSPACE_DIMENSION,
)

EXACT_ENGINES = ("statevector", "contraction", "algebra")

_WORTH_CONTRACTING = 0.05
"""The seconds of work from which it pays to plan a contraction."""

_WORTH_SEARCHING = 0.5
"""The seconds of work from which it pays to look for a small subspace or for narrower cones."""

_SEARCH_SHARE = 0.1
"""The share of the best time so far that such a search may take."""

_SHORT_SEARCH = 0.02
"""Past so many seconds, it may take only as long as one row. What is slower to find than that is
about as slow to run."""

_SUBSPACE_SHARE = 0.3
"""The share of the caller's budget that the search for a subspace may take."""

_STEPS_FOR_A_LETTER = 3
"""The work of seeking symmetries, for each letter of the generators, in Python's steps."""

_LETTERS_FOR_A_QUBIT = 10
"""The work that each qubit adds to a string that is found, in units of one letter."""

_FEW_STATES = 1 << 12
"""So many reachable basis states are listed in no time, on any width."""


def exact_engine(name: str, task: Task, rows: int, budget: TimeBudget | None = None) -> Engine:
    """Prepare the engine of this name, or for `"auto"` the one that is quickest for so many rows.

    Args:
        budget: The time that preparing an engine may take; by default any.

    Raises:
        LimitError: Before anything is run, if the task is past the limits.
    """
    shorter = replace(task, ir=without_ladders(task.ir))
    engine = _named_engine(name, shorter, rows, budget or TimeBudget())
    engine.task = replace(engine.task, ir=task.ir)  # Callers read their own circuit from it.
    return engine


def _named_engine(name: str, task: Task, rows: int, budget: TimeBudget) -> Engine:
    # It loads numba, which takes a moment.
    from qiskit_liegen.engines.statevector.engine import statevector_engine

    if name == "auto":
        return _quickest(task, max(rows, 1), budget)
    if name == "algebra":
        return _within_limit(by_pauli_strings(task, algebra_engine))
    if name == "statevector":
        return _within_limit(statevector_engine(task))
    return _within_limit(_contraction(task, budget.share(1), rows))


def _quickest(task: Task, rows: int, budget: TimeBudget) -> Engine:
    """Prepare the engines in turn, for as long as one could be quicker than the best so far."""
    from qiskit_liegen.engines.statevector.engine import engine_by_cones, joint_engine

    engines: list[Engine] = []
    refusals: dict[str, object] = {}

    def estimate(engine: Engine) -> float:
        return rows * engine.work(Outputs.BOTH) / ASSUMED_CORES

    def consider(name: str, prepare: Callable[[], Engine]) -> float:
        """Add a candidate, and return the least estimate so far."""
        found = attempt(lambda: _within_limit(prepare()), LimitError)
        if found.value is None:
            refusals[name] = found.error
        else:
            engines.append(found.value)
        return min(map(estimate, engines), default=math.inf)

    is_narrow = task.ir.num_qubits <= MAX_SIMULATED_QUBITS
    if is_narrow and task.ir.amplitudes is None:  # Each engine would do this for itself.
        task = replace(task, ir=merge_shared(task.ir))
    most_states = int(min(MAX_SECTOR_STATES, budget.seconds / seconds_per.LISTED_STATE))
    # On a wide circuit, a long listing of states is the last resort and not the first try.
    states_at_first = most_states if is_narrow else _FEW_STATES
    best = consider("statevector", lambda: joint_engine(task, states_at_first))
    if engines and task.ir.amplitudes is not None:  # Any other needs a gate for each amplitude.
        return engines[0]
    if best > _WORTH_CONTRACTING:
        planning = TimeBudget(min(best, budget.seconds))
        rival = min((engine.work(Outputs.VALUES) for engine in engines), default=math.inf)
        best = consider("contraction", lambda: _contraction(task, planning, rows, rival))
    seconds_to_split = min(_search_seconds(best, rows), _SEARCH_SHARE * budget.seconds)
    if best > _WORTH_SEARCHING and _can_split_terms(task, seconds_to_split):
        best = consider("statevector", lambda: engine_by_cones(task, _FEW_STATES))
    if best > _WORTH_SEARCHING and not any(map(projectors_of, task.observables)):
        seconds_to_close = min(_search_seconds(best, rows), _SUBSPACE_SHARE * budget.seconds)
        most = _affordable_dimension(task.ir, seconds_to_close)
        if most > 0 or not engines:
            prepare = partial(algebra_engine, max_dimension=max(most, 0))
            consider("algebra", lambda: by_pauli_strings(task, prepare))
    if not engines and not is_narrow:
        consider("statevector", lambda: joint_engine(task, most_states))
    if not engines:
        reasons = " ".join(f"{name.capitalize()}: {why}" for name, why in refusals.items())
        raise LimitError(
            f"No exact engine fits this circuit. {reasons} Fewer layers would narrow the light "
            "cones."
        )
    return min(engines, key=estimate)


def _search_seconds(best: float, rows: int) -> float:
    return min(_SEARCH_SHARE * best, max(best / rows, _SHORT_SEARCH))


def _contraction(task: Task, budget: TimeBudget, rows: int, rival: float = math.inf) -> Engine:
    from qiskit_liegen.engines.contraction.engine import contraction_engine

    passes = max(rows, 1) * (GRADIENT_COST if task.wrt else 1) / ASSUMED_CORES
    prepare = partial(contraction_engine, budget=budget, passes=passes, rival=rival)
    return by_pauli_strings(task, prepare)


def _can_split_terms(task: Task, seconds: float) -> bool:
    """Return whether there are terms to split into cones, and few enough to do it in time."""
    if not task.is_of_strings:
        return False
    terms = sum(len(pauli_part(observable).traceless().terms) for observable in task.observables)
    steps = task.ir.steps
    gates = sum(len(step.generator.terms) if isinstance(step, Rotation) else 1 for step in steps)
    return terms > 1 and seconds_per.GATE * terms * gates < seconds


def _affordable_dimension(ir: CircuitIR, seconds: float) -> int:
    """Return how many strings the algebra engine can find in so many estimated seconds."""
    generators = {step.generator for step in ir.rotations}
    letters = sum(support(string).bit_count() for g in generators for string in g.terms)
    for_a_string = 2 * seconds_per.ARRAY_ENTRY * (letters + _LETTERS_FOR_A_QUBIT * ir.num_qubits)
    for_symmetries = _STEPS_FOR_A_LETTER * seconds_per.PYTHON_STEP * letters
    return int(min(MAX_SUBSPACE_DIMENSION, (seconds - for_symmetries) / for_a_string))


def _within_limit(engine: Engine) -> Engine:
    seconds = engine.work(Outputs.BOTH)
    if seconds > MAX_ROW_SECONDS:
        raise LimitError(
            f"One row would take about {seconds:.2g} s, and the limit is {MAX_ROW_SECONDS:,.0f}."
        )
    return engine
