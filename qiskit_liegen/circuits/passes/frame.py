"""A circuit with its Clifford gates moved to the end: U = C · (rotations in the initial frame)."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy.linalg import schur

from qiskit_liegen.circuits.angle import Angle
from qiskit_liegen.circuits.ir import CircuitIR, FixedGate, Rotation, Step
from qiskit_liegen.operators.pauli import strings
from qiskit_liegen.operators.pauli.strings import IDENTITY, String
from qiskit_liegen.operators.pauli.sums import PauliSum

Images: TypeAlias = dict[String, tuple[String, int]]
"""For single-qubit strings P that a Clifford gate g moves, (Q, k) with g†Pg = i^k Q."""

_CLIFFORD_TOLERANCE = 1e-13
"""A gate this near to a Clifford gate is one: it allows for the round-off in multiples of π."""

_MAX_ROUNDED_TURNS = 1000
"""The tolerance grows with an angle's round-off up to here. Further, any angle would pass."""

_MAX_CLIFFORD_MATRIX_QUBITS = 5
"""A wider matrix is not tested for being Clifford, which takes two Pauli expansions a qubit."""

_BRANCH_CUT_ANGLE = 0.1
"""Moves a logarithm's branch cut away from −1, so that round-off cannot split that eigenspace."""

_images_by_kind: dict[str, Images | None] = {}


class Tableau:
    """The map P → C†PC of a Clifford circuit C.

    Conjugation keeps products, so the images of X and Z on each qubit give that of any string.
    """

    def __init__(self) -> None:
        self._images: dict[tuple[int, bool], tuple[String, int]] = {}

    def append(self, images: Images) -> None:
        """Put one more gate at the end of C."""
        updates = {}
        for (x, z), (string, power) in images.items():
            image, more = self.conjugate_string(string)
            qubit = (x | z).bit_length() - 1
            updates[qubit, bool(x)] = image, power + more
        self._images.update(updates)

    def conjugate_string(self, string: String) -> tuple[String, int]:
        """Return (Q, k) with C†PC = i^k Q."""
        x, z = string
        total = IDENTITY
        power = (x & z).bit_count()  # Each Y is i·X·Z.
        for is_x, mask in ((True, x), (False, z)):
            for qubit in strings.bits(mask):
                unmoved = (1 << qubit, 0) if is_x else (0, 1 << qubit)
                image, own = self._images.get((qubit, is_x), (unmoved, 0))
                total, more = strings.product(total, image)
                power += own + more
        return total, power & 3

    def conjugate(self, operator: PauliSum) -> PauliSum:
        """Return C†OC."""
        if not self._images:
            return operator
        conjugated = ((self.conjugate_string(string), c) for string, c in operator.terms.items())
        # An image is Hermitian, so its power is 0 or 2, and i^power is 1 − power.
        return PauliSum({s: c * (1 - power) for (s, power), c in conjugated}, operator.num_qubits)


@dataclass(frozen=True, eq=False)
class Frame:
    """The rotations, of which the constant ones are the circuit's non-Clifford gates, and C."""

    rotations: list[Rotation]
    clifford: Tableau


def initial_frame(ir: CircuitIR) -> Frame:
    """Conjugate every rotation by the Clifford gates before it."""
    clifford = Tableau()
    return Frame(list(rotations_in_initial_frame(ir, clifford)), clifford)


def rotations_in_initial_frame(
    ir: CircuitIR, clifford: Tableau | None = None
) -> Iterator[Rotation]:
    """Yield the conjugated rotations one by one, and collect the Clifford gates in `clifford`."""
    clifford = clifford or Tableau()
    for piece in cliffords_and_rotations(ir):
        if isinstance(piece, Rotation):
            yield Rotation(clifford.conjugate(piece.generator), piece.angle)
        else:
            clifford.append(piece)


def cliffords_and_rotations(ir: CircuitIR) -> Iterator[Images | Rotation]:
    """Yield the steps as Clifford gates and rotations.

    The offset of an angle is a gate of its own where a parameter is shared, since only there can
    it not be absorbed into the parameter.
    """
    uses = Counter(column for step in ir.rotations for column in step.angle.derivatives)
    for step in ir.steps:
        if step.is_fixed or isinstance(step, FixedGate):
            yield from fixed_pieces(step, ir.num_qubits)
        elif step.angle.offset and any(uses[column] > 1 for column in step.angle.derivatives):
            yield from fixed_pieces(
                Rotation(step.generator, Angle(offset=step.angle.offset)), ir.num_qubits
            )
            yield Rotation(step.generator, replace(step.angle, offset=0.0))
        else:
            yield step


def fixed_pieces(step: Step, width: int) -> Iterator[Images | Rotation]:
    """Yield a constant step as Clifford gates, and as rotations where it is not Clifford."""
    if isinstance(step, Rotation) and step.generator.terms_commute:
        for string, coefficient in step.generator.traceless().terms.items():
            turns = coefficient * step.angle.offset / (math.pi / 4)
            tolerance = _CLIFFORD_TOLERANCE * min(max(1, abs(turns)), _MAX_ROUNDED_TURNS)
            if abs(turns - round(turns)) > tolerance:
                yield Rotation(PauliSum({string: coefficient}, width), step.angle)
            else:
                yield _quarter_turns(string, round(turns) % 4)
    elif (images := placed_images(step)) is not None:
        yield images
    elif isinstance(step, Rotation):
        yield step
    else:
        yield Rotation(_logarithm(step).placed(step.qubits, width), Angle(offset=1.0))


def _quarter_turns(axis: String, turns: int) -> Images:
    """Return the images under exp(−i·turns·πP/4): an anticommuting Q becomes (iP)^turns Q."""
    images = {}
    for qubit in strings.bits(strings.support(axis)):
        for source in strings.x_and_z(qubit):
            if turns and strings.anticommute(axis, source):
                image, power = strings.product(axis, source) if turns & 1 else (source, 0)
                images[source] = image, (power + turns) & 3
    return images


def placed_images(step: Step) -> Images | None:
    """Return a constant step's images on the circuit's qubits, or None if it is not Clifford."""
    if (images := clifford_images(step)) is None:
        return None
    return {
        strings.moved(source, step.qubits): (strings.moved(image, step.qubits), power)
        for source, (image, power) in images.items()
    }


def clifford_images(step: Step) -> Images | None:
    """Return the images on a constant step's own qubits, or None if it is not Clifford."""
    kind = step.kind if isinstance(step, FixedGate) else None
    if kind in _images_by_kind:
        return _images_by_kind[kind]
    width = len(step.qubits)
    if width > _MAX_CLIFFORD_MATRIX_QUBITS:
        return None
    matrix = step.matrix
    images: Images | None = {}
    for source in [letter for qubit in range(width) for letter in strings.x_and_z(qubit)]:
        moved = matrix.conj().T @ PauliSum({source: 1.0}, width).matrix() @ matrix
        expansion = PauliSum.from_matrix(moved, round_off=_CLIFFORD_TOLERANCE)
        (image, sign), *others = expansion.terms.items()
        if others or images is None:
            images = None
            break
        if image != source or sign < 0:
            images[source] = image, 0 if sign > 0 else 2
    if kind is not None:
        _images_by_kind[kind] = images
    return images


def _logarithm(gate: FixedGate) -> PauliSum:
    """Return a traceless H with exp(−iH) equal to the gate, up to a phase."""
    diagonal, vectors = schur(gate.matrix, output="complex")
    angles = np.angle(np.diag(diagonal) * np.exp(-1j * _BRANCH_CUT_ANGLE))
    return PauliSum.from_matrix(-(vectors * angles) @ vectors.conj().T).traceless()
