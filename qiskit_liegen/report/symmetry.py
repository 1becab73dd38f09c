"""The weights that Pauli Z₂ symmetries hold at zero.

Move the Clifford gates to the end, so that the rotations act on |0…0⟩. A string flips some bits x.
Let V be the span, over GF(2), of the flips of the observable and of every gate that acts. The
state stays among the |x⟩ with x in V, and the Z strings that are 1 on those are its symmetries.

A gate exp(−iθG) does not act at θ = 0. If all of G's flips lie outside V, then each term of G is
odd under a symmetry, and takes the state out of that span. Neither the later gates nor the
observable bring it back, so the partial derivative with respect to θ is 0.
"""

from collections.abc import Sequence
from dataclasses import replace

from qiskit_liegen.circuits.ir import CircuitIR
from qiskit_liegen.circuits.passes.frame import initial_frame
from qiskit_liegen.engines.statevector.ground import listed_state
from qiskit_liegen.operators.pauli.gf2 import Span
from qiskit_liegen.operators.pauli.sums import ROUND_OFF, PauliSum


def held_at_zero(ir: CircuitIR, observable: PauliSum, weights: Sequence[int]) -> list[int]:
    """Return weights whose derivatives are all 0 while they are all 0, whatever the others are.

    Terms of the observable that are round-off beside its largest do not count.
    """
    flips = Span()
    if ir.amplitudes is not None and not ir.amplitudes.entries:
        first, *others = listed_state(replace(ir, parameters=(), gates=(), source=None))[0].tolist()
        flips, ir = Span(first ^ state for state in others), ir.with_steps(ir.gates)
    frame = initial_frame(ir)
    terms = frame.clifford.conjugate(observable.traceless()).terms
    least = ROUND_OFF * max(map(abs, terms.values()), default=0.0)
    for x in {x for (x, _), coefficient in terms.items() if abs(coefficient) > least}:
        flips.add(x)
    held = set(weights)
    for step in ir.rotations:
        if step.angle.linear is None or step.angle.offset:
            held.difference_update(step.angle.derivatives)
    idle = [
        (set(step.angle.derivatives), {x for x, _ in step.generator.traceless().terms})
        for step in frame.rotations
    ]
    while held:
        still_idle = []
        for columns, own in idle:
            if columns and columns <= held and not any(x in flips for x in own):
                still_idle.append((columns, own))
                continue
            held -= columns  # This gate acts, which may leave fewer symmetries.
            for x in own:
                flips.add(x)
        if len(still_idle) == len(idle):
            break
        idle = still_idle
    return sorted(held & {column for columns, _ in idle for column in columns})
