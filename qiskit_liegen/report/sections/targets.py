"""How well it can fit the caller's targets: the error floor, and the errors after training."""

import numpy as np

from qiskit_liegen.report.facts import Fact, Section, shown
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.report.targets.assessment import Assessment
from qiskit_liegen.support.estimate import EXACT, LOWER
from qiskit_liegen.support.formatting import counted

_MAIN_KEYS = ("error_floor", "spread", "trained_error", "matched_error", "lacks_frequencies")

_ROUND_OFF = 1e-6
"""A floor below this share of the targets' spread is the round-off of an exact fit."""


def section(problem: Problem) -> Section:
    """Return the floor and the trained errors, if there are targets."""
    part = Section("targets", "How well it can fit the targets", main_keys=_MAIN_KEYS)
    part.hidden = {"lacks_frequencies"}
    if (found := problem.assessment) is None:
        return part
    # With labels, a floor on the RMSE would be read as one on the share of wrong labels.
    is_regression = found.targets.classes is None
    part.headline = ("spread", "error_floor") * is_regression + ("trained_error",)
    spreads = found.targets.columns.std(axis=0)
    spread = float(np.sqrt(np.mean(spreads**2)))
    part.facts.append(Fact("spread", "RMSE of a constant prediction", spread, EXACT))
    floor = None
    if (floors := found.floors.value) is None:
        part.notes.append(f"The lowest RMSE is missing. {found.floors.error}")
    else:
        floors = np.where(floors > _ROUND_OFF * spreads, floors, 0.0)
        floor = float(np.sqrt(np.mean(floors**2)))
        part.facts.append(Fact("error_floor", "Lowest RMSE that training can reach", floor, LOWER))
        if len(floors) > 1:
            part.facts.append(Fact("outputs", "Outputs", found.targets.names))
            part.facts.append(
                Fact("error_floors", "Lowest RMSE of each output", floors.tolist(), LOWER)
            )
    if (trained := found.trained.value) is None:
        part.notes.append(f"The trained error is missing. {found.trained.error}")
    else:
        part.facts.append(
            found.error_fact("trained_error", "after a short training", trained.errors)
        )
        part.facts.append(Fact("training", "Training", trained.method))
    if found.matched is not None:
        errors = found.matched.errors
        part.facts.append(found.error_fact("matched_error", "with a matched encoding", errors))
        if found.missed or found.is_outdone:  # The advice has that figure.
            part.hidden.add("matched_error")
    label = "Shown to lack their frequencies"
    part.facts.append(Fact("lacks_frequencies", label, bool(found.missed)))
    part.notes += _notes(problem, found)
    sentences = [_blame(found), _floor_sentence(floor) * is_regression, _comparison(found)]
    part.verdict = " ".join(filter(None, sentences))
    return part


def _blame(found: Assessment) -> str:
    if not found.missed:
        return ""
    which = "these labels" if found.targets.classes is not None else "these targets"
    if found.targets.classes is None and len(found.missed) < len(found.targets.names):
        which = shown(found.missed)
    return f"Its encoding cannot reach the frequencies of {which}."


def _floor_sentence(floor: float | None) -> str:
    if floor is None:
        return "No lower bound on its error is known, for the reason given below."
    if not floor:
        return "With a scale and a bias on the output, its frequencies do not limit the fit."
    return (
        "Even with a scale and a bias on the output, no training takes the root-mean-square error "
        "(RMSE) below the lowest one shown."
    )


def _comparison(found: Assessment) -> str:
    if found.missed or found.is_outdone:
        return "A circuit that is matched to their spectrum fits them better; see the advice."
    if found.trained.value is None:
        return "How well it fits after training is not known, for the reason given below."
    if found.matched is not None:
        return (
            "A circuit that is matched to the targets' spectrum is not clearly better on new rows."
        )
    return "A short training on an exact simulator gives the error shown."


def _notes(problem: Problem, found: Assessment) -> list[str]:
    notes = [
        "The RMSE is over the given data, with a scale and a bias as for scale=True in lg.fit. The "
        "lowest RMSE follows from the encoding's frequencies alone, so it includes the noise in "
        "the targets, and training may end above it. Training is simulated exactly."
    ]
    if found.targets.classes is not None:
        notes.append(
            "For labels, the RMSE is against 1 in an output's class and 0 elsewhere. It "
            "does not bound the share of wrong labels."
        )
    if found.matched is not None:
        notes.append("The matched circuit is from lg.design, on three quarters of the rows.")
    if not found.is_whole:
        rows = counted(len(found.sample.y), "random row")
        notes.append(f"The circuits are trained and measured on {rows} of the data.")
    if problem.outputs:
        notes.append("The other parts of this report are about the first observable.")
    return notes
