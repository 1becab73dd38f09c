"""Advice that makes the gradient easier to resolve."""

from itertools import chain

import numpy as np

from qiskit_liegen.circuits.observables import ProjectorSum, lone_projector
from qiskit_liegen.circuits.passes.layers import with_half_the_layers
from qiskit_liegen.circuits.states import read_state
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.report.advice.changes import (
    TRIAL_SHARE,
    advise,
    for_trial,
    sees_the_same_inputs,
    with_steps,
    without_weights,
)
from qiskit_liegen.report.facts import Advice, Fact, shown
from qiskit_liegen.report.outlook import RANKS, loss_fact, share_fact, shots_text
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.estimate import EXACT
from qiskit_liegen.support.formatting import counted
from qiskit_liegen.trainability.results import SampledVariance

_RADII = (1.0, 0.5, 0.2, 0.1, 0.05, 0.02)
"""The half-widths of the initial parameters' range that are tried, widest first."""

_WORTHWHILE_FACTOR = 2.0
_WORTHWHILE_SHARE = 0.1
"""Advice must multiply a variance by that factor, or resolve this share more of the derivatives."""

_NEAR_THE_BEST = 0.8
_HALF_OF_THE_DERIVATIVES = 0.5
"""A wider range is preferred if it resolves nearly as many derivatives as the best range, and at
least half of all derivatives where the best does."""

_LONGEST_LABEL = 16
"""A longer state is shortened in the advice's text."""


def narrow_initial_range(problem: Problem) -> Advice | None:
    """Advise the widest range of initial parameters that trains nearly as well as the best."""
    before = _if_hard_to_train(problem)
    ensemble = problem.ensemble
    if before is None or ensemble.starts is not None:
        return None
    centre = 0 * ensemble.low if ensemble.is_whole_turns else (ensemble.low + ensemble.high) / 2
    widest = (ensemble.high - ensemble.low).max() / 2
    tried: dict[float, SampledVariance] = {}
    for radius in (radius for radius in _RADII if radius < widest):
        narrowed = ensemble.between(centre - radius, centre + radius)
        found = problem.variance_on(problem.landscape, narrowed, TRIAL_SHARE / 2).value
        if found is None:
            break
        is_past_the_best = any(v.resolved_share > found.resolved_share for v in tried.values())
        tried[radius] = found
        if found.outlook == "trains" or is_past_the_best:
            break
    best = max((found.resolved_share for found in tried.values()), default=0.0)
    if best < before.resolved_share + _WORTHWHILE_SHARE:
        return None
    enough = max(min(_HALF_OF_THE_DERIVATIVES, best), _NEAR_THE_BEST * best)
    radius, after = next(item for item in tried.items() if item[1].resolved_share >= enough)
    around = "the middle of its range" if centre.any() else "zero"
    text = f"Start each weight within ±{radius:g} of {around}."
    if after.typical is not None:
        on_average = " on average" if after.is_on_average else ""
        text += f" A typical derivative then takes {shots_text(after, after.typical)}{on_average}."
    drawback = "That helps only at the start: training may end in a poor minimum near it."
    changed = for_trial(problem, ensemble=ensemble.between(centre - radius, centre + radius))
    return advise(changed, text, drawback, share_fact(before), share_fact(after))


def local_observable(problem: Problem) -> Advice | None:
    """Replace one long Pauli string by one of its letters. A sum is a Hamiltonian, and stays."""
    observable = problem.observable.traceless()
    if isinstance(observable, ProjectorSum):
        return _local_projectors(problem, observable)
    if len(observable.terms) != 1 or len(observable.qubits) <= 2:
        return None
    (((x, z), coefficient),) = observable.terms.items()
    middle_qubit = observable.qubits[len(observable.qubits) // 2]
    kept = 1 << middle_qubit
    local = PauliSum({(x & kept, z & kept): coefficient}, observable.num_qubits)
    return _if_it_helps(
        problem,
        for_trial(problem, given=local),
        f"Measure one qubit, as with {local}.",
        "That is another quantity: it suits a model's read-out, and not a value that you need.",
    )


def _local_projectors(problem: Problem, observable: ProjectorSum) -> Advice | None:
    """Replace a product projector by the mean of its qubits' own, which peaks at the same state."""
    term, width = lone_projector(observable), observable.num_qubits
    if term is None or term.factors is None:
        return None
    sizes = term.factors[:, 1:][term.factors[:, 1:] != 0] * term.coefficient / len(term.qubits)
    terms = dict(zip(chain.from_iterable(term.letters), sizes.tolist(), strict=True))
    local = PauliSum(terms, width).shifted(problem.observable.identity_part + term.coefficient / 2)
    return _if_it_helps(
        problem,
        for_trial(problem, given=local),
        "Measure the mean of the projectors on each qubit, instead of their product.",
        "The two agree in the projector's own state; elsewhere the mean is not a fidelity.",
    )


def fewer_layers(problem: Problem) -> Advice | None:
    """Keep half of a circuit's equal layers."""
    if _if_hard_to_train(problem) is None:
        return None
    halved = with_half_the_layers(problem.ir, set(problem.weights))
    if halved is None:
        return None
    ir, count, kept = halved
    return _if_it_helps(
        problem,
        with_steps(problem, ir.steps),
        f"Use {counted(kept, 'layer')} instead of {count}.",
        "A shallower circuit reaches fewer states, so its best loss may be worse.",
    )


def fewer_weights(problem: Problem) -> Advice | None:
    """Remove the rotations of the weights that never change the loss."""
    found = problem.variance.value
    if found is None or not found.dead or problem.given is None or problem.ignores_inputs:
        return None
    changed = without_weights(problem, set(np.array(problem.weights)[found.is_dead].tolist()))
    if changed is None or len(changed.weights) == len(problem.weights):
        return None
    left = set(changed.names(changed.weights))
    removed = [name for name in problem.names(problem.weights) if name not in left]
    before, after = (Fact("weights", "Weights", len(s.weights), EXACT) for s in (problem, changed))
    text = f"Remove the gates of {shown(removed)}, which never change the loss."
    where = "" if problem.ensemble.data is None else " on this data"
    drawback = f"This output stays the same{where}; other measurements of the state may not."
    return advise(changed, text, drawback, before, after)


def other_state(problem: Problem) -> Advice | None:
    """A circuit that conserves the number of ones does nothing to |0…0⟩, so try half filling."""
    before = problem.variance.value
    width = problem.ir.num_qubits
    if before is None or not before.is_dead.all() or problem.state.gates:
        return None
    if problem.ir.reset_qubits or problem.whole.amplitudes:
        return None
    label = ("01" * width)[-width:]
    options = problem.options | {"state": label}
    changed = for_trial(problem, state=read_state(label, width), options=options)
    after = changed.variance.value
    if after is None or after.is_dead.all() or after.loss.is_upper_bound:
        return None
    short = label if width <= _LONGEST_LABEL else "…0101"
    text = f"Start from a state that the gates can move, such as |{short}⟩."
    drawback = "Choose its number of ones to suit your problem, since the gates may conserve it."
    return advise(changed, text, drawback, loss_fact(before), loss_fact(after))


def _if_hard_to_train(problem: Problem) -> SampledVariance | None:
    found = problem.variance.value
    if found is None or found.outlook not in ("partly", "slow", "flat") or problem.ignores_inputs:
        return None
    return found


def _fewest(found: SampledVariance) -> int:
    """Return the shots for the easiest derivative to resolve, of which there must be one."""
    return found.shots_for(found.easiest or 0)


def _if_it_helps(
    problem: Problem, changed: Problem | None, text: str, drawback: str
) -> Advice | None:
    """Return the advice if the loss variance surely grows, and the derivatives need fewer shots."""
    before = _if_hard_to_train(problem)
    if before is None or changed is None or not sees_the_same_inputs(problem, changed):
        return None
    after = changed.variance.value
    if after is None or after.loss.is_upper_bound:
        return None
    is_easier = (
        RANKS[after.outlook] > RANKS[before.outlook]
        or after.resolved_share >= before.resolved_share + _WORTHWHILE_SHARE
        or (after.outlook == "slow" and _WORTHWHILE_FACTOR * _fewest(after) <= _fewest(before))
    )
    least_after = after.loss.value - 2 * after.loss.std_error
    most_before = before.loss.value + 2 * before.loss.std_error
    if not is_easier or least_after < _WORTHWHILE_FACTOR * most_before:
        return None
    return advise(changed, text, drawback, loss_fact(before), loss_fact(after))
