"""A changed problem, and the advice that carries it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qiskit_liegen.circuits.from_qiskit.reader import read_circuit
from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.circuits.observables import for_caller
from qiskit_liegen.circuits.synthesis.writing import written_circuit
from qiskit_liegen.report.facts import Advice, Fact
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.trainability.ensemble import WHOLE_TURN, Ensemble

TRIAL_SHARE = 0.25
"""The share of the report's time budget that trying out one change may take."""


def for_trial(problem: Problem, **changes: Any) -> Problem:
    """Return the problem with these fields changed, and a smaller time budget."""
    shortened = replace(problem, given=problem.observable, seconds=TRIAL_SHARE * problem.seconds)
    return replace(shortened, **changes)


def with_steps(problem: Problem, steps: Sequence[Step]) -> Problem | None:
    """Return the problem with other steps, or None if they drop an input or every weight."""
    if problem.ir.amplitudes and problem.ir.amplitudes.entries:
        return None  # The angles of an amplitude encoding cannot be written as Qiskit's.
    ir = read_circuit(written_circuit(problem.ir.with_steps(steps)))
    columns = {parameter.name: k for k, parameter in enumerate(ir.parameters)}
    inputs, weights = problem.names(problem.inputs), problem.names(problem.weights)
    kept = [place for place, name in enumerate(weights) if name in columns]
    if not kept or not columns.keys() >= set(inputs):
        return None
    old = problem.ensemble
    ensemble = Ensemble(
        [columns[weights[place]] for place in kept],
        [columns[name] for name in inputs],
        old.low[kept],
        old.high[kept],
        None if old.starts is None else old.starts[:, kept],
        old.data,
    )
    return with_ir(problem, ir, ensemble)


def without_weights(problem: Problem, weights: set[int]) -> Problem | None:
    """Return the problem without the rotations that are the identity once these weights are 0."""

    def does_nothing(step: Step) -> bool:
        if not isinstance(step, Rotation) or not step.angle.linear:
            return False
        return step.angle.linear.keys() <= weights and not step.angle.offset

    return with_steps(problem, [step for step in problem.ir.steps if not does_nothing(step)])


def with_ir(problem: Problem, ir: CircuitIR, ensemble: Ensemble) -> Problem:
    """Return the problem for another circuit, whose parameters the ensemble describes."""
    return for_trial(problem, ir=ir, ensemble=ensemble, is_circuit=True)


def sees_the_same_inputs(problem: Problem, changed: Problem) -> bool:
    """Return whether every input that can reach the output still can."""
    before, after = (own.landscape.is_live[own.inputs] for own in (problem, changed))
    return bool((after >= before).all()) and not changed.ignores_inputs


def advise(changed: Problem, text: str, drawback: str, before: Fact, after: Fact) -> Advice:
    """Return advice with the changed problem, as `analyze` takes it."""
    source, ensemble = changed.ir.source, changed.ensemble
    options = dict(changed.options)
    if ensemble.inputs:
        options["inputs"] = changed.names(ensemble.inputs)
    if ensemble.data is not None:
        options["data"] = ensemble.data
    if ensemble.starts is not None:
        options["starts"] = ensemble.starts
    elif ensemble.angles is not None and not np.array_equal(ensemble.angles, WHOLE_TURN):
        options["angles"] = ensemble.angles
    circuit = written_circuit(changed.ir) if source is None else source
    observable = for_caller(changed.observable)
    return Advice(text, drawback, before, after, circuit, observable, options)
