"""What a user means by a circuit's layer: the part that would be repeated to make it deeper."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step, phase_distance, unitary
from qiskit_liegen.circuits.passes.frame import Frame, cliffords_and_rotations, initial_frame
from qiskit_liegen.operators.pauli.strings import String, support, x_and_z

_LONGEST_CANCELLING_RUN = 6
_MAX_CANCELLING_QUBITS = 8
"""Runs of gates are multiplied as matrices, so only short and narrow ones are tried."""

_CANCELLED = 1e-9
"""A product this near to the identity cancels. It leaves ample room for round-off."""

_REPEATED_FRACTION = 0.6
"""Layers make up at least this fraction of a layered circuit, from its first weight on."""


_NATIVE_GATES = ({"rz", "sx", "x", "rx"}, {"u", "u1", "u2", "u3", "r"})
"""The one-qubit gates that a transpiler leaves. Both sets merge neighbouring gates."""


@dataclass(frozen=True, eq=False)
class Split:
    """A circuit as the gates that prepare its state, and the layer that would be repeated.

    Attributes:
        assumption: If the circuit could be split in another way that matters, the way that was
            taken, as a clause that can follow "if".
    """

    preparation: CircuitIR
    layer: CircuitIR
    assumption: str | None = None


def has_fixed_gates(layer: CircuitIR) -> bool:
    """Return whether a layer has gates without a parameter, or offsets that none absorbs."""
    pieces = cliffords_and_rotations(layer)
    return any(not isinstance(piece, Rotation) or piece.is_fixed for piece in pieces)


def has_weight(step: Step, weights: Collection[int]) -> bool:
    """Return whether a step's angle depends on one of the weights."""
    return isinstance(step, Rotation) and any(
        column in weights for column in step.angle.derivatives
    )


def split_layer(ir: CircuitIR, weights: Collection[int], state: CircuitIR) -> Split:
    """Split a circuit, which acts on `state`, into its preparation and its layer.

    The preparation is whatever can come before all the weights, but for a change of basis that a
    later gate undoes: the first H of H, RZ(w), H belongs to the layer.
    """
    preparation, layer = _leading_steps(ir, weights, _undone_steps(ir.steps, weights))
    has_leading_gates = any(step.is_fixed for step in preparation.steps)
    assumption = "the gates before its first weights only prepare the state"
    if has_leading_gates and _is_transpiled(ir):
        preparation, layer = _split_compiled(preparation, layer)
        if not preparation.steps:
            assumption = "the whole transpiled circuit is what is repeated"
    else:
        layer = _without_cancelling_gates(layer)
    # Where the layer is only rotations, it makes no difference when the other gates act.
    is_ambiguous = (has_leading_gates or ir.layout is not None) and has_fixed_gates(layer)
    preparation = preparation.with_steps(state.steps + preparation.steps)
    return Split(preparation, layer, assumption if is_ambiguous else None)


def _leading_steps(
    ir: CircuitIR, weights: Collection[int], held_back: Collection[int]
) -> tuple[CircuitIR, CircuitIR]:
    """Return the steps that can act before every weight and every step held back, and the rest."""
    leading: list[Step] = []
    rest: list[Step] = []
    touched = 0
    for index, step in enumerate(ir.steps):
        if has_weight(step, weights) or step.support & touched or index in held_back:
            rest.append(step)
            touched |= step.support
        else:
            leading.append(step)
    return ir.with_steps(leading), ir.with_steps(rest)


def _without_cancelling_gates(layer: CircuitIR) -> CircuitIR:
    """Return just the conjugated rotations if the fixed gates multiply to the identity."""
    frame = initial_frame(layer)
    are_unmoved = (image == (letter, 0) for letter, image in _images(frame, layer))
    return layer.with_steps(frame.rotations) if _are_clifford(frame) and all(are_unmoved) else layer


def _is_transpiled(ir: CircuitIR) -> bool:
    """Return whether the circuit's one-qubit gates look like a transpiler's."""
    if ir.source is None:
        return False
    gates = (item.operation for item in ir.source.data if item.is_standard_gate())
    names = {gate.name for gate in gates if gate.num_qubits == 1} - {"id"}
    return bool(names - {"x", "rz", "rx"}) and any(names <= native for native in _NATIVE_GATES)


def _split_compiled(preparation: CircuitIR, layer: CircuitIR) -> tuple[CircuitIR, CircuitIR]:
    """Split a circuit in which a compiler has merged the preparation with changes of basis.

    Fixed gates that together entangle nothing all count as preparation. If they do entangle, the
    two cannot be told apart, and the layer begins at the start.
    """
    splits = [(preparation, layer)]
    if not preparation.rotations:  # Data cannot be part of the layer.
        splits.append((layer.with_steps([]), layer.with_steps(preparation.steps + layer.steps)))
    for before, rest in splits:
        frame = initial_frame(rest)
        sizes = (support(image).bit_count() for _, (image, _) in _images(frame, rest))
        if _are_clifford(frame) and all(size == 1 for size in sizes):
            fixed = list(_fixed_steps(rest, frame.rotations))
            undoing = initial_frame(rest.with_steps([step.inverse() for step in reversed(fixed)]))
            moved = [
                Rotation(undoing.clifford.conjugate(s.generator), s.angle) for s in frame.rotations
            ]
            return before.with_steps([*before.steps, *fixed]), rest.with_steps(moved)
    return splits[-1]


def _are_clifford(frame: Frame) -> bool:
    return not any(step.is_fixed for step in frame.rotations)


def _images(frame: Frame, ir: CircuitIR) -> Iterator[tuple[String, tuple[String, int]]]:
    """Yield each single X and Z, with what the fixed gates make of it."""
    for qubit in range(ir.num_qubits):
        for letter in x_and_z(qubit):
            yield letter, frame.clifford.conjugate_string(letter)


def _fixed_steps(layer: CircuitIR, rotations: Sequence[Rotation]) -> Iterator[Step]:
    """Yield the fixed steps, and the offsets that the frame has taken out of its rotations."""
    in_frame = iter(rotations)
    for step in layer.steps:
        if isinstance(step, FixedGate) or step.is_fixed:
            yield step
        elif step.angle.offset != next(in_frame).angle.offset:
            yield Rotation(step.generator, Angle(offset=step.angle.offset))


def _undone_steps(steps: Sequence[Step], weights: Collection[int]) -> set[int]:
    """Return the fixed steps that multiply to the identity around some weight's rotation.

    They are matched from the end, so that the H that prepares |+⟩ is left over where a mixer is
    written as H, RZ(w), H.
    """
    undone: set[int] = set()
    unmatched: dict[int, list[int]] = defaultdict(list)
    next_weight: dict[int, int] = {}
    for index in reversed(range(len(steps))):
        step = steps[index]
        if has_weight(step, weights):
            next_weight.update(dict.fromkeys(step.qubits, index))
            continue
        for qubit in step.qubits:
            unmatched[qubit].append(index)
        run = _cancelling_run(steps, [unmatched[qubit] for qubit in step.qubits])
        if not run:
            continue
        for qubit in step.qubits:
            del unmatched[qubit][-len(run) :]
        if undone.intersection(range(index, run[0])) or _encloses(run, step, next_weight):
            undone.update(run)
    return undone


def _encloses(run: list[int], step: Step, next_weight: dict[int, int]) -> bool:
    return any(next_weight.get(qubit, run[0]) < run[0] for qubit in step.qubits)


def _cancelling_run(steps: Sequence[Step], stacks: list[list[int]]) -> list[int]:
    """Return the steps on top of all these qubits' stacks whose product is the identity, if any."""
    if not 0 < len(stacks) <= _MAX_CANCELLING_QUBITS:
        return []
    first = steps[stacks[0][-1]]
    for length in range(2, min(len(stacks[0]), _LONGEST_CANCELLING_RUN) + 1):
        run = stacks[0][-length:]
        gates = [steps[index] for index in reversed(run)]
        is_on_top = all(stack[-length:] == run for stack in stacks)
        if not is_on_top or not all(g.is_fixed and g.support == first.support for g in gates):
            return []
        product = unitary(gates, first.qubits)
        if phase_distance(product, np.eye(len(product))) < _CANCELLED:
            return run
    return []


def with_half_the_layers(
    ir: CircuitIR, weights: Collection[int]
) -> tuple[CircuitIR, int, int] | None:
    """Return a circuit of equal layers with half of them, and their number before and after.

    Whatever precedes and follows the layers stays. Without such layers, return None.
    """
    steps = ir.steps
    start = next((k for k, step in enumerate(steps) if has_weight(step, weights)), len(steps))
    labels: dict[Hashable, int] = {}
    shapes = np.array([labels.setdefault(_shape(s, weights), len(labels)) for s in steps[start:]])
    # A second layer can begin only where the first step's shape, which is 0, comes again.
    for period in np.flatnonzero(shapes[: len(shapes) // 2 + 1] == 0)[1:].tolist():
        differences = np.flatnonzero(shapes[period:] != shapes[:-period])
        repeated = period + (differences[0] if len(differences) else len(shapes) - period)
        count = int(repeated // period)
        if count < 2 or repeated < _REPEATED_FRACTION * len(shapes):
            continue
        cut = slice(start + count // 2 * period, start + count * period)
        kept = steps[: cut.start] + steps[cut.stop :]
        shared_weights = _columns(steps[cut]) & _columns(kept) & set(weights)
        if not shared_weights:
            return ir.with_steps(kept), count, count // 2
    return None


def _shape(step: Step, weights: Collection[int]) -> Hashable:
    """Return a key that steps share if they differ only in which weights they take."""
    if isinstance(step, FixedGate):
        return step.kind or step.matrix.tobytes(), step.qubits
    derivatives = tuple(
        (None if k in weights else k, derivative)
        for k, derivative in step.angle.derivatives.items()
    )
    return step.generator, derivatives, step.angle.offset


def _columns(steps: Sequence[Step]) -> set[int]:
    return {
        column for step in steps if isinstance(step, Rotation) for column in step.angle.derivatives
    }
