"""Whether it will train: at its own depth, with a device's noise, and in the deep limit."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from qiskit_liegen.circuits.angle import DomainError
from qiskit_liegen.circuits.observables import as_few_strings
from qiskit_liegen.report import plots
from qiskit_liegen.report.facts import Fact, Section, under_assumption
from qiskit_liegen.report.outlook import (
    loss_fact,
    outlook_sentence,
    per_basis,
    share_fact,
    shots_fact,
)
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.attempts import CUT_SHORT, attempt
from qiskit_liegen.support.errors import InputError
from qiskit_liegen.support.estimate import ESTIMATE, EXACT, LOWER, UPPER, Estimate
from qiskit_liegen.support.formatting import counted
from qiskit_liegen.trainability.deep.plateau import has_projector_plateau
from qiskit_liegen.trainability.deep.repeated_layer import DeepLimit
from qiskit_liegen.trainability.ensemble import range_in_words
from qiskit_liegen.trainability.methods import loss_variance_of
from qiskit_liegen.trainability.noise.channels import NoisyIR
from qiskit_liegen.trainability.results import SampledVariance

_MAIN_KEYS = ("loss_variance", "deep_variance", "resolved_share", "outlook", "deep_outlook")

_FLAT_SHARE = 1e-4
"""Noise has flattened the loss once its variance is below this share of Σc²."""

_HEADLINE = ("loss_variance", "typical_shots", "surviving_signal")

_IN_THE_VERDICT = {"outlook", "resolved_share", "noiseless_outlook", "errors_in_a_shot"}

_MEANINGS = (
    "The loss is the observable's expectation value, and variances are over the initial weights. "
    "Shots resolve a partial derivative when their standard error is below its median size."
)

_NOISE = (
    "The device's noise is twirled into Pauli errors, and acts on the circuit compiled layer by "
    "layer, as with keep_layers=True. A default run merges layers, so it can have less noise."
)


def section(problem: Problem) -> Section:
    """Return the variances, and the outlook that follows from them."""
    part = Section("trainability", "Whether it will train", main_keys=_MAIN_KEYS)
    part.headline, part.hidden = _HEADLINE, {*_IN_THE_VERDICT, "largest_shots"}
    if not problem.ir.rotations or not problem.weights:
        part.facts.append(Fact("outlook", "Outlook", "cannot"))
        part.verdict = _nothing_to_train(problem)
        return part
    part.facts.append(Fact("observable", "Observable", str(problem.observable)))
    part.facts.append(Fact("start", "Initial weights", _initial_weights(problem)))
    part.notes.append(_MEANINGS)
    if problem.device is not None:
        part.notes.append(_NOISE)
    if problem.targets is not None:
        part.headline = ("typical_shots", "surviving_signal")
        part.notes.append("So here the loss is the model's output, and not its error.")
    outlook, sentences = _at_this_depth(problem, part)
    if problem.ignores_inputs and outlook != "cannot":
        outlook = "cannot"
        sentences = [
            "It cannot learn: the output is the same for all inputs, whatever the "
            "weights. The gates that encode them do nothing that this measurement sees."
        ]
    part.facts.insert(2, Fact("outlook", "Outlook", outlook))
    if problem.held_at_zero:
        held = problem.names(problem.held_at_zero)
        part.facts.append(Fact("held_at_zero", "Weights that symmetry holds at zero", held))
        part.notes.append(
            "A symmetry holds some weights at zero: while all of those are 0, so are their "
            "derivatives, whatever the other weights are. That point need not be a minimum."
        )
    deep_sentence = _in_deep_limit(problem, part)
    is_off_device = problem.device is not None and problem.variance.value is None
    if deep_sentence and outlook != "cannot" and not is_off_device:
        sentences.append(deep_sentence)
        part.hidden.add("deep_outlook")
    elif problem.deep.value is not None and problem.split.assumption is not None:
        part.notes.append(f"The deep limit's figures hold if {problem.split.assumption}.")
    if problem.given is None:
        sentences.append(f"No observable was given, so {problem.observable} is assumed.")
        part.hidden.add("observable")
    part.verdict = " ".join(sentences)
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


def _initial_weights(problem: Problem) -> str:
    ensemble = problem.ensemble
    description = range_in_words(ensemble.angles).removeprefix("weights ")
    if ensemble.data is not None:
        return f"{description}, averaged over {counted(len(ensemble.data), 'row')} of data"
    if ensemble.inputs:
        return f"{description}; with no data given, inputs are uniform on [0, 2π)"
    return description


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
    if not found.is_dead.all():
        _add_shots(found, part)
        part.plots["gradient variances"] = partial(plots.gradient_variances, found)
    deep = problem.deep.value
    is_plateau = problem.ensemble.is_whole_turns and (
        (deep is not None and bool(deep.is_plateau))
        or (
            found.device is None
            and has_projector_plateau(float(found.loss.value), problem.observable)
        )
    )
    fitted = problem.assessment
    can_fit = fitted is None or not (fitted.missed or fitted.is_outdone)
    sentences = [outlook_sentence(found, is_plateau=is_plateau, can_fit=can_fit)]
    if found.device is not None and not found.is_dead.all():
        sentences.append(f"This includes the noise of {found.device}.")
        _add_surviving_signal(problem, found, part)
    return found.outlook, sentences


def _add_shots(found: SampledVariance, part: Section) -> None:
    """Say how the shots were counted, and hide the figures that would repeat others."""
    if found.is_on_average:
        part.notes.append(
            "For this circuit, a derivative's root mean square stands in for its median."
        )
    if found.bases > 1:
        part.notes.append(
            "Shots per basis are an average, as shots= is in lg.gradient: a measurement basis with "
            "a larger variance gets more of them."
        )
    else:
        part.hidden.add("bases")
    if not found.has_correlations:
        part.notes.append("The shot counts treat the observable's terms as uncorrelated.")
    if found.outlook in ("slow", "flat") or found.typical == found.easiest:
        part.hidden.add("fewest_shots")
    largest = _largest_variance(found)
    if largest.is_upper_bound or largest.value == found.gradient.value[found.typical]:
        part.hidden.add("largest_gradient_variance")


def _refusal(problem: Problem) -> str:
    with_noise = " with this device's noise" if problem.device is not None else ""
    return f"The variances{with_noise} are missing. {problem.variance.error}"


def _derivative_facts(found: SampledVariance) -> list[Fact]:
    dead = Fact("dead_parameters", "Weights that never change the loss", found.dead)
    if found.typical is None or found.easiest is None:
        return [dead]
    typical, largest = found.gradient[found.typical], _largest_variance(found)
    shots = f"Shots{per_basis(found)} for"
    return [
        Fact.of("typical_gradient_variance", "Variance of a typical derivative", typical),
        shots_fact(found, found.typical, "typical_shots", f"{shots} a typical derivative"),
        Fact.of("largest_gradient_variance", "Largest variance of a derivative", largest),
        shots_fact(found, found.strongest, "largest_shots", f"{shots} the largest derivative"),
        shots_fact(found, found.easiest, "fewest_shots", f"{shots} the easiest derivative"),
        Fact("bases", "Measurement bases", found.bases, EXACT),
        Fact("carriers", "Weights with 90% of the gradient", found.carriers()),
        dead,
    ]


def _largest_variance(found: SampledVariance) -> Estimate:
    """Return the largest variance, which is only bounded if a bound lies above every estimate."""
    return found.gradient[int(np.argmax(found.gradient.value))]


def _method_fact(found: SampledVariance) -> Fact:
    text = found.method
    if found.samples:
        text += f", {found.samples:,} samples"
    return Fact("method", "Method", text)


def _add_surviving_signal(problem: Problem, noisy: SampledVariance, part: Section) -> None:
    """Compare the standard deviation of the loss with the device's noise and without."""
    landscape, rng = problem.landscape.without_noise(), np.random.default_rng(problem.seed)
    clean = attempt(lambda: loss_variance_of(landscape, problem.ensemble, rng)).value
    if clean is None or clean.is_upper_bound or not clean.value > 0:
        return
    part.facts.append(Fact.of("noiseless_loss_variance", "Loss variance without noise", clean))
    share = math.sqrt(noisy.loss.value / clean.value)
    signal = Fact("surviving_signal", "Signal that survives the noise", share, is_share=True)
    if noisy.loss.is_upper_bound:
        signal = replace(signal, value=min(share, 1.0), mark=UPPER)
    elif noisy.loss.is_exact and clean.is_exact:
        signal = replace(signal, mark=EXACT)
    else:
        # Relative errors add in quadrature, and a square root halves them.
        errors = (float(own.std_error / own.value) for own in (noisy.loss, clean))
        signal = replace(signal, mark=ESTIMATE, std_error=share * math.hypot(*errors) / 2)
    part.facts.append(signal)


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
        f"Compiled layer by layer, it will not train on {problem.device and problem.device.name}: "
        f"about {errors:,.0f} gate errors occur in each shot, and no signal survives."
    )


def _outlook_without_noise(problem: Problem, part: Section) -> list[str]:
    clean = problem.variance_on(problem.landscape.without_noise(), problem.ensemble).value
    if clean is None:
        return []
    part.facts.append(Fact.of("noiseless_loss_variance", "Loss variance without noise", clean.loss))
    part.facts.append(Fact("noiseless_outlook", "Outlook without noise", clean.outlook))
    sentence = outlook_sentence(clean)
    return [f"Without noise, {sentence[0].lower()}{sentence[1:]}"]


def _in_deep_limit(problem: Problem, part: Section) -> str | None:
    """Add the facts on repeating the layer, and return a sentence if they have a verdict."""
    deep = problem.deep.value
    if deep is not None:
        part.notes.append("The deep limit is the circuit repeated many times with random weights.")
    if problem.device is not None:
        return _in_deep_limit_with_noise(problem, deep, part)
    if deep is None:
        part.notes.append(f"The variance of a deeper circuit is missing. {_why_not_deep(problem)}")
        return None
    part.facts.append(Fact.of("deep_variance", "Loss variance in the deep limit", deep.variance))
    if deep.is_plateau is None:
        part.notes.append(
            "A barren plateau is a variance that decays exponentially with the width. This circuit "
            "is too small, or of no known family, to say; lg.variance_scan measures the decay."
        )
        return None
    outlook = "plateau" if deep.is_plateau else "no plateau"
    part.facts.append(Fact("deep_outlook", "Outlook in the deep limit", outlook))
    claim = f"repeated many times, it would have {'a' if deep.is_plateau else 'no'} barren plateau."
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


def _in_deep_limit_with_noise(
    problem: Problem, deep: DeepLimit | None, part: Section
) -> str | None:
    part.facts.append(Fact("deep_outlook", "Outlook in the deep limit", "plateau"))
    part.hidden.add("deep_outlook")
    part.notes.append("With noise, every circuit that is deep enough has a barren plateau.")
    if deep is None:
        return None
    label = "Noiseless variance in the deep limit"
    part.facts.append(Fact.of("noiseless_deep_variance", label, deep.variance))
    if deep.is_plateau:
        claim = "repeated many times, it would have a barren plateau even without noise."
        return under_assumption(problem.split.assumption, claim)
    if repeats := attempt(partial(_repeats_until_flat, problem, deep)).value:
        label = "Repeats until noise flattens the loss"
        part.facts.append(Fact("repeats_until_flat", label, repeats, LOWER))
    return None


def _repeats_until_flat(problem: Problem, deep: DeepLimit) -> int | None:
    """Each repeat multiplies a Pauli path's share of the variance by least_factor² or more."""
    share = float(deep.variance.value) / problem.observable.traceless().norm ** 2
    if share <= _FLAT_SHARE or problem.is_lost_in_noise:
        return None
    noisy = problem.landscape.noisy
    if len(problem.landscape.ir.steps) < len(problem.whole.steps):  # Repeats widen the light cone.
        target = problem.device.target  # type: ignore[union-attr]
        noisy = NoisyIR.of(problem.whole, as_few_strings(problem.observable).traceless(), target)
    factor = noisy.least_factor
    if not 0 < factor < 1:
        return None
    return math.floor(math.log(_FLAT_SHARE / share) / (2 * math.log(factor)))
