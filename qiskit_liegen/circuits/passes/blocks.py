"""Rotations that commute with each other and with all between, brought together."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

from qiskit_liegen.circuits.ir import CircuitIR, Rotation, Step
from qiskit_liegen.operators.pauli.sums import PauliSum

Commute: TypeAlias = Callable[[PauliSum, PauliSum], bool]

_History: TypeAlias = dict[str | None, dict[Hashable, tuple[int, PauliSum | None]]]
"""On one qubit, the last position of each distinct generator, and of a fixed gate (None). They are
grouped by their only letter on that qubit, if they have just one.

Keeping only the last of equal generators makes a long run of them linear work, and not quadratic.
"""


def commuting_blocks(
    steps: Sequence[Step],
    key: Callable[[Rotation], Hashable | None],
    commute: Commute = PauliSum.commutes_termwise,
) -> list[list[Step]]:
    """Move each rotation back to the earliest block of its key that it can reach.

    The blocks, in order, are the same unitary as the steps. A key of None joins no block.
    """
    blocks: list[list[Step]] = []
    hosts: dict[Hashable, list[int]] = defaultdict(list)
    history: dict[int, _History] = defaultdict(dict)
    for step in steps:
        position = len(blocks)
        if isinstance(step, Rotation) and (name := key(step)) is not None:
            places = hosts[name]
            host = _earliest_host(step, places, history, commute)
            if host is None:
                places.append(position)
            else:
                position = host
        if position == len(blocks):
            blocks.append([])
        blocks[position].append(step)
        _record(step, position, history)
    return blocks


def merge_shared(ir: CircuitIR, commute: Commute = PauliSum.commutes_termwise) -> CircuitIR:
    """Join the rotations of proportional angles that can be brought together."""
    uses = Counter(column for step in ir.rotations for column in step.angle.derivatives)
    if max(uses.values(), default=0) < 2:
        return ir
    steps = []
    for first, *others in commuting_blocks(ir.steps, lambda step: step.angle.direction, commute):
        if others and isinstance(first, Rotation):
            rotations = [step for step in (first, *others) if isinstance(step, Rotation)]
            terms = (
                (string, coefficient * step.angle.ratio(first.angle))
                for step in rotations
                for string, coefficient in step.generator.terms.items()
            )
            first = Rotation(PauliSum.collect(terms, ir.num_qubits), first.angle)
        steps.append(first)
    return ir.with_steps(steps)


def _record(step: Step, position: int, history: dict[int, _History]) -> None:
    if not isinstance(step, Rotation):
        for qubit in step.qubits:  # Nothing passes it, so what lies before it no longer matters.
            history[qubit] = {None: {None: (position, None)}}
        return
    terms = step.generator.terms
    key = next(iter(terms)) if len(terms) == 1 else step.generator
    for qubit, letter in step.generator.only_letters.items():
        alike = history[qubit].setdefault(letter, {})
        earlier, _ = alike.get(key, (-1, None))
        if position > earlier:
            alike[key] = position, step.generator


def _earliest_host(
    step: Rotation, places: list[int], history: dict[int, _History], commute: Commute
) -> int | None:
    """Return the first of these ascending positions that the step can move back to, if any."""
    if not places:
        return None
    first_in_reach = bisect_right(places, _last_obstacle(step, history, places[0], commute))
    return places[first_in_reach] if first_in_reach < len(places) else None


def _last_obstacle(
    step: Rotation, history: dict[int, _History], start: int, commute: Commute
) -> int:
    """Return the last position, from `start` on, with something that the step cannot pass."""
    barrier = start - 1
    for qubit, letter in step.generator.only_letters.items():
        for other_letter, alike in history[qubit].items():
            if letter is not None and letter == other_letter:
                continue  # If these fail to commute with the step, that shows on another qubit.
            for position, other in reversed(alike.values()):
                if position > barrier and (other is None or not commute(step.generator, other)):
                    barrier = position
    return barrier
