"""Whether a problem will train, as facts and in a sentence."""

import math

from qiskit_liegen.report.facts import Fact, percent, shown
from qiskit_liegen.support.estimate import ESTIMATE, LOWER
from qiskit_liegen.support.formatting import counted
from qiskit_liegen.trainability.results import EASY_SHOTS, MOST_SHOTS, SampledVariance

TRAINS = "It should train"

RANKS = {"cannot": 0, "unknown": 0, "flat": 1, "slow": 2, "partly": 3, "trains": 4}
"""The outlooks, from the worst to the best."""


def share_fact(found: SampledVariance) -> Fact:
    """Return the share of the live weights whose derivative is easy to resolve."""
    is_open = found.signal.is_upper_bound & ~found.is_dead
    may_be_more = any(found.shots_for(k) <= EASY_SHOTS for k in is_open.nonzero()[0].tolist())
    label = f"Derivatives that {EASY_SHOTS:,} shots resolve"
    mark = LOWER if may_be_more else ESTIMATE
    return Fact("resolved_share", label, float(found.resolved_share), mark, is_share=True)


def loss_fact(found: SampledVariance) -> Fact:
    """Return the variance of the loss."""
    return Fact.of("loss_variance", "Loss variance", found.loss)


def shots_fact(found: SampledVariance, index: int, key: str, label: str) -> Fact:
    """Return the shots that resolve one derivative, to two digits."""
    shots = found.shots_for(index)
    # A lower bound is rounded down, so that it stays one.
    unit = 10 ** max(0, math.floor(math.log10(shots)) - 1)
    if found.signal.is_upper_bound[index]:
        return Fact(key, label, shots // unit * unit, LOWER)
    rounded = (shots + unit // 2) // unit * unit
    return Fact(key, label, max(rounded, int(found.least_shots[index])), ESTIMATE)


def shots_text(found: SampledVariance, index: int) -> str:
    """Return all the shots that resolve one derivative, as in "about 300 shots"."""
    shots = shots_fact(found, index, "", "")
    text = "at least" if shots.mark == LOWER else "about"
    text += f" {counted(shots.value * found.bases, 'shot')}"
    if found.bases > 1:
        text += f" ({shown(shots.value)} in each basis)"
    return text + _on_average(found)


def _shots_in_each_basis(found: SampledVariance, shots: int) -> str:
    return f"{shots:,} shots" + f" in each of {found.bases:,} bases" * (found.bases > 1)


def _on_average(found: SampledVariance) -> str:
    return " on average" * found.is_on_average


def outlook_sentence(found: SampledVariance, observable: str, *, is_plateau: bool) -> str:
    """Return a sentence on whether the partial derivatives of the loss stand out from shot noise.

    Args:
        is_plateau: Whether flatness is known to come from a barren plateau.
    """
    if found.typical is None or found.easiest is None:
        return f"It cannot train: from this state, no weight changes {observable}."
    easiest = shots_text(found, found.easiest)
    match found.outlook:
        case "trains":
            typical = shots_text(found, found.typical)
            return f"{TRAINS}: {_resolved(found)}. A typical one takes {typical}."
        case "partly":
            typical = shots_text(found, found.typical)
            return (
                f"Only part of it will train with shots: {_resolved(found)}. "
                f"A typical one takes {typical}."
            )
        case "slow":
            return (
                "It will be slow to start training with shots: even the easiest partial derivative "
                f"takes {easiest} to resolve."
            )
        case "flat":
            cause = "It is on a barren plateau" if is_plateau else "The loss is flat"
            shots = _shots_in_each_basis(found, MOST_SHOTS)
            return (
                f"{cause}: at these initial parameters, {shots} resolve no partial derivative. "
                f"The easiest takes {easiest}."
            )
    return (
        "Whether it will train is not known: its gradient could not be estimated within the "
        f"limits. The loss variance is {loss_fact(found).text}."
    )


def _resolved(found: SampledVariance) -> str:
    live = len(found.parameters) - len(found.dead)
    resolved = round(found.resolved_share * live)
    weights = counted(live, "weight") + (" that can change it" if found.dead else "")
    if resolved == live:
        which = f"{'the' if live == 1 else 'each of the'} {weights}"
    else:
        which = f"{shown(resolved)} of the {weights} ({percent(found.resolved_share)})"
    shots = _shots_in_each_basis(found, EASY_SHOTS)
    return f"{shots} resolve the loss's derivative{_on_average(found)} for {which}"
