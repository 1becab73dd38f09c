"""Whether it will train: at its own depth, with a device's noise, and in the deep limit."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from qiskit_liegen.circuits.angle import DomainError
from qiskit_liegen.circuits.observables import as_few_strings
from qiskit_liegen.report import plots
from qiskit_liegen.report.facts import Fact, Section, under_assumption
from qiskit_liegen.report.outlook import TRAINS, loss_fact, outlook_sentence, share_fact, shots_fact
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.attempts import CUT_SHORT, Attempt, attempt
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, LOWER, UPPER, Estimate
from qiskit_liegen.support.formatting import counted
from qiskit_liegen.trainability.deep.plateau import has_projector_plateau
from qiskit_liegen.trainability.deep.repeated_layer import DeepLimit
from qiskit_liegen.trainability.noise.channels import NoisyIR
from qiskit_liegen.trainability.results import SampledVariance

PLACE = 10

_MAIN_KEYS = ("loss_variance", "deep_variance", "resolved_share", "outlook", "deep_outlook")

_FLAT_SHARE = 1e-4
"""Noise has flattened the loss once its variance is below this share of Σc²."""

_MEANINGS = (
    "The loss is the observable's expectation value, and a derivative is with respect to one "
    "weight. Variances are over the initial parameters. Shots resolve a derivative when their "
    'standard error is below its median size, or where it says "on average", below its root mean '
    "square. They are counted for each measurement basis. An exact simulator needs none."
)


def section(problem: Problem) -> Section:
    """Return the variances, and the outlook that follows from them."""
    part = Section("trainability", "Whether it will train", main_keys=_MAIN_KEYS)
    if not problem.ir.rotations or not problem.weights:
        part.facts.append(Fact("outlook", "Outlook", "cannot"))
        part.verdict = _nothing_to_train(problem)
        return part
    part.facts.append(Fact("observable", "Observable", str(problem.observable)))
    part.facts.append(Fact("start", "Initial parameters", _initial_parameters(problem)))
    if problem.given is None:
        part.notes.append("No observable was given, so this one is assumed.")
    outlook, sentences = _at_this_depth(problem, part)
    if problem.ignores_inputs and outlook != "cannot":
        outlook = "cannot"
        sentences = [
            f"It cannot learn: {problem.observable} is the same for all inputs, whatever the "
            "weights. The gates that encode them do nothing that this measurement sees."
        ]
    elif (found := problem.assessment) is not None and (found.missed or found.is_outdone):
        # It would be read as a promise that the model fits the targets.
        resolved = "Its gradient is easy to measure"
        sentences = [
            text.replace(TRAINS, resolved).replace(TRAINS.lower(), resolved.lower())
            for text in sentences
        ]
    part.facts.insert(2, Fact("outlook", "Outlook", outlook))
    if problem.held_at_zero:
        held = problem.names(problem.held_at_zero)
        part.facts.append(Fact("held_at_zero", "Weights that symmetry holds at zero", held))
        part.notes.append(
            f"Symmetry holds {len(held):,} of the {counted(len(problem.weights), 'weight')} at "
            "zero: while all of those are 0, so are their derivatives, whatever the other weights "
            "are. Each term of their generators is odd under a Pauli string that the initial "
            "state, the observable and the other gates share. That point need not be a minimum."
        )
    deep_sentence = _in_deep_limit(problem, part)
    is_off_device = problem.device is not None and problem.variance.value is None
    if deep_sentence and outlook != "cannot" and not is_off_device:
        sentences.append(deep_sentence)
    part.verdict = " ".join(sentences)
    part.notes.append(_MEANINGS)
    return part


def _nothing_to_train(problem: Problem) -> str:
    if problem.ir.rotations:
        return "It cannot train: every parameter is an input, so there is no weight."
    if problem.has_freed_angles:
        return "No gate has a parameter or an angle, so there is nothing to fit or train."
    return (
        "No gate has a parameter, so there is nothing to fit or train. "
        "With free_angles=True, each gate's angle is taken as one."
    )


def _initial_parameters(problem: Problem) -> str:
    ensemble = problem.ensemble
    if ensemble.data is not None:
        return f"{ensemble.description}, averaged over {counted(len(ensemble.data), 'row')} of data"
    if ensemble.inputs:
        return f"{ensemble.description}; with no data given, inputs are uniform on [0, 2π)"
    return ensemble.description


def _at_this_depth(problem: Problem, part: Section) -> tuple[str, list[str]]:
    """Add the facts, and return the outlook with its sentences."""
    found = problem.variance.value
    if problem.is_lost_in_noise:
        return "flat", [_no_signal(problem, part), *_outlook_without_noise(problem, part)]
    if found is None:
        part.notes.append(CUT_SHORT if problem.variance.is_cut_short else _refusal(problem))
        if isinstance(problem.variance.error, DomainError):
            part.notes.append("Give a range within that domain as angles, or give data within it.")
            return "unknown", [f"Whether it will train is not known. {problem.variance.error}"]
        if problem.device is not None:
            return "unknown", _with_unsimulated_noise(problem, part)
        return "unknown", ["Whether it will train is not known: simulating it is past the limits."]
    part.facts += [
        share_fact(found),
        loss_fact(found),
        *_derivative_facts(found),
        _method_fact(found),
    ]
    if found.is_cut_short:
        part.notes.append(CUT_SHORT)
    if not found.has_correlations and found.typical is not None:
        part.notes.append("The shots take the observable's terms as uncorrelated.")
    if not found.is_dead.all():
        part.plots["gradient variances"] = partial(plots.gradient_variances, found)
    deep = problem.deep.value
    is_plateau = problem.ensemble.is_whole_turns and (
        (deep is not None and bool(deep.is_plateau))
        or (
            found.device is None
            and has_projector_plateau(float(found.loss.value), problem.observable)
        )
    )
    sentences = [outlook_sentence(found, str(problem.observable), is_plateau=is_plateau)]
    if found.device is not None and not found.is_dead.all():
        sentences += _surviving_signal(problem, found, part)
    return found.outlook, sentences


def _refusal(problem: Problem) -> str:
    with_noise = " with this device's noise" if problem.device is not None else ""
    return f"The variances{with_noise} are missing. {problem.variance.error}"


def _derivative_facts(found: SampledVariance) -> list[Fact]:
    dead = Fact("dead_parameters", "Weights that never change the loss", found.dead)
    if found.typical is None or found.easiest is None:
        return [dead]
    facts = []
    for key, variance, index in (
        ("typical", found.gradient[found.typical], found.typical),
        ("largest", _largest_variance(found), found.strongest),
    ):
        facts.append(
            Fact.of(f"{key}_gradient_variance", f"{key.capitalize()} derivative variance", variance)
        )
        facts.append(shots_fact(found, index, f"{key}_shots", "  shots to resolve that derivative"))
    facts.append(shots_fact(found, found.easiest, "fewest_shots", "Shots for the easiest one"))
    facts.append(Fact("bases", "Bases that each take those shots", found.bases, EXACT))
    return [*facts, Fact("carriers", "Weights with 90% of the gradient", found.carriers()), dead]


def _largest_variance(found: SampledVariance) -> Estimate:
    """Return the largest variance, which is only bounded if a bound lies above every estimate."""
    return found.gradient[int(np.argmax(found.gradient.value))]


def _method_fact(found: SampledVariance) -> Fact:
    text = found.method
    if found.samples:
        text += f", {found.samples:,} samples"
    if found.device:
        text += f", with the noise of {found.device}"
    return Fact("method", "Method", text)


def _without_noise(problem: Problem) -> Attempt[SampledVariance]:
    return problem.variance_on(problem.landscape.without_noise(), problem.ensemble)


def _surviving_signal(problem: Problem, noisy: SampledVariance, part: Section) -> list[str]:
    """Compare the spread of the loss with the device's noise and without."""
    clean = _without_noise(problem).value
    if clean is None or clean.loss.is_upper_bound or not clean.loss.value > 0:
        return []
    part.facts.append(Fact.of("noiseless_loss_variance", "Loss variance without noise", clean.loss))
    share = math.sqrt(noisy.loss.value / clean.loss.value)
    signal = Fact("surviving_signal", "Signal that survives the noise", share, is_share=True)
    if noisy.loss.is_upper_bound:
        signal = replace(signal, value=min(share, 1.0), mark=UPPER)
    elif noisy.loss.is_exact and clean.loss.is_exact:
        signal = replace(signal, mark=EXACT)
    else:
        # Relative errors add in quadrature, and a square root halves them.
        errors = (float(v.loss.std_error / v.loss.value) for v in (noisy, clean))
        signal = replace(signal, mark=ESTIMATE, std_error=share * math.hypot(*errors) / 2)
    part.facts.append(signal)
    return [f"That includes the noise of {noisy.device}, which leaves {signal.text} of the signal."]


def _with_unsimulated_noise(problem: Problem, part: Section) -> list[str]:
    """Say what holds without the noise."""
    name = problem.device and problem.device.name
    unknown = f"Whether it will train on {name} is not known: its noise is past the limits."
    if (error := attempt(lambda: as_few_strings(problem.observable)).error) is not None:
        unknown += f" {error}"
    elif (error := attempt(lambda: problem.landscape.noisy).error) is not None:
        unknown = f"It cannot be compiled for {name}. {error}"
    return [unknown, *_outlook_without_noise(problem, part)]


def _no_signal(problem: Problem, part: Section) -> str:
    errors = problem.landscape.noisy.errors_in_a_shot
    part.facts.append(Fact("errors_in_a_shot", "Gate errors in a shot", errors, ESTIMATE))
    return (
        f"It will not train on {problem.device and problem.device.name}: by that device's error "
        f"rates, about {errors:,.0f} gates err in each shot, and no signal survives."
    )


def _outlook_without_noise(problem: Problem, part: Section) -> list[str]:
    if (clean := _without_noise(problem).value) is None:
        return []
    part.facts.append(Fact.of("noiseless_loss_variance", "Loss variance without noise", clean.loss))
    part.facts.append(Fact("noiseless_outlook", "Outlook without noise", clean.outlook))
    sentence = outlook_sentence(clean, str(problem.observable), is_plateau=False)
    return [f"Without noise, {sentence[0].lower()}{sentence[1:]}"]


def _in_deep_limit(problem: Problem, part: Section) -> str | None:
    """Add the facts on repeating the layer, and return their sentence."""
    deep = problem.deep.value
    if problem.device is not None:
        return _in_deep_limit_with_noise(problem, deep, part)
    if deep is None:
        part.notes.append(f"In the deep limit: {_why_not_deep(problem)}")
        return None
    variance = Fact.of("deep_variance", "Loss variance in the deep limit", deep.variance)
    part.facts.append(variance)
    if deep.is_plateau is None:
        fate = f"have a loss variance of {variance.text}"
        part.notes.append(
            "A barren plateau is a variance that decays exponentially with the width. This circuit "
            "is too small, or of no known family, to say; lg.variance_scan measures the decay."
        )
    else:
        outlook = "plateau" if deep.is_plateau else "no plateau"
        part.facts.append(Fact("deep_outlook", "Outlook in the deep limit", outlook))
        fate = "flatten into a barren plateau" if deep.is_plateau else "have no barren plateau"
        fate += f" (loss variance {variance.text})"
    claim = f"repeated many times at random angles, it would {fate}."
    return under_assumption(problem.split.assumption, claim)


def _why_not_deep(problem: Problem) -> str:
    deep = problem.deep
    if problem.has_costly_state:
        return str(deep.error)
    if deep.is_cut_short:
        return CUT_SHORT
    if isinstance(deep.error, InputError):
        return str(deep.error).replace("; use sampled_variance", "")
    return "The repeated layer's algebra, or its action on this state, is past the limits."


def _in_deep_limit_with_noise(problem: Problem, deep: DeepLimit | None, part: Section) -> str:
    part.facts.append(Fact("deep_outlook", "Outlook in the deep limit", "plateau"))
    sentence = "Repeated many times, noise would flatten it into a barren plateau"
    if deep is None:
        return f"{sentence}."
    label = "Noiseless variance in the deep limit"
    part.facts.append(Fact.of("noiseless_deep_variance", label, deep.variance))
    if deep.is_plateau:
        claim = "repeated many times, it would flatten into a barren plateau, even without noise."
        return under_assumption(problem.split.assumption, claim)
    repeats = attempt(partial(_repeats_until_flat, problem, deep)).value
    if not repeats:
        return f"{sentence}."
    part.facts.append(Fact("repeats_until_flat", "Repeats until noise flattens it", repeats, LOWER))
    return f"{sentence}, though not in fewer than {counted(repeats, 'repeat')}."


def _repeats_until_flat(problem: Problem, deep: DeepLimit) -> int | None:
    """Each repeat multiplies a Pauli path's share of the variance by least_factor² or more."""
    share = float(deep.variance.value) / problem.observable.traceless().norm ** 2
    if share <= _FLAT_SHARE or problem.is_lost_in_noise:
        return None
    target = problem.device.target  # type: ignore[union-attr]
    factor = NoisyIR.of(
        problem.whole, as_few_strings(problem.observable).traceless(), target
    ).least_factor
    if not 0 < factor < 1:
        return None
    return math.floor(math.log(_FLAT_SHARE / share) / (2 * math.log(factor)))
