"""What an ansatz can reach at any depth: a subspace, an orbit in it, and a lowest value."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from qiskit import QuantumCircuit

from qiskit_liegen.algebra.from_circuit import CircuitGenerators, circuit_generators
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.algebra.repeated import repeated_layer
from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.from_qiskit.reader import read, read_generators
from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.observables import Observable, ObservableLike, read_observable
from qiskit_liegen.circuits.passes.blocks import merge_shared
from qiskit_liegen.circuits.passes.generic import with_linear_angles
from qiskit_liegen.circuits.passes.layers import has_fixed_gates, split_layer
from qiskit_liegen.circuits.states import StateLike, state_before
from qiskit_liegen.expressivity.reach.random_states import SampledSubspace
from qiskit_liegen.expressivity.reach.strings import StringSubspace
from qiskit_liegen.expressivity.reach.subspace import ReachedSpace
from qiskit_liegen.operators.convert import Generators
from qiskit_liegen.support.arguments import generic_row
from qiskit_liegen.support.errors import AccuracyError, InputError, LiegenError, LimitError
from qiskit_liegen.support.estimate import LOWER
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.support.limits import MAX_REACH_SECONDS

_FEW_QUBITS = 8
"""Up to this width, sums are sampled first, since the states are short."""

_BYTES_FOR_STRINGS = 5e7
"""The memory for the attempt by strings, which is small because sampling can take over."""

_DEADLINE_FOR_A_SECOND = 3
"""The wall-clock deadline of that attempt, in units of the time budget. Its limits on size should
end it first, even on a busy machine."""

_SMALL_CLOSURE = 50
"""Only an algebra of strings is of use here, so the closure of sums is given up at once."""

_INDEPENDENT_ANGLES = "each of its nonlinear angles had a weight of its own"


@dataclass(frozen=True, eq=False)
class Reach:
    """What a repeated layer reaches, and what had to be assumed to say so.

    Attributes:
        assumption: A clause that can follow "if", or None if the subspace is certain.
        is_upper_bound: Whether the circuit may reach less, because its angles are tied together.
    """

    space: ReachedSpace
    assumption: str | None = None
    is_upper_bound: bool = False


@dataclass(frozen=True)
class Reachable:
    """The states that an ansatz reaches when it is repeated.

    Attributes:
        dimension: That of the smallest subspace that holds them all.
        orbit_dimension: The real dimension of the set of them, up to phase. The rank of the Fisher
            matrix stops growing there.
        is_complete: Whether they are all the states of the subspace, or all its real ones.
        is_real: Whether they are all real, in some one basis.
        lowest: No depth and no training takes the observable below this. None without one.
        is_attained: Whether some depth is proved to give `lowest`. Otherwise it is a lower bound.
        assumption: What the figures assume, if the circuit does not show which of its gates are
            repeated, or ties nonlinear angles together. Nothing is then called attained.

    Examples:
        >>> lg.reachable(["Y0", "Y1"])
        Reachable(dimension 4, orbit 2, incomplete)
    """

    dimension: int
    orbit_dimension: int
    is_complete: bool
    is_real: bool
    lowest: float | None = None
    is_attained: bool = False
    assumption: str | None = None

    @classmethod
    def of(cls, reach: Reach, observable: Observable | None) -> "Reachable":
        """Return the figures of a subspace.

        Args:
            reach: What the ansatz reaches.
            observable: What is minimised, if anything.

        Returns:
            The figures, with `lowest` only if there is an observable.
        """
        space = reach.space
        figures = space.dimension, space.orbit_dimension, space.is_complete, space.is_real
        found = cls(*figures, assumption=reach.assumption)
        if observable is None:
            return found
        lowest, is_exact = space.lowest(observable)
        is_attained = is_exact and space.is_complete and reach.assumption is None
        return replace(found, lowest=lowest, is_attained=is_attained)

    def __repr__(self) -> str:
        reached = "incomplete"
        if self.is_complete:
            reached = "every real state" if self.is_real else "every state"
        text = f"dimension {approximately(self.dimension)}, "
        text += f"orbit {approximately(self.orbit_dimension)}, {reached}"
        if self.lowest is not None:
            text += f", lowest {self.lowest:.8g} ({'attained' if self.is_attained else LOWER})"
        if self.assumption is not None:
            text += f", if {self.assumption}"
        return f"Reachable({text})"


def reachable(
    generators: Generators | QuantumCircuit,
    observable: ObservableLike | None = None,
    *,
    state: StateLike = None,
    num_qubits: int | None = None,
) -> Reachable:
    """Return the subspace and the orbit that an ansatz reaches, and the observable's floor there.

    A circuit's gates before its first parameters prepare the state. The rest is the layer, which is
    repeated with new weights, fixed gates and all. Pauli strings on a stabiliser state are answered
    from their algebra, at any width. Anything else is followed among the basis states that it
    links.

    Args:
        generators: Generators, such as an operator pool, or a circuit.
        observable: What is minimised, if `lowest` is wanted.
        state: A label such as `"0011"`, a circuit or a vector; by default |0…0⟩.
        num_qubits: The width, for generators given as indexed text.

    Returns:
        The two dimensions, whether the ansatz is complete, and the lowest value.

    Raises:
        InputError: If an argument is malformed.
        LimitError: If neither way applies: the second stops at a dimension of 1,024.
        AccuracyError: If a dimension has no clear numerical gap.

    Examples:
        Hopping keeps the one excitation, so it cannot reach the value −2 of |11⟩:

        >>> found = lg.reachable(["X0 Y1 - Y0 X1"], "Z0 + Z1", state="01")
        >>> found.dimension, found.is_complete, abs(round(found.lowest, 6))
        (2, True, 0.0)
    """
    ir = read(generators, num_qubits=num_qubits)
    measured = None if observable is None else read_observable(ir, observable)
    return Reachable.of(reach_of(ir, state_before(ir, state)), measured)


def reach_of(ir: CircuitIR, state: CircuitIR, seconds: float = MAX_REACH_SECONDS) -> Reach:
    """Return what a circuit reaches from a state, when all its parameters are weights.

    Two things can be in doubt: which gates are repeated, and how far nonlinear angles can be set
    apart. The circuit's own group depends on neither, so if it is as large, the doubt is gone.
    """
    weights = range(len(ir.parameters))
    split = split_layer(ir, weights, state)
    layer, nonlinear = with_linear_angles(split.layer, weights)
    preparation = replace(split.preparation, parameters=layer.parameters)
    space = subspace_of(preparation, layer, seconds)
    are_tied = bool(nonlinear) and not _are_free(ir, list(nonlinear.values()))
    if are_tied:
        assumptions = filter(None, [split.assumption, _INDEPENDENT_ANGLES])
        return Reach(space, " and ".join(assumptions), is_upper_bound=True)
    if split.assumption is None:
        return Reach(space)
    with suppress(LiegenError):
        source = circuit_generators(ir, Limits(max_seconds=seconds, progress=False))
        if space.is_complete and not source.is_upper_bound:
            own = subspace_of_group(source, state, seconds)
            if (own.dimension, own.orbit_dimension) == (space.dimension, space.orbit_dimension):
                return Reach(space)
    return Reach(space, split.assumption)


def _are_free(ir: CircuitIR, nonlinear: list[Angle]) -> bool:
    """Return whether these angles can each be varied while all the others stay as they are."""
    shared = {column for angle in nonlinear for column in angle.derivatives}
    angles = {step.angle.direction: step.angle for step in ir.rotations}.values()
    row = generic_row(len(ir.parameters))
    try:
        jacobian = np.array([[a.derivative(k, row)[0] for k in shared] for a in angles])
    except InputError:  # It has no derivative there.
        return False
    jacobian = jacobian[[not shared.isdisjoint(angle.derivatives) for angle in angles]]
    return bool(np.linalg.matrix_rank(jacobian) == len(jacobian))


def subspace_of_group(
    source: CircuitGenerators, state: CircuitIR, seconds: float = MAX_REACH_SECONDS
) -> ReachedSpace:
    """Return what a circuit's rotations reach when they are repeated, and its fixed gates are not.

    It is seen from before those gates, so `source.conjugate` takes an observable there.
    """
    layer = read_generators(source.generators)
    return subspace_of(layer.with_steps([*state.steps, *source.leading]), layer, seconds)


def subspace_of(
    preparation: CircuitIR, layer: CircuitIR, seconds: float = MAX_REACH_SECONDS
) -> ReachedSpace:
    """Return the subspace by the first way that applies, within a time budget."""

    def by_strings() -> ReachedSpace:
        deadline = _DEADLINE_FOR_A_SECOND * seconds
        limits = Limits(_SMALL_CLOSURE, _BYTES_FOR_STRINGS, max_seconds=deadline, progress=False)
        repeated = repeated_layer(preparation, layer, limits)
        return StringSubspace(repeated, has_fixed_gates=has_fixed_gates(layer))

    def by_samples() -> ReachedSpace:
        return SampledSubspace(preparation, layer, seconds)

    rotations = merge_shared(layer).rotations
    are_strings = all(len(step.generator.traceless().terms) == 1 for step in rotations)
    reasons = {}
    is_quickly_sampled = not are_strings and layer.num_qubits <= _FEW_QUBITS
    ways = [by_strings, by_samples]
    if is_quickly_sampled or not rotations:
        ways.reverse()
    for way in ways:
        try:
            return way()
        except (LimitError, InputError, AccuracyError) as error:
            reasons[way] = error
    if isinstance(reasons[by_samples], AccuracyError):
        raise reasons[by_samples]
    raise LimitError(
        f"The reachable states are past the limits. {reasons[by_samples]} Past that, it needs "
        "Pauli strings with weights of their own, or sums that split so, on a stabiliser state."
    )
