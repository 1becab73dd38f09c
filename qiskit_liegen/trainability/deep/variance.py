"""The loss's mean and variance in the deep limit: Haar-random over the circuit's own group."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

from qiskit import QuantumCircuit

from qiskit_liegen.algebra.algebra import LieAlgebra, algebra_of
from qiskit_liegen.algebra.classification.string_algebras import StringAlgebra
from qiskit_liegen.algebra.from_circuit import CircuitGenerators, circuit_generators
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.structure.part import CentralString
from qiskit_liegen.circuits.from_qiskit.reader import read
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import (
    Observable,
    ObservableLike,
    ProjectorSum,
    as_few_strings,
    read_observable,
)
from qiskit_liegen.circuits.states import StateLike, read_state, state_before
from qiskit_liegen.expressivity.reach.reachable import subspace_of_group
from qiskit_liegen.expressivity.reach.subspace import ReachedSpace
from qiskit_liegen.operators.convert import Generators
from qiskit_liegen.operators.pauli.strings import String, anticommutation_rows
from qiskit_liegen.operators.pauli.sums import PauliSum, joint_qubits
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.errors import AccuracyError, InputError, LimitError, UnderflowError
from qiskit_liegen.trainability.deep.ideal_moments import ideal_moments
from qiskit_liegen.trainability.deep.orbits import orbit_mean
from qiskit_liegen.trainability.deep.states import State
from qiskit_liegen.trainability.landscape import check_scale

_MAX_QUBITS_FOR_THE_STATE = 8
"""Testing whether the state lies in the algebra writes it as up to 4ⁿ strings."""


_QUICK_CLOSURE = Limits(max_dimension=1000, max_memory=1e8, progress=False)
"""An algebra past these limits is closed only if the ansatz is not complete."""

_MEAN_ROUND_OFF = 1e-12
"""The mean is a difference, so below this share of the observable's norm it is taken as 0."""


@dataclass(frozen=True)
class DeepVariance:
    """The exact mean and variance of the loss in the deep limit.

    Attributes:
        mean: The mean of the loss.
        variance: Its variance.
        method: `"ideals"` for Σ ‖ρ_j‖²‖O_j‖²/dim g_j, `"orbit"` for the mean of ⟨P⟩² over the
            observable's orbit, or `"complete"` for a state that is uniform in its subspace.
        shares: For `"ideals"`, what the ideals of each name add to the variance.

    Examples:
        >>> found = lg.deep_variance(["X", "Y"], "Z + 2")
        >>> found.method, found.mean, round(found.shares["su(2)"], 4)
        ('ideals', 2.0, 0.3333)
    """

    mean: float
    variance: float
    method: str
    shares: dict[str, float]


def deep_variance(
    generators: Generators | QuantumCircuit | LieAlgebra,
    observable: ObservableLike,
    *,
    state: StateLike = None,
    num_qubits: int | None = None,
) -> DeepVariance:
    """Return Var f = Σ ‖ρ_j‖²‖O_j‖²/dim g_j over the simple ideals, and the mean.

    The formula (Ragone et al., 2023, arXiv:2309.09342) needs O or ρ to lie in the algebra, but for
    a part that commutes with it. Otherwise one Pauli string under Pauli generators gets the mean
    over its orbit, and generators that `reachable` finds complete are answered for any observable.
    Anything else is refused. A circuit's fixed gates act once, and are not repeated as in a
    report's deep limit. A shallow circuit's variance can be far larger.

    Args:
        generators: Generators, a circuit, or their `lie_algebra`, which takes other limits.
        observable: What is measured, after all of a circuit's fixed gates. Projectors of more than
            4,096 Pauli strings need generators that are complete.
        state: A label such as `"++0"`, a circuit or a vector; by default |0…0⟩.
        num_qubits: The width, for generators given as indexed text.

    Returns:
        The mean, the variance, and the formula that gave them.

    Raises:
        InputError: If an argument is malformed, no formula holds, or shared parameters make the
            algebra only an upper bound.
        LimitError: If the algebra, the orbit or the state is past a limit, or the variance is too
            small for a float.
        AccuracyError: If round-off leaves the algebra in doubt.

    Examples:
        The whole group on N = 2¹⁰ states gives 1/(N + 1):

        >>> from qiskit.circuit.library import efficient_su2
        >>> round(1 / lg.deep_variance(efficient_su2(10), "Z0").variance)
        1025
    """
    if isinstance(generators, LieAlgebra):
        width = generators.num_qubits
        measured = read_observable(CircuitIR(width, (), ()), observable)
        source = generators.source
        preparation = read_state(state, width)
    else:
        ir = read(generators, num_qubits=num_qubits)
        preparation = state_before(ir, state)
        measured = read_observable(ir, observable)
        source = circuit_generators(ir, Limits())

    check_scale("The observable", measured)

    def close(limits: Limits) -> LieAlgebra:
        return generators if isinstance(generators, LieAlgebra) else algebra_of(ir, limits)

    try:
        paulis = as_few_strings(measured)
        return deep_variance_of(close(_QUICK_CLOSURE.restarted()), paulis, preparation)
    except (InputError, LimitError, AccuracyError) as error:
        if source.is_upper_bound or isinstance(error, UnderflowError):
            raise
        if (found := _if_complete(source, measured, preparation)) is not None:
            return found
    if (expanded := attempt(lambda: as_few_strings(measured), LimitError).value) is None:
        raise LimitError(
            "Projectors this wide have a deep formula only where the ansatz is known to be "
            "complete; use sampled_variance."
        )
    return deep_variance_of(close(Limits()), expanded, preparation)


def _if_complete(
    source: CircuitGenerators, observable: Observable, preparation: CircuitIR
) -> DeepVariance | None:
    """Return the moments if the generators reach every state of a subspace, or every real one."""
    try:
        subspace = subspace_of_group(source, preparation)
    except (LimitError, AccuracyError):
        return None
    if not subspace.is_complete:
        return None
    # Fixed gates cannot change the answer for the whole unitary group.
    is_whole_group = subspace.dimension == 2**preparation.num_qubits and not subspace.is_real
    if isinstance(observable, ProjectorSum) and is_whole_group:
        return complete_variance(subspace, observable)
    return complete_variance(subspace, source.conjugate(as_few_strings(observable)))


def complete_variance(subspace: ReachedSpace, observable: Observable) -> DeepVariance:
    """Return the moments for an ansatz that is complete in its subspace."""
    mean, variance = subspace.deep_moments(observable)
    return DeepVariance(mean, _as_float(variance), "complete", {})


def deep_variance_of(
    algebra: LieAlgebra, observable: PauliSum, preparation: CircuitIR
) -> DeepVariance:
    """Return the deep variance for an algebra, given the gates that prepare the state."""
    if algebra.is_upper_bound:
        raise InputError(
            "The circuit shares parameters, so its algebra is only an upper bound and its deep "
            "limit is not known; use sampled_variance."
        )
    state = State(preparation.with_steps([*preparation.steps, *algebra.source.leading]))
    constant = observable.identity_part
    conjugated = algebra.source.conjugate(observable.traceless())
    are_strings = all(isinstance(part, StringAlgebra | CentralString) for part in algebra.parts)
    if _stays_in(algebra, conjugated):
        return _by_ideals(algebra, conjugated, state, constant)
    moving = _moving_terms(algebra, conjugated)
    if are_strings and len(moving) == 1:
        (string,) = moving
        variance = (
            orbit_mean(string, algebra.parts, state) * Fraction(conjugated.terms[string]) ** 2
        )
        still = conjugated.subset(conjugated.terms.keys() - moving)
        mean = constant + (state.expectation(still) if still.terms else 0.0)
        return DeepVariance(float(mean), _as_float(variance), "orbit", {})
    qubits = joint_qubits([conjugated, *algebra.source.generators])
    is_small = len(qubits) <= _MAX_QUBITS_FOR_THE_STATE
    if is_small and _stays_in(algebra, state.on(qubits).traceless()):
        return _by_ideals(algebra, conjugated, state, constant)
    raise InputError(
        "Neither the observable nor the state lies in the algebra, the observable is not one Pauli "
        "string under Pauli generators, and the ansatz is not known to be complete, so no deep "
        "formula holds; use sampled_variance."
    )


def _moving_terms(algebra: LieAlgebra, operator: PauliSum) -> set[String]:
    """Return the terms that anticommute with some term of a generator. The others are constant."""
    turning = list({string for g in algebra.source.generators for string in g.terms})
    rows = anticommutation_rows(list(operator.terms), turning)
    return {string for string, row in zip(operator.terms, rows, strict=True) if row}


def _stays_in(algebra: LieAlgebra, operator: PauliSum) -> bool:
    """Return whether an operator is an element of the algebra plus one that commutes with it."""
    if algebra.holds_traceless(operator):
        return True
    generators = dict.fromkeys(algebra.source.generators)
    return all(
        g.commutes(operator) or algebra.holds_traceless(g.bracket(operator)) for g in generators
    )


def _by_ideals(
    algebra: LieAlgebra, observable: PauliSum, state: State, constant: float
) -> DeepVariance:
    mean = state.expectation(observable)
    shares = defaultdict[str, Fraction](Fraction)
    for part in algebra.parts:
        moving, terms = ideal_moments(part, observable, state)
        mean -= moving
        for name, term in terms.items():
            shares[name] += term
    mean = constant + (mean if abs(mean) > _MEAN_ROUND_OFF * observable.norm else 0.0)
    by_name = {name: float(share) for name, share in shares.items()}
    return DeepVariance(
        float(mean), _as_float(sum(shares.values(), Fraction(0))), "ideals", by_name
    )


def _as_float(variance: Fraction) -> float:
    if 0 < variance < sys.float_info.min:
        power = variance.numerator.bit_length() - variance.denominator.bit_length()
        raise UnderflowError(
            f"The variance is about 2^{power}, which is too small for a float.", power
        )
    return float(variance)
