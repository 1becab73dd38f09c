"""What an ansatz can reach at any depth: a subspace, an orbit in it, and a lowest value."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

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
from qiskit_liegen.circuits.states import StateLike, state_before, with_state
from qiskit_liegen.expressivity.reach.basis_states import LinkedStates
from qiskit_liegen.expressivity.reach.random_states import SampledSubspace
from qiskit_liegen.expressivity.reach.strings import StringSubspace
from qiskit_liegen.expressivity.reach.subspace import ReachedSpace
from qiskit_liegen.operators.convert import Generators
from qiskit_liegen.support.arguments import generic_row, time_budget
from qiskit_liegen.support.attempts import attempt
from qiskit_liegen.support.errors import AccuracyError, InputError, LiegenError, LimitError
from qiskit_liegen.support.estimate import LOWER
from qiskit_liegen.support.formatting import approximately
from qiskit_liegen.support.limits import MAX_REACH_SECONDS, MAX_REACHED_DIMENSION

_FEW_QUBITS = 8
"""Up to this width, sums are sampled first, since the states are short. Single strings among them
often split the others, so then strings are tried first at any width."""

_BYTES_FOR_STRINGS = 5e7
"""The memory for the attempt by strings, which is small because sampling can take over."""

_DEADLINE_FOR_A_SECOND = 3
"""The wall-clock deadline of that attempt, in units of the time budget. Its limits on size should
end it first, even on a busy machine."""

_SMALL_CLOSURE = 50
"""Only an algebra of strings is of use here, so the closure of sums is given up at once."""

_LISTING_SECONDS = 5.0
"""The time budget for listing basis states before it is known that they are needed."""

_BRIEF_SECONDS = 3.0
"""The time budget for the subspace, after which a floor alone is the better answer."""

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
        basis_states: If the subspace is too large to follow, the number of basis states that the
            gates link. `lowest` is then the floor among those, and the first four figures are None.

    Examples:
        >>> lg.reachable(["Y0", "Y1"])
        Reachable(dimension 4, orbit 2, incomplete)
    """

    dimension: int | None = None
    orbit_dimension: int | None = None
    is_complete: bool | None = None
    is_real: bool | None = None
    lowest: float | None = None
    is_attained: bool = False
    assumption: str | None = None
    basis_states: int | None = None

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
        if self.dimension is None or self.orbit_dimension is None:
            text = f"within {self.basis_states:,} basis states"
        else:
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
    max_seconds: float | None = None,
) -> Reachable:
    """Return the subspace and the orbit that an ansatz reaches, and the observable's floor there.

    A circuit's gates before its first parameters prepare the state. The rest is the layer, which is
    repeated with new weights, fixed gates and all. Pauli strings on a stabiliser state are answered
    from their algebra, at any width. Anything else is followed among the basis states that it
    links. If the subspace is too large for that, the result is just the observable's floor among
    those basis states, by Lanczos.

    Args:
        generators: Generators, such as an operator pool, or a circuit.
        observable: What is minimised, if `lowest` is wanted.
        state: A label such as `"0011"`, a circuit or a vector; by default |0…0⟩.
        num_qubits: The width, for generators given as indexed text.
        max_seconds: The time budget, against which an estimated cost is held. By default it is 60;
            but on over 1,024 basis states, the floor alone is returned after 3.

    Returns:
        The two dimensions, whether the ansatz is complete, and the lowest value.

    Raises:
        InputError: If an argument is malformed.
        LimitError: If neither way applies: the second stops at a dimension of 1,024, and the
            floor needs an observable and basis states that can be listed.
        AccuracyError: If a dimension has no clear numerical gap.

    Examples:
        Hopping keeps the one excitation, so it cannot reach the value −2 of |11⟩:

        >>> found = lg.reachable(["X0 Y1 - Y0 X1"], "Z0 + Z1", state="01")
        >>> found.dimension, found.is_complete, abs(round(found.lowest, 6))
        (2, True, 0.0)
    """
    ir = read(generators, num_qubits=num_qubits)
    measured = None if observable is None else read_observable(ir, observable)
    seconds = MAX_REACH_SECONDS if max_seconds is None else time_budget(max_seconds)
    repeated = Repeated(ir, state_before(ir, state), seconds)
    found = attempt(lambda: repeated.reach(is_brief=measured is not None and max_seconds is None))
    if found.value is None and measured is not None:
        with suppress(LimitError):
            return repeated.floor(measured)
    return Reachable.of(found.result(), measured)


class Repeated:
    """A circuit whose layer is repeated with new weights, on a state.

    Args:
        seconds: The time budget of each computation on it.
    """

    def __init__(self, ir: CircuitIR, state: CircuitIR, seconds: float) -> None:
        self._ir, self._state, self._seconds = ir, state, seconds
        weights = range(len(ir.parameters))
        split = split_layer(ir, weights, state.with_steps([]))
        # A state's amplitudes stay as they are, until something asks for their gates.
        self._split = replace(split, preparation=with_state(split.preparation, state))
        self._layer, self._nonlinear = with_linear_angles(self._split.layer, weights)

    def floor(self, observable: Observable) -> Reachable:
        """Return only the observable's floor among the basis states that the gates link."""
        linked = self._few_states
        if linked is None:
            linked = LinkedStates.of(self._split.preparation, self._layer, self._seconds)
        return Reachable(
            lowest=linked.floor(observable, self._seconds),
            assumption=self._split.assumption,
            basis_states=len(linked.states),
        )

    def reach(self, *, is_brief: bool = False) -> Reach:
        """Return the subspace and the orbit.

        Two things can be in doubt: which gates are repeated, and how far nonlinear angles can be
        set apart. The circuit's own group depends on neither, so if it is as large, the doubt is
        gone.

        Args:
            is_brief: Whether to give up soon on many basis states, where `floor` can take over.
        """
        ir, split, layer, seconds = self._ir, self._split, self._layer, self._seconds
        preparation = replace(split.preparation, parameters=layer.parameters)

        def seconds_to_sample() -> float:
            linked = self._few_states if is_brief else None
            is_large = linked is not None and len(linked.states) > MAX_REACHED_DIMENSION
            return _BRIEF_SECONDS if is_large else seconds

        by_strings = partial(_by_strings, preparation, layer, seconds)
        space = _first_answer(
            layer,
            by_strings if self._may_be_strings else None,
            lambda: SampledSubspace(preparation, layer, seconds_to_sample()),
        )
        if self._nonlinear and not _are_free(ir, list(self._nonlinear.values())):
            assumptions = filter(None, [split.assumption, _INDEPENDENT_ANGLES])
            return Reach(space, " and ".join(assumptions), is_upper_bound=True)
        if split.assumption is None:
            return Reach(space)
        with suppress(LiegenError):
            source = circuit_generators(ir, Limits(max_seconds=seconds, progress=False))
            if space.is_complete and not source.is_upper_bound:
                own = subspace_of_group(source, self._state, seconds)
                if (own.dimension, own.orbit_dimension) == (space.dimension, space.orbit_dimension):
                    return Reach(space)
        return Reach(space, split.assumption)

    @property
    def _may_be_strings(self) -> bool:
        """Strings on a stabiliser state link 2ᵏ basis states, so another count rules them out."""
        if all(_single_strings(self._layer)) or has_fixed_gates(self._layer):
            return True
        return self._few_states is None or len(self._few_states.states).bit_count() == 1

    @cached_property
    def _few_states(self) -> LinkedStates | None:
        """The linked basis states, if listing them takes only a moment."""
        seconds = min(self._seconds, _LISTING_SECONDS)
        return attempt(lambda: LinkedStates.of(self._split.preparation, self._layer, seconds)).value


def _single_strings(layer: CircuitIR) -> list[bool]:
    """Return for each generator whether it is one string."""
    return [len(s.generator.traceless().terms) == 1 for s in merge_shared(layer).rotations]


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
    arguments = preparation, layer, seconds
    by_strings, by_samples = partial(_by_strings, *arguments), partial(SampledSubspace, *arguments)
    return _first_answer(layer, by_strings, by_samples)


def _by_strings(preparation: CircuitIR, layer: CircuitIR, seconds: float) -> ReachedSpace:
    deadline = _DEADLINE_FOR_A_SECOND * seconds
    limits = Limits(_SMALL_CLOSURE, _BYTES_FOR_STRINGS, max_seconds=deadline, progress=False)
    repeated = repeated_layer(preparation, layer, limits)
    return StringSubspace(repeated, has_fixed_gates=has_fixed_gates(layer))


def _first_answer(
    layer: CircuitIR,
    by_strings: Callable[[], ReachedSpace] | None,
    by_samples: Callable[[], ReachedSpace],
) -> ReachedSpace:
    """Try the two ways, the likely quicker one first."""
    reasons = {}
    is_quickly_sampled = not any(_single_strings(layer)) and layer.num_qubits <= _FEW_QUBITS
    ways = [by_samples] if by_strings is None else [by_strings, by_samples]
    if is_quickly_sampled or not merge_shared(layer).rotations:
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
