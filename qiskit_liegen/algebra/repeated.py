"""The algebra of a layer that is repeated, each time with new weights.

A layer is F·R, with R its rotations and F the product of its fixed gates. L layers are then F^L
times rotations by the generators conjugated by 1, F, F², …, so the algebra is the closure under
conjugation by F. Closing under each fixed gate apart would give too much.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from qiskit_liegen.algebra.algebra import SYNTHESIS_NOISE, LieAlgebra
from qiskit_liegen.algebra.from_circuit import CircuitGenerators, circuit_generators, conjugated
from qiskit_liegen.algebra.limits import Limits
from qiskit_liegen.circuits.ir import CircuitIR, Rotation
from qiskit_liegen.circuits.passes.frame import Tableau, initial_frame
from qiskit_liegen.operators.pauli.sums import PauliSum
from qiskit_liegen.support.errors import InputError, LimitError
from qiskit_liegen.support.limits import MAX_REPEATED_TERMS


@dataclass(frozen=True, eq=False)
class RepeatedLayer:
    """A repeated layer, seen from before the Clifford gates that prepare the state.

    Attributes:
        preparation: The rest of the preparation, as rotations that act on |0…0⟩.
        conjugations: The maps O → F†OF through one layer and through two.
        frame: The Clifford gates that prepare the state.
    """

    algebra: LieAlgebra
    preparation: list[Rotation]
    conjugations: tuple[Callable[[PauliSum], PauliSum], ...]
    frame: Tableau

    @property
    def unabsorbed(self) -> list[Rotation]:
        """The preparation without its last rotations in the group, which change no orbit."""
        kept: list[Rotation] = []
        blocked = 0
        for step in reversed(self.preparation):
            generator = step.generator.traceless()
            if step.support & blocked or not self.algebra.holds_traceless(generator):
                kept.append(step)
                blocked |= step.support
        return kept[::-1]


def repeated_layer(preparation: CircuitIR, layer: CircuitIR, limits: Limits) -> RepeatedLayer:
    """Close a layer's generators under its fixed gates.

    Raises:
        InputError: If shared weights leave the layer's own algebra unknown.
    """
    source = circuit_generators(layer, limits)
    if source.is_upper_bound:
        raise InputError("Its rotations share weights, so its algebra is only an upper bound.")
    if source.is_rounded or source.leading:
        limits = replace(limits, tolerance=SYNTHESIS_NOISE)
    frame = initial_frame(preparation)
    closed = _closed_algebra(source, frame.clifford, layer.num_qubits, limits)
    leading = [
        Rotation(frame.clifford.conjugate(step.generator), step.angle) for step in source.leading
    ]

    def once(operator: PauliSum) -> PauliSum:
        return frame.clifford.conjugate(source.conjugate(operator))

    def twice(operator: PauliSum) -> PauliSum:
        return frame.clifford.conjugate(
            _conjugated(source, [source.conjugate(operator)], limits)[0]
        )

    return RepeatedLayer(closed, frame.rotations + leading, (once, twice), frame.clifford)


def _closed_algebra(
    source: CircuitGenerators, before: Tableau, width: int, limits: Limits
) -> LieAlgebra:
    """Add the generators of 1, 2, 4, … more layers, until those of the next add nothing."""
    generators = list(dict.fromkeys(generator.traceless() for generator in source.generators))
    newest, layers = generators, 1
    while True:
        seen = CircuitGenerators(
            [before.conjugate(g) for g in generators], False, False, Tableau().conjugate
        )
        algebra = LieAlgebra(seen, width, limits)
        if algebra.dimension == 4**width - 1:
            return algebra
        known = set(generators)
        newest = [
            generator
            for generator in _conjugated(source, newest, limits)
            if generator not in known and not algebra.holds_traceless(before.conjugate(generator))
        ]
        if not newest:
            return algebra
        generators = generators + newest
        for _ in range(layers - 1):
            _check_size(generators)
            newest = _conjugated(source, newest, limits)
            generators += newest
        _check_size(generators)
        layers *= 2


def _conjugated(
    source: CircuitGenerators, operators: list[PauliSum], limits: Limits
) -> list[PauliSum]:
    """Move operators from the start of one layer's rotations to that of the layer before."""
    moved = []
    for operator in conjugated(operators, source.leading, limits):
        limits.check("The repeated layer is not closed yet")
        moved.append(source.conjugate(operator))
    return moved


def _check_size(generators: list[PauliSum]) -> None:
    if sum(len(generator.terms) for generator in generators) > MAX_REPEATED_TERMS:
        raise LimitError(f"The repeated layer's generators have over {MAX_REPEATED_TERMS:,} terms.")
