"""A composite gate of one parameter, recognised as one rotation."""

import math
from collections.abc import Sequence

import numpy as np

from qiskit_liegen.circuits.ir import Rotation, Step, phase_distance, unitary
from qiskit_liegen.operators.pauli.strings import IDENTITY, bits, mask_of, overlapping_groups
from qiskit_liegen.operators.pauli.sums import PauliSum, every_string
from qiskit_liegen.support.limits import MAX_MATRIX_QUBITS

_TOLERANCE = 1e-11
"""A relative error up to this is taken for the round-off of dense products. It is empirical."""


def folded(steps: list[Step]) -> list[Step]:
    """Return one rotation if the steps are A, commuting rotations of one angle, A†.

    Moving the fixed gates to the end turns each generator G into B†GB, where B is the product of
    the fixed gates before it. If those commute and all the fixed gates multiply to a phase, the
    steps are the rotation by their sum. Groups of steps on disjoint qubits are checked apart, which
    keeps the matrices small.
    """
    if len(steps) < 2:
        return steps
    moving = [step for step in steps if isinstance(step, Rotation) and not step.is_fixed]
    directions = {step.angle.direction for step in moving}
    if len(directions) != 1:
        return steps
    angle, width = moving[0].angle, moving[0].generator.num_qubits
    pieces: list[Step] = []
    parts = []
    for step in steps:
        if step.is_fixed or not isinstance(step, Rotation):
            pieces.append(step)
        else:
            ratio = step.angle.ratio(angle)
            pieces += [Rotation(block * ratio, angle) for block in step.generator.blocks()]
            parts.append(PauliSum({IDENTITY: step.generator.identity_part * ratio}, width))
    pieces = [piece for piece in pieces if piece.qubits]
    for group in overlapping_groups([mask_of(piece.qubits) for piece in pieces]):
        part = _joint_generator([pieces[k] for k in group], width)
        if part is None:
            return steps
        parts.append(part)
    return [Rotation(PauliSum.total(parts, width), angle)]


def _joint_generator(steps: Sequence[Step], width: int) -> PauliSum | None:
    moving = [s.generator for s in steps if isinstance(s, Rotation) and not s.is_fixed]
    has_no_fixed_gates = len(moving) == len(steps)
    if has_no_fixed_gates and (len(moving) == 1 or every_string(moving, width).terms_commute):
        return PauliSum.total(moving, width)
    qubits = list(bits(mask_of(qubit for step in steps for qubit in step.qubits)))
    size = 2 ** len(qubits)
    if len(qubits) > MAX_MATRIX_QUBITS:
        return None
    # Scaling by a power of two keeps the products from overflowing.
    unit = 2.0 ** math.frexp(max((g.norm for g in moving), default=1))[1]
    before = np.eye(size)
    total = np.zeros((size, size), complex)
    waiting: list[Step] = []
    for step in steps:
        if step.is_fixed or not isinstance(step, Rotation):
            waiting.append(step)
            continue
        before = unitary(waiting, qubits) @ before
        waiting = []
        part = before.conj().T @ (step.generator * (1 / unit)).restricted(qubits).matrix() @ before
        product = part @ total  # Hermitian matrices commute iff their product is Hermitian.
        scale = np.linalg.norm(part) * np.linalg.norm(total) / np.sqrt(size)
        if np.linalg.norm(product - product.conj().T) > _TOLERANCE * scale:
            return None
        total += part
    if phase_distance(unitary(waiting, qubits) @ before, np.eye(size)) > _TOLERANCE:
        return None
    return PauliSum.from_matrix(total).placed(qubits, width) * unit
