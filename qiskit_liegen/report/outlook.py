"""Whether a problem will train, as facts and in a sentence."""

import math

from qiskit_liegen.report.facts import Fact
from qiskit_liegen.support.estimate import ESTIMATE, LOWER
from qiskit_liegen.support.formatting import counted
from qiskit_liegen.trainability.results import EASY_SHOTS, MOST_SHOTS, SampledVariance

RANKS = {"cannot": 0, "unknown": 0, "flat": 1, "slow": 2, "partly": 3, "trains": 4}
"""The outlooks, from the worst to the best."""


def share_fact(found: SampledVariance) -> Fact:
    """Return the share of the live weights whose derivative is easy to resolve."""
    is_open = found.signal.is_upper_bound & ~found.is_dead
    may_be_more = any(found.shots_for(k) <= EASY_SHOTS for k in is_open.nonzero()[0].tolist())
    label = f"Derivatives that {_shots(found, EASY_SHOTS)} resolve"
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
    """Return the shots that resolve one derivative, as in "about 300 shots per basis"."""
    shots = shots_fact(found, index, "", "")
    return f"{'at least' if shots.mark == LOWER else 'about'} {_shots(found, shots.value)}"


def per_basis(found: SampledVariance) -> str:
    """Return what follows the word "shots" if the observable has several measurement bases."""
    return " per basis" if found.bases > 1 else ""


def _shots(found: SampledVariance, shots: int) -> str:
    return counted(shots, "shot") + per_basis(found)


def outlook_sentence(
    found: SampledVariance, *, is_plateau: bool = False, can_fit: bool = True
) -> str:
    """Return a sentence on whether the partial derivatives of the loss stand out from shot noise.

    Args:
        is_plateau: Whether flatness is known to come from a barren plateau.
        can_fit: False if the model is known to fit its targets badly, however well it trains.
    """
    if found.easiest is None:
        return "It cannot train: from this initial state, no weight changes the observable."
    on_average = " on average" if found.is_on_average else ""
    easiest = shots_text(found, found.easiest) + on_average
    is_open = share_fact(found).mark == LOWER  # Some derivatives have only an upper bound.
    match found.outlook:
        case "trains":
            claim = "It should train" if can_fit else "Its gradient is easy to measure"
            return f"{claim}: {_resolved(found)}."
        case "partly" if is_open:
            return (
                f"At least part of it should train: {_resolved(found)}. The others could not be "
                "estimated in the time."
            )
        case "slow" if is_open:
            return (
                f"It can start to train with {_shots(found, MOST_SHOTS)}. Whether fewer would do "
                "is not known, since some partial derivatives could not be estimated in the time."
            )
        case "partly":
            return f"Only part of it will train with shots: {_resolved(found)}."
        case "slow":
            return (
                "It will be slow to start training with shots: even the easiest partial derivative "
                f"takes {easiest} to resolve."
            )
        case "flat":
            cause = "It is on a barren plateau" if is_plateau else "The loss is flat"
            return (
                f"{cause}: at these initial weights, {_shots(found, MOST_SHOTS)} resolve no "
                f"partial derivative. The easiest takes {easiest}."
            )
    return "Whether it will train is not known: estimating its gradient is past the limits."


def _resolved(found: SampledVariance) -> str:
    live = len(found.parameters) - len(found.dead)
    resolved = round(found.resolved_share * live)
    weights = counted(live, "weight") + (" that can change the loss" if found.dead else "")
    if resolved == live:
        which = f"{'the' if live == 1 else 'each of the'} {weights}"
    else:
        at_least = "at least " if share_fact(found).mark == LOWER else ""
        which = f"{at_least}{resolved:,} of the {weights}"
    start = "on average over" if found.is_on_average else "at typical"
    return (
        f"{start} initial weights, {_shots(found, EASY_SHOTS)} resolve the partial derivative "
        f"for {which}"
    )
