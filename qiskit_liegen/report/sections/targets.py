"""How well it can fit the caller's targets: the error floor, and the errors after training."""

import numpy as np

from qiskit_liegen.report.facts import Fact, Section, rounded_down, shown
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.report.targets.assessment import Assessment
from qiskit_liegen.support.estimate import EXACT, LOWER
from qiskit_liegen.support.formatting import counted

PLACE = 0

_MAIN_KEYS = ("error_floor", "spread", "trained_error", "matched_error", "lacks_frequencies")

_FLOOR_DIGITS = 4

_ROUND_OFF = 1e-6
"""A floor below this share of the targets' spread is the round-off of an exact fit."""


def section(problem: Problem) -> Section:
    """Return the floor and the trained errors, if there are targets."""
    part = Section("targets", "How well it can fit the targets", main_keys=_MAIN_KEYS)
    if (found := problem.assessment) is None:
        return part
    spreads = found.targets.columns.std(axis=0)
    spread = float(np.sqrt(np.mean(spreads**2)))
    part.facts.append(Fact("spread", "RMSE of the best constant", spread, EXACT))
    floor = None
    if (floors := found.floors.value) is None:
        part.notes.append(f"The floor is missing. {found.floors.error}")
    else:
        floors = np.where(floors > _ROUND_OFF * spreads, floors, 0.0)
        floor = float(np.sqrt(np.mean(floors**2)))
        part.facts.append(Fact("error_floor", "Floor on the RMSE", floor, LOWER))
        if len(floors) > 1:
            part.facts.append(Fact("outputs", "Outputs", found.targets.names))
            part.facts.append(Fact("error_floors", "  their own floors", floors.tolist(), LOWER))
    if (trained := found.trained.value) is None:
        part.notes.append(f"The trained error is missing. {found.trained.error}")
    else:
        part.facts.append(found.error_fact("trained_error", "after training", trained.errors))
        part.facts.append(Fact("training", "  by", trained.method))
    if found.matched is not None:
        errors = found.matched.errors
        part.facts.append(found.error_fact("matched_error", "with a matched encoding", errors))
    label = "Shown to lack their frequencies"
    part.facts.append(Fact("lacks_frequencies", label, bool(found.missed)))
    part.notes += _notes(problem, found)
    sentences = [_blame(found), _floor_sentence(found, floor, spread), _measured(found, part)]
    part.verdict = " ".join(filter(None, sentences))
    return part


def _blame(found: Assessment) -> str:
    if not found.missed:
        return ""
    which = "these labels" if found.targets.classes is not None else "these targets"
    if found.targets.classes is None and len(found.missed) < len(found.targets.names):
        which = shown(found.missed)
    return f"Its encoding cannot reach the frequencies of {which}."


def _floor_sentence(found: Assessment, floor: float | None, spread: float) -> str:
    if found.targets.classes is not None:  # It would be read as a floor on the wrong labels.
        return ""
    if floor is None:
        return "No floor on its error is known, for the reason given below."
    if not floor:
        return "With a scale and a bias on the output, its frequencies set no floor on the error."
    return (
        "Even with a scale and a bias on the output, no training takes the root-mean-square error "
        f"below {rounded_down(floor, _FLOOR_DIGITS)}, where a constant has {shown(spread)}."
    )


def _measured(found: Assessment, part: Section) -> str:
    own, matched = part.get("trained_error"), part.get("matched_error")
    gives = "has an error of {}" if found.targets.classes is None else "gets {} of the labels wrong"
    sentences = [] if own is None else [f"After a short training it {gives.format(own.text)}."]
    if matched is not None and (found.missed or found.is_outdone):
        sentences.append(f"A circuit matched to their spectrum {gives.format(matched.text)}.")
    elif matched is not None and own is not None:
        sentences.append("A circuit matched to their spectrum was not clearly better on new rows.")
    if not sentences and found.targets.classes is not None:
        return "How well it fits these labels is not known, for the reason given below."
    return " ".join(sentences)


def _notes(problem: Problem, found: Assessment) -> list[str]:
    notes = [
        "RMSE is the root-mean-square error over the data. Each output may have a scale and a "
        "bias, as with scale=True in lg.fit. The floor follows from the encoding's frequencies "
        "alone, so it includes the noise in the targets, and training may end above it. The "
        "trained errors are from an exact simulation."
    ]
    if found.targets.classes is not None:
        notes.append(
            "For labels, the RMSE is against 1 in an output's class and 0 elsewhere. Its floor "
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
