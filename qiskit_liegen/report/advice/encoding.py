"""Advice to replace a model by one whose frequencies are those of its targets."""

from dataclasses import replace

import numpy as np

from qiskit_liegen.report.facts import Advice
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.estimate import LOWER
from qiskit_liegen.support.formatting import counted

_RADIUS = 0.1
"""The changed problem's initial weights lie this near to the trained ones."""


def matched_encoding(problem: Problem) -> Advice | None:
    """Advise the circuit from `design`, if it is shown to fit the targets better."""
    found = problem.assessment
    if found is None or (matched := found.matched) is None:
        return None
    if not found.missed and not found.is_outdone:
        return None
    after = found.error_fact("trained_error", "after a short training", matched.errors)
    if (own := found.trained.value) is not None:
        before = found.error_fact("trained_error", "after a short training", own.errors)
    else:
        floor = float(np.sqrt(np.mean(found.floors.result() ** 2)))
        before = replace(after, value=floor, mark=LOWER, std_error=None)
    designed = matched.design
    options = {name: value for name, value in problem.options.items() if name != "state"}
    options |= {"inputs": "x", "data": found.targets.points}
    options["angles"] = designed.fit.weights - _RADIUS, designed.fit.weights + _RADIUS
    text = (
        "Match the encoding to the targets' spectrum, as lg.design does: "
        f"{counted(len(designed.frequencies), 'spectral line')} on "
        f"{counted(designed.circuit.num_qubits, 'qubit')}."
    )
    drawback = "The new circuit and observable replace yours, and are easy to simulate classically."
    return Advice(
        text, drawback, before, after, designed.circuit, designed.observable, options, designed.fit
    )
