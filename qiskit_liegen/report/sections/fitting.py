"""What a model can fit: the frequencies of its output, and the error that they leave."""

import math
from functools import partial

from qiskit.circuit import ParameterExpression

from qiskit_liegen.circuits.ir import Rotation
from qiskit_liegen.expressivity.fourier.bounds import approximation_bounds
from qiskit_liegen.expressivity.fourier.envelope import NonlinearError
from qiskit_liegen.expressivity.fourier.frequency_set import (
    FrequencySet,
    angles_as_inputs,
    frequency_set_of,
)
from qiskit_liegen.report import plots
from qiskit_liegen.report.facts import Fact, Section, shown
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.estimate import EXACT, LOWER, UPPER
from qiskit_liegen.support.formatting import counted

_MAIN_KEYS = ("modes", "radius", "coverage_radius", "worst_error")
_MOST_LISTED = 1024
_MOST_PLOTTED_INPUTS = 12
"""Past these, the list of frequencies and their plot are too long to read, and are left out."""


def section(problem: Problem) -> Section:
    """Return the frequencies in the inputs or, for JSON and for generators, in the parameters."""
    part = Section("expressivity", "What it can fit", main_keys=_MAIN_KEYS)
    part.is_shown = bool(problem.inputs) or not problem.is_circuit
    if not problem.ir.rotations:
        return part
    found = problem.frequencies.value
    if isinstance(problem.frequencies.error, NonlinearError):
        found = _in_angles(problem)
        part.notes.append("These figures are for the gates' angles, and not for the inputs.")
    elif found is None:
        part.notes.append(str(problem.frequencies.error))
    if found is not None:
        _add_frequencies(part, found)
        _add_bounds(part, found, problem.smoothness)
    if problem.inputs:
        part.verdict = _sentence(problem, found)
        if problem.targets is None:
            part.headline = ("modes",)
        if found is not None and found.scales == (1.0,):  # The verdict has the same number.
            part.hidden.add("radius")
    return part


def _in_angles(problem: Problem) -> FrequencySet | None:
    ir, encoding = angles_as_inputs(problem.reaching, problem.inputs or problem.weights)
    names = encoding.names
    return attempt(lambda: frequency_set_of(ir, range(len(names)), names)).value


def _mark(found: FrequencySet) -> str:
    return UPPER if found.is_envelope else EXACT


def _add_frequencies(part: Section, found: FrequencySet) -> None:
    part.facts.append(Fact("inputs", "As a function of", list(found.inputs)))
    part.facts.append(Fact("modes", "Fourier modes in the output", found.size, _mark(found)))
    if len(found.axes) == 1 and len(found.axes[0]) <= _MOST_LISTED:
        label = "Their frequencies" + (" are among" if found.is_envelope else "")
        part.facts.append(Fact("frequencies", label, found.axes[0].tolist()))
    if len(found.axes) <= _MOST_PLOTTED_INPUTS:
        part.plots["frequencies"] = partial(plots.frequencies, found)


def _add_bounds(part: Section, found: FrequencySet, smoothness: float) -> None:
    attempted = attempt(lambda: approximation_bounds(found, smoothness))
    if (bounds := attempted.value) is None:
        part.notes.append(f"The error bounds are missing: {attempted.error}")
        return
    part.facts += [
        Fact("radius", "Highest frequency, K", bounds.radius, _mark(found)),
        Fact(
            "coverage_radius",
            "Lowest missing frequency, K_cov",
            bounds.coverage_radius,
            _mark(found),
        ),
        Fact("worst_error", "Error on the worst smooth target", bounds.exact, LOWER),
    ]
    if math.isfinite(bounds.upper):
        label = "That error with free coefficients"
        part.facts.append(Fact("span_error", label, bounds.upper, UPPER))
    part.notes.append(
        "K is the highest frequency and K_cov the lowest missing one, in units of each input's "
        "fundamental frequency. The errors are L² errors, for the worst target with a Sobolev norm "
        f"of 1 at smoothness {smoothness:g}."
    )


def _sentence(problem: Problem, found: FrequencySet | None) -> str:
    if problem.ignores_inputs:
        return "It can fit only a constant."
    if isinstance(problem.frequencies.error, NonlinearError):
        inputs = set(problem.inputs)
        if all(_is_linear_in(step, inputs) for step in problem.reaching.rotations):
            return (
                "Its angles are linear in the inputs, with weights as their factors. So training "
                "moves its frequencies, and no fixed set of them limits what it can fit."
            )
        return (
            "Its angles are not linear in the inputs, so no finite set of frequencies describes "
            "what it can fit."
        )
    if found is None:
        return "Its frequencies are past the limits, so what it can fit is not known."
    return f"{_highest_frequency_sentence(found)} {_what_is_missing(found)}"


def _highest_frequency_sentence(found: FrequencySet) -> str:
    seen = [name for name, axis in zip(found.inputs, found.axes, strict=True) if len(axis) > 1]
    highest = shown(float(max(axis[-1] for axis in found.axes)))
    if len(found.inputs) == 1:
        return f"It can fit only Fourier modes in {found.inputs[0]} of frequency up to {highest}."
    text = f"It can fit only Fourier modes of frequency up to {highest} in each input."
    if unseen := len(found.inputs) - len(seen):
        text += (
            f" Of its {counted(len(found.inputs), 'input')}, {unseen:,} cannot reach the output."
        )
    return text


def _what_is_missing(found: FrequencySet) -> str:
    if not found.is_commensurate:
        return "The frequencies have no common period; lg.error_floor tests them on your data."
    return "No training adds a higher one."


def _is_linear_in(step: Rotation, inputs: set[int]) -> bool:
    """Return whether the angle's derivatives with respect to the inputs depend on weights alone."""
    angle = step.angle
    if angle.expression is None:
        return True
    if not isinstance(angle.expression, ParameterExpression):  # As in amplitude encoding.
        return False
    own = {parameter for parameter, column in angle.columns.items() if column in inputs}
    try:
        derivatives = [angle.expression.gradient(parameter) for parameter in own]
        curvatures = [
            derivative.gradient(parameter)
            for derivative in derivatives
            for parameter in own & getattr(derivative, "parameters", set())
        ]
    except RuntimeError:  # It has no derivative, as |x| has none.
        return False
    return all(curvature == 0 for curvature in curvatures)
