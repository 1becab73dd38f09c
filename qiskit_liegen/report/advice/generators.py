"""Advice on the generators themselves: the encoding's factors, and a list's members."""

from functools import partial

from qiskit_liegen.algebra.algebra import LieAlgebra
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.reader import read_generators
from qiskit_liegen.circuits.ir import Rotation
from qiskit_liegen.circuits.observables import for_caller
from qiskit_liegen.circuits.synthesis.writing import written_circuit
from qiskit_liegen.designing.selection import encoding_factors
from qiskit_liegen.expressivity.fourier.series import attained_frequencies
from qiskit_liegen.operators.pauli.gf2 import Span
from qiskit_liegen.operators.pauli.strings import as_vector, mask_of
from qiskit_liegen.operators.pauli.sums import PauliSum, joint_qubits
from qiskit_liegen.operators.spectra.spectrum import eta_of
from qiskit_liegen.report.advice.changes import advise, with_ir, with_steps
from qiskit_liegen.report.facts import Advice, Fact, shown
from qiskit_liegen.report.problem import Problem
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.estimate import EXACT, UPPER
from qiskit_liegen.trainability.ensemble import as_ensemble

_MOST_SCALED_GATES = 6
_MOST_CHECKED_QUBITS = 14
_MOST_TRIED_GENERATORS = 40
"""These keep a trial short. Each scaled gate triples the frequencies, checking them simulates the
circuit, and each generator that is dropped takes a closure."""

_SMALL_ALGEBRA = 300
"""Sums are dropped one by one only from an algebra that is this quick to close."""

_WASTED_NORM = 1.1
"""Dropping a trace is advised if, at a fixed norm, the gradient variance grows by this factor."""


def richer_encoding(problem: Problem) -> Advice | None:
    """Scale one input's Pauli rotations by 1, 3, 9, …, which makes their frequencies distinct."""
    if problem.targets is not None:  # They show which frequencies are needed.
        return None
    before = problem.frequencies.value
    if before is None or len(problem.inputs) != 1 or before.coverage_radius is None:
        return None
    column = problem.inputs[0]
    steps = list(problem.ir.steps)
    places = [
        k for k, s in enumerate(steps) if isinstance(s, Rotation) and column in s.angle.derivatives
    ]
    if not 1 < len(places) <= _MOST_SCALED_GATES or problem.ignores_inputs:
        return None
    # Sums of ±1, ±3, …, ±3ⁿ⁻¹ give each integer up to (3ⁿ − 1)/2, and the next is missing.
    factors = encoding_factors((3 ** len(places) + 1) // 2)
    for place, factor in zip(places, factors, strict=True):
        steps[place] = _scaled(steps[place], column, factor)  # type: ignore[arg-type]
    changed = with_steps(problem, steps)
    after = changed and changed.frequencies.value
    if not changed or not after or (after.coverage_radius or 0) < 2 * before.coverage_radius:
        return None
    if not _has_all_its_frequencies(changed, after.coverage_radius or 0):
        return None
    label = "Lowest missing frequency, K_cov"
    ends = [
        Fact("coverage_radius", label, found.coverage_radius, UPPER) for found in (before, after)
    ]
    text = f"To fit finer detail, multiply the input in its gates by {shown(factors)}."
    drawback = "The same weights then serve more Fourier modes, and the model can overfit."
    return advise(changed, text, drawback, *ends)


def _scaled(step: Rotation, column: int, factor: int) -> Rotation:
    derivatives = dict(step.angle.linear or {})
    if column not in derivatives:
        return step
    derivatives[column] *= factor
    return Rotation(step.generator, Angle(derivatives, step.angle.offset))


def _has_all_its_frequencies(changed: Problem, coverage_radius: float) -> bool:
    """K_cov is only an upper bound, so check that the output really gains its frequencies."""
    circuit, inputs = written_circuit(changed.whole), changed.names(changed.inputs)
    observable = for_caller(changed.observable)
    if changed.landscape.ir.num_qubits > _MOST_CHECKED_QUBITS:
        return False
    found = attempt(partial(attained_frequencies, circuit, observable, inputs, samples=2, seed=0))
    return found.value is not None and (found.value > 0).sum() >= coverage_radius - 1


def without_trace(problem: Problem) -> Advice | None:
    """Drop the identity parts from a list of generators."""
    generators = [step.generator for step in problem.ir.rotations]
    if problem.is_circuit or not all(generator.traceless().terms for generator in generators):
        return None
    worst = max(generators, key=lambda generator: abs(generator.identity_part) / generator.norm)
    gain = (worst.norm / worst.traceless().norm) ** 2
    eta = attempt(partial(eta_of, worst)).value
    steps = [Rotation(s.generator.traceless(), s.angle) for s in problem.ir.rotations]
    if gain < _WASTED_NORM or eta is None or (changed := with_steps(problem, steps)) is None:
        return None
    largest = max(eta_of(step.generator) for step in changed.ir.rotations)
    before, after = (Fact("eta", "Largest η", value, EXACT) for value in (eta, largest))
    drawback = (
        "No output changes. It pays only if their norm is limited: scaled back up to it, the "
        f"gradient variance grows up to {gain:.3g} times."
    )
    return advise(changed, "Drop the generators' identity parts.", drawback, before, after)


def one_less(problem: Problem) -> Advice | None:
    """Find a generator in a list that the others generate."""
    algebra = _algebra_of_a_list(problem)
    steps = problem.ir.rotations
    if algebra is None or len(steps) > _MOST_TRIED_GENERATORS:
        return None
    if algebra.dimension > _SMALL_ALGEBRA and any(len(s.generator.terms) > 1 for s in steps):
        return None
    for column in reversed(problem.weights):
        changed = with_steps(
            problem, [step for step in steps if column not in step.angle.derivatives]
        )
        smaller = changed and changed.algebra.value
        if changed and smaller and smaller.dimension == algebra.dimension:
            ends = [Fact("generators", "Generators", len(steps) - k, EXACT) for k in (0, 1)]
            (name,) = problem.names([column])
            text = f"The generator of {name} can go: the algebra stays the same."
            drawback = "One pass through the list then reaches less, so it may need more layers."
            return advise(changed, text, drawback, *ends)
    return None


def one_more(problem: Problem) -> Advice | None:
    """Add a product of a list's Pauli strings, which keeps every symmetry that they all have."""
    algebra = _algebra_of_a_list(problem)
    width = problem.ir.num_qubits
    generators = [step.generator for step in problem.ir.rotations]
    if algebra is None or any(len(generator.terms) != 1 for generator in generators):
        return None
    if problem.inputs or not problem.ensemble.is_whole_turns:
        return None
    products = Span(as_vector(string, width) for own in generators for string in own.terms)
    qubits = joint_qubits(generators)
    one, pair = mask_of(qubits[:1]), mask_of(qubits[:2])
    candidates = [(0, one), (one, 0), (one, one), (0, pair), (pair, 0)]  # Z, X, Y, ZZ and XX.
    best = None
    dimension = algebra.dimension + 1  # To help, it must add more than itself.
    for string in dict.fromkeys(candidates):
        if as_vector(string, width) not in products:
            continue
        ir = read_generators([*generators, PauliSum({string: 1.0}, width)])
        changed = with_ir(problem, ir, as_ensemble(ir.parameters))
        if changed.algebra.value is not None and changed.algebra.value.dimension > dimension:
            best, dimension = changed, changed.algebra.value.dimension
    if best is None:
        return None
    ends = [
        Fact("dimension", "Dimension of the algebra", d, EXACT)
        for d in (algebra.dimension, dimension)
    ]
    text = f"To reach more unitaries, add the generator {best.ir.rotations[-1].generator}."
    drawback = "A larger algebra can be harder to train when the circuit is deep"
    if problem.deep.value is not None and best.deep.value is not None:
        old, new = (f"{deep.variance.value:.3g}" for deep in (problem.deep.value, best.deep.value))
        drawback += f": the loss variance then goes from {old} to {new}"
    return advise(best, text, f"{drawback}.", *ends)


def _algebra_of_a_list(problem: Problem) -> LieAlgebra | None:
    """A circuit's gates were chosen with its problem in mind, so only a list gets such advice."""
    algebra = problem.algebra.value
    return None if problem.is_circuit or algebra is None or not algebra.dimension else algebra
